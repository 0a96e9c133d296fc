"""The statements of the DOT language, with Graphviz's meaning. Open subgraphs wait on a list."""

from dataclasses import dataclass, field
from itertools import pairwise, product

from recnet.errors import DataError
from recnet.formats.graphs.dot_clusters import Group, mark_clusters
from recnet.formats.graphs.dot_text import tokens
from recnet.formats.graphs.general import Edge, Graph
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.scalars import quote
from recnet_dsl import limits

_ID = ("id", "string")
_BYTES_PER_EDGE = 400

_Values = dict[str, str]
_Nodes = list[tuple[int, str | None]]
"""Nodes, each with its port."""


@dataclass(slots=True)
class _Subgraph:
    """The state of a subgraph that lasts from one opening of it to the next."""

    group: Group
    defaults: dict[str, _Values] = field(default_factory=lambda: {"node": {}, "edge": {}})
    named: dict[str, "_Subgraph"] = field(default_factory=dict)
    members: dict[int, None] = field(default_factory=dict)
    spans: list[slice] = field(default_factory=list)
    """The mentions of nodes that are not yet in `members`, which few subgraphs are ever asked for."""


@dataclass(slots=True)
class _Scope:
    subgraph: _Subgraph
    defaults: dict[str, _Values]
    line: int
    first_mention: int = 0
    ends: list[_Nodes | _Subgraph] = field(default_factory=list)
    """The edge ends of the statement that is being read."""


