"""The header and the declarations of a model that would read a data set."""

import json
import re
import unicodedata
from collections.abc import Collection

import numpy as np

from recnet.cli.census import FEW_VALUES, Facts
from recnet.cli.identifiers import identifies
from recnet.cli.joining import is_joined
from recnet.cli.tables import unused
from recnet.encoding.attributes import is_name
from recnet.formats.shaping import taken_for_steps
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.structures import store_of

_LONGEST_NAME = 32
_HINT = "# Keep the inputs that you need. A target is an `output`, `at supersource` if it is the structure's."
_AS_EDGES = (
    "If it lists edges, pass `--data-format edges`, or `--data-option nodes=FILE` with a table of nodes."
)


def suggestion(facts: Facts, data: Structures, formats: Collection[str | None]) -> str:
    """A model's text, with an input for each attribute that one can read and learn from."""
    from_edges = any(reading.family == "edges" for reading in store_of(data).skeleton.origins.readings())
    # `recnet split` writes the graph of a table of edges as JSON lines, where it may happen to have no cycle.
    lone = set(formats) == {"jsonl"} and facts["class"] == "dags" and facts["without_supersource"] == 1
    kind = "graphs" if from_edges or (lone and len(data) == 1) else facts["class"]
    attributes, joined = facts["attributes"], is_joined(data)
    parts = np.bincount(owners(data.offsets)[data.indegrees == 0]).max() if joined else 1
    bound = f"(outdegree = {max(facts['positions'], parts)})" if kind in ("trees", "dags") else ""
    on_nodes = {each["name"] for each in attributes if each["level"] == "nodes"}
    spelled = [each["name"] for each in attributes if is_name(each["name"])]
    names: list[str] = []
    lines = []
    for attribute in attributes:
        own, level = attribute["name"], attribute["level"]
        many = kind == "graphs" and _holds_bags(attribute, data)
        if not many and (reason := _obstacle(attribute, hidden=level == "graph" and own in on_nodes)):
            lines.append(f"# {quoted(own)} {reason}")
            continue
        is_name_of_node = kind == "graphs" and (level, own) == ("nodes", "name")
        identifier = (
            "it names the nodes" if is_name_of_node else None if many else identifies(attribute, data)
        )
        name = own if is_name(own) and own not in names else unused(_identifier(own), [*names, *spelled])
        names.append(name)
        source = f" from {own if is_name(own) else quoted(own)}" * (name != own)
        # The node that joins the parts of a structure has no attributes.
        optional = attribute["absent"] or (joined and level != "graph")
        modifiers = " per link" * (level == "links") + " optional" * bool(optional)
        declared = "categorical(*)" + " many" * many if identifier or many else _type(attribute)
        line = f"input {name} : {declared}{source}{modifiers}"
        if identifier:
            lines.append(f"# {line}  # an identifier: {identifier}")
        else:
            lines.append(line + "  # the structure's" * (level == "graph"))
    hint = _HINT.replace("at supersource", "per structure") if kind == "graphs" else _HINT
    if misread := taken_for_steps(store_of(data)):
        hint += f"\n# Note that {misread}.\n# {_AS_EDGES}"
    return "\n".join([f"model Name over {kind}{bound}", *(["", hint, *lines] if lines else [])]) + "\n"


def quoted(value: object) -> str:
    """A value in JSON's spelling, which is also a model's, with nothing that a terminal would obey."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _holds_bags(attribute: Facts, data: Structures) -> bool:
    """Whether the nodes have lists, or texts of several words that recur from node to node."""
    if attribute["level"] != "nodes" or attribute["type"] not in ("text", "list") or "fault" in attribute:
        return False
    if attribute["type"] == "list":
        return True
    texts = [str(text) for text in data.nodes.column(attribute["name"]).categories().spellings]
    words = [word for text in texts for word in text.split()]
    return len(words) >= 2 * max(len(texts), len(set(words)))


def _obstacle(attribute: Facts, *, hidden: bool) -> str | None:
    span = attribute.get("range")
    if hidden:
        return "of the structures: an input reads the nodes' attribute of that name first"
    if attribute["type"] == "absent":
        return "has no values"
    if "fault" in attribute:
        return "has a value that no model reads"
    if attribute["type"] == "list":
        return 'holds lists, which mean "one of these" and serve only an output'
    if "absent_entries" in attribute:
        return f"has absent entries, so it serves only an output: `{_type(attribute)}`"
    if span and max(-span["min"], span["max"]) > float(np.finfo(np.float32).max):
        return "holds numbers that need float64"
    if re.search("[\ud800-\udfff]", attribute["name"]):
        return "has a name that is not Unicode text"
    return None


def _type(attribute: Facts) -> str:
    if width := attribute["type"].partition("[")[2]:
        return f"real[{width}"
    if "range" not in attribute:
        return "categorical(*)"
    # Whole numbers are categories if they are few and each comes again, on average.
    repeated = attribute.get("distinct", FEW_VALUES + 1) <= min(FEW_VALUES, attribute["present"] // 2)
    return "categorical(*)" if repeated else "real"


def _identifier(text: str) -> str:
    letters = "".join(
        each if f"a{each}".isidentifier() else " " for each in unicodedata.normalize("NFC", text)
    )
    name = "_".join(letters.split())[:_LONGEST_NAME].strip("_")
    return next(each for each in (name, f"x_{name}", "x") if is_name(each))
