"""A manifest is stored under the keys that earlier releases wrote."""

import json
from pathlib import Path

from recnet.compiler.pipeline import generate
from recnet.runtime.manifest import Array, Column, Manifest
from recnet_dsl import parse

CHAIN = """model Chain over sequences
state  x : categorical(2)
output y : categorical(3)
param  A : simplex[2, 2]
param  B : simplex[2, 3]
frontier x = learned
x ~ Categorical(A[q^-1 x])
y ~ Categorical(B[x])
"""


def test_a_manifest_comes_back_from_json():
    manifest = generate(parse(CHAIN), "float64").manifest
    stored = json.loads(json.dumps(manifest.to_json()))
    assert Manifest.from_json(stored) == manifest
    assert {"probes", "popular_from"} <= stored.keys()
    assert manifest.hidden.variables == ("x",)


def test_the_first_releases_manifest_gets_defaults_for_what_it_lacks():
    record = json.loads((Path(__file__).parent / "first_release" / "model.json").read_text())
    manifest = Manifest.from_json(record["description"]["manifest"])
    assert manifest.columns[1] == Column("walk", -1, steps=(("child", 1),))
    assert manifest.arrays[0] == Array("values", True, "label")
    assert (manifest.operations, manifest.frequent_from, manifest.frequent_operations) == (1400, 0, 0)
