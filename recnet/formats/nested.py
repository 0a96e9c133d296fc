"""The writers of nested text share these functions, which refuse what brackets cannot hold and walk trees."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recnet.errors import DataError
from recnet.structures.arrays import first
from recnet.structures.columns import Column, Lists, Reals, Vectors
from recnet.structures.numerals import NUMBER
from recnet.structures.pairs import CUT, LOG_PROBABILITY, cut_marks, has_sides
from recnet.structures.skeleton import NO_SOURCE, SEVERAL_SOURCES, Skeleton
from recnet.structures.store import LEVELS, Level, Store, locate


class CannotHold(DataError):
    """Data that a format has no way to write."""


def refuse(store: Store, format: str, what: str, level: Level, row: int, other_way: str = "") -> CannotHold:
    reason = f"the `{format}` format cannot hold {what}; write `jsonl`{other_way and f', or {other_way}'}"
    error = locate(store.skeleton, level, reason, row)
    return CannotHold(
        error.reason, file=error.file, line=error.line, structure=error.structure, node=error.node
    )


def refuse_cycles(store: Store, format: str) -> None:
    """Raise `CannotHold` if any structure has a cycle."""
    if cycle := store.skeleton.cycle():
        what = f"a structure in which {store.skeleton.describe_cycle(cycle)}"
        raise refuse(store, format, what, "nodes", cycle[0])


def check_trees(
    store: Store, format: str, held: Mapping[Level, Sequence[str]], *, forests: bool = False
) -> None:
    """Raise `CannotHold` unless the data is trees whose attributes are single values and among `held`.

    Generated trees may leave their log-probabilities behind, but none may lose the mark of being cut.
    """
    skeleton = store.skeleton
    if has_sides(store):
        raise refuse(store, format, "pairs", "graph", 0, "`pairs`")
    if CUT not in held.get("graph", ()) and (cut := cut_marks(store)) is not None:
        if (row := first(cut)) is not None:
            raise refuse(store, format, "a tree that was cut before it was whole", "graph", row)
        held = {**held, "graph": (*held.get("graph", ()), CUT, LOG_PROBABILITY)}
    refuse_cycles(store, format)
    if (row := first(skeleton.supersources == NO_SOURCE)) is not None:
        raise refuse(store, format, "an empty structure", "graph", row)
    if not forests and (row := first(skeleton.supersources == SEVERAL_SOURCES)) is not None:
        raise refuse(
            store, format, "a structure with several sources", "graph", row, "use `with_supersource`"
        )
    if (row := first(skeleton.indegrees > 1)) is not None:
        raise refuse(store, format, "a shared node", "nodes", row)
    if (row := first(skeleton.children < 0)) is not None:
        raise refuse(store, format, "an empty position", "links", row)
    for level in LEVELS:
        for name, column in store.columns(level).items():
            if name not in held.get(level, ()) and (row := first(column.present)) is not None:
                drop = f"drop it with `with_attributes({level}={{{name!r}: None}})`"
                raise refuse(store, format, f"the attribute `{name}`", level, row, drop)
            if isinstance(column, Lists | Vectors):
                lists = column.is_list if isinstance(column, Lists) else column.present
                if (row := first(lists)) is not None:
                    raise refuse(store, format, f"a list as the value of `{name}`", level, row)


def check_symbols(store: Store, format: str, graph: Sequence[str] = ()) -> None:
    """Raise `CannotHold` unless the data is trees with a `symbol` at each node, and no more than `graph`."""
    check_trees(store, format, {"nodes": ("symbol",), "graph": graph})
    if (node := first(~store.column_or_absent("nodes", "symbol").present)) is not None:
        raise refuse(store, format, "a node without a `symbol`", "nodes", node)


def as_read(column: Column) -> list[Any]:
    """The values, with a real as the text of its cell: `1.10` may be a code, which `1.1` is not."""
    values = column.tolist()
    if not isinstance(column, Reals) or column.cells is None:
        return values
    cells = (cell.decode() for cell in column.cells.tolist())
    return [
        cell if NUMBER.fullmatch(cell) and float(cell) == value else value
        for cell, value in zip(cells, values, strict=True)
    ]


def tokens(store: Store, level: Level, name: str, spell: Callable[[str], str]) -> list[str]:
    """An attribute's values as they are written. Only an absent one is empty."""
    categories = store.column_or_absent(level, name).categories()
    spelled = np.array([*map(spell, categories.vocabulary), ""], object)
    return list(spelled[categories.codes])


def walk(
    skeleton: Skeleton, openings: Sequence[str], separator: str, closings: Sequence[str] = ()
) -> Iterator[str]:
    """Each tree as text: a node's opening, and then any children, separated, with `)` and its closing."""
    offsets, children = skeleton.child_offsets.tolist(), skeleton.children.tolist()
    for root in skeleton.supersources.tolist():
        pieces = []
        ahead: list[int | str] = [root]
        while ahead:
            item = ahead.pop()
            if isinstance(item, str):
                pieces.append(item)
                continue
            pieces.append(openings[item])
            after = f"){closings[item]}" if closings else ")"
            for child in reversed(children[offsets[item] : offsets[item + 1]]):
                ahead += (after, child)
                after = separator
        yield "".join(pieces)
