import pytest

import recnet
from recnet.packaging.writing import write_fitted
from recnet.storage import load_saved
from tests.generation.models import COUNTED

RUN = """
import pickle, recnet
from parser import Model

model, data = pickle.loads(pickle.dumps(Model())), recnet.read(%r)
for options in ({}, {"beam": 3}, {"seed": 1}):
    print(model.generate(data, **options).nodes["symbol"].tolist())
print(model.score(data)["exact_match"])
"""


@pytest.mark.full
@pytest.mark.parametrize("portable", [False, True])
def test_a_package_generates_with_no_compiler_and_no_cache(tmp_path, python, portable):
    (path := tmp_path / "a.pairs").write_text("x y\ta(b)\nz\tb\n")
    model, data = recnet.compile_source(COUNTED), recnet.read(path)
    model.save(saved := tmp_path / "parser.safetensors")
    for _ in range(2):  # The second replaces the first.
        write_fitted(load_saved(str(saved)), tmp_path / "out", file=str(saved), portable=portable)
    bare = {"PATH": "", "CC": "false", "RECNET_CACHE": tmp_path / "unused"}
    printed = python(RUN % str(path), PYTHONPATH=tmp_path / "out", **bare)
    trees = (model.generate(data, **options) for options in ({}, {"beam": 3}, {"seed": 1}))
    expected = [*(made.nodes["symbol"].tolist() for made in trees), model.score(data)["exact_match"]]
    assert printed.splitlines() == list(map(str, expected))
    assert not (tmp_path / "unused").exists()
