"""Starting a new task from the parameters of a trained model."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, UnknownNameError, listing
from recnet._support.reporting import warn_of_data
from recnet.encoding.alphabets import Alphabet, owner_of
from recnet.encoding.binding import Binder
from recnet.engine.datasets import Dataset
from recnet.engine.state import State
from recnet.engine.survey import Survey
from recnet.formats.shaping import Readings
from recnet.model import doubts, scoring
from recnet.structures.origins import Reading
from recnet.structures.scalars import Scalar, quote
from recnet_dsl.analysis.axis_names import AxisName, axis_names
from recnet_dsl.declarations import Parameter, Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.types import NODES, Categorical, Open

_OF_ONE_TABLE = ("by", "column", "directed", "missing", "vectors")
"""These options of a reader describe the old task's table, and not what the model sees."""
_VALUES_SHOWN = 6


@dataclass(frozen=True, repr=False)
class Transfer:
    """What `Model.start_from` took from a trained model. It prints as a few lines."""

    taken: list[str]
    """The parameters that have the trained model's values."""
    fresh: dict[str, str]
    """The other parameters, each with the reason why it was not taken."""
    new_values: dict[str, list[Scalar]]
    """The values of each categorical input that the trained model never saw."""

    def __repr__(self) -> str:
        lines = [f"took {listing(self.taken, most=len(self.taken))}"]
        for reason in dict.fromkeys(self.fresh.values()):
            names = [name for name, own in self.fresh.items() if own == reason]
            lines.append(f"did not take {listing(names, most=len(names))}: {reason}")
        for name, values in self.new_values.items():
            shown = ", ".join(map(quote, values[:_VALUES_SHOWN])) + ", ..." * (len(values) > _VALUES_SHOWN)
            lines.append(f"`{name}` has {len(values):,} new value{'s' * (len(values) > 1)}: {shown}")
        return "\n".join(lines)


class _Misfit(Exception):
    """A trained parameter cannot serve the new model, for the reason that this holds."""


def shaping_readings(readings: Readings) -> Readings:
    """The ways in which a trained model's data was read that a new task's data should follow."""
    return Readings(
        Reading(own.family, tuple(option for option in own.options if option[0] not in _OF_ONE_TABLE))
        for own in readings
    )


def start_from(state: State, trained: State, data: Dataset, fresh: Collection[str]) -> Transfer:
    """Prepare `state` on the data, with the values of `trained` wherever they fit."""
    trained.require_prepared()
    declared = {parameter.name: parameter for parameter in state.engine.signature.parameters}
    if unknown := [name for name in fresh if name not in declared]:
        raise UnknownNameError(
            f"there is no parameter `{unknown[0]}` to start afresh; the model has {listing(declared)}"
        )
    binder = _binder(state, trained, data)
    # The work is tried on a copy first, since alphabets are fixed only once.
    trial = State(state.engine, state.seed, 0, {})
    trial.adopt(binder)
    trial.readings = Readings().then(doubts.readings_of(trial, data))
    values, reasons = _Matching(trial, trained).values(fresh)
    trial.params.update(values)
    for name, reason in _misleading_heads(trial, data, values):
        reasons[name] = reason
        del values[name]
    if not values:
        first, reason = next(iter(reasons.items()), ("", "the model has no parameter"))
        raise ArgumentError(
            f"there is nothing to take from the model {trained.engine.signature.name}"
            + (f"; as for `{first}`, {reason}" if first else f": {reason}")
        )
    _check_readings(trial.readings, shaping_readings(trained.readings))

    waiting, state.params._provisional = state.params._provisional, []
    state.prepare(Survey(state.engine, binder, data))
    state.params._provisional = waiting
    survey = state.survey(data)
    state.params.update(values)
    state.prepare(survey)
    if not (state.readings or state.epochs):
        state.readings = trial.readings
    fresh_ones = {name: reasons[name] for name in declared if name in reasons}
    return Transfer(list(values), fresh_ones, dict(_new_values(state, trained)))


