"""A fully factored posterior, improved one variable at a time."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from recnet.reference.tables import Best, Product, Scope, Solution, Table, aligned, log_sum, marginal
from recnet.reference.tape import Array, chain

MOST_SWEEPS = 500
TOLERANCE = 1e-10


class MeanField:
    """A `Solver` whose total is a lower bound. Each call starts from where the last one ended."""

    def __init__(self) -> None:
        self.last: dict[int, Array] = {}

    def solve(self, product: Product) -> Solution:
        """Sweep until no probability moves."""
        sizes, tables = product.with_choices()
        q = {variable: np.full(size, 1 / size) for variable, size in sizes.items()}
        q |= {v: last for v, last in self.last.items() if len(last) == sizes.get(v)}
        touching: dict[int, list[Table]] = {variable: [] for variable in sorted(sizes)}
        for table in tables:
            for variable in table.scope:
                touching[variable].append(table)

        # The choices of mixtures come first, so they need not be remembered.
        for _ in range(MOST_SWEEPS):
            change = 0.0
            for variable, near in touching.items():
                before, q[variable] = q[variable], _improved(variable, near, q)
                change = max(change, np.abs(q[variable] - before).max())
            if not change > TOLERANCE:
                break

        beliefs = [_outer(q, table.scope) for table in tables]
        bound = float(sum(chain(p, table.logs).sum() for p, table in zip(beliefs, tables, strict=True)))
        bound -= float(sum(chain(p, np.log(p)).sum() for p in q.values()))
        possible = bound != -np.inf
        marginals = {variable: q[variable] * possible for variable in product.sizes}
        self.last = marginals if np.isfinite(bound) else {}
        return Solution(bound, marginals, product.without_choices([p * possible for p in beliefs]))

    def maximise(self, product: Product) -> Best:
        """The most probable value of each variable. The bound stands for the weight."""
        bound, marginals, _ = self.solve(product)
        return Best(bound, {variable: int(p.argmax()) for variable, p in marginals.items()})


def _improved(variable: int, tables: list[Table], q: Mapping[int, Array]) -> Array:
    """The best belief given the others. While every value meets a zero, those that meet the least remain."""
    logs, zeros = np.zeros(len(q[variable])), np.zeros(len(q[variable]))
    for scope, entries in tables:
        others = tuple(other for other in scope if other != variable)
        weights, impossible = aligned(_outer(q, others), others, scope), np.isneginf(entries)
        logs += marginal(weights * np.where(impossible, 0.0, entries), scope, (variable,))
        zeros += marginal(weights * impossible, scope, (variable,))
    logs[zeros > zeros.min()] = -np.inf
    return np.exp(logs - log_sum(logs))


def _outer(q: Mapping[int, Array], scope: Scope) -> Array:
    return reduce(np.multiply.outer, [q[variable] for variable in scope], np.ones(()))
