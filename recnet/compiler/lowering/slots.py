"""What a program reads from its task, numbered in order of first use, and the manifest that lists it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, product
from recnet.compiler.ir.terms import (
    NODES,
    ONCE,
    STRUCTURES,
    Axis,
    Bounds,
    Buffer,
    Entry,
    Extent,
    IndexExpr,
    LoopIndex,
    Row,
)
from recnet.compiler.lowering.like_outputs import Group
from recnet.compiler.tensors.context import Context
from recnet.runtime.manifest import Array, Column, Fault, Manifest, frozen
from recnet_dsl.declarations import Side, Variable
from recnet_dsl.network.network import Network
from recnet_dsl.types import OpenLabel, Real, Size, Type

ID = Buffer("id", "field", 1, NODES, bounds=(0, MOST_ROWS))
SAME = Buffer("same", "field", 1, NODES, bounds=(0, MOST_ROWS))
STRUCTURE = Buffer("structure", "field", 1, NODES, bounds=(0, MOST_ROWS))
STRUCTURE_ID = Buffer("structure_id", "field", 1, STRUCTURES, bounds=(0, MOST_ROWS))
ROOT = Buffer("root", "field", 1, STRUCTURES, bounds=(NIL, MOST_ROWS))
BASE = Buffer("base", "field", 1, STRUCTURES, bounds=(-MOST_ROWS, MOST_ROWS))
NODE_OF = Buffer("node_of", "field", 1, NODES, bounds=(0, MOST_ROWS))
_Request = TypeVar("_Request", Column, Array)


def structure_of(context: Context) -> IndexExpr:
    """The present structure's index in the batch."""
    root = context.scope.root
    return 0 if root is ONCE else Row(root) if root is STRUCTURES else Entry(STRUCTURE, Row(root))


