"""Boxes in rows, and smooth routes between them. Graphviz orders each row and spaces it.

Positions are in a frame of their own: x runs along a row, and y from row to row.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from recnet.views.drawing import graphviz
from recnet.views.drawing.svg import line

_STRAND = 7
# Graphviz takes minutes over many more lanes. The longest routes then pass behind the boxes.
_MOST_LANES = 1500
_MANY = 300
# Graphviz refuses to set neighbours more than 65,535 points apart, so it works on a smaller copy.
_WIDEST = 4000

Pair = tuple[int, int]


class Layers:
    """A layout of boxes in rows.

    `links` run from a box to one in a later row, in the order in which they should lie.

    `strands` counts the routes between two boxes, which get a lane through each row that they cross.
    A route runs straight for `clear` points below a row. The `leftmost` routes leave a box before its links.
    """

    def __init__(
        self,
        sizes: Mapping[int, complex],
        rows: Mapping[int, int],
        links: Sequence[Pair],
        strands: Mapping[Pair, int],
        spacing: complex,
        clear: float = 0,
        leftmost: Sequence[Pair] = (),
    ) -> None:
        self._clear = clear
        self.sizes, self.rows, self._strands = sizes, rows, strands
        self._taken: dict[Pair, int] = defaultdict(int)
        self._heights = [0.0] * (max(rows.values(), default=-1) + 1)
        for box, row in rows.items():
            self._heights[row] = max(self._heights[row], sizes[box].imag)
        self._tops = [0.0]
        for height in self._heights:
            self._tops.append(self._tops[-1] + height + spacing.imag)
        self._lanes = self._choose_lanes([*links, *strands])
        self._x = self._place(links, leftmost, spacing.real)
        self.centres = {
            box: complex(self._x[f"b{box}"], self._tops[row] + self._heights[row] / 2)
            for box, row in rows.items()
        }

    def align(self) -> None:
        """Align the boxes at one edge, and put the lanes past their far ends. Each row must have one box."""
        widest = max((size.real for size in self.sizes.values()), default=0)
        self.centres = {box: complex(self.sizes[box].real / 2, at.imag) for box, at in self.centres.items()}
        ends: list[int] = []
        for (first, last), lanes in sorted(self._lanes.items(), key=lambda item: self.rows[item[0][0]]):
            if lanes:
                track = next((at for at, end in enumerate(ends) if end <= self.rows[first] + 1), len(ends))
                ends[track : track + 1] = [self.rows[last]]
                self._x |= dict.fromkeys(lanes, widest + 14 * (track + 1))

    def heading(self, source: int, target: int, x: float) -> float:
        """The x of the first stop of a route from `source` to the point of `target` at `x`."""
        if lanes := self._lanes.get((source, target)) or self._lanes.get((target, source), [])[::-1]:
            return self._x[lanes[0]]
        return x

    def route(self, source: int, start: complex, target: int, end: complex) -> list[complex]:
        """A spline from a point of one box to a point of another. It bends only between rows."""
        if self.rows[source] > self.rows[target]:
            return self.route(target, end, source, start)[::-1]
        first, last, pair = self.rows[source], self.rows[target], (source, target)
        if first == last:
            rise = 1j * (self._tops[first] - min(16 + abs(end - start) / 8, 44))
            return [start, start.real + rise, end.real + rise, end]
        offset = _STRAND * (self._taken[pair] - (self._strands.get(pair, 1) - 1) / 2)
        self._taken[pair] += 1
        stops = [(start.real, first)]
        stops += [
            (self._x[lane] + offset, row) for row, lane in enumerate(self._lanes.get(pair, ()), first + 1)
        ]
        points = [start]
        for (x, row), (next_x, next_row) in pairwise([*stops, (end.real, last)]):
            leave, enter = (
                complex(x, self._tops[row] + self._heights[row]),
                complex(next_x, self._tops[next_row]),
            )
            leave += 1j * self._clear
            bend = 0.5j * (enter - leave).imag
            points += [*line(points[-1], leave)[1:], leave + bend, enter - bend, enter]
        return points + line(points[-1], end)[1:]

    def _choose_lanes(self, pairs: Sequence[Pair]) -> dict[Pair, list[str]]:
        lanes, count = {}, 0
        for pair in sorted(dict.fromkeys(pairs), key=lambda pair: self.rows[pair[1]] - self.rows[pair[0]]):
            crossed = self.rows[pair[1]] - self.rows[pair[0]] - 1
            if crossed < 0 or (crossed and count + crossed > _MOST_LANES):
                continue
            lanes[pair] = [f"l{count + step}" for step in range(crossed)]
            count += crossed
        return lanes

    def _place(self, links: Sequence[Pair], leftmost: Sequence[Pair], gap: float) -> dict[str, float]:
        widths = {f"b{box}": size.real for box, size in self.sizes.items()}
        for pair, lanes in self._lanes.items():
            widths |= dict.fromkeys(lanes, _STRAND * (self._strands.get(pair, 1) - 1) + 1.0)
        scale = max(1, max(widths.values(), default=0) / _WIDEST)
        statements = [f"splines=none; nodesep={gap / scale / graphviz.INCH:.4f};"]
        if len(widths) > _MANY:
            statements.append("nslimit=0.5; mclimit=0.05;")
        statements += [f"{name} [{graphviz.sized(width / scale, 10)}];" for name, width in widths.items()]

        is_link = dict.fromkeys(links)
        first = dict.fromkeys(pair for pair in leftmost if pair not in is_link)
        for pair in first | is_link | dict.fromkeys(self._lanes):
            if pair in self._lanes:
                chain = [f"b{pair[0]}", *self._lanes[pair], f"b{pair[1]}"]
                statements.append(f"{' -> '.join(chain)} [weight={4 if pair in is_link else 1}];")
        if not all(pair in self._lanes for pair in is_link) or len(is_link) != len(self.sizes) - 1:
            statements += self._spine()
        if len({child for _, child in is_link}) == len(is_link):
            # Where no box is shared, nothing is gained by swapping two children.
            statements.insert(0, "ordering=out;")
        places = {o["name"]: o["pos"] for o in graphviz.lay_out(statements).get("objects", ()) if "pos" in o}
        return {name: graphviz.point(places[name]).real * scale for name in widths}

    def _spine(self) -> list[str]:
        """A chain of points, one in each row, which holds every box in its row however it is linked."""
        members: list[list[str]] = [[] for _ in self._heights]
        for box, row in self.rows.items():
            members[row].append(f"b{box}")
        statements = [f"s{row} [width=0.01, height=0.01];" for row in range(len(members))]
        statements += [f"s{row - 1} -> s{row} [weight=0];" for row in range(1, len(members))]
        return statements + [
            f"{{rank=same; s{row}; {'; '.join(names)}}}" for row, names in enumerate(members)
        ]
