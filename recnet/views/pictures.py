"""Pictures, each as the text of an `<svg>` element. They need Graphviz's `dot`, or raise `GraphvizError`.

Pages may rely on this markup. It has no ids, scripts or style sheets, so pictures can share a page.

    svg.rn-picture    also .rn-recursive, .rn-structure, .rn-encoding or .rn-junction
    g.rn-vertex       data-variable; in an encoding network also data-node: a number, `frontier`
                      or `structure`; and data-copy, such as `to 5, round 1`, if it has a link or a round
    g.rn-edge         data-edge (its index in `network.edges`), data-shift, data-source, data-target;
                      in an encoding network also data-source-node and data-target-node, and
                      data-source-copy and data-target-copy where its ends have them
    g.rn-node         data-node: a node of the structure, or its card in an encoding network, where the
                      card of the variables per structure has `structure`
    g.rn-link         data-parent, data-child, data-position
    g.rn-legend       holds a group for each entry
    g.rn-key          data-edge: an edge in the legend
    g.rn-clique       data-clique, data-members (such as `X[0] X[2]`)
    g.rn-separator    data-parent, data-child (cliques), data-members
    .rn-cut           a link or an edge that leaves the part that is drawn
    .rn-shape         the outline of a vertex, a node or a clique

There is one group for each vertex and each arc: that of a frontier vertex holds all its small squares. Nodes
and other vertices give their centres in data-x and data-y.

Each colour is a CSS variable with a default: `--rn-` and then paper, ink, faint, line, card, input,
state, hidden, output, or tie-0 to tie-9.
"""

from recnet.encoding.skeleton import Skeleton
from recnet.errors import DataError
from recnet.structures import Structures
from recnet.views.cliques import junction_tree
from recnet.views.drawing import nodes
from recnet.views.drawing.encoding import Drawing
from recnet.views.drawing.graphviz import GraphvizError
from recnet.views.drawing.junction import draw as draw_junction
from recnet.views.drawing.recursive import draw as draw_recursive
from recnet.views.unfolded import DRAW_A_PART, Unfolded, labels_of
from recnet_dsl import Network, limits

__all__ = ["GraphvizError", "encoding", "junction", "recursive", "structure", "structure_alone"]


def recursive(network: Network) -> str:
    """The variables, and the edges with their shifts, coloured as in an encoding network."""
    limits.check("drawing_vertices", len(network.variables), "the recursive network")
    return draw_recursive(network)


def structure(unfolded: Unfolded) -> str:
    """The nodes with their labels and numbers, and the links with their positions."""
    is_sequence = unfolded.graph.network.signature.structures.kind == "sequences"
    return nodes.draw(unfolded.skeleton, unfolded.labels, unfolded.cut, sequence=is_sequence)


def structure_alone(one: Structures) -> str:
    """The picture of a structure, with no model to choose among its attributes."""
    if len(one) != 1:
        raise DataError(f"a picture shows one structure, but the data has {len(one)}: pass `data[i]`")
    count = int(one.offsets[-1])
    limits.check("drawing_vertices", count, "the structure", hint=DRAW_A_PART)
    is_sequence = count > 1 and one.acyclic and len(one.children) == count - 1 == one.heights.max()
    return nodes.draw(Skeleton(one, 0, None), labels_of(one), (), sequence=is_sequence)


def encoding(unfolded: Unfolded) -> str:
    """A card of vertices for each node, with an arc for each copy of an edge."""
    return Drawing(unfolded).draw()


def junction(unfolded: Unfolded) -> str | None:
    """The cliques of the hidden categoricals at nodes and their separators, or None if there are none."""
    tree = junction_tree(unfolded)
    return None if tree is None else draw_junction(unfolded, tree)
