"""Structures that are equal in all that a model observes, as many sites of an alignment are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations

# If so many structures all differ, the rest are not compared.
_SAMPLE = 4096


def first_equals(data: Observations) -> NDArray[np.int64] | None:
    """For each structure, the first that is equal to it; or `None` if that would save little.

    It looks only at data whose structures all have one size. Elsewhere equal ones are too rare.
    """
    structures, count = data.structures, len(data.structures)
    nodes, links = np.diff(structures.offsets), np.diff(structures.child_offsets[structures.offsets])
    if count < 2 or (nodes != nodes[0]).any() or (links != links[0]).any():
        return None
    # The members of bags do not lie in rows of one length.
    if any(values.offsets is not None for values in data.values.values()):
        return None
    arrays = [array for values in data.values.values() for array in (values.data, values.present)]
    columns = [_by_structure(array, count) for array in arrays if array.size]
    if _firsts([column[:_SAMPLE] for column in columns], min(count, _SAMPLE)) is None:
        return None
    children = structures.children.reshape(count, links[0])
    skeletons = (
        np.diff(structures.child_offsets),
        np.where(children < 0, -1, children - structures.offsets[:-1, None]),
    )
    return _firsts([*columns, *(_by_structure(array, count) for array in skeletons if array.size)], count)


def _by_structure(array: NDArray[np.generic], count: int) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(count, -1).view(np.uint8)


def _firsts(columns: Sequence[NDArray[np.uint8]], count: int) -> NDArray[np.int64] | None:
    """For each of `count` rows, the first with the same bytes; or `None` if all differ."""
    varying = [column for column in columns if (column != column[0]).any()]
    if not varying:
        return np.zeros(count, np.int64)
    rows = np.hstack(varying)
    keys = rows.view(f"V{rows.shape[1]}").ravel()
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[kinds].astype(np.int64) if len(firsts) < count else None
