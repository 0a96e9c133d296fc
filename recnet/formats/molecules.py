"""What the readers of molecules share: atoms and bonds as nodes and links."""

from typing import Any

from recnet.errors import DataError
from recnet.formats.cells import text_column
from recnet.formats.chemistry import Toolkit
from recnet.formats.source import Source
from recnet.structures.orientation import check_roots, orient, undirected
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.store import Columns, Store

SCAFFOLD = "scaffold"

_NUMBERS = ("aromatic", "charge", "hydrogens", "ring")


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
        self._elements: list[str] = []
        self._numbers: list[int] = []
        self._pairs: list[int] = []
        self._bonds: list[str] = []

    def add(self, molecule: Any, line: int) -> None:
        if self._hydrogens == "add":
            molecule = self.toolkit.chem.AddHs(molecule)
        atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
        if self._hydrogens == "count":
            atoms = [atom for atom in atoms if not _is_plain_hydrogen(atom)]
        nodes = {atom.GetIdx(): node for node, atom in enumerate(atoms, self._offsets[-1])}
        for atom, (index, node) in zip(atoms, nodes.items(), strict=True):
            self._elements.append(atom.GetSymbol())
            self._numbers += (
                atom.GetIsAromatic(),
                atom.GetFormalCharge(),
                atom.GetTotalNumHs(True),
                atom.IsInRing(),
            )
            # Atom by atom, since RDKit takes quadratic time to list a molecule's bonds.
            for bond in atom.GetBonds():
                if (other := nodes.get(bond.GetOtherAtomIdx(index), -1)) > node:
                    self._pairs += node, other
                    self._bonds.append(bond.GetBondType().name.lower())
        self._offsets.append(len(self._elements))
        self._lines.append(line)

    def reject(self, reason: str, line: int) -> None:
        self._source.reject(DataError(reason, file=self._source.name, line=line, structure=len(self._lines)))

    def store(self, graph: Columns) -> Store:
        origins = Origins.of(len(self._lines), self._source.name, self._lines)
        skeleton, order = undirected(self._offsets, self._pairs, origins)
        numbers = {
            name: pack(list(map(int, self._numbers[place :: len(_NUMBERS)])))
            for place, name in enumerate(_NUMBERS)
        }
        nodes = {"element": text_column(self._elements), **numbers}
        return orient(
            Store(skeleton, nodes, graph, {"bond": text_column(self._bonds).take(order)}), self._roots
        )


def _is_plain_hydrogen(atom: Any) -> bool:
    """Whether its neighbour's count says all about it: it is no isotope, ion, bridge or half of H2."""
    return bool(
        atom.GetAtomicNum() == 1
        and atom.GetDegree() == 1
        and not (atom.GetIsotope() or atom.GetFormalCharge())
        and atom.GetNeighbors()[0].GetAtomicNum() != 1
    )
