"""Pictures, each as the text of an `<svg>` element. They need Graphviz's `dot`, or raise `GraphvizError`.

Pages may rely on this markup. It has no ids, scripts or style sheets, so pictures can share a page.

    svg.rn-picture    also .rn-recursive, .rn-structure, .rn-encoding or .rn-junction; and .rn-pair
    g.rn-vertex       data-variable; in an encoding network also data-node: a number, `frontier`
                      or `structure`; and data-copy, such as `to 5, round 1`, if it has a link or a round
    g.rn-edge         data-edge (its index in `network.edges`), data-shift, data-source, data-target;
                      in an encoding network also data-source-node and data-target-node, and
                      data-source-copy and data-target-copy where its ends have them
    g.rn-node         data-node: a node of the structure, or its card in an encoding network, where the
                      card of the variables per structure has `structure`
    g.rn-link         data-parent, data-child, data-position
    g.rn-attention    data-node, data-read: a line from a node of a pair's target to one of its source
    g.rn-weight       the same, as a cell of a table, with data-weight and the table's name in data-of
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
from recnet.model import Model
from recnet.structures import Structures
from recnet.structures.pairs import are_pairs
from recnet.structures.structures import store_of
from recnet.views.attention import attentions, weighed
from recnet.views.cliques import junction_tree
from recnet.views.drawing import nodes, pair
from recnet.views.drawing.encoding import Drawing
from recnet.views.drawing.graphviz import GraphvizError
from recnet.views.drawing.junction import draw as draw_junction
from recnet.views.drawing.recursive import draw as draw_recursive
from recnet.views.unfolded import DRAW_A_PART, Unfolded, labels_of, labels_of_pair
from recnet_dsl import Network, limits

__all__ = ["GraphvizError", "encoding", "junction", "recursive", "structure", "structure_alone"]


def recursive(network: Network) -> str:
    """The variables, and the edges with their shifts, coloured as in an encoding network."""
    limits.check("drawing_vertices", len(network.variables), "the recursive network")
    return draw_recursive(network)


def structure(unfolded: Unfolded, model: Model | None = None) -> str:
    """The nodes with their labels and numbers, and the links with their positions.

    A pair also has the attention of its target to its source, with the weights that a `model` gives it.
    """
    is_sequence = unfolded.kind == "sequences"
    if unfolded.is_pair:
        network, whole = unfolded.graph.network, unfolded.structure
        found = attentions(network) if model is None else weighed(model, whole, unfolded.generated)
        is_sequence |= _is_chain(whole.sources)
        return pair.draw(unfolded.skeleton, unfolded.labels, found, unfolded.cut, sequence=is_sequence)
    return nodes.draw(unfolded.skeleton, unfolded.labels, unfolded.cut, sequence=is_sequence)


def structure_alone(one: Structures) -> str:
    """The picture of a structure, with no model to choose among its attributes."""
    if len(one) != 1:
        raise DataError(f"a picture shows one structure, but the data has {len(one)}: pass `data[i]`")
    count = int(one.offsets[-1])
    limits.check("drawing_vertices", count, "the structure", hint=DRAW_A_PART)
    if are_pairs(store_of(one)):
        labels, is_sequence = labels_of_pair(one), _is_chain(one.sources)
        return pair.draw(Skeleton(one, 0, None, paired=True), labels, (), (), sequence=is_sequence)
    return nodes.draw(Skeleton(one, 0, None), labels_of(one), (), sequence=_is_chain(one))


def _is_chain(one: Structures) -> bool:
    count = int(one.offsets[-1])
    return bool(count > 1 and one.acyclic and len(one.children) == count - 1 == one.heights.max())


def encoding(unfolded: Unfolded) -> str:
    """A card of vertices for each node, with an arc for each copy of an edge."""
    return Drawing(unfolded).draw()


def junction(unfolded: Unfolded) -> str | None:
    """The cliques of the hidden categoricals at nodes and their separators, or None if there are none."""
    tree = junction_tree(unfolded)
    return None if tree is None else draw_junction(unfolded, tree)
