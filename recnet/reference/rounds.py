"""The values of a cycle with rounds: after so many of them, or at its fixed point.

At a fixed point h = f(h), an adjoint g of h gives f the adjoint g + J'g + J'J'g + ..., where J' is the
transposed Jacobian of f in h. Nothing of the way to that point stays on the tape.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Protocol

import numpy as np

from recnet.errors import DataError
from recnet.reference import operations as ops
from recnet.reference.evaluator import Round
from recnet.reference.sites import Cycle, StateSite
from recnet.reference.tape import Array, Pull, Tape, Value, derived
from recnet_dsl import limits

Values = dict[StateSite, Any]

CALM = 256 * float(np.finfo(np.float64).eps)
"""Rounding in a long sum may keep some entries changing for ever, by up to this share of their size."""
CALM_ROUNDS = 12
"""After so many rounds in a row with changes that small, only rounding is left."""


class Equations(Protocol):
    """The equations of a model, on one structure."""

    def start(self, site: StateSite) -> Any:
        """The value of an iterated state before the first round."""

    def compute(self, site: StateSite) -> Any:
        """The value of a state's equation."""

    def reading(self, values: Values, round: Round) -> AbstractContextManager[None]:
        """A context in which the states of a cycle are read from `values`."""

    def unsettled(self, name: str, reason: str) -> DataError:
        """The error that names the structure, and the line of the state `name`."""


class Rounds:
    """The rounds of one cycle. A fixed point may be as rough as the relative `rounding` of the dtype."""

    def __init__(self, cycle: Cycle, equations: Equations, tape: Tape, rounding: float) -> None:
        self._cycle, self._equations, self._tape, self._rounding = cycle, equations, tape, rounding
        self._round = partial(Round, cycle.component.states[0])

    def run(self) -> Values:
        """The value at each vertex of the cycle, as it is read from outside."""
        rounds, last = self._cycle.component.rounds, None
        values = {site: self._equations.start(site) for site in self._cycle.iterated}
        if isinstance(rounds, int):
            for last in range(rounds):
                values = self._step(values, self._round(last))
        else:
            values = self._with_gradient(self._search(values))
        with self._equations.reading(values, self._round(last, "last")):
            self._add_plain(values)
        return values

    def _add_plain(self, values: Values) -> None:
        for site in self._cycle.plain:
            values[site] = self._equations.compute(site)

    def _step(self, iterated: Values, round: Round) -> Values:
        with self._equations.reading(values := dict(iterated), round):
            self._add_plain(values)
            return {site: self._equations.compute(site) for site in iterated}

    def _search(self, values: Values) -> Values:
        """Repeat the round until nothing changes."""
        first = len(self._tape.entries)

        def sequence() -> Iterator[dict[str, Array]]:
            nonlocal values
            while True:
                values = {site: Value(x.array) if isinstance(x, Value) else x for site, x in values.items()}
                del self._tape.entries[first:]
                yield _by_state(values)
                values = self._step(values, self._round(None, "search"))

        self._settle(sequence(), "`{}`")
        return values

    def _with_gradient(self, point: Values) -> Values:
        """The same values, with the implicit gradient."""
        reals = {site: x.array for site, x in point.items() if isinstance(x, Value)}
        stops = np.cumsum([x.size for x in reals.values()]).tolist()
        spans = {
            site: slice(stop - x.size, stop) for (site, x), stop in zip(reals.items(), stops, strict=True)
        }

        def spread(joined: Value) -> Values:
            return point | {s: ops.reshape(ops.part(joined, spans[s]), x.shape) for s, x in reals.items()}

        following = self._step(point, self._round(None))
        if all(following[site].tape is None for site in reals):
            return point
        first = len(self._tape.entries)
        before = Value(np.concatenate([x.ravel() for x in reals.values()]), self._tape)
        following = self._step(spread(before), self._round(None))
        after = ops.concat([following[site] for site in reals], before.array.shape)
        back = self._tape.pull_between(first, before, after)
        return spread(derived(before.array, (after, partial(self._series, back, spans))))

    def _series(self, back: Pull, spans: Mapping[StateSite, slice], adjoint: Array) -> Array:
        """The sum of an adjoint and all that repeating `back` makes of it."""
        if not np.isfinite(adjoint).all():
            return adjoint
        total = adjoint

        def sequence() -> Iterator[dict[str, Array]]:
            nonlocal total
            term = adjoint
            while True:
                yield _by_state({site: Value(total[span]) for site, span in spans.items()})
                term = back(term)
                total = total + term

        self._settle(sequence(), "the gradient of `{}`")
        return total

    def _settle(self, sequence: Iterator[dict[str, Array]], subject: str) -> None:
        """Take values from `sequence` until they stop changing, or raise the error that they do not."""
        old, peaks, calm = next(sequence), dict[str, float](), 0
        moving = dict.fromkeys(old, np.inf)
        for count in range(1, limits.rounds + 1):
            new = next(sequence)
            changes, sizes = {name: _change(old[name], new[name]) for name in new}, {}
            for name, change in changes.items():
                if not np.isfinite(change):
                    reason = (
                        f"{subject.format(name)} does not settle: round {count:,} gives it no finite value"
                    )
                    raise self._equations.unsettled(name, reason)
                peaks[name] = max(peaks.get(name, 0), _size(new[name]))
                # A huge entry that stays hides no change. Those that die away are judged by what they were.
                sizes[name] = max(_size(new[name][new[name] != old[name]]), min(peaks[name], 1))
            calm = calm + 1 if _beyond(changes, sizes, CALM) == {} else 0
            if calm == CALM_ROUNDS or not any(changes.values()):
                return
            old, moving = new, _beyond(changes, sizes, max(CALM, 4 * self._rounding))
        for name, change in moving.items():
            reason = (
                f"{subject.format(name)} does not settle in {limits.rounds:,} rounds: "
                f"the last changes it by {change:.3g}"
            )
            raise self._equations.unsettled(name, reason)


def _by_state(values: Values) -> dict[str, Array]:
    """All the entries of each state. Counts and codes stay whole numbers."""
    entries: dict[str, list[Array]] = {}
    for (name, _), value in values.items():
        entries.setdefault(name, []).append(np.ravel(value.array if isinstance(value, Value) else value))
    return {name: np.concatenate(parts) for name, parts in entries.items()}


def _change(old: Array, new: Array) -> float:
    """The largest change of an entry. An infinity that stays is none, and one that is left is a large one."""
    if old.dtype.kind != "f":
        return float(np.abs(new.astype(object) - old).max(initial=0))
    differs = new != old
    if not np.isfinite(new[differs]).all():
        return np.inf
    return float(np.nan_to_num(np.abs(new[differs] - old[differs]), nan=np.finfo(float).max).max(initial=0))


def _size(entries: Array) -> float:
    """The largest finite entry of reals. Whole numbers have no rounding to measure against."""
    return float(np.abs(entries[np.isfinite(entries)]).max(initial=0)) if entries.dtype.kind == "f" else 0.0


def _beyond(changes: Mapping[str, float], sizes: Mapping[str, float], share: float) -> dict[str, float]:
    return {name: change for name, change in changes.items() if change > share * sizes[name]}
