"""MDL's molfiles, V2000 and V3000, and SD files: molfiles with data fields, each ended by `$$$$`."""

import re
from collections.abc import Iterator
from contextlib import suppress

from recnet.formats.cells import name_odd_cells, text_column, typed
from recnet.formats.chemistry.molecules import Molecules
from recnet.formats.chemistry.toolkit import BadMolecule, Molecule, Toolkit
from recnet.formats.source import Source
from recnet.formats.tables.csv_table import without_absent_words, without_marks
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.scalars import as_number, quote
from recnet.structures.store import Store

_COUNTS = re.compile(r"[ \d]{2}\d[ \d]{2}\d[ \d]*+(?:[Vv][23]000\s*+)?")
_BOND = re.compile(r"(?:[ \d]{2}\d){3}[ \d]*+")
_FIELD = re.compile(r">[^<]*+<(.*)>|>.*?\b(DT\d++)")
_PLAIN_FIELD = re.compile(
    r">(?:\s++(?:(?:\d++|DT\d++|\([^()]*+\))\s*+)*+)?<.+>(?:\s*+(?:\d++|\([^()]*+\)))*+"
)
_NAMELESS_FIELD = re.compile(r">(?:\s++\d++)?(?:\s*+\([^()]*+\))?")
_HEADER_LINES = 3
_SYMBOL_END = 34
_WIDTH = 80
_FIXED = ("M  ALS", "M  SAP", "M  SDT")
_GROUPS = re.compile(r"(?s)M  S[A-Z]{2}[^\n]*+\n|M  V30 BEGIN SGROUP.*END SGROUP\n")
_ATOM_LISTS = re.compile(r"\nM  (?:ALS|V30 \d++ ++\"?(?:NOT ?)?\[)")
_UNREAD = re.compile(r"\n(?:(A  )|M  (?:STY.*|V30 \d++ )\b(?:SRU|COP|MON|MER|CRO|GRA)\b)")


def read(source: Source, *, roots: str = "center", hydrogens: str = "count") -> Store:
    molecules = Molecules(source, roots, hydrogens)
    titles, records = [], []
    for start, lines in _records(source.utf8.decode()):
        try:
            title, molecule, end = _molfile(lines, molecules.toolkit)
            fields = _fields(lines, end, molecule.doubts)
        except BadMolecule as bad:
            molecules.reject(bad.reason, start + bad.line - 1)
            continue
        molecules.add(molecule, start)
        titles.append(title)
        records.append(fields)
    names = dict.fromkeys(name for fields in records for name in fields)
    check_memory_to_fill(len(names) * len(records) - sum(map(len, records)), source.name)
    cells = {name: [fields.get(name, "") for fields in records] for name in names}
    if any(titles):
        name = "name"
        while name in cells:
            name += "_"
        cells = {name: titles, **cells}
    listed = {name: without_marks(text_column(values), None) for name, values in cells.items()}
    store = molecules.store({name: typed(without_absent_words(own), own) for name, own in listed.items()})
    name_odd_cells(store.graph, store.skeleton.origins.lines.tolist(), source.name)
    return store


