"""Symbolic derivatives, learned from sympy's."""

import re
import runpy

import pytest
import sympy


def test_each_pair_is_a_new_expression_and_its_derivative(examples):
    script = runpy.run_path(examples / "derivatives" / "differentiate.py")
    pairs = script["make_pairs"](40, 3)
    sources, targets = (
        list(map(script["formula"], side.to_records())) for side in (pairs.sources, pairs.targets)
    )
    assert len(set(sources)) == 40
    assert [sympy.expand(each.diff("x")) for each in sources] == list(map(sympy.expand, targets))


@pytest.mark.full
def test_new_expressions_are_differentiated(python, examples):
    printed = python(examples / "derivatives" / "differentiate.py").stdout
    print(printed)
    assert float(re.search(r"(\S+)% of 1,000 new", printed)[1]) >= 95
