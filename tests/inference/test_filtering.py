import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recnet.errors import LimitError
from recnet.inference.filtering import filtered
from recnet_dsl.limits import limits
from tests.inference.graphs import (
    STYLES,
    Factor,
    Structure,
    enumerate_sum,
    flat,
    join,
    offsets,
    random_factors,
    regular,
)


def subtree(parents, root):
    nodes = [root]
    for node in nodes:
        nodes += [child for child, parent in enumerate(parents) if parent == node]
    return nodes


def random_forest(rng, style):
    nodes = rng.permutation(rng.integers(7)).tolist()
    parents = [-1] * len(nodes)
    for at, node in enumerate(nodes[:-1]):
        parents[node] = -1 if rng.random() < 0.05 else int(rng.choice(nodes[at + 1 : at + 3]))
    owners = rng.choice(nodes, rng.integers(8)).tolist() if nodes else []
    sizes = rng.choice([1, 2, 2, 3], len(owners)).tolist()
    factors = []
    for node in rng.permutation(nodes * 2):
        readable = [vertex for vertex, owner in enumerate(owners) if owner in subtree(parents, node)]
        factors += random_factors(rng, sizes, readable, rng.integers(2), style, node)
    return Structure(sizes, factors, owners, parents)


def enumerate_filter(structure):
    for vertex, node in enumerate(structure.vertex_nodes):
        past = [factor for factor in structure.factors if factor.node in subtree(structure.parents, node)]
        yield enumerate_sum(Structure(structure.sizes, past))[2][vertex]


def run(structures, first=0):
    graph, logs = join(structures)
    starts = offsets([len(each.parents) for each in structures])
    parents = [p if p < 0 else p + starts[at] for at, each in enumerate(structures) for p in each.parents]
    logs = logs[graph.table_offsets[graph.factor_offsets[first]] :]
    return filtered(graph, first, len(structures), logs, parents, starts)


@pytest.mark.parametrize("style", STYLES)
def test_filtering_equals_enumeration_of_each_subtree(style):
    rng = np.random.default_rng(STYLES.index(style))
    structures = [random_forest(rng, style) for _ in range(100)]
    expected = flat(flat(enumerate_filter(each)) for each in structures[5:])
    assert_allclose(run(structures, first=5), expected, rtol=1e-9, atol=1e-250)


def test_interleaved_chains_keep_separate_beliefs():
    """Each step reads the one 100 before it: one belief over them all would have 2^100 entries."""
    steps, table = 20_000, np.array([[0.999, 0.001], [0.002, 0.998]])
    at = np.arange(steps)
    graph = regular(steps, 2, [at[:100, None], np.stack([at[:-100], at[100:]], 1)], factor_nodes=at)
    logs = np.log(flat([np.tile([0.1, 0.9], 100), np.tile(table.ravel(), steps - 100)]))
    expected = [[0.1, 0.9] @ np.linalg.matrix_power(table, power) for power in range(steps // 100)]
    found = filtered(graph, 0, 1, logs, np.append(at[1:], -1), [0, steps])
    assert_allclose(found.reshape(-1, 2), np.repeat(expected, 100, axis=0), rtol=1e-11)


def test_a_mixture_over_100000_children():
    count, rng = 100_000, np.random.default_rng(0)
    children = np.arange(count) + 1
    graph = regular(
        count + 1,
        2,
        [np.stack([children, np.zeros(count)], 1), children[:, None]],
        continues=np.isin(np.arange(2 * count), children[:-1]),
        factor_nodes=np.append(np.zeros(count), children),
    )
    tables, priors = rng.random((count, 2, 2)), rng.dirichlet(np.ones(2), count)
    found = filtered(graph, 0, 1, np.log(flat([tables, priors])), [-1] + [0] * count, [0, count + 1])
    root = np.einsum("cyx,cy->x", tables, priors)
    assert_allclose(found, flat([root / root.sum(), priors]), rtol=1e-10)


@pytest.mark.parametrize(("log", "marginal"), [(-np.inf, 0), (np.nan, np.nan)])
def test_an_impossible_or_spoilt_node_affects_only_its_ancestors(log, marginal):
    structure = Structure([2] * 4, [Factor((), log, node=1)], [0, 1, 2, 3], [1, 3, 3, -1])
    assert_array_equal(run([structure]), np.repeat([0.5, marginal, 0.5, marginal], 2))


@pytest.mark.parametrize("parents", [[-1, 0, 0], [1, 2, 0], [2, 2, -1], [1, 7, -1]])
def test_a_graph_that_is_not_causal_is_refused(parents):
    with pytest.raises(ValueError, match="structure 0 is no forest"):
        run([Structure([2, 2], [Factor((0, 1), np.zeros((2, 2)), node=1)], [0, 1], parents)])


def test_the_memory_limit_holds(monkeypatch):
    monkeypatch.setattr(limits, "memory", 10_000)
    with pytest.raises(LimitError, match="filtering structure 1"):
        run([Structure([2], []), Structure([50, 50], [Factor((0, 1), np.zeros((50, 50)))])])
