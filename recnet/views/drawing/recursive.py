"""The picture of a recursive network."""

import cmath
import math

from recnet.views.drawing import graphviz, marks
from recnet.views.drawing.svg import Sheet, group, line, shift_markup
from recnet.views.spelling import type_text
from recnet_dsl import Network

_FONT, _SHIFT = 15, 17


def draw(network: Network) -> str:
    """Inputs at the bottom and outputs on top. An edge without a label has the shift 1."""
    sheet, ids = Sheet(), {name: f"v{number}" for number, name in enumerate(network.variables)}
    sizes = {}
    loops: dict[str, list[int]] = {name: [] for name in ids}
    for number, edge in enumerate(network.edges):
        if edge.source == edge.target:
            loops[edge.source].append(number)
    statements = ["rankdir=BT; nodesep=0.3; ranksep=0.3; nslimit=20; edge [arrowsize=0.7];"]
    for name, variable in network.variables.items():
        sizes[name] = marks.vertex_size(name, _FONT)
        if variable.role == "state":
            sizes[name] = complex(max(sizes[name].real, 52), 52)
        if loops[name]:
            # Graphviz nests loops over each other's labels, so it only keeps room for them.
            widest = max(shift_markup(network.edges[number].shift, _SHIFT)[1] for number in loops[name])
            reach = _reach(len(loops[name]))
            room = _room(reach + widest, 2 * (reach + 26) * math.sin(_fan(len(loops[name]))) + _SHIFT)
            statements.append(f"{ids[name]} -> {ids[name]} [{room}];")
        outline = {"input": "box", "state": "ellipse", "output": "box"}[variable.role]
        statements.append(f"{ids[name]} [shape={outline}, {graphviz.sized(sizes[name].real, sizes[name].imag)}];")
    for number, edge in enumerate(network.edges):
        if edge.source != edge.target:
            look = _room(shift_markup(edge.shift, _SHIFT)[1] + 14, _SHIFT + 6) if edge.shift.steps else "weight=4"
            statements.append(f"{ids[edge.source]} -> {ids[edge.target]} [id={number}, {look}];")
    layout = graphviz.lay_out(statements)
    centres = {placed["name"]: graphviz.point(placed["pos"]) for placed in layout.get("objects", ())}
    routes = {int(placed["id"]): placed for placed in layout.get("edges", ()) if placed.get("id")}

    parts = []
    for number, (edge, (colour, dashes)) in enumerate(zip(network.edges, marks.ties(network), strict=True)):
        if number in routes:
            tip, *points = map(graphviz.point, routes[number]["pos"].split())
            points, label = points + line(points[-1], tip)[1:], graphviz.point(routes[number].get("lp", "0,0"))
        else:
            own = loops[edge.source]
            points, label = _petal(centres[ids[edge.source]], sizes[edge.source], own.index(number), len(own))
            label += shift_markup(edge.shift, _SHIFT)[1] / 2
        drawn = [sheet.curve(points, colour, width=1.8, dashes=dashes)]
        if edge.shift.steps:
            drawn.append(sheet.shift(label, edge.shift, _SHIFT, "ink"))
        title = f"{edge.source} -> {edge.target} : {edge.shift}"
        parts.append(group("edge", title, drawn, edge=number, shift=edge.shift, source=edge.source, target=edge.target))
    for name, variable in network.variables.items():
        at, title = centres[ids[name]], f"{variable.role} {name} : {type_text(variable)}"
        drawn = marks.vertex(sheet, variable, at, sizes[name], _FONT)
        parts.append(group("vertex", title, drawn, variable=name, x=at.real, y=at.imag))
    parts.append(marks.legend(sheet, marks.shape_keys(sheet, network)))
    return sheet.finish("recursive", f"The recursive network of {network.signature.name}", parts)


def _room(width: float, height: float) -> str:
    """An empty label."""
    size = f'width="{min(width, 60000):.0f}" height="{min(height, 60000):.0f}"'
    return f'label=<<table border="0" fixedsize="true" {size}><tr><td></td></tr></table>>'


def _fan(count: int) -> float:
    """The angle from the middle of `count` loops to the outermost."""
    return min(0.4 * (count - 1), 0.95)


def _reach(count: int) -> float:
    return max(32, 11 * count - 10)


def _petal(centre: complex, size: complex, place: int, count: int) -> tuple[list[complex], complex]:
    """One of the loops that fan out from the right end of a state, and where its label starts."""
    radius, apart = size.imag / 2, 2 * _fan(count) / (count - 1) if count > 1 else 1
    hub, way = centre + size.real / 2 - radius, cmath.rect(1, place * apart - _fan(count))
    turn, far = cmath.rect(1, min(apart * 0.3, 0.3)), radius + _reach(count) * 1.45
    points = [radius * turn, far * turn**1.5, far / turn**1.5, radius / turn]
    return [hub + way * point for point in points], hub + way * (radius + _reach(count) + 5) + 3
