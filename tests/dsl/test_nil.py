"""Where a categorical can be nil, and whether a `match` covers every case."""

import itertools
import random

import pytest

from recnet_dsl.checking.coverage import Domain, Search, dead_rules
from recnet_dsl.network.expressions import NIL
from tests.dsl.helpers import BINARY, codes

START = """input u : categorical(2) optional
state S : categorical{no, yes}
state h : real
param w : real[S]
param v : real[S?]
S = yes
"""


@pytest.mark.parametrize(
    ("over", "text", "allowed"),
    [
        (BINARY, "w[S]", True),
        (BINARY, "w[q1^-1 S]", False),
        (BINARY, "v[q1^-1 S]", True),
        (BINARY, "w[u] + w[q1^-1 u]", True),
        (BINARY, "sum(onehot(q1^-1 S))", True),
        (BINARY, "w[q1^-1 S] | frontier S = no", True),
        (BINARY, "w[q1^-1 S] | frontier S = nil", False),
        (BINARY, "sum(k in children: w[q[k]^-1 S])", True),
        (BINARY, "sum(k in positions: w[q[k]^-1 S])", False),
        (BINARY, "sum(k in children: w[q1^-1 S])", False),
        (BINARY, "sum(k in children: w[q[k]^-2 S])", False),
        (BINARY, "sum(k in parents: w[q[k] S] + w[q S])", True),
        (BINARY, "if supersource then 0 else w[q S]", True),
        (BINARY, "if supersource then w[q S] else 0", False),
        (BINARY, "if not supersource then w[q S] else 0", True),
        (BINARY, "if supersource then 0 else w[q1 S]", False),
        (BINARY, "if supersource then 0 else w[q^2 S]", False),
        (BINARY, "if depth < 2 then 0 else w[q^2 S] + w[q S]", True),
        (BINARY, "if depth < 2 then 0 else w[q^3 S]", False),
        # A node that is no leaf may still have an empty position.
        (BINARY, "if leaf then 0 else w[q1^-1 S]", False),
        (BINARY, "if outdegree == 2 then w[q1^-1 S] + w[q2^-1 S] else 0", True),
        (BINARY, "if outdegree >= 1 then w[q1^-1 S] else 0", False),
        (BINARY, "if q1^-1 S == nil then 0 else w[q1^-1 S]", True),
        (BINARY, "if q1^-1 S == nil then 0 else w[q2^-1 S]", False),
        (BINARY, "if q1^-1 h != nil then w[q1^-1 S] else 0", True),
        (BINARY, "if q2^-1 q1^-1 S == yes then w[q1^-1 S] else 0", True),
        (BINARY, "if q2^-1 q1^-1 S == yes then w[q2^-1 S] else 0", False),
        (BINARY, "if q1^-1 S != yes then w[q1^-1 S] else 0", False),
        (BINARY, "sum(k in positions: if q[k]^-1 S == nil then 0 else w[q[k]^-1 S])", True),
        ("sequences", "if leaf then 0 else w[q^-1 S]", True),
        ("sequences", "if leaf then w[q^-1 S] else 0", False),
        ("sequences", "if leaf then 0 else w[q^-2 S]", False),
        ("sequences", "if height > 1 then w[q^-2 S] else 0", True),
        ("sequences", "if 1 > height then 0 else w[q^-1 S]", True),
        ("sequences", "if leaf or u == 1 then 0 else w[q^-1 S]", True),
        ("sequences", "if leaf and u == 1 then 0 else w[q^-1 S]", False),
        ("sequences", "if not leaf and u == 1 then w[q^-1 S] else 0", True),
        ("sequences", "if not leaf or u == 1 then w[q^-1 S] else 0", False),
        ("sequences", "not leaf and w[q^-1 S] > 0", True),
        ("sequences", "not leaf or w[q^-1 S] > 0", False),
        ("sequences", "w[if leaf then S else q^-1 S]", True),
        ("sequences", "w[if leaf then q^-1 S else S]", False),
        ("sequences", "if first then 0 else a | let a = w[q^-1 S] | let first = leaf", True),
        ("sequences", "a + (if leaf then 0 else a) | let a = w[q^-1 S]", False),
        ("sequences", "if leaf then 0 else w[s] | let s = q^-1 S", True),
        ("sequences", "f(w[q^-1 S]) | fn f(x) = if leaf then 0 else x", True),
        ("sequences", "0 | let unused = w[q^-1 S]", True),
        ("sequences", "if leaf then 0 else w[match q^-1 S { no -> yes  yes -> no }]", True),
        ("sequences", "w[match q^-1 S { no -> yes  yes -> no }]", False),
        ("sequences", "w[match q^-1 S { nil -> yes  _ -> q^-1 S }]", True),
        ("sequences", "w[match q^-1 S { no -> yes  _ -> q^-1 S }]", False),
        ("sequences", "w[match u { 0 -> yes  1 -> no }]", False),
        ("sequences", "if u == nil then 0 else w[match u { 0 -> yes  1 -> no }]", True),
        # With a frontier of its own, a state says nothing of whether the node exists.
        (
            "sequences",
            "if q^-1 R == 1 then w[q^-1 S] else 0 | state R : categorical(2) | R = 0 | frontier R = 1",
            False,
        ),
    ],
)
def test_nil_analysis(over, text, allowed):
    assert codes(f"{START}h = {text}", over) == ([] if allowed else ["RN004"])


def test_a_labelled_state_cannot_copy_nil():
    start = "state S : categorical{no, yes} | S = "
    assert codes(start + "q^-1 S", "sequences") == ["RN004"]
    assert codes(start + "if leaf then no else q^-1 S", "sequences") == []


def fits(rule, case):
    return all(code in (None, value) for code, value in zip(rule, case, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_coverage_agrees_with_enumeration(seed):
    draw = random.Random(seed)
    for _ in range(100):
        domains = [Domain(draw.randint(1, 3), draw.random() < 0.5) for _ in range(draw.randint(1, 4))]
        cases = list(itertools.product(*[[*range(d.size), *[NIL] * d.nil] for d in domains]))
        rules = [
            tuple(draw.choice([None, None, NIL, *range(domain.size)]) for domain in domains)
            for _ in range(draw.randint(1, 12))
        ]
        fired = {case: next((i for i, rule in enumerate(rules) if fits(rule, case)), None) for case in cases}
        missing = Search(domains, 10**6).uncovered(rules)
        if missing is None:
            assert None not in fired.values()
        else:
            assert {fired[case] for case in cases if fits(missing, case)} == {None}
        dead = dead_rules(rules, domains, 10**6)
        assert set(dead).isdisjoint(fired.values())
        assert len(dead) == len(rules) - len(set(fired.values()) - {None})


def test_coverage_does_not_enumerate_the_cases():
    width = 60
    rules = [", ".join("1" if i == j else "_" for i in range(width)) + " -> 1" for j in range(width)]
    subjects = ", ".join(f"u{i}" for i in range(width))
    start = f"input {subjects} : categorical(2) | state S : categorical(2) | S = match {subjects} {{\n"
    assert codes(start + "\n".join([*rules, ", ".join("0" * width) + " -> 0 }"])) == []
    assert codes(start + "\n".join([*rules, "}"])) == ["RN004"]
    assert codes("input u : categorical(2000000000) | state S : categorical(2) | S = match u { 0 -> 1 }") == [
        "RN004"
    ]
