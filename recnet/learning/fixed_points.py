"""Keeping a fit where the states that are computed `until stable` settle."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet.backend import Arrays, Basis, StepRule
from recnet.errors import DataError
from recnet.learning.problem import Problem
from recnet_dsl.declarations import Parameter
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network

HALVINGS = 10
"""How often a start is halved in search of one that settles."""
RETREAT, MOST_RETREATS = 0.9, 12
"""A failed epoch leaves this share of the feedback weights, at most so many times in a row."""


def is_unsettled(error: DataError) -> bool:
    """Whether an error says that a fixed point, or its gradient, was not reached."""
    return "does not settle" in error.reason


@dataclass(frozen=True, slots=True)
class Feedback:
    """The free parameters that multiply a state on its way round a fixed point. Small ones make it settle."""

    weights: Sequence[Parameter]

    @classmethod
    def of(cls, network: Network, free: Iterable[Parameter]) -> "Feedback":
        names: set[str] = set()
        for component in (c for c in network.components if c.rounds == "stable"):
            moving: set[e.Expr] = set()
            for expr in e.walk(*(network.equations[name].value for name in component.states)):
                operands = expr.operands()
                if isinstance(expr, e.Read | e.LinkRead) and expr.variable in component.states:
                    moving.add(expr)
                elif moving.intersection(operands):
                    moving.add(expr)
                    factors = (own for own in operands if own not in moving and _is_product(expr))
                    names |= {part.name for part in e.walk(*factors) if isinstance(part, e.Param)}
        return cls([p for p in free if p.name in names and p.kind in ("real", "positive", "probability")])

    def scaled(self, params: Arrays, factor: float) -> dict[str, NDArray[Any]]:
        """New arrays for the weights, which are `factor` times those in `params`."""
        arrays = {p.name: params[p.name] for p in self.weights}
        return {name: aligned_copy(array * factor, array.dtype) for name, array in arrays.items()}

    def settled(
        self, params: Arrays, automatic: Collection[str], problems: Sequence[Problem]
    ) -> dict[str, NDArray[Any]]:
        """Halve the weights among `automatic` until all the data settles, and return those that changed.

        If that does not help, the error is that of `params`.
        """
        own = Feedback([p for p in self.weights if p.name in automatic])
        errors: list[DataError] = []
        for halvings in range(HALVINGS + 1 if own.weights else 1):
            changed = own.scaled(params, 0.5**halvings) if halvings else {}
            try:
                for problem in problems:
                    problem.gradient({**params, **changed}, objective=True)
            except DataError as error:
                if not is_unsettled(error):
                    raise
                errors.append(error)
            else:
                return changed
        raise errors[0]

    def slowed(self, rule: StepRule, params: Arrays, retreats: int) -> StepRule:
        """The rule with the steps of the weights halved for each retreat; or all steps, if no basis can."""
        if not retreats:
            return rule
        factor, names = 0.5**retreats, [p.name for p in self.weights]
        if {p.kind for p in self.weights} != {"real"}:
            return replace(rule, learning_rate=rule.learning_rate * factor)
        old = rule.basis or Basis((), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        new = tuple(dict.fromkeys([*old.names, *names]))
        paces = np.concatenate([np.full(params[n].size, factor if n in names else 1.0) for n in new])
        added = np.arange(sum(params[name].size for name in old.names), len(paces))
        rows, columns = np.append(old.rows, added), np.append(old.columns, added)
        values = np.append(old.values, np.ones(len(added))) * paces[columns]
        return replace(rule, basis=Basis(new, rows, columns, values))


def lenient(
    score: Callable[[Arrays], dict[str, float]], names: Collection[str], params: Arrays
) -> dict[str, float]:
    """The metrics `names` of held-out data. They are NaN if it does not settle, so that epoch is not kept."""
    try:
        return score(params)
    except DataError as error:
        if not is_unsettled(error):
            raise
        return dict.fromkeys(names, math.nan)


def _is_product(expr: e.Expr) -> bool:
    multiplies = isinstance(expr, e.Apply) and expr.op == "mul"
    return multiplies or isinstance(expr, e.Contract) or e.calls(expr, "matmul")
