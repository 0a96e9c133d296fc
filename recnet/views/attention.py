"""The weights with which the nodes of a generator's target attend to those of its source."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.model import Model
from recnet.reference import functions
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.parameters import Parameters
from recnet.reference.tape import Value
from recnet.structures import Structures
from recnet_dsl import Network
from recnet_dsl.network import expressions as e

MOST_HEADS = 8
"""Of more heads than this, only the mean is shown."""


@dataclass(frozen=True)
class Attention:
    """One `attend` over `source` in the equations of the target."""

    expr: e.Reduce
    readers: tuple[str, ...]
    """The variables whose equations use it."""
    weights: NDArray[np.float64] | None = None
    """By head, by node of the target and by node of the source. It is NaN at a node that does not attend."""

    @property
    def name(self) -> str:
        return f"{', '.join(self.readers)}, line {self.expr.span.line}"

    def heads(self) -> list[tuple[str, NDArray[np.float64]]]:
        """Each table of weights that is shown, with its name."""
        if self.weights is None:
            return []
        if (count := len(self.weights)) > MOST_HEADS:
            return [(f"{self.name}, mean of {count} heads", self.weights.mean(axis=0))]
        return [(self.name + f", head {at}" * (count > 1), own) for at, own in enumerate(self.weights)]


def attentions(network: Network) -> list[Attention]:
    """The attentions of a generator in the order of its text, without weights."""
    network = network.on_data
    readers: dict[e.Reduce, list[str]] = {}
    for name, equation in network.equations.items():
        for expr in e.walk(equation.value) if network.variables[name].side == "target" else ():
            if isinstance(expr, e.Reduce) and expr.score is not None and expr.link.range == "nodes":
                readers.setdefault(expr, []).append(name)
    return [Attention(expr, tuple(readers[expr])) for expr in sorted(readers, key=lambda expr: expr.span)]


def weighed(model: Model, pair: Structures, nodes: Sequence[int]) -> list[Attention]:
    """The model's attentions, with their weights at these `nodes` of the pair's target.

    One whose scores read a hidden variable, or the link of a reduction around it, has no one set of weights.
    """
    if not (found := attentions(model.network)):
        return []
    network, state = model.network.on_data, model._state
    with state.lock, interpreting():
        data, interpreter = state.bind(pair), Interpreter(network)
        watched = _Watched(interpreter, Parameters(network, state.arrays, data.sizes), data, 0)
        return [replace(each, weights=watched.table(each, nodes)) for each in found]


class _Watched(Evaluation):
    def table(self, attention: Attention, nodes: Sequence[int]) -> NDArray[np.float64] | None:
        expr, score, count = attention.expr, attention.expr.score, len(self.skeleton.given)
        if score is None or score in self._interpreter.uncertain:
            return None
        if set(self._interpreter.links[score]) - {expr.link}:
            return None
        heads = self._parameters.shape(score.type)
        table = np.full((*heads, len(self.skeleton.nodes) - count, count), np.nan)
        # To attend to the unit vectors is to get the weights.
        units = [Value(np.broadcast_to(unit, (*heads, count))) for unit in np.eye(count)]
        for node in nodes:
            # The score of a rule that a `match` does not take may be undefined.
            with suppress(DataError):
                if expr in self._computed(attention.readers, node):
                    slots = self.skeleton.slots(expr.link, node)
                    scores = [self._evaluator.value(score, node, {expr.link: slot}) for slot in slots]
                    table[..., node - count, :] = functions.attend(scores, units).array
        return table.reshape(-1, *table.shape[-2:])

    def _computed(self, names: Sequence[str], node: int) -> Iterator[e.Expr]:
        """The expressions of these equations, less the branches that are surely not taken at `node`."""
        waiting: list[Any] = [self._network.equations[name].value for name in names]
        seen = set()
        while waiting:
            if (expr := waiting.pop()) in seen:
                continue
            seen.add(expr)
            yield expr
            if isinstance(expr, e.If) and self._is_settled(expr.condition):
                holds = self._evaluator.value(expr.condition, node, {})
                waiting += [expr.condition, expr.then if holds else expr.otherwise]
            else:
                waiting += expr.operands()

    def _is_settled(self, expr: e.Expr) -> bool:
        return expr not in self._interpreter.uncertain and not self._interpreter.links[expr]
