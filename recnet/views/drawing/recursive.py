"""The picture of a recursive network."""

from recnet.views.drawing import graphviz, loops, marks
from recnet.views.drawing.cards import line_up
from recnet.views.drawing.svg import Canvas, bezier, group, line, paint, shift_markup, text_width
from recnet.views.spelling import edge_text, every_node, notes_on, type_text
from recnet_dsl import Network
from recnet_dsl.network.network import Edge

_FONT, _NOTE, _SHIFT, _STATE = 15, 11.5, 17, 52
_START, _LINE = "start", 13


def draw(network: Network) -> str:
    """The picture, with inputs at the bottom and outputs on top. An edge without a label has the shift 1."""
    canvas, sizes = Canvas(), {name: marks.vertex_size(name, _FONT) for name in network.variables}
    for name, variable in network.variables.items():
        if variable.role == "state":
            sizes[name] = complex(max(sizes[name].real, _STATE), _STATE)
        if notes := notes_on(variable, network):
            width = max(sizes[name].real, *(text_width(note, _NOTE) + 36 for note in notes))
            sizes[name] = complex(width, _STATE + _LINE * (len(notes) - 1))
    centres, routes = _lay_out(network, sizes)

    parts = []
    for number, (edge, (colour, dashes)) in enumerate(zip(network.edges, marks.ties(network), strict=True)):
        points, label = routes[number]
        drawn = [canvas.curve(points, colour, width=1.8, dashes=dashes)]
        if edge.start:
            left = label - _label_width(edge) / 2
            room = text_width(_START, _NOTE)
            drawn.append(canvas.box(left + room / 2, complex(room + 4, 15), 4, **paint(fill="paper")))
            drawn.append(canvas.text(left, _START, _NOTE, "faint", start=True))
            label += (room + 6) / 2
        if edge.shift.steps:
            drawn.append(canvas.shift(label, edge.shift, _SHIFT, "ink", every_node(network)))
        ends = {"source": edge.source, "target": edge.target}
        parts.append(group("edge", edge_text(edge), drawn, edge=number, shift=edge.shift, **ends))
    for name, variable in network.variables.items():
        at, title = centres[name], f"{variable.role} {name} : {type_text(variable)}"
        drawn = marks.vertex(canvas, variable, at, sizes[name], _FONT)
        if notes := notes_on(variable, network):
            title, top = " ".join([title, *notes]), at - 0.5j * _LINE * len(notes)
            drawn[1:] = [canvas.text(top, name, _FONT)]
            drawn += [
                f"<g>{canvas.text(top + 1j * (16 + _LINE * row), note, _NOTE, 'faint')}</g>"
                for row, note in enumerate(notes)
            ]
        parts.append(group("vertex", title, drawn, variable=name, x=at.real, y=at.imag))
    parts.append(marks.legend(canvas, marks.shape_keys(canvas, network)))
    return canvas.finish("recursive", f"The recursive network of {network.signature.name}", parts)


def _label_width(edge: Edge) -> float:
    start = text_width(_START, _NOTE) + 6 * bool(edge.shift.steps) if edge.start else 0
    return start + (shift_markup(edge.shift, _SHIFT)[1] if edge.shift.steps or not edge.start else 0)


def _lay_out(
    network: Network, sizes: dict[str, complex]
) -> tuple[dict[str, complex], dict[int, loops.Petal]]:
    """Each variable's centre, and each edge's spline and label."""
    ids = {name: place for place, name in enumerate(line_up(network))}
    widths = list(map(_label_width, network.edges))
    own: dict[str, list[int]] = {}
    statements = ["rankdir=BT; nodesep=0.3; ranksep=0.3; nslimit=20; edge [arrowsize=0.7];"]
    for name, variable in network.variables.items():
        outline = "ellipse" if variable.role == "state" else "box"
        statements.append(
            f"{ids[name]} [shape={outline}, {graphviz.sized(sizes[name].real, sizes[name].imag)}];"
        )
    for number, edge in enumerate(network.edges):
        source, target = ids[edge.source], ids[edge.target]
        look = (
            _blank(complex(widths[number] + 14, _SHIFT + 6)) if edge.shift.steps or edge.start else "weight=4"
        )
        if source == target:
            own.setdefault(edge.source, []).append(number)
        elif source < target:
            statements.append(f"{source} -> {target} [id={number}, {look}];")
        else:
            statements.append(f"{target} -> {source} [id={number}, dir=back, {look}];")
    for name, numbers in own.items():
        statements.append(f"{ids[name]} -> {ids[name]} [{_blank(loops.room([widths[n] for n in numbers]))}];")

    layout = graphviz.lay_out(statements)
    places = {int(placed["name"]): graphviz.point(placed["pos"]) for placed in layout.get("objects", ())}
    centres = {name: places[place] for name, place in ids.items()}
    routes = {}
    for placed in layout.get("edges", ()):
        if placed.get("id"):
            tip, *points = map(graphviz.point, placed["pos"].split())
            points = points[::-1] if placed["pos"].startswith("s") else points
            label = graphviz.point(placed["lp"]) if "lp" in placed else tip
            routes[int(placed["id"])] = points + line(points[-1], tip)[1:], label

    others = [
        at + side * sizes[name].real / 2
        for name, at in centres.items()
        for side in (-1, 1)
        if name not in own
    ]
    others += centres.values()
    for points, label in routes.values():
        pieces = (points[start : start + 4] for start in range(0, len(points) - 1, 3))
        others += [label, *(bezier(piece, step / 6) for piece in pieces for step in range(6))]
    for name, numbers in own.items():
        fan = loops.petals(centres[name], sizes[name], [widths[n] for n in numbers], others)
        routes |= zip(numbers, fan, strict=True)
        others += [label for _, label in fan]
    return centres, routes


def _blank(size: complex) -> str:
    """A label that only keeps room. Graphviz takes no larger one."""
    room = f'width="{min(size.real, 60000):.0f}" height="{min(size.imag, 60000):.0f}"'
    return f'label=<<table border="0" fixedsize="true" {room}><tr><td></td></tr></table>>'
