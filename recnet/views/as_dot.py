"""Networks in Graphviz's language. Vertices are numbered, so a user's text appears only in labels."""

import colorsys
import re
from graphlib import TopologicalSorter

from recnet.encoding.unfold import FRONTIER, STRUCTURE, Vertex, node_of
from recnet.views.parts import spans_structure
from recnet.views.spelling import notes_on
from recnet.views.unfolded import Unfolded, printable, wrapped
from recnet_dsl import Network, limits
from recnet_dsl.declarations import Variable

_SHAPES = {"input": "box", "state": "ellipse", "output": "hexagon"}
_FILLS = {"input": "#e8f0fa", "state": "#ffffff", "output": "#fdf0d5"}
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_SQUARE = 'label="", shape=square, width=0.08, height=0.08, fillcolor=white'
_CUT = 'shape=plaintext, style="", fontcolor="#555555"'
_LEGEND = "Edges of one colour are tied. A small square is the frontier."
_STYLE = [
    '  graph [fontname="Helvetica"];',
    '  node [fontname="Helvetica", fontsize=12, style=filled, width=0.5, height=0.3, margin="0.06,0.03"];',
    '  edge [fontname="Helvetica", fontsize=10, arrowsize=0.7];',
]


def recursive(network: Network) -> str:
    """The recursive network in DOT. Its edges have the colours of their copies in an encoding network."""
    limits.check("drawing_vertices", len(network.variables), "the recursive network")
    ids = {name: f"v{number}" for number, name in enumerate(network.variables)}
    # Tall vertices keep their loops apart.
    lines = ["  nodesep=0.6; node [width=0.9, height=0.9];"]
    for name, variable in network.variables.items():
        notes = notes_on(variable, network)
        note = f", xlabel={_quoted(', '.join(notes))}" * bool(notes)
        lines.append(f"  {ids[name]} [{_look(variable)}{note}];")
    for number, edge in enumerate(network.edges):
        words = ["start"] * edge.start + [str(edge.shift)] * bool(edge.shift.steps)
        words += ["(neighbors)"] * edge.shift.over_neighbors
        label = f", label={_quoted(' '.join(['', *words, '']))}" if words else ""
        lines.append(f"  {ids[edge.source]} -> {ids[edge.target]} [{_paint(number)}{label}];")
    return _graph(network, lines)


def encoding(unfolded: Unfolded) -> str:
    """The encoding network in DOT: a box for each node, wave above wave, with the supersource on top.

    With rounds, on graphs or in a generator, the boxes stand side by side, and each vertex lies above all
    that it reads. Each edge from the frontier starts at a small square of its own, since one vertex would
    tangle them all.
    """
    graph, network, skeleton = unfolded.graph, unfolded.graph.network, unfolded.skeleton
    upward = {step.to for edge in network.edges for step in edge.shift.steps} - {"node"} != {"parent"}
    by_rounds = bool(network.starts) or unfolded.over_graphs or bool(unfolded.turns)
    if by_rounds:
        rows, upward = {vertex: 0 for vertex in graph.vertices if vertex[1] != FRONTIER}, True
    else:
        rows = _rows(unfolded, skeleton.heights if upward else skeleton.depths)
    ends = (end for arc in graph.arcs for end in (arc.source, arc.target))
    outside = dict.fromkeys(end for end in ends if end not in rows and end[1] != FRONTIER)
    ids = {vertex: f"v{number}" for number, vertex in enumerate(rows)}
    ties = {edge: number for number, edge in enumerate(network.edges)}
    boxes: dict[object, list[str]] = {node: [] for node in skeleton.nodes}
    for name, place in ids:
        look = _look(network.variables[name], str(unfolded.copies.of(place)))
        boxes.setdefault(node_of(place), []).append(f"    {ids[name, place]} [{look}];")

    ids |= {vertex: f"c{number}" for number, vertex in enumerate(outside)}
    edges = [f"  {ids[end]} [{_CUT}, label={_quoted(unfolded.copies.name(end))}];" for end in outside]
    for number, arc in enumerate(graph.arcs):
        paint, shift = _paint(ties[arc.edge]), _quoted(str(arc.shift))
        if arc.source[1] == FRONTIER:
            source, look = f"f{number}", f"style=dashed, penwidth=0.6, arrowsize=0.5, tooltip={shift}"
            tooltip = _quoted(f"{arc.source[0]} frontier")
            boxes[node_of(arc.target[1])].append(f"    {source} [{_SQUARE}, {paint}, tooltip={tooltip}];")
        elif by_rounds:
            # Between boxes that stand side by side, Graphviz fails on labels and on `constraint=false`.
            source, look = ids[arc.source], f"tooltip={shift}"
            look += ", style=dotted" * (arc.source in outside or arc.target in outside)
            look += ", penwidth=0.5" * spans_structure(arc.edge, network)
        elif spans_structure(arc.edge, network):
            # Only a read of all the nodes has to set the structure's box apart from them.
            holds = network.variables[arc.target[0]].role == "output" and arc.target[1] == STRUCTURE
            source, look = ids[arc.source], f"penwidth=0.5, constraint={str(holds).lower()}"
        elif arc.source in outside or arc.target in outside:
            source, look = ids[arc.source], f"style=dotted, label={shift}"
        else:
            climb = rows[arc.target] - rows[arc.source]
            source, look = ids[arc.source], f"minlen={climb}" if climb > 0 else "constraint=false"
            look += f", label={shift}" if arc.shift.steps else ", weight=10"
        look += ", arrowhead=empty" * arc.feedback
        edges.append(f"  {source} -> {ids[arc.target]} [{paint}, {look}];")

    lines = ["  nodesep=0.12; ranksep=0.4; newrank=true;" if by_rounds else "  nodesep=0.12; ranksep=0.2;"]
    frame = f'labelloc={"b" if upward else "t"}; style=rounded; color="#999999";'
    for index in skeleton.nodes:
        side = ("target " if index in unfolded.turns else "source ") * unfolded.is_pair
        caption = "\\n".join(map(_escaped, wrapped(f"{side}[{index}] {unfolded.labels[index]}".rstrip(), 80)))
        label = f"    label={_pieces(caption)}; {frame}"
        lines += [f"  subgraph cluster_{index} {{", label, *boxes[index], "  }"]
    if STRUCTURE in boxes:
        label = f'    label="{STRUCTURE}"; style="rounded,dashed"; color="#999999";'
        lines += [f"  subgraph cluster_{STRUCTURE} {{", label, *boxes[STRUCTURE], "  }"]
    legend = _LEGEND + " A dotted edge is cut." * bool(outside)
    legend += " An open arrow reads the round before." * any(arc.feedback for arc in graph.arcs)
    return _graph(network, [*lines, *edges, f"  label={_quoted(legend)}; fontsize=11;"], upward=upward)


