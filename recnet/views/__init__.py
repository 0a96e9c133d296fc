"""What `recnet inspect` prints: a recursive network, or its encoding network over one structure."""

from dataclasses import replace

from recnet.encoding.binding import check_class
from recnet.errors import RecnetError
from recnet.structures import Structures
from recnet.views import as_dot, as_json, as_text
from recnet.views.unfolded import unfold_for_view, vertex_count
from recnet_dsl import Network, limits

__all__ = ["FORMATS", "render"]

_WRITERS = {
    "text": (as_text.recursive, as_text.encoding),
    "json": (as_json.recursive, as_json.encoding),
    "dot": (as_dot.recursive, as_dot.encoding),
}
FORMATS = tuple(_WRITERS)


def render(
    network: Network,
    structure: Structures | None = None,
    format: str = "text",
    *,
    data_set: Structures | None = None,
) -> str:
    """`network`, or its encoding network over `structure`, as text that ends with a line break.

    Only the skeleton of `structure` must fit the model: its attributes serve as labels, and may be missing.
    With the `data_set` that it is from, text and JSON also say how much of that can be shared.
    """
    if format not in _WRITERS:
        raise RecnetError(f"there is no format `{format}`; the formats are {', '.join(FORMATS)}")
    recursive, encoding = _WRITERS[format]
    if structure is None:
        return recursive(network)
    if (
        format == "text"
        and len(structure) == 1
        and vertex_count(network, structure) > limits.drawing_vertices
    ):
        check_class(network.signature.structures, network.signature.needs_supersource, structure)
        return as_text.summary(network, structure, data_set)
    return encoding(replace(unfold_for_view(network, structure), data_set=data_set))
