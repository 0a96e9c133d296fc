"""The picture of an encoding network: a card for each node, laid out like the structure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from recnet.encoding.unfold import FRONTIER, STRUCTURE, Arc, Place, Vertex
from recnet.views.drawing import marks, nodes
from recnet.views.drawing.cards import FONT, Card, line_up
from recnet.views.drawing.layers import Layers
from recnet.views.drawing.svg import Canvas, bezier, group, line, paint, shift_markup, text_width
from recnet.views.parts import spans_structure
from recnet.views.unfolded import Unfolded
from recnet_dsl.network.network import Edge

_ABOVE, _BELOW = -1, 1
_SHIFT = 13
_MOST_LABELLED = 150
_WHOLE = "whole structure"

Port = tuple[Vertex, int]
"""A side of a vertex."""


class Drawing:
    """The layout of an encoding network. An arc between cards uses the sides that face each other.

    An arc from the frontier, or with an end outside a part, is a short stub on the side where that end would
    be. The variables per structure have a card past the first row. An arc that spans the structure would
    cross all the rest, so it is a stub at each end, which it shares with the other copies of its edge.
    """

    def __init__(self, unfolded: Unfolded) -> None:
        self.unfolded, self.network, self.arcs = unfolded, unfolded.graph.network, unfolded.graph.arcs
        self.canvas = Canvas()
        self.frame = nodes.Frame(sideways=self.network.signature.structures.kind == "sequences")
        self.rows = nodes.rows_of(unfolded.skeleton)
        self.ties = {edge: number for number, edge in enumerate(self.network.edges)}
        self.users: dict[Port, list[int]] = defaultdict(list)
        self.spanning = {edge for edge in self.network.edges if spans_structure(edge, self.network)}
        self.stubs: dict[tuple[Edge, Vertex], int] = {}
        """The first arc of each edge that spans the structure, at each of its ends."""
        for number, arc in enumerate(self.arcs):
            for port in self._ports(arc):
                if (
                    arc.edge not in self.spanning
                    or self.stubs.setdefault((arc.edge, port[0]), number) == number
                ):
                    self.users[port].append(number)
        self.cards = self._cards()
        pairs = [self._pair(arc) for arc in self.arcs if self._is_between(arc)]
        linked = [arc for arc in self.arcs if arc.shift.steps and arc.edge not in self.spanning]
        is_chain = self.frame.sideways and all(a.source[0] == a.target[0] for a in linked)
        spacing = complex(26, 64 if is_chain else 110 if self.frame.sideways else 84)
        spacing += 16j * bool(self.spanning)
        sizes = {node: card.size for node, card in self.cards.items() if isinstance(node, int)}
        self.layers = Layers(
            sizes, self.rows, nodes.links_of(unfolded.skeleton), Counter(pairs), spacing, clear=13
        )
        if self.frame.sideways:
            self.layers.align()
        self.centres: dict[Place, complex] = {node: self.layers.centres[node] for node in sizes}
        if STRUCTURE in self.cards:
            first = [at.real for node, at in self.layers.centres.items() if self.rows[node] == 0]
            self.centres[STRUCTURE] = complex(
                sum(first) / max(len(first), 1), -70 - self.cards[STRUCTURE].size.imag / 2
            )
        self.points = dict(self._spread())
        self.labelled: list[tuple[complex, float]] = []

    def draw(self) -> str:
        canvas, looks = self.canvas, marks.ties(self.network)
        squares: dict[Vertex, list[str]] = defaultdict(list)
        routes = [self._route(number, arc) for number, arc in enumerate(self.arcs)]
        is_sparse = sum(map(self._is_between, self.arcs)) <= _MOST_LABELLED
        edges = []
        for arc, route in zip(self.arcs, routes, strict=True):
            colour, dashes = looks[self.ties[arc.edge]]
            points, kind = self.frame.points(route), "edge"
            if arc.edge in self.spanning:
                drawn = [
                    *self._stub(arc, arc.source, colour, dashes),
                    *self._stub(arc, arc.target, colour, dashes),
                ]
            elif arc.source[1] == FRONTIER:
                squares[arc.source].append(marks.frontier(canvas, points[0]))
                drawn = [canvas.curve(points, colour, width=1.1, dashes=dashes)]
            elif self._is_cut(arc):
                drawn, kind = [canvas.curve(points, colour, dashes=nodes.CUT_DASHES)], "edge rn-cut"
            else:
                drawn = [canvas.curve(points, colour, dashes=dashes)]
                if is_sparse and arc.shift.steps:
                    drawn.append(self._label(arc, points))
            (source, start), (target, end) = arc.source, arc.target
            title = f"{source}[{start}] -> {target}[{end}] : {arc.shift}"
            ends = {"source": source, "source_node": start, "target": target, "target_node": end}
            edges.append(group(kind, title, drawn, edge=self.ties[arc.edge], shift=arc.shift, **ends))

        parts = [*map(self._card, self.cards), *edges, *self._cut_names(routes), *self._vertices()]
        for (name, _), drawn in squares.items():
            parts.append(
                group("vertex rn-frontier", f"{name}[frontier]", drawn, variable=name, node=FRONTIER)
            )
        keys = marks.shape_keys(canvas, self.network)
        keys += [marks.key(canvas, "frontier", partial(marks.frontier, canvas))] * bool(squares)
        keys += [marks.key(canvas, "rings of one colour are joined", partial(marks.ring, canvas))] * bool(
            self.stubs
        )
        keys += [nodes.cut_key(canvas)] * bool(self.unfolded.cut)
        keys.append(
            marks.note(canvas, "Edges of one colour are tied:" if self.rows else "The structure is empty.")
        )
        parts.append(marks.legend(canvas, keys, marks.edge_keys(canvas, self.network)))
        return canvas.finish("encoding", f"The encoding network of {self.network.signature.name}", parts)

    def _is_cut(self, arc: Arc) -> bool:
        return any(node != FRONTIER and node not in self.cards for _, node in (arc.source, arc.target))

    def _is_between(self, arc: Arc) -> bool:
        linked = bool(arc.shift.steps) and arc.edge not in self.spanning
        return linked and arc.source[1] in self.rows and arc.target[1] in self.rows

    def _pair(self, arc: Arc) -> tuple[int, int]:
        upper, lower = sorted((int(arc.source[1]), int(arc.target[1])), key=self.rows.__getitem__)
        return upper, lower

    def _ports(self, arc: Arc) -> list[Port]:
        """The ports of the arc's ends that are drawn.

        An arc without a shift stays in its card, and has none.
        """
        if arc.edge in self.spanning:
            return [(vertex, _towards_structure(vertex)) for vertex in (arc.source, arc.target)]
        if not arc.shift.steps:
            return []
        if self._is_between(arc):
            fall = self.rows[int(arc.target[1])] - self.rows[int(arc.source[1])]
            return [
                (arc.source, _BELOW if fall > 0 else _ABOVE),
                (arc.target, _BELOW if fall < 0 else _ABOVE),
            ]
        if arc.target[1] in self.rows:
            return [(arc.target, _BELOW if arc.shift.steps[0].to == "child" else _ABOVE)]
        return [(arc.source, _ABOVE if arc.shift.steps[-1].to == "child" else _BELOW)]

    def _cards(self) -> dict[Place, Card]:
        order, present = line_up(self.network), set(self.unfolded.graph.vertices)
        skips = [
            abs(order.index(e.target) - order.index(e.source))
            for e in self.network.edges
            if not e.shift.steps and e not in self.spanning
        ]
        arch = _arch(max(skips, default=1))
        cards: dict[Place, Card] = {}
        # The steps of a sequence get equal cards, so that their vertices line up.
        busiest = dict.fromkeys(order, 0)
        for ((name, _), _), numbers in self.users.items():
            busiest[name] = max(busiest[name], len(numbers))
        captions: dict[Place, complex] = {
            node: nodes.caption_size(node, self.unfolded.labels[node])
            for node in self.unfolded.skeleton.nodes
        }
        if any(variable.per_structure for variable in self.network.variables.values()):
            captions[STRUCTURE] = complex(text_width(_WHOLE, 12), 14)
        for node, caption in captions.items():
            ports = {
                name: busiest[name]
                if self.frame.sideways
                else max(len(self.users.get(((name, node), side), ())) for side in (_ABOVE, _BELOW))
                for name in order
                if (name, node) in present
            }
            cards[node] = Card(self.frame, caption, ports, arch)
        return cards

    def _centre(self, vertex: Vertex) -> complex:
        name, node = vertex
        return self.centres[node] + self.cards[node].offsets[name]

    def _size(self, vertex: Vertex) -> complex:
        return self.cards[vertex[1]].sizes[vertex[0]]

    def _spread(self) -> Iterator[tuple[tuple[int, Vertex], complex]]:
        """Yield the point where each arc meets a vertex.

        The points of one side are ordered as the arcs' other ends are, and those of stubs by position.
        """
        for (vertex, side), numbers in self.users.items():
            paths = {n: self._path(self.arcs[n], vertex) for n in numbers}
            order = sorted(numbers, key=paths.__getitem__)
            others = {
                n: self.arcs[n].source if self.arcs[n].target == vertex else self.arcs[n].target
                for n in order
            }
            routed = [n for n in order if self._is_between(self.arcs[n])]
            by_place = iter(sorted(routed, key=lambda n: self._heading(vertex, others[n])))
            order = [next(by_place) if self._is_between(self.arcs[n]) else n for n in order]
            size = self._size(vertex)
            step = min(11, (size.real - 10) / len(order))
            radius = 0 if self.network.variables[vertex[0]].role == "input" else min(size.real, size.imag) / 2
            for place, number in enumerate(order):
                x = step * (place - (len(order) - 1) / 2)
                past = max(abs(x) - (size.real / 2 - radius), 0)
                y = size.imag / 2 - radius + math.sqrt(max(radius**2 - past**2, 0))
                yield (number, vertex), self._centre(vertex) + complex(x, side * y)

    def _heading(self, vertex: Vertex, other: Vertex) -> float:
        return self.layers.heading(int(vertex[1]), int(other[1]), self._centre(other).real)

    @staticmethod
    def _path(arc: Arc, vertex: Vertex) -> list[int]:
        steps = arc.shift.steps if arc.target == vertex else arc.shift.steps[::-1]
        return [step.position if isinstance(step.position, int) else 0 for step in steps]

    def _route(self, number: int, arc: Arc) -> list[complex]:
        if arc.edge in self.spanning:
            return []
        if not arc.shift.steps:
            return self._inner(arc)
        if self._is_between(arc):
            start, end = self.points[number, arc.source], self.points[number, arc.target]
            return self.layers.route(int(arc.source[1]), start, int(arc.target[1]), end)
        ((vertex, side),) = self._ports(arc)
        near, centre = self.points[number, vertex], self._centre(vertex)
        reach = self.cards[vertex[1]].size.imag / 2 + (9 if arc.source[1] == FRONTIER else 24)
        far = complex(near.real, centre.imag + side * reach)
        return line(far, near) if vertex == arc.target else line(near, far)

    def _stub(self, arc: Arc, vertex: Vertex, colour: str, dashes: str | None) -> list[str]:
        """One end of an arc that spans the structure: a short line between the vertex and a ring."""
        near, side = self.points[self.stubs[arc.edge, vertex], vertex], _towards_structure(vertex)
        far = complex(
            near.real, self._centre(vertex).imag + side * (self.cards[vertex[1]].size.imag / 2 + 17)
        )
        edge = far - 3.5j * side
        route = line(edge, near) if vertex == arc.target else line(near, edge)
        curve = self.canvas.curve(self.frame.points(route), colour, width=1.3, dashes=dashes)
        return [curve, marks.ring(self.canvas, self.frame.point(far), colour)]

    def _inner(self, arc: Arc) -> list[complex]:
        """Route an arc within a card: straight to a neighbour, or in an arch over the vertices between."""
        names = self.cards[arc.target[1]].names
        skip = names.index(arc.target[0]) - names.index(arc.source[0])
        way = 1 if skip > 0 else -1
        start, end, first, last = (f(v) for f in (self._centre, self._size) for v in (arc.source, arc.target))
        if abs(skip) == 1:
            return line(start + way * first.real / 2, end - way * last.real / 2)
        side = _ABOVE if names.index(arc.source[0]) % 2 == 0 else _BELOW
        tallest = max(size.imag for size in self.cards[arc.target[1]].sizes.values())
        level = 1j * (start.imag + side * (tallest / 2 + 1.45 * _arch(abs(skip)) + 2))
        start += complex(way * (first.real / 2 - 7), side * (first.imag / 2 - 2))
        end += complex(-way * (last.real / 2 - 7), side * (last.imag / 2 - 2))
        return [start, start.real + way * 12 + level, end.real - way * 12 + level, end]

    def _label(self, arc: Arc, points: Sequence[complex]) -> str:
        """The arc's label, placed clear of the labels so far.

        Without room there is none, and the colour must do.
        """
        width = shift_markup(arc.shift, _SHIFT)[1]
        bends = [points[start : start + 4] for start in range(3, len(points) - 3, 6)] or [points]
        for share in 0.5, 0.36, 0.64, 0.25, 0.75:
            for bend in bends:
                at = bezier(bend, share)
                if all(
                    abs((at - p).real) > (width + w) / 2 + 3 or abs((at - p).imag) > _SHIFT + 4
                    for p, w in self.labelled
                ):
                    self.labelled.append((at, width))
                    return self.canvas.shift(at, arc.shift, _SHIFT, "ink")
        return ""

    def _cut_names(self, routes: Sequence[Sequence[complex]]) -> Iterator[str]:
        """Yield labels for the nodes that the cut arcs lead to, one for each side of a card."""
        found: dict[tuple[object, int], list[tuple[object, complex]]] = defaultdict(list)
        for arc, route in zip(self.arcs, routes, strict=True):
            if self._is_cut(arc):
                ((vertex, side),) = self._ports(arc)
                far = (arc.source[1], route[0]) if vertex == arc.target else (arc.target[1], route[-1])
                found[vertex[1], side].append(far)
        for (_, side), stubs in found.items():
            name = nodes.beyond([node for node, _ in stubs])
            past = 4 + (text_width(name, 10) / 2 if self.frame.sideways else 4)
            at = sum(point for _, point in stubs) / len(stubs) + 1j * side * past
            yield self.canvas.text(self.frame.point(at), name, 10, "faint")

    def _card(self, node: Place) -> str:
        card, middle = self.cards[node], self.centres[node]
        centre, look = self.frame.point(middle), paint(fill="card", stroke="line")
        if not isinstance(node, int):
            size = self.frame.size(card.size)
            box = self.canvas.box(centre, size, 10, class_="rn-shape", stroke_dasharray="5 3", **look)
            words = self.canvas.text(self.frame.point(middle + card.caption), _WHOLE, 12)
            return group("node", f"[{node}]", [box, words], node=node, x=centre.real, y=centre.imag)
        label = self.unfolded.labels[node]
        box = self.canvas.box(centre, self.frame.size(card.size), 10, class_="rn-shape", **look)
        drawn = [box, *nodes.caption(self.canvas, self.frame.point(middle + card.caption), node, label)]
        return group("node", f"[{node}] {label}", drawn, node=node, x=centre.real, y=centre.imag)

    def _vertices(self) -> Iterator[str]:
        for name, node in self.unfolded.graph.vertices:
            if node != FRONTIER:
                at, size = (
                    self.frame.point(self._centre((name, node))),
                    self.frame.size(self._size((name, node))),
                )
                drawn = marks.vertex(self.canvas, self.network.variables[name], at, size, FONT)
                yield group(
                    "vertex", f"{name}[{node}]", drawn, variable=name, node=node, x=at.real, y=at.imag
                )


def _towards_structure(vertex: Vertex) -> int:
    """The side of a node's vertex that faces the structure's card, or the side of that which faces back."""
    return _BELOW if vertex[1] == STRUCTURE else _ABOVE


def _arch(skip: int) -> float:
    """How far an arc between vertices `skip` places apart rises over the line."""
    return 0 if skip < 2 else min(2 + 3 * skip, 20)