def _records(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each record's first line, and its lines."""
    lines, start = [*text.removesuffix("\n").split("\n"), "$$$$"], 0
    for at, line in enumerate(lines):
        if "$$$$" not in line:
            continue
        # Where files were joined and one lacked its last line feed, the next title follows on this line.
        joined = line.startswith("$$$$") and any(map(_COUNTS.fullmatch, lines[at + 3 : at + 4]))
        if joined or line.strip() == "$$$$":
            if any(map(str.strip, lines[start:at])):
                yield start + 1, lines[start:at]
            lines[at] = line.strip()[4:]
            start = at + (not lines[at])


def _molfile(lines: list[str], toolkit: Toolkit) -> tuple[str, Molecule, int]:
    """The title, the molecule, and the index of the line after `M  END`."""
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
    end = next((at + 1 for at in range(counts, len(lines)) if _is_end(lines[at])), None)
    if end is None:
        raise BadMolecule("this molecule has no `M  END`; the file may be cut short", len(lines))
    filled = [at for at in range(counts, end - 1) if lines[at].strip() or lines[at - 1].startswith("A  ")]
    atoms, bonds = (int(lines[counts][at : at + 3].replace(" ", "")) for at in (0, 3))
    # RDKit would take bonds beyond the count for properties that it does not know, and drop them.
    rest = filled[1 + atoms + bonds :]
    if rest and _BOND.fullmatch(lines[rest[0]]):
        raise BadMolecule("there are more bonds than the counts above say", rest[0] + 1)
    # RDKit wants columns filled to their ends, where editors and other programs leave the spaces out.
    table = [lines[at].ljust(_WIDTH) if lines[at].startswith(_FIXED) else lines[at].rstrip() for at in filled]
    table[1 : 1 + atoms] = [line.ljust(_SYMBOL_END) for line in table[1 : 1 + atoms]]
    # Of the header, only the mark of three dimensions matters: it says whether wedges or coordinates count.
    solid = counts > 1 and lines[counts - 2][20:22].upper() == "3D"
    block = "\n".join(["", f"{'3D':>22}" * solid, "", *table, "M  END\n"])

    def line_of(own: int) -> int:
        return [*filled, end - 1][min(max(own - _HEADER_LINES - 1, 0), len(filled))] + 1

    try:
        molecule = _parsed(block, toolkit)
    except BadMolecule as bad:
        raise BadMolecule(f"RDKit refuses this molecule: {bad.reason}", line_of(bad.line)) from None
    if unread := _UNREAD.search(block):
        doubt = (
            "an atom's alias is not read" if unread[1] else "a polymer is read as the one unit that is drawn"
        )
        molecule.doubts[doubt] = line_of(block.count("\n", 0, unread.end()) + 1)
    if _ATOM_LISTS.search(block):
        _unlist(molecule, toolkit)
    return lines[counts - _HEADER_LINES].strip() if counts >= _HEADER_LINES else "", molecule, end


def _parsed(block: str, toolkit: Toolkit) -> Molecule:
    """Parse a molfile. If RDKit refuses it, try again without its S-groups, which are only notes."""
    try:
        return toolkit.from_block(block)
    except BadMolecule:
        if (bare := _GROUPS.sub("", block)) == block:
            raise
        with suppress(BadMolecule):
            molecule = toolkit.from_block(re.sub(r"(V30 COUNTS +\d+ +\d+ +)\d+", r"\g<1>0", bare))
            molecule.doubts["stepped over S-groups that RDKit cannot read"] = 1
            return molecule
        raise


def _is_end(line: str) -> bool:
    return "END" in line and line.split() == ["M", "END"]


def _unlist(molecule: Molecule, toolkit: Toolkit) -> None:
    """Make a wildcard of each atom that stands for a list of elements. RDKit takes the first of them."""
    for atom in molecule.graph.GetAtoms():
        if atom.HasQuery() and re.search("[,!]", atom.GetSmarts()):
            atom.SetAtomicNum(0)
            atom.SetNoImplicit(True)
            atom.SetHybridization(toolkit.chem.HybridizationType.UNSPECIFIED)
            atom.UpdatePropertyCache(False)


def _fields(lines: list[str], start: int, doubts: dict[str, int]) -> dict[str, str]:
    """A record's data fields by name.

    A value runs to the next field, and may start with `>`, as in `>100`.
    """
    fields: dict[str, str] = {}
    for line, header, value in _items(lines, start):
        if any(map(_is_end, value)):
            first = next(at for at, text in enumerate(value) if text)
            reason = f"expected a data field, as in `> <name>`, or `$$$$`, but found {quote(value[first])}"
            raise BadMolecule(reason, line + 1 + first)
        text = "\n".join(value).strip()
        if not (found := _FIELD.match(header)) or not (name := (found[2] or found[1]).strip()):
            if text:
                doubts.setdefault("stepped over text that is in no named field", line + (not header))
            continue
        if "\n\n" in text and as_number(number := text.partition("\n\n")[0]) is not None:
            doubts.setdefault(f"stepped over the text below the number in {quote(name)}", line)
            text = number
        if fields.get(name, text) != text:
            doubts.setdefault(f"the field {quote(name)} comes again, and its last value is read", line)
        fields[name] = text
    return fields


def _items(lines: list[str], start: int) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each field's line, header and value lines. The lines before any header come first."""
    line, header, value, within = start, "", list[str](), False
    for at, text in enumerate(map(str.strip, lines[start:]), start + 1):
        if text.startswith(">") and (
            _PLAIN_FIELD.fullmatch(text) if within else _FIELD.match(text) or _NAMELESS_FIELD.fullmatch(text)
        ):
            yield line, header, value
            line, header, value, within = at, text, [], True
        else:
            value.append(text)
            within = within and bool(text)
    yield line, header, value
