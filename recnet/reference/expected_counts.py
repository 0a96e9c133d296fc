"""The expected counts of EM: how many observations each entry of a parameter served as an argument for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.skeleton import Slots
from recnet.reference.evaluator import Evaluator
from recnet.reference.tape import Array, chain
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.types import Categorical

_COUNTED = ("Bernoulli", "Binomial", "Poisson", "Exponential", "Normal", "LogNormal", "MultivariateNormal")
"""The families that have a closed-form M-step which needs an expected count."""


class ExpectedCount(NamedTuple):
    """One observation adds `amount` to the expected count of the parameter `name`, at `where`."""

    name: str
    where: tuple[int, ...]
    amount: Array | float


def exposed(network: Network) -> list[str]:
    """The free parameters that have an expected count."""
    laws = e.walk(*[equation.value for equation in network.equations.values()])
    found = [_peeled(argument)[0] for law in laws for argument in _arguments(law)]
    names = {whole.name for whole in found if isinstance(whole, e.Param)}
    return [name for name, parameter in network.parameters.items() if name in names and not parameter.fixed]


def expected_counts(
    law: e.Distribution | e.Switch,
    evaluator: Evaluator,
    node: int | None,
    each: Sequence[Slots],
    present: NDArray[np.bool_],
) -> Iterator[ExpectedCount]:
    """What one observation adds for its `present` entries. A `Switch` runs over `each` of its links."""
    for place, argument in enumerate(_arguments(law)):
        whole, indices = _peeled(argument)
        if not isinstance(whole, e.Param):
            continue
        values = [evaluator.value(argument, node, slots).array for slots in each]
        amount: Array | float
        if isinstance(law, e.Switch):
            amount = 1 / np.sum(values)
        elif law.family == "MultivariateNormal":
            amount = 1.0
        elif law.family == "Binomial":
            amount = chain(present, evaluator.value(law.args[0], node, {}).array.ravel())
        elif law.family in ("Normal", "LogNormal") and place == 0:
            amount = chain(present, 1 / evaluator.value(law.args[1], node, {}).array.ravel() ** 2)
        else:
            amount = present.astype(np.float64)
        for slots in each:
            rows = [_row(index, evaluator.value(index.index, node, slots)) for index in indices]
            if None not in rows:
                scalar = evaluator.value(whole, node, slots).array.ndim == len(rows)
                index = tuple(row for row in rows if row is not None)
                yield ExpectedCount(whole.name, index, float(np.sum(amount)) if scalar else amount)


def _arguments(law: e.Expr) -> tuple[e.Expr, ...]:
    if isinstance(law, e.Switch):
        return (law.weight,)
    if isinstance(law, e.Distribution) and law.family in _COUNTED and not law.logits:
        return law.args[1:] if law.family == "Binomial" else law.args
    return ()


def _peeled(expr: e.Expr) -> tuple[e.Expr, list[e.Index]]:
    """What `expr` is a part of, and the indices that lead from that to it."""
    indices: list[e.Index] = []
    while isinstance(expr, e.Named | e.Convert | e.Index):
        if isinstance(expr, e.Index):
            indices.insert(0, expr)
        expr = expr.array if isinstance(expr, e.Index) else expr.value
    return expr, indices


def _row(index: e.Index, value: int) -> int | None:
    if not isinstance(index.index.type, Categorical):
        return value - index.origin
    return None if value == e.NIL and index.nil == "zeros" else value