class Parser:
    def __init__(self, text: str, file: str) -> None:
        self._file = file
        self._tokens = tokens(text, file)
        self._token = next(self._tokens)
        self._implied_edges = self._copied_values = 0

    def graphs(self) -> list[Graph]:
        graphs = []
        while self._token.kind != "end":
            self._header()
            whole = self._scopes[0].subgraph.group
            self._body()
            mark_clusters(whole, self._graph.nodes)
            graphs.append(self._graph)
            self._accept(";")
        return graphs

    def _header(self) -> None:
        self._graph = Graph(self._token.line)
        self._strict = self._accept("strict")
        self._directed = self._accept("digraph")
        if not self._directed:
            self._expect("graph", "`digraph` or `graph`")
        self._graph.name = self._id() if self._token.kind in _ID else None
        self._numbers: dict[str, int] = {}
        self._mentions: list[int] = []
        self._known: dict[tuple[int, int, str | None], Edge] = {}
        self._scopes = [_Scope(_Subgraph(Group()), {"node": {}, "edge": {}}, self._token.line)]
        self._expect("{", "`{`")

    def _body(self) -> None:
        while self._scopes:
            scope, kind = self._scopes[-1], self._token.kind
            if kind in _ID:
                name = self._id()
                if not scope.ends and self._accept("="):
                    self._set(scope, "graph", {name: self._id()})
                else:
                    self._after_end(scope, self._nodes(scope, name))
            elif kind in ("{", "subgraph"):
                self._open(scope)
            elif scope.ends:
                raise self._unexpected("a node or a subgraph at the end of the edge")
            elif self._accept("}"):
                self._scopes.pop().subgraph.spans.append(slice(scope.first_mention, len(self._mentions)))
                if self._scopes:
                    self._after_end(self._scopes[-1], scope.subgraph)
            elif kind in ("graph", "node", "edge"):
                self._accept(kind)
                if self._token.kind != "[":
                    raise self._unexpected(f"`[` after the keyword `{kind}`, which needs quotes to be a name")
                self._set(scope, kind, self._attributes())
            elif kind == "end":
                raise DataError("the `{` here has no closing `}`", file=self._file, line=scope.line)
            else:
                self._expect(";", "a statement or `}`")

    def _open(self, outer: _Scope) -> None:
        name = self._id() if self._accept("subgraph") and self._token.kind in _ID else None
        subgraph = outer.subgraph.named.get(name or "") or _Subgraph(outer.subgraph.group.add(name))
        if name:
            outer.subgraph.named[name] = subgraph
        defaults = {kind: outer.defaults[kind] | own for kind, own in subgraph.defaults.items()}
        self._copy(sum(map(len, defaults.values())))
        self._scopes.append(_Scope(subgraph, defaults, self._token.line, len(self._mentions)))
        self._expect("{", "`{`")

    def _set(self, scope: _Scope, kind: str, values: _Values) -> None:
        if kind != "graph":
            scope.defaults[kind] |= values
            scope.subgraph.defaults[kind] |= values
            return
        group = scope.subgraph.group
        group.flag, group.label = values.get("cluster", group.flag), values.get("label", group.label)
        if len(self._scopes) == 1:
            self._graph.values |= values

    def _nodes(self, scope: _Scope, name: str) -> _Nodes:
        nodes: _Nodes = []
        while True:
            node = self._numbers.setdefault(name, len(self._numbers))
            if node == len(self._graph.nodes):
                self._copy(len(scope.defaults["node"]))
                self._graph.names.append(name)
                self._graph.nodes.append(dict(scope.defaults["node"]))
            scope.subgraph.group.nodes.append(node)
            self._mentions.append(node)
            port = self._id() if self._accept(":") else None
            nodes.append((node, f"{port}:{self._id()}" if self._accept(":") else port))
            if not self._accept(","):
                return nodes
            name = self._id()

    def _after_end(self, scope: _Scope, end: _Nodes | _Subgraph) -> None:
        """Record one end of an edge. Then take the next arrow, or finish the statement."""
        scope.ends.append(end)
        arrow = "->" if self._directed else "--"
        if self._accept(arrow):
            return
        if self._token.kind in ("->", "--"):
            raise self._unexpected(f"`{arrow}` in a `{'digraph' if self._directed else 'graph'}`")
        values, ends = self._attributes(), scope.ends
        scope.ends = []
        if len(ends) > 1:
            for tails, heads in pairwise(map(self._members, ends)):
                self._connect(tails, heads, scope.defaults["edge"], values)
        elif isinstance(end, list):
            for node, _ in end:
                self._graph.nodes[node] |= values

    def _members(self, end: _Nodes | _Subgraph) -> _Nodes:
        if isinstance(end, list):
            return end
        for span in end.spans:
            end.members |= dict.fromkeys(self._mentions[span])
        end.spans.clear()
        return [(node, None) for node in end.members]

    def _connect(self, tails: _Nodes, heads: _Nodes, defaults: _Values, values: _Values) -> None:
        edges = self._graph.edges
        if (count := len(tails) * len(heads)) > 1:
            self._implied_edges += count
            what = f"{self._file}, with {self._implied_edges:,} edges"
            limits.check("memory", self._implied_edges * _BYTES_PER_EDGE, what)
        self._copy(count * len(defaults) + max(count - 1, 0) * len(values))
        key = None if self._strict else values.get("key")
        for (tail, tail_port), (head, head_port) in product(tails, heads):
            edge = new = Edge(tail, head, dict(defaults), self._directed)
            if self._strict or key is not None:
                pair = (tail, head) if self._directed or tail < head else (head, tail)
                edge = self._known.setdefault((*pair, key), new)
            if edge is new:
                edges.append(edge)
            if tail_port is not None or head_port is not None:
                ports = (tail_port, head_port) if edge.tail == tail else (head_port, tail_port)
                named = zip(("tailport", "headport"), ports, strict=True)
                edge.values.update((name, port) for name, port in named if port is not None)
            edge.values.update(values)

    def _copy(self, values: int) -> None:
        self._copied_values += values
        check_memory_to_fill(self._copied_values, self._file)

    def _attributes(self) -> _Values:
        values = {}
        while self._accept("["):
            while not self._accept("]"):
                name = self._id("an attribute or `]`")
                if not self._accept("="):
                    raise self._unexpected(f"`=` and a value after {quote(name)}")
                values[name] = self._id("a value")
                if not self._accept(","):
                    self._accept(";")
        return values

    def _id(self, what: str = "a name") -> str:
        if self._token.kind == "id":
            return self._expect("id", what)
        pieces = [self._expect("string", what)]
        while self._accept("+"):
            pieces.append(self._expect("string", "a quoted string after `+`"))
        return "".join(pieces)

    def _accept(self, kind: str) -> bool:
        if self._token.kind != kind:
            return False
        self._token = next(self._tokens)
        return True

    def _expect(self, kind: str, what: str) -> str:
        text = self._token.text
        if not self._accept(kind):
            raise self._unexpected(what)
        return text

    def _unexpected(self, what: str) -> DataError:
        found = "the end of the file" if self._token.kind == "end" else quote(self._token.text)
        reason = f"expected {what}, but found {found}"
        return DataError(reason, file=self._file, line=self._token.line)
