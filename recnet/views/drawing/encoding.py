"""The picture of an encoding network: a card for each node, laid out like the structure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from recnet.encoding.reads import on_links
from recnet.encoding.unfold import FRONTIER, STRUCTURE, Arc, Vertex, node_of
from recnet.views.drawing import marks, nodes
from recnet.views.drawing.cards import FONT, Card, line_up
from recnet.views.drawing.layers import Layers
from recnet.views.drawing.svg import Canvas, bezier, group, line, paint, shift_markup, text_width
from recnet.views.parts import spans_structure
from recnet.views.unfolded import Unfolded
from recnet_dsl.network.network import Edge

_ABOVE, _BELOW = -1, 1
_SHIFT = 13
_LOOP = 3
"""An arc from a vertex to itself rises as high as one that joins two so many places apart."""
_MOST_LABELLED = 150
_WHOLE = "whole structure"

Port = tuple[Vertex, int]
"""A side of a vertex."""
Tip = tuple[int, int]
"""An end of an arc: the arc's number, and 0 for its source or 1 for its target."""


class Drawing:
    """The layout of an encoding network. An arc between cards uses the sides that face each other.

    An arc from the frontier, or with an end outside a part, is a short stub on the side where that end would
    be. The variables per structure have a card past the first row. An arc that spans the structure would
    cross all the rest, so it is a stub at each end, which it shares with the other copies of its edge.

    A state has a vertex in its node's card for each round, and for each end of a link if it is per link.
    """

    def __init__(self, unfolded: Unfolded) -> None:
        self.unfolded, self.network, self.arcs = unfolded, unfolded.graph.network, unfolded.graph.arcs
        self.canvas = Canvas()
        self.frame = nodes.Frame(sideways=unfolded.kind == "sequences" and not unfolded.is_pair)
        self.rows = nodes.rows_of(unfolded.skeleton)
        self.ties = {edge: number for number, edge in enumerate(self.network.edges)}
        self.users: dict[Port, list[Tip]] = defaultdict(list)
        self.spanning = {edge for edge in self.network.edges if spans_structure(edge, self.network)}
        self.stubs: dict[tuple[Edge, Vertex, int], int] = {}
        """The first arc of each edge that spans the structure, at each of its ends."""
        for number, arc in enumerate(self.arcs):
            for end, port in self._ports(arc).items():
                if (
                    arc.edge not in self.spanning
                    or self.stubs.setdefault((arc.edge, port[0], end), number) == number
                ):
                    self.users[port].append((number, end))
        self.cards = self._cards()
        pairs = [self._pair(arc) for arc in self.arcs if self._is_between(arc)]
        linked = [arc for arc in self.arcs if arc.shift.steps and arc.edge not in self.spanning]
        is_chain = self.frame.sideways and all(a.source[0] == a.target[0] for a in linked)
        spacing = complex(26, 64 if is_chain else 110 if self.frame.sideways else 84)
        spacing += 16j * bool(self.spanning)
        sizes = {node: card.size for node, card in self.cards.items() if isinstance(node, int)}
        # What a generator made before a node lies to its left.
        earlier = [a for a in linked if self._is_between(a) and any(step.sideways for step in a.shift.steps)]
        leftmost = [self._pair(arc) for arc in earlier if self._pair(arc)[0] == _node(arc.target)]
        links = nodes.links_of(unfolded.skeleton, self.rows)
        self.layers = Layers(sizes, self.rows, links, Counter(pairs), spacing, 13, leftmost)
        if self.frame.sideways:
            self.layers.align()
        self.centres: dict[int | str, complex] = {node: self.layers.centres[node] for node in sizes}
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
                    *self._stub(arc, 0, colour, dashes),
                    *self._stub(arc, 1, colour, dashes),
                ]
            elif arc.source[1] == FRONTIER:
                squares[arc.source].append(marks.frontier(canvas, points[0]))
                drawn = [canvas.curve(points, colour, width=1.1, dashes=dashes)]
            elif self._is_cut(arc):
                drawn, kind = [canvas.curve(points, colour, dashes=nodes.CUT_DASHES)], "edge rn-cut"
            else:
                drawn = [canvas.curve(points, colour, dashes=dashes)]
                if is_sparse and arc.shift.steps and not _over_one_neighbor(arc):
                    drawn.append(self._label(arc, points))
            title = f"{' -> '.join(map(self.unfolded.copies.name, arc[:2]))} : {arc.shift}"
            title += ", for the start" * arc.start + ", from the round before" * arc.feedback
            ends: dict[str, object] = {}
            for word, vertex in (("source", arc.source), ("target", arc.target)):
                ends |= {word: vertex[0], f"{word}_node": _node(vertex), f"{word}_copy": self._copy(vertex)}
            edges.append(group(kind, title, drawn, edge=self.ties[arc.edge], shift=arc.shift, **ends))

        parts = [*map(self._card, self.cards), *edges, *self._cut_names(routes), *self._vertices()]
        parts += self._headings() if self.unfolded.is_pair else ()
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
        keys += [
            marks.key(canvas, words, partial(self._example, scripts))
            for scripts, words in self._scripts_used()
        ]
        keys.append(
            marks.note(canvas, "Edges of one colour are tied:" if self.rows else "The structure is empty.")
        )
        parts.append(marks.legend(canvas, keys, marks.edge_keys(canvas, self.network)))
        return canvas.finish("encoding", f"The encoding network of {self.network.signature.name}", parts)

    def _copy(self, vertex: Vertex) -> str | None:
        return str(self.unfolded.copies.of(vertex[1])) or None

    def _scripts(self, vertex: Vertex) -> tuple[str, str]:
        """The words at the foot of a vertex's name and at its head: its link, and the rounds before it."""
        copy, cycle = self.unfolded.copies.of(vertex[1]), self.network.rounds_of.get(vertex[0])
        if cycle is None:
            return copy.way, ""
        if count := self.unfolded.rounds(vertex[0]):
            return copy.way, f"({count if copy.round is None else copy.round})"
        return copy.way, "(*)"

    def _scripts_used(self) -> Iterator[tuple[tuple[str, str], str]]:
        """Yield an example of each kind of script in the picture, with its meaning."""
        rounds = [self.unfolded.rounds(name) for name in self.network.starts]
        if any(rounds):
            yield ("", "(1)"), "after so many rounds"
        if not all(rounds):
            yield ("", "(*)"), "one vertex for all rounds"
        if any(map(on_links, self.network.variables.values())):
            yield ("to", ""), "on the link to or from that node"

    def _example(self, scripts: tuple[str, str], at: complex) -> str:
        return self.canvas.scripted(at, "x", *scripts, FONT)

    def _is_cut(self, arc: Arc) -> bool:
        return any(
            _node(end) != FRONTIER and _node(end) not in self.cards for end in (arc.source, arc.target)
        )

    def _is_between(self, arc: Arc) -> bool:
        linked = bool(arc.shift.steps) and arc.edge not in self.spanning
        return linked and _node(arc.source) in self.rows and _node(arc.target) in self.rows

    def _pair(self, arc: Arc) -> tuple[int, int]:
        upper, lower = sorted((_number(arc.source), _number(arc.target)), key=self.rows.__getitem__)
        return upper, lower

    def _ports(self, arc: Arc) -> dict[int, Port]:
        """The ports of the arc's ends that are drawn, under 0 for its source and 1 for its target.

        An arc without a shift stays in its card, and has none.
        """
        if arc.edge in self.spanning:
            return {end: (vertex, _towards_structure(vertex)) for end, vertex in enumerate(arc[:2])}
        if _stays(arc):
            return {}
        if self._is_between(arc):
            fall = self.rows[_number(arc.target)] - self.rows[_number(arc.source)]
            return {
                0: (arc.source, _BELOW if fall > 0 else _ABOVE),
                1: (arc.target, _BELOW if fall < 0 else _ABOVE),
            }
        if _node(arc.target) in self.rows:
            is_below = not arc.shift.steps or arc.shift.steps[0].to == "child"
            return {1: (arc.target, _BELOW if is_below else _ABOVE)}
        return {0: (arc.source, _ABOVE if arc.shift.steps[-1].to == "child" else _BELOW)}

    def _cards(self) -> dict[int | str, Card]:
        order, own = line_up(self.network), self.unfolded.by_node()
        if not self.network.starts:
            own = {node: sorted(found, key=lambda v: order.index(v[0])) for node, found in own.items()}
        places = {vertex: place for found in own.values() for place, vertex in enumerate(found)}
        skips = [
            abs(order.index(e.target) - order.index(e.source))
            for e in self.network.edges
            if not e.shift.steps and e not in self.spanning
        ]
        # Rounds and links put more vertices between two variables, and a state may read itself.
        inner = [arc for arc in self.arcs if _stays(arc) and arc.edge not in self.spanning]
        skips += [abs(places[arc.target] - places[arc.source]) or _LOOP for arc in inner]
        arch = _arch(max(skips, default=1))
        cards: dict[int | str, Card] = {}
        # The steps of a sequence get equal cards, so that their vertices line up.
        busiest = dict.fromkeys(order, 0)
        for ((name, _), _), numbers in self.users.items():
            busiest[name] = max(busiest[name], len(numbers))
        captions: dict[int | str, complex] = {
            node: nodes.caption_size(node, self.unfolded.labels[node])
            for node in self.unfolded.skeleton.nodes
        }
        if any(variable.per_structure for variable in self.network.variables.values()):
            captions[STRUCTURE] = complex(text_width(_WHOLE, 12), 14)
        for node, caption in captions.items():
            vertices = {}
            for vertex in own.get(node, ()):
                ports = max(len(self.users.get((vertex, side), ())) for side in (_ABOVE, _BELOW))
                size = marks.vertex_size(vertex[0], FONT, self._scripts(vertex))
                vertices[vertex] = size, busiest[vertex[0]] if self.frame.sideways else ports
            cards[node] = Card(self.frame, caption, vertices, arch)
        return cards

    def _centre(self, vertex: Vertex) -> complex:
        return self.centres[_node(vertex)] + self.cards[_node(vertex)].offsets[vertex]

    def _size(self, vertex: Vertex) -> complex:
        return self.cards[_node(vertex)].sizes[vertex]

    def _spread(self) -> Iterator[tuple[Tip, complex]]:
        """Yield the point where each arc meets a vertex.

        The points of one side are ordered as the arcs' other ends are, and those of stubs by position.
        """
        for (vertex, side), tips in self.users.items():
            order = sorted(tips, key=self._path)
            routed = [tip for tip in order if self._is_between(self.arcs[tip[0]])]
            by_place = iter(sorted(routed, key=self._heading))
            order = [next(by_place) if self._is_between(self.arcs[tip[0]]) else tip for tip in order]
            size = self._size(vertex)
            step = min(11, (size.real - 10) / len(order))
            radius = 0 if self.network.variables[vertex[0]].role == "input" else min(size.real, size.imag) / 2
            for place, tip in enumerate(order):
                x = step * (place - (len(order) - 1) / 2)
                past = max(abs(x) - (size.real / 2 - radius), 0)
                y = size.imag / 2 - radius + math.sqrt(max(radius**2 - past**2, 0))
                yield tip, self._centre(vertex) + complex(x, side * y)

    def _heading(self, tip: Tip) -> float:
        arc = self.arcs[tip[0]]
        vertex, other = (arc.target, arc.source) if tip[1] else (arc.source, arc.target)
        return self.layers.heading(_number(vertex), _number(other), self._centre(other).real)

    def _path(self, tip: Tip) -> list[int]:
        steps = self.arcs[tip[0]].shift.steps[:: 1 if tip[1] else -1]
        return [step.position if isinstance(step.position, int) else 0 for step in steps]

    def _route(self, number: int, arc: Arc) -> list[complex]:
        if arc.edge in self.spanning:
            return []
        if _stays(arc):
            return self._inner(arc)
        if self._is_between(arc):
            start, end = self.points[number, 0], self.points[number, 1]
            return self.layers.route(_number(arc.source), start, _number(arc.target), end)
        ((is_target, (vertex, side)),) = self._ports(arc).items()
        near, centre = self.points[number, is_target], self._centre(vertex)
        reach = self.cards[_node(vertex)].size.imag / 2 + (9 if arc.source[1] == FRONTIER else 24)
        far = complex(near.real, centre.imag + side * reach)
        return line(far, near) if is_target else line(near, far)

    def _stub(self, arc: Arc, end: int, colour: str, dashes: str | None) -> list[str]:
        """One end of an arc that spans the structure: a short line between the vertex and a ring."""
        vertex = arc[:2][end]
        near, side = self.points[self.stubs[arc.edge, vertex, end], end], _towards_structure(vertex)
        far = complex(
            near.real, self._centre(vertex).imag + side * (self.cards[_node(vertex)].size.imag / 2 + 17)
        )
        edge = far - 3.5j * side
        route = line(edge, near) if end else line(near, edge)
        curve = self.canvas.curve(self.frame.points(route), colour, width=1.3, dashes=dashes)
        return [curve, marks.ring(self.canvas, self.frame.point(far), colour)]

    def _inner(self, arc: Arc) -> list[complex]:
        """Route an arc within a card: straight to a neighbour, or in an arch over the vertices between."""
        card = self.cards[_node(arc.target)]
        skip = card.places[arc.target] - card.places[arc.source]
        way = 1 if skip > 0 else -1
        start, end, first, last = (f(v) for f in (self._centre, self._size) for v in (arc.source, arc.target))
        if abs(skip) == 1 and not arc.feedback:
            return line(start + way * first.real / 2, end - way * last.real / 2)
        side = _ABOVE if card.places[arc.source] % 2 == 0 else _BELOW
        tallest = max(size.imag for size in card.sizes.values())
        rise = _arch(abs(skip) if abs(skip) > 1 else _LOOP)
        level = 1j * (start.imag + side * (tallest / 2 + 1.45 * rise + 2))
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
                ((is_target, (vertex, side)),) = self._ports(arc).items()
                far = (_node(arc.source), route[0]) if is_target else (_node(arc.target), route[-1])
                found[_node(vertex), side].append(far)
        for (_, side), stubs in found.items():
            name = nodes.beyond([node for node, _ in stubs])
            past = 4 + (text_width(name, 10) / 2 if self.frame.sideways else 4)
            at = sum(point for _, point in stubs) / len(stubs) + 1j * side * past
            yield self.canvas.text(self.frame.point(at), name, 10, "faint")

    def _headings(self) -> Iterator[str]:
        """Yield the name of each side of a pair, over its highest card."""
        for words, own in (("Source", self.unfolded.given), ("Target", self.unfolded.generated)):
            if own:
                top = min(own, key=self.rows.__getitem__)
                corner = self.centres[top] - self.cards[top].size / 2
                yield self.canvas.text(corner + 4 - 36j, words, 15, "faint", start=True, bold=True)

    def _card(self, node: int | str) -> str:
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
        for vertex in self.unfolded.graph.vertices:
            if (node := _node(vertex)) != FRONTIER:
                at, size = self.frame.point(self._centre(vertex)), self.frame.size(self._size(vertex))
                variable, title = self.network.variables[vertex[0]], self.unfolded.copies.name(vertex)
                drawn = marks.vertex(self.canvas, variable, at, size, FONT, self._scripts(vertex))
                place = {"node": node, "copy": self._copy(vertex), "x": at.real, "y": at.imag}
                yield group("vertex", title, drawn, variable=variable.name, **place)


def _node(vertex: Vertex) -> int | str:
    return node_of(vertex[1])


def _number(vertex: Vertex) -> int:
    """The number of the node that a vertex is at."""
    return int(node_of(vertex[1]))


def _stays(arc: Arc) -> bool:
    """Whether the arc follows no link. A state per link, read at an empty position, is on the frontier."""
    return not arc.shift.steps and arc.source[1] != FRONTIER


def _over_one_neighbor(arc: Arc) -> bool:
    """Whether the arc only crosses a link of `neighbors`, so that a label would say no more than its ends."""
    return arc.edge.shift.over_neighbors and len(arc.shift.steps) == 1


def _towards_structure(vertex: Vertex) -> int:
    """The side of a node's vertex that faces the structure's card, or the side of that which faces back."""
    return _BELOW if _node(vertex) == STRUCTURE else _ABOVE


def _arch(skip: int) -> float:
    """How far an arc between vertices `skip` places apart rises over the line."""
    return 0 if skip < 2 else min(2 + 3 * skip, 20)
