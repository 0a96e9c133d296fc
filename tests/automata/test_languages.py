import pickle
import subprocess
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet.automata import Automaton
from tests.automata import naive

EVEN = Automaton([("a", [], "even"), ("g", ["even"], "odd"), ("g", ["odd"], "even")], ["even"])


def nth_from_top(n):
    """The n-th symbol from the root is `x`: n + 1 states, or 2**n deterministic ones."""
    rules = [("end", [], 0), ("x", [0], 0), ("y", [0], 0), ("x", [0], 1)]
    return Automaton(rules + [(s, [i], i + 1) for s in "xy" for i in range(1, n)], [n])


@pytest.mark.parametrize("seed", range(30))
def test_verdicts_follow_the_definition(seed):
    gaps = seed % 2 == 1
    labels = naive.RANKS + (("h", 3),) * (seed % 3 == 0)
    automaton = naive.random_automaton(seed, labels=labels, gaps=gaps)
    data = naive.random_trees(60, seed, labels=labels, gaps=gaps, most=7)
    expected = naive.accepts(automaton, data)
    for form in (automaton, automaton.determinize(), automaton.minimize()):
        assert form.accepts(data).tolist() == expected
    for form in (automaton.determinize(), automaton.minimize()):
        assert len({rule[:2] for rule in form.rules}) == len(form.rules)


def test_inclusion_and_emptiness_equal_the_product_construction():
    answers = []
    for seed in range(80):
        one = naive.random_automaton(seed, density=0.4, gaps=seed % 4 == 0)
        other = naive.random_automaton(seed + 1000, density=0.12, gaps=seed % 4 == 0)
        pairs = naive.verdict_pairs(one, other)
        assert one.is_empty() == (not any(first for first, _ in pairs))
        assert one.includes(other) == ((False, True) not in pairs)
        assert other.includes(one) == ((True, False) not in pairs)
        tree = one.counterexample(other)
        assert (tree is None) == all(first == second for first, second in pairs)
        if tree is not None:
            assert naive.accepts(one, tree) != naive.accepts(other, tree)
            assert naive.accepts(other, tree) == [not one.includes(other)]
        answers += [] if other.is_empty() else [one.includes(other)]
    assert min(answers.count(True), answers.count(False)) >= 5


@pytest.mark.parametrize("seed", range(25))
def test_no_state_of_a_minimal_automaton_can_be_spared(seed):
    automaton = naive.random_automaton(seed, gaps=seed % 2 == 1)
    minimal = automaton.minimize()
    assert minimal.counterexample(automaton) is None
    for kept, gone in combinations(minimal.states, 2):
        rename = {gone: kept}
        rules = [(s, [rename.get(c, c) for c in below], rename.get(t, t)) for s, below, t in minimal.rules]
        assert not minimal.includes(Automaton(rules, [rename.get(s, s) for s in minimal.final]))


def test_known_sizes():
    assert len(nth_from_top(8).minimize().states) == 2**8
    ring = [("a", [], 0), *(("g", [i], (i + 1) % 3000) for i in range(3000))]
    assert len(Automaton(ring, range(0, 3000, 3)).minimize().states) == 3
    assert len(Automaton(ring, [0]).minimize().states) == 3000
    assert Automaton(ring, []).minimize().states == ()


def test_a_determinisation_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setattr(recnet.limits, "memory", 2_000_000)
    large = nth_from_top(100)
    for call in (large.determinize, large.minimize, large.to_rn):
        with pytest.raises(recnet.LimitError, match=r"determinising .* 101 states.*`memory`"):
            call()
    assert large.includes(large)
    words = [["end", "x", *"y" * 99], ["end", "y", *"x" * 99]]
    assert large.accepts(Structures.from_sequences(words)).tolist() == [True, False]


def test_too_many_rules_are_foreseen_before_the_subsets_fill_the_memory(monkeypatch):
    monkeypatch.setattr(recnet.limits, "memory", 100_000_000)
    wide = Automaton([*nth_from_top(100).rules, ("f", [0, 0, 0], 0)], [100])
    tracemalloc.start()
    try:
        with pytest.raises(recnet.LimitError, match="determinising"):
            wide.determinize()
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_counterexample_too_large_to_write_is_refused():
    huge = Automaton([("a", [], 0), *(("f", [i, i], i + 1) for i in range(80))], [80])
    assert not huge.is_empty() and not EVEN.includes(huge)
    with pytest.raises(recnet.LimitError, match="writing out"):
        EVEN.counterexample(huge)
    with pytest.raises(recnet.LimitError, match="sample"):
        huge.sample(1, seed=0)


