"""This module splits delimited text into rows of cells, as in RFC 4180.

Python's `csv` cannot serve: when strict it refuses a space after a closing quote, and otherwise a quote that
is never closed swallows the rest of the file.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from recnet.errors import DataError
from recnet.formats.source import suffix_of
from recnet.structures.numerals import NUMBER

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells. A blank line has none."""

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"? *(?:\n|\Z)')  # Excel's first line
_NO_NAMES = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_FILLED_LINE = re.compile(r"(?m)^(?!#[ #])(?=.*\S).++")
_QUOTED_CELL = re.compile(r' *+"((?:[^"]++|"")*+)" *+(?=[\t\n]|\Z)')
_QUOTED_ROW = re.compile(r'"(?:[^"]++|"")*+"(?:\t"(?:[^"]++|"")*+")++')
_REST_OF_CELL = re.compile(r"[^\t\n]*+")
_NEEDS_QUOTES = re.compile(r'[\s",;]')
_QUOTES_SAMPLED = 200
_ROWS_SAMPLED = 20
_ROWS_ABOVE_HEADER = 50


def split(
    text: str, file: str, delimiter: str | None, quoting: bool | None, reject: Callable[[DataError], None]
) -> tuple[str, bool, Iterator[Row]]:
    """The delimiter, whether cells may be quoted, and the rows. An option that is `None` is detected."""
    if declared := _DECLARED.match(text):
        text, delimiter = "\n" + text[declared.end() :], delimiter or declared[1]
    delimiter = delimiter or _find_delimiter(text, file)
    if quoting is None:
        quoting = delimiter != "\t" or _uses_quotes(text)
    return delimiter, quoting, _rows(text, file, delimiter, quoting, reject)


def _uses_quotes(text: str) -> bool:
    """Whether tab-separated text plainly quotes its cells. As a format it has no quoting, and `"` is a token.

    Cells count for it that are quoted because of what they hold, and quotes count against it that no program
    which quotes would have written.
    """
    if '"' not in text:
        return False
    top = list(islice(_FILLED_LINE.finditer(text), _ROWS_SAMPLED))
    tabs = Counter(line[0].count("\t") for line in top).most_common(1)[0][0] if top else 0
    header = next((line[0] for line in top if line[0].count("\t") == tabs), "")
    names = [name for name in header.split("\t") if '"' in name]
    if names and (all(map(_QUOTED_CELL.fullmatch, names)) or _QUOTED_ROW.fullmatch(header)):
        return True
    at, votes, words = 0, list[int](), list[int]()
    while len(votes) + len(words) < _QUOTES_SAMPLED and (at := text.find('"', at)) >= 0:
        start = text.rfind("\n", 0, at) + 1
        opens = not text[max(start, text.rfind("\t", start, at) + 1) : at].strip(" ")
        found = _QUOTED_CELL.match(text, at) if opens else None
        if found and ("\n" in found[1] or "\t" in found[1]):
            whole = text[start : text.find("\n", found.end()) % (len(text) + 1)].split("\n")
            # Two quotes that are tokens enclose rows which are whole without them.
            if all(line.count("\t") == tabs for line in whole if line.strip() and line[0] != "#"):
                found = None
        if not found:
            votes.append(-1)
            at = _REST_OF_CELL.match(text, at).end()  # type: ignore[union-attr]
            continue
        if found[1] and not _NEEDS_QUOTES.search(found[1]):
            words.append(text.count("\t", start, at))
        else:
            votes.append(1)
        at = found.end()
    if votes:
        return sum(votes) > 0
    # Some programs quote all text. Among bare words, one in quotes has them as its own.
    rows = (line[0].split("\t") for line in islice(_FILLED_LINE.finditer(text), _QUOTES_SAMPLED))
    below = [cells for cells in rows if len(cells) == tabs + 1][1:]
    beside = {cells[place].strip() for cells in below for place in set(words) if place <= tabs}
    return all(cell[:1] == '"' or cell.lower() in _NO_NAMES or is_number(cell) for cell in beside)


def _rows(
    text: str, file: str, delimiter: str, quoting: bool, reject: Callable[[DataError], None]
) -> Iterator[Row]:
    spaces, end = " \t\u00a0".replace(delimiter, ""), re.escape(delimiter)
    cell = re.compile(rf'[{spaces}]*+(?:"((?:[^"]++|"")*+)"[{spaces}]*+|(?!")([^{end}\n]*+))({end}|\n|\Z)')
    has_space = re.compile(f"[{spaces}]").search
    at, line = 0, 1
    while at < len(text):
        stop = text.find("\n", at)
        plain = text[at:] if stop < 0 else text[at:stop]
        if '"' not in plain or not quoting:
            parts = plain.split(delimiter) if plain.strip(spaces) else []
            yield line, [part.strip(spaces) for part in parts] if has_space(plain) else parts
            at, line = at + len(plain) + 1, line + 1
            continue
        start, after = at, delimiter
        cells: list[str] = []
        while after == delimiter:
            if not (found := cell.match(text, at)):
                reason = (
                    f"the quote that opens cell {len(cells) + 1} is not closed where the cell ends; "
                    'a quote inside quotes is written twice, as ""'
                )
                reject(DataError(reason, file=file, line=line))
                at = text.find("\n", at) + 1 or len(text)
                break
            quoted, bare, after = found.groups()
            cells.append(bare.rstrip(spaces) if quoted is None else quoted.replace('""', '"'))
            at = found.end()
        else:
            yield line, cells
        line += text.count("\n", start, at)


