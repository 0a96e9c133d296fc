"""An order of a connected graph's nodes that comes from the graph, and not from how they were numbered.

It is colour refinement, splitting by the smaller parts as Hopcroft's algorithm does, so it takes O(m log n).
Where nodes stay alike, one is singled out and refinement goes on. Which one makes no difference if a symmetry
swaps them. That is so in every tree, and fails only in some highly regular graphs.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

Neighbours = Sequence[Sequence[tuple[int, int, int]]]
"""For each node, an entry per edge: the node at its other end, its colour and its row."""


def ranked(neighbours: Neighbours, colours: Sequence[int]) -> list[int]:
    """The nodes by falling degree, then by colour, then by their surroundings."""
    keys = [(-len(edges), colour) for edges, colour in zip(neighbours, colours, strict=True)]
    partition = _Partition(neighbours, keys)
    cell = 0
    while len(partition.cells) < len(keys):
        if len(partition.cells[cell]) > 1:
            partition.single_out(cell)
        else:
            cell += 1
    return sorted(range(len(keys)), key=lambda node: (keys[node], partition.cell_of[node]))


class _Partition:
    """Cells of nodes that nothing has told apart. A cell's number never depends on a node's."""

    def __init__(self, neighbours: Neighbours, keys: Sequence[tuple[int, int]]) -> None:
        self.neighbours = neighbours
        self.cells: list[set[int]] = []
        self.cell_of = [0] * len(keys)
        alike = defaultdict(list)
        for node, key in enumerate(keys):
            alike[key].append(node)
        self._refine([self._add(alike[key]) for key in sorted(alike)])

    def single_out(self, cell: int) -> None:
        self._refine([self._add([self.cells[cell].pop()])])

    def _add(self, nodes: Iterable[int]) -> int:
        number = len(self.cells)
        self.cells.append(set(nodes))
        for node in self.cells[number]:
            self.cell_of[node] = number
        return number

    def _refine(self, stack: list[int]) -> None:
        waiting = set(stack)
        while stack and len(self.cells) < len(self.cell_of):
            waiting.remove(splitter := stack.pop())
            for cell, groups in self._groups(splitter):
                parts = self._split(cell, groups)
                parts.remove(cell if cell in waiting else max(parts, key=lambda part: len(self.cells[part])))
                stack += parts
                waiting.update(parts)

    def _groups(self, splitter: int) -> list[tuple[int, list[list[int]]]]:
        """For each cell with an edge to the splitter, its nodes that have one, grouped by those edges."""
        seen = defaultdict(list)
        for node in self.cells[splitter]:
            for other, colour, _ in self.neighbours[node]:
                if len(self.cells[self.cell_of[other]]) > 1:
                    seen[other].append(colour)
        found: dict[int, dict[tuple[int, ...], list[int]]] = defaultdict(dict)
        for node, colours in seen.items():
            found[self.cell_of[node]].setdefault(tuple(sorted(colours)), []).append(node)
        return [(cell, [found[cell][key] for key in sorted(found[cell])]) for cell in sorted(found)]

    def _split(self, cell: int, groups: list[list[int]]) -> list[int]:
        if sum(map(len, groups)) == len(self.cells[cell]):
            groups.remove(max(groups, key=len))
        for group in groups:
            self.cells[cell].difference_update(group)
        return [cell, *map(self._add, groups)]
