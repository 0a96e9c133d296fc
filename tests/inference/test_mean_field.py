import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recnet.inference.junction import JunctionTrees
from recnet.inference.mean_field import MeanField
from tests.inference.graphs import (
    STYLES,
    Factor,
    Structure,
    circuit,
    enumerate_sum,
    flat,
    groups_of,
    join,
    log_weights,
    offsets,
    random_logs,
    random_structure,
    regular,
)

COUNT = 120


def random_set(style):
    rng = np.random.default_rng(10 + STYLES.index(style))
    return [random_structure(rng, style) for _ in range(COUNT)]


def by_definition(structure, marginals):
    """The bound of a factored posterior under its best choices, and the weights."""
    shares = np.split(marginals, offsets(structure.sizes)[1:-1])
    bound, weights = -np.sum(marginals * np.log(np.where(marginals > 0, marginals, 1))), []
    for group in groups_of(structure.factors):
        parts = [[shares[v].astype(np.longdouble) for v in factor.scope] for factor in group]
        joints = [functools.reduce(np.multiply.outer, part, np.ones(())) for part in parts]
        logs = [np.sum(q * np.where(q > 0, f.logs, 0)) for f, q in zip(group, joints, strict=True)]
        bound += (term := np.logaddexp.reduce(logs))
        weights += [np.exp(log - term) * joint for log, joint in zip(logs, joints, strict=True)]
    return float(bound), flat(weights).astype(float)


@pytest.mark.parametrize("style", STYLES)
def test_the_bound_is_that_of_its_posterior_and_finite_where_it_can_be(style):
    structures = random_set(style)
    graph, logs = join(structures)
    field = MeanField(graph)
    result = field.sum(0, COUNT, logs, marginals=True)
    values, totals = field.best(0, COUNT, logs)
    marginals = np.split(result.marginals, offsets(graph.sizes)[graph.vertex_offsets[1:-1]])
    weights = np.split(result.weights, graph.table_offsets[graph.factor_offsets[1:-1]])
    for at, (structure, modes) in enumerate(
        zip(structures, np.split(values, graph.vertex_offsets[1:-1]), strict=True)
    ):
        exact, bound = enumerate_sum(structure)[0], result.log_partition[at]
        if exact == -np.inf:
            assert bound == totals[at] == -np.inf
            assert not marginals[at].any()
            assert not weights[at].any()
            continue
        assert -np.inf < bound <= exact + 1e-9
        expected_bound, expected_weights = by_definition(structure, marginals[at])
        assert_allclose(bound, expected_bound, rtol=1e-13, atol=1e-9)
        assert_allclose(weights[at], expected_weights, atol=1e-9)
        assert modes.tolist() == [
            part.argmax() for part in np.split(marginals[at], offsets(structure.sizes)[1:])[:-1]
        ]
        assert_allclose(totals[at], float(log_weights(structure, np.maximum)[tuple(modes)]), atol=1e-9)
        assert totals[at] > -np.inf


@pytest.mark.parametrize("style", STYLES)
def test_the_bound_never_falls(style):
    graph, logs = join(random_set(style))
    run = functools.partial(MeanField(graph).sum, 0, COUNT, logs, marginals=False)
    cold = [run(sweeps=sweeps).log_partition for sweeps in range(8)]
    warm = [run(sweeps=0)]
    for _ in range(7):
        warm.append(run(start=warm[-1].state, sweeps=1))
    for bounds in np.array([cold, [each.log_partition for each in warm]]):
        assert np.all(bounds[1:] >= bounds[:-1] - 1e-9)


def test_the_weights_are_the_derivative_of_the_bound():
    graph, logs = join(random_set("mild"))
    run = functools.partial(MeanField(graph).sum, 0, COUNT, marginals=True, sweeps=2000, tolerance=1e-13)
    result, step = run(logs), 1e-5 * np.random.default_rng(0).normal(size=len(logs))
    up, down = (run(logs + sign * step, start=result.state).log_partition.sum() for sign in [1, -1])
    assert_allclose((up - down) / 2, result.weights @ step, rtol=1e-6)


@pytest.mark.parametrize("style", STYLES)
def test_it_is_exact_when_no_two_variables_share_a_factor(style):
    rng = np.random.default_rng(0)
    structures = []
    for _ in range(50):
        factors = [Factor((v,), random_logs(rng, v + 1, style)) for v in rng.integers(5, size=5)]
        factors += [Factor((), random_logs(rng, (), style), continues) for continues in [False, True, True]]
        structures.append(Structure([1, 2, 3, 4, 5], factors))
    graph, logs = join(structures)
    result = MeanField(graph).sum(0, 50, logs, marginals=True)
    totals, weights, marginals = zip(*map(enumerate_sum, structures), strict=True)
    assert_allclose(result.log_partition, totals, rtol=1e-13, atol=1e-9)
    assert_allclose(result.weights, flat(map(flat, weights)), atol=1e-9)
    assert_allclose(result.marginals, flat(map(flat, marginals)), atol=1e-9)


