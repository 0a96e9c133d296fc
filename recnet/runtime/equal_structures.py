"""Structures that are equal in all that a model observes, as many sites of an alignment are."""

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations


def first_equals(data: Observations) -> NDArray[np.int64] | None:
    """For each structure, the first that is equal to it; or `None` if that would save nothing.

    It looks only at data whose structures all have one size. Elsewhere equal ones are too rare.
    """
    structures, count = data.structures, len(data.structures)
    nodes, links = np.diff(structures.offsets), np.diff(structures.child_offsets[structures.offsets])
    if count < 2 or (nodes != nodes[0]).any() or (links != links[0]).any():
        return None
    children = structures.children.reshape(count, links[0])
    own = np.where(children < 0, -1, children - structures.offsets[:-1, None])
    arrays = [np.diff(structures.child_offsets), own]
    arrays += [array for values in data.values.values() for array in (values.data, values.present)]
    columns = [
        np.ascontiguousarray(a).reshape(count, a.size // count).view(np.uint8) for a in arrays if a.size
    ]
    varying = [column for column in columns if (column != column[0]).any()]
    if not varying:
        return np.zeros(count, np.int64)
    rows = np.hstack(varying)
    _, firsts, kinds = np.unique(
        rows.view(f"V{rows.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    return firsts[kinds].astype(np.int64) if len(firsts) < count else None
