"""A store is a skeleton with its attribute columns. Readers make one, and `Structures` holds one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from numpy.typing import NDArray

from recnet._support.read_only import read_only_view
from recnet.errors import DataError
from recnet.structures.arrays import Rows, owner
from recnet.structures.columns import Column, Text
from recnet.structures.packing import concatenate, is_series, pack
from recnet.structures.scalars import BadValue, quote
from recnet.structures.skeleton import Skeleton

Level = Literal["nodes", "graph", "links"]
LEVELS: tuple[Level, ...] = ("nodes", "graph", "links")
Columns = Mapping[str, Column]

_ROW = {"nodes": "node", "graph": "structure", "links": "link"}


class UnknownAttribute(DataError, KeyError):
    """An attribute does not exist. This is also a `KeyError`, which is what a mapping raises."""

    __str__ = Exception.__str__


class Attributes(Mapping[str, NDArray[Any]]):
    """The attributes of the nodes, the structures or the links, as a mapping from name to read-only array."""

    __slots__ = ("_columns", "_level", "_skeleton")

    def __init__(self, skeleton: Skeleton, level: Level, columns: Columns) -> None:
        self._skeleton, self._level, self._columns = skeleton, level, columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        return read_only_view(self.column(name).array)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{name}: {column.kind}" for name, column in self._columns.items()) + "}"

    def column(self, name: str) -> Column:
        """An attribute in its stored form."""
        if name not in self._columns:
            known = ", ".join(f"`{other}`" for other in self) or "none"
            raise UnknownAttribute(f"the {_ROW[self._level]}s have no attribute `{name}`; they have {known}")
        return self._columns[name]

    def error(self, reason: str, row: int) -> DataError:
        """An error at a row of these columns."""
        return locate(self._skeleton, self._level, reason, row)


@dataclass(frozen=True, eq=False)
class Store:
    """A skeleton and its columns, with a row per node, per structure, or per entry of `skeleton.children`."""

    skeleton: Skeleton
    nodes: Columns = field(default_factory=dict)
    graph: Columns = field(default_factory=dict)
    links: Columns = field(default_factory=dict)

    def __post_init__(self) -> None:
        for level in LEVELS:
            for name, column in self.columns(level).items():
                if len(column) != (rows := self.rows(level)):
                    counted = "entries in `children`" if level == "links" else f"{_ROW[level]}s"
                    raise self.skeleton.error(f"`{name}` has {len(column)} values for {rows} {counted}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.skeleton, self.nodes, self.graph, self.links)

    @classmethod
    def concat(cls, parts: Sequence["Store"]) -> Self:
        """Concatenate stores. A column that a part lacks is absent in that part."""
        levels = [
            {
                name: _concatenated(name, [part.column_or_absent(level, name) for part in parts])
                for name in dict.fromkeys(name for part in parts for name in part.columns(level))
            }
            for level in LEVELS
        ]
        return cls(Skeleton.concat([part.skeleton for part in parts]), *levels)

    def columns(self, level: Level) -> Columns:
        return self.nodes if level == "nodes" else self.graph if level == "graph" else self.links

    def rows(self, level: Level) -> int:
        if level == "graph":
            return len(self.skeleton)
        return self.skeleton.node_count if level == "nodes" else len(self.skeleton.children)

    def column_or_absent(self, level: Level, name: str) -> Column:
        columns = self.columns(level)
        return columns[name] if name in columns else Text.absent(self.rows(level))

    def take(self, structures: Rows) -> Self:
        skeleton, nodes, entries = self.skeleton.take(structures)
        # The lengths are right by construction, and checking them would cost as much as taking one tree.
        part = object.__new__(type(self))
        vars(part).update(
            skeleton=skeleton,
            nodes=take_all(self.nodes, nodes),
            graph=self.graph and take_all(self.graph, structures),
            links=self.links and take_all(self.links, entries),
        )
        return part

    def with_values(self, level: Level, values: object, packer: Callable[[Any], Column] = pack) -> Self:
        """A copy with columns set from a user's mapping of names to values.

        `None` for the values drops a column.
        """
        if values is None:
            return self
        if not hasattr(values, "items"):
            raise DataError(f"`{level}` must map attribute names to values, but is {quote(values)}")
        columns = dict(self.columns(level))
        for name, series in values.items():
            if not isinstance(name, str):
                raise DataError(f"an attribute's name must be text, but one is {quote(name)}")
            if series is None:
                columns.pop(name, None)
            elif isinstance(series, Column):
                columns[name] = series
            elif not is_series(series):
                raise DataError(
                    f"`{name}` must be a list with a value per {_ROW[level]}, but is {quote(series)}"
                )
            else:
                try:
                    columns[name] = packer(series)
                except BadValue as bad:
                    reason = f"in `{name}`, {bad.reason}"
                    if bad.row >= self.rows(level):
                        raise DataError(reason) from None
                    raise locate(self.skeleton, level, reason, bad.row) from None
        changes: dict[str, Any] = {level: columns}
        return replace(self, **changes)


def _concatenated(name: str, columns: Sequence[Column]) -> Column:
    try:
        return concatenate(columns)
    except BadValue as bad:
        raise DataError(f"the parts disagree in `{name}`: {bad.reason}") from None


def take_all(columns: Columns, rows: Rows) -> Columns:
    return {name: column.take(rows) for name, column in columns.items()}


def locate(skeleton: Skeleton, level: Level, reason: str, row: int) -> DataError:
    if level == "graph":
        return skeleton.error(reason, structure=row)
    if level == "nodes":
        structure, origins = owner(skeleton.offsets, row), skeleton.origins.of_nodes or skeleton.origins
        return origins.error(reason, structure, int(row - skeleton.offsets[structure]))
    node = owner(skeleton.child_offsets, row)
    return skeleton.error(f"at position {row - skeleton.child_offsets[node] + 1}, {reason}", node=node)
