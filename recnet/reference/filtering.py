"""Marginals given a node's descendants and itself, in a causal model on a structure without shared nodes.

There the factors of those nodes mention no other node, and all other factors sum to 1 without their evidence.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from recnet.reference.elimination import Elimination, eliminate
from recnet.reference.factors import Factors
from recnet.reference.tables import Product, Solver, Table, log_sum
from recnet.reference.tape import Array

Filtered = tuple[dict[int, Array], list[bool]]
"""Each variable's marginal, and for each node whether the evidence so far is possible."""


def filter_by_definition(network: Factors, solver: Callable[[], Solver]) -> Filtered:
    """Solve the substructure under each node on its own."""
    skeleton, possible = network.skeleton, []
    marginals: dict[int, Array] = {}
    for node in skeleton.nodes:
        below: list[int | None] = [node]
        for other in below:
            below += [slot.child for slot in skeleton.children(other)]
        inside = set(below)
        factors = [factor for factor in network.factors if factor.node in inside]
        sizes = {vertex: network.sizes[vertex] for factor in factors for vertex in factor.own}
        solution = solver().solve(Product(sizes, [factor.tables for factor in factors]))
        marginals |= {v: solution.marginals[v] for f in factors if f.node == node for v in f.own}
        possible.append(solution.log_total != -np.inf)
    return marginals, possible


def filter_by_elimination(network: Factors) -> Filtered:
    """Children first, hand each parent the tables of the variables that are still to be read."""
    skeleton, possible = network.skeleton, [True] * len(network.skeleton.nodes)
    marginals: dict[int, Array] = {}
    mixtures: dict[int | None, list[list[Table]]] = {node: [] for node in (None, *skeleton.nodes)}
    own: dict[int | None, list[int]] = {node: [] for node in mixtures}
    for factor in network.factors:
        mixtures[factor.node].append(list(factor.tables))
        own[factor.node] += factor.own
    read = {node: _variables(tables) for node, tables in mixtures.items()}
    readers = Counter(variable for variables in read.values() for variable in variables)

    for node in sorted(skeleton.nodes, key=skeleton.heights.__getitem__):
        product = Product({v: network.sizes[v] for v in _variables(mixtures[node])}, mixtures.pop(node))
        solution = Elimination().solve(product)
        marginals |= {variable: solution.marginals[variable] for variable in own[node]}
        possible[node] = solution.log_total != -np.inf
        readers.subtract(read[node])
        sizes, tables = product.with_choices()
        _, left = eliminate(sizes, tables, [variable for variable in sizes if not readers[variable]], log_sum)
        # Of the constants, all that matters is whether one is zero.
        left = [table for table in left if table.scope] if possible[node] else [Table((), np.array(-np.inf))]
        for slot in skeleton.parents(node):
            mixtures[slot.parent] += [[table] for table in left]
    return marginals, possible


def _variables(mixtures: list[list[Table]]) -> list[int]:
    return list(dict.fromkeys(v for mixture in mixtures for table in mixture for v in table.scope))
