"""Binding takes structures to the values that one model observes in them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet._support.reporting import warn_of_data
from recnet.encoding import lags, sides
from recnet.encoding.alphabets import Alphabet, declared_alphabet, owner_of
from recnet.encoding.attributes import column_of, describe, error_at, no_such_attribute, row_count
from recnet.encoding.classes import warn_of_cut_links
from recnet.encoding.observations import Observations, Values
from recnet.encoding.per_node import per_node, require_skeleton
from recnet.encoding.values import (
    any_values,
    no_bags,
    no_values,
    read_bags,
    read_categories,
    read_counts,
    read_reals,
)
from recnet.errors import DataError
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.columns import BadValue, Column, Text
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.types import NODES, Categorical, Open, Real, resolve

_SETS_KEPT = 4

Evidence = tuple[str, ...] | None
"""The outputs and observed states to read from the data; `None` for all of them."""
Reads = Callable[[Collection[str]], frozenset[str]]
"""This takes the variables that have values to all the variables that a query reads."""
_Request = tuple[Evidence, bool]


class _Coded:
    """This holds one data set's values under one request, and the faults in its inputs."""

    def __init__(self) -> None:
        self.values: dict[str, Values] = {}
        self.faults: dict[str, DataError] = {}
        self.doubts: dict[str, str] = {}
        """The warnings that no call has given yet, by input."""
        self.unmodelled: dict[str, lags.Unmodelled] = {}
        self.observations: dict[frozenset[str] | None, Observations] = {}
        """The results so far, by the set of variables that are read, where faults make that matter."""