def _binder(state: State, trained: State, data: Dataset) -> Binder:
    """The data's alphabets. Unless they are fixed, those of inputs also keep what the trained model knows."""
    binder, variables = state.binder_for(data), state.engine.signature.variables
    if binder is state.binder:
        return binder
    predicted = {owner_of(v) for v in variables if v.role != "input" or v.random}
    fitted = dict(binder.fitted)
    for v in variables:
        is_open = isinstance(v.type, Categorical) and isinstance(v.type.size, Open)
        if is_open and owner_of(v) not in predicted and v.name in trained.binder.alphabets:
            fitted[owner_of(v)] = _union(trained.binder.alphabets[v.name], fitted[owner_of(v)])
    return Binder(state.engine.signature, fitted, state.engine.dtype)


def _union(old: Alphabet, new: Alphabet) -> Alphabet:
    added = np.flatnonzero(_codes(new, old) < 0).tolist()
    values, cells = new.values(), new.cells()
    written = {*old.cells(), *(place for place, code in enumerate(added, len(old)) if code in cells)}
    return Alphabet(
        [*old.values(), *(values[code] for code in added)],
        [*old.labels, *(new.labels[code] for code in added)],
        frozenset(written),
    )


def _codes(new: Alphabet, old: Alphabet) -> NDArray[np.int64]:
    """The code in `old` of each value of `new`, or -1."""
    by_text, by_value = map(old.find, new.labels), old.table(new.values())[:-1].tolist()
    codes = np.array([b if a is None else a for a, b in zip(by_text, by_value, strict=True)], np.int64)
    return np.where(codes < len(old), codes, -1)


class _Matching:
    """The parameters of a new model, beside those of the same names in a trained one."""

    def __init__(self, new: State, old: State) -> None:
        self._new, self._old = new, old
        self._axes, self._old_axes = axis_names(new.engine.network), axis_names(old.engine.network)
        self._heads = _heads(new.engine.network)

    def values(self, fresh: Collection[str]) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
        """The values that can be taken, and the reason why each of the others cannot."""
        values, reasons = {}, {}
        for name, parameter in self._new.engine.network.parameters.items():
            try:
                if name in fresh:
                    raise _Misfit("you asked for a fresh start")
                values[name] = self._value(parameter)
            except _Misfit as misfit:
                reasons[name] = str(misfit)
        return values, reasons

    def _value(self, parameter: Parameter) -> NDArray[Any]:
        name, new, old = parameter.name, self._new, self._old
        if (before := old.engine.network.parameters.get(name)) is None:
            raise _Misfit("the trained model has no such parameter")
        if parameter.fixed and parameter.initial.kind != "default":
            raise _Misfit("the model's text fixes the value")
        if before.kind != parameter.kind:
            raise _Misfit(f"it is `{parameter.kind}` here, and `{before.kind}` in the trained model")
        for output in self._heads.get(name, ()):
            self._require_same_task(output)
        value, trained = np.array(new.arrays[name], np.float64), old.arrays[name]
        other_shape = _Misfit(f"the shape is {value.shape} here, and {trained.shape} in the trained model")
        if value.ndim != trained.ndim:
            raise other_shape
        sources = []
        for axes in zip(self._axes[name], self._old_axes[name], value.shape, trained.shape, strict=True):
            if (places := self._places(name, *axes)) is None:
                raise other_shape
            sources.append(places)
        value[np.ix_(*(own >= 0 for own in sources))] = trained[np.ix_(*(own[own >= 0] for own in sources))]
        if parameter.kind == "simplex" and not np.array_equal(np.sort(sources[-1]), range(trained.shape[-1])):
            with np.errstate(invalid="ignore"):
                value /= value.sum(axis=-1, keepdims=True)
        try:
            new.params._checked(name, value, value.shape)
        except ArgumentError as error:
            raise _Misfit(str(error)) from None
        return value

    def _places(
        self, name: str, axis: AxisName, old_axis: AxisName, size: int, old_size: int
    ) -> NDArray[np.int64] | None:
        """The trained entry for each entry along an axis, or -1. None if the axes do not match."""
        if axis.kind == "node" or old_axis.kind == "node":
            new, old = (state.binder.fitted.get(NODES) for state in (self._new, self._old))
            if axis != old_axis or new is None or old is None or new.values() != old.values():
                raise _Misfit("the trained model has another skeleton")
        if not (axis.variable and old_axis.variable):
            if size == old_size:
                self._require_same_codes(name, size)
            return np.arange(size) if size == old_size else None
        new, old = self._new.binder.alphabets[axis.variable], self._old.binder.alphabets[old_axis.variable]
        has_nil, had_nil = (each.kind == "values and nil" for each in (axis, old_axis))
        # To the trained model a new value was an unseen one, so it starts as that, and predictions stay.
        unseen = len(old) if old_size - had_nil > len(old) else -1
        places, codes = np.full(size, unseen), _codes(new, old)
        if len(codes) and (codes < 0).all():
            raise _Misfit(f"`{axis.variable}` has none of the trained model's values")
        places[: len(new)] = np.where(codes < 0, unseen, codes)
        if has_nil:
            places[-1] = old_size - 1 if had_nil else -1
        return places

    def _require_same_task(self, output: Variable) -> None:
        before = self._old.engine.network.variables.get(output.name)
        same = before is not None and (before.role, before.attribute) == (output.role, output.attribute)
        new, old = (state.binder.alphabets.get(output.name) for state in (self._new, self._old))
        if new is not None and old is not None:
            same = same and len(new) == len(old) and bool((_codes(new, old) >= 0).all())
        else:
            same = (
                same and before is not None and (before.type, before.support) == (output.type, output.support)
            )
        if not same:
            raise _Misfit(f"the trained model has no output like `{output.name}`")

    def _require_same_codes(self, name: str, size: int) -> None:
        """An axis that names no variable may still run over the codes of one that its equations have."""
        network = self._new.engine.network
        for variable, new in self._new.binder.alphabets.items():
            old = self._old.binder.alphabets.get(variable)
            if (
                old is None
                or size - len(new) not in (0, 1, 2)
                or np.array_equal(_codes(new, old), range(len(old)))
            ):
                continue
            near = {variable, *(edge.target for edge in network.edges if edge.source == variable)}
            fixed_size = isinstance(getattr(network.variables[variable].type, "size", None), int)
            if fixed_size and name in _parameters_of(network, near):
                raise _Misfit(f"`{variable}` lists other values, and no axis is declared by its name")


