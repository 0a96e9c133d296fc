"""The picture of a recursive network."""

from recnet.views.drawing import graphviz, marks
from recnet.views.drawing.svg import Sheet, group, line, shift_markup
from recnet.views.spelling import type_text
from recnet_dsl import Network

_FONT, _SHIFT = 15, 17


def draw(network: Network) -> str:
    """Inputs at the bottom and outputs on top. An edge without a label has the shift 1."""
    sheet, ids = Sheet(), {name: f"v{number}" for number, name in enumerate(network.variables)}
    sizes = {}
    statements = ["rankdir=BT; nodesep=0.3; ranksep=0.3; nslimit=20; edge [arrowsize=0.7];"]
    for name, variable in network.variables.items():
        loops = sum(edge.source == edge.target == name for edge in network.edges)
        sizes[name] = marks.vertex_size(name, _FONT)
        if variable.role == "state":
            # Each loop needs a length of the outline to itself.
            height = min(44 + 10 * loops, 90)
            sizes[name] = complex(max(sizes[name].real + 8, height), height)
        outline = {"input": "box", "state": "ellipse", "output": "box"}[variable.role]
        statements.append(f"{ids[name]} [shape={outline}, {graphviz.sized(sizes[name].real, sizes[name].imag)}];")
    for number, edge in enumerate(network.edges):
        room = f'width="{min(shift_markup(edge.shift, _SHIFT)[1] + 14, 60000):.0f}" height="{_SHIFT + 6}"'
        label = f'label=<<table border="0" fixedsize="true" {room}><tr><td></td></tr></table>>'
        look = label if edge.shift.steps else "weight=4"
        statements.append(f"{ids[edge.source]} -> {ids[edge.target]} [id={number}, {look}];")
    layout = graphviz.lay_out(statements)

    parts, looks = [], marks.ties(network)
    for placed in sorted(layout.get("edges", ()), key=lambda placed: int(placed["id"])):
        number = int(placed["id"])
        edge, (colour, dashes) = network.edges[number], looks[number]
        tip, *points = map(graphviz.point, placed["pos"].split())
        drawn = [sheet.curve(points + line(points[-1], tip)[1:], colour, width=1.8, dashes=dashes)]
        if edge.shift.steps:
            drawn.append(sheet.shift(graphviz.point(placed["lp"]), edge.shift, _SHIFT, "ink"))
        title = f"{edge.source} -> {edge.target} : {edge.shift}"
        parts.append(group("edge", title, drawn, edge=number, shift=edge.shift, source=edge.source, target=edge.target))
    centres = {placed["name"]: graphviz.point(placed["pos"]) for placed in layout.get("objects", ())}
    for name, variable in network.variables.items():
        at, title = centres[ids[name]], f"{variable.role} {name} : {type_text(variable)}"
        drawn = marks.vertex(sheet, variable, at, sizes[name], _FONT)
        parts.append(group("vertex", title, drawn, variable=name, x=at.real, y=at.imag))
    parts.append(marks.legend(sheet, marks.shape_keys(sheet, network)))
    return sheet.finish("recursive", f"The recursive network of {network.signature.name}", parts)
