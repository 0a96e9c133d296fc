"""MDL's molfiles, V2000 and V3000, and SD files: molfiles with data fields, each ended by `$$$$`."""

import re
from collections.abc import Iterator
from typing import Any

from recnet.formats.cells import name_odd_cells, text_column, typed
from recnet.formats.chemistry import BadMolecule, Toolkit
from recnet.formats.csv_table import without_gap_words, without_marks
from recnet.formats.molecules import Molecules
from recnet.formats.source import Source
from recnet.structures.gaps import afford_filling
from recnet.structures.scalars import quote
from recnet.structures.store import Store

_COUNTS = re.compile(r"[ \d]{2}\d[ \d]{2}\d[ \d]*+(?:[Vv][23]000\s*+)?")
_BOND = re.compile(r"(?:[ \d]{2}\d){3}[ \d]*+")
_FIELD = re.compile(r">[^<]*+<(.*)>|>.*?\b(DT\d++)")
_HEADER_LINES = 3


def read(source: Source, *, roots: str = "center", hydrogens: str = "count") -> Store:
    molecules = Molecules(source, roots, hydrogens)
    titles, records = [], []
    for start, lines in _records(source.utf8.decode()):
        try:
            title, molecule, end = _molfile(lines, molecules.toolkit)
            fields = _fields(lines, end)
        except BadMolecule as bad:
            molecules.reject(bad.reason, start + bad.line - 1)
            continue
        molecules.add(molecule, start)
        titles.append(title)
        records.append(fields)
    names = dict.fromkeys(name for fields in records for name in fields)
    afford_filling(len(names) * len(records) - sum(map(len, records)), source.name)
    cells = {name: [fields.get(name, "") for fields in records] for name in names}
    if any(titles):
        name = "name"
        while name in cells:
            name += "_"
        cells = {name: titles, **cells}
    listed = {name: without_marks(text_column(values), None) for name, values in cells.items()}
    store = molecules.store({name: typed(without_gap_words(own), own) for name, own in listed.items()})
    name_odd_cells(store.graph, store.skeleton.origins.lines.tolist(), source.name)
    return store


def _records(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line, and its lines."""
    lines, start = [*text.removesuffix("\n").split("\n"), "$$$$"], 0
    for at, line in enumerate(lines):
        if line.strip() == "$$$$":
            if any(map(str.strip, lines[start:at])):
                yield start + 1, lines[start:at]
            start = at + 1


def _molfile(lines: list[str], toolkit: Toolkit) -> tuple[str, Any, int]:
    """The title, the molecule, and the place of the line after `M  END`."""
    # The header's lines may be blank, so editors add and remove them. The counts show where it ends.
    usual = next((at for at, line in enumerate(lines) if line.strip()), 0) + _HEADER_LINES
    places = [at for at in (_HEADER_LINES, *range(usual, -1, -1)) if at < len(lines)]
    counts = next((at for at in places if _COUNTS.fullmatch(lines[at])), None)
    if counts is None:
        at = min(usual, _HEADER_LINES, len(lines) - 1)
        reason = (
            f"expected a molfile's counts of atoms and bonds on its fourth line, but found {quote(lines[at])}"
        )
        raise BadMolecule(reason, at + 1)
    end = next((at + 1 for at in range(counts, len(lines)) if lines[at].split() == ["M", "END"]), None)
    if end is None:
        raise BadMolecule("this molecule has no `M  END`; the file may be cut short", len(lines))
    filled = [at for at in range(counts, end - 1) if lines[at].strip() or lines[at - 1].startswith("A  ")]
    # RDKit would take bonds beyond the count for properties that it does not know, and drop them.
    rest = filled[1 + int(lines[counts][:3].replace(" ", "")) + int(lines[counts][3:6].replace(" ", "")) :]
    if rest and _BOND.fullmatch(lines[rest[0]]):
        raise BadMolecule("there are more bonds than the counts above say", rest[0] + 1)
    block = "\n" * _HEADER_LINES + "".join(f"{lines[at].rstrip()}\n" for at in filled) + "M  END\n"
    try:
        molecule = toolkit.from_block(block)
    except BadMolecule as bad:
        at = [*filled, end - 1][min(max(bad.line - _HEADER_LINES - 1, 0), len(filled))]
        raise BadMolecule(f"RDKit refuses this molecule: {bad.reason}", at + 1) from None
    return lines[counts - _HEADER_LINES].strip() if counts >= _HEADER_LINES else "", molecule, end


def _fields(lines: list[str], start: int) -> dict[str, str]:
    """A value runs to a blank line or to the next field, and may itself start with `>`, as in `>100`."""
    fields: dict[str, list[str]] = {}
    value: list[str] | None = None
    for line, text in enumerate(map(str.strip, lines[start:]), start + 1):
        if not text:
            value = None
        elif found := _FIELD.match(text):
            if (name := (found[2] or found[1]).strip()) in fields:
                raise BadMolecule(f"this molecule has the field {quote(name)} twice", line)
            value = fields[name] = []
        elif value is None:
            reason = f"expected a data field, as in `> <name>`, or `$$$$`, but found {quote(text)}"
            raise BadMolecule(reason, line)
        else:
            value.append(text)
    return {name: "\n".join(value) for name, value in fields.items()}
