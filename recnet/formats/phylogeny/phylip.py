"""PHYLIP alignments. A file does not say where its names end or how its rows lie, so each way is tried."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from recnet.errors import DataError
from recnet.formats.phylogeny.alignment import Alignment, Sequence
from recnet.formats.phylogeny.phylip_options import Header, Lines, pattern_counts, read_header
from recnet.formats.source import report
from recnet.structures.scalars import quote

HEADER = re.compile(r"\s*+\d{1,12}[ \t]++\d{1,12}\b")

Cut = Callable[[str], tuple[str, str]]


def _at(separator: str) -> Cut:
    def cut(line: str) -> tuple[str, str]:
        name, *rest = re.split(separator, line.strip(), maxsplit=1)
        return name, "".join(rest)

    return cut


# Relaxed PHYLIP; PAML, whose names may hold single spaces; strict PHYLIP.
_CUTS: tuple[Cut, ...] = (_at(r"[ \t]"), _at(r"  |\t"), lambda line: (line[:10].strip(), line[10:]))


class _Spelling(NamedTuple):
    ignored: dict[int, int | None]
    more_sites: re.Pattern[str]


# Among letters, digits number the sites. Otherwise they are the states.
_LETTERS = _Spelling(
    str.maketrans("", "", " \t0123456789"),
    re.compile(r"[A-Za-z?.*-]{10}[A-Za-z?.* \t-]*|[ACGTUNacgtun?. \t-]+"),
)
_DIGITS = _Spelling(str.maketrans("", "", " \t"), re.compile(r"[0-9?. \t-]+"))


class _Misfit(Exception):
    def __init__(self, reason: str, line: int, fitted: int) -> None:
        self.reason, self.line, self.fitted = reason, line, fitted


class _Reading(NamedTuple):
    sequences: list[Sequence]
    end: int


def read(text: str, file: str, is_leaf: Callable[[str], bool], dataset: int | None) -> Alignment:
    """Read one of a file's data sets. The tree's leaves decide between readings that fit."""
    lines = [line for line in enumerate(text.split("\n"), 1) if line[1].strip()]
    alignment, at = _data_set(lines, 0, file, is_leaf)
    for number in range(1, dataset or 1):
        if not _opens_data_set(lines, at):
            raise DataError(f"there is no data set {dataset}: the file has {number}", file=file)
        alignment, at = _data_set(lines, at, file, is_leaf)
    if dataset is None and _opens_data_set(lines, at):
        report(
            f"{file}, line {lines[at][0]}: another data set starts here, and only the first is read; "
            "choose one, as in `dataset=2`"
        )
    return alignment


def _opens_data_set(lines: Lines, at: int) -> bool:
    """Whether a data set starts at line `at`. Trees after an alignment also have two numbers before them."""
    return at + 1 < len(lines) and bool(HEADER.match(lines[at][1])) and lines[at + 1][1].lstrip()[0] != "("


def _data_set(lines: Lines, at: int, file: str, is_leaf: Callable[[str], bool]) -> tuple[Alignment, int]:
    header = read_header(lines, at, file)
    if len(lines) - header.end < header.count or not header.count:
        reason = f"the header counts {header.count:,} sequences, but {len(lines) - header.end:,} lines follow"
        raise DataError(reason, file=file, line=header.line)
    first = "".join(text.split(None, 1)[-1][-60:] for _, text in lines[header.end : header.end + 2])
    misfits = []
    for spelling in (_DIGITS, _LETTERS) if _has_more_digits(first) else (_LETTERS, _DIGITS):
        try:
            sequences, end = _best_reading(lines, header, spelling, is_leaf, file)
        except _Misfit as misfit:
            misfits.append(misfit)
            continue
        repeats = header.weights
        if "P" in header.options:
            repeats, end = pattern_counts(lines, end, header, file)
        counts = None if repeats is None else np.array(repeats, np.int64)
        return Alignment(file, sequences, same=".", repeats=counts, numbered=True), end
    raise DataError(misfits[0].reason, file=file, line=misfits[0].line)


def _has_more_digits(text: str) -> bool:
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _best_reading(
    lines: Lines, header: Header, spelling: _Spelling, is_leaf: Callable[[str], bool], file: str
) -> _Reading:
    count, options = header.count, header.options
    layouts = (
        [_interleaved] if "I" in options else [_sequential] if "S" in options else [_sequential, _interleaved]
    )
    readings, misfits = [], []
    for cut in _CUTS:
        for layout in layouts:
            try:
                reading = layout(lines, header, cut, spelling.ignored)
                _check_rest(lines, reading, header, spelling)
                readings.append(reading)
            except _Misfit as misfit:
                misfits.append(misfit)
    matches = [sum(is_leaf(sequence.name) for sequence in reading.sequences) for reading in readings]
    nearest = max(misfits, key=lambda misfit: misfit.fitted, default=None)
    if nearest and (not readings or (nearest.fitted == count and not any(matches))):
        raise nearest
    best, *rivals = (
        reading for reading, found in zip(readings, matches, strict=True) if found == max(matches)
    )
    # Where the leaves are the sequences' numbers, no name tells the readings apart.
    all_fit = max(matches) == count or all(is_leaf(str(number + 1)) for number in range(count))
    if all_fit and any(_letters(rival) != _letters(best) for rival in rivals):
        reason = "this reads as sequential and as interleaved; add S or I to the header"
        raise DataError(reason, file=file, line=header.line)
    return best


def _letters(reading: _Reading) -> str:
    return "".join(sequence.letters for sequence in reading.sequences)


def _sequential(lines: Lines, header: Header, cut: Cut, ignored: dict[int, int | None]) -> _Reading:
    count, sites, at = header.count, header.sites, header.end
    sequences: list[Sequence] = []
    while len(sequences) < count:
        if at == len(lines):
            reason = f"the header counts {count:,} sequences, but the file ends after {len(sequences):,}"
            raise _Misfit(reason, lines[-1][0], len(sequences))
        line, (name, rest) = lines[at][0], cut(lines[at][1])
        parts = [rest.translate(ignored)]
        size, at = len(parts[0]), at + 1
        while size < sites and at < len(lines):
            if size + len(more := lines[at][1].translate(ignored)) > sites:
                break
            parts.append(more)
            size, at = size + len(more), at + 1
        sequences.append(Sequence(name, line, "".join(parts)))
        if size != sites:
            raise _wrong_length(sequences[-1], sites, len(sequences) - 1)
    return _Reading(sequences, at)


def _interleaved(lines: Lines, header: Header, cut: Cut, ignored: dict[int, int | None]) -> _Reading:
    count, sites, at = header.count, header.sites, header.end + header.count
    firsts = lines[header.end : at]
    names, starts = zip(*(cut(text) for _, text in firsts), strict=True)
    parts = [[start.translate(ignored)] for start in starts]
    size = len(parts[0][0])
    while size < sites and at < len(lines):
        if not lines[at][1].translate(ignored):  # A line that numbers the sites of the next block.
            at += 1
            continue
        for name, held, (_, text) in zip(names, parts, lines[at : at + count], strict=False):
            again, rest = cut(text)  # Some programs repeat the names in every block.
            held.append((rest if again == name and rest else text).translate(ignored))
        size, at = size + len(parts[0][-1]), at + count
    sequences = [
        Sequence(name, line, "".join(held))
        for name, (line, _), held in zip(names, firsts, parts, strict=True)
    ]
    wrong = [sequence for sequence in sequences if len(sequence.letters) != sites]
    if wrong:
        raise _wrong_length(wrong[0], sites, count - len(wrong))
    return _Reading(sequences, at)


def _wrong_length(sequence: Sequence, sites: int, fitted: int) -> _Misfit:
    reason = f"{quote(sequence.name)} has {len(sequence.letters):,} sites, but the header counts {sites:,}"
    return _Misfit(reason, sequence.line, fitted)


def _check_rest(lines: Lines, reading: _Reading, header: Header, spelling: _Spelling) -> None:
    """Raise `_Misfit` if more sites follow. Notes, pattern counts and further data sets may, as in PAML."""
    if spelling is _DIGITS and not _has_more_digits(_letters(reading)):
        raise _Misfit("the sequences mix digits and letters", header.line, -1)
    if reading.end >= len(lines) or (spelling is _DIGITS and "P" in header.options):
        return
    line, text = lines[reading.end]
    words = text.split()
    is_header = len(words) == 2 and words[0] == str(header.count) and words[1].isdigit()
    if spelling.more_sites.fullmatch(text.strip()) and not is_header:
        raise _Misfit("the sequences go on past the sites that the header counts", line, header.count)