class Binder:
    """A binder checks data against a model, and codes it by the alphabets. Its owner serialises calls."""

    def __init__(self, signature: Signature, fitted: Mapping[str, Alphabet], dtype: np.dtype[Any]) -> None:
        self.fitted = fitted
        """The alphabets that came from data, by their owner; and under `NODES`, the one skeleton."""
        self.alphabets: dict[str, Alphabet] = {}
        """All the alphabets that are known, by variable."""
        self.sizes: dict[str, int] = {}
        self.waiting: list[str] = []
        """The variables whose alphabet is not fixed yet."""
        self.outputs = [variable for variable in signature.variables if variable.role == "output"]
        self._signature, self._dtype = signature, dtype
        self._bound = [variable for variable in signature.variables if variable.attribute is not None]
        self._lagged = lags.lagged_histories(signature)
        self._recent: WeakKeyDictionary[Structures, dict[_Request, _Coded]] = WeakKeyDictionary()
        for variable in signature.variables:
            if isinstance(variable.type, Categorical):
                self._add_alphabet(variable, declared_alphabet(variable.type), fitted.get(owner_of(variable)))
        self._skeleton = fitted.get(NODES) if per_node(signature) else None
        if self._skeleton is not None:
            self.sizes[NODES] = len(self._skeleton)
        elif per_node(signature):
            self.waiting.append(NODES)
        if strays := [name for name in fitted if name not in (*self.alphabets, *self.sizes.keys() & {NODES})]:
            raise ArgumentError(f"there is an alphabet for `{strays[0]}`, which is no categorical variable")
        for label in signature.labels:
            if (alphabet := fitted.get(label.alphabet)) is not None:
                code = alphabet.find(label.text)
                if code is None and label.assigned:
                    raise ArgumentError(f"the alphabet of `{label.alphabet}` lacks {label.text!r}")
                self.sizes[label.key] = (len(alphabet) + 1 if code is None else code) + 1
        self.ready = not self.waiting
        self.classes = sum(len(self.alphabets.get(v.name, ())) for v in self.outputs if v.random)
        """How many values the random categorical outputs have together."""

    def _add_alphabet(self, variable: Variable, declared: Alphabet | None, fitted: Alphabet | None) -> None:
        if declared is not None:
            spelled = declared if fitted is None else declared.spelled_as(fitted.values())
            if spelled is None:
                raise ArgumentError(
                    f"the alphabet of `{variable.name}` is not the one that the model declares"
                )
            self.alphabets[variable.name] = spelled
        elif fitted is None:
            self.waiting.append(variable.name)
        elif not len(fitted) and variable.role != "input":
            raise ArgumentError(f"the alphabet of `{variable.name}` is empty")
        else:
            self.alphabets[variable.name] = fitted
            self.sizes[owner_of(variable)] = len(fitted) + 1

    def bind(
        self,
        data: Structures,
        evidence: Evidence = None,
        *,
        drawing: bool = False,
        reads: Reads | None = None,
    ) -> Observations:
        """Bind the inputs and the evidence. Every other variable is absent, whatever the data holds.

        For `drawing`, so are the autoregressive inputs, and a hidden input needs no attribute.
        With `reads`, which is asked only if some input is amiss, so does one that is not read.
        Recent data gets the same object again, with whatever a back end has attached to it.
        """
        bound = self._recent.get(data)
        if bound is None:
            sides.check_data(self._signature, data, targets=not drawing)
            warn_of_cut_links(self._signature, data)
            if self._skeleton is not None:
                require_skeleton(self._signature, self._skeleton, data)
            if len(self._recent) >= _SETS_KEPT:
                for oldest in self._recent.keyrefs()[:1]:
                    self._recent.pop(oldest() or data, None)
            bound = self._recent[data] = {}
        if (coded := bound.get((evidence, drawing))) is None:
            coded = bound[evidence, drawing] = self._code(data, evidence, drawing, strict=reads is None)
        read = self._settle(coded, data, reads) if coded.faults or coded.doubts else None
        if (found := coded.observations.get(read)) is None:
            values = coded.values if read is None else self._only(read, coded.values, data)
            # Another face on the same arrays: a reference to `data` itself would keep it here for ever.
            found = coded.observations[read] = Observations(Structures(store_of(data)), values, self.sizes)
            if coded.unmodelled:
                found.attached[lags.Unmodelled] = coded.unmodelled
        return found

    def _code(self, data: Structures, evidence: Evidence, drawing: bool, *, strict: bool) -> _Coded:
        coded = _Coded()
        for variable in self._bound:
            name = variable.name
            if variable.role != "input":
                wanted = evidence is None or name in evidence
                coded.values[name] = self.coded(variable, data, column_of(variable, data) if wanted else None)
                continue
            try:
                coded.values[name] = self._input(variable, data, drawing, coded.doubts)
            except DataError as error:
                if strict:
                    raise
                coded.faults[name] = copy(error)  # Its frames would keep `data` alive.
        if self._signature.generator:
            coded.unmodelled = sides.confine(self._signature, data, coded.values)
        elif not drawing:
            coded.unmodelled = lags.condition(self._signature, data, coded.values, coded.doubts)
        for output in (v for v in self._bound if drawing and v.given):
            own = self.coded(output, data, column_of(output, data))
            coded.values[output.name] = lags.first_values(output, data, own, coded.values[output.name])
        return coded

    def _settle(self, coded: _Coded, data: Structures, reads: Reads | None) -> frozenset[str] | None:
        """Report the faults and doubts of the variables that are read. Return those if faults remain."""
        observed = [name for name, values in coded.values.items() if values.present.any()]
        columns = ((v.name, column_of(v, data)) for v in self._bound if v.name in coded.faults)
        observed += [name for name, column in columns if column is not None and column.present.any()]
        read = frozenset(v.name for v in self._bound) if reads is None else reads(observed)
        for name, error in coded.faults.items():
            if name in read:
                raise copy(error)
        for name in [name for name in coded.doubts if name in read]:
            warn_of_data(coded.doubts[name])
            del coded.doubts[name]
        return read if coded.faults else None

    def _only(
        self, read: frozenset[str], values: Mapping[str, Values], data: Structures
    ) -> dict[str, Values]:
        """Make absent what is not `read`. Code still runs on such inputs, so they get a harmless value."""
        found = {}
        for v in self._bound:
            if v.name in read:
                found[v.name] = values[v.name]
            elif v.role == "input":
                found[v.name] = any_values(self.coded(v, data, None), v.type)
            else:
                found[v.name] = self.coded(v, data, None)
        return found

    def _input(self, variable: Variable, data: Structures, drawing: bool, doubts: dict[str, str]) -> Values:
        history = variable.history is not None
        column = None if drawing and history else column_of(variable, data)
        values = self.coded(variable, data, column)
        if drawing and (history or variable.hidden):
            return values
        if variable.many and column is not None and not variable.optional:
            # A table cannot tell an empty bag from an absent one.
            present = data.children >= 0 if variable.per_link else np.ones_like(values.present)
            return replace(values, present=present)
        if column is None or not (variable.optional or variable.hidden or variable.name in self._lagged):
            known = values.present
            if variable.history is not None and not known.all():
                known = known | ~reached(data, variable.history)
            if (foreign := sides.elsewhere(self._signature, variable, data)) is not None:
                known = known | foreign
            if doubt := _check_absences(variable, data, known, has_attribute=column is not None):
                doubts[variable.name] = doubt
        return values

    def coded(self, variable: Variable, data: Structures, column: Column | None) -> Values:
        """Code the variable's values from its column in `data`. Without a column, all are absent."""
        shape = (
            tuple(resolve(size, self.sizes) for size in variable.type.shape)
            if type(variable.type) is Real
            else ()
        )
        fits = type(variable.type) is Categorical and (
            type(column) is Text or (column is not None and column.cells is not None)
        )
        if column is None or not (fits or np.count_nonzero(column.present)):
            rows = row_count(variable, data)
            return no_bags(rows) if variable.many else no_values(variable.type, shape, rows)
        try:
            return self._read(variable, column, shape)
        except BadValue as bad:
            read = (
                "\nhelp: the model reads it as it does an input, so it needs one whole value"
                * variable.synthetic
            )
            raise error_at(variable, data, f"in {describe(variable)}, {bad.reason}{read}", bad.row) from None

    def _read(self, variable: Variable, column: Column, shape: tuple[int, ...]) -> Values:
        if isinstance(variable.type, Categorical):
            has_unknown, takes_sets = isinstance(variable.type.size, Open), variable.role != "input"
            if variable.many:
                return read_bags(column, self.alphabets[variable.name], has_unknown=has_unknown)
            return read_categories(
                column, self.alphabets[variable.name], has_unknown=has_unknown, takes_sets=takes_sets
            )
        if isinstance(variable.type, Real):
            return read_reals(column, shape, variable, self._dtype)
        return read_counts(column, variable)


