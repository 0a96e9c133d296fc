"""Equal substructures, whose states a causal model need compute only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations
from recnet.runtime._schedule import Dataset
from recnet.runtime.manifest import Manifest
from recnet.structures import Structures
from recnet.structures._hash_consing import hash_cons

_FEWEST_NODES = 256
# Whether to share is judged on the first structures, about as many as one pass takes.
_SAMPLE_NODES = 4096
# It pays if it saves as many multiply-adds per node as hashing one costs, or most of the nodes.
_OPERATIONS_SAVED = 1000
_AMPLE_REDUNDANCY = 4


def share_where_it_pays(dataset: Dataset, data: Observations, manifest: Manifest) -> None:
    """Have the data set merge its equal substructures, if that saves more than finding them costs."""
    assert manifest.sharing is not None
    structures, offsets = data.structures, data.structures.offsets
    if (nodes := int(offsets[-1])) < _FEWEST_NODES:
        return
    labels: dict[bool, list[NDArray[Any]]] = {False: [], True: []}
    for name, per_link in manifest.sharing.items():
        values = data.values[name]
        labels[per_link] += [values.data] if values.data.dtype == np.int32 else [values.data, values.present]
    sample = int(offsets[np.searchsorted(offsets, min(nodes, _SAMPLE_NODES))])
    firsts, distinct = equal_substructures(structures, labels[False], labels[True], sample)
    widths = np.diff(structures.child_offsets[: sample + 1])[firsts != np.arange(sample)]
    at_leaf = manifest.leaf_operations + manifest.frequent_operations / max(manifest.frequent_from - 1, 1)
    saved = np.where(widths, np.maximum(widths / 2, 1) * manifest.operations, at_leaf)
    if saved.sum() >= _OPERATIONS_SAVED * sample or sample >= _AMPLE_REDUNDANCY * distinct:
        if sample < nodes:
            firsts, distinct = equal_substructures(structures, labels[False], labels[True])
        dataset.share(firsts, nodes / distinct, manifest.frequent_from)


def equal_substructures(
    structures: Structures,
    of_nodes: Sequence[NDArray[Any]],
    of_links: Sequence[NDArray[Any]],
    nodes: int | None = None,
) -> tuple[NDArray[np.int32], int]:
    """For each node, the one that stands for all with equal labels on and below them; and how many do so.

    With `nodes`, which ends a structure, only for that many.
    """
    nodes = int(structures.offsets[-1]) if nodes is None else nodes
    offsets = structures.child_offsets[: nodes + 1]
    keys = _keys(of_nodes, nodes), _keys(of_links, int(offsets[-1]))
    # Taken as one structure, so that equals are found across them all.
    firsts = hash_cons(np.array([0, nodes], np.int64), offsets, structures.children, *keys)
    return firsts, int(np.count_nonzero(firsts == np.arange(nodes, dtype=np.int32)))


def _keys(columns: Sequence[NDArray[Any]], rows: int) -> NDArray[np.int64]:
    """The labels of each row as integers. Reals are compared by their bits."""
    parts = [column[:rows].reshape(rows, -1) for column in columns if rows]
    integers = (part.view(np.int64) if part.dtype == np.float64 else part for part in parts)
    return np.hstack([np.empty((rows, 0), np.int64), *integers])
