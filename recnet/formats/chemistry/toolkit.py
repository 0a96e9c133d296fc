"""This module calls RDKit with its log silenced. A refused molecule raises `BadMolecule` with the reason."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from recnet.errors import DataError

_STAMP = re.compile(r"^\[[\d:]+\] *(?:SMILES Parse Error: )?", re.MULTILINE)
_ECHO = re.compile(r" (?:for input|while parsing):.*")
_LONGEST_COMPLAINT = 200
_STEREO = re.compile(r"[@/\\|]")
_NOT_TETRAHEDRAL = re.compile(r"@(?:AL|SP|TB|OH)|=\[C@@?\]=")
_MIRRORED = {"R": "S", "S": "R", "M": "P", "P": "M"}
_NO_DESCRIPTORS = "this molecule is too regular for RDKit to name its stereochemistry, so it is read without"
# The length, in characters of a SMILES or lines of a molfile, past which false stereocentres are not weeded
# out. That takes cubic time on a polymer.
_LONG = 2000
_MOST_COMPARISONS = 1_250_000  # About a second. A protein takes hundreds, but a cage may take any number.
_MOST_LONG_COMPARISONS = 30_000  # Along a polymer, each takes longer than the last.


class BadMolecule(Exception):
    """A molecule cannot be read. `line` is counted from 1 within the molecule's text."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line


@dataclass(slots=True)
class Molecule:
    graph: Any
    """The molecule as RDKit's `Mol`."""
    labelled: bool = False
    """Whether atoms or bonds may have a descriptor, such as R or E, as their `_CIPCode`."""
    doubts: dict[str, int] = field(default_factory=dict)
    """A message for each thing that was skipped, with its line in the molecule's text."""


