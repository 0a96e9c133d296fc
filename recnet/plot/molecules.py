"""A molecule's structural formula, which RDKit draws from the attributes of the atoms and bonds."""

import io
from typing import Any

from numpy.typing import NDArray

from recnet._support.extras import require
from recnet.formats.shaping import Readings
from recnet.plot import style
from recnet.plot.style import Axes
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.structures import store_of

PIXELS = (1600, 1200)
LONGEST_BOND = 200
"""In pixels. Without a bound, a small molecule would fill the figure."""
_OF_ATOMS = ("element", "aromatic", "charge", "hydrogens")
_PLAIN_BONDS = ("single", "double", "triple", "aromatic", "quadruple")


def is_molecule(data: Structures) -> bool:
    """Whether the structure has what a reader of molecules gives, with one node for each atom."""
    copied = Readings(store_of(data).skeleton.origins.readings()).chosen("molecules").get("roots") == "all"
    has_bonds = "bond" in data.links or not data.outdegrees.any()
    return has_bonds and not copied and all(name in data.nodes for name in _OF_ATOMS)


def draw(ax: Axes, data: Structures, colours: NDArray[Any], notes: list[str]) -> None:
    """Draw each atom on a disc of its colour, with its note beside it."""
    chem, drawing = (
        require(f"rdkit.Chem{module}", extra="rdkit", purpose="A picture of a molecule")
        for module in ("", ".Draw.rdMolDraw2D")
    )
    molecule, places = _molecule(chem, data)
    for node, place in places.items():
        molecule.GetAtomWithIdx(place).SetProp("atomNote", notes[node])
    canvas = drawing.MolDraw2DCairo(*PIXELS)
    options = canvas.drawOptions()
    options.useBWAtomPalette()
    options.fixedBondLength, options.maxFontSize, options.bondLineWidth = LONGEST_BOND, -1, 5
    options.atomHighlightsAreCircles, options.highlightRadius, options.baseFontSize = True, 0.4, 0.5
    canvas.DrawMolecule(
        drawing.PrepareMolForDrawing(molecule),
        highlightAtoms=list(places.values()),
        highlightBonds=[],
        highlightAtomColors={place: tuple(colours[node, :3].tolist()) for node, place in places.items()},
    )
    canvas.FinishDrawing()
    ax.imshow(style.matplotlib("image").imread(io.BytesIO(canvas.GetDrawingText())), interpolation="none")


def _molecule(chem: Any, data: Structures) -> tuple[Any, dict[int, int]]:
    """RDKit's molecule, and the atom of each node. A node that only joins the parts of a salt has none."""
    table = chem.GetPeriodicTable()
    numbers = {table.GetElementSymbol(number): number for number in range(119)}
    elements, aromatic, charges, hydrogens = (data.nodes.column(name).tolist() for name in _OF_ATOMS)
    molecule, places = chem.RWMol(), {}
    for node in (node for node, element in enumerate(elements) if element in numbers):
        atom = chem.Atom(numbers[elements[node]])
        atom.SetIsAromatic(bool(aromatic[node]))
        atom.SetFormalCharge(int(charges[node] or 0))
        atom.SetNoImplicit(True)
        places[node] = molecule.AddAtom(atom)
    counted = {node: int(hydrogens[node] or 0) for node in places}
    kinds = data.links.column("bond").tolist() if "bond" in data.links else [None] * len(data.children)
    for a, b, kind in zip(owners(data.child_offsets).tolist(), data.children.tolist(), kinds, strict=True):
        if a != b and a in places and b in places and not molecule.GetBondBetweenAtoms(places[a], places[b]):
            name = kind.upper() if kind in _PLAIN_BONDS else "ZERO"
            molecule.AddBond(places[a], places[b], getattr(chem.BondType, name))
            counted[a] -= elements[b] == "H"
            counted[b] -= elements[a] == "H"
    for node, place in places.items():
        molecule.GetAtomWithIdx(place).SetNumExplicitHs(max(counted[node], 0))
    molecule.UpdatePropertyCache(False)
    return molecule.GetMol(), places
