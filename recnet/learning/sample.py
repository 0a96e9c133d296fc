"""Runs of consecutive rows of the data: enough to measure its units, and to start a fit from."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Values
from recnet.learning.problem import DEGREES, LEAF, SIZES, Coded, Each

Array = NDArray[np.float64]
Rows = NDArray[np.int64]

ROWS, NUMBERS, RUN = 8192, 1 << 21, 256
"""The most rows; the most numbers, which leaves wide data at least four runs; and the rows in a run."""
MOST_COPIES = 10
FEWEST_BESIDE = 16
"""With fewer of its values beside the sample's nodes, a variable per structure has rows of its own."""
_OPENS = "opens a structure"


class Sample:
    """The same rows of each variable, however the data is divided into parts.

    All values are floats, a categorical's codes too, and NaN stands for one that is absent. Variables of
    structures and of links are padded to the length of the others. But one that is `per structure` stands at
    the first row of each structure, so that it can be regressed on what is `pooled` from the nodes.
    """

    def __init__(
        self,
        each: Each,
        reals: Sequence[str],
        widest: int,
        whole: Sequence[str] = (),
        bags: Sequence[str] = (),
    ) -> None:
        """`widest` has the entries of the largest real state, which will be computed on these rows.

        `whole` names the variables per structure, and `bags` those whose values are their sizes.
        """
        found = list(each(_census))
        width = max(widest, sum(entries for _, _, entries in found[0].values()))
        most = min(ROWS, max(NUMBERS // width // RUN, 4) * RUN)
        plans, self.counts = {}, dict[str, int]()
        for name in found[0]:
            rows, present = (np.array([part[name][at] for part in found]) for at in (0, 1))
            self.counts[name] = int(present.sum())
            # Runs of all the rows would miss the values of a variable that has few.
            rare = rows.sum() > most and present.sum() * most < RUN * rows.sum()
            plans[name] = rare, _divided(present if rare else rows, most)
        plans[DEGREES] = False, plans[LEAF][1]
        taken = list(each(partial(_take, plans)))
        columns = {name: np.concatenate([part[name] for part in taken]) for name in plans}
        beside = list(each(partial(_beside_nodes, plans[LEAF][1], whole)))
        aligned = {name: np.concatenate([part[name] for part in beside]) for name in beside[0]}
        self.structures = np.cumsum(aligned.pop(_OPENS), dtype=np.intp) - 1
        """For each row of a node, the number of its structure among those in the sample."""
        self.sizes = aligned.pop(SIZES)
        """The nodes of each of those structures, of which the sample may have only some."""
        for name, column in aligned.items():
            known = np.count_nonzero(np.isfinite(column).any(axis=tuple(range(1, column.ndim))))
            if known >= min(self.counts[name], FEWEST_BESIDE):
                columns[name] = column
        self.rows = max(map(len, columns.values()))
        self.values = {name: _padded(column, self.rows) for name, column in columns.items()}
        self.nodes = self.counts[LEAF]
        self.firsts = self.values.pop(LEAF) != 0
        """The rows that follow no other."""
        self.degrees = self.values.pop(DEGREES)
        totals = np.sum(list(each(partial(_totals, [DEGREES, *bags]))), axis=0)
        self.terms = {
            name: float(max(total / max(filled, 1), 1))
            for name, (total, filled) in zip([DEGREES, *bags], totals, strict=True)
        }
        """The mean size of each bag, and the mean degree, over all the rows where it is not 0."""
        if self.nodes > most:
            self.firsts[::RUN] = True
        self.coarseness = 1.0
        """The most that any real entry's mean is, in its deviations. Rounding costs as many digits."""
        with np.errstate(all="ignore"):
            for rows in map(self.values.__getitem__, reals):
                ratios = positive(np.abs(mean(rows)) / deviation(rows))
                self.coarseness = max(self.coarseness, float(ratios.max(initial=0)))

    def neighbours(self, reach: int) -> NDArray[np.intp]:
        """List the rows up to `reach` before and after each row, with -1 past the ends of its run."""
        runs = np.zeros(self.rows, np.intp)
        runs[: len(self.firsts)] = np.cumsum(self.firsts)
        near = np.arange(self.rows)[:, None] + np.r_[-reach:0, 1 : reach + 1]
        return np.where(
            (near < self.rows) & (near >= 0) & (runs[near % self.rows] == runs[:, None]), near, -1
        )

    def pooled(self, rows: Array, op: str) -> Array:
        """Give each row the `sum`, the `max` or else the mean of the rows of its structure."""
        if not len(self.sizes) or (len(rows) < self.rows and op != "sum"):
            return rows
        own = np.broadcast_to(rows, (self.rows, *rows.shape[1:]))[: len(self.structures)]
        counts = np.bincount(self.structures)
        starts = np.cumsum(counts) - counts
        if op == "max":
            found = np.fmax.reduceat(own, starts)
        else:
            # An absent value reads as zero, but an entry that is known nowhere stays unknown.
            sums = np.add.reduceat(np.where(np.isnan(own) & ~np.isnan(own).all(axis=0), 0, own), starts)
            found = (sums.T * ((self.sizes if op == "sum" else 1) / counts)).T
        return _padded(found[self.structures], self.rows)

    def lagged(self, rows: Array, lag: int) -> Array:
        """Each row's value `lag` rows before: in a sequence, that many steps ago."""
        for _ in range(lag if len(rows) == self.rows else 0):
            rows = np.roll(rows, 1, axis=0)
            rows[self.firsts] = np.nan
        return rows


def mean(rows: Array) -> Array:
    """The mean of each entry's finite values; NaN if it has none."""
    known = np.isfinite(rows)
    # The first is taken off, so that a constant's mean is exact and a large offset costs no digits.
    first = np.take_along_axis(rows, known.argmax(axis=0)[None], axis=0)[0]
    return np.asarray(first + np.where(known, rows - first, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1))


def deviation(rows: Array) -> Array:
    """The standard deviation of each entry's finite values."""
    return np.sqrt(mean(np.square(rows - mean(rows))))


def magnitude(rows: Array) -> Array:
    """The root mean square of each entry, or the larger of its values if it has just two; 1 if that is 0."""
    least, most, binary = _extremes(rows)
    return positive(np.where(binary, np.fmax(-least, most), np.sqrt(mean(np.square(rows)))))


def standardised(rows: Array) -> tuple[Array, Array]:
    """The offset and the scale that take each entry to mean 0 and deviation 1, or two values to 0 and 1.

    An indicator that is seldom on would be huge there, if it were divided by its deviation.
    """
    least, most, binary = _extremes(rows)
    offset = np.where(most > least, np.where(binary, least, mean(rows)), 0)
    return offset, np.where(most > least, np.where(binary, most - least, deviation(rows)), magnitude(rows))


def positive(values: Array, otherwise: Array | float = 1.0) -> Array:
    """`values` where they are finite and above zero."""
    return np.where((values > 0) & (values < np.inf), values, otherwise)


def _extremes(rows: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    known = np.isfinite(rows)
    least, most = np.where(known, rows, np.inf).min(axis=0), np.where(known, rows, -np.inf).max(axis=0)
    return least, most, (~known | (rows == least) | (rows == most)).all(axis=0)


def _census(_: int, values: Coded) -> dict[str, tuple[int, int, int]]:
    found = {}
    for name, own in values.items():
        if name in (SIZES, DEGREES):
            continue
        present = own.present[_copies(own)]
        found[name] = len(present), int(present.sum()), math.prod(own.data.shape[1:])
    return found


def _totals(names: Sequence[str], _: int, values: Coded) -> list[tuple[int, int]]:
    """The sum of each variable's counts, and the number of them that are not 0."""
    counts = (values[name].data[_copies(values[name])] for name in names)
    return [(int(own.sum()), int(np.count_nonzero(own))) for own in counts]


def _copies(values: Values) -> Rows:
    """The rows, as often as their weights say if those are small counts, and else once each."""
    weights = values.weights
    if weights is None or weights.max(initial=0) > MOST_COPIES or (weights % 1).any():
        return np.arange(len(values.data))
    return np.concatenate([np.flatnonzero(weights > copy) for copy in range(int(weights.max(initial=1)))])


def _divided(counts: Rows, most: int) -> list[Rows]:
    """Runs at even steps through all the parts, as numbers within each."""
    total = int(counts.sum())
    if total <= most:
        wanted = np.arange(total)
    else:
        runs = most // RUN
        wanted = ((np.arange(runs) * (total - RUN) // (runs - 1))[:, None] + np.arange(RUN)).ravel()
    starts = np.cumsum(counts) - counts
    pieces = np.split(wanted, np.searchsorted(wanted, starts[1:]))
    return [piece - start for piece, start in zip(pieces, starts, strict=True)]


def _take(plans: Mapping[str, tuple[bool, Sequence[Rows]]], part: int, values: Coded) -> dict[str, Array]:
    taken = {}
    for name, (rare, wanted) in plans.items():
        own = values[name]
        rows = _copies(own)
        taken[name] = _floats(own, (rows[own.present[rows]] if rare else rows)[wanted[part]])
    return taken


def _beside_nodes(wanted: Sequence[Rows], whole: Sequence[str], part: int, values: Coded) -> dict[str, Array]:
    """Which of the nodes' rows open a structure, the sizes of those, and their values of `whole`."""
    nodes, sizes = _copies(values[LEAF])[wanted[part]], values[SIZES].data
    structures = np.searchsorted(np.cumsum(sizes), nodes, side="right")
    # A structure's weight may repeat it.
    opens = (np.diff(structures, prepend=-1) != 0) | (np.diff(nodes, prepend=-1) <= 0)
    found = {name: _floats(values[name], structures) for name in whole}
    for column in found.values():
        column[~opens] = np.nan
    return found | {_OPENS: opens.astype(np.float64), SIZES: sizes[structures[opens]].astype(np.float64)}


def _floats(values: Values, rows: Rows) -> Array:
    column = values.data[rows].astype(np.float64)
    column[~values.present[rows]] = np.nan
    if values.data.dtype == np.int32:  # "One of these" has a negative code.
        column[column < 0] = np.nan
    return column


def _padded(column: Array, rows: int) -> Array:
    return np.concatenate([column, np.full((max(rows, 1) - len(column), *column.shape[1:]), np.nan)])
