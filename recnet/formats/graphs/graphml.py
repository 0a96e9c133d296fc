"""GraphML: a structure for each graph at the top level."""

import re
from collections.abc import Iterator

from recnet.formats.graphs.general import Values, assemble
from recnet.formats.graphs.general_writing import Layout
from recnet.formats.graphs.graphml_elements import Document
from recnet.formats.source import Source
from recnet.structures.store import LEVELS, Store

_DOMAINS = {"nodes": "node", "graph": "graph", "links": "edge"}
_UNFIT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser turns white space in an attribute into spaces, and a carriage return anywhere into a line feed.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)


def read(source: Source, *, roots: str | None = None, break_cycles: bool = False) -> Store:
    return assemble(Document(source).graphs(), source, roots, break_cycles)


def write(store: Store) -> Iterator[str]:
    return _lines(Layout(store, "graphml", _UNFIT, lambda *_: True))


def _lines(layout: Layout) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    keys: dict[tuple[str, str], str] = {}
    for level in LEVELS:
        for name, kind in layout.types[level].items():
            key = keys[_DOMAINS[level], name] = f"d{len(keys)}"
            yield f'  <key id="{key}" for="{_DOMAINS[level]}" attr.name={_quoted(name)} attr.type="{kind}"/>'

    def data(tag: str, values: Values) -> str:
        return "".join(
            f'<data key="{keys[tag, name]}">{text.translate(_ESCAPES)}</data>'
            for name, text in values.items()
        )

    def element(tag: str, attributes: str, values: Values) -> str:
        return f"    <{tag} {attributes}" + (f">{data(tag, values)}</{tag}>" if values else "/>")

    for graph in layout.graphs():
        names = list(map(_quoted, graph.names))
        title = "" if graph.name is None else f" id={_quoted(graph.name)}"
        yield f'  <graph{title} edgedefault="directed">{data("graph", graph.values)}'
        for name, values in zip(names, graph.nodes, strict=True):
            yield element("node", f"id={name}", values)
        for edge in graph.edges:
            yield element("edge", f"source={names[edge.tail]} target={names[edge.head]}", edge.values)
        yield "  </graph>"
    yield "</graphml>"


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
