"""Inference by its definition: the weight of every assignment, in one array."""

from functools import reduce

import numpy as np

from recnet.reference.tables import Best, Product, Solution, Table, aligned, joined, log_sum, marginal, ratio


class Enumeration:
    """A `Solver` for products with few assignments."""

    def solve(self, product: Product) -> Solution:
        """Sum over all assignments."""
        scope = tuple(product.sizes)
        mixed = _mixed(product, np.logaddexp)
        joint = joined(mixed, scope, product.sizes)
        log_total = float(log_sum(joint))
        posterior = ratio(joint, log_total)
        tables = []
        for mixture, whole in zip(product.mixtures, mixed, strict=True):
            belief = marginal(posterior, scope, whole.scope)
            shares = [ratio(aligned(table.logs, table.scope, whole.scope), whole.logs) for table in mixture]
            tables.append(
                [marginal(belief * s, whole.scope, t.scope) for t, s in zip(mixture, shares, strict=True)]
            )
        return Solution(log_total, {v: marginal(posterior, scope, (v,)) for v in scope}, tables)

    def maximise(self, product: Product) -> Best:
        """Find the best assignment."""
        scope = tuple(product.sizes)
        joint = joined(_mixed(product, np.maximum), scope, product.sizes)
        place = np.unravel_index(joint.argmax(), joint.shape)
        return Best(float(joint[place]), dict(zip(scope, map(int, place), strict=True)))


def _mixed(product: Product, combine: np.ufunc) -> list[Table]:
    tables = []
    for mixture in product.mixtures:
        scope = tuple(dict.fromkeys(variable for table in mixture for variable in table.scope))
        logs = reduce(combine, [aligned(table.logs, table.scope, scope) for table in mixture])
        tables.append(Table(scope, np.asarray(logs)))
    return tables
