"""Guesses of the latent classes, by clustering summaries of whole structures."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from recnet.compiler.conditioning import descendants
from recnet.learning.cells import plain
from recnet.learning.kmeans import Labels, cluster
from recnet.learning.sample import Array, Sample, deviation, mean, positive
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network

VIEWS = (
    ("residuals", "sizes", "changes"),
    ("changes",),
    ("sizes",),
    ("slopes",),
    ("residuals",),
    ("residuals", "changes"),
    (),
)
"""What each start summarises, in turn. With nothing, structures are dealt out at random."""
WIDEST = 8
"""Wider rows are projected onto so many random directions, before their pairs are multiplied."""


def summaries(
    sample: Sample, points: Callable[[str], Array] | None, restart: int, random: np.random.Generator
) -> Array:
    """A row for each structure of the sample: the means of its nodes' `points`, in this restart's views.

    The means are not scaled again. So a column that is only noise shrinks with the size of the structures.
    """
    firsts, views = np.flatnonzero(np.diff(sample.structures, prepend=-1)), VIEWS[restart % len(VIEWS)]
    if points is None or not views:
        return random.normal(size=(len(firsts), 2))
    columns = [_changes(sample, points("residuals"), random) if v == "changes" else points(v) for v in views]
    return sample.pooled(np.hstack(columns), "mean")[firsts]


def _changes(sample: Sample, points: Array, random: np.random.Generator) -> Array:
    """The distance of each row from the one before, and their products. In a tree, those are often kin."""
    if points.shape[1] > WIDEST:
        points = points @ random.normal(size=(points.shape[1], WIDEST)) / WIDEST**0.5
    now = points - mean(points)
    before = np.roll(now, 1, axis=0)
    steps = np.sqrt(np.linalg.norm(now - before, axis=1, keepdims=True))
    products = (now[:, :, None] * before[:, None, :]).reshape(len(now), -1)
    found = np.hstack([(steps - mean(steps)) / positive(deviation(steps)), products / now.shape[1]])
    found[np.flatnonzero(np.diff(sample.structures, prepend=-1))] = 0
    return np.asarray(found)


def clustered(rows: Array, groups: Labels, size: int, restart: int, random: np.random.Generator) -> Labels:
    """Each structure's cluster, found within its group, which the classes guessed before make."""
    labels = np.zeros(len(rows), np.intp)
    for group in np.unique(groups):
        own = groups == group
        labels[own] = cluster(rows[own], size, random, refined=restart < len(VIEWS))
    return labels


def chosen_by_classes(network: Network) -> set[str]:
    """The parameters of which a latent class, or a state that is computed from one, picks entries."""
    choosers = {name for name, variable in network.variables.items() if variable.latent_class}
    choosers |= {name for name in descendants(network, choosers) if not network.variables[name].random}
    found = set()
    equations = (*network.equations.values(), *network.starts.values())
    for expr in e.walk(*(equation.value for equation in equations)) if choosers else ():
        if isinstance(expr, e.Index) and getattr(plain(expr.index), "variable", None) in choosers:
            found |= {part.name for part in e.walk(expr.array) if isinstance(part, e.Param)}
    return found
