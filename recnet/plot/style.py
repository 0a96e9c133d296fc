"""The axes, colours and text that all the figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recnet._support.extras import require

Axes = Any
"""The axes of matplotlib, which is an optional library."""

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
"""The colours of Okabe and Ito, which readers with any common colour blindness can tell apart."""
MARKERS = "o^sDvP<X"
INK, FAINT = "#333333", "#B0B0B0"
COLOUR_MAP = "viridis"
BAND = {"color": PALETTE[0], "alpha": 0.22, "linewidth": 0}
LITERAL = {"parse_math": False, "usetex": False}
"""The properties under which a user's text is drawn as it is spelled."""
WIDE, SQUARE = (6.5, 2.8), (3.3, 3.2)
"""The sizes in inches of a figure across a page, and of one across a column."""


def matplotlib(module: str) -> Any:
    """Import a module of matplotlib."""
    return require(f"matplotlib.{module}", extra="plot", purpose="A plot")


def axes(ax: Axes | None, size: tuple[float, float], *, x: str, y: str) -> Axes:
    """Label the caller's axes, or those of a new figure of this size."""
    if ax is None:
        ax = matplotlib("pyplot").figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    return ax


def colours(count: int) -> list[Any]:
    """A colour for each of so many categories."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return list(matplotlib("pyplot").get_cmap(COLOUR_MAP)(np.linspace(0, 1, count)))


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put a legend above the axes, where it hides no data."""
    across = max(min(len(labels), 64 // (max(map(len, labels)) + 5)), 1)
    # matplotlib would drop a label that starts with an underscore, so the texts are set afterwards.
    box = ax.legend(
        handles,
        ["-"] * len(labels),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=across,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)


def percent(level: float) -> str:
    """Spell the probability of an interval."""
    return f"{100 * level:g}%"
