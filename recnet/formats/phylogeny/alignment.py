"""Aligned sequences, and what their letters stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.source import report
from recnet.structures.scalars import quote

Meaning = str | list[str] | None
"""A value, "one of these", or absent."""

_NUCLEOTIDES = {
    **{base: base for base in "ACGT"},
    **{"U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "", "X": ""},
}
_AMINO_ACIDS = {
    **{acid: acid for acid in "ACDEFGHIKLMNOPQRSTUVWY*"},
    **{"B": "DN", "Z": "EQ", "J": "IL", "X": ""},
}
_ALPHABETS = {"nucleotide": _NUCLEOTIDES, "amino acid": _AMINO_ACIDS}
_MOSTLY = 0.7
"""Above this share of A, C, G, T, U and N, another letter is a slip in DNA and no sign of a protein."""


@dataclass(frozen=True)
class Sequence:
    name: str
    line: int
    letters: str


@dataclass(frozen=True)
class Alignment:
    file: str
    sequences: list[Sequence]
    kind: str | None = None
    """The kind that the file declares, if any: "nucleotide", "amino acid", or "symbol" for plain states."""
    absent: str = "-?"
    same: str = ""
    """The character that repeats the first sequence."""
    sets: Mapping[str, str] = field(default_factory=dict)
    """Stand-in characters for the sets that the file spells out."""
    symbols: str = ""
    """The states that the file declares, besides those of its `kind`."""
    respects_case: bool = False
    """Whether `a` and `A` are two symbols."""
    repeats: NDArray[np.int64] | None = None
    """How often each column occurs, if they are site patterns. Codons have one count for three."""
    kept: NDArray[np.bool_] | None = None
    """A mask of the columns that count, if the file excludes some."""
    numbered: bool = False
    """Whether a tree may give the sequences by their numbers."""

    def decode(self) -> tuple[NDArray[np.intp], list[Meaning]]:
        """A code per sequence and column that is kept, and what each code means."""
        self._check_lengths()
        text = "".join(sequence.letters for sequence in self.sequences)
        points = np.frombuffer(text.encode("utf-32-le"), np.uint32).reshape(len(self.sequences), -1)
        if self.same:
            points = np.where(points == ord(self.same), points[0], points)
        sites = np.arange(points.shape[1]) if self.kept is None else np.flatnonzero(self.kept)
        points = points if self.kept is None else points[:, sites]
        counts = np.bincount(points.ravel())
        letters = {chr(point): int(counts[point]) for point in np.flatnonzero(counts)}
        kind = self.kind or self._guess_kind(letters)
        meanings: list[Meaning] = []
        for letter in letters:
            try:
                meanings.append(self._meaning(letter, kind))
            except KeyError:
                row, site = np.argwhere(points == ord(letter))[0]
                sequence, spelled = self.sequences[row], self.sets.get(letter, letter)
                place = f"site {sites[site] + 1} of {quote(sequence.name)}"
                reason = f"{place} is {spelled!r}, which is no {kind} or gap"
                raise DataError(reason, file=self.file, line=sequence.line) from None
        if kind == "symbol" and self.symbols:
            self._check_symbols(meanings)
        return (np.cumsum(counts > 0) - 1)[points], meanings

    def _check_lengths(self) -> None:
        if not any(sequence.letters for sequence in self.sequences):
            raise DataError("this alignment has no sites", file=self.file)
        model, *others = self.sequences
        for other in others:
            if len(other.letters) != len(model.letters):
                reason = (
                    f"the sequences are not aligned: {quote(other.name)} has {len(other.letters):,} sites, "
                    f"but {quote(model.name)} has {len(model.letters):,}"
                )
                raise DataError(reason, file=self.file, line=other.line)

    def _check_symbols(self, meanings: list[Meaning]) -> None:
        if others := sorted({state for meaning in meanings for state in meaning or ()} - set(self.symbols)):
            report(f"{self.file}: the matrix has states that its `symbols` do not list: {listing(others)}")

    def _guess_kind(self, counts: Mapping[str, int]) -> str:
        letters = [(letter.upper(), count) for letter, count in counts.items() if letter.isalpha()]
        if sum(count for digit, count in counts.items() if digit.isdigit()) > sum(n for _, n in letters):
            return "symbol"
        bases = sum(count for letter, count in letters if letter in "ACGTUN")
        is_dna = bases >= _MOSTLY * sum(count for _, count in letters)
        return (
            "nucleotide" if is_dna or all(letter in _NUCLEOTIDES for letter, _ in letters) else "amino acid"
        )

    def _meaning(self, letter: str, kind: str) -> Meaning:
        members = self.sets.get(letter, letter)
        if letter == self.same:
            raise KeyError(letter)
        choices = [self._states(member, kind) for member in members]
        if not all(choices):
            return None
        values = sorted(set("".join(choices)))
        return values[0] if len(values) == 1 else values

    def _states(self, letter: str, kind: str) -> str:
        if letter in self.absent:
            return ""
        if letter.upper() in (alphabet := _ALPHABETS.get(kind, {})):
            return alphabet[letter.upper()]
        for spelling in letter if self.respects_case else (letter, letter.swapcase()):
            if spelling in self.symbols:
                return spelling
        if alphabet:
            raise KeyError(letter)
        return letter if self.respects_case or not letter.isascii() else letter.upper()


def key(name: str) -> str:
    """The form in which names are compared, since Newick and NEXUS write a space as an underscore."""
    return " ".join(name.replace("_", " ").split())
