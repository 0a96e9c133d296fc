"""Factor graphs for the tests, and their answers by enumeration."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from recnet.inference.graph import FactorGraph


@dataclass
class Factor:
    scope: tuple
    logs: np.ndarray
    continues: bool = False
    node: int = 0


@dataclass
class Structure:
    sizes: list
    factors: list
    vertex_nodes: list | None = None
    parents: list = field(default_factory=lambda: [-1])


def offsets(counts):
    return np.append(0, np.cumsum(counts, dtype=np.int64))


def join(structures):
    """The graph of some structures, and their logs."""
    vertex_offsets = offsets([len(each.sizes) for each in structures])
    node_offsets = offsets([len(each.parents) for each in structures])
    placed = [(at, factor) for at, each in enumerate(structures) for factor in each.factors]
    vertex_nodes = [
        node_offsets[at] + node
        for at, each in enumerate(structures)
        for node in each.vertex_nodes or [0] * len(each.sizes)
    ]
    graph = FactorGraph(
        vertex_offsets=vertex_offsets,
        sizes=np.array([size for each in structures for size in each.sizes], np.int32),
        vertex_nodes=np.array(vertex_nodes, np.int32),
        factor_offsets=offsets([len(each.factors) for each in structures]),
        factor_nodes=np.array([node_offsets[at] + factor.node for at, factor in placed], np.int32),
        continues=np.array([factor.continues for _, factor in placed], bool),
        scope_offsets=offsets([len(factor.scope) for _, factor in placed]),
        scopes=np.array([vertex_offsets[at] + v for at, factor in placed for v in factor.scope], np.int32),
        table_offsets=offsets([np.size(factor.logs) for _, factor in placed]),
    )
    return graph, flat([factor.logs for _, factor in placed])


def flat(arrays):
    return np.concatenate([np.zeros(0), *(np.ravel(array) for array in arrays)])


def regular(vertices, size, scopes, *, continues=None, factor_nodes=None):
    """One large structure with a node for each vertex. `scopes` lists arrays with a row for each factor."""
    arities = np.concatenate([np.full(len(block), np.shape(block)[1]) for block in scopes])
    factors = len(arities)
    return FactorGraph(
        vertex_offsets=offsets([vertices]),
        sizes=np.full(vertices, size, np.int32),
        vertex_nodes=np.arange(vertices, dtype=np.int32),
        factor_offsets=offsets([factors]),
        factor_nodes=np.asarray(np.zeros(factors) if factor_nodes is None else factor_nodes, np.int32),
        continues=np.zeros(factors, bool) if continues is None else continues,
        scope_offsets=offsets(arities),
        scopes=np.concatenate([np.ravel(block) for block in scopes]).astype(np.int32),
        table_offsets=offsets(size**arities),
    )


def lattice(rows, columns):
    cells = np.arange(rows * columns).reshape(rows, columns)
    across = np.stack([cells[:, :-1], cells[:, 1:]], -1).reshape(-1, 2)
    return [across, np.stack([cells[:-1], cells[1:]], -1).reshape(-1, 2)]


def circuit(rng, gates, inputs=30):
    return [np.array([[*rng.choice(gate, 2, replace=False), gate] for gate in range(inputs, gates)])]


STYLES = ["mild", "zeros", "extreme", "wide", "ties"]


def random_logs(rng, shape, style):
    logs = rng.normal(size=shape)
    if style == "ties":
        logs = -rng.integers(2, size=shape).astype(float)
    if style == "extreme":
        logs = logs - 1e5 * rng.integers(-1, 2, size=shape)
    if style == "wide":  # Around the range of a float64, so that cliques go in and out of logs.
        logs = logs * rng.choice([1, 30, 100, 300])
    return logs if style == "mild" else np.where(rng.random(shape) < 0.12, -np.inf, logs)


def random_factors(rng, sizes, readable, groups, style, node=0):
    factors = []
    for _ in range(groups):
        for member in range(rng.choice([1, 1, 1, 2, 4])):
            scope = tuple(int(v) for v in rng.permutation(readable)[: rng.choice([0, 1, 2, 2, 3, 3])])
            factors.append(
                Factor(scope, random_logs(rng, [sizes[v] for v in scope], style), member > 0, node)
            )
    return factors


def random_structure(rng, style):
    sizes = [int(size) for size in rng.choice([1, 2, 2, 3, 4], rng.integers(8))]
    return Structure(sizes, random_factors(rng, sizes, range(len(sizes)), rng.integers(9), style))


def groups_of(factors):
    numbers = np.cumsum([not factor.continues for factor in factors])
    pairs = zip(numbers, factors, strict=True)
    return [[factor for _, factor in group] for _, group in itertools.groupby(pairs, lambda pair: pair[0])]


def everywhere(factor, sizes):
    """The factor's log at every assignment, in extended precision."""
    grid = np.indices(sizes)
    logs = np.asarray(factor.logs, np.longdouble)[tuple(grid[vertex] for vertex in factor.scope)]
    return np.broadcast_to(logs, sizes)


def log_weights(structure, combine=np.logaddexp):
    total = np.zeros(structure.sizes, np.longdouble)
    for group in groups_of(structure.factors):
        total = total + combine.reduce([everywhere(factor, structure.sizes) for factor in group])
    return total


def project(values, scope):
    return np.einsum(values, range(np.ndim(values)), scope)


def enumerate_sum(structure):
    """log Z, the weights of each factor, and the marginal of each vertex."""
    sizes, logs = structure.sizes, log_weights(structure)
    total = np.logaddexp.reduce(np.ravel(logs))
    posterior = np.exp(logs - total) if total > -math.inf else np.zeros(sizes)
    weights = []
    for group in groups_of(structure.factors):
        terms = [everywhere(factor, sizes) for factor in group]
        whole = np.logaddexp.reduce(terms)
        for factor, term in zip(group, terms, strict=True):
            share = np.exp(term - np.where(whole > -math.inf, whole, 0))
            weights.append(project(posterior * share, factor.scope).astype(float))
    return float(total), weights, [project(posterior, [v]).astype(float) for v in range(len(sizes))]
