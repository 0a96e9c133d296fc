"""Structures as pandas data frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import one_of
from recnet._support.extras import require
from recnet.structures.arrays import owners
from recnet.structures.store import LEVELS, Level, Store


def to_pandas(store: Store, level: str) -> Any:
    """A data frame with a column for each attribute of a level. Only the links that exist have a row."""
    chosen = one_of("level", level, LEVELS)
    columns = {name: column.array for name, column in store.columns(chosen).items()}
    table = frame(columns, index_of(store, chosen))
    return table[store.skeleton.children >= 0] if chosen == "links" else table


def index_of(store: Store, level: Level) -> Any:
    """The pandas index of a level's rows. Nodes count from 0 within their structure, and positions from 1."""
    pandas, skeleton = require_pandas(), store.skeleton
    if level == "graph":
        return pandas.RangeIndex(len(skeleton), name="structure")
    structure = owners(skeleton.offsets)
    start = skeleton.offsets[structure]
    levels = {"structure": structure, "node": np.arange(len(structure)) - start}
    if level == "links":
        parent = owners(skeleton.child_offsets)
        levels = {name: values[parent] for name, values in levels.items()}
        levels["position"] = np.arange(len(parent)) - skeleton.child_offsets[parent] + 1
        levels["child"] = skeleton.children - start[parent]
    return pandas.MultiIndex.from_arrays(list(levels.values()), names=list(levels))


def frame(
    arrays: Mapping[str, NDArray[Any]], index: Any, labels: Mapping[str, Sequence[Any]] | None = None
) -> Any:
    """A data frame of the arrays, side by side.

    A wide array gives the columns `NAME[0]`, `NAME[1]` and so on, with its `labels` for the numbers if it has
    any.
    """
    names, columns = [], []
    for name, array in arrays.items():
        spelled = (labels or {}).get(name, ())
        for at in np.ndindex(array.shape[1:]):
            place = spelled[at[0]] if array.shape[1:] == (len(spelled),) else ", ".join(map(str, at))
            names.append(f"{name}[{place}]" if at else name)
            columns.append(array[:, *at])
    return require_pandas().DataFrame(dict(enumerate(columns)), index=index).set_axis(names, axis=1)


def require_pandas() -> Any:
    return require("pandas", extra="pandas", purpose="A data frame")
