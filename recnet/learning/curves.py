"""Learning curves, drawn by matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

from recnet._support.extras import require

_PANELS_ACROSS = 3
_MARKED_EPOCHS = 40


def learning_curves(
    objective: Sequence[float],
    validation: Sequence[Mapping[str, float]],
    best_epoch: int | None,
    *,
    managed: bool = True,
) -> Any:
    """A figure with a panel for each curve. One that is `managed` belongs to pyplot, which can show it."""
    curves = {"training objective": list(objective)}
    for name in validation[0] if validation else ():
        curves[f"validation {name}"] = [scores[name] for scores in validation]
    across = min(len(curves), _PANELS_ACROSS)
    down = -(-len(curves) // across)
    module = require(f"matplotlib.{'pyplot' if managed else 'figure'}", extra="plot", purpose="A plot")
    make = module.figure if managed else module.Figure
    figure = make(figsize=(0.6 + 3 * across, 2.6 * down), layout="constrained")
    for place, (title, values) in enumerate(curves.items()):
        axes = figure.add_subplot(down, across, place + 1)
        marker = "." if len(values) <= _MARKED_EPOCHS else ""
        axes.plot(range(1, len(values) + 1), values, marker=marker, color="C1" if place else "C0")
        if best_epoch and place:
            axes.axvline(best_epoch, color="grey", linestyle=":", label=f"kept: epoch {best_epoch}")
            axes.legend(frameon=False, fontsize="small")
        axes.set_title(title, fontsize="medium", parse_math=False)
        axes.set_xlabel("epoch")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=6)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
