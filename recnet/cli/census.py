"""This module summarises a data set as plain values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures import Structures
from recnet.structures.columns import BadValue, Column, Integers, Reals, Vectors
from recnet.structures.skeleton import NO_SOURCE, SEVERAL_SOURCES
from recnet.structures.store import LEVELS, Level
from recnet.structures.structures import store_of

Facts = dict[str, Any]

FEW_VALUES = 32
"""An alphabet up to this size is listed whole, and up to this many whole numbers count as categories."""


def census(data: Structures) -> Facts:
    """Counts, the narrowest class that holds the structures, and the attributes."""
    store = store_of(data)
    survey, sizes, links = store.skeleton.survey, np.diff(data.offsets), np.flatnonzero(data.children >= 0)
    if not data.acyclic:
        kind = "graphs"
    elif survey.most_parents > 1:
        kind = "dags"
    elif survey.last_position > 1 or not survey.rooted:
        kind = "trees"
    else:
        kind = "sequences" if len(links) else "nodes"
    return {
        "structures": len(data),
        "nodes": store.skeleton.node_count,
        "links": len(links),
        "class": kind,
        "size": _spread(sizes),
        "outdegree": int(data.outdegrees.max(initial=0)),
        "positions": survey.last_position,
        "indegree": survey.most_parents,
        "depth": int(data.heights.max(initial=0)) if data.acyclic else None,
        "empty": int(np.count_nonzero(data.supersources == NO_SOURCE)),
        "without_supersource": int(np.count_nonzero(data.supersources == SEVERAL_SOURCES)),
        "attributes": [
            _attribute(level, name, column.take(links) if level == "links" else column)
            for level in LEVELS
            for name, column in store.columns(level).items()
        ],
    }


def _spread(numbers: NDArray[Any]) -> Facts | None:
    if not numbers.size:
        return None
    # Divided first, so that the sum of huge numbers stays finite.
    return {
        "min": numbers.min().item(),
        "max": numbers.max().item(),
        "mean": float((numbers / numbers.size).sum()),
    }


def _attribute(level: Level, name: str, column: Column) -> Facts:
    present = column.present
    facts: Facts = {"level": level, "name": name, "type": column.kind if present.any() else "absent"}
    facts |= {"present": int(present.sum()), "absent": int((~present).sum())}
    if not present.any():
        return facts
    try:
        if isinstance(column, Integers | Reals | Vectors):
            numbers = column.data if isinstance(column, Integers) else column.entries()
            known = numbers[present]
            facts["range"] = _spread(known[~np.isnan(known)])
            if np.isnan(known).any():
                facts["absent_entries"] = int(np.isnan(known).sum())
        if not isinstance(column, Reals | Vectors):
            facts |= _alphabet(column)
    except BadValue as bad:
        facts["fault"] = bad.reason
    return facts


def _alphabet(column: Column) -> Facts:
    categories = column.categories()
    counts = np.bincount(categories.codes[categories.codes >= 0], minlength=len(categories.vocabulary))
    commonest = np.argsort(-counts, kind="stable")[:FEW_VALUES].tolist()
    return {
        "distinct": len(counts),
        "commonest": [
            {"value": categories.spellings[code], "count": int(counts[code])} for code in commonest
        ],
    }
