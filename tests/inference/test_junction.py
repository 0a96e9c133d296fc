from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recnet.errors import LimitError
from recnet.inference.junction import JunctionTrees
from recnet_dsl.limits import limits
from tests.inference.graphs import (
    STYLES,
    Factor,
    Structure,
    circuit,
    enumerate_sum,
    flat,
    join,
    lattice,
    log_weights,
    random_logs,
    random_structure,
    regular,
)


def random_set(style, count=200):
    rng = np.random.default_rng(STYLES.index(style))
    return [random_structure(rng, style) for _ in range(count)]


def assert_sums(structures):
    graph, logs = join(structures)
    trees = JunctionTrees(graph)
    result = trees.sum(0, len(structures), logs, marginals=True)
    totals, weights, marginals = zip(*map(enumerate_sum, structures), strict=True)
    assert_allclose(result.log_partition, totals, rtol=1e-13, atol=1e-9)
    assert_allclose(result.weights, flat(map(flat, weights)), rtol=1e-9, atol=1e-250)
    assert_allclose(result.marginals, flat(map(flat, marginals)), rtol=1e-9, atol=1e-250)
    alone = trees.sum(0, len(structures), logs, marginals=False)
    assert_array_equal(alone.log_partition, result.log_partition)


def assert_best(structures):
    graph, logs = join(structures)
    values, totals = JunctionTrees(graph).best(0, len(structures), logs)
    parts = np.split(values, graph.vertex_offsets[1:-1])
    for structure, found, total in zip(structures, parts, totals, strict=True):
        table = log_weights(structure, np.maximum).astype(float)
        assert_allclose([total, table[tuple(found)]], table.max(), rtol=1e-13, atol=1e-9)
        no_higher = table[tuple(slice(value + 1) for value in found)]
        assert np.sum(no_higher == table[tuple(found)]) == 1


@pytest.mark.parametrize("style", STYLES)
def test_sums_equal_enumeration(style):
    assert_sums(random_set(style))


@pytest.mark.parametrize("style", STYLES)
def test_the_best_assignment_is_the_lowest_of_the_heaviest(style):
    assert_best(random_set(style))


@pytest.mark.parametrize("style", STYLES)
def test_large_cliques(style):
    rng = np.random.default_rng(7)
    structures = []
    for sizes in [[2] * 12, [3, 300, 2, 5], [7, 6, 5, 4, 3, 2]]:
        scopes = [tuple(rng.permutation(len(sizes))[:3]) for _ in range(2 * len(sizes))]
        factors = [Factor(scope, random_logs(rng, [sizes[v] for v in scope], style)) for scope in scopes]
        factors[1].continues = factors[2].continues = True
        structures.append(Structure(sizes, factors))
    assert_sums(structures)
    assert_best(structures)


def test_a_range_gives_its_part_of_the_whole_from_any_thread():
    graph, logs = join(random_set("zeros", 60))
    whole = JunctionTrees(graph).sum(0, 60, logs, marginals=True)
    trees, entries = JunctionTrees(graph), graph.table_offsets[graph.factor_offsets]

    def run(first, last):
        tables = logs[entries[first] : entries[last]]
        return trees.sum(first, last, tables, marginals=True), trees.best(first, last, tables)[0]

    with ThreadPoolExecutor(3) as pool:
        sums, values = zip(*pool.map(run, [0, 7, 7, 31], [7, 7, 31, 60]), strict=True)
    for name in ["log_partition", "weights", "marginals"]:
        assert_array_equal(flat(getattr(part, name) for part in sums), getattr(whole, name))
    assert_array_equal(np.concatenate(values), trees.best(0, 60, logs)[0])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_stays_in_its_structure(bad):
    graph, logs = join(random_set("zeros", 100))
    trees, entries = JunctionTrees(graph), graph.table_offsets[graph.factor_offsets]
    clean_sums, clean_best = trees.sum(0, 100, logs, marginals=True), trees.best(0, 100, logs)[1]
    spoilt = (np.arange(100) % 2 == 0) & (np.diff(entries) > 0)
    logs[np.random.default_rng(0).integers(entries[:-1][spoilt], entries[1:][spoilt])] = bad
    totals = trees.sum(0, 100, logs, marginals=True).log_partition
    assert_array_equal(totals, np.where(spoilt, np.nan, clean_sums.log_partition))
    assert_array_equal(trees.best(0, 100, logs)[1], np.where(spoilt, np.nan, clean_best))


def test_equal_skeletons_share_a_plan_made_when_needed():
    def pair(sizes=(2, 2), scope=(0, 1), continues=False):
        return Structure(sizes, [Factor((), 0.0), Factor(scope, np.zeros(sizes), continues)])

    graph, _ = join([pair(), pair(), pair(sizes=(2, 3)), pair(scope=(1, 0)), pair(continues=True), pair()])
    trees = JunctionTrees(graph)
    assert trees.plans_made == 0
    trees.check(0, 2)
    assert trees.plans_made == 1
    trees.check(0, 6)
    assert trees.plans_made == 4
    assert (trees.largest_clique(2), trees.entries(0)) == ((2, 6), 4 + 2)


@pytest.mark.parametrize("steps", [20_000, pytest.param(1_000_000, marks=pytest.mark.full)])
def test_a_long_chain_remembers_a_state_that_was_hopeless(steps):
    """The state never changes. All the evidence is against state 1, until the last step forbids state 0."""
    at = np.arange(steps)
    graph = regular(steps, 2, [np.stack([at[:-1], at[1:]], 1), at[:, None]])
    emissions = np.tile([-0.5, -1e5], (steps, 1))
    emissions[-1, 0] = -np.inf
    logs = flat([np.tile([0, -np.inf, -np.inf, 0], steps - 1), emissions])
    trees = JunctionTrees(graph)
    result = trees.sum(0, 1, logs, marginals=True)
    assert_allclose(result.log_partition, -1e5 * steps, rtol=1e-14)
    assert_allclose(result.marginals, np.tile([0, 1], steps), atol=1e-12)
    values, total = trees.best(0, 1, logs)
    assert np.all(values == 1)
    assert total == -1e5 * steps