def _find_delimiter(text: str, file: str) -> str:
    widths = {delimiter: _widths(text, delimiter) for delimiter in _DELIMITERS}
    in_header = [delimiter for delimiter, found in widths.items() if found and found[0] > 1]
    if not in_header:
        # One column, unless the rows say that their header is broken or under a title.
        in_rows = (each for each in ";\t" if min(widths[each][-2:] or [1]) > 1)
        return next(in_rows, "\t" if suffix_of(file) == ".tsv" else ",")
    even = [delimiter for delimiter in in_header if len(set(widths[delimiter])) == 1]
    if len(even) > 1:
        reason = f"both {even[0]!r} and {even[1]!r} could separate these cells; name one as the `delimiter`"
        raise DataError(reason, file=file, line=text.count("\n", 0, len(text) - len(text.lstrip())) + 1)
    return max(even or in_header, key=lambda delimiter: widths[delimiter][0])


def _sample(text: str, delimiter: str, count: int) -> list[Row]:
    """The first rows that are not blank. One that cannot be split has no cells."""
    rows: list[Row] = []
    quoting = delimiter != "\t" or "\t" not in text or _uses_quotes(text)
    found = _rows(text, "", delimiter, quoting, lambda error: rows.append((error.line or 0, [])))
    for row in islice((row for row in found if row[1]), count):
        rows.append(row)  # one by one, since the rejected rows come in between
    return rows[:count]


def _widths(text: str, delimiter: str) -> list[int]:
    return [len(cells) for _, cells in _sample(text, delimiter, _ROWS_SAMPLED)]


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark and either minus sign."""
    return NUMBER.fullmatch(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) is not None


def is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment. `#` and `##ing` may be the first cell of a row that is too short."""
    return re.match("#+ " if cells[1:] else "#(?:[ #]|$)", cells[0]) is not None


def without_title(text: str, delimiter: str | None) -> tuple[str, tuple[int, str] | None]:
    """The text with the lines above its header blanked, and the number and text of its title, if any."""
    if _DECLARED.match(text):
        return text, None
    found = {_header_line(text, each) for each in delimiter or _DELIMITERS}
    count = min(found - {0}, default=1) - 1
    *above, rest = text.split("\n", count)
    titles = ((line, words.strip(_DELIMITERS + ' "')) for line, words in enumerate(above, 1))
    return "\n" * count + rest, next((title for title in titles if title[1][:1] not in ("", "#")), None)


def _header_line(text: str, delimiter: str) -> int:
    """The line of the first row that names the columns below it; 0 if there is none, or it may be data."""
    rows = [row for row in _sample(text, delimiter, _ROWS_ABOVE_HEADER + _ROWS_SAMPLED) if any(row[1])]
    for at, (line, names) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        below = [cells for _, cells in rows[at + 1 : at + 1 + _ROWS_SAMPLED]]
        named = {place for place, name in enumerate(names) if name}
        fitting = [
            cells
            for cells in below
            if len(cells) >= len(names)
            and all(place in named for place in range(1, len(cells)) if cells[place])
        ]
        if len(names) < 2 or named == {0} or 2 * len(fitting) <= len(below):
            continue
        # A comment may hold as many delimiters as the header. NumPy's header is one, but over numbers.
        if is_comment(names) and _starts_with_header(below):
            continue
        if at == 0:
            return line
        above = [cells for _, cells in rows[:at] if not cells[0].startswith("#")]
        if any(map(is_number, names)) or any(sum(map(bool, cells)) >= len(named) for cells in above):
            return 0
        over_numbers = any(is_number(cell) for cell in fitting[0])
        return line if over_numbers or not above or rows[at - 1][0] < line - 1 else 0
    return 0


def _starts_with_header(rows: list[list[str]]) -> bool:
    """Whether the first row is all names, and one of them stands over nothing but numbers."""
    names, *below = rows[:1] + [cells for cells in rows[1:] if not is_comment(cells)]
    if not below or any(is_number(name) or name.lower() in _NO_NAMES for name in names):
        return False
    return any(all(map(is_number, column)) for column in zip(*below, strict=False))


def head(text: str) -> list[list[str]]:
    """The header and the first rows of a text, if it starts as a table with several columns does."""
    text, _ = without_title(text, None)
    if declared := _DECLARED.match(text):
        return [cells for _, cells in _sample(text[declared.end() :], declared[1], _ROWS_SAMPLED)] or [[]]
    for delimiter in _DELIMITERS:
        rows = [cells for _, cells in _sample(text, delimiter, _ROWS_SAMPLED)]
        if len(rows) > 1 and len(rows[0]) == len(rows[1]) > 1:
            return rows
    return []
