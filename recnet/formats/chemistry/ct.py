"""ChemDraw's connection table: a title, `atoms bonds`, then `x y z element` and `atom atom order` lines."""

import re
from typing import Any

from recnet.formats.cells import text_column
from recnet.formats.chemistry.molecules import Molecules
from recnet.formats.chemistry.toolkit import BadMolecule, Molecule, Toolkit
from recnet.formats.source import Source
from recnet.structures.scalars import quote
from recnet.structures.store import Store

_COUNTS = re.compile(r"\s*+(\d{1,9})\s++(\d{1,9})(?:\s++\d++)*+\s*+", re.ASCII)
_NUMBER = r"\s*+([+-]?(?>\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eE][+-]?\d++)?)"
_ATOM = re.compile(rf"{_NUMBER * 3}\s++([A-Za-z]++|\*|R[#\d]++)(?:\s.*)?")
_BOND = re.compile(r"\s*+(\d{1,9})\s++(\d{1,9})\s++(\d{1,9})(?:\s++(\S++).*+)?\s*+", re.ASCII)
_RUN_TOGETHER = re.compile(r"([ \d]{2}\d)(\d{3})(  \d.*)")  # Atoms from 100 on fill their three columns.
_ORDERS = {1: "SINGLE", 2: "DOUBLE", 3: "TRIPLE", 4: "AROMATIC"}
_ISOTOPES = {"D": 2, "T": 3}
_WILDCARD = re.compile(r"[*AQX]|R[#\d]*+")

_Lines = list[tuple[int, str]]


def read(source: Source, *, roots: str = "center", hydrogens: str = "count") -> Store:
    molecules = Molecules(source, roots, hydrogens)
    texts = enumerate(source.utf8.decode().split("\n"), 1)
    titles = []
    if lines := [(line, text) for line, text in texts if text.strip()]:
        # The title may be blank, and it may look like the counts.
        titled = not (len(lines) > 1 and _COUNTS.fullmatch(lines[0][1]) and _ATOM.fullmatch(lines[1][1]))
        try:
            molecule = _molecule(lines[titled:] or [(lines[0][0] + 1, "")], lines[0][0], molecules.toolkit)
        except BadMolecule as bad:
            molecules.reject(bad.reason, bad.line)
        else:
            molecules.add(molecule, lines[0][0])
            titles.append(lines[0][1].strip() * titled)
    return molecules.store({"title": text_column(titles)})


def _molecule(lines: _Lines, start: int, toolkit: Toolkit) -> Molecule:
    """Parse one molecule. `start` is the line of the title, or else of the counts."""
    chem, doubts = toolkit.chem, {}
    atoms, bonds = map(int, _fields(_COUNTS, *lines[0], "the numbers of atoms and of bonds"))
    rest = lines[1 + atoms + bonds :]
    if len(lines) < 1 + atoms + bonds or any(
        _ATOM.fullmatch(text) or _BOND.fullmatch(text) for _, text in rest
    ):
        reason = f"this line promises {atoms} atoms and {bonds} bonds, but {len(lines) - 1} lines follow"
        raise BadMolecule(reason, lines[0][0])
    if rest:
        doubts["stepped over the text below the bonds"] = rest[0][0]
    graph, points = chem.RWMol(), []
    for line, text in lines[1 : 1 + atoms]:
        *point, symbol = _fields(_ATOM, line, text, "an atom, as `x y z element`")
        graph.AddAtom(_atom(toolkit, symbol, line))
        points.append(tuple([float(each.replace(",", ".")) for each in point]))
    shaped = any(z for _, _, z in points)
    for line, text in lines[1 + atoms : 1 + atoms + bonds]:
        tight = _RUN_TOGETHER.fullmatch(text) if atoms < 1000 else None
        spaced = " ".join(tight.groups()) if tight else text
        *numbers, style = _fields(_BOND, line, spaced, "a bond, as `atom atom order`")
        a, b, order = map(int, numbers)
        if min(a, b) < 1 or max(a, b) > atoms:
            raise BadMolecule(f"this bond joins {a} and {b}, but the atoms are 1 to {atoms}", line)
        if a == b or graph.GetBondBetweenAtoms(a - 1, b - 1):
            raise BadMolecule(f"atom {a} is bonded to " + ("itself" if a == b else f"atom {b} twice"), line)
        if order not in _ORDERS:
            raise BadMolecule(f"a bond's order is 1, 2, 3, or 4 for aromatic, but not {order}", line)
        if order == 1 and style not in (None, "0", "1"):
            doubts.setdefault("how this bond is drawn is not read; a wedge needs a molfile", line)
        shaped = shaped or order == 2
        graph.AddBond(a - 1, b - 1, chem.BondType.names[_ORDERS[order]])
    try:
        toolkit.checked(graph)
    except BadMolecule as bad:
        raise BadMolecule(f"RDKit refuses this molecule: {bad.reason}", lines[0][0]) from None
    molecule = toolkit.from_drawing(graph, points) if shaped else Molecule(graph)
    molecule.doubts |= {doubt: line - start + 1 for doubt, line in doubts.items()}
    return molecule


def _atom(toolkit: Toolkit, symbol: str, line: int) -> Any:
    if (element := symbol.capitalize()) in toolkit.symbols:
        return toolkit.chem.Atom(toolkit.symbols.index(element))
    if _WILDCARD.fullmatch(symbol):
        return toolkit.chem.Atom(0)
    if element not in _ISOTOPES:
        raise BadMolecule(f"there is no element {quote(symbol)}", line)
    hydrogen = toolkit.chem.Atom(1)
    hydrogen.SetIsotope(_ISOTOPES[element])
    return hydrogen


def _fields(pattern: re.Pattern[str], line: int, text: str, expected: str) -> tuple[str, ...]:
    if not (found := pattern.fullmatch(text)):
        raise BadMolecule(f"expected {expected}, but found {quote(text.strip())}", line)
    return found.groups()
