"""The part that all readers of molecules share, which turns atoms and bonds into nodes and links."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from recnet.errors import DataError
from recnet.formats.cells import text_column
from recnet.formats.chemistry.scaffolds import SCAFFOLD, scaffolds_of
from recnet.formats.chemistry.toolkit import Molecule, Toolkit
from recnet.formats.source import Source, report
from recnet.structures.columns import Integers, Reals, Text
from recnet.structures.orientation import check_roots, orient, undirected
from recnet.structures.origins import Origins
from recnet.structures.scalars import quote
from recnet.structures.store import Columns, Store, take_all

UNMARKED = "none"

_CONSTITUTION = ("element", "aromatic", "charge", "hydrogens", "ring", "bond")
"""The attributes that orient a molecule. Isotopes and stereochemistry only break the ties that remain."""
_HYDROGEN = 1
_NONE_MARKED = (UNMARKED,)  # The columns of a folder's files are joined fastest if they share vocabularies.


class Molecules:
    """The molecules of one file, as they are read. RDKit's own objects are not kept."""

    def __init__(self, source: Source, roots: str, hydrogens: str) -> None:
        check_roots(roots, source.name)
        if hydrogens not in ("count", "keep", "add"):
            reason = f"`hydrogens` must be 'count', 'keep' or 'add', not {quote(hydrogens)}"
            raise DataError(reason, file=source.name)
        self.toolkit = Toolkit(source.name)
        self._source, self._roots, self._hydrogens = source, roots, hydrogens
        self._offsets = [0]
        self._lines: list[int] = []
        self._pairs: list[int] = []
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._doubts: dict[str, list[int]] = defaultdict(list)

    def add(self, read: Molecule, line: int) -> None:
        chem, values, molecule = self.toolkit.chem, self._values, read.graph
        if self._hydrogens == "add":
            molecule = chem.AddHs(molecule)
        atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
        numbers = list(map(chem.Atom.GetAtomicNum, atoms))
        ends, bonds = _bonds(atoms)
        start = self._offsets[-1]
        if self._hydrogens == "count" and _HYDROGEN in numbers:
            kept = [at for at, atom in enumerate(atoms) if numbers[at] != _HYDROGEN or not _is_plain(atom)]
            nodes = {at: node for node, at in enumerate(kept, start)}
            atoms, numbers = [atoms[at] for at in kept], [numbers[at] for at in kept]
            rows = [row for row in range(len(bonds)) if ends[2 * row] in nodes and ends[2 * row + 1] in nodes]
            bonds = [bonds[row] for row in rows]
            self._pairs += [nodes[end] for row in rows for end in ends[2 * row : 2 * row + 2]]
        else:
            self._pairs += [start + end for end in ends]
        values["element"] += numbers
        values["aromatic"] += map(chem.Atom.GetIsAromatic, atoms)
        values["charge"] += map(chem.Atom.GetFormalCharge, atoms)
        values["hydrogens"] += map(chem.Atom.GetTotalNumHs, atoms, [True] * len(atoms))
        values["ring"] += map(chem.Atom.IsInRing, atoms)
        values["hybridization"] += map(chem.Atom.GetHybridization, atoms)
        values["isotope"] += map(chem.Atom.GetIsotope, atoms)
        values["connections"] += map(chem.Atom.GetTotalDegree, atoms)
        values["atomic_mass"] += map(chem.Atom.GetMass, atoms)
        values["ring_bond"] += map(chem.Bond.IsInRing, bonds)
        values["bond"] += map(chem.Bond.GetBondType, bonds)
        values["conjugated"] += map(chem.Bond.GetIsConjugated, bonds)
        for name, parts in (("chirality", atoms), ("stereo", bonds)):
            values[name] += map(_descriptor, parts) if read.labelled else [UNMARKED] * len(parts)
        self._offsets.append(start + len(atoms))
        self._lines.append(line)
        for doubt, place in read.doubts.items():
            self._doubts[doubt].append(line + place - 1)

    def reject(self, reason: str, line: int) -> None:
        self._source.reject(DataError(reason, file=self._source.name, line=line, structure=len(self._lines)))

    def store(self, graph: Columns) -> Store:
        for doubt, (line, *others) in self._doubts.items():
            more = f" (and in {len(others):,} more molecule{'s' * (len(others) > 1)})" * bool(others)
            report(f"{self._source.name}, line {line}: {doubt}{more}")
        origins = Origins.of(len(self._lines), self._source.name, self._lines)
        skeleton, order = undirected(self._offsets, self._pairs, origins)
        nodes, links = self._atoms(), take_all(self._links(), order)
        scaffolds = scaffolds_of(self.toolkit.chem, Store(skeleton, nodes, {}, links))
        # A model that reads a column of the table goes on reading it.
        nodes = {name if name in _CONSTITUTION else _free(name, graph): own for name, own in nodes.items()}
        ties = [_free("chirality", graph), _free("isotope", graph), "stereo"]
        graph = {**graph, _free(SCAFFOLD, graph): scaffolds}
        return orient(Store(skeleton, nodes, graph, links), self._roots, by=_CONSTITUTION, then=ties)

    def _atoms(self) -> Columns:
        chem, values = self.toolkit.chem, self._values
        numbers = np.array(values["element"], np.int32)
        # RDKit gives a hydrogen none, or `s`, according to how it came to be an atom.
        hybrids = np.array(values["hybridization"], np.int32)
        hybrids[numbers == _HYDROGEN] = chem.HybridizationType.S
        return {
            "element": Text(numbers, self.toolkit.symbols),
            **{name: Integers(values[name]) for name in ("aromatic", "charge", "hydrogens", "ring")},
            "chirality": _descriptors(values["chirality"]),
            "hybridization": Text(hybrids, _names(chem.HybridizationType)),
            "isotope": Integers(np.where(numbers, values["isotope"], 0)),  # A wildcard's is only a label.
            "connections": Integers(values["connections"]),
            "atomic_mass": Reals(np.where(numbers, values["atomic_mass"], 0)),
        }

    def _links(self) -> Columns:
        return {
            "bond": Text(self._values["bond"], _names(self.toolkit.chem.BondType)),
            "stereo": _descriptors(self._values["stereo"]),
            **{name: Integers(self._values[name]) for name in ("conjugated", "ring_bond")},
        }


