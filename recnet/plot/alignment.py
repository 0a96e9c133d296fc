"""The figure of a pair with the attention of its target to its source."""

import numpy as np

from recnet._support.arguments import ArgumentError, listing, whole_number
from recnet.model import Model
from recnet.plot import style
from recnet.plot.style import Axes
from recnet.plot.subjects import require_model, require_one
from recnet.structures import Structures
from recnet.views.attention import attentions, weighed
from recnet.views.unfolded import shortened, unfold_for_view

CELL, LONGEST = 0.24, 24
"""The inches of a cell in a new figure, and the letters of a label."""


def attention(
    model: Model,
    data: Structures,
    state: str | None = None,
    *,
    head: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the weights of an `attend` over `source`, with a row for each node of one pair's target.

    `state` names the variable whose equation attends. Without `head`, the weights are the mean of the heads.
    """
    require_model(model)
    if not (found := attentions(model.network)):
        raise ArgumentError("this plot shows a target's `attend` over `source`, and the model has none")
    chosen = [at for at, each in enumerate(found) if state is None or state in each.readers]
    if len(chosen) != 1:
        names = listing([each.name for each in found])
        raise ArgumentError(
            f"`state` must name a variable with one `attend`, and is {state!r}: there are {names}"
        )
    require_one(data, "pair")
    pair = unfold_for_view(model.network, data)
    shown = weighed(model, data, pair.generated)[chosen[0]]
    if (weights := shown.weights) is None:
        raise ArgumentError(f"the weights of `{shown.name}` depend on a hidden variable or on another link")
    if head is not None and whole_number("head", head, least=0) >= len(weights):
        raise ArgumentError(f"`{shown.name}` has the heads 0 to {len(weights) - 1}, and so no head {head}")
    rows, columns = pair.generated, pair.given
    table = (weights.mean(axis=0) if head is None else weights[head])[np.subtract(rows, len(columns))]
    ax = style.axes(ax, (2.8 + CELL * len(columns), 1.4 + CELL * len(rows)), x="source", y="target")
    image = ax.imshow(table, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    labels = [shortened(label, LONGEST) or str(node) for node, label in enumerate(pair.labels)]
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(columns, labels[: len(columns)], **slanted, **style.LITERAL)
    ax.set_yticks(range(len(rows)), [labels[node] for node in rows], **style.LITERAL)
    ax.figure.colorbar(image, ax=ax, shrink=0.7).set_label(f"attention of {shown.name}", **style.LITERAL)
    return ax
