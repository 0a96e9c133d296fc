"""Bemis-Murcko scaffolds: a molecule's rings, the chains between them, and what those hold by double bonds.

RDKit's own `MurckoDecompose` takes cubic time. Pruning the side chains from their ends takes linear time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recnet.structures.arrays import owners
from recnet.structures.columns import Text
from recnet.structures.deferred import Deferred
from recnet.structures.store import Store

SCAFFOLD = "scaffold"

_LARGEST = 1000  # Atoms. RDKit writes a SMILES by recursion, and in more than linear time.
_ORDERS = {"single": 1, "double": 2, "triple": 3}
_SYMMETRIC = (*_ORDERS, "aromatic", "quadruple")

_Bonds = dict[int, dict[int, str]]
"""The kind of each bond, by atom and neighbour."""


def scaffolds_of(chem: Any, molecules: Store) -> Text:
    """Each molecule's scaffold as canonical SMILES, without stereochemistry or isotopes.

    `molecules` has each bond as one link.
    """
    if not molecules.nodes["ring"].array.any():
        return Text(np.zeros(len(molecules.skeleton), np.int32), ("",))
    return Deferred(_Scaffolds(chem, molecules), np.arange(len(molecules.skeleton)))


class _Scaffolds:
    """A cached function from a molecule's number to its scaffold."""

    def __init__(self, chem: Any, molecules: Store) -> None:
        self._chem, self._molecules, self._known = chem, molecules, dict[int, str | None]()

    def __call__(self, number: int) -> str | None:
        if number not in self._known:
            start, end = self._molecules.skeleton.offsets[number : number + 2].tolist()
            has_rings = self._molecules.nodes["ring"].array[start:end].any()
            self._known[number] = (
                self._of(self._molecules.take(slice(number, number + 1))) if has_rings else ""
            )
        return self._known[number]

    def _of(self, molecule: Store) -> str | None:
        bonds: _Bonds = {atom: {} for atom in range(molecule.skeleton.node_count)}
        for a, b, kind in _links(molecule):
            bonds[a][b] = bonds[b][a] = kind
        core = _core(bonds)
        core |= {other for atom in core for other, kind in bonds[atom].items() if kind == "double"}
        return self._smiles(molecule, bonds, core) if len(core) <= _LARGEST else None

    def _smiles(self, molecule: Store, bonds: _Bonds, kept: set[int]) -> str:
        chem, places = self._chem, {atom: place for place, atom in enumerate(sorted(kept))}
        elements, aromatic, charges, hydrogens = (
            molecule.nodes[name].tolist() for name in ("element", "aromatic", "charge", "hydrogens")
        )
        scaffold = chem.RWMol()
        for at, place in places.items():
            cut = (kind for other, kind in bonds[at].items() if other not in kept and elements[other] != "H")
            atom = chem.Atom(elements[at])
            atom.SetIsAromatic(bool(aromatic[at]))
            atom.SetFormalCharge(charges[at])
            atom.SetNoImplicit(True)
            atom.SetNumExplicitHs(hydrogens[at] + sum(_ORDERS.get(kind, 0) for kind in cut))
            scaffold.AddAtom(atom)
            for other, kind in bonds[at].items():
                if other < at and other in kept:
                    name = kind.upper() if kind in _SYMMETRIC else "UNSPECIFIED"
                    scaffold.AddBond(places[other], place, getattr(chem.BondType, name))
        scaffold.UpdatePropertyCache(False)
        return str(chem.MolToSmiles(scaffold))


def _links(molecule: Store) -> Iterator[tuple[int, int, str]]:
    tails = owners(molecule.skeleton.child_offsets).tolist()
    return zip(tails, molecule.skeleton.children.tolist(), molecule.links["bond"].tolist(), strict=True)


def _core(bonds: _Bonds) -> set[int]:
    """The atoms that are left once those with one neighbour or none have been removed, again and again."""
    degrees = {atom: len(others) for atom, others in bonds.items()}
    ends = [atom for atom, degree in degrees.items() if degree < 2]
    for atom in ends:
        for other in bonds[atom]:
            degrees[other] -= 1
            if degrees[other] == 1:
                ends.append(other)
    return set(bonds).difference(ends)
