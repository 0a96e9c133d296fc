"""This module joins the parts of salts and other such graphs, for a model that needs one root."""

import numpy as np

from recnet.structures import Structures
from recnet.structures.columns import Column, Integers, Text
from recnet.structures.packing import concatenate, pack
from recnet.structures.pairs import has_sides
from recnet.structures.skeleton import SEVERAL_SOURCES
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.types import Categorical, Open

_FAMILIES = {"molecules", "tu", "graphs"}
_DOT = "."
"""The element of the node that joins a salt's ions. It is the mark that separates them in a SMILES."""


def is_joined(data: Structures) -> bool:
    """Whether the command gives this data a supersource, for a model that needs one."""
    families = _families(data)
    if store_of(data).skeleton.survey.rooted or not data.acyclic or not families or not families <= _FAMILIES:
        return False
    # Edges that run from child to parent are a mistake, which the model's refusal will name.
    return not store_of(data.reversed()).skeleton.survey.rooted


def joined(signature: Signature, data: Structures) -> Structures:
    """The data with a supersource above each structure's parts, if the model needs one.

    In molecules, the new node has the values that the inputs require.
    """
    if signature.needs_supersource and has_sides(store_of(data)):
        if not is_joined(sources := data.sources):
            return data
        targets = data.targets
        return Structures.pairs(
            joined(signature, sources), targets.with_attributes(graph=dict.fromkeys(sources.graph))
        )
    if not (signature.needs_supersource and is_joined(data)):
        return data
    whole = data.with_supersource()
    if _families(data) != {"molecules"}:
        return whole
    added = np.zeros(whole.offsets[-1], bool)
    added[whole.supersources[data.supersources == SEVERAL_SOURCES]] = True
    rows = {"nodes": added, "links": added.repeat(np.diff(whole.child_offsets))}
    for variable in signature.variables:
        level, name = "links" if variable.per_link else "nodes", variable.attribute or ""
        name = name.removeprefix("source.") if variable.side else name
        attributes = whole.links if variable.per_link else whole.nodes
        if name in attributes and (blank := _blank(variable, column := attributes.column(name))):
            filled = concatenate([column, blank]).take(np.where(rows[level], len(column), range(len(column))))
            whole = whole.with_attributes(**{level: {name: filled}})
    return whole


def _families(data: Structures) -> set[str]:
    return {reading.family for reading in store_of(data).skeleton.origins.readings()}


def _blank(variable: Variable, column: Column) -> Column | None:
    if variable.role != "input" or variable.optional or variable.hidden:
        return None
    if isinstance(column, Integers):
        return pack([0])
    takes_any = isinstance(variable.type, Categorical) and isinstance(variable.type.size, Open)
    return pack([_DOT]) if takes_any and isinstance(column, Text) else None
