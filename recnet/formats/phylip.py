"""PHYLIP alignments. A file does not say where its names end or how its rows lie, so each way is tried."""

import re
from collections.abc import Callable, Collection

from recnet.errors import DataError
from recnet.formats.alignment import Alignment, Sequence, key
from recnet.structures.scalars import quote

HEADER = re.compile(r"\s*+(\d{1,12})[ \t]++(\d{1,12})\b(.*+)")
_IGNORED = str.maketrans("", "", " \t0123456789")
_MORE_SITES = re.compile(r"[A-Za-z?.*-]{10}[A-Za-z?.* \t-]*|[ACGTUNacgtun?. \t-]+")

Line = tuple[int, str]
Cut = Callable[[str], tuple[str, str]]


def _at(separator: str) -> Cut:
    def cut(line: str) -> tuple[str, str]:
        name, *rest = re.split(separator, line.strip(), maxsplit=1)
        return name, "".join(rest)

    return cut


# Relaxed PHYLIP; PAML, whose names may hold single spaces; strict PHYLIP.
_CUTS: tuple[Cut, ...] = (_at(r"[ \t]"), _at(r"  |\t"), lambda line: (line[:10].strip(), line[10:]))


class _Misfit(Exception):
    def __init__(self, reason: str, line: int, fitted: int) -> None:
        self.reason, self.line, self.fitted = reason, line, fitted


def read(text: str, file: str, leaves: Collection[str]) -> Alignment:
    """The first alignment of a file. The keys of the `leaves` decide between readings that fit."""
    header = HEADER.match(text)
    assert header is not None
    count, sites, flags = int(header[1]), int(header[2]), header[3].upper()
    first_line = text.count("\n", 0, header.end()) + 1
    lines = [line for line in enumerate(text[header.end() :].split("\n"), first_line) if line[1].strip()]
    if len(lines) < count or not count:
        reason = f"the header counts {count:,} sequences, but {len(lines):,} lines follow"
        raise DataError(reason, file=file, line=first_line)
    layouts = (
        [_interleaved] if "I" in flags else [_sequential] if "S" in flags else [_sequential, _interleaved]
    )
    readings, misfits = [], []
    for cut in _CUTS:
        for layout in layouts:
            try:
                readings.append(layout(lines, count, sites, cut))
            except _Misfit as misfit:
                misfits.append(misfit)
    matches = [sum(key(sequence.name) in leaves for sequence in reading) for reading in readings]
    nearest = max(misfits, key=lambda misfit: misfit.fitted, default=None)
    if nearest and (not readings or (nearest.fitted == count and not any(matches))):
        raise DataError(nearest.reason, file=file, line=nearest.line)
    best, *rivals = (
        reading for reading, found in zip(readings, matches, strict=True) if found == max(matches)
    )
    if max(matches) == count and any(rival != best for rival in rivals):
        reason = "this reads as sequential and as interleaved; add S or I to the header"
        raise DataError(reason, file=file, line=first_line)
    return Alignment(file, best, same=".")


def _sequential(lines: list[Line], count: int, sites: int, cut: Cut) -> list[Sequence]:
    sequences: list[Sequence] = []
    at = 0
    while len(sequences) < count:
        if at == len(lines):
            reason = f"the header counts {count:,} sequences, but the file ends after {len(sequences):,}"
            raise _Misfit(reason, lines[-1][0], len(sequences))
        line, (name, rest) = lines[at][0], cut(lines[at][1])
        parts = [rest.translate(_IGNORED)]
        size, at = len(parts[0]), at + 1
        while size < sites and at < len(lines):
            if size + len(more := lines[at][1].translate(_IGNORED)) > sites:
                break
            parts.append(more)
            size, at = size + len(more), at + 1
        sequences.append(Sequence(name, line, "".join(parts)))
        if size != sites:
            raise _wrong_length(sequences[-1], sites, len(sequences) - 1)
    _check_rest(lines[at:], count)
    return sequences


def _interleaved(lines: list[Line], count: int, sites: int, cut: Cut) -> list[Sequence]:
    names, starts = zip(*(cut(text) for _, text in lines[:count]), strict=True)
    parts = [[start.translate(_IGNORED)] for start in starts]
    size, at = len(parts[0][0]), count
    while size < sites and at < len(lines):
        for name, held, (_, text) in zip(names, parts, lines[at : at + count], strict=False):
            again, rest = cut(text)  # Some programs repeat the names in every block.
            held.append((rest if again == name and rest else text).translate(_IGNORED))
        size, at = size + len(parts[0][-1]), at + count
    sequences = [
        Sequence(name, line, "".join(held))
        for name, (line, _), held in zip(names, lines, parts, strict=False)
    ]
    wrong = [sequence for sequence in sequences if len(sequence.letters) != sites]
    if wrong:
        raise _wrong_length(wrong[0], sites, count - len(wrong))
    _check_rest(lines[at:], count)
    return sequences


def _wrong_length(sequence: Sequence, sites: int, fitted: int) -> _Misfit:
    reason = f"{quote(sequence.name)} has {len(sequence.letters):,} sites, but the header counts {sites:,}"
    return _Misfit(reason, sequence.line, fitted)


def _check_rest(lines: list[Line], count: int) -> None:
    """Notes and further data sets may follow, as in PAML's files, but no more sites."""
    if lines and _MORE_SITES.fullmatch(lines[0][1].strip()):
        raise _Misfit("the sequences go on past the sites that the header counts", lines[0][0], count)
