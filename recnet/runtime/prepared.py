"""A data set in the form that a library's manifest asks for."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations
from recnet.encoding.targets import Targets
from recnet.runtime._schedule import (
    END_NUMBERS,
    FIRST_ENDS,
    KEYS,
    NODES,
    OTHER_ENDS,
    OTHER_NODES,
    PLAIN,
    Dataset,
)
from recnet.runtime.manifest import NUMBER, Column, Manifest
from recnet.runtime.sharing import share_where_it_pays
from recnet.structures.pairs import source_ends
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Generator

_Column = Callable[[Dataset, Observations], NDArray[Any] | None]
_FIELDS = {"values": "data", "present": "present", "sets": "sets", "bag offsets": "offsets"}
_KINDS = {"walk": NODES, "first alike": KEYS}
_OF_ENDS = {
    "first end": FIRST_ENDS,
    "other node": OTHER_NODES,
    "other end": OTHER_ENDS,
    "end number": END_NUMBERS,
}
_OF_SKELETONS = ("offsets", "end ranks", "source ends", "source waves")
_SIDEWAYS = ("elder", "previous")
_WEIGHTS = ("weights", "class weights")


class Needs:
    """The manifest's requests for data, read once: a data set may be a single small tree."""

    def __init__(self, manifest: Manifest, dtype: np.dtype[Any], generator: Generator | None = None) -> None:
        self.manifest, self.generator, columns = manifest, generator, manifest.columns
        self.upward = manifest.parents or any(map(_looks_up, columns))
        self.columns = [
            (_column(c, generator), c.nil, (_KINDS | _OF_ENDS).get(c.what, PLAIN)) for c in columns
        ]
        self.arrays = [
            (slot, r.variable, _FIELDS[r.what], np.dtype(np.int64) if r.integer else dtype)
            for slot, r in enumerate(manifest.arrays)
            if r.what in _FIELDS
        ]
        self.tables = [
            np.array(r.values, np.int64 if r.integer else dtype) if r.what == "table" else None
            for r in manifest.arrays
        ]
        self.weights = [
            (slot, r.variable, dtype) for slot, r in enumerate(manifest.arrays) if r.what in _WEIGHTS
        ]
        """The slots of the structures' weights, which have no variable, and of those of outputs' classes."""
        self.of_skeletons = [
            (slot, r.what) for slot, r in enumerate(manifest.arrays) if r.what in _OF_SKELETONS
        ]
        self.ends = any(column.what in _OF_ENDS for column in columns)
        self.results = [
            (slot, r.variable or f"({r.what})")
            for slot, r in enumerate(manifest.arrays)
            if r.what not in (*_FIELDS, *_WEIGHTS, *_OF_SKELETONS, "table")
        ]
        """The slots of the arrays that each call brings, with their names in `Call.results`."""


class Prepared:
    """A data set's schedule and arrays. Its `Observations` hold it, so it must not refer to them."""

    def __init__(self, needs: Needs, data: Observations, *, share: bool) -> None:
        skeleton = store_of(data.structures).skeleton
        waves, source_waves = np.zeros(skeleton.node_count, np.int32) if needs.manifest.cyclic else None, 0
        if needs.generator and not needs.generator.by_height:
            waves, source_waves = _targets(data, needs.generator).waves(needs.generator)
        self.dataset = dataset = Dataset(skeleton, needs.upward, needs.ends, waves)
        dataset.set_columns([(column(dataset, data), nil, kind) for column, nil, kind in needs.columns])
        self.arrays: list[NDArray[Any] | None] = list(needs.tables)
        """The array of each slot, or None where it is neither data nor a table."""
        for slot, variable, field, dtype in needs.arrays:
            if (array := getattr(data.values[variable], field)) is not None:
                self.arrays[slot] = _converted(array, dtype, data, variable)
        for slot, what in needs.of_skeletons:
            found = [source_waves] if what == "source waves" else _of_skeleton(what, dataset, data)
            self.arrays[slot] = np.ascontiguousarray(found, np.int64)
        for slot, output, dtype in needs.weights if data.weighted or needs.manifest.classes else ():
            weights = data.class_weights.get(output) if output else data.weights
            rows = len(data.values[output].data if output else data.structures)
            self.arrays[slot] = (
                np.ones(rows, dtype) if weights is None else np.ascontiguousarray(weights, dtype)
            )
        self.memo: dict[str, Any] = {}
        """What else has been worked out from the skeletons."""
        self.everything = np.arange(len(data.structures), dtype=np.int64)
        if share and needs.manifest.sharing is not None:
            share_where_it_pays(dataset, data, needs.manifest)


