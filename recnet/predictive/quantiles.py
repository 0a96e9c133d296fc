"""The quantiles of a mixture, found by inverting its distribution function."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from recnet.predictive.distribution_functions import has_atoms, is_circular, normal_score, tails
from recnet.predictive.mixture import Components, Mixture, Reals, in_slabs
from recnet_dsl.network.families import FAMILIES

_LARGEST = 1e300
_CLOSE = 1e-13
# Rounding must not move a quantile to the next count, where a level equals the distribution function.
_TIE = 1e-11
_FOUR_OCTAVES = 1 << 54


def quantiles(mixture: Mixture, levels: Reals) -> Reals:
    """For each row, entry and level, the least value at which the distribution function reaches the level."""
    _, rows, entries = mixture.components[0].arguments[0].shape
    result = np.empty((rows, entries, len(levels)))
    for slab, part in in_slabs(mixture, len(levels)):
        flat = Mixture(tuple(_flat(components) for components in part.components))
        shape = result[slab].shape
        places, columns = np.indices((shape[0] * entries, len(levels))).reshape(2, -1)
        with np.errstate(all="ignore"):
            result[slab] = _inverse(flat.take(places), special.ndtri(levels)[columns]).reshape(shape)
    return result


def _flat(components: Components) -> Components:
    """The same components, with a row for each entry."""
    count, _, entries = components.arguments[0].shape
    return replace(
        components,
        log_weights=np.repeat(components.log_weights, entries, axis=1),
        arguments=tuple(argument.reshape(count, -1, 1) for argument in components.arguments),
        zero=None if components.zero is None else components.zero.reshape(count, -1, 1),
    )


def _inverse(mixture: Mixture, score: Reals) -> Reals:
    """Narrow a bracket in each row until the normal score at its upper end is `score`.

    A secant step, in the Illinois form, suits scores that are nearly linear. A step that halves the floats
    between the ends finds the scale first, and ends the search at any jump.
    """
    whole = all(FAMILIES[components.family].discrete for components in mixture.components)
    guesses = list(_guesses(mixture, score))
    if guesses and np.array_equal(guesses[0], guesses[1]):
        return guesses[0]
    score = score - _TIE * has_atoms(mixture)
    rows, bound = np.arange(len(score)), np.pi if is_circular(mixture) else 2.0**63 if whole else _LARGEST
    result, last = np.empty(len(rows)), np.zeros(len(rows), np.int8)
    low, high = np.full(len(rows), -1.0 if whole else -bound), np.full(len(rows), bound)
    under, over = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    step = 0
    while len(rows):
        if step < len(guesses):
            point = guesses[step][rows]
        else:
            point = _next_point(low, high, under, over, step, whole=whole)
        error = normal_score(*tails(mixture, point[:, None]))[:, 0] - score[rows]
        reached = error >= 0
        side = np.where(reached, 1, -1).astype(np.int8)
        stale = np.where(side == last, 0.5, 1)
        low, under = np.where(reached, low, point), np.where(reached, under * stale, error)
        high, over = np.where(reached, point, high), np.where(reached, error, over * stale)
        hit = (np.abs(error) <= _CLOSE) & (not whole)
        result[rows] = np.where(np.isnan(error), np.nan, np.where(hit, point, high))
        closed = (np.nextafter(low, np.inf) >= high) | (whole & (high - low <= 1))
        if not (keep := ~(hit | closed | np.isnan(error))).all():
            rows, low, high, under, over, side = (a[keep] for a in (rows, low, high, under, over, side))
            mixture = mixture.take(keep)
        last, step = side, step + 1
    return np.where(result >= _LARGEST, np.inf, np.where(result < -_LARGEST / 2, -np.inf, result + 0.0))


def _guesses(mixture: Mixture, score: Reals) -> Iterator[Reals]:
    """Two first points. A normal mixture's quantile lies between those of its components."""
    components = mixture.components
    if all(each.family == "Normal" and each.zero is None for each in components):
        own = np.concatenate(
            [each.arguments[0][..., 0] + score * each.arguments[1][..., 0] for each in components]
        )
        used = np.concatenate([each.log_weights for each in components]) != -np.inf
        yield own.min(axis=0, where=used, initial=np.inf)
        yield own.max(axis=0, where=used, initial=-np.inf)


def _next_point(low: Reals, high: Reals, under: Reals, over: Reals, step: int, *, whole: bool) -> Reals:
    first, last = _ranks(np.maximum(low, 0.5) if whole else low), _ranks(high)
    middle = _ranks_undone((first >> 1) + (last >> 1) + (first & last & 1))
    secant = low + (high - low) * (under / (under - over))
    narrow = (last >> 1) - (first >> 1) < _FOUR_OCTAVES
    by_secant = np.isfinite(under) & np.isfinite(over) & np.where(narrow, step % 4 != 3, step % 3 == 2)
    point = np.where(by_secant & np.isfinite(secant), secant, middle)
    if whole:
        point = np.round(point).clip(low + 1, high - 1)
    elif step == 1:  # The first point was 0, where an atom is most likely.
        point = np.where(high == 0, 0, point)
    return np.asarray(point.clip(np.nextafter(low, np.inf), np.nextafter(high, -np.inf)))


def _ranks(values: Reals) -> NDArray[np.int64]:
    """Integers in the order of the floats, with no gaps."""
    magnitudes = np.abs(values).view(np.int64)
    return np.where(values < 0, -magnitudes, magnitudes)


def _ranks_undone(ranks: NDArray[np.int64]) -> Reals:
    return np.asarray(np.copysign(np.abs(ranks).view(np.float64), ranks))