def _parameters_of(network: Network, variables: Collection[str]) -> set[str]:
    equations = (*network.equations.values(), *network.starts.values())
    parts = e.walk(*(equation.value for equation in equations if equation.target in variables))
    return {part.name for part in parts if isinstance(part, e.Param)}


def _heads(network: Network) -> dict[str, list[Variable]]:
    """The parameters that only outputs read, each with those outputs."""
    outputs = [v for v in network.variables.values() if v.role == "output"]
    inner = _parameters_of(network, network.variables.keys() - {v.name for v in outputs})
    heads: dict[str, list[Variable]] = {}
    for output in outputs:
        for name in sorted(_parameters_of(network, [output.name]) - inner):
            heads.setdefault(name, []).append(output)
    return heads


def _misleading_heads(trial: State, data: Dataset, taken: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The heads that do worse than the mean of the new data: under one name, it holds another quantity."""
    heads = {name: outputs for name, outputs in _heads(trial.engine.network).items() if name in taken}
    survey = Survey(trial.engine, trial.binder, data)
    numeric = {y.name for outputs in heads.values() for y in outputs if y.name in survey.numeric}
    if not any(survey.sample.counts.get(name) for name in numeric):
        return []
    metrics = scoring.score(trial, data, (), "exact")
    return [
        (name, f"with the trained values, this `{worse[0]}` is predicted worse than by its mean")
        for name, outputs in heads.items()
        if (worse := [y.name for y in outputs if metrics.get(f"{y.name}.r2", 0) < 0])
    ]


def _check_readings(readings: Readings, trained: Readings) -> None:
    for reading in readings:
        if departures := trained.departures(reading, ()):
            warn_of_data(doubts.read_otherwise(departures, "the new data"))


def _new_values(state: State, trained: State) -> Iterator[tuple[str, list[Scalar]]]:
    for variable in (v for v in state.engine.signature.variables if v.role == "input"):
        new, old = (own.binder.alphabets.get(variable.name) for own in (state, trained))
        if new is not None and old is not None and (lacking := _codes(new, old) < 0).any():
            yield (
                variable.name,
                [value for value, is_new in zip(new.values(), lacking, strict=True) if is_new],
            )