def test_a_star_of_100000():
    """Half the leaves pull each way, so that the centre's marginal is its prior."""
    leaves, table = 100_000, np.array([[0.1, 0.3], [0.02, 0.03]])
    graph = regular(leaves + 1, 2, [[[0]], np.stack([np.zeros(leaves), np.arange(leaves) + 1], 1)])
    tables = np.repeat([table, table[::-1]], leaves // 2, axis=0)
    result = JunctionTrees(graph).sum(0, 1, np.log(flat([[0.3, 0.7], tables])), marginals=True)
    assert_allclose(result.log_partition, leaves / 2 * np.log(0.4 * 0.05), rtol=1e-13)
    assert_allclose(result.marginals[:4], [0.3, 0.7, 0.355, 0.645], rtol=1e-6)


def test_a_mixture_of_100000():
    count, rng = 100_000, np.random.default_rng(0)
    children = np.arange(count) + 1
    graph = regular(
        count + 1,
        3,
        [np.stack([children, np.zeros(count)], 1), children[:, None]],
        continues=np.isin(np.arange(2 * count), children[:-1]),
    )
    tables, priors = rng.random((count, 3, 3)), rng.dirichlet(np.ones(3), count)
    trees, logs = JunctionTrees(graph), np.log(flat([tables, priors]))
    assert trees.largest_clique(0) == (4, 36)
    result, joint = trees.sum(0, 1, logs, marginals=True), tables * priors[:, :, None]
    assert_allclose(result.log_partition, np.log(joint.sum()), rtol=1e-10)
    assert_allclose(result.weights[: joint.size], joint.ravel() / joint.sum(), rtol=1e-9)
    gain = np.max(joint / priors.max(1)[:, None, None])
    assert_allclose(trees.best(0, 1, logs)[1], np.log(gain) + np.log(priors.max(1)).sum(), rtol=1e-12)


def test_orders_are_good():
    assert JunctionTrees(regular(1200, 2, lattice(100, 12))).largest_clique(0) == (13, 2**13)
    shuffled = np.random.default_rng(0).permutation(500)
    windows = np.lib.stride_tricks.sliding_window_view(shuffled, 3)
    assert JunctionTrees(regular(500, 4, [windows])).largest_clique(0) == (3, 64)
    ring = np.stack([shuffled, np.roll(shuffled, 1)], 1)
    assert JunctionTrees(regular(500, 4, [ring])).largest_clique(0) == (3, 64)


@pytest.mark.parametrize(
    ("vertices", "scopes"),
    [
        (2000, circuit(np.random.default_rng(0), 2000)),
        (10_000, lattice(100, 100)),
        (600, [np.transpose(np.triu_indices(600, 1))]),
    ],
    ids=["circuit", "lattice", "complete"],
)
def test_a_hopeless_graph_is_refused(vertices, scopes):
    graph = regular(vertices, 2, scopes)
    trees = JunctionTrees(graph, describe=lambda structure: f"graph {structure} of x.json")
    assert trees.is_hopeless(0)
    assert trees.entries(0) >= trees.largest_clique(0)[1] > 2**40
    logs = np.zeros(graph.table_offsets[-1])
    for call in [lambda: trees.sum(0, 1, logs, marginals=False), lambda: trees.best(0, 1, logs)]:
        with pytest.raises(LimitError, match=r'(?s)graph 0 of x\.json.* bytes.*inference="mean-field"'):
            call()


def test_the_limit_names_the_structure_that_passes_it(monkeypatch):
    graph, _ = join([Structure([2], []), Structure([50, 50], [Factor((0, 1), np.zeros((50, 50)))])])
    trees = JunctionTrees(graph)
    monkeypatch.setattr(limits, "memory", 10_000)
    trees.check(0, 1)
    with pytest.raises(LimitError, match="structure 1, whose largest clique has 2 hidden variables:"):
        trees.check(0, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"scopes": [0, 2]},
        {"scopes": [1, 1]},
        {"sizes": [2, 3]},
        {"sizes": [0, 2]},
        {"continues": [True]},
        {"scope_offsets": [0, 3]},
        {"factor_offsets": [1, 1]},
    ],
)
def test_a_malformed_graph_never_reaches_the_kernels(change):
    graph, _ = join([Structure([2, 2], [Factor((0, 1), np.zeros((2, 2)))])])
    with pytest.raises(ValueError, match="factor"):
        JunctionTrees(replace(graph, **change))


def test_wrong_arguments_never_reach_the_kernels():
    trees = JunctionTrees(join([Structure([2], [Factor((0,), np.zeros(2))])])[0])
    with pytest.raises(ValueError, match="2 table entries"):
        trees.sum(0, 1, np.zeros(3), marginals=True)
    with pytest.raises(IndexError):
        trees.best(0, 2, np.zeros(2))


def test_exponentials_are_right_to_rounding():
    logs = -np.append(0, np.geomspace(1e-12, 640, 9_999))
    graph, _ = join([Structure([len(logs)], [Factor((0,), logs)])])
    marginals = JunctionTrees(graph).sum(0, 1, logs, marginals=True).marginals
    assert_allclose(marginals / marginals[0], np.exp(logs), rtol=1e-15)
