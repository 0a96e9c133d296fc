"""The figure of a tree with the posterior of a hidden state at each node."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.model import Model
from recnet.plot import style
from recnet.plot.style import Axes
from recnet.plot.subjects import Array, a_state, gaussian_moments, require_one, value_labels
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.scalars import BadValue

TIP_HEIGHT, FEWEST_INCHES = 0.16, 2.6
"""The inches for each tip in a new figure, and the least height of the figure."""
MOST_NAMES = 250
"""The most tips that are named. The figure of a larger tree is no taller."""
PIECES = 12
"""The pieces that a branch is drawn in, so that its colour can change along it."""


def ancestors(
    model: Model,
    data: Structures,
    state: str | None = None,
    *,
    entry: int | None = None,
    lengths: str | None = "length",
    names: str | None = "name",
    ax: Axes | None = None,
) -> Axes:
    """Draw one tree with a hidden state given the data: pies of probabilities, or a Gaussian mean as colour.

    `lengths` and `names` are the attributes of the branch above each node, and of the tips. Where the data
    lacks the defaults, or with `None`, every branch has the length 1 and the tips have no names. Lengths
    that the model fits are drawn as it has fitted them. Of a pair, the target is drawn.
    """
    hidden, signature = a_state(model, state, entry), model._state.engine.signature
    parameters, generator = signature.parameters, signature.generator
    require_one(data, "tree")
    is_fitted = any(p.per_node and lengths is not None and p.attribute == lengths for p in parameters)
    drawn = (
        data.targets if generator and generator.sources else model.fitted_tree(data) if is_fitted else data
    )
    tree = Layout(drawn, lengths)
    labels = _tip_names(drawn, names, tree.tips)
    if hidden.variable.gaussian:
        means = gaussian_moments(model, data, hidden)[0]
    else:
        chances = model.posteriors(data)[hidden.name][-len(tree.x) :]
    size = (5.5, max(0.9 + TIP_HEIGHT * min(len(tree.tips), MOST_NAMES), FEWEST_INCHES))
    ax = style.axes(ax, size, x=f"{'distance' if tree.measured else 'branches'} from the root", y="")
    points = 72 * ax.get_position().height * ax.figure.get_figheight() / len(tree.tips)
    _frame(ax, tree, labels, points)
    if hidden.variable.gaussian:
        _coloured_branches(ax, tree, means, f"{hidden.label} (posterior mean)", points)
    else:
        _pies(ax, tree, chances, value_labels(model, hidden), points)
    return ax


class Layout:
    """The places of a tree's nodes: the root on the left, and the tips from the top down in their order."""

    def __init__(self, data: Structures, lengths: str | None) -> None:
        if not data.acyclic or data.supersources[0] < 0 or data.indegrees.max() > 1:
            raise data._error(
                "this plot takes a tree, with one root, no cycle and no node that has several parents", 0
            )
        links = data.children >= 0
        self.below, self.above = data.children[links], owners(data.child_offsets)[links]
        """The child and the parent of each branch."""
        self.measured = lengths is not None and (lengths != "length" or lengths in data.nodes)
        spans = _lengths(data, lengths).tolist() if lengths and self.measured else [1.0] * len(data.heights)
        children: list[list[int]] = [[] for _ in spans]
        for child, parent in zip(self.below.tolist(), self.above.tolist(), strict=True):
            children[parent].append(child)
        self.x, self.y = np.zeros(len(spans)), np.zeros(len(spans))
        visited, pending = [], [int(data.supersources[0])]
        while pending:
            visited.append(node := pending.pop())
            for child in reversed(children[node]):
                self.x[child] = self.x[node] + spans[child]
                pending.append(child)
        self.tips = np.array([node for node in visited if not children[node]])
        self.y[self.tips] = np.arange(len(self.tips))
        for node in reversed(visited):
            if own := children[node]:
                self.y[node] = (self.y[own[0]] + self.y[own[-1]]) / 2

    def risers(self) -> Array:
        """The vertical segment of each branch, from its parent to the height of its child."""
        x = self.x[self.above]
        return _segments(x, self.y[self.above], x, self.y[self.below])

    def stretches(self, start: float = 0, end: float = 1) -> Array:
        """The horizontal segment of each branch, between these shares of its length."""
        x, y = self.x[self.above], self.y[self.below]
        span = self.x[self.below] - x
        return _segments(x + start * span, y, x + end * span, y)


