"""Clusters of points: by k-means, by their neighbours, or as segments of sequences."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Labels = NDArray[np.intp]

FITTED, ATTEMPTS, ROUNDS = 2000, 4, 10
"""The most points that the centres are fitted to, how often, and for how long."""
FEW_SEQUENCES = 32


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


def merged(fine: Labels, neighbours: Labels, count: int) -> Labels:
    """Fine clusters merged into `count`, so as to say most about the fine clusters of their `neighbours`.

    That has a row of other points for each, with -1 for none. This is the agglomerative information
    bottleneck of Slonim and Tishby. It needs no scale, and finds a rare state as well as a common one.
    """
    size, (rows, places) = int(fine.max()) + 1, np.nonzero(neighbours >= 0)
    pairs = fine[rows] * size + fine[neighbours[rows, places]]
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size).astype(np.float64)
    owners, alive = np.arange(size), np.ones(size, bool)
    losses = _entropy(counts[:, None] + counts) - _entropy(counts)[:, None] - _entropy(counts)
    np.fill_diagonal(losses, np.inf)
    for _ in range(size - count):
        kept, gone = sorted(divmod(int(losses.round(9).argmin()), size))
        counts[kept] += counts[gone]
        owners[owners == gone], alive[gone] = kept, False
        own = _entropy(counts[kept] + counts) - _entropy(counts[kept]) - _entropy(counts)
        losses[kept] = losses[:, kept] = np.where(alive, own, np.inf)
        losses[gone] = losses[:, gone] = losses[kept, kept] = np.inf
    return np.asarray(np.unique(owners, return_inverse=True)[1][fine])


def _entropy(counts: Array) -> Array:
    """The entropy of each row, times its total."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray((counts * np.log(np.maximum(totals, 1) / np.maximum(counts, 1))).sum(axis=-1))


def segments(points: Array, firsts: NDArray[np.bool_], count: int) -> Labels:
    """Each point's place among `count` segments of its sequence. Many sequences are cut evenly."""
    ends = np.append(np.union1d(np.flatnonzero(firsts), 0), len(points))
    if len(ends) > FEW_SEQUENCES:
        starts, lengths = (np.repeat(array, np.diff(ends)) for array in (ends[:-1], np.diff(ends)))
        return np.asarray((np.arange(len(points)) - starts) * count // lengths)
    labels = np.zeros(len(points), np.intp)
    for start, end in pairwise(ends):
        cuts = [start, end]
        for _ in range(min(count, end - start) - 1):
            _, cut = max(_best_cut(points, a, b) for a, b in pairwise(sorted(cuts)) if b - a > 1)
            cuts.append(cut)
            labels[cut:end] += 1
    return labels


def _best_cut(points: Array, start: int, end: int) -> tuple[float, int]:
    """Find the change of the mean that takes most off the sum of squares. Give that amount, and its place."""
    rows, before = points[start:end], np.arange(1, end - start)
    sums = np.cumsum(rows - rows.mean(axis=0), axis=0)[:-1]
    gains = np.square(sums).sum(axis=1) * len(rows) / (before * before[::-1])
    return float(gains.max()), start + 1 + int(gains.argmax())


def _seeds(points: Array, count: int, random: np.random.Generator) -> Array:
    """Draw each seed in proportion to its squared distance from the seeds before it."""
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
    """The squared distances from the points to the centres, less each point's own square."""
    return np.asarray(np.square(rows).sum(axis=1) - 2 * points @ rows.T)
