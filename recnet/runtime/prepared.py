"""A data set in the form that a library's manifest asks for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations
from recnet.runtime._schedule import Dataset
from recnet.runtime.sharing import share_where_it_pays


class Prepared:
    """Made once per data set. It must not refer to its `Observations`, which are its key in a weak cache."""

    def __init__(
        self, manifest: Mapping[str, Any], data: Observations, dtype: np.dtype[Any], *, share: bool
    ) -> None:
        columns = manifest["columns"]
        self.dataset = Dataset(data.structures, manifest["parents"] or any(map(_looks_up, columns)))
        self.dataset.set_columns([(self._column(c, data), c["nil"], c["what"] == "walk") for c in columns])
        self.arrays = [_array(request, data, dtype) for request in manifest["arrays"]]
        """None where the array is not data."""
        self.memo: dict[str, Any] = {}
        """What else has been worked out from the skeletons."""
        self.everything = np.arange(len(data.structures), dtype=np.int64)
        if share and manifest["sharing"] is not None:
            share_where_it_pays(self.dataset, data, manifest)

    def _column(self, request: Mapping[str, Any], data: Observations) -> NDArray[Any]:
        match request:
            case {"what": "walk" | "stop" as what, "steps": steps}:
                return self.dataset.walk(steps)[what == "stop"]
            case {"what": "fact", "name_of": "position"}:
                return self.dataset.positions()
            case {"what": "fact", "name_of": fact}:
                column: NDArray[np.int32] = getattr(data.structures, f"{fact}s")
                return column
        values = data.values[request["variable"]]
        return values.present if request["what"] == "present" else values.data


def _looks_up(request: Mapping[str, Any]) -> bool:
    return request.get("name_of") == "position" or any(to == "parent" for to, _ in request.get("steps", ()))


def _array(request: Mapping[str, Any], data: Observations, dtype: np.dtype[Any]) -> NDArray[Any] | None:
    if request["what"] not in ("values", "present", "sets"):
        return None
    values = data.values[request["variable"]]
    array = {"values": values.data, "present": values.present, "sets": values.sets}[request["what"]]
    if array is None or request["whole"]:
        return None if array is None else np.ascontiguousarray(array, np.int64)
    with np.errstate(over="ignore"):
        reals = np.ascontiguousarray(array, dtype)
    if reals.dtype != array.dtype and np.isinf(reals).any():
        raise data.structures.error(f'`{request["variable"]}` is too large for {dtype}; use dtype="float64"')
    return reals
