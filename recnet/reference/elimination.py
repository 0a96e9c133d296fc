"""Variable elimination, in logarithms."""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np

from recnet.reference.tables import (
    Best,
    Product,
    Scope,
    Solution,
    Table,
    aligned,
    check_memory,
    joined,
    log_sum,
    marginal,
    ratio,
)
from recnet.reference.tape import Array


class Bucket(NamedTuple):
    """The product of all that mentioned the first variable of `scope`, at its turn."""

    scope: Scope
    logs: Array
    tables: Sequence[Table]
    """The tables that were multiplied."""
    message: Table
    """`logs` with that variable eliminated."""


class Elimination:
    """A `Solver` whose cost is exponential only in the largest clique."""

    def solve(self, product: Product) -> Solution:
        """Sum over all assignments."""
        sizes, tables = product.with_choices()
        buckets, constants = eliminate(sizes, tables, sizes, log_sum)
        log_total = _sum(constants)
        turns = {bucket.scope[0]: turn for turn, bucket in enumerate(buckets)}
        beliefs: dict[int, Array] = {}

        def belief(scope: Scope) -> Array:
            if not scope:
                return np.asarray(ratio(np.asarray(log_total), log_total))
            turn = min(turns[variable] for variable in scope)
            return marginal(beliefs[turn], buckets[turn].scope, scope)

        # Given the rest of its bucket, a variable is independent of all that were eliminated after it.
        for turn, (scope, logs, _, message) in reversed(list(enumerate(buckets))):
            beliefs[turn] = ratio(logs, message.logs) * aligned(belief(scope[1:]), scope[1:], scope)
        marginals = {variable: belief((variable,)) for variable in product.sizes}
        return Solution(log_total, marginals, product.without_choices([belief(t.scope) for t in tables]))

    def maximise(self, product: Product) -> Best:
        """Find the best assignment."""
        sizes, tables = product.with_choices()
        buckets, constants = eliminate(sizes, tables, sizes, np.max)
        values: dict[int, int] = {}
        for scope, logs, *_ in reversed(buckets):
            values[scope[0]] = int(logs.argmax(0)[tuple(values[variable] for variable in scope[1:])])
        return Best(_sum(constants), {variable: values[variable] for variable in product.sizes})


def log_slopes(product: Product) -> list[list[Array]]:
    """By entry of each table, the log of the derivative of the log of the total, which must not be zero.

    The derivative in a table is the product of all the others, so an entry of zero is like any other.
    """
    sizes, tables = product.with_choices()
    buckets, constants = eliminate(sizes, tables, sizes, log_sum)
    slopes = {id(table): -table.logs for table in constants}
    for scope, logs, inputs, message in reversed(buckets):
        each = [aligned(table.logs, table.scope, scope) for table in inputs]
        before = accumulate(each, np.add, initial=np.zeros(logs.shape) + slopes[id(message)])
        after = list(accumulate(reversed(each), np.add, initial=np.zeros(())))[-2::-1]
        for table, left, right in zip(inputs, before, after, strict=False):
            summed = tuple(axis for axis, variable in enumerate(scope) if variable not in table.scope)
            kept = tuple(variable for variable in scope if variable in table.scope)
            slopes[id(table)] = aligned(log_sum(left + right, summed), kept, table.scope)
    return product.without_choices([slopes[id(table)] for table in tables])


def eliminate(
    sizes: Mapping[int, int],
    tables: Sequence[Table],
    variables: Iterable[int],
    combine: Callable[[Array, int], Array],
) -> tuple[list[Bucket], list[Table]]:
    """The bucket of each of `variables` in turn, and the tables that are left."""
    scopes = cliques(sizes, [table.scope for table in tables], variables)
    check_memory(sum(math.prod(sizes[variable] for variable in scope) for scope in scopes))
    turns, end = {scope[0]: turn for turn, scope in enumerate(scopes)}, len(scopes)
    waiting: list[list[Table]] = [[] for _ in range(end + 1)]

    def send(table: Table) -> None:
        waiting[min((turns.get(variable, end) for variable in table.scope), default=end)].append(table)

    for table in tables:
        send(table)
    buckets = []
    for turn, scope in enumerate(scopes):
        logs = joined(waiting[turn], scope, sizes)
        message = Table(scope[1:], np.asarray(combine(logs, 0)))
        buckets.append(Bucket(scope, logs, waiting[turn], message))
        send(message)
    return buckets, waiting[end]


def cliques(sizes: Mapping[int, int], scopes: Iterable[Scope], variables: Iterable[int]) -> list[Scope]:
    """Each of `variables`, followed by its neighbours at its turn.

    First comes one whose neighbours are already joined, and failing that, the one with the smallest clique.
    """
    neighbours: dict[int, dict[int, None]] = {variable: {} for variable in variables}

    def join(scope: Iterable[int]) -> None:
        for a, b in combinations(scope, 2):
            neighbours.setdefault(a, {})[b] = neighbours.setdefault(b, {})[a] = None

    def cost(variable: int) -> tuple[bool, int, int]:
        around = neighbours[variable]
        fills = any(b not in neighbours[a] for a, b in combinations(around, 2))
        return fills, sizes[variable] * math.prod(sizes[other] for other in around), variable

    left = list(neighbours)
    for scope in scopes:
        join(scope)
    costs = {variable: cost(variable) for variable in left}
    queue, found = sorted(costs.values()), []
    while costs:
        entry = heapq.heappop(queue)
        if costs.get(variable := entry[-1]) != entry:
            continue
        del costs[variable]
        around = neighbours.pop(variable)
        found.append((variable, *around))
        join(around)
        for other in around:
            del neighbours[other][variable]
        for other in around:
            if other in costs:
                costs[other] = cost(other)
                heapq.heappush(queue, costs[other])
    return found


def _sum(constants: Sequence[Table]) -> float:
    return float(np.sum([table.logs for table in constants]))
