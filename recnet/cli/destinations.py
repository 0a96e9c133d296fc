"""This module chooses the format of predictions, and writes them in it."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.cli import kinds, streams
from recnet.cli.failures import note
from recnet.cli.options import is_skipping
from recnet.cli.overwriting import keep_other_kinds, keep_piped
from recnet.cli.results import Result, with_results
from recnet.cli.tables import csv_lines, csv_rows, json_lines, link_rows, unused
from recnet.errors import DataError
from recnet.formats import registry
from recnet.formats.chemistry.scaffolds import SCAFFOLD
from recnet.formats.nested import CannotHold
from recnet.formats.options import checked
from recnet.formats.shaping import LIKE, Readings
from recnet.formats.source import Source, suffix_of
from recnet.formats.tables import csv_table
from recnet.formats.trees.conllu_editing import edited
from recnet.formats.writing import as_written, lines_of
from recnet.structures import Structures
from recnet.structures.columns import Column, Reals
from recnet.structures.scalars import uncommented
from recnet.structures.structures import store_of

LAYOUTS = ("jsonl", "csv", *(each.name for each in registry.FORMATS if each.written and each.name != "jsonl"))

_TABLES = ("csv", "smiles")
_HOLD_ALL = ("jsonl", *_TABLES)


class Destination:
    """The file that predictions go to. Its format may give way to JSON lines, unless `--format` named it.

    `labels` are attributes that tell the nodes apart, and so go wherever a result of the nodes goes.
    """

    def __init__(
        self,
        path: str,
        layout: str | None,
        file: streams.DataFile,
        data: Structures,
        labels: Sequence[str] = (),
    ) -> None:
        self._path, self._file, self._data = path, file, data
        labels = list(dict.fromkeys([*labels, *["name"] * (file.format == "edges")]))
        self._labels = [Result(n, _as_read(data.nodes.column(n)), False) for n in labels if n in data.nodes]
        self._to_file, self._suffix = path != streams.STANDARD, suffix_of(path)
        self._delimiter = "\t" if self._suffix in (".tsv", ".smi", ".smiles") else ","
        named = registry.with_suffix(self._suffix)
        alike = self._to_file and file.path != streams.STANDARD and suffix_of(file.path) == self._suffix
        own = file.format if alike else None
        self._format = layout or (named.name if named else own) or "jsonl"
        self._fixed, self._skipping = bool(layout), is_skipping(file.options)

    def rehearse(self, placeholders: Sequence[Result] | None, what: str) -> None:
        """Check before the work that the format can hold results like `placeholders`, or probabilities if
        `None`. `what` is the option that asked for them.
        """
        if self._format == "smiles" and self._file.format != "smiles":
            self._give_way("only molecules that were read as SMILES can be written so")
        elif self._format in _HOLD_ALL:
            pass
        elif not registry.named(self._format).written:
            self._give_way(f"the `{self._format}` format is only read")
        elif placeholders is None:
            self._give_way(f"the `{self._format}` format cannot hold the results of {what}")
        else:
            with warnings.catch_warnings(action="ignore"):  # They come when the results are written.
                self._written_back(placeholders)
        keep_other_kinds(self._path, kinds.of_results(self._format))

    def write(self, results: Sequence[Result]) -> None:
        lines = None if self._format in _HOLD_ALL else self._written_back(results)
        if lines is None:
            lines = self.json(results) if self._format == "jsonl" else self._table(results)
        self._write(lines)

    def write_draws(self, drawn: Structures, results: Sequence[Result], states: Sequence[Result]) -> None:
        """Write `drawn`, the data with the results and the `states`.

        A format leaves the states out if it must.
        """
        if self._format in _TABLES:
            self._write(self._table([*results, *states]))
            return
        lines = None
        if self._format != "jsonl":
            with suppress(CannotHold):
                lines = self._holding([*results, *states])
            lines = lines or self._written_back(results)
        self._write(lines or (line + "\n" for line in self._lines(drawn)))

    def _write(self, lines: Iterable[str]) -> None:
        if piped := self._file.piped:
            lines = keep_piped(self._path, piped, lines)
        streams.write_text(lines, self._path)

    def _give_way(self, reason: str) -> None:
        name = self._path if self._to_file else "<stdout>"
        if self._fixed:
            raise DataError(f"{reason}\nhelp: use --format jsonl or csv, which hold any result", file=name)
        keep_other_kinds(self._path, kinds.of_results("jsonl"))
        note(f"warning: {name}: {reason}; writing JSON lines instead")
        self._format = "jsonl"

    def _written_back(self, results: Sequence[Result]) -> Iterator[str] | None:
        """The data with the results as its attributes; `None` if the format had to give way."""
        try:
            return self._holding(results)
        except CannotHold as error:
            self._give_way(error.reason.partition("; write `jsonl`")[0])
            return None

    def _holding(self, results: Sequence[Result]) -> Iterator[str]:
        data, source = with_results(self._data, results), self._file.source
        if source and self._format == self._file.format == "conllu":
            names = {result.attribute for result in results}
            lines: Iterable[str] = edited(source, store_of(data), names)
        else:
            lines = self._lines(data)
        return (line + "\n" for line in lines)

    def _lines(self, data: Structures) -> Iterator[str]:
        format = registry.named(self._format)
        if self._file.is_folder:
            with suppress(CannotHold):
                return lines_of(format, store_of(data), self._path)
            # The name of each structure's file is no part of what the files held.
            data = data.with_attributes(graph={"file": None})
        return lines_of(format, store_of(data), self._path)

    def json(self, results: Sequence[Result]) -> Iterator[str]:
        """The lines that `write` gives in the format `jsonl`."""
        data = self._data
        if not self._to_file:
            bare = Structures.from_arrays(data.offsets, data.child_offsets, data.children)
            return json_lines(bare, [*self._places(results), *self._labels_for(results), *results])
        # Under its own name and at its own level, a result needs no second copy.
        moved = [result for result in results if result.attribute != result.name]
        return json_lines(
            with_results(Structures(as_written(store_of(data))), moved), [*self._places(results), *results]
        )

    def own_table(self) -> Iterator[str]:
        """The rows of a table of molecules as they were read, with no column added."""
        columns = self._carried([])
        rows = csv_rows(self._data, [], columns)
        return csv_lines((row[:-1] for row in rows), self._delimiter)

    def _table(self, results: Sequence[Result]) -> Iterator[str]:
        if of_links := [result.name for result in results if result.per_link]:
            if len(of_links) < len(results):
                raise DataError(
                    f"a table has rows for the nodes or for the links, and `{of_links[0]}` is per link\n"
                    "help: choose the states with --state NAME, or write JSON lines",
                    file=self._path if self._to_file else "<stdout>",
                )
            return csv_lines(link_rows(self._data, results, self._labels), self._delimiter)
        carried, added = _merged(self._carried(results), results)
        if not (carried and self._file.format == "edges"):
            added = [*self._labels_for([*carried, *added]), *added]
        if self._format == "smiles":  # Other programs look for the molecule in the first column.
            carried.sort(key=lambda column: "smiles" not in column.name.lower())
        rows: Iterable[list[Any]] = csv_rows(
            self._data, [*added, *self._places(results, of_rows=True)], carried
        )
        readings = Readings(store_of(self._data).skeleton.origins.readings())
        if carried and self._file.format == "csv" and self._file.source and "by" in readings.chosen():
            header, *body = rows
            places = _rows_of_nodes(self._file.source, self._file.options | readings.chosen())
            rows = [header, *(row for _, row in sorted(zip(places, body, strict=True)))]
        return csv_lines(rows, self._delimiter)

    def _labels_for(self, columns: Sequence[Result]) -> list[Result]:
        """The labels that are not among the columns yet, if any of those is of the nodes."""
        taken, by_node = {c.name for c in columns}, not all(column.per_structure for column in columns)
        return [label for label in self._labels if by_node and label.name not in taken]

    def _carried(self, results: Sequence[Result]) -> list[Result]:
        """The columns that the rows of the input had."""
        data, format = self._data, self._file.format
        if not (self._to_file or self._skipping):
            return []
        readings = Readings(store_of(data).skeleton.origins.readings())
        # The reader made these of columns that are carried themselves.
        vectors = {entry.partition(":")[0] for entry in readings.chosen().get("vectors", ())}
        if format == "csv" or (format == "edges" and not all(result.per_structure for result in results)):
            names = [name for name in data.nodes if name not in vectors]
            if (
                format == "edges"
                and len(names) > 1
                and data.nodes[names[1]].tolist() == data.nodes[names[0]].tolist()
            ):
                names = names[1:]  # The reader copies the table's first column to `name`.
            return [Result(name, _as_read(data.nodes.column(name)), False) for name in names]
        if not (self._file.is_folder or format in ("smiles", "sdf")):
            return []
        names = [name for name in data.graph if name not in vectors]
        if readings.of_family("molecules"):
            names.remove(
                max((name for name in names if name.rstrip("_") == SCAFFOLD), key=len)
            )  # The reader's.
        return [Result(name, _as_read(data.graph.column(name)), True) for name in names]

    def _places(self, results: Sequence[Result], *, of_rows: bool = False) -> list[Result]:
        """Columns that say where each structure starts, since counting does not tell once records are
        skipped.
        """
        if not self._skipping:
            return []
        origins = store_of(self._data).skeleton.origins
        taken = [*self._data.graph, *self._data.nodes, *(result.name for result in results)]
        if of_rows and self._file.format == "csv" and self._file.source and origins.node_lines is not None:
            return [Result(unused("line", taken), origins.node_lines, False)]
        places = {"line": origins.lines}
        if self._file.source is None:
            places = {"path": origins.files.array, **places}
        return [Result(unused(name, taken), values, True) for name, values in places.items()]


def _as_read(column: Column) -> NDArray[Any]:
    """The values; or the cells, where numbers would not spell them, as with the code `1.10`."""
    if column.cells is None or not isinstance(column, Reals):
        return column.array
    categories = column.categories()
    return np.array([*categories.spellings, None], object)[categories.codes]


def _merged(carried: Sequence[Result], results: Sequence[Result]) -> tuple[list[Result], list[Result]]:
    """The input's columns and the new ones. Values that a result displaces move to `NAME_observed`."""
    columns = {column.name: column for column in carried}
    added = [result for result in results if result.name not in columns or result.classes is not None]
    for result in results:
        for name in dict.fromkeys((result.attribute, result.name)):
            if result.classes is None and name is not None and (old := columns.get(name)):
                columns[name] = replace(result, name=name)
                taken = [*columns, *(column.name for column in added)]
                added.append(replace(old, name=unused(f"{name}_observed", taken)))
    return list(columns.values()), added


def _rows_of_nodes(source: Source, given: dict[str, Any]) -> list[int]:
    """For each node of a table's sequences, its row: the reader gathers each sequence's rows together."""
    options = checked(
        registry.named("csv"),
        {k: v for k, v in given.items() if k not in (LIKE, *registry.COMMON)},
        source.name,
    )
    keys = options.pop("by")
    with warnings.catch_warnings(action="ignore"):  # The first reading gave them.
        cells = csv_table.read_table(replace(source, skip_bad=True), **options).cells
    keys = [key if key in cells else uncommented(key) for key in keys]
    sequences: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(*(cells[key].tolist() for key in keys), strict=True)):
        if None not in key:
            sequences.setdefault(key, []).append(row)
    return [row for rows in sequences.values() for row in rows]
