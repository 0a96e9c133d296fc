"""Rough estimates of parameters from a sample: least squares, and counts within guessed states."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from recnet.learning.cells import Cells, Entries, selector_key
from recnet.learning.goals import Predictor, Slope
from recnet.learning.guesses import Guess, trimmed
from recnet.learning.marginals import Marginal
from recnet.learning.sample import Array, magnitude, mean, positive
from recnet.learning.units import Units, response_values

SWEEPS = 5
MOST_COEFFICIENTS = 2000
"""The most coefficients of a sum that gets a pooled fit."""
PRIOR_ROWS = 2.0
"""How many rows' worth each state borrows from all the others."""
FEW_ROWS = 10
MOST_GROUPS = 64
"""The most joint values of the indices within which a distribution is fitted numerically."""
JITTER = 0.05
"""The noise on a start, in deviations of the residuals. States that start alike would stay alike."""
DRAWN_SHARE = 0.15
"""This share of a table's row stays as it was drawn, since a guess should rule nothing out."""


class Groups:
    """The rows of a sample by the entries of a parameter that they select, as far as that is known."""

    def __init__(self, cells: Cells, entries: Entries, guess: Guess | None, rows: int) -> None:
        self.name, self.entries = cells.name, entries
        self.labels, self.known, sizes = np.zeros(rows, np.intp), np.ones(rows, bool), []
        for selector, size in zip(cells.selectors, entries.shape, strict=False):
            codes = None if guess is None else guess.codes(selector.index)
            sizes.append(1 if codes is None else size)
            if codes is not None:
                self.known &= np.isfinite(codes) & (codes < size)
                self.labels = self.labels * size + np.where(self.known, codes, 0).astype(np.intp)
        self._sizes, self.count = tuple(sizes), math.prod(sizes)
        self.labels[~self.known] = 0

    def sums(self, rows: Array) -> Array:
        """Sum the finite values in each group."""
        flat = np.where(np.isfinite(rows), rows, 0).reshape(len(rows), -1)[self.known]
        places = self.labels[self.known, None] * flat.shape[1] + np.arange(flat.shape[1])
        sums = np.bincount(places.ravel(), flat.ravel(), self.count * flat.shape[1])
        return np.asarray(sums, np.float64).reshape(self.count, *rows.shape[1:])

    def sizes(self, rows: Array) -> Array:
        """The means by group of values that are not negative, drawn a little toward the mean of all.

        Groups may lie decades apart, so that is done in logarithms, unless a group has few values.
        """
        counts, sums, overall = self.sums(np.isfinite(rows) * 1.0), self.sums(rows), mean(rows)
        own = np.maximum(sums, np.min(rows, axis=0, initial=np.inf, where=rows > 0) / 2) / np.maximum(
            counts, 1
        )
        share = PRIOR_ROWS / (counts + PRIOR_ROWS)
        drawn = own + share * (overall - own), own * (overall / own) ** share
        return np.asarray(np.where(counts < FEW_ROWS, *drawn))

    def read(self, value: Array) -> Array:
        """Give the entries that each row selects. A selector that is not known takes its first entry."""
        own = value.ravel()[self.entries][tuple(slice(size) for size in self._sizes)]
        return np.asarray(own.reshape(self.count, *own.shape[len(self._sizes) :])[self.labels])

    def spread(self, found: Array, like: Array) -> tuple[Array, NDArray[np.bool_]]:
        """Lay values by group out in the parameter's shape, and say which of its entries they reach."""
        found = np.broadcast_to(found.reshape(self._sizes + found.shape[1:]), self.entries.shape).ravel()
        places = self.entries.ravel()[np.isfinite(found)]
        counts = np.bincount(places, minlength=like.size).reshape(like.shape)
        sums = np.bincount(places, found[np.isfinite(found)], like.size).reshape(like.shape)
        return sums / np.maximum(counts, 1), counts > 0


