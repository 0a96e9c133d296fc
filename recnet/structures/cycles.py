"""This module breaks the cycles of a directed graph."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from recnet.errors import DataError

Children = Sequence[Sequence[int | None]]

COUNT = "back_edges"


def back_edges(children: Children) -> Iterator[tuple[list[int], int]]:
    """Yield each back edge of a depth-first search, as the current path and the edge's position at the path's
    last node.

    The search starts at the nodes without parents, then at any not yet reached, and takes all in their order.
    The path changes as the search goes on.
    """
    nodes = range(len(children))
    has_parent = set(chain.from_iterable(children))
    reached, left = bytearray(len(nodes)), bytearray(len(nodes))
    for start in chain((node for node in nodes if node not in has_parent), nodes):
        if reached[start]:
            continue
        reached[start] = True
        path, ahead = [start], [enumerate(children[start])]
        while path:
            for place, child in ahead[-1]:
                if child is None or left[child]:
                    continue
                if reached[child]:
                    yield path, place
                    continue
                reached[child] = True
                path.append(child)
                ahead.append(enumerate(children[child]))
                break
            else:
                left[path.pop()] = True
                ahead.pop()


def break_cycles(record: dict[str, Any], placed: Sequence[bool]) -> None:
    """Remove a record's back edges, and count them. They leave empty positions at the `placed` nodes."""
    children = record["children"]
    removed: dict[int, set[int]] = {}
    for path, place in back_edges(children):
        removed.setdefault(path[-1], set()).add(place)
    earlier = record["nodes"].get(COUNT, [None] * len(children))
    if not all(count is None or isinstance(count, int) for count in earlier):
        raise DataError(
            f"the nodes have an attribute `{COUNT}` that is no count; `break_cycles` needs the name"
        )
    record["nodes"][COUNT] = [(count or 0) + len(removed.get(node, ())) for node, count in enumerate(earlier)]
    for rows in (children, *record["links"].values()):
        for node, places in removed.items():
            rows[node] = [
                None if place in places else entry
                for place, entry in enumerate(rows[node])
                if placed[node] or place not in places
            ]
