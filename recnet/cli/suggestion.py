"""The header and the declarations of a model that would read a data set."""

import json
import re
import unicodedata
from collections.abc import Collection, Sequence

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
from recnet_dsl.declarations import SHAPE

_LONGEST_NAME = 32
_HINT = "# Keep the inputs that you need. A target is an `output`, `at supersource` if it is the structure's."
_AS_EDGES = (
    "If it lists edges, pass `--data-format edges`, or `--data-option nodes=FILE` with a table of nodes."
)
_GENERATOR_HINT = (
    "# The inputs are the source's. The outputs, `leaf` and `last` make each node of the target."
)


def suggestion(facts: Facts, data: Structures, formats: Collection[str | None]) -> str:
    """A model's text, with an input for each attribute that one can read and learn from."""
    kind, lines = _inputs(facts, data, formats, ())
    hint = _HINT.replace("at supersource", "per structure") if kind == "graphs" else _HINT
    if misread := taken_for_steps(store_of(data)):
        hint += f"\n# Note that {misread}.\n# {_AS_EDGES}"
    return "\n".join([f"model Name over {kind}", *(["", hint, *lines] if lines else [])]) + "\n"


def generator_suggestion(source: Facts, target: Facts, sources: Structures) -> str:
    """A generator's text, with the sources' attributes as its inputs and the targets' as its outputs."""
    outputs: dict[str, str] = {}
    for attribute in target["attributes"]:
        if attribute["level"] == "nodes" and not _obstacle(attribute, hidden=False):
            own = attribute["name"]
            name = unused(own if is_name(own) else _identifier(own), [*outputs, *SHAPE])
            outputs[name] = f"output {name} : {_type(attribute)}{_origin(name, own)}"
    kind, inputs = _inputs(source, sources, (), [*outputs, *SHAPE])
    lines = [f"model Name over {kind} generates trees", ""]
    levels = ({(each["level"], each["name"]) for each in side["attributes"]} for side in (source, target))
    if source["class"] in ("nodes", "sequences", "trees") and all(
        ("nodes", "symbol") in own for own in levels
    ):
        lines.append("# `recnet new tree_to_tree` prints a whole model for these pairs.")
    read = [line.split()[1] for line in inputs if line.startswith("input") and " per link" not in line]
    state = unused("h", [*outputs, *(line.split()[1] for line in inputs)])
    known = ", ".join([state, *outputs])
    lines += [_GENERATOR_HINT, *inputs, *outputs.values(), f"state {state} : real[32]", ""]
    lines += [f"edge {', '.join(read)} -> {state}"] * bool(read) + [f"edge {known} -> {state} : q, previous"]
    lines += [f"edge {state} -> {name}" for name in outputs]
    return "\n".join([*lines, f"edge {known} -> leaf, last"]) + "\n"


def _inputs(
    facts: Facts, data: Structures, formats: Collection[str | None], taken: Sequence[str]
) -> tuple[str, list[str]]:
    """The class for the header, and a line for each attribute. No input gets a name that is `taken`."""
    from_edges = any(reading.family == "edges" for reading in store_of(data).skeleton.origins.readings())
    # `recnet split` writes the graph of a table of edges as JSON lines, where it may happen to have no cycle.
    lone = set(formats) == {"jsonl"} and facts["class"] == "dags" and facts["without_supersource"] == 1
    kind = "graphs" if from_edges or (lone and len(data) == 1) else facts["class"]
    attributes, joined = facts["attributes"], is_joined(data)
    parts = np.bincount(owners(data.offsets)[data.indegrees == 0]).max() if joined else 1
    bound = f"(outdegree = {max(facts['positions'], parts)})" if kind in ("trees", "dags") else ""
    on_nodes = {each["name"] for each in attributes if each["level"] == "nodes"}
    spelled = [each["name"] for each in attributes if is_name(each["name"])]
    names = list(taken)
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
        wanted = f"source_{own}" if own in taken else own
        name = (
            wanted
            if is_name(wanted) and wanted not in names
            else unused(_identifier(wanted), [*names, *spelled])
        )
        names.append(name)
        # The node that joins the parts of a structure has no attributes.
        optional = attribute["absent"] or (joined and level != "graph")
        modifiers = " per link" * (level == "links") + " optional" * bool(optional)
        declared = "categorical(*)" + " many" * many if identifier or many else _type(attribute)
        line = f"input {name} : {declared}{_origin(name, own)}{modifiers}"
        if identifier:
            lines.append(f"# {line}  # an identifier: {identifier}")
        else:
            lines.append(line + "  # the structure's" * (level == "graph"))
    return kind + bound, lines


def _origin(name: str, attribute: str) -> str:
    return f" from {attribute if is_name(attribute) else quoted(attribute)}" * (name != attribute)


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
