"""This module records where each structure came from, so that an error can point there after any
reordering.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.errors import DataError
from recnet.structures.arrays import Rows, offsets_of, take_runs
from recnet.structures.columns import ABSENT, Text
from recnet.structures.packing import concatenate


class Reading(NamedTuple):
    """The options that shaped some structures, with the family of formats that takes them."""

    family: str
    options: tuple[tuple[str, Any], ...]


class Origins:
    """The origin of each structure: its file if any, its first line (0 for none), and its original number."""

    _readings: tuple[Reading | None, ...] = (None,)
    _read_by: NDArray[np.int32] | None = None
    """Each structure's index into `_readings`, or `None` if there is only one reading."""
    kept: Mapping[str, Text] = MappingProxyType({})
    """The text that each structure's file held beside its attributes, by format, for that format's writer."""
    _node_lines: tuple[NDArray[np.int64], NDArray[np.uint32]] | None = None
    """The offset of each structure's nodes and the line of each node, if nodes have lines of their own."""

    of_nodes: "Origins | None" = None
    """The origins of the nodes' attributes, if any came from another file than the links."""

    def __init__(self, files: Text, lines: ArrayLike, numbers: ArrayLike) -> None:
        self.files = files
        self.lines = np.array(lines, np.uint32)
        self.numbers = np.array(numbers, np.uint32)

    @classmethod
    def of(cls, count: int, file: str | None = None, lines: ArrayLike | None = None) -> Self:
        """The origins of `count` new structures."""
        files = Text(np.full(count, ABSENT if file is None else 0, np.int32), () if file is None else (file,))
        return cls(files, np.zeros(count, np.uint32) if lines is None else lines, np.arange(count))

    @classmethod
    def concat(cls, parts: Sequence["Origins"]) -> Self:
        """Concatenate origins.

        Structures without a file are renumbered if two of them would share a number.
        """
        files: Any = concatenate([part.files for part in parts])
        lines = np.concatenate([part.lines for part in parts])
        numbers = np.concatenate([part.numbers for part in parts])
        made = np.flatnonzero(~files.present)
        if len(np.unique(numbers[made])) < len(made):
            numbers[made] = made
        whole = cls(files, lines, numbers)
        whole._readings = tuple(dict.fromkeys(reading for part in parts for reading in part._readings))
        if len(whole._readings) > 1:
            whole._read_by = np.concatenate([part._places_among(whole._readings) for part in parts])
        if formats := dict.fromkeys(format for part in parts for format in part.kept):
            whole.kept = {format: cls._kept_of(parts, format) for format in formats}
        if any(part._node_lines for part in parts):
            none = np.zeros(0, np.uint32)
            runs = [part._node_lines or (np.zeros(len(part.lines) + 1, np.int64), none) for part in parts]
            sizes = np.concatenate([np.diff(offsets) for offsets, _ in runs])
            whole.note_node_lines(offsets_of(sizes), np.concatenate([own for _, own in runs]))
        if any(part.of_nodes for part in parts):
            whole.of_nodes = cls.concat([part.of_nodes or part for part in parts])
        return whole

    @staticmethod
    def _kept_of(parts: Sequence["Origins"], format: str) -> Text:
        texts = concatenate([part.kept.get(format) or Text.absent(len(part.lines)) for part in parts])
        assert isinstance(texts, Text)
        return texts

    def _places_among(self, readings: tuple[Reading | None, ...]) -> NDArray[np.int32]:
        places = np.array([readings.index(reading) for reading in self._readings], np.int32)
        return places.repeat(len(self.lines)) if self._read_by is None else places[self._read_by]

    def take(self, structures: Rows) -> Self:
        part = type(self)(self.files.take(structures), self.lines[structures], self.numbers[structures])
        part._readings = self._readings
        if self._read_by is not None:
            part._read_by = self._read_by[structures]
        if self.kept:
            part.kept = {format: texts.take(structures) for format, texts in self.kept.items()}
        if self._node_lines:
            offsets, nodes = take_runs(self._node_lines[0], structures)
            part._node_lines = offsets, self._node_lines[1][nodes]
        if self.of_nodes:
            part.of_nodes = self.of_nodes.take(structures)
        return part

    def note_kept(self, format: str, texts: Sequence[str | None]) -> None:
        """Record the text that each structure held beside its attributes. Only a reader may call this."""
        if any(texts):
            present = np.fromiter(map(bool, texts), bool, len(texts))
            codes = np.where(present, np.cumsum(present) - 1, ABSENT)
            self.kept = {**self.kept, format: Text(codes, list(filter(None, texts)))}

    def note_node_lines(self, offsets: NDArray[np.int64], lines: ArrayLike) -> None:
        """Record the line of each node, for errors at that node to name. Only a reader may call this."""
        self._node_lines = offsets, np.array(lines, np.uint32)

    @property
    def node_lines(self) -> NDArray[np.uint32] | None:
        """The line of each node that was read, where the reader noted them."""
        return self._node_lines[1] if self._node_lines else None

    def note_reading(self, reading: Reading | None) -> None:
        """Record how the structures were read. Only a reader may, before anyone else holds them."""
        self._readings, self._read_by = (reading,), None

    def note_option(self, name: str, value: Any) -> None:
        """Add an option to each reading. Only the reader may, before anyone else holds these structures."""
        self._readings = tuple(
            reading and reading._replace(options=(*reading.options, (name, value)))
            for reading in self._readings
        )

    def readings(self) -> list[Reading]:
        """The ways in which these structures were read."""
        found: Sequence[Reading | None] = self._readings
        if self._read_by is not None:
            found = [found[place] for place in np.unique(self._read_by).tolist()]
        return [reading for reading in found if reading is not None]

    def error(self, reason: str, structure: int | None = None, node: int | None = None) -> DataError:
        """An error at a structure, and at a node counted within it.

        Without `structure`, the error names the file if the whole set comes from one.
        """
        if structure is None:
            files = self.files.used()[1] if len(self.files) else self.files.vocabulary
            alone = len(files) == 1 and self.files.present.all()
            return DataError(reason, file=str(files[0]) if alone else None)
        code, line = self.files.codes[structure], self.lines[structure]
        if self._node_lines and node is not None:
            offsets, lines = self._node_lines
            if node < offsets[structure + 1] - offsets[structure]:  # Else reshaping added it.
                line = lines[offsets[structure] + node]
        return DataError(
            reason,
            file=None if code == ABSENT else str(self.files.vocabulary[code]),
            line=int(line) or None,
            structure=int(self.numbers[structure]),
            node=node,
        )
