"""Guesses of the hidden states at each node, from all the outputs that a state explains together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from recnet.backend import Arrays
from recnet.compiler.conditioning import descendants
from recnet.learning.cells import Cells, plain
from recnet.learning.class_guesses import clustered, summaries
from recnet.learning.kmeans import Labels, cluster, merged, segments
from recnet.learning.regressors import lag_of
from recnet.learning.sample import Array, deviation, mean, positive
from recnet.learning.units import Units
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical, resolve

TRIMMED = 0.005
"""The share of each tail that is pulled in. A state that starts on an outlier collapses onto it."""
WIDEST = 32
"""A larger alphabet is projected onto so many random directions."""
FINER, FINEST = 8, 96
"""The clusters for each state that are merged by their contexts, and the most in all."""
MOST_RENAMED = 16
"""The most values of a state whose order is fitted to labels and to given tables."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """What one start clusters."""

    view: Literal["residuals", "values", "sizes", "slopes", "bins", "ranks", "contexts"]
    """The residuals of a pooled fit; the values themselves; the residuals' sizes; their products with the
    regressors; the finer clusters that they fall in; their ranks; or the finer clusters beside them."""
    window: int = 1
    """Neighbouring nodes that are averaged first. A sticky state shows in runs, if not at single nodes."""
    refined: bool = True


RECIPES = (
    Recipe("residuals"),
    Recipe("bins", 9),
    Recipe("contexts", 2),
    Recipe("sizes", 15),
    Recipe("ranks"),
    Recipe("values", 3),
    Recipe("contexts", 6),
    Recipe("ranks", 5),
    Recipe("residuals", refined=False),
    Recipe("slopes", 9),
    Recipe("bins", 31),
    Recipe("values", refined=False),
    Recipe("residuals", 9),
    Recipe("slopes", refined=False),
    Recipe("bins", 4, refined=False),
    Recipe("sizes", refined=False),
)

WITHIN_CLASSES = (Recipe("residuals"), Recipe("contexts"), Recipe("ranks"))
"""These come first beside latent classes. Some class may have no sticky states, so they average nothing."""


class Guess:
    """A code for each hidden state at each row of the sample. Other variables have their observed codes."""

    def __init__(self, units: Units) -> None:
        self._units, self._network, self._sample = units, units.network, units.sample
        self._codes = dict(units.sample.values)

    def codes(self, expr: e.Expr) -> Array | None:
        """The values of an index, with NaN where they are not known; `None` if they are known nowhere."""
        name, lag = self._source(expr)
        if name not in self._codes or (lag and self._network.signature.structures.kind != "sequences"):
            return None
        return self._sample.lagged(self._codes[name], lag)

    def own_codes(self, name: str) -> Array | None:
        return self._codes.get(name)

    def make(
        self, residuals: Mapping[str, Array], given: Arrays, restart: int, random: np.random.Generator
    ) -> None:
        """Cluster the rows by the restart's recipe. Tables that are `given` decide the clusters' names."""
        done, explained = self._make_classes(residuals, given, restart, random), self._explained()
        recipes = (*WITHIN_CLASSES, *RECIPES[1:]) if done else RECIPES
        recipe = recipes[restart % len(RECIPES)]
        if restart >= len(RECIPES):
            recipe = Recipe(recipe.view, int(recipe.window * random.uniform(0.5, 3) + 0.5), refined=False)
        window = 1 if self._network.signature.structures.kind == "nodes" else recipe.window
        for name in sorted((n for n in explained if n not in done), key=lambda n: not self._is_persistent(n)):
            outputs, size = explained[name], self._size(name)
            sharing = [other for other in explained if other != name and explained[other] & outputs]
            points = self._points(sorted(outputs), residuals, recipe.view, random)
            groups = np.zeros(len(points), np.intp)
            for other in (other for other in done if other in sharing):
                groups = groups * self._size(other) + done[other]
            inner = math.prod(self._size(other) for other in sharing if other not in done)
            # What varies within a state, as the components of its mixture do, is not averaged.
            beside = [other for other in sharing if not self._network.variables[other].per_structure]
            span = 1 if done.keys() & beside else window
            if restart % 3 == 1 and self._is_ordered(name, given):
                points = self._points(sorted(outputs), residuals, "residuals", random)
                labels = segments(points, self._sample.firsts, size)
            elif self._is_persistent(name) and 1 < inner <= WIDEST:
                labels = _grouped(points, size, inner, max(window, 5), random)
            elif recipe.view == "contexts" and self._is_chain(name) and not beside:
                fine = cluster(points, max(min(FINER * size, FINEST), size), random, refined=False)
                labels, near = np.zeros(len(points), np.intp), self._sample.neighbours(window)
                for group in np.unique(groups):
                    rows = groups == group
                    labels[rows] = merged(fine, np.where(rows[:, None], near, -1), size)[rows]
            else:
                if recipe.view == "bins" and span > 1:
                    points = np.eye(3 * size)[cluster(points, 3 * size, random, refined=False)]
                points, labels = _averaged(points, span), np.zeros(len(points), np.intp)
                for group in np.unique(groups):
                    rows = groups == group
                    labels[rows] = cluster(points[rows], size, random, refined=recipe.refined)
            done[name] = labels = self._renamed(name, labels, given)
            named = self._sample.values.get(name, np.nan)
            self._codes[name] = np.where(np.isfinite(named), named, labels)

    def _make_classes(
        self, residuals: Mapping[str, Array], given: Arrays, restart: int, random: np.random.Generator
    ) -> dict[str, Labels]:
        """Cluster the structures for each latent class, by all that is observed of what depends on it."""
        sample, variables = self._sample, self._network.variables
        done: dict[str, Labels] = {}
        seen: dict[str, set[str]] = {}
        for name in (name for name, v in variables.items() if v.latent_class and len(sample.sizes)):
            below = (variables[other] for other in descendants(self._network, [name]))
            seen[name] = {v.name for v in below if sample.counts.get(v.name) and not v.at_supersource}
            points = partial(self._points, sorted(seen[name]), residuals, random=random)
            rows = summaries(sample, points if seen[name] else None, restart, random)
            groups = np.zeros(len(rows), np.intp)
            for other in (other for other in done if seen[other] & seen[name]):
                groups[sample.structures] = (
                    groups[sample.structures] * self._size(other) + done[other][: len(sample.structures)]
                )
            labels = np.zeros(sample.rows, np.intp)
            found = clustered(rows, groups, self._size(name), restart, random)
            labels[: len(sample.structures)] = found[sample.structures]
            done[name] = labels = self._renamed(name, labels, given)
            named = sample.pooled(sample.values[name], "max") if name in sample.values else np.nan
            self._codes[name] = np.where(np.isfinite(named), named, labels)
        return done

    def reorder(self, name: str, order: Labels) -> None:
        """Rename the guessed values of a state, so that `order` lists the old name of each."""
        if not self._sample.counts.get(name) and np.isfinite(self._codes[name]).all():
            self._codes[name] = np.argsort(order)[self._codes[name].astype(np.intp)].astype(np.float64)

    def state_of(self, index: e.Expr) -> str | None:
        """The guessed state that an index reads, if it reads one."""
        name = self._source(index)[0]
        return name if name in self._codes and self._network.variables[name].role == "state" else None

    def _explained(self) -> dict[str, set[str]]:
        """Map each random hidden variable to the observed ones whose parameters it selects."""
        found: dict[str, set[str]] = {}
        for predictor in self._units.predictors:
            variable = self._network.variables[predictor.response.variable]
            if variable.hidden or variable.by_structure or not self._sample.counts.get(variable.name):
                continue
            for cells in (*predictor.intercepts, *(slope.cells for slope in predictor.slopes)):
                for selector in cells.selectors:
                    name, _ = self._source(selector.index)
                    if name and self._network.variables[name].hidden:
                        found.setdefault(name, set()).add(variable.name)
        return found

    def _source(self, expr: e.Expr) -> tuple[str, int]:
        """The variable that an index reads, through states that copy another; and how many steps back."""
        name, lag, followed = "", 0, set()
        while isinstance(expr := plain(expr), e.Read | e.If):
            if isinstance(expr, e.If):
                expr = expr.otherwise
                continue
            name, lag = expr.variable, lag + (lag_of(expr.shift) or len(expr.shift.steps))
            variable = self._network.variables[name]
            if variable.role == "input" or variable.random or name in followed:
                break
            followed.add(name)
            expr = self._network.equations[name].value
        known = name and isinstance(self._network.variables[name].type, Categorical)
        return (name, lag) if known else ("", 0)

    def _size(self, name: str) -> int:
        kind = self._network.variables[name].type
        assert isinstance(kind, Categorical)
        return resolve(kind.size, self._units.sizes)

    def _is_persistent(self, name: str) -> bool:
        return any(edge.target == name and edge.shift.steps for edge in self._network.edges)

    def _is_chain(self, name: str) -> bool:
        return self._network.signature.structures.kind == "sequences" and self._is_persistent(name)

    def _is_ordered(self, name: str, given: Arrays) -> bool:
        """Whether a table that was given rules out some of its moves, as in a left-to-right model."""
        own = (p for p in self._units.predictors if p.response.variable == name and p.response.link is None)
        tables = (given[cells.name] for p in own for cells in p.intercepts if cells.name in given)
        return self._is_chain(name) and any(t.ndim > 1 and not t.all() for t in tables)

    def _points(
        self, outputs: Iterable[str], residuals: Mapping[str, Array], view: str, random: np.random.Generator
    ) -> Array:
        columns = []
        for name in outputs:
            values, variable = self._sample.values[name], self._network.variables[name]
            if isinstance(variable.type, Categorical):
                size = self._size(name)
                corners = np.eye(size) if size <= WIDEST else random.normal(size=(size, WIDEST)) / WIDEST**0.5
                columns.append(2 * corners[np.nan_to_num(values).astype(int)] * np.isfinite(values)[:, None])
                continue
            if name in self._units.outputs.angles:
                turns = np.hstack([np.cos(angles := values.reshape(len(values), -1)), np.sin(angles)])
                # Clusters would cut up even a uniform circle, so some views go by the other outputs.
                columns.append(
                    np.nan_to_num(turns - mean(turns)) * (1.4 if view in ("values", "bins") else 0.5)
                )
                continue
            if variable.support in ("nonnegative", "count"):
                values = np.cbrt(values)  # Their spread grows with their mean.
            elif variable.support == "positive":
                values = np.cbrt(values) if view in ("values", "bins") else np.log(values)
            own = _scores(
                (values if view == "values" else residuals.get(name, values)).reshape(len(values), -1)
            )
            if view == "sizes":
                own = _scores(np.sqrt(np.abs(own)))
            if view in ("ranks", "contexts"):
                ranks = _scores(_ranks(residuals.get(name, values).reshape(len(values), -1)))
                own = ranks if view == "ranks" else np.hstack([ranks, own / 2])
            columns.append(own)
            predictors = (p for p in self._units.predictors if p.response.variable == name)
            for slope in (slope for p in predictors for slope in p.slopes if view == "slopes"):
                regressors = _scores(slope.rows.reshape(len(slope.rows), -1)[:, :WIDEST])
                columns.append(_scores(own[:, :1] * regressors))
        return np.concatenate(columns, axis=1)

    def _renamed(self, name: str, labels: Labels, given: Arrays) -> Labels:
        """The clusters under the names that best suit the labels in the data, and the tables given."""
        size = self._size(name)
        tables = [
            (predictor.response.variable, cells)
            for predictor in self._units.predictors
            for cells in predictor.intercepts
            if predictor.response.kind == "class" and predictor.response.link is None and cells.name in given
        ]
        if size > MOST_RENAMED or not (tables or self._sample.counts.get(name)):
            return labels

        def merit(names: Labels) -> float:
            self._codes[name] = names[labels].astype(np.float64)
            agreed = np.count_nonzero(self._codes[name] == self._sample.values.get(name, np.nan))
            return 10 * agreed + sum(self._log_likelihood(*table, given) for table in tables)

        names = np.arange(size)
        best = merit(names)
        for _ in range(size):
            before = best
            for pair in map(list, itertools.combinations(range(size), 2)):
                swapped = names.copy()
                swapped[pair] = names[pair[::-1]]
                if (found := merit(swapped)) > best + 1e-9:
                    names, best = swapped, found
            if best == before:
                break
        return names[labels]

    def _log_likelihood(self, variable: str, cells: Cells, given: Arrays) -> float:
        """Score a variable's codes under a table, in which a zero has a large but finite cost."""
        codes = [*(self.codes(selector.index) for selector in cells.selectors), self._codes.get(variable)]
        if any(own is None for own in codes):
            return 0.0
        places = np.array(codes)
        index = tuple(places[:, np.isfinite(places).all(axis=0)].astype(int))
        return float(np.log(np.ravel(given[cells.name])[cells.entries()[index]] + 1e-4).sum())