class Estimates:
    """An estimator that changes the parameters `automatic` in `params`, and keeps each of its kind."""

    def __init__(self, units: Units, params: dict[str, Array], automatic: Collection[str]) -> None:
        self._units, self._sample, self.params, self._automatic = units, units.sample, params, automatic
        self._hidden = any(variable.hidden for variable in units.network.variables.values())
        self.residuals: dict[str, Array] = {}

    def pool(self) -> None:
        """Fit each mean as if all states were alike. A network's coefficients stay as they were drawn."""
        for predictor in self._predictors("mean"):
            if predictor.response.link is not None:
                continue
            name, slopes = predictor.response.variable, predictor.slopes
            columns = sum(slope.rows.shape[-1] for slope in slopes) * math.prod(predictor.shape)
            if slopes and columns <= MOST_COEFFICIENTS and not self._units.network.signature.layered:
                self._regress(predictor)
            residuals = self._values(predictor) - self._prediction(predictor, None)
            if residuals.shape == self._sample.values[name].shape:
                self.residuals.setdefault(name, residuals - mean(residuals))

    def fit_arguments(self, guess: Guess | None, random: np.random.Generator) -> None:
        """Fit the arguments of all distributions of numbers, within the guessed states if there are any."""
        if guess is not None:
            self._fit_means(guess, random)
        self._fit_spreads(guess, random)
        self._fit_unknowns(guess, random)

    def _fit_means(self, guess: Guess, random: np.random.Generator) -> None:
        """Fit each mean and rate within the guessed states, a term at a time."""
        residuals: dict[str, Array] = {}
        for predictor in self._predictors("mean"):
            name, link = predictor.response.variable, predictor.response.link
            values = self._values(predictor)
            if link is not None:
                self._match(
                    predictor, guess, link(self._group_means(predictor, guess, trimmed(values))), random
                )
                continue
            pooled = self._prediction(predictor, None)
            target = pooled + trimmed(values - pooled)
            found = self._match(predictor, guess, target, random)
            if found.shape == self._sample.values[name].shape:
                residuals.setdefault(name, found)
        self.residuals |= residuals

    def _fit_spreads(self, guess: Guess | None, random: np.random.Generator) -> None:
        """Set each deviation and covariance to that of the residuals."""
        for predictor in self._predictors("spread"):
            name, link = predictor.response.variable, predictor.response.link or np.asarray
            values = self._sample.values[name]
            residuals = self.residuals.get(name, values - mean(values))
            # No state starts collapsed, and no exact fit with a spread of zero.
            least = np.square(np.maximum(1e-2 * _typical(residuals), 1e-7 * magnitude(values - mean(values))))
            if len(predictor.shape) > residuals.ndim - 1:
                self._covariances(predictor, guess, residuals, least)
                continue
            squares = np.square(residuals) + least
            if squares.shape[1:] != predictor.shape:
                squares = mean(squares.reshape(len(squares), -1).T)
            self._match(predictor, guess, link(self._group_means(predictor, guess, squares)), random)

    def _fit_unknowns(self, guess: Guess | None, random: np.random.Generator) -> None:
        """Fit the other distributions numerically within the guessed states, and match their sums to that."""
        for name, marginal in self._units.outputs.marginals:
            own = [p for p in self._units.predictors if p.response.marginal is marginal]
            own = [p for p in own if p.response.kind == "unknown" or p.response.link is None]
            if own:
                self._fit_marginal(marginal, self._sample.values[name].shape, own, guess, random)

    def _fit_marginal(
        self,
        marginal: Marginal,
        shape: tuple[int, ...],
        predictors: list[Predictor],
        guess: Guess | None,
        random: np.random.Generator,
    ) -> None:
        labels, count = self._joint_labels(predictors, guess)
        located = [p for p in predictors if p.response.place == marginal.shifted and p.response.link is None]
        shift = self._prediction(located[0], guess) if len(located) == 1 else None
        found = marginal.within(labels, count, shift)
        for predictor in predictors:
            response = predictor.response
            target = np.where(labels[:, None] < 0, np.nan, found[labels, :, response.place])
            target = target.reshape(shape) if predictor.shape == shape[1:] else mean(target.T)
            if shift is not None and predictor is located[0]:
                target = target + shift
            self._match(predictor, guess, (response.link or np.asarray)(target), random, marginal)

    def _joint_labels(self, predictors: list[Predictor], guess: Guess | None) -> tuple[Entries, int]:
        """Number the rows by the values of all the intercepts' indices, with -1 where one is not known."""
        labels, count = np.zeros(self._sample.rows), 1
        selectors = {
            selector_key(s): s for p in predictors for cells in p.intercepts for s in cells.selectors
        }
        for selector in selectors.values():
            codes = None if guess is None else guess.codes(selector.index)
            size = 0 if codes is None else int(np.nan_to_num(codes).max()) + 1
            if codes is not None and count * size <= MOST_GROUPS:
                labels, count = labels * size + codes, count * size
        return np.nan_to_num(labels, nan=-1).astype(np.intp), count

    def fit_tables(self, guess: Guess) -> None:
        """Set each table, and each table of logits, near the frequencies of the guess."""
        for predictor in self._predictors("class"):
            codes = guess.own_codes(predictor.response.variable)
            if codes is None or not predictor.intercepts or len(predictor.shape) != 1:
                continue
            groups = self._groups(predictor.intercepts[-1], predictor, guess)
            if groups.name not in self._automatic or groups.count == 1:
                continue
            present, size = self.params[groups.name], predictor.shape[0]
            known = groups.known & np.isfinite(codes)
            places = groups.labels[known] * size + codes[known].astype(np.intp)
            counts = np.bincount(places, minlength=groups.count * size).reshape(-1, size)
            shares = counts / counts.sum(axis=1, keepdims=True)
            if predictor.response.link is not None:
                logits = np.log((1 - DRAWN_SHARE) * shares + DRAWN_SHARE / size)
                found, reached = groups.spread(logits - logits.mean(axis=1, keepdims=True), present)
                self._set(groups.name, self._centred(groups.name, present) + found, reached)
            elif self._kind(groups.name) == "simplex":
                found, reached = groups.spread(shares, present)
                rows = np.where(
                    reached & (present > 0), (1 - DRAWN_SHARE) * found + DRAWN_SHARE * present, present
                )
                self.params[groups.name] = rows / rows.sum(axis=-1, keepdims=True)

    def _centred(self, name: str, present: Array) -> Array:
        """The value of an intercept at which its sum is 0 for regressors at their offsets."""
        moves = {other: self.params[other] for other in self._automatic if self._kind(other) == "real"}
        return self._units.standard.followed(moves | {name: 0 * present})[name]

    def _predictors(self, kind: str) -> list[Predictor]:
        return [
            predictor
            for predictor in self._units.predictors
            if predictor.response.kind == kind
            if kind == "class" or self._sample.counts.get(predictor.response.variable)
        ]

    def _values(self, predictor: Predictor) -> Array:
        return response_values(self._sample, predictor.response.variable, predictor.shape)

    def _kind(self, name: str) -> str:
        return self._units.network.parameters[name].kind

    def _groups(self, term: Cells | Slope, predictor: Predictor, guess: Guess | None) -> Groups:
        if isinstance(term, Slope):
            return Groups(term.cells, term.entries(), guess, self._sample.rows)
        return Groups(term, term.entries(predictor.shape), guess, self._sample.rows)

    def _prediction(self, predictor: Predictor, guess: Guess | None, *, given: bool = False) -> Array:
        """The sum at each row; or if `given`, the terms that are not to be estimated."""
        total = predictor.known + np.zeros((self._sample.rows, *predictor.shape))
        for term in predictor.terms:
            groups = self._groups(term, predictor, guess)
            if not (given and groups.name in self._automatic):
                own = groups.read(self.params[groups.name])
                total += (own * term.rows).sum(axis=-1) if isinstance(term, Slope) else own
        return total

    def _regress(self, predictor: Predictor) -> None:
        slopes = [slope for slope in predictor.slopes if slope.cells.name in self._automatic]
        intercepts = [cells for cells in predictor.intercepts if cells.name in self._automatic]
        if not slopes:
            return
        rows, width = self._sample.rows, math.prod(predictor.shape)
        target = self._values(predictor) - self._prediction(predictor, None, given=True)
        shaped = [np.broadcast_to(s.rows, (rows, *predictor.shape, s.rows.shape[-1])) for s in slopes]
        ends = np.cumsum([regressors.shape[-1] for regressors in shaped])
        coefficients, levels = np.zeros((width, ends[-1])), np.zeros(width)
        for at, entry in enumerate(np.ndindex(predictor.shape)):
            x, y = np.hstack([own[:, *entry] for own in shaped]), target[:, *entry]
            known = np.isfinite(x).all(axis=1) & np.isfinite(y)
            if known.sum() < 2 * ends[-1] + 2:
                return
            x, y = x[known], y[known]
            solve = _least_squares if predictor.response.marginal is None else _least_deviations
            coefficients[at], levels[at] = solve(x, y, centred=bool(intercepts))
        for slope, own in zip(slopes, np.split(coefficients, ends[:-1], axis=1), strict=True):
            self._put(self._groups(slope, predictor, None), own.reshape(1, *predictor.shape, -1))
        for at, cells in enumerate(intercepts):
            self._put(self._groups(cells, predictor, None), levels.reshape(1, *predictor.shape) * (at == 0))

    def _group_means(self, predictor: Predictor, guess: Guess | None, rows: Array) -> Array:
        """Give each row the mean over the rows that select the same intercepts."""
        found = np.zeros(rows.shape) + mean(rows)
        for cells in predictor.intercepts:
            groups = self._groups(cells, predictor, guess)
            found = found * groups.sizes(rows / found)[groups.labels]
        return np.where(np.isfinite(found), found, mean(rows))

    def _match(
        self,
        predictor: Predictor,
        guess: Guess | None,
        target: Array,
        random: np.random.Generator,
        marginal: Marginal | None = None,
    ) -> Array:
        """Bring a sum near `target`, by backfitting, and give the residuals.

        The target is the values themselves, unless it was fitted by `marginal`.
        """
        linear = predictor.response.kind == "mean" and predictor.response.link is None
        sloped = linear and not self._units.network.signature.layered
        chosen = [term for term in predictor.terms if sloped or isinstance(term, Cells)]
        terms = [(term, self._groups(term, predictor, guess)) for term in chosen]
        terms = [(term, groups) for term, groups in terms if groups.name in self._automatic]
        residuals = target - self._prediction(predictor, guess)
        moves = {groups.name: 0 * self.params[groups.name] for _, groups in terms}
        for _ in range(SWEEPS if len(terms) > 1 else 1):
            for term, groups in terms:
                regressors = (
                    term.rows - term.offset if isinstance(term, Slope) else np.ones((1,) * (target.ndim + 1))
                )
                steps = []
                for x in np.moveaxis(regressors, -1, 0):
                    weights = np.square(x) + 0 * residuals
                    ridge = PRIOR_ROWS * mean(weights) * isinstance(term, Slope)
                    steps.append(np.nan_to_num(groups.sums(x * residuals) / (groups.sums(weights) + ridge)))
                    residuals = residuals - steps[-1][groups.labels] * x
                step = np.stack(steps, axis=-1) if isinstance(term, Slope) else steps[0]
                moves[groups.name] = moves[groups.name] + groups.spread(step, moves[groups.name])[0]
        for term, groups in terms:
            if self._hidden and isinstance(term, Cells) and term.selectors:
                scale = magnitude(residuals) if linear else 0.02 * magnitude(target)
                if linear and marginal:
                    scale = 0.1 * marginal.spread.min()
                noise = np.zeros(moves[term.name].size)
                if not linear and self._kind(term.name) == "positive":
                    scale = 0.02 * (self.params[term.name] + moves[term.name]).ravel()[groups.entries]
                noise[groups.entries] = JITTER * scale * random.normal(size=groups.entries.shape)
                moves[term.name] = moves[term.name] + noise.reshape(moves[term.name].shape)
        for name, move in self._units.standard.followed(moves).items():
            self._set(name, self.params[name] + move, np.True_)
        return residuals

    def _covariances(self, predictor: Predictor, guess: Guess | None, residuals: Array, least: Array) -> None:
        if len(predictor.intercepts) != 1 or self._kind(predictor.intercepts[0].name) != "covariance":
            return
        groups = self._groups(predictor.intercepts[0], predictor, guess)
        if groups.name not in self._automatic:
            return
        known = np.isfinite(residuals).all(axis=1) & groups.known
        overall, weight = np.diag(mean(np.square(residuals)) + least), PRIOR_ROWS * residuals.shape[1]
        own = (residuals[known & (groups.labels == label)] for label in range(groups.count))
        self._put(
            groups, np.array([(rows.T @ rows + weight * overall) / (len(rows) + weight) for rows in own])
        )

    def _put(self, groups: Groups, found: Array) -> None:
        self._set(groups.name, *groups.spread(found, self.params[groups.name]))

    def _set(self, name: str, value: Array, reached: NDArray[np.bool_] | np.bool_) -> None:
        kind, present = self._kind(name), self.params[name]
        usable = np.isfinite(value) & ((value > 0) | (kind not in ("positive", "probability")))
        if kind == "probability":
            usable &= (value < 1) & (present % 1 != 0)
        if kind not in ("simplex", "generator"):
            self.params[name] = np.where(reached & usable, value, present)


