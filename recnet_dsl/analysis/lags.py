"""How far back each variable reads a history, in a model that conditions on the first values of a series."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import networkx as nx

from recnet_dsl.declarations import Lags, Variable
from recnet_dsl.elaboration.values import shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation

_Part = tuple[e.Expr, int | None]
"""One entry of a vector, or with None the whole of an expression."""


@dataclass(slots=True)
class _Reach:
    """The steps back at which a value reads each history."""

    bits: dict[str, int] = field(default_factory=dict)
    """A number for each history, whose bit k says that the lag k is read."""
    endless: set[str] = field(default_factory=set)
    """The histories of which a recursion carries all the earlier values."""

    def add(self, other: "_Reach", lag: int | None) -> None:
        """Take in what `other` reads, from `lag` steps before, or with None from any step."""
        self.endless |= other.endless
        for name, bits in other.bits.items():
            if lag is None:
                self.endless.add(name)
            else:
                self.bits[name] = self.bits.get(name, 0) | bits << lag

    def lags(self) -> Lags:
        """List the lags by history."""
        found = {name: tuple(k for k in range(b.bit_length()) if b >> k & 1) for name, b in self.bits.items()}
        return tuple(sorted((found | dict.fromkeys(self.endless)).items(), key=lambda pair: pair[0]))


def find_lags(
    variables: Mapping[str, Variable],
    equations: Collection[Equation],
    starts: Mapping[str, Equation],
    histories: Collection[str],
) -> list[Lags]:
    """The lags of the `histories` that each equation reads, through states that are computed."""
    roots = [
        [equation.value, starts[equation.target].value] if equation.target in starts else [equation.value]
        for equation in equations
    ]
    computed = {
        equation.target: values
        for equation, values in zip(equations, roots, strict=True)
        if (variable := variables.get(equation.target)) and not variable.random
    }
    graph: nx.MultiDiGraph[_Part] = nx.MultiDiGraph()
    pending: list[_Part] = [(value, None) for values in roots for value in values]
    graph.add_nodes_from(pending)
    pending = list(graph)
    while pending:
        part = pending.pop()
        for source, lag in _sources(part, computed):
            if source not in graph:
                pending.append(source)
            graph.add_edge(part, source, lag=lag)
    condensed = nx.condensation(graph)
    home, reaches = condensed.graph["mapping"], dict[int, _Reach]()
    for number in reversed(list(nx.topological_sort(condensed))):
        reach, members, recursive = _Reach(), condensed.nodes[number]["members"], False
        for part in members:
            if isinstance(read := part[0], e.Read) and read.variable in histories:
                reach.add(_Reach({read.variable: 1}), _steps_back(read))
            for _, source, lag in graph.out_edges(part, data="lag"):
                if home[source] != number:
                    reach.add(reaches[home[source]], lag)
                else:
                    # Rounds at one node carry nothing from step to step.
                    recursive |= lag != 0
        reaches[number] = _Reach({}, reach.endless | set(reach.bits)) if recursive else reach
    totals = [_Reach() for _ in roots]
    for total, values in zip(totals, roots, strict=True):
        for value in values:
            total.add(reaches[home[value, None]], 0)
    return [total.lags() for total in totals]


def _steps_back(read: e.Read | e.LinkRead) -> int | None:
    steps = read.shift.steps if isinstance(read, e.Read) else (read.link.step,) * read.far
    return len(steps) if all(step.to == "child" for step in steps) else None


def _sources(part: _Part, computed: Mapping[str, list[e.Expr]]) -> Iterator[tuple[_Part, int | None]]:
    """The parts that one reads, each with its lag. Entries are told apart, so that a delay line ends."""
    expr, entry = part
    if isinstance(expr, e.Read | e.LinkRead):
        for value in computed.get(expr.variable, ()):
            yield (value, entry), _steps_back(expr)
    elif isinstance(expr, e.Slice):
        for place in range(expr.start, expr.stop) if entry is None else [expr.start + entry]:
            yield (expr.vector, place), 0
    elif isinstance(expr, e.Index) and isinstance(expr.index, e.Constant) and len(shape_of(expr.array)) == 1:
        yield (expr.array, int(expr.index.value) - expr.origin), 0
    elif entry is None:
        yield from (((operand, None), 0) for operand in expr.operands())
    elif isinstance(expr, e.Named | e.If | e.Apply):
        yield from (((operand, entry if shape_of(operand) else None), 0) for operand in expr.operands())
    elif isinstance(expr, e.Concat):
        yield _within(expr, entry), 0
    else:
        yield (expr, None), 0


def _within(joined: e.Concat, entry: int) -> _Part:
    """The part of a concatenation that holds one of its entries."""
    for piece in joined.parts:
        shape, size = shape_of(piece), 1
        for length in shape:
            assert isinstance(length, int)
            size *= length
        if entry < size:
            break
        entry -= size
    return piece, entry if len(shape) == 1 else None
