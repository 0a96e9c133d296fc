"""Points that are spread over the data, by k-means."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from recnet.learning.points import Points

Array = NDArray[np.float64]

SAMPLE, ATTEMPTS, ROUNDS = 2000, 4, 10
TRIMMED = 0.005
"""The share of each tail that is pulled in. A state that starts on an outlier collapses onto it."""


def centres(data: Points, count: int, random: np.random.Generator, *, refined: bool) -> Array:
    """`count` rows, in order. Unless `refined` they are only seeds, which differ more from draw to draw."""
    if count == 1:
        return data.moments.mean[None]
    most = max(SAMPLE, 4 * count)
    points = data.take(
        random.choice(len(data), most, replace=False) if len(data) > most else np.arange(len(data))
    )
    points = np.clip(points, *np.quantile(points, [TRIMMED, 1 - TRIMMED], axis=0, method="nearest"))
    middle, scale = points.mean(axis=0), np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1)
    points = (points - middle) / scale
    if refined:
        attempts = [_refined(points, _seeds(points, count, random)) for _ in range(ATTEMPTS)]
        found = min(attempts, key=lambda rows: _distances(points, rows).min(axis=1).sum())
    else:
        found = _seeds(points, count, random)
    return np.asarray(middle + scale * found[np.argsort(found[:, 0], kind="stable")])


def _seeds(points: Array, count: int, random: np.random.Generator) -> Array:
    """Each is drawn in proportion to its squared distance from those before it."""
    chosen, gaps = [], np.full(len(points), np.inf)
    for _ in range(count):
        total = gaps.sum()
        chosen.append(points[random.choice(len(points), p=gaps / total if 0 < total < np.inf else None)])
        gaps = np.minimum(gaps, np.square(points - chosen[-1]).sum(axis=1))
    return np.array(chosen)


def _refined(points: Array, rows: Array) -> Array:
    for _ in range(ROUNDS):
        members = _distances(points, rows).argmin(axis=1) == np.arange(len(rows))[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        rows = np.where(sizes > 0, members @ points / np.maximum(sizes, 1), rows)
    return rows


def _distances(points: Array, rows: Array) -> Array:
    """Squared, less each point's own square."""
    return np.asarray(np.square(rows).sum(axis=1) - 2 * points @ rows.T)
