"""Aligned sequences, and what their letters stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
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
    """If the file says: "nucleotide", "amino acid", or "symbol" for one that stands for itself."""
    absent: str = "-?"
    same: str = ""
    """The character that repeats the first sequence."""
    sets: Mapping[str, str] = field(default_factory=dict)
    """Stand-in characters for the sets that the file spells out."""

    def decode(self) -> tuple[NDArray[np.intp], list[Meaning]]:
        """A code per sequence and site, and what each code means."""
        self._check_lengths()
        text = "".join(sequence.letters for sequence in self.sequences)
        points = np.frombuffer(text.encode("utf-32-le"), np.uint32).reshape(len(self.sequences), -1)
        if self.same:
            points = np.where(points == ord(self.same), points[0], points)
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
                reason = (
                    f"site {site + 1} of {quote(sequence.name)} is {spelled!r}, which is no {kind} or gap"
                )
                raise DataError(reason, file=self.file, line=sequence.line) from None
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

    def _guess_kind(self, counts: Mapping[str, int]) -> str:
        letters = [(letter.upper(), count) for letter, count in counts.items() if letter.isalpha()]
        if not letters and any(map(str.isdigit, counts)):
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
        choices = [
            ""
            if member in self.absent
            else _ALPHABETS[kind][member.upper()]
            if kind in _ALPHABETS
            else member
            for member in members
        ]
        if not all(choices):
            return None
        values = sorted(set("".join(choices)))
        return values[0] if len(values) == 1 else values


def key(name: str) -> str:
    """What names are matched by: Newick and NEXUS write a space as an underscore."""
    return " ".join(name.replace("_", " ").split())
