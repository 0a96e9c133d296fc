"""Generated text depends on the model alone, and what a user wrote stays in its comments."""

import io
import os
import subprocess
import sys
import tokenize
from pathlib import Path

import pytest

from recnet.compiler.pipeline import generate
from recnet_dsl import parse
from tests.compiler.agreement import CASES, assert_agree, structures_for, twins

DIGESTS = """
import hashlib, pathlib, sys
from recnet.compiler.pipeline import generate
from recnet_dsl import parse
for path in map(pathlib.Path, sys.argv[1:]):
    generated = generate(parse(path.read_text(encoding="utf-8"), file=path.name), "float32")
    print(path.name, hashlib.sha256(repr(generated).encode()).hexdigest())
"""
TEXT = """model Plain over sequences  # {0}
input  u : categorical{{a, "{1}"}}  # {0}
state  x : real[2]  # {0}
output y : real  # {0}
param  E : real[u, 2]  # {0}
x = tanh(E[u] + q^-1 x + (u == "{1}"))  # {0}
y ~ Normal(sum(x), 1)  # {0}
"""
AWKWARD = [
    '""" + marker + """',
    "*/ marker /* ??/",
    "marker \\",
    "-*- coding: utf-16 -*- marker",
    "cython: marker=True",
    "distutils: libraries = marker",
    "{marker} %s {0}",
    "\x0c marker \x0b marker \x1c marker \x85 marker \u2028 marker \u202e",
    "猫 marker " * 100,
]
FILES = ["a\nmarker = 1\n.rn", "a\rmarker = 1.rn", "a\0\udcff marker.rn"]


def code_of(source):
    tokens = tokenize.tokenize(io.BytesIO(source.encode()).readline)
    return [token.string for token in tokens if token.type != tokenize.COMMENT]


def generated(comment="", label="b", file="plain.rn"):
    return generate(parse(TEXT.format(comment, label), file=file), "float32").source


@pytest.mark.parametrize("pattern", ["[cr]*.rn", pytest.param("*.rn", marks=pytest.mark.full)])
def test_the_text_does_not_depend_on_hashing(pattern):
    paths = sorted(map(str, CASES.glob(pattern)))
    first, second = (
        subprocess.run(
            [sys.executable, "-c", DIGESTS, *paths],
            env=os.environ | {"PYTHONHASHSEED": seed},
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout.splitlines()
        for seed in ("1", "2")
    )
    assert len(first) == len(paths) > 0
    assert first == second


def test_the_text_depends_on_neither_the_folder_nor_earlier_models():
    first = generated(file="/one/plain.rn")
    generate(parse((CASES / "names.rn").read_text(encoding="utf-8")), "float64")
    assert generated(file="another/plain.rn") == first


@pytest.mark.parametrize(
    "change",
    [
        *({"comment": text} for text in AWKWARD),
        *({"file": name} for name in AWKWARD[:1] + AWKWARD[2:] + FILES),
        {"label": "''' */ marker # coding: utf-16"},
    ],
    ids=lambda change: ascii(change)[:50],
)
def test_a_users_text_stays_in_comments(change):
    source, plain = generated(**change), generated()
    assert "marker" in source
    assert code_of(source) == code_of(plain)
    assert len(source.splitlines()) == len(plain.splitlines())
    # These lines may declare an encoding.
    assert source.splitlines()[:2] == plain.splitlines()[:2]


@pytest.mark.full
@pytest.mark.parametrize("file", ["cython: marker=True\n.rn", "distutils: libraries = marker \\"])
def test_awkward_comments_and_file_names_build(file):
    text = TEXT.format(" ".join(AWKWARD[:4]) + " \\", "*/")
    data = structures_for(text)
    assert_agree(*twins(text, data, file=file), data)
