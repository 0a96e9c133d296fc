"""The values to which Graphviz gives a meaning: `""` for one that is not set, and names within labels."""

import re
from collections.abc import Collection, Mapping

from recnet.formats.graphs.general import Graph, Note, Values

_LABELS = ("label", "xlabel", "headlabel", "taillabel")
_ESCAPE = re.compile(r"\\(.)")
_OWN_NAME = r"\N"


def resolve(graph: Graph, note: Note) -> None:
    """Drop unset values and expand the names in labels. Attributes that the note lists stay as written."""
    title = {"G": graph.name} if graph.name else {}
    _resolve(graph.values, title, note.graph)
    for name, values in zip(graph.names, graph.nodes, strict=True):
        if values:
            label = values.get("label")
            if label == _OWN_NAME and "label" not in note.nodes:
                del values["label"]
            _resolve(values, {"N": name, **title}, note.nodes)
            if label == "":  # A node's label is its name unless set, so this one is set.
                values["label"] = label
    for edge in graph.edges:
        if edge.values:
            tail, head = graph.names[edge.tail], graph.names[edge.head]
            whole = f"{tail}{'->' if edge.directed else '--'}{head}"
            _resolve(edge.values, {"T": tail, "H": head, "E": whole, **title}, note.links)


def _resolve(values: Values, names: Mapping[str, str], kept: Collection[str]) -> None:
    for key in [key for key, text in values.items() if (not text or "\\" in text) and key not in kept]:
        if not values[key]:
            del values[key]
        elif key in _LABELS:
            values[key] = _ESCAPE.sub(lambda escape: names.get(escape[1], escape[0]), values[key])


def is_literal(name: str, text: str) -> bool:
    """Whether a value stands for itself."""
    return bool(text) and not (name in _LABELS and set(_ESCAPE.findall(text)) & set("GNTHE"))
