"""This module finds the values in the data that belong to a variable."""

import json
import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.encoding.targets import Targets
from recnet.errors import DataError
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.bags import bags_of
from recnet.structures.columns import BadValue, Column, Text
from recnet.structures.packing import concatenate
from recnet.structures.pairs import in_target
from recnet.structures.scalars import uncommented
from recnet.structures.structures import store_of
from recnet_dsl.declarations import FACTS, Variable, known

_SHIFT = re.compile(r"q(_?([0-9]+|L|R))?")


def row_count(variable: Variable, data: Structures) -> int:
    """How many values the variable has in the data."""
    return store_of(data).rows(
        "links" if variable.per_link else "graph" if variable.by_structure else "nodes"
    )


def column_of(variable: Variable, data: Structures) -> Column | None:
    """The variable's attribute, with the variable's rows; `None` if the data has no such attribute.

    For an input, whether the nodes' attribute or the structure's is read is decided structure by structure,
    so that no structure's values depend on which others are in the set. A null in an attribute that is
    predicted at the nodes says "not observed", and nothing takes its place.
    """
    store, name = store_of(data), variable.attribute or ""
    if variable.side == "source" or (name.startswith("target.") and variable.side):
        in_target(store)  # It refuses structures that are no pairs.
    if (variable.of_shape or variable.synthetic) and name.removeprefix("target.") in FACTS:
        return Targets(data, paired=name not in FACTS).fact(name.removeprefix("target."))
    if name.startswith("#") and not any(name in level for level in (store.nodes, store.graph, store.links)):
        name = uncommented(name)  # Saved models name a first column with its header's comment mark.
    if variable.per_link:
        column = store.links.get(name)
        if column is None or not (column.present & (data.children < 0)).any():
            return column
        links = np.flatnonzero(data.children >= 0)
        return _assemble(len(column), (column.take(links), links))

    of_nodes = store.nodes.get(name)
    of_structures = store.graph.get(name.removeprefix("source.") if variable.side == "source" else name)
    if variable.by_structure:
        if of_nodes is None or (of_structures is not None and of_structures.present.all()):
            return of_structures
        own = Text.absent(len(data)) if of_structures is None else of_structures
        nodes = _unanimous(variable, data, of_nodes, own) if variable.per_structure else data.supersources
        kept, lacking = np.flatnonzero(own.present), np.flatnonzero(~own.present & (nodes >= 0))
        return _assemble(len(data), (own.take(kept), kept), (of_nodes.take(nodes[lacking]), lacking))

    predicted = variable.role != "input" or variable.history is not None
    if of_structures is None or (predicted and of_nodes is not None):
        return of_nodes
    structure = owners(data.offsets)
    if of_nodes is None:
        return of_structures.take(structure)
    has_own = np.bincount(structure[of_nodes.present], minlength=len(data))[structure] > 0
    if has_own.all():
        return of_nodes
    kept, lacking = np.flatnonzero(has_own), np.flatnonzero(~has_own)
    return _assemble(
        len(structure), (of_nodes.take(kept), kept), (of_structures.take(structure[lacking]), lacking)
    )


def members_of(variable: Variable, data: Structures) -> Column | None:
    """Return `column_of`, but for a bag a column with a row for each member of each bag."""
    column = column_of(variable, data)
    if column is None or not variable.many:
        return column
    try:
        return bags_of(column).members
    except BadValue as bad:
        raise error_at(variable, data, f"in {describe(variable)}, {bad.reason}", bad.row) from None


def _unanimous(variable: Variable, data: Structures, of_nodes: Column, own: Column) -> NDArray[Any]:
    """For each structure without a value of its `own`, a node that has the one value of its nodes; or -1."""
    structure = owners(data.offsets)
    rows = np.flatnonzero(of_nodes.present & ~own.present[structure])
    nodes = np.full(len(data), -1)
    structures, firsts = np.unique(structure[rows], return_index=True)
    nodes[structures] = rows[firsts]
    values, expected = (of_nodes.take(each).array for each in (rows, nodes[structure[rows]]))
    # An absent entry of a vector is NaN, which differs from itself.
    differs = (values != expected) & ((values == values) | (expected == expected))
    if differs.any():
        raise data.nodes.error(
            f"{describe(variable)} is `per structure`, but this node's value is not that of the nodes before "
            "it\nhelp: give the structure the attribute; or, to read it at the root, say `at supersource`",
            int(rows[np.argwhere(differs)[0, 0]]),
        )
    return nodes


