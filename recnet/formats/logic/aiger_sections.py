"""The sections of an AIGER file, ASCII or binary, up to version 1.9 (Biere, Heljanko and Wieringa, 2011)."""

import re
from typing import NamedTuple

from recnet.errors import DataError
from recnet.formats.source import Source, report
from recnet.structures.scalars import quote
from recnet_dsl import limits

_HEADER = re.compile(rb"a[ai]g(?:[ \t]++\d{1,18}+){5,9}")
_NUMBERS = re.compile(rb"\d{1,18}+(?:[ \t]++\d{1,18}+)*+")
_SYMBOL = re.compile(rb"([ilobcjf])(\d{1,18}+)(?: (.*))?")
_BYTES_PER_NODE = 400
_LONGEST_DELTA = 63  # bits

SECTIONS = {"i": "input", "l": "latch", "o": "output", "b": "bad state", "c": "constraint"}
SECTIONS |= {"j": "justice property", "f": "fairness constraint", "a": "AND gate"}


class Row(NamedTuple):
    """The literals of a line, with those that a binary file leaves out. Its gates have no line."""

    literals: list[int]
    line: int | None


class Sections:
    """A parsed AIGER file. `rows` has each section under its letter, and `names` its symbols by position."""

    def __init__(self, source: Source) -> None:
        self._file, self._binary = source.name, source.content.startswith(b"aig")
        self._text = source.content if self._binary else source.utf8
        self._at, self._line = 0, 0
        self.rows: dict[str, list[Row]] = {letter: [] for letter in SECTIONS}
        self.names: dict[str, dict[int, str]] = {letter: {} for letter in SECTIONS}
        self.justice_sizes: list[int] = []
        self._counted = True  # Whether lines can still be counted.
        if header := self._next():
            self._read(self._counts(header))
            self._symbols(source.encoding if self._binary else None)

    def error(self, reason: str, line: int | None) -> DataError:
        return DataError(reason, file=self._file, line=line, structure=0)

    def _here(self, reason: str) -> DataError:
        return self.error(reason, self._line if self._counted else None)

    def _counts(self, header: bytes) -> dict[str, int]:
        if not _HEADER.fullmatch(header):
            raise self._here(f"expected a header such as `aag 3 2 0 1 1`, but found {_shown(header)}")
        if header.startswith(b"aig") != self._binary:
            raise self._here("a binary AIGER file must start with its header; this one was changed as text")
        most, *numbers = map(int, header.split()[1:])
        counts = dict(zip("iloabcjf", [*numbers, 0, 0, 0, 0], strict=False))
        nodes = counts["i"] + counts["l"] + counts["a"]
        if most < nodes or (self._binary and most > nodes):
            raise self._here(f"the header has {most} variables for {nodes} inputs, latches and gates")
        limits.check("memory", nodes * _BYTES_PER_NODE, f"{self._file}, with {nodes:,} nodes")
        return counts

    def _read(self, counts: dict[str, int]) -> None:
        inputs, latches = counts["i"], counts["l"]
        if self._binary:
            self.rows["i"] = [Row([2 * (at + 1)], None) for at in range(inputs)]
            rows = enumerate(self._rows("l", latches, 1, 2), inputs + 1)
            self.rows["l"] = [Row([2 * variable, *row.literals], row.line) for variable, row in rows]
        else:
            self.rows["i"], self.rows["l"] = self._rows("i", inputs, 1), self._rows("l", latches, 2, 3)
        for letter in "obc":
            self.rows[letter] = self._rows(letter, counts[letter], 1)
        self.justice_sizes = [row.literals[0] for row in self._rows("j", counts["j"], 1)]
        self.rows["j"] = self._rows("j", sum(self.justice_sizes), 1)
        self.rows["f"] = self._rows("f", counts["f"], 1)
        gates = counts["a"]
        self.rows["a"] = (
            self._gates(inputs + latches + 1, gates) if self._binary else self._rows("a", gates, 3)
        )

    def _rows(self, letter: str, count: int, *widths: int) -> list[Row]:
        rows = []
        for number in range(1, count + 1):
            text = self._next()
            if not _NUMBERS.fullmatch(text) or len(words := text.split()) not in widths:
                wanted = " or ".join(map(str, widths)) + " number" + "s" * (widths != (1,))
                found = _shown(text) if text else "the end of the file"
                raise self._here(
                    f"expected {wanted} for {SECTIONS[letter]} {number} of {count}, but found {found}"
                )
            rows.append(Row(list(map(int, words)), self._line))
        return rows

    def _gates(self, first: int, count: int) -> list[Row]:
        """Read the binary AND gates.

        Each is two differences, in groups of seven bits with the lowest first.
        """
        self._counted = not count
        rows: list[Row] = []
        for variable in range(first, first + count):
            left = 2 * variable - self._delta()
            right = left - self._delta()
            if right < 0 or left == 2 * variable or self._at > len(self._text):
                fault = "cut short" if self._at > len(self._text) else "damaged"
                raise self._here(f"the binary data is {fault} at AND gate {len(rows) + 1} of {count}")
            rows.append(Row([2 * variable, left, right], None))
        return rows

    def _delta(self) -> int:
        value = 0
        for shift in range(0, _LONGEST_DELTA, 7):
            byte = self._text[self._at] if self._at < len(self._text) else 0
            self._at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        return 1 << _LONGEST_DELTA

    def _symbols(self, encoding: str | None) -> None:
        doubt = None
        while text := self._next():
            if not (symbol := _SYMBOL.fullmatch(text)):
                if text.startswith(b"c"):  # The comments, in which ABC keeps binary data of its own.
                    break
                raise self._here(f"expected a symbol such as `i0 reset`, or `c`, but found {_shown(text)}")
            if (
                fault := self._name(symbol[1].decode(), int(symbol[2]), symbol[3] or b"", encoding)
            ) and not doubt:
                doubt = self._here(f"{fault}; such symbols are left out")
        if doubt:
            report(str(doubt))

    def _name(self, letter: str, position: int, name: bytes, encoding: str | None) -> str | None:
        """Record a symbol, or return the reason why it is left out."""
        what = f"{SECTIONS[letter]} {position}"
        if position >= len(self.justice_sizes if letter == "j" else self.rows[letter]):
            return f"a symbol names {what}, which the header lacks, as they count from 0"
        try:
            text = name.decode(encoding or "utf-8")
        except (UnicodeError, LookupError):
            reason = f"the name of {what} is not {encoding or 'UTF-8'}; name its `encoding`"
            raise self._here(reason) from None
        return (
            None if self.names[letter].setdefault(position, text) == text else f"a second symbol names {what}"
        )

    def _next(self) -> bytes:
        """The next line that is not blank, or nothing at the end."""
        while self._at < len(self._text):
            end = self._text.find(b"\n", self._at) + 1 or len(self._text)
            text, self._at = self._text[self._at : end].strip(), end
            self._line += 1
            if text:
                return text
        return b""


def _shown(text: bytes) -> str:
    return quote(text[:80].decode(errors="replace"))