class Toolkit:
    def __init__(self, file: str) -> None:
        try:
            from rdkit import Chem, rdBase
        except ImportError as error:
            reason = f"reading molecules needs RDKit ({error}); run `pip install 'recnet[rdkit]'`"
            raise DataError(reason, file=file) from None
        self.chem, self._base = Chem, rdBase
        self.symbols = _symbols(Chem)
        """The element symbols by atomic number, where 0 is the wildcard."""
        self._smiles = {sanitize: Chem.SmilesParserParams() for sanitize in (False, True)}
        for sanitize, settings in self._smiles.items():
            settings.sanitize, settings.removeHs, settings.parseName = sanitize, False, False

    def from_smiles(self, text: str) -> Molecule:
        # RDKit would drop some of these from the end, and read what is left.
        if stray := re.search(r"[^ -~]", text):
            raise BadMolecule(f"character {stray.start() + 1}, {stray[0]!r}, has no place in a SMILES")
        if re.match(r"\S++ ++(?!\|)", text):
            raise BadMolecule("a SMILES holds no space; a name needs a column of its own")

        def parse(sanitize: bool) -> Any:
            return self.chem.MolFromSmiles(text, self._smiles[sanitize])

        if not _STEREO.search(text):
            return Molecule(self._parsed(lambda: parse(False)))
        molecule = self._with_stereo(parse, len(text))
        if _NOT_TETRAHEDRAL.search(text):
            molecule.doubts[
                "the chirality of an allene, or of a centre that is no tetrahedron, is not read"
            ] = 1
        return molecule

    def from_block(self, text: str) -> Molecule:
        # RDKit counts columns in bytes, and would cut a letter in two. No text that we keep is in a block.
        plain = text.encode("ascii", "replace").decode()
        return self._with_stereo(
            lambda sanitize: self.chem.MolFromMolBlock(plain, sanitize, False), plain.count("\n")
        )

    def from_drawing(self, graph: Any, points: list[tuple[float, ...]]) -> Molecule:
        """A checked molecule, with the stereochemistry that the coordinates of its atoms show."""
        places = self.chem.Conformer(len(points))
        for atom, point in enumerate(points):
            places.SetAtomPosition(atom, point)
        places.Set3D(any(z for _, _, z in points))
        graph.AddConformer(places)
        with self._base.BlockLogs(), suppress(ValueError, RuntimeError):  # Atoms in one place show none.
            self.chem.AssignAtomChiralTagsFromStructure(graph)
            self.chem.DetectBondStereochemistry(graph)
            self.chem.AssignStereochemistry(graph, cleanIt=True, force=True)
            return self._labelled(graph)
        return Molecule(graph)

    def _with_stereo(self, parse: Callable[[bool], Any], length: int) -> Molecule:
        """Parse with stereochemistry.

        RDKit drops false stereocentres only if it checks as it parses, and then it gives no reason for a
        failure.
        """
        with self._base.BlockLogs(), suppress(ValueError, RuntimeError):
            if length > _LONG:
                self.chem.SetBondStereoFromDirections(graph := self._parsed(lambda: parse(False)))
                return self._labelled(graph, _MOST_LONG_COMPARISONS)
            if (graph := parse(True)) is not None:
                return self._labelled(graph)
        return Molecule(self._parsed(lambda: parse(False)), doubts={_NO_DESCRIPTORS: 1})

    def _labelled(self, graph: Any, comparisons: int = _MOST_COMPARISONS) -> Molecule:
        """The molecule with the descriptors of Cahn, Ingold and Prelog, which depend on no numbering."""
        if graph.GetStereoGroups():
            self.chem.CanonicalizeStereoGroups(graph)
        self.chem.AssignCIPLabels(graph, maxRecursiveIterations=comparisons)
        for group in graph.GetStereoGroups():
            if (kind := group.GetGroupType().name) != "STEREO_ABSOLUTE":
                for part in (*group.GetAtoms(), *group.GetBonds()):
                    if part.HasProp("_CIPCode") and (code := part.GetProp("_CIPCode")) in _MIRRORED:
                        part.SetProp("_CIPCode", code + (_MIRRORED[code] if kind == "STEREO_AND" else "*"))
        return Molecule(graph, labelled=True)

    def checked(self, molecule: Any) -> Any:
        """Check a molecule's valences, and find its rings, aromaticity and implied hydrogens."""
        try:
            with self._base.BlockLogs():
                self.chem.SanitizeMol(molecule)
        except (ValueError, RuntimeError) as error:
            said = _complaint(str(error))
            raise BadMolecule(said + " (atoms count from 0)" * ("atom" in said)) from None
        return molecule

    def _parsed(self, parse: Callable[[], Any]) -> Any:
        try:
            with self._base.BlockLogs():
                molecule = parse()
            said = self._logged(parse) if molecule is None else ""
        except (ValueError, RuntimeError) as error:
            molecule, said = None, str(error)
        if molecule is None:
            reason = _complaint(said)
            if line := re.search(r" (?:on|at) line:? *(\d+)", reason):
                raise BadMolecule(reason.replace(line[0], ""), int(line[1]))
            raise BadMolecule(reason)
        return self.checked(molecule)

    def _logged(self, parse: Callable[[], Any]) -> str:
        """The text that a failing `parse` logs. RDKit's parsers give their reasons in no other way."""
        said: list[str] = []
        thread, logger = threading.get_ident(), logging.getLogger("rdkit")

        def keep(record: logging.LogRecord) -> bool:
            if others := threading.get_ident() != thread:
                return others
            said.append(record.getMessage())
            return False

        status = self._base.LogStatus()
        self._base.LogToPythonLogger()
        logger.addFilter(keep)
        try:
            parse()
        finally:
            logger.removeFilter(keep)
            for silenced in re.findall(r"(\S+):disabled", status):
                self._base.DisableLog(silenced)
        return "\n".join(said)


@cache
def _symbols(chem: Any) -> tuple[str, ...]:
    return tuple(map(chem.GetPeriodicTable().GetElementSymbol, range(119)))


def _complaint(log: str) -> str:
    """The sentence that matters, without time stamps, stack traces or the input."""
    lines = [line for line in map(str.strip, _STAMP.sub("", log).split("\n")) if line.strip("*-")]
    if not lines:
        return "RDKit gives no reason"
    reason = _ECHO.sub("", lines[0])
    if reason == "Range Error" and "AtomIdx" in log:
        reason = "a bond names an atom that does not exist"
    elif reason.endswith(("Violation", "Range Error")) and len(lines) > 1:
        reason = lines[1]
    elif position := re.search(r"around position (\d+)", log):
        reason += f" near character {position[1]}"
    return " ".join(reason.split())[:_LONGEST_COMPLAINT]
