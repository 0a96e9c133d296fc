"""Newton's method on many small problems at once, from the values of their objectives alone.

The probes are wide, so a kink or the edge of a support does not stop it, and their widths adapt, so the
coordinates may be in any units.
"""

from collections.abc import Callable

import numpy as np

from recnet.learning.sample import Array

BEND = 0.01
"""A probe is made so wide that the second difference over it is this. That is a tenth of a standard error."""
SETTLED = 1e-3
"""A problem is solved when an iteration gains less than this."""
LENGTHS = np.array([2, 1, 0.3, 0.05])


def maximise(
    objective: Callable[[Array], Array], start: Array, reach: Array, iterations: int
) -> tuple[Array, Array]:
    """Find a point near a maximum for each row of `start`, and the width of the peak along each axis.

    `objective` takes an array of trials, problems and coordinates to one of trials and problems. `reach` is
    the longest step along each coordinate, or NaN if its scale is not known.
    """
    size, problems = start.shape[1], np.arange(len(start))
    axes, (firsts, seconds) = np.eye(size), np.triu_indices(size, 1)
    directions = np.vstack([axes, axes[firsts] + axes[seconds]])
    offsets = np.vstack([np.zeros(size), directions, -directions])[:, None]
    point, widths = start, np.where(np.isnan(reach), 0.01 * np.where(start, np.abs(start), 1), reach / 30)
    for _ in range(iterations):
        heights = objective(probes := point + offsets * widths)
        ahead, behind = np.split(heights[1:] - heights[0], 2)
        sound = np.isfinite(ahead + behind)
        slopes, bends = np.where(sound, (ahead - behind) / 2, 0)[:size].T, np.where(sound, -ahead - behind, 0)
        curvature = bends[:size].T[:, None] * axes
        mixed = (
            (bends[size:] - bends[firsts] - bends[seconds])
            / 2
            * (sound[size:] & sound[firsts] & sound[seconds])
        )
        curvature[:, firsts, seconds] = curvature[:, seconds, firsts] = mixed.T
        step = widths * _newton_step(slopes, curvature, np.where(np.isnan(reach), 30, reach / widths))

        trials = point + LENGTHS[:, None, None] * step
        tried, reached = np.vstack([probes, trials]), np.vstack([heights, objective(trials)])
        point, gain = tried[reached.argmax(axis=0), problems], reached.max(axis=0) - heights[0]
        wanted = np.fmax(BEND, 1e-6 * np.abs(heights[0]))
        factors = np.where(sound[:size], np.clip(np.sqrt(wanted / np.abs(bends[:size])), 0.03, 10), 0.1)
        factors = np.where(np.isfinite(heights[0]) & ((ahead != 0) | (behind != 0))[:size], factors, 1)
        before, widths = widths, np.fmin(widths * factors.T, reach / 10)
        if not (gain > SETTLED).any() and (np.abs(np.log(widths / before)) < 1.2).all():
            break
    return point, widths / BEND**0.5


def _newton_step(slopes: Array, curvature: Array, reach: Array) -> Array:
    """The step uphill along each eigenvector, within `reach`. A flat one would swamp the others."""
    values, vectors = np.linalg.eigh(curvature)
    along = np.einsum("pi,pij->pj", slopes, vectors)
    least = np.abs(along) * (np.abs(vectors) / reach[:, :, None]).max(axis=1)
    return np.asarray(np.einsum("pij,pj->pi", vectors, np.nan_to_num(along / np.fmax(np.abs(values), least))))
