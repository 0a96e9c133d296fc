"""The elements of GraphML, one by one as expat finds them. No entity is expanded, and nothing fetched."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from xml.parsers import expat

from recnet.errors import DataError
from recnet.formats.graphs.general import Edge, Graph, Values
from recnet.formats.source import Source, report
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.numerals import ABSENT_WORDS
from recnet.structures.scalars import as_number, quote

_ENCODING = re.compile(rb"""\s*+<\?xml[^>]*?encoding\s*+=\s*+["'](?!(?i:utf-?(?:8|16|32)))([\w.:-]++)""")
_ENTITY = re.compile(
    rb"(?s)<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|(&(?!#|(?:lt|gt|amp|quot|apos);)[\w.:-]++;)"
)
_INSIDE = {
    "": {"graphml"},
    "graphml": {"key", "data", "graph"},
    "key": {"default"},
    "graph": {"data", "node", "edge"},
    "node": {"data", "graph"},
    "edge": {"data", "graph"},
}
_UNSUPPORTED = {
    "hyperedge": "a hyperedge has no parent and child; write it as a node, with an edge to each end",
    "locator": "a `locator` points to another file, which is not read; put its graph here",
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_LABELS = ("NodeLabel", "EdgeLabel", "Label.Text")


class _Key(NamedTuple):
    name: str
    type: str
    """The key's type. It is `drawing` for the graphics of yEd, of which only the labels are kept."""


class _Open(NamedTuple):
    tag: str
    values: Values
    """The dict that receives the element's `data`."""
    directed: bool = True
    group: str | None = None
    key: _Key | None = None


@dataclass
class _Draft:
    """A graph whose edges may name nodes that are still to come."""

    graph: Graph
    numbers: dict[str, int] = field(default_factory=dict)
    edges: list[tuple[str, str, Values, bool, int]] = field(default_factory=list)
    fault: DataError | None = None


class Document:
    def __init__(self, source: Source) -> None:
        if not source.encoding and (declared := _ENCODING.match(source.content)):
            source = replace(source, encoding=declared[1].decode())
        self._source, self._text = source, source.utf8.lstrip()
        self._blank_lines = source.utf8.count(b"\n", 0, len(source.utf8) - len(self._text))
        self._graphs: list[Graph] = []
        self._keys: dict[tuple[str, str], _Key] = {}
        self._defaults: dict[str, Values] = defaultdict(dict)
        self._shared: Values = {}
        self._copied_values = 0
        self._doubts: dict[str, DataError] = {}
        self._open = [_Open("", {})]
        self._draft: _Draft | None = None
        self._namespace = ""
        # The open elements within a value, or within one that means nothing here.
        self._passed: list[str] = []
        self._pieces: list[str] = []
        self._parser = parser = expat.ParserCreate("utf-8", " ")
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = self._refuse_declaration
        parser.EndDoctypeDeclHandler = self._refuse_references

    def graphs(self) -> list[Graph]:
        try:
            self._parser.Parse(self._text, bool(self._text))
        except expat.ExpatError as error:
            cut_short = error.code == expat.errors.codes[expat.errors.XML_ERROR_NO_ELEMENTS]
            cause = "the file ends too early" if cut_short else expat.ErrorString(error.code)
            raise self._error(f"not valid XML: {cause}, at column {error.offset + 1}") from None
        for doubt in self._doubts.values():
            report(str(doubt))
        self._copy(len(self._graphs) * len(self._defaults["graphml"] | self._shared))
        for graph in self._graphs:
            graph.values = self._defaults["graphml"] | self._shared | graph.values
        return self._graphs

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        namespace, _, tag = name.rpartition(" ")
        outer = self._open[-1]
        if not outer.tag:
            self._namespace = namespace
        foreign = namespace not in (self._namespace, "")
        if (
            self._passed
            or foreign
            or outer.tag in ("data", "default")
            or (outer.tag and tag in ("desc", "port"))
        ):
            if tag in _LABELS and self._pieces:
                self._pieces.append("\0")  # No XML holds this, so it can part the labels.
            self._passed.append(tag)
        elif tag not in _INSIDE[outer.tag]:
            expected = ", ".join(f"`{each}`" for each in sorted(_INSIDE[outer.tag]))
            self._fault(
                _UNSUPPORTED.get(tag, f"expected {expected} here, but found the element {quote(tag)}")
            )
            self._passed.append(tag)
        else:
            self._open.append(getattr(self, f"_{tag}")(attributes, outer))

    def _end(self, _: str) -> None:
        if self._passed:
            self._passed.pop()
            return
        closed = self._open.pop()
        if closed.key and closed.tag != "key":
            if closed.key.type == "drawing":
                labels = filter(None, map(str.strip, "".join(self._pieces).split("\0")))
                for number, label in enumerate(labels, 1):
                    closed.values["label" + f"_{number}" * (number > 1)] = label
            elif closed.key.name in closed.values:
                self._replace(closed.values, closed.key.name, self._value(closed.key, "".join(self._pieces)))
            elif (value := self._value(closed.key, "".join(self._pieces))) is not None:
                closed.values[closed.key.name] = value
            self._pieces.clear()
        elif closed.tag == "graph":
            if (outer := self._open[-1]).tag == "graphml":
                self._finish()
            else:
                outer.values.update((f"graph_{name}", value) for name, value in closed.values.items())

    def _replace(self, values: Values, name: str, value: Any) -> None:
        """Replace a value.

        That is reported, unless the old one is a default, a drawn label or an identifier.
        """
        old, tag = values[name], self._open[-1].tag
        is_default = old is self._defaults[tag].get(name) or old is self._defaults["all"].get(name)
        if not is_default and old != value and name not in ("id", "label") and tag != "key":
            self._doubt("repeat", f"`{name}` is given twice; {quote(value)} replaces {quote(old)}")
        if value is None:
            del values[name]
        else:
            values[name] = value

    def _characters(self, text: str) -> None:
        top = self._open[-1]
        in_label = self._passed and self._passed[-1] in _LABELS
        if top.key and top.tag != "key" and (in_label or top.key.type != "drawing"):
            self._pieces.append(text)

    def _graphml(self, attributes: dict[str, str], outer: _Open) -> _Open:
        return _Open("graphml", self._shared)

    def _key(self, attributes: dict[str, str], outer: _Open) -> _Open:
        identifier, domain = self._needed(attributes, "key", "id"), attributes.get("for", "all")
        key = _Key(attributes.get("attr.name", identifier), attributes.get("attr.type", "string"))
        if "yfiles.type" in attributes or any(name.endswith(" attr.uri") for name in attributes):
            key = _Key("label", "drawing")
        if self._keys.setdefault((identifier, domain), key) != key:
            self._fault(f"the key {quote(identifier)} is declared twice")
        return _Open("key", self._defaults[domain], key=key)

    def _default(self, attributes: dict[str, str], outer: _Open) -> _Open:
        return outer._replace(tag="default")

    def _data(self, attributes: dict[str, str], outer: _Open) -> _Open:
        name = self._needed(attributes, "data", "key")
        key = self._keys.get((name, outer.tag)) or self._keys.get((name, "all"))
        if key is None:
            others = (self._keys.get((name, domain)) for domain in _INSIDE)
            key = next(filter(None, others), _Key(name, "string"))
            reason = f"no `key` with the id {quote(name)} is declared for `{outer.tag}`"
            self._doubt("key", f"{reason}; its values are read as `{key.name}`")
        return _Open("data", outer.values, key=key)

    def _graph(self, attributes: dict[str, str], outer: _Open) -> _Open:
        values = self._initial("graph", {}, ()) if outer.tag == "graphml" else {}
        if outer.tag == "graphml":
            self._draft = _Draft(Graph(self._line, attributes.get("id"), values))
        default = attributes.get("edgedefault", "directed" if outer.directed else "undirected")
        if default not in ("directed", "undirected"):
            self._fault(f"`edgedefault` must be `directed` or `undirected`, but is {quote(default)}")
        return _Open("graph", values, default == "directed", outer.group)

    def _node(self, attributes: dict[str, str], outer: _Open) -> _Open:
        assert self._draft
        name, graph = self._needed(attributes, "node", "id"), self._draft.graph
        if self._draft.numbers.setdefault(name, len(graph.nodes)) != len(graph.nodes):
            self._fault(f"two nodes have the id {quote(name)}")
        values = self._initial("node", attributes, ("id",))
        if outer.group is not None:
            values.setdefault("cluster", outer.group)
        graph.names.append(name)
        graph.nodes.append(values)
        return _Open("node", values, outer.directed, name)

    def _edge(self, attributes: dict[str, str], outer: _Open) -> _Open:
        assert self._draft
        tail, head = self._needed(attributes, "edge", "source"), self._needed(attributes, "edge", "target")
        said = attributes.get("directed", "").strip()
        if (directed := _BOOLEANS.get(said.lower())) is None and said:
            self._fault(f"`directed` must be `true` or `false`, but is {quote(said)}")
        values = self._initial("edge", attributes, ("source", "target", "directed"))
        self._draft.edges.append(
            (tail, head, values, outer.directed if directed is None else directed, self._line)
        )
        return _Open("edge", values, outer.directed, outer.group)

    def _initial(self, domain: str, attributes: dict[str, str], used: tuple[str, ...]) -> Values:
        """The defaults, and the element's other attributes but for those of extensions."""
        if values := self._defaults["all"] | self._defaults[domain]:
            self._copy(len(values))
        for name in attributes:
            if name not in used and name.isidentifier():
                values[name] = attributes[name]
        return values

    def _copy(self, values: int) -> None:
        self._copied_values += values
        check_memory_to_fill(self._copied_values, self._source.name)

    def _finish(self) -> None:
        assert self._draft
        draft = self._draft
        for tail, head, values, directed, line in draft.edges:
            if tail not in draft.numbers or head not in draft.numbers:
                missing = head if tail in draft.numbers else tail
                self._fault(f"an edge names the node {quote(missing)}, which its graph lacks", line)
                break
            draft.graph.edges.append(Edge(draft.numbers[tail], draft.numbers[head], values, directed))
        self._draft = None
        if draft.fault:
            self._source.reject(draft.fault)
        else:
            self._graphs.append(draft.graph)

    def _value(self, key: _Key, text: str) -> Any:
        if key.type not in ("boolean", "int", "integer", "long", "float", "double"):
            return text.replace("\0", "")
        if not (text := text.strip()):
            return None
        try:
            if key.type == "boolean":
                return _BOOLEANS[text.lower()]
            if key.type in ("float", "double"):
                return float.fromhex(text) if "x" in text else float(text)
            return int(text)
        except (KeyError, ValueError, OverflowError):
            if text.lower() in ABSENT_WORDS:
                return None
        number = as_number(text)
        if number is not None and number.is_integer() and key.type != "boolean":
            return int(number)
        reason = f"`{key.name}` has the type `{key.type}`, but its value is {quote(text)}"
        self._doubt(f"type of {key.name}", f"{reason}; such values are kept as they are")
        return text if number is None else number

    def _doubt(self, kind: str, reason: str) -> None:
        """Record a warning. Only the first of each kind is reported."""
        if kind not in self._doubts:
            self._doubts[kind] = self._error(reason)

    def _needed(self, attributes: dict[str, str], tag: str, name: str) -> str:
        if name not in attributes:
            self._fault(f"this `{tag}` has no `{name}`")
        return attributes.get(name, "")

    def _refuse_declaration(self, name: str, *_: object) -> None:
        raise self._error(
            f"the entity {quote(name)} is declared, but entities are never expanded; write it out"
        )

    def _refuse_references(self) -> None:
        """Refuse unknown entities, which expat would drop silently where there is a document type."""
        if found := next((each for each in _ENTITY.finditer(self._text) if each[1]), None):
            line = self._blank_lines + self._text.count(b"\n", 0, found.start()) + 1
            raise self._error(
                f"the entity {quote(found[1].decode())} is not one of XML's own; write it out", line
            )

    def _fault(self, reason: str, line: int | None = None) -> None:
        """Raise an error, or within a graph keep it until the graph ends, so that `skip_bad` can skip it."""
        if not self._draft:
            raise self._error(reason, line)
        self._draft.fault = self._draft.fault or self._error(reason, line)

    @property
    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._blank_lines

    def _error(self, reason: str, line: int | None = None) -> DataError:
        structure = len(self._graphs) if self._draft else None
        return DataError(reason, file=self._source.name, line=line or self._line, structure=structure)