def _rows(unfolded: Unfolded, waves: list[int]) -> dict[Vertex, int]:
    """The row of the drawing for each vertex, so that the boxes of one wave stand clear of the next."""
    network = unfolded.graph.network
    level = dict.fromkeys(network.variables, 0)
    inner = [edge for edge in network.edges if not edge.shift.steps and not spans_structure(edge, network)]
    sources = {name: [e.source for e in inner if e.target == name] for name in level}
    for name in TopologicalSorter(sources).static_order():
        level[name] = max((level[source] + 1 for source in sources[name]), default=0)
    box = 1 + max((level[name] for name in level if not network.variables[name].by_structure), default=0)
    return {
        (name, place): (waves[node] * box if isinstance(node, int) else 0) + level[name]
        for name, place in unfolded.graph.vertices
        if (node := node_of(place)) != FRONTIER
    }


def _graph(network: Network, lines: list[str], *, upward: bool = True) -> str:
    head = [f"digraph {_quoted(network.signature.name)} {{", f"  rankdir={'BT' if upward else 'TB'};"]
    return "\n".join([*head, *_STYLE, *lines, "}", ""])


def _look(variable: Variable, copy: str = "") -> str:
    fill = "#dddddd" if variable.hidden else _FILLS[variable.role]
    label = _pieces("\\n".join(map(_escaped, filter(None, [variable.name, copy]))))
    return f'label={label}, shape={_SHAPES[variable.role]}, fillcolor="{fill}"'


def _paint(number: int) -> str:
    """The colour of edge `number` of the recursive network."""
    if number < len(_COLOURS):
        colour = _COLOURS[number]
    else:
        # Steps of the golden angle keep any number of hues apart.
        colour = "#" + "".join(
            f"{round(255 * c):02x}" for c in colorsys.hsv_to_rgb(number * 0.381966 % 1, 0.8, 0.6)
        )
    return f'color="{colour}", fontcolor="{colour}"'


def _quoted(text: str) -> str:
    return _pieces(_escaped(text))


def _pieces(escaped: str) -> str:
    """Escaped text as a sum of quoted strings, since Graphviz reads at most 16 KB in one."""
    return " + ".join(f'"{piece}"' for piece in re.findall(r"(?:\\.|.){1,2000}", escaped) or [""])


def _escaped(text: str) -> str:
    """Escape text for a quoted label, where Graphviz expands both backslash escapes and HTML entities."""
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