def reached(data: Structures, paths: Iterable[tuple[int, ...]]) -> NDArray[np.bool_]:
    """The nodes at which some path of child positions ends, from any node. Position 0 is any."""
    parents = owners(data.child_offsets)
    positions = np.arange(len(parents)) - data.child_offsets[parents] + 1
    reached = np.zeros(len(data.child_offsets) - 1, bool)
    for path in paths:
        here = np.ones_like(reached)
        for position in path:
            links = here[parents] & (data.children >= 0) & ((positions == position) | (position == 0))
            here = np.zeros_like(reached)
            here[data.children[links]] = True
        reached |= here
    return reached


def _check_absences(
    variable: Variable, data: Structures, known: NDArray[np.bool_], *, has_attribute: bool
) -> str | None:
    satisfied = known | (data.children < 0) if variable.per_link else known
    if np.count_nonzero(satisfied) == len(satisfied):
        return None
    if has_attribute:
        advice = (
            "declare it `optional`, and it reads as zeros"
            if variable.history is None
            else "the model has no case for a gap in its history; declare it `optional`, and give it one"
        )
        if variable.side == "target":
            advice = "the model reads it, so every node of a target needs one"
        reason = f"{describe(variable)} has no value here\nhelp: {advice}"
        raise error_at(variable, data, reason, int(satisfied.argmin()))
    if not (variable.optional or variable.hidden):
        raise data._error(no_such_attribute(variable, data))
    # Allowed, but more often a misspelt name or the wrong file than what was meant.
    return no_such_attribute(variable, data)