def trimmed(rows: Array) -> Array:
    """Pull in the tails of each entry."""
    ordered, count = np.sort(rows, axis=0), np.isfinite(rows).sum(axis=0, keepdims=True)
    cut = np.where(count > 20, np.ceil(count * TRIMMED), 0).astype(int)
    low, high = (np.take_along_axis(ordered, at, axis=0) for at in (cut, count - 1 - cut))
    return np.asarray(np.where(high > low, np.clip(rows, low, high), rows))


def _scores(rows: Array) -> Array:
    """Trim and standardise each entry, and put 0 where it is absent."""
    rows = trimmed(rows)
    # Rounding makes ties fall alike in any units.
    return np.nan_to_num((rows - mean(rows)) / positive(deviation(rows)), posinf=0, neginf=0).round(6)


def _ranks(rows: Array) -> Array:
    """Rank each value within its column. Ties share a rank."""
    ranks = [
        np.searchsorted(np.sort(own), own) + np.searchsorted(np.sort(own), own, "right") for own in rows.T
    ]
    return np.where(np.isfinite(rows), np.transpose(ranks), np.nan)


def _averaged(points: Array, window: int) -> Array:
    if window < 2:
        return points
    sums, rows = np.cumsum(np.vstack([0 * points[:1], points]), axis=0), np.arange(len(points))
    low, high = np.maximum(rows - window // 2, 0), np.minimum(rows + (window + 1) // 2, len(points))
    return np.asarray((sums[high] - sums[low]) / (high - low)[:, None])


def _grouped(points: Array, size: int, inner: int, window: int, random: np.random.Generator) -> Labels:
    """A state's values as groups of `inner` finer clusters each, which tend to follow one another."""
    fine = cluster(points, size * inner, random, refined=True)
    coarse = cluster(_averaged(np.eye(size * inner)[fine], window), size, random, refined=True)
    votes = np.zeros((size * inner, size))
    np.add.at(votes, (fine, coarse), 1)
    shares, groups = votes / positive(votes.sum(axis=1, keepdims=True)), np.zeros(size * inner, np.intp)
    room = np.full(size, inner)
    for member in np.argsort(-shares.max(axis=1), kind="stable"):
        groups[member] = group = np.where(room > 0, shares[member], -1).argmax()
        room[group] -= 1
    return groups[fine]
