"""Marginals given a node's descendants and itself, in a causal model on a structure without shared nodes.

There the factors of those nodes mention no other node, and all other factors sum to 1 without their evidence.
The states per structure count at every node, and the outputs per structure at a supersource.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from recnet.reference.elimination import Elimination, eliminate
from recnet.reference.factors import Factor, Factors
from recnet.reference.joint_normal import JointNormal
from recnet.reference.tables import Product, Solver, Table, joined, log_sum
from recnet.reference.tape import Array

Mixture = list[tuple[float, JointNormal]]
"""The joint normal for each assignment of the latent classes, after its probability."""


class Filtered(NamedTuple):
    """What is known at each node."""

    marginals: dict[int, Array]
    possible: list[bool]
    """For each node, whether the evidence so far is possible."""
    mixtures: list[Mixture]
    """For each node, the Gaussian states at and below it. It is empty in a model without them."""


def filter_by_definition(network: Factors, solver: Callable[[], Solver]) -> Filtered:
    """Solve the substructure under each node on its own."""
    skeleton, possible, mixtures = network.skeleton, [], []
    marginals: dict[int, Array] = {}
    common = [site for site in network.order if site[1] is None]
    for node in skeleton.nodes:
        below: list[int | None] = [node]
        for other in below:
            below += [slot.child for slot in skeleton.children(other)]
        inside = set(below)
        factors = [factor for factor in network.factors if factor.node in inside] + _shared(network, node)
        inside |= {None} if skeleton.sources == [node] else set()
        normals = {
            codes: network.joint_normal(
                [each for each in normal.equations if each.site[1] in inside or each.site in common]
            )
            for codes, normal in network.normals.items()
        }
        factors += [network.normal_factor(normals)] if normals else []
        sizes = {vertex: network.sizes[vertex] for factor in factors for vertex in factor.own}
        solution = solver().solve(Product(sizes, [factor.tables for factor in factors]))
        marginals |= {v: solution.marginals[v] for f in factors if f.node == node for v in f.own}
        possible.append(solution.log_total != -np.inf)
        if normals:
            weights = [float(weight) for _, weight in factors[-1].weighted(solution.tables[-1])]
            mixtures.append(list(zip(weights, normals.values(), strict=True)))
    return Filtered(marginals, possible, mixtures)


def filter_by_elimination(network: Factors) -> Filtered:
    """Children first, hand each parent the tables of the variables that are still to be read.

    The model has no Gaussian states.
    """
    skeleton, possible = network.skeleton, [True] * len(network.skeleton.nodes)
    marginals: dict[int, Array] = {}
    mixtures: dict[int | None, list[list[Table]]] = {node: [] for node in (None, *skeleton.nodes)}
    own: dict[int | None, list[int]] = {node: [] for node in mixtures}
    for factor in network.factors:
        mixtures[factor.node].append(list(factor.tables))
        own[factor.node] += factor.own
    read = {node: _variables(tables) for node, tables in mixtures.items()}
    readers = Counter(variable for variables in read.values() for variable in variables)
    classes = tuple(variable for factor in network.class_factors for variable in factor.own)
    readers.update(classes)

    for node in sorted(skeleton.nodes, key=skeleton.heights.__getitem__):
        below = mixtures.pop(node)
        whole = [*below, *[list(factor.tables) for factor in _shared(network, node)]]
        product = Product({v: network.sizes[v] for v in _variables(whole)}, below)
        solution = Elimination().solve(Product(product.sizes, whole))
        marginals |= {variable: solution.marginals[variable] for variable in own[node]}
        possible[node] = solution.log_total != -np.inf
        readers.subtract(read[node])
        sizes, tables = product.with_choices()
        _, left = eliminate(sizes, tables, [variable for variable in sizes if not readers[variable]], log_sum)
        if classes:
            alone = Table(classes, joined([t for t in left if set(t.scope) <= set(classes)], classes, sizes))
            left = [alone, *[table for table in left if not set(table.scope) <= set(classes)]]
        # Of the constants, all that matters is whether one is zero.
        left = [table for table in left if table.scope] if possible[node] else [Table((), np.array(-np.inf))]
        for slot in skeleton.parents(node):
            mixtures[slot.parent] += [[table] for table in left]
    return Filtered(marginals, possible, [])


def _shared(network: Factors, node: int) -> list[Factor]:
    """The factors of the whole structure that count at `node`."""
    if network.skeleton.sources == [node]:
        return [factor for factor in network.factors if factor.node is None]
    return list(network.class_factors)


def _variables(mixtures: list[list[Table]]) -> list[int]:
    return list(dict.fromkeys(v for mixture in mixtures for table in mixture for v in table.scope))
