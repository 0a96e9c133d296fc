"""What `recnet inspect` prints: a recursive network, or its encoding network over one structure."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from recnet.encoding.sides import check_data
from recnet.errors import RecnetError
from recnet.structures import Structures
from recnet.views import as_dot, as_json, as_text, pictures
from recnet.views.unfolded import Unfolded, drawn_size, size_of, unfold_for_view
from recnet_dsl import Network, limits

if TYPE_CHECKING:
    from recnet.views.costs import Batch

__all__ = ["FORMATS", "render"]

FORMATS = ("text", "json", "dot", "svg")


def render(
    network: Network,
    structure: Structures | None = None,
    format: str = "text",
    *,
    data_set: Structures | None = None,
    batch: Batch | None = None,
) -> str:
    """Return `network`, or its encoding network over `structure`, as text that ends with a line break.

    Only the skeleton of `structure` must fit the model: its attributes serve as labels, and may be missing.
    With the `data_set` that it is from, text and JSON also say how much of that can be shared. The costs that
    they show are those of `batch`.
    """
    if format not in FORMATS:
        raise RecnetError(f"there is no format `{format}`; the formats are {', '.join(FORMATS)}")
    if structure is None:
        if format == "text":
            return as_text.recursive(network, batch)
        if format == "json":
            return as_json.recursive(network, batch)
        return as_dot.recursive(network) if format == "dot" else pictures.recursive(network)
    if (
        format == "text"
        and len(structure) == 1
        and drawn_size(network, size_of(network, structure)) > limits.drawing_vertices
    ):
        check_data(network.signature, structure)
        return as_text.summary(network, structure, data_set, batch)
    return render_unfolded(replace(unfold_for_view(network, structure), data_set=data_set), format, batch)


def render_unfolded(unfolded: Unfolded, format: str, batch: Batch | None = None) -> str:
    """An encoding network, or a part of one, in one of `FORMATS`."""
    if format == "text":
        return as_text.encoding(unfolded, batch)
    if format == "json":
        return as_json.encoding(unfolded, batch)
    return as_dot.encoding(unfolded) if format == "dot" else pictures.encoding(unfolded)