def _segments(*coordinates: Array) -> Array:
    return np.stack(coordinates, axis=1).reshape(-1, 2, 2)


def _lengths(data: Structures, name: str) -> Array:
    column = data.nodes.column(name)
    try:
        lengths = np.asarray(column.numbers(), np.float64).reshape(len(column), -1)
    except BadValue as bad:
        raise data._error(f"in `{name}`, {bad.reason}", node=bad.row) from None
    if (wrong := (data.indegrees > 0) & ~(np.isfinite(lengths[:, 0]) & (lengths.shape[1] == 1))).any():
        reason = f"`{name}` gives this branch no length\nhelp: `lengths=None` draws all branches alike"
        raise data._error(reason, node=int(wrong.argmax()))
    return lengths[:, 0]


def _tip_names(data: Structures, name: str | None, tips: NDArray[Any]) -> list[str]:
    if name is None or (name == "name" and name not in data.nodes):
        return []
    values = data.nodes.column(name).take(tips).tolist()
    return ["" if value is None else str(value) for value in values] if len(tips) <= MOST_NAMES else []


def _frame(ax: Axes, tree: Layout, names: list[str], points: float) -> None:
    """Set the limits, and name the tips on the right. Each tip has so many `points` of height."""
    left, right = tree.x.min(), tree.x.max()
    margin = 0.03 * (right - left or 1)
    ax.set(xlim=(left - margin, right + margin), ylim=(len(tree.tips) - 0.3, -0.7))
    ax.locator_params(axis="x", nbins=5, integer=not tree.measured)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", left=False, labelleft=False, labelright=True, length=0, pad=2)
    ax.set_yticks(range(len(names)), names, fontsize=min(0.85 * points, 9), **style.LITERAL)
    if names:
        ax.hlines(
            tree.y[tree.tips], tree.x[tree.tips], right, color=style.FAINT, linestyle=":", linewidth=0.6
        )


def _pies(ax: Axes, tree: Layout, chances: Array, labels: list[str], points: float) -> None:
    segments, lines = np.concatenate([tree.risers(), tree.stretches()]), style.matplotlib("collections")
    ax.add_collection(lines.LineCollection(segments, color=style.INK, linewidth=0.8, capstyle="projecting"))
    wedge, patch = style.matplotlib("path").Path.wedge, style.matplotlib("patches").Patch
    # Slices run clockwise from the top. Markers keep their shape, whatever the scales of the axes.
    angles = 90 - 360 * np.hstack([np.zeros((len(chances), 1)), np.cumsum(chances, axis=1)])
    radius, colours = min(0.5 * points, 6), style.colours(len(labels))
    for code, (label, colour) in enumerate(zip(labels, colours, strict=True)):
        nodes = np.flatnonzero(chances[:, code] > 1e-4)  # A thinner slice would not show.
        slices = ax.scatter(tree.x[nodes], tree.y[nodes], radius**2, color=colour, linewidth=0, label=label)
        slices.set_paths([wedge(*angles[node, [code + 1, code]]) for node in nodes])
        slices.set(zorder=3, clip_on=False)
    style.legend(ax, [patch(color=colour) for colour in colours], labels)


def _coloured_branches(ax: Axes, tree: Layout, means: Array, label: str, points: float) -> None:
    """Colour each node by its mean, and each branch by the straight line between the means at its ends."""
    shares, start, end = np.linspace(0, 1, PIECES + 1), means[tree.above], means[tree.below]
    pieces = [tree.stretches(*shares[at : at + 2]) for at in range(PIECES)]
    values = [start + (end - start) * shares[at : at + 2].mean() for at in range(PIECES)]
    scale = {"cmap": style.COLOUR_MAP, "norm": style.matplotlib("colors").Normalize(means.min(), means.max())}
    width = min(0.25 * points, 2.5)
    lines = style.matplotlib("collections").LineCollection(
        np.concatenate([tree.risers(), *pieces]),
        linewidth=width,
        capstyle="projecting",
        antialiased=False,
        **scale,
    )
    lines.set_array(np.concatenate([start, *values]))
    ax.add_collection(lines)
    nodes = ax.scatter(tree.x, tree.y, (2 * width) ** 2, means, linewidth=0, zorder=3, label=label, **scale)
    bar = ax.figure.colorbar(nodes, ax=ax, location="top", shrink=0.6, aspect=30, anchor=(0, 0), pad=0.01)
    bar.set_label(label, **style.LITERAL)
    bar.outline.set_visible(False)