def test_depth_shared_nodes_and_any_order():
    loose = Automaton([*EVEN.rules, ("g", ["odd"], "lost")], ["even"])
    chains = Structures.from_sequences([["a"] + ["g"] * n for n in (200_000, 200_001)] + [[], ["z"], ["g"]])
    for automaton in (EVEN, loose):
        assert automaton.accepts(chains).tolist() == [True, False, False, False, False]
    full = Automaton([("a", [], 0), *(("f", [i, i], i + 1) for i in range(80))], [80])
    dag = {"children": [[i + 1] * 2 for i in range(80)] + [[]], "nodes": {"symbol": ["f"] * 80 + ["a"]}}
    assert full.accepts(Structures.from_records([dag, dag])).tolist() == [True, True]
    assert EVEN.accepts(Structures.from_records([])).shape == (0,)
    assert Automaton([], []).accepts(chains[3:]).tolist() == [False, False]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"children": [[], []], "nodes": {"symbol": ["a", "a"]}}, "structure 0: .*several sources"),
        ({"nodes": {"symbol": ["a", None]}}, "node 1: `symbol` has no value"),
        ({"nodes": {"symbol": [["a", "g"]]}}, "node 0: `symbol` is a list"),
        ({"nodes": {"kind": ["a"]}}, "no attribute `symbol`.*`kind`"),
    ],
)
def test_unfit_data_is_refused(record, message):
    with pytest.raises(recnet.DataError, match=message):
        EVEN.accepts(Structures.from_records([record]))


def test_another_attribute():
    data = Structures.from_sequences([["a"], ["a", "g"]], "kind")
    assert EVEN.accepts(data, attribute="kind").tolist() == [True, False]
    odd = Automaton(EVEN.rules, ["odd"], attribute="kind")
    tree = EVEN.counterexample(odd)
    assert odd.accepts(tree)[0] and not EVEN.accepts(tree)[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: Automaton([("f", "pq", "r")], []),
        lambda: Automaton([("a", [], None)], []),
        lambda: Automaton([], "final"),
        lambda: Automaton([], [], symbols=["f"]),
        lambda: EVEN.includes("other"),
        lambda: EVEN.accepts(["a"]),
        lambda: EVEN.sample(-1, seed=0),
        lambda: Automaton(EVEN.rules, []).sample(1, seed=0),
        lambda: Automaton(EVEN.rules, ["odd"]).sample(1, seed=0, max_nodes=1),
        lambda: Automaton([], []).to_rn(),
        lambda: Automaton([("\ud800", [], 0)], [0]).to_rn(),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(recnet.RecnetError):
        call()


def test_samples_are_accepted_seeded_and_reach_every_small_tree():
    for seed in range(20):
        automaton = naive.random_automaton(seed, gaps=seed % 2 == 1)
        if not automaton.is_empty():
            sample = automaton.sample(20, seed=seed, max_nodes=25)
            assert naive.accepts(automaton, sample) == [True] * 20
            assert np.diff(sample.offsets).max() <= 25
    everything = Automaton([("a", [], 0), ("g", [0], 0), ("f", [0, 0], 0)], [0])
    first, again, other = (everything.sample(500, seed=s, max_nodes=5).to_records() for s in (1, 1, 2))
    assert first == again != other
    assert len({str(record) for record in first}) == 1 + 1 + 2 + 4 + 9  # Motzkin's numbers
    assert EVEN.sample(5, seed=0, max_nodes=5000).heights.max() > 1000


def test_pickling():
    data = Structures.from_terms(["a", "g(a)"])
    assert EVEN.accepts(data).tolist() == pickle.loads(pickle.dumps(EVEN)).accepts(data).tolist()


def test_the_module_is_imported_at_first_use():
    code = "import sys, recnet; assert 'recnet.automata' not in sys.modules; recnet.automata.Automaton"
    subprocess.run([sys.executable, "-c", code], check=True)
