"""The options in the header of a PHYLIP or PAML alignment, and the lines that they announce."""

import re
from dataclasses import dataclass

from recnet.errors import DataError
from recnet.structures.scalars import as_number, quote

Lines = list[tuple[int, str]]
"""The lines that are not blank, with their numbers."""

_COUNTS = re.compile(r"\s*+(\d{1,12})[ \t]++(\d{1,12})\b(.*+)")
_OPTIONS = re.compile(r"(?<!\S)[GCSIPW]++(?!\S)")
_GENES = re.compile(r"\s*+[Gg]\s*+(\d{1,12}+)([\d\s,]*+)(?:\[.*)?")
_NUMBERS = re.compile(r"[\d\s,]++")
_WEIGHTS = re.compile(r"[0-9A-Z]*+")
_NAME_WIDTH = 10
_MOST_SITES = 10**12


@dataclass(frozen=True)
class Header:
    count: int
    sites: int
    options: str
    line: int
    end: int
    """The index of the first sequence among the lines."""
    weights: list[int] | None


def read_header(lines: Lines, at: int, file: str) -> Header:
    line, text = lines[at]
    counts = _COUNTS.match(text)
    assert counts is not None
    sites, options = int(counts[2]), "".join(_OPTIONS.findall(counts[3].upper()))
    at, weights = at + 1, None
    if "W" in options:
        weights, at = _weights(lines, at, sites, line, file)
    if "G" in options:
        at = _after_genes(lines, at, sites)
    return Header(int(counts[1]), sites, options, line, at, weights)


def _weights(lines: Lines, at: int, sites: int, line: int, file: str) -> tuple[list[int], int]:
    """The site weights and the next line's index. PHYLIP's `W` line has a digit per site, or A for 10 on."""
    marks = ""
    if at < len(lines) and (text := lines[at][1]).startswith("W"):
        word, *rest = text.split()
        marks, at = word[_NAME_WIDTH:] + "".join(rest), at + 1
        while len(marks) < sites and at < len(lines):
            marks, at = marks + "".join(lines[at][1].split()), at + 1
    if len(marks) != sites or not _WEIGHTS.fullmatch(marks):
        reason = f"the option W needs a line `W` before the sequences, with {sites:,} weights"
        raise DataError(reason, file=file, line=line)
    return [int(mark, 36) for mark in marks], at


def _after_genes(lines: Lines, at: int, sites: int) -> int:
    """The index of the line after PAML's genes.

    The `G` line counts the genes. Their lengths follow on it, or else a mark for each site below it.
    """
    while at < len(lines) and lines[at][1].strip()[0] + lines[at][1].strip()[-1] == "[]":
        at += 1
    if at == len(lines) or not (found := _GENES.fullmatch(lines[at][1])):
        return at  # With the option C, the genes are the three places of a codon.
    genes, lengths = int(found[1]), len(re.findall(r"\d+", found[2]))
    item = r"\d+" if lengths or genes > 9 else r"\d"
    left, at = genes - lengths if lengths else sites, at + 1
    while left > 0 and at < len(lines) and _NUMBERS.fullmatch(lines[at][1]):
        left, at = left - len(re.findall(item, lines[at][1])), at + 1
    return at


def pattern_counts(lines: Lines, at: int, header: Header, file: str) -> tuple[list[int], int]:
    """How often each column occurs, under PAML's option P. Patterns of codons have one count for three."""
    counts: list[int] = []
    while len(counts) < header.sites and at < len(lines):
        line, text = lines[at]
        numbers = [number for word in text.split() if (number := as_number(word)) is not None]
        is_header = 3 * len(counts) == header.sites and len(numbers) == 2 and numbers[0] == header.count
        if len(numbers) < len(text.split()) or is_header:
            break
        for word, number in zip(text.split(), numbers, strict=True):
            if not (0 <= number < _MOST_SITES and number.is_integer()):
                reason = f"a site pattern occurs a whole number of times, but this count is {quote(word)}"
                raise DataError(reason, file=file, line=line)
        counts += map(int, numbers)
        at += 1
    if len(counts) not in (header.sites, header.sites / 3):
        reason = (
            f"the option P needs a count for each of the {header.sites:,} site patterns after the sequences, "
            f"but there are {len(counts):,}"
        )
        raise DataError(reason, file=file, line=header.line)
    return counts, at
