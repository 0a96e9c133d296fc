"""SMILES: a list with a molecule and its name on each line, or a table with a column of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.chemistry.molecules import Molecules
from recnet.formats.chemistry.toolkit import BadMolecule, Molecule, Toolkit
from recnet.formats.shaping import NoSuchColumn
from recnet.formats.source import Source
from recnet.formats.tables.csv_table import read_table, texts
from recnet.structures.scalars import quote
from recnet.structures.store import Store, take_all

_WORD = re.compile(r"smiles|\bsmile\b", re.IGNORECASE)
# An extension between bars belongs to the SMILES before it.
_SPACED = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S++(?: \|[^|]*+\|(?!\S))?')
_LINES_SAMPLED = 20


def read(
    source: Source,
    *,
    roots: str = "center",
    hydrogens: str = "count",
    column: str | None = None,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    quoting: bool | None = None,
    summaries: bool = False,
) -> Store:
    molecules = Molecules(source, roots, hydrogens)
    if not isinstance(column, str | None):
        raise DataError(f"`column` must be a column's name, not {quote(column)}", file=source.name)
    given = texts("columns", columns, source.name)
    listed = delimiter == " " or (delimiter is None and _is_list(source, column, given))
    if listed:
        source, columns = _as_table(source, column, given)
        delimiter, quoting = "\t", True
    table = read_table(
        source,
        columns=columns,
        delimiter=delimiter,
        decimal=decimal,
        missing=missing,
        quoting=quoting,
        summaries=summaries,
    )
    if not table.lines:
        return molecules.store({})
    column = _chosen(list(table.cells), column, source.name)
    kept = []
    for row, (line, text) in enumerate(zip(table.lines, table.cells[column].tolist(), strict=True)):
        if not (text := (text or "").strip()):
            molecules.reject(f"this row has no molecule in `{column}`", line)
            continue
        try:
            molecules.add(_molecule(text, molecules.toolkit), line)
        except BadMolecule as bad:
            molecules.reject(f"cannot read the SMILES {quote(text)}: {bad.reason}", line)
        else:
            kept.append(row)
    graph = {name: each for name, each in table.columns.items() if not listed or each.present.any()}
    return molecules.store(take_all(graph, np.array(kept, np.intp)))


def _molecule(text: str, toolkit: Toolkit) -> Molecule:
    """Parse a SMILES.

    If RDKit refuses it, try again without its extension between bars, which is only notes.
    """
    try:
        return toolkit.from_smiles(text)
    except BadMolecule:
        if " |" not in text:
            raise
    molecule = toolkit.from_smiles(text.partition(" |")[0].rstrip())
    molecule.doubts["stepped over an extension between bars that RDKit cannot read"] = 1
    return molecule


def _chosen(names: list[str], column: str | None, file: str) -> str:
    if column in names:
        return str(column)
    exact = [name for name in names if name.lower() == "smiles"]
    found = [] if column else exact or list(filter(_WORD.search, names))
    if len(found) == 1:
        return found[0]
    reason = (
        f"{listing(found)} could each hold the molecules"
        if found
        else f"there is no column `{column or 'smiles'}`, only {listing(names, most=30)}"
    )
    reason += "; name the right one with the option `column`"
    raise NoSuchColumn.of("column", column, reason, file) if column else DataError(reason, file=file)


def _is_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _is_list(source: Source, column: str | None, given: list[str]) -> bool:
    """Whether the lines are cut at white space, and not as a spreadsheet's are."""
    lines = list(filter(_is_content, source.utf8.decode().split("\n")))[:_LINES_SAMPLED]
    if not lines or re.match(r'"?sep=', lines[0]):
        return not lines
    if given:
        return len(given) == 1 or not any(lines[0].count(mark) == len(given) - 1 for mark in ",;\t")
    headers = [line for line in lines if (column in line if column else _WORD.search(line))]
    if not headers or (source.suffix == ".smi" and headers[0] is not lines[0]):
        # No SMILES holds a comma or a semicolon, though a name may.
        return not re.search("[,;]", lines[0] if source.suffix in (".csv", ".tsv") else lines[0].split()[0])
    return not any(
        re.search(r"[,;\t|]", line) for line in (headers if source.suffix == ".csv" else headers[:1])
    )


def _as_table(source: Source, column: str | None, given: list[str]) -> tuple[Source, list[str]]:
    """A list of SMILES rewritten as tab-separated rows on the same lines, and the names of its columns."""
    lines = [line.strip() if _is_content(line) else "" for line in source.utf8.decode().split("\n")]
    names = given
    if not names and (start := next((at for at, line in enumerate(lines) if line), None)) is not None:
        first = _cells(lines[start], 0)
        if column in first or any(_WORD.search(name) for name in first if " " not in name):
            names, lines[start] = first, ""
    width = len(names) or max(2, *(line.count("\t") + 1 for line in lines))
    padded = not names or width == 2
    names = names or ["smiles", "name", *(f"column_{place}" for place in range(3, width + 1))]
    if len(names) == 1:  # A table of one column would take a blank line for a missing value.
        names, width, padded = [*names, "name" + "_" * (names == ["name"])], 2, True
    rows = (_cells(line, width) for line in lines)
    full = (row + [""] * (width - len(row)) if row and padded else row for row in rows)
    text = "\n".join("\t".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in full)
    return replace(source, content=text.encode(), encoding="utf-8"), names


def _cells(line: str, width: int) -> list[str]:
    """Split a line at tabs if it has any, and else at spaces. Of two columns, the second is the rest."""
    cells = line.split("\t") if "\t" in line else _SPACED.findall(line)
    if width == 2 < len(cells):
        cells = [cells[0], line[len(cells[0]) :]]
    return [
        cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
        for cell in map(str.strip, cells)
    ]