def _of_skeleton(what: str, dataset: Dataset, data: Observations) -> NDArray[np.int64]:
    if what == "source ends":
        return source_ends(store_of(data.structures))
    return data.structures.offsets if what == "offsets" else dataset.end_ranks()


def _targets(data: Observations, generator: Generator) -> Targets:
    if Targets not in data.attached:
        data.attached[Targets] = Targets(data.structures, paired=generator.sources is not None)
    targets: Targets = data.attached[Targets]
    return targets


def _walk_sideways(
    column: Column, generator: Generator, dataset: Dataset, data: Observations
) -> NDArray[Any]:
    """Where steps lead of which some follow the order of generation."""
    nodes = np.arange(data.structures.offsets[-1])
    for step in column.steps:
        onward = (
            getattr(_targets(data, generator), step[0])
            if step[0] in _SIDEWAYS
            else dataset.walk([step], False)
        )
        nodes = np.where(nodes < 0, -1, onward[nodes])
    return nodes


def _column(column: Column, generator: Generator | None) -> _Column:
    match column.what:
        case "walk" if generator and any(to in _SIDEWAYS for to, _ in column.steps):
            return partial(_walk_sideways, column, generator)
        case what if what in _OF_ENDS:
            return lambda *_: None
        case "walk" | "stop":
            return lambda dataset, _: dataset.walk(column.steps, column.what == "stop")
        case "fact" if column.name_of == "position":
            return lambda dataset, _: dataset.positions()
        case "fact" if column.name_of == "node":
            return lambda _, data: _node_numbers(data)
        case "fact":
            return lambda _, data: getattr(data.structures, f"{column.name_of}s")
        case "first alike":
            return lambda _, data: _keys(data, column.inputs)
    field = attrgetter(_FIELDS[column.what])
    return lambda _, data: field(data.values[column.variable])


def _node_numbers(data: Observations) -> NDArray[np.int64]:
    """Each node's number within its structure."""
    offsets = data.structures.offsets
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def _keys(data: Observations, inputs: tuple[str, ...]) -> NDArray[np.intp]:
    """A number for each node, which two nodes share if their inputs have the same bytes."""
    nodes = int(data.structures.offsets[-1])
    if not nodes or inputs == (NUMBER,):
        return _node_numbers(data)
    values = [data.values[name] for name in inputs if name != NUMBER]
    arrays = [array for own in values for array in (own.data, own.present)]
    arrays += [_node_numbers(data)] if NUMBER in inputs else []
    rows = np.hstack([np.ascontiguousarray(array).reshape(nodes, -1).view(np.uint8) for array in arrays])
    return np.unique(rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True)[1]


def _looks_up(column: Column) -> bool:
    return column.name_of == "position" or any(to == "parent" for to, _ in column.steps)


def _converted(array: NDArray[Any], dtype: np.dtype[Any], data: Observations, variable: str) -> NDArray[Any]:
    if array.dtype.kind != "f" or array.dtype == dtype:
        return np.ascontiguousarray(array, dtype)
    with np.errstate(over="ignore"):
        reals = np.ascontiguousarray(array, dtype)
    if np.isinf(reals).any():
        raise data.structures._error(f'`{variable}` is too large for {dtype}; use dtype="float64"')
    return reals