def _assemble(count: int, *parts: tuple[Column, NDArray[Any]]) -> Column:
    """A column of `count` rows, with each part's values at its rows and the rest absent."""
    rows = np.concatenate([rows for _, rows in parts])
    sources = np.full(count, len(rows))
    sources[rows] = np.arange(len(rows))
    return concatenate([*(column for column, _ in parts if len(column)), Text.absent(1)]).take(sources)


def error_at(variable: Variable, data: Structures, reason: str, row: int) -> DataError:
    """An error at one of the variable's rows."""
    attributes = data.links if variable.per_link else data.graph if variable.by_structure else data.nodes
    return attributes.error(reason, row)


def describe(variable: Variable) -> str:
    """Name the variable as a message does."""
    own = variable.attribute == variable.name.removeprefix(known(""))
    return _named(variable) + ("" if own else f" (from `{variable.attribute}`)")


def _named(variable: Variable) -> str:
    """An input that holds the values of a generator's output goes by that one's name."""
    role = "output" if variable.synthetic else variable.role
    return f"the {role} `{variable.name.removeprefix(known(''))}`"


def only_a_density(output: Variable, wanted: str) -> str:
    """A message which says that an output with a declared distribution has no `wanted`, such as a mean."""
    return (
        f"the output `{output.name}` (line {output.line}) uses the distribution `{output.declared}`, which "
        f"is declared only by its log density, and so has no {wanted}"
    )


def describe_attributes(data: Structures) -> str:
    """List the data's attributes for a message."""
    levels = {"nodes": data.nodes, "structures": data.graph, "links": data.links}
    parts = [f"its {level} have {listing(names, most=30)}" for level, names in levels.items() if names]
    return ", and ".join(parts) or "it has no attributes"


def no_such_attribute(variable: Variable, data: Structures) -> str:
    """Say that the data lacks the variable's attribute, and what it has instead."""
    where = " on its links" if variable.per_link else ""
    return (
        f"the data has no attribute `{variable.attribute}`{where} for {_named(variable)}; "
        f"{describe_attributes(data)}\nhelp: {advice(variable, data)}"
    )


def advice(variable: Variable, data: Structures) -> str:
    """Say what to do about an attribute that is not where the variable reads it."""
    name = variable.attribute or ""
    if variable.per_link and (name in data.nodes or name in data.graph):
        return f"`{name}` is not on the links; declare it without `per link`"
    if name in data.links:
        return f"`{name}` is on the links, which only an input declared `per link` reads"
    from difflib import get_close_matches

    names = {other.casefold(): other for other in (*data.links, *data.graph, *data.nodes)}
    if name.startswith(side := f"{variable.side}."):
        names = {folded: other for folded, other in names.items() if other.startswith(side)}
    for near in get_close_matches(name.casefold()[:100], names, n=1):
        found = names[near]
        on_links = found in data.links and (
            variable.per_link or not (found in data.nodes or found in data.graph)
        )
        own = found.removeprefix(f"{variable.side}.")
        source = own if is_name(own) else json.dumps(own, ensure_ascii=False)
        return f"did you mean `{found}`? `from {source}{' per link' * on_links}` in the declaration reads it"
    return "`from NAME` in the declaration reads another attribute" + (
        ", and `data.with_table` joins targets from a table" if variable.role == "output" else ""
    )


def is_name(text: str) -> bool:
    """Whether a model can spell this text as a name."""
    from recnet_dsl.parsing.layout import RESERVED_WORDS

    plain = text.isidentifier() and unicodedata.is_normalized("NFC", text)
    return plain and text not in RESERVED_WORDS and not _SHIFT.fullmatch(text)