class Slots:
    """This class hands out the buffers that belong to the task, each once."""

    def __init__(self, network: Network) -> None:
        self._extents: list[str] = []
        self._accumulators: dict[Buffer, Buffer] = {}
        self._faults: dict[Fault, int] = {}
        self._columns: list[Column] = []
        self._arrays: list[Array] = []
        self._buffers: dict[str, Buffer] = {}
        self.paired = network.signature.paired
        self.reads_parents = False
        self.tracks_inputs = False
        """Whether each node's inputs have a gradient of their own, so that equal ones must stay apart."""
        self.params: dict[str, Buffer] = {}
        self._declared = len(network.signature.parameters)
        for slot, param in enumerate(network.signature.parameters):
            size = self.entries(param.shape[1:] if param.sparse else param.shape)
            self.params[param.name] = Buffer(
                param.name, "param", size, slot=slot, fixed=param.fixed, sparse=param.sparse
            )

        self.groups: dict[str, Group] = {}
        self._members: dict[Buffer, tuple[Axis, list[Buffer]]] = {}

    def side(self, side: Side | None) -> Side | None:
        """The side that a stage must keep to, if there are two."""
        if not self.paired:
            return None
        self.array("source_waves", 1, (0, MOST_ROWS), what="source waves")
        return side

    def add_group(self, group: Group) -> None:
        """Let a group's names stand for the buffers of the member that its loop is at."""
        self.groups[group.name] = group
        for name, members in group.parameters.items():
            self.params[name] = self._one_of(group.axis, [self.params[member] for member in members])

    def by_member(self, axis: Axis, values: Sequence[int]) -> IndexExpr:
        """The one of `values` that belongs to the present iteration."""
        table = self.array("members", 1, (min(values), max(values)), what="table", values=values)
        return Entry(table, LoopIndex(axis))

    def _one_of(self, axis: Axis, members: list[Buffer]) -> Buffer:
        key = repr((id(axis), *map(id, members)))
        if key not in self._buffers:
            slots = [member.slot for member in members if isinstance(member.slot, int)]
            self._buffers[key] = replace(members[0], slot=self.by_member(axis, slots))
            self._members[self._buffers[key]] = axis, members
        return self._buffers[key]

    def size(self, size: Size) -> IndexExpr:
        if isinstance(size, int):
            return size
        return calc("add", self.extent(size.alphabet), size.extra)

    def extent(self, name: str) -> Extent:
        """The size of an open alphabet, or another that the runtime knows by name."""
        if name not in self._extents:
            self._extents.append(name)
        return Extent(name, self._extents.index(name))

    def code(self, label: OpenLabel) -> IndexExpr:
        return calc("sub", self.extent(label.key), 1)

    def accumulator(self, param: Buffer) -> Buffer:
        """A parameter's count accumulator: zeros in its shape, whose gradient is the expected counts."""
        if param in self._members:
            axis, members = self._members[param]
            return self._one_of(axis, list(map(self.accumulator, members)))
        if param not in self._accumulators:
            slot = self._declared + len(self._accumulators)
            self._accumulators[param] = replace(param, name=f"{param.name}_counts", slot=slot)
        return self._accumulators[param]

    def track(self, variables: Sequence[Variable]) -> None:
        """Gather the gradients of these real inputs as an embedding's is, in the slots after the parameters'.

        This must come before any of them is read, and leaves no room for count accumulators.
        """
        self.tracks_inputs = bool(variables)
        for slot, variable in enumerate(variables, self._declared):
            name, size = variable.name, self.size_of(variable.type)
            array = self.array(name, size, what="values", variable=name)
            tracked = replace(array, accumulator=Buffer(name, "param", size, slot=slot, sparse=True))
            self._buffers = {key: tracked if old is array else old for key, old in self._buffers.items()}

    def entries(self, shape: Sequence[Size]) -> IndexExpr:
        return product(*map(self.size, shape))

    def size_of(self, type: Type) -> IndexExpr:
        return self.entries(type.shape) if isinstance(type, Real) else 1

    def column(self, name: str, bounds: Bounds, *, nil: int, **request: Any) -> Buffer:
        """An integer for each node of the batch. `request` has the other fields of a `Column`."""
        column = Column(nil=nil, **{key: frozen(value) for key, value in request.items()})
        return self._buffer(column, self._columns, Buffer(name, "column", 1, NODES, bounds=bounds))

    def array(self, name: str, size: IndexExpr, bounds: Bounds | None = None, **request: Any) -> Buffer:
        """Data, a table or a result, by row of the data set. `request` has the fields of an `Array`."""
        array = Array(integer=bounds is not None, **{key: frozen(value) for key, value in request.items()})
        return self._buffer(array, self._arrays, Buffer(name, "array", size, NODES, bounds=bounds))

    def fault(self, reason: str, line: int, at: str, axes: tuple[Axis, ...] = ()) -> IndexExpr:
        """The number by which generated code reports this fault. Each of like outputs has its own."""
        for group in (group for group in self.groups.values() if group.axis in axes):
            lines = group.lines.get(line, [line] * len(group.members))
            reasons = (reason.replace(group.name, member.target) for member in group.members)
            faults = [self._number(Fault(*each, at)) for each in zip(reasons, lines, strict=True)]
            return self.by_member(group.axis, faults)
        return self._number(Fault(reason, line, at))

    def _number(self, fault: Fault) -> int:
        return self._faults.setdefault(fault, len(self._faults))

    def manifest(self) -> Manifest:
        """The manifest of all that has been handed out so far."""
        return Manifest(
            extents=tuple(self._extents),
            accumulators=tuple(param.name for param in self._accumulators),
            columns=tuple(self._columns),
            arrays=tuple(self._arrays),
            faults=tuple(self._faults),
            parents=self.reads_parents,
        )

    def _buffer(self, request: _Request, requests: list[_Request], buffer: Buffer) -> Buffer:
        if group := self.groups.get(request.variable):
            each = (replace(request, variable=member.target) for member in group.members)
            return self._one_of(group.axis, [self._buffer(member, requests, buffer) for member in each])
        key = repr(request)  # Tables that differ only in the sign of a zero are equal, but not the same.
        if key not in self._buffers:
            self._buffers[key] = replace(buffer, slot=len(requests))
            requests.append(request)
        return self._buffers[key]
