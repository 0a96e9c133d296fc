"""The best constant arguments of any distribution for an output's values, found numerically.

They give units to the parameters, starts to the hidden states, and floors against collapse.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from recnet.learning.densities import Batch, Domain, Indices, LogDensity, Opaque, Unknown
from recnet.learning.probing import maximise
from recnet.learning.sample import Array, positive

POOLED_ROWS, GROUP_ROWS, FEWEST_ROWS, ALL_ROWS = 64, 24, 10, 4096
"""The quantiles that stand for all the values, and for a group; fewer if there are many entries."""
MOST_UNKNOWNS, MOST_NUMBERS = 12, 1 << 18
"""The most unknowns that are fitted, and the most densities in the search for a first point."""
PULL = 0.002
"""The weight for each row of a prior on logarithms and logits. A start on a boundary would stay there."""
FEW_VALUES = 5
"""A group with fewer distinct real values keeps the pooled spread."""
NARROWED = (0.2, 0.01)
"""The shares of the values' spread to which they are narrowed, to see which unknowns follow it."""


@dataclass(frozen=True, slots=True)
class Spread:
    """How an unknown follows the spread of the values: it is `factor * (spread / width) ** power`."""

    power: int
    factor: float
    width: float


class Marginal:
    """The fit of one distribution to the rows `values`. It raises `Opaque` if it finds no density for them.

    Fitted values have an axis for the entries of the output, and one for the unknowns. `inflated` says that
    a zero is no sample of the rest of the distribution.
    """

    def __init__(self, density: LogDensity, values: Array, *, discrete: bool, inflated: bool) -> None:
        self._density, self._discrete, self._inflated = density, discrete, inflated
        self._values, self.unknowns = values.reshape(len(values), -1), density.unknowns
        if not 0 < len(self.unknowns) <= MOST_UNKNOWNS:
            raise Opaque
        batch = self._quantiles(np.zeros(len(values), np.intp), 1, POOLED_ROWS, 0 * self._values)
        self._summary = summary = self._summarised(batch, batch.values)
        while True:
            start, self._batch = self._best(batch, [_candidates(one, summary) for one in self.unknowns], 0.0)
            if not self._batch.weights.any():
                raise Opaque
            if not self._refine(start):
                break
        self._pooled, self.widths = self._maximised(self._batch, start, 0.0, 25)
        self.pooled, self.spread = self._natural(self._pooled), summary.spread

    @property
    def shifted(self) -> int | None:
        """The number of the unknown that shifts with the values, if just one does."""
        found = [at for at, unknown in enumerate(self.unknowns) if unknown.meaning in ("location", "angle")]
        return found[0] if len(found) == 1 and self.unknowns[found[0]].domain == "real" else None

    def within(self, labels: Indices, count: int, shift: Array | None) -> Array:
        """Fit each of `count` groups of rows. The unknown that is `shifted` is measured from `shift`."""
        shifts = 0 * self._values + (0 if shift is None else shift.reshape(len(shift), -1))
        batch = self._quantiles(labels, count, GROUP_ROWS if count > 1 else POOLED_ROWS, shifts)
        offsets = np.nan_to_num(shifts[batch.rows, batch.entries[:, None]])
        summary, pooled = self._summarised(batch, batch.values - offsets), self._pooled[batch.entries]
        options = [
            [pooled[:, at], *(_candidates(unknown, summary) if unknown.meaning or at == self.shifted else [])]
            for at, unknown in enumerate(self.unknowns)
        ]
        start, batch = self._best(batch, options, offsets)
        found = self._maximised(batch, start, offsets, 8)[0]
        if not self._discrete:
            few = np.count_nonzero(np.diff(np.sort(batch.values - offsets)), axis=1) < FEW_VALUES - 1
            found = np.where(few[:, None] & (np.arange(len(self.unknowns)) != self.shifted), pooled, found)
        found[~batch.weights.any(axis=1)] = np.nan
        return self._natural(found).reshape(count, *self.pooled.shape)

    def gain(self) -> float | None:
        """If only locations are learned, give the factor that brings the curvature in them to about 1."""
        if any(unknown.meaning != "location" or unknown.domain != "real" for unknown in self.unknowns):
            return None
        moves = np.array([0, 1, -1])[:, None, None] * self._summary.spread[:, None] / len(self.unknowns)
        top, ahead, behind = self._heights(self._batch, self._pooled + moves, 0.0)
        return 1 / float(positive(np.max(2 * top - ahead - behind)))

    def spreads(self) -> dict[int, Spread]:
        """Find the positive unknowns that run off to 0 or infinity as the values draw together."""
        sizes = [at for at, unknown in enumerate(self.unknowns) if unknown.domain == "positive"]
        if self._discrete or not sizes:
            return {}
        entry, summary = int(self._summary.spread.argmin()), self._summary
        centre, width = summary.middle[entry], summary.spread[entry]
        if self.shifted is None and summary.least[entry] > 0:
            # Without a location, a state near zero is narrow by nature.
            centre = summary.low[entry]
            width = min(width, centre, 1 - centre if summary.most[entry] < 1 else np.inf)
        values = centre + width * np.multiply.outer(NARROWED, np.linspace(-1.6, 1.6, FEWEST_ROWS))
        rows = self._batch.rows[entry, np.linspace(0, self._batch.rows.shape[1] - 1, FEWEST_ROWS).astype(int)]
        batch = Batch(np.array([rows] * 2), np.full(2, entry), values, np.full(values.shape, 1 / FEWEST_ROWS))
        wide, narrow = self._maximised(batch, self._pooled[[entry] * 2], 0.0, 30, pull=PULL / 10)[0]
        powers = (wide - narrow) / math.log(NARROWED[0] / NARROWED[1])
        return {
            at: Spread(power, float(np.exp(narrow[at]) / NARROWED[1] ** power), float(width))
            for at in sizes
            if np.isfinite(powers[at]) and (power := round(powers[at])) and abs(powers[at] - power) < 0.25
        }

    def _quantiles(self, labels: Indices, count: int, most: int, shifts: Array) -> Batch:
        """Take rows at even steps through the sorted values of each group and entry, and both extremes."""
        width, residuals = self._values.shape[1], self._values - shifts
        size = min(most, max(ALL_ROWS // (count * width), FEWEST_ROWS))
        rows, weights = np.zeros((count, width, size), np.intp), np.zeros((count, width, size))
        for label, entry in np.ndindex(count, width):
            own = np.flatnonzero((labels == label) & np.isfinite(residuals[:, entry]))
            own, shares = own[np.argsort(residuals[own, entry], kind="stable")], np.ones(len(own))
            if (inner := len(own) - 2) > size - 2:
                steps = 1 + ((np.arange(size - 2) + 0.5) * inner / (size - 2)).astype(np.intp)
                own, shares = own[np.r_[0, steps, -1]], np.r_[1, np.full(size - 2, inner / (size - 2)), 1]
            if len(own):
                rows[label, entry], weights[label, entry, : len(own)] = (
                    np.resize(own, size),
                    shares / shares.sum(),
                )
        taken, entries = rows.reshape(-1, size), np.tile(np.arange(width), count)
        return Batch(
            taken, entries, np.nan_to_num(self._values[taken, entries[:, None]]), weights.reshape(-1, size)
        )

    def _summarised(self, batch: Batch, values: Array) -> "_Summary":
        kept = (batch.weights > 0) & ~(self._inflated & (batch.values == 0))
        kept[~kept.any(axis=1)] = True
        values = np.where(kept, values, np.nan)
        least, low, lower, middle, upper, most = np.nanquantile(values, [0, 0.03, 0.25, 0.5, 0.75, 1], axis=1)
        size = positive(np.nanmean(np.abs(values), axis=1))
        spread = positive(upper - lower, positive(np.nanstd(values, axis=1), size))
        angle = np.arctan2(np.nansum(np.sin(values), axis=1), np.nansum(np.cos(values), axis=1))
        return _Summary(least, low, middle, most, size, spread, angle)

    def _best(self, batch: Batch, options: list[list[Array]], offsets: Array | float) -> tuple[Array, Batch]:
        """Choose the best combination of options, and drop the rows that none of them allows."""
        counts, most = [len(own) for own in options], max(MOST_NUMBERS // batch.values.size, 32)
        if math.prod(counts) <= most:
            choices = np.array(list(product(*map(range, counts))))
        else:
            choices = np.random.default_rng(0).integers(counts, size=(most, len(counts)))
        trials = np.stack([np.array(own)[choices[:, at]] for at, own in enumerate(options)], axis=-1)
        logs = self._logs(batch, trials, offsets)
        weights = batch.weights * np.isfinite(logs).any(axis=0)
        weights = weights / positive(weights.sum(axis=1, keepdims=True))
        # Where the density is indifferent, the first option stands.
        merits = np.where(weights > 0, logs * weights, 0).sum(axis=-1)
        tolerance = 0.02 * np.minimum(np.abs(merits.max(axis=0)), 1)
        best = (merits - tolerance * np.count_nonzero(choices, axis=1)[:, None]).argmax(axis=0)
        return trials[best, np.arange(len(best))], replace(batch, weights=weights)

    def _refine(self, point: Array) -> bool:
        """Learn what a real unknown is from the density around `point`. Say whether one proved positive.

        A location makes up for a shift of the values. A positive unknown leaves no density if it is negative.
        """
        shift, turn = 0.7 * self._summary.spread[:, None], np.full((len(point), 1), 2 * math.pi)
        for unknown, axis in zip(self.unknowns, np.eye(len(self.unknowns)), strict=True):
            if unknown.meaning is not None:
                continue
            unknown.idle = self._is_idle(point, point + axis * np.fmax(np.abs(point), 1) / 2)
            if unknown.idle or unknown.domain != "real":
                continue
            if self._is_unchanged(point, point + shift * axis, shift):
                periodic = self._is_unchanged(point, point, turn) and not self._is_unchanged(
                    point, point, turn / 3
                )
                unknown.meaning = "angle" if periodic else "location"
                continue
            negative = np.where(axis, -np.abs(point) * [[[1]], [[1e-6]]], point)
            if not np.isfinite(self._logs(self._batch, negative, 0.0)).any():
                unknown.domain = "positive"
                return True
        return False

    def _is_idle(self, point: Array, trial: Array) -> bool:
        """Whether going from `point` to `trial` adds the same to the log density of all a group's values."""
        before, after = self._logs(self._batch, np.array([point, trial]), 0.0)
        changes = np.where(self._batch.weights > 0, after - before, np.nan)
        ranges = np.fmax.reduce(changes, axis=1) - np.fmin.reduce(changes, axis=1)
        return bool(np.fmax.reduce(ranges) <= 1e-9 * np.abs(before).max(initial=0, where=np.isfinite(before)))

    def _is_unchanged(self, point: Array, trial: Array, shift: Array) -> bool:
        """Whether the values plus `shift` have the densities at `trial` that the values have at `point`."""
        batch = self._batch
        before = self._logs(batch, point[None], 0.0)
        after = self._logs(replace(batch, values=batch.values + shift), trial[None], 0.0)
        kept = np.isfinite(before) & (batch.weights > 0)
        return bool(np.allclose(after[kept], before[kept], 1e-4, 1e-6 * np.abs(before[kept]).max(initial=0)))

    def _maximised(
        self, batch: Batch, start: Array, offsets: Array | float, iterations: int, pull: float = PULL
    ) -> tuple[Array, Array]:
        bounded = np.array([unknown.domain != "real" for unknown in self.unknowns])
        shares = np.array(
            [unknown.meaning == "probability" or unknown.domain == "probability" for unknown in self.unknowns]
        )
        # A guessed state that has no zeros, or only zeros, must be able to gain the others.
        pulls = pull * np.where(shares, 10 if len(start) > len(self._summary.spread) else 1, bounded)
        reach = np.where(bounded, 3.0, np.nan) + np.zeros(start.shape)
        for at, unknown in enumerate(self.unknowns):
            if unknown.domain == "real" and unknown.meaning == "location":
                reach[:, at] = 3 * self._summary.spread[batch.entries]
            elif unknown.domain == "real" and unknown.meaning in ("angle", "log location", "probability"):
                reach[:, at] = 1.0 if unknown.meaning == "angle" else 3.0

        def objective(trials: Array) -> Array:
            trials = np.where([unknown.idle for unknown in self.unknowns], start, trials)
            return np.asarray(self._heights(batch, trials, offsets) - np.square(trials - start) @ pulls / 2)

        return maximise(objective, start, reach, iterations)

    def _heights(self, batch: Batch, trials: Array, offsets: Array | float) -> Array:
        logs = self._logs(batch, trials, offsets)
        return np.asarray(np.where(batch.weights > 0, logs * batch.weights, 0).sum(axis=-1))

    def _logs(self, batch: Batch, trials: Array, offsets: Array | float) -> Array:
        values = list(np.moveaxis(self._natural(trials)[..., None], -2, 0))
        if (at := self.shifted) is not None and np.any(offsets):
            values[at] = values[at] + offsets
        return self._density(batch, values)

    def _natural(self, points: Array) -> Array:
        """Turn logarithms and logits into the unknowns' values."""
        domains = np.array([unknown.domain for unknown in self.unknowns])
        bounded = np.where(domains == "positive", np.exp(points), 1 / (1 + np.exp(-points)))
        return np.where(domains == "real", points, bounded)


@dataclass(frozen=True, slots=True)
class _Summary:
    """Statistics of each group's values, which outliers hardly move."""

    least: Array
    low: Array
    middle: Array
    most: Array
    size: Array
    spread: Array
    angle: Array


def _candidates(unknown: Unknown, summary: _Summary) -> list[Array]:
    """The values that an unknown is likely to be near, as logarithms or logits if it is bounded."""
    size, spread, middle = summary.size, summary.spread, summary.middle
    one, logarithm = np.ones(len(size)), np.log(positive(middle, size))
    sizes = [one, spread, size, 1 / spread, 1 / size, spread**2, spread**-2]
    by_meaning = {
        "location": [middle, summary.least - spread, summary.most + spread],
        "scale": [spread, size],
        "rate": [1 / size],
        "log location": [logarithm],
        "angle": [summary.angle],
        "shape": [one, 5 * one],
        "probability": [one / 2, one / 50],
        "trials": [np.fmax(summary.most, 1)],
    }
    by_domain = {
        "positive": sizes,
        "probability": [one / 2, one / 50, middle],
        "real": [
            one / 10,
            -one / 10,
            *by_meaning["location"],
            logarithm,
            -logarithm,
            np.log(spread),
            *sizes[:5],
        ],
    }
    found = by_meaning.get(unknown.meaning or "", by_domain[unknown.domain])
    return [np.nan_to_num(_coordinate(unknown.domain, value), nan=0, posinf=0, neginf=0) for value in found]


def _coordinate(domain: Domain, value: Array) -> Array:
    return value if domain == "real" else np.log(value if domain == "positive" else value / (1 - value))