def _least_squares(x: Array, y: Array, *, centred: bool) -> tuple[Array, float]:
    """The coefficients of the columns `x`, and an intercept if they are to be `centred`."""
    offset, level = (mean(x), mean(y)) if centred else (0 * x[0], 0 * y[0])
    scale = magnitude(x - offset)
    coefficients = np.linalg.lstsq((x - offset) / scale, y - level, rcond=1e-7)[0] / scale
    return coefficients, float(level - offset @ coefficients)


def _least_deviations(x: Array, y: Array, *, centred: bool) -> tuple[Array, float]:
    """The like for any tails: a few rounds of least squares, in which large residuals weigh little."""
    offset, level = (mean(x), np.median(y)) if centred else (0 * x[0], 0 * y[0])
    columns = np.column_stack([x - offset, np.full(len(x), float(centred))])
    scale, residuals = magnitude(columns), y - level
    for _ in range(SWEEPS if x.shape[1] < 100 else 1):
        roots = np.fmax(np.abs(residuals), positive(np.median(np.abs(residuals)))) ** -0.5
        found = np.linalg.lstsq(roots[:, None] * columns / scale, roots * (y - level), rcond=1e-7)[0] / scale
        residuals = y - level - columns @ found
    return found[:-1], float(level + found[-1] - offset @ found[:-1])


def _typical(residuals: Array) -> Array:
    """The size of each entry's, which a few wide states do not raise: the lower quartile of those not 0."""
    sizes = np.sort(np.where(residuals == 0, np.nan, np.abs(residuals)), axis=0)
    return positive(
        np.take_along_axis(sizes, np.isfinite(sizes).sum(axis=0, keepdims=True) // 4, axis=0)[0], 0
    )
