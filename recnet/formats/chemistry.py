"""RDKit, without its log: a molecule that it refuses is a `BadMolecule` with its complaint."""

import logging
import re
import threading
from collections.abc import Callable
from typing import Any

from recnet.errors import DataError
from recnet_dsl.forks import importing

_STAMP = re.compile(r"^\[[\d:]+\] *(?:SMILES Parse Error: )?", re.MULTILINE)
_ECHO = re.compile(r" (?:for input|while parsing):.*")
_LONGEST_COMPLAINT = 200


class BadMolecule(Exception):
    """`line` is counted from 1 within the molecule's text."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line


class Toolkit:
    def __init__(self, file: str) -> None:
        try:
            with importing:
                from rdkit import Chem, rdBase
        except ImportError as error:
            reason = f"reading molecules needs RDKit ({error}); run `pip install 'recnet[rdkit]'`"
            raise DataError(reason, file=file) from None
        self.chem, self._base = Chem, rdBase
        self._smiles = Chem.SmilesParserParams()
        self._smiles.sanitize = self._smiles.removeHs = self._smiles.parseName = False

    def from_smiles(self, text: str) -> Any:
        # RDKit would drop some of these from the end, and read what is left.
        if stray := re.search(r"[^ -~]", text):
            raise BadMolecule(f"character {stray.start() + 1}, {stray[0]!r}, has no place in a SMILES")
        if re.match(r"\S++ ++(?!\|)", text):
            raise BadMolecule("a SMILES holds no space; a name needs a column of its own")
        return self._parsed(lambda: self.chem.MolFromSmiles(text, self._smiles))

    def from_block(self, text: str) -> Any:
        # RDKit counts columns in bytes, and would cut a letter in two. No text that we keep is in a block.
        plain = text.encode("ascii", "replace").decode()
        return self._parsed(lambda: self.chem.MolFromMolBlock(plain, sanitize=False, removeHs=False))

    def checked(self, molecule: Any) -> Any:
        """With its valences checked, and its rings, aromaticity and implied hydrogens found."""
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
        """What a failing call logs. Its parsers give their reasons in no other way."""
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
