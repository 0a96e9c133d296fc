"""Equal substructures, whose states a causal model need compute only once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations
from recnet.runtime._schedule import Dataset
from recnet.runtime._sharing import first_equals
from recnet.structures import Structures

_FEWEST_NODES = 256
# Whether to share is judged on the first structures, about as many as one pass takes.
_SAMPLE_NODES = 4096
# It pays if it saves as many multiply-adds per node as hashing one costs, or most of the nodes.
_OPERATIONS_SAVED = 1500
_AMPLE_REDUNDANCY = 4


def share_where_it_pays(dataset: Dataset, data: Observations, manifest: Mapping[str, Any]) -> None:
    """The manifest's `sharing` has the inputs that decide the states, each with whether it is per link."""
    structures, offsets = data.structures, data.structures.offsets
    if (nodes := int(offsets[-1])) < _FEWEST_NODES:
        return
    labels: dict[bool, list[NDArray[Any]]] = {False: [], True: []}
    for name, per_link in manifest["sharing"].items():
        values = data.values[name]
        labels[per_link] += [values.data] if values.data.dtype == np.int32 else [values.data, values.present]
    sample = int(offsets[np.searchsorted(offsets, min(nodes, _SAMPLE_NODES))])
    firsts, distinct = equal_substructures(dataset, structures, labels[False], labels[True], sample)
    widths = np.diff(structures.child_offsets[: sample + 1])[firsts != np.arange(sample)]
    saved = np.where(widths, np.maximum(widths / 2, 1) * manifest["operations"], manifest["leaf_operations"])
    if saved.sum() >= _OPERATIONS_SAVED * sample or sample >= _AMPLE_REDUNDANCY * distinct:
        if sample < nodes:
            firsts, distinct = equal_substructures(dataset, structures, labels[False], labels[True])
        dataset.share(firsts, nodes / distinct)


def equal_substructures(
    dataset: Dataset,
    structures: Structures,
    of_nodes: Sequence[NDArray[Any]],
    of_links: Sequence[NDArray[Any]],
    nodes: int | None = None,
) -> tuple[NDArray[np.int32], int]:
    """For each node, the one that stands for all with equal labels on and below them; and how many do so.

    With `nodes`, which ends a structure, only for that many.
    """
    heights = structures.heights[:nodes]
    # NumPy sorts 16-bit keys by counting.
    order = np.argsort(
        heights.astype(np.uint16) if heights.max(initial=0) < 2**16 else heights, kind="stable"
    )
    labels = (
        _as_words(of_nodes, len(heights)),
        _as_words(of_links, int(structures.child_offsets[len(heights)])),
    )
    firsts = first_equals(dataset, order.astype(np.int64, copy=False), *labels)
    return firsts, int(np.count_nonzero(firsts == np.arange(len(firsts), dtype=np.int32)))


def _as_words(columns: Sequence[NDArray[Any]], rows: int) -> NDArray[np.int32]:
    wide = [np.ascontiguousarray(c[:rows], np.int32 if c.itemsize < 4 else None) for c in columns if rows]
    return np.hstack([np.empty((rows, 0), np.int32), *(c.reshape(rows, -1).view(np.int32) for c in wide)])
