import re
from pathlib import Path

import pytest

from recnet.compiler.pipeline import PASSES, steps
from recnet.views import as_ir
from recnet_dsl import parse

TESTS = Path(__file__).parents[1]
CASES = sorted([*TESTS.glob("compiler/cases/*.rn"), *TESTS.glob("hidden/cases/*.rn")])


@pytest.mark.parametrize("path", sorted(TESTS.glob("golden/good/*.rn")), ids=lambda path: path.stem)
def test_golden(path, request):
    text, expected = as_ir.render(parse(path.read_text(encoding="utf-8"))), path.with_suffix(".ir.txt")
    if request.config.getoption("--update-golden"):
        expected.write_text(text, encoding="utf-8")
    assert text == expected.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[pytest.mark.full] * bool(at % 8)) for at, path in enumerate(CASES)],
    ids=lambda path: path.stem,
)
def test_each_pass_has_a_section_and_each_statement_a_line(path):
    network = parse(path.read_text(encoding="utf-8"))
    _, *parts = re.split(r"==== after (\w+) ====", as_ir.render(network))
    assert parts[::2] == ["lower", *(transform.__name__ for transform in PASSES)]
    _, lowered = next(steps(network))
    assert len(re.findall(r"^    \S", parts[1], re.MULTILINE)) == len(list(lowered.statements()))
