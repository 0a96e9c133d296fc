"""An output that is `given first n` is modelled only after those steps, and where its lags have values.

Elsewhere its value is conditioned on: the history holds it, but the output counts as absent.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.attributes import describe, error_at
from recnet.encoding.observations import ABSENT, Observations, Values
from recnet.encoding.values import any_values
from recnet.structures import Structures
from recnet.structures.arrays import first, owners
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.types import Categorical

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Unmodelled:
    """The rows at which the model says nothing of a variable."""

    rows: Mask
    ahead: bool
    """Whether one of them lies two steps or more after the last value of its sequence."""
    values: Values | None
    """The variable's values as they were read, those that are conditioned on included."""


def lagged_histories(signature: Signature) -> frozenset[str]:
    """The histories whose gaps `condition` deals with."""
    return frozenset(name for variable in signature.variables for name, _ in variable.lags)


def condition(
    signature: Signature, data: Structures, values: dict[str, Values], doubts: dict[str, str]
) -> dict[str, Unmodelled]:
    """Make each output absent in `values` where it is conditioned on, and fill the gaps in the histories.

    Code runs at every node, so a gap gets some value that the data has. No result depends on it.
    """
    affected = [variable for variable in signature.variables if variable.given or variable.lags]
    if not affected:
        return {}
    variables, steps = {variable.name: variable for variable in signature.variables}, _Steps(data)
    histories = {name: values[name] for name in lagged_histories(signature) if name in values}
    found = {}
    for variable in affected:
        own, lacking, ahead = values.get(variable.name), np.zeros(len(data.heights), bool), False
        for name, lags in (pair for pair in variable.lags if pair[0] in histories):
            known = histories[name].present
            missing = steps.after_a_gap(known) if lags is None else steps.without(known, lags)
            if lags is None and own is not None:
                _refuse_a_gap(variables[name], variable, data, steps, known, missing & own.present)
            lacking |= missing
            ahead |= bool((missing & steps.at_the_end(known) & (data.heights >= variable.given)).any())
        rows = lacking | (data.heights < variable.given)
        found[variable.name] = Unmodelled(rows, ahead, own)
        if own is not None:
            values[variable.name] = only(own, ~rows, variable)
            if variable.random and (lost := lacking & own.present & (data.heights >= variable.given)).any():
                doubts[variable.name] = _after_gaps(variable, data, lost)
    for name, history in histories.items():
        values[name] = filled(history, variables[name])
    return found


def first_values(output: Variable, data: Structures, values: Values, kept: Values) -> Values:
    """What a draw must keep of an output: the values `kept`, or if there are none, its first `values`."""
    given = data.heights < output.given
    whole = values.present & ~np.isnan(values.data).any(axis=tuple(range(1, values.data.ndim)))
    if (row := first(given & ~whole)) is not None:
        count = "value" if output.given == 1 else f"{output.given} values"
        reason = (
            f"{describe(output)} has no value here, but a draw goes on from its first {count}, "
            "which the model does not describe"
        )
        raise error_at(output, data, reason, row)
    return kept if kept.present.any() else only(values, given, output)


def unmodelled(data: Observations) -> Mapping[str, Unmodelled]:
    """The rows that the binder found to be outside the model, by variable."""
    found: Mapping[str, Unmodelled] = data.attached.get(Unmodelled, {})
    return found


class _Steps:
    """The nodes of sequences, in time order."""

    def __init__(self, data: Structures) -> None:
        structures = owners(data.offsets)
        self._starts, self._ends = data.offsets[structures], data.offsets[structures + 1]
        self._places = self._starts + data.heights
        self._nodes = np.empty_like(self._places)
        self._nodes[self._places] = np.arange(len(structures))

    def without(self, known: Mask, lags: tuple[int, ...]) -> Mask:
        """Mark the nodes for which one of the lags is not `known`, or lies before the first step."""
        missing = self._places - lags[-1] < self._starts
        if not known.all():
            gaps = ~known[self._nodes]
            for lag in lags:
                missing |= gaps[np.maximum(self._places - lag, 0)]
        return missing

    def after_a_gap(self, known: Mask) -> Mask:
        """Mark the nodes before which some step is not `known`."""
        counts = self._counts(~known)
        return np.asarray(counts[self._places] > counts[self._starts])

    def at_the_end(self, known: Mask) -> Mask:
        """Mark the nodes from which on no step is `known`."""
        counts = self._counts(known)
        return np.asarray(counts[self._places] == counts[self._ends])

    def first_gap(self, known: Mask, node: int) -> int:
        """The first node that is not `known` in the sequence of `node`."""
        own = self._nodes[self._starts[node] : self._ends[node]]
        return int(own[known[own].argmin()])

    def _counts(self, marked: Mask) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(marked[self._nodes])])


def _refuse_a_gap(
    history: Variable, output: Variable, data: Structures, steps: _Steps, known: Mask, spoilt: Mask
) -> None:
    if (node := first(spoilt)) is not None:
        reason = (
            f"{describe(history)} has no value here, and a recursion carries it into every later value of "
            f"`{output.name}`\nhelp: split the sequence at the gap; or declare `{history.name}` `optional`, "
            f"and say what a gap means with `q^-1 {history.name} == nil`"
        )
        raise error_at(history, data, reason, steps.first_gap(known, node))


def _after_gaps(output: Variable, data: Structures, lost: Mask) -> str:
    count = int(lost.sum())
    values = "1 value is" if count == 1 else f"{count:,} values are"
    reason = (
        f"a lag of {describe(output)} falls in a gap here. For that reason {values} conditioned on, "
        "as the first values are, and left out of the likelihood"
    )
    return str(error_at(output, data, reason, int(lost.argmax())))


def only(values: Values, rows: Mask, variable: Variable) -> Values:
    """The values in these rows, with the others absent."""
    data = values.data.copy()
    data[~rows] = ABSENT if isinstance(variable.type, Categorical) else 0
    return replace(values, data=data, present=values.present & rows)


def filled(history: Values, variable: Variable) -> Values:
    """A history with some harmless value in each of its gaps."""
    if history.present.all():
        return history
    if (row := first(history.present)) is None:
        return any_values(history, variable.type)
    data = history.data.copy()
    data[~history.present] = data[row]
    return Values(data, np.ones(len(data), bool))