@pytest.mark.parametrize("arity", [2, 3, 4])
@pytest.mark.parametrize("penalty", [20, np.inf])
def test_it_leaves_the_symmetric_start(arity, penalty):
    parity = np.where(np.indices([2] * arity).sum(0) % 2, 0.0, -penalty)
    graph, logs = join([Structure([2] * arity, [Factor(range(arity), parity)])])
    assert MeanField(graph).sum(0, 1, logs, marginals=False).log_partition[0] >= -1e-12


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_inputs_that_explain_a_circuits_outputs(seed):
    rng = np.random.default_rng(seed)
    [wires], values = circuit(rng, 2000), rng.integers(2, size=2000)
    gates = np.array([[[0, 0], [0, 1]], [[0, 1], [1, 1]], [[1, 1], [1, 0]], [[0, 1], [1, 0]]])
    gates = gates[rng.integers(4, size=len(wires))]
    for (left, right, out), gate in zip(wires, gates, strict=True):
        values[out] = gate[values[left], values[right]]
    graph = regular(2000, 2, [wires, np.arange(1990, 2000)[:, None]])
    logs = np.where(flat([np.eye(2)[gates], np.eye(2)[values[1990:]]]), 0, -np.inf)
    assert MeanField(graph).sum(0, 1, logs, marginals=False).log_partition[0] >= 0


def test_variational_em_climbs_on_a_graph_that_exact_inference_refuses():
    rng = np.random.default_rng(0)
    [wires], symbols = circuit(rng, 600), rng.integers(5, size=600)
    graph = regular(600, 3, [wires, np.arange(600)[:, None]])
    assert JunctionTrees(graph).is_hopeless(0)
    transitions, emissions = rng.dirichlet(np.ones(3), (3, 3)), rng.dirichlet(np.ones(5), 3)
    field, state, bounds = MeanField(graph), None, []
    for _ in range(60):
        with np.errstate(divide="ignore"):
            logs = np.log(flat([np.tile(transitions.ravel(), len(wires)), emissions.T[symbols]]))
        result = field.sum(0, 1, logs, marginals=True, start=state, sweeps=5)
        state = result.state
        bounds.append(result.log_partition[0])
        transitions = result.weights[: 27 * len(wires)].reshape(-1, 3, 3, 3).sum(0)
        emissions = result.marginals.reshape(-1, 3).T @ np.eye(5)[symbols]
        for table in [transitions, emissions]:
            table /= np.maximum(table.sum(-1, keepdims=True), 1e-300)
    assert np.diff(bounds).min() > -1e-9
    assert bounds[-1] > bounds[0] + 10


def test_a_warm_start_survives_a_zero_learnt_by_underflow():
    graph, logs = join([Structure([2, 2], [Factor((0, 1), np.array([[5, -np.inf], [-np.inf, 0]]))])])
    result = MeanField(graph).sum(0, 1, logs, marginals=True, start=np.array([1e-200, 1, 1e-200, 1]))
    assert_array_equal(result.marginals, [0, 1, 0, 1])


@pytest.mark.parametrize("start", [0, 0.5, -1, np.nan])
def test_a_useless_start_is_replaced(start):
    graph, logs = join([Structure([2, 2], [Factor((0, 1), np.array([[5, -np.inf], [-np.inf, 0]]))])])
    assert MeanField(graph).sum(0, 1, logs, marginals=False, start=np.full(4, start)).log_partition == 5


def test_structures_do_not_affect_each_other():
    graph, logs = join(random_set("zeros"))
    field, entry = MeanField(graph), graph.table_offsets[graph.factor_offsets[50]]
    part = field.sum(50, COUNT, logs[entry:], marginals=True)
    logs[:entry] = np.nan
    whole = field.sum(0, COUNT, logs, marginals=True)
    assert_array_equal(np.isnan(whole.log_partition[:50]), np.diff(graph.factor_offsets[:51]) > 0)
    assert_array_equal(whole.log_partition[50:], part.log_partition)
    assert_array_equal(whole.weights[entry:], part.weights)


def test_a_long_deterministic_chain_is_solved_from_its_far_end():
    steps = 50_000
    at = np.arange(steps)
    graph = regular(steps, 3, [np.stack([at[:-1], at[1:]], 1), [[steps - 1]], [[0]]])
    successor = np.where(np.roll(np.eye(3), 1, axis=1), 0, -np.inf)
    logs = flat([np.tile(successor.ravel(), steps - 1), [-np.inf, -np.inf, 0], [-1, -50, -1]])
    values, total = MeanField(graph).best(0, 1, logs)
    assert_array_equal(values, (at + 1) % 3)
    assert total == -50
