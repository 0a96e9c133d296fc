"""Goldens show what a change does to generated code. That it is right is for the other tests to say."""

from pathlib import Path

import pytest

import recnet_dsl
from recnet.compiler.pipeline import generate

MODELS = sorted((Path(__file__).parents[1] / "golden" / "good").glob("*.rn"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_generated_code(path, request):
    source = generate(recnet_dsl.parse(path.read_text(encoding="utf-8"), file=path.name), "float32").source
    expected = path.with_suffix(".pyx.txt")
    if request.config.getoption("--update-golden"):
        expected.write_text(source, encoding="utf-8")
    assert source == expected.read_text(encoding="utf-8")
