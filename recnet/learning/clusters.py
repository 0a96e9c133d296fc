"""Clusters of points, by k-means."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Labels = NDArray[np.intp]

FITTED, ATTEMPTS, ROUNDS = 2000, 4, 10
"""The most points that the centres are fitted to, how often, and for how long."""


def cluster(points: Array, count: int, random: np.random.Generator, *, refined: bool) -> Labels:
    """Each point's cluster, numbered along the first axis.

    Unless `refined`, the centres are only seeds, which differ more from draw to draw.
    """
    if count == 1 or not len(points):
        return np.zeros(len(points), np.intp)
    some = points[random.choice(len(points), FITTED, replace=False)] if len(points) > FITTED else points
    if refined:
        attempts = [_refined(some, _seeds(some, count, random)) for _ in range(ATTEMPTS)]
        centres = min(attempts, key=lambda rows: round(_distances(some, rows).min(axis=1).mean(), 9))
    else:
        centres = _seeds(some, count, random)
    return np.asarray(_distances(points, centres[np.argsort(centres[:, 0], kind="stable")]).argmin(axis=1))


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