def _bonds(atoms: list[Any]) -> tuple[list[int], list[Any]]:
    """The two ends of each bond, and the bonds.

    They are found by atom, since RDKit's list takes quadratic time.
    """
    ends, bonds = list[int](), []
    for index, atom in enumerate(atoms):
        for bond in atom.GetBonds():
            if (other := bond.GetOtherAtomIdx(index)) > index:
                ends += index, other
                bonds.append(bond)
    return ends, bonds


def _descriptor(part: Any) -> str:
    return str(part.GetProp("_CIPCode")) if part.HasProp("_CIPCode") else UNMARKED


def _descriptors(values: list[str]) -> Text:
    column = text_column(values)
    return Text(column.codes, _NONE_MARKED) if column.vocabulary == _NONE_MARKED else column


@cache
def _names(kinds: Any) -> tuple[str, ...]:
    """The lower-case names in one of RDKit's enumerations, by number."""
    return tuple(kinds.values[number].name.lower() for number in range(len(kinds.values)))


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _is_plain(hydrogen: Any) -> bool:
    """Whether a hydrogen can be only a count at its neighbour: it is no isotope, ion, bridge or
    half of H2.
    """
    return bool(
        hydrogen.GetDegree() == 1
        and not (hydrogen.GetIsotope() or hydrogen.GetFormalCharge())
        and hydrogen.GetNeighbors()[0].GetAtomicNum() != _HYDROGEN
    )
