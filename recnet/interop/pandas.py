"""Results as pandas data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recnet._support.arguments import ArgumentError
from recnet.backend import with_variances
from recnet.learning.history import History
from recnet.model import Model
from recnet.model.attributions import BASELINE
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.frames import frame, index_of, require_pandas
from recnet.structures.structures import store_of

__all__ = ["to_frame"]


def to_frame(result: Any, data: Structures | None = None, model: Model | None = None) -> Any:
    """A data frame of what a model's method or `recnet.select` gave, of a history, or of structures.

    With the `data` that the result is for, rows are labelled by structure and node; beside a result for each
    node, one for each structure is repeated. With the `model`, probabilities are labelled by their values.
    """
    if isinstance(result, History | Structures):
        return result.to_pandas()
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Model):
        result = result[1]
    if isinstance(result, list) and all(isinstance(row, Mapping) for row in result):
        return require_pandas().DataFrame(result)
    if isinstance(result, np.ndarray):
        result = {"value": result}
    if not isinstance(result, Mapping):
        raise ArgumentError(
            f"`to_frame` takes a result, a history or structures, not {type(result).__name__}"
        )
    if not isinstance(model, Model | None):
        raise ArgumentError(f"`model` must be a `Model`, not {type(model).__name__}")
    arrays = {name: np.asarray(values) for name, values in result.items()}
    if arrays and all(array.ndim == 0 for array in arrays.values()):
        return require_pandas().DataFrame([result])
    rows = {name: len(array) if array.ndim else None for name, array in arrays.items()}
    labels = model.alphabets if model else None
    variables = with_variances(model._state.engine.signature.variables) if model else ()
    if labels is not None:
        labels |= {name + BASELINE: values for name, values in labels.items()}
    if of_links := [v.name for v in variables if v.per_link and v.name in arrays]:
        if data is None or len(of_links) < len(arrays):
            raise ArgumentError(
                f"`{of_links[0]}` is per link, so it needs the `data`, and a frame without other results"
            )
        return _of_link_ends(arrays, data)
    if data is None:
        if len(set(rows.values())) > 1:
            raise ArgumentError(f"the results have unlike numbers of rows, {rows}; pass their `data` too")
        return frame(arrays, None, labels)
    store, nodes = store_of(data), int(store_of(data).skeleton.node_count)
    for name, count in rows.items():
        if count not in (nodes, len(data)):
            raise ArgumentError(
                f"`{name}` has {count} rows, but the data has {nodes} nodes in {len(data)} structures"
                + "; a state per link needs the `model` too" * (count == len(data.children) and not model)
            )
    # Where there are as many nodes as structures, only the model can tell which a row is for.
    at_nodes = {v.name for v in variables if not v.by_structure and rows.get(v.name) == nodes}
    at_nodes |= {name for name in arrays if name + BASELINE in arrays}
    whole = {name for name, count in rows.items() if count == len(data) and name not in at_nodes}
    if len(whole) == len(arrays):
        return frame(arrays, index_of(store, "graph"), labels)
    structure = owners(data.offsets)
    arrays = {name: array[structure] if name in whole else array for name, array in arrays.items()}
    return frame(arrays, index_of(store, "nodes"), labels)


def _of_link_ends(arrays: Mapping[str, Any], data: Structures) -> Any:
    """A row for each end of each link: the parent's, and then the child's."""
    links = np.flatnonzero(data.children >= 0)
    for name, array in arrays.items():
        if array.shape[:2] != (len(data.children), 2):
            raise ArgumentError(
                f"`{name}` has {len(array)} rows, but the data has {len(data.children)} links"
            )
    ends = np.stack([owners(data.child_offsets)[links], data.children[links]], axis=1)
    structure = owners(data.offsets)[ends.ravel()]
    levels = [structure, *(each.ravel() - data.offsets[structure] for each in (ends, ends[:, ::-1]))]
    index = require_pandas().MultiIndex.from_arrays(levels, names=["structure", "node", "neighbor"])
    return frame({name: x[links].reshape(2 * len(links), *x.shape[2:]) for name, x in arrays.items()}, index)
