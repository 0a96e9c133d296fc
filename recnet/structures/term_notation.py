"""The notation of terms: `f(a, g(b))`, with an optional label and a tab before it."""

import re
from collections.abc import Iterable

from recnet.errors import DataError
from recnet.structures._nesting import ScanError, Tokens
from recnet.structures._terms import Scanner
from recnet.structures.columns import Text
from recnet.structures.nesting import placed, skeleton_of
from recnet.structures.packing import integers_if_plain
from recnet.structures.records import each
from recnet.structures.scalars import QUOTED, quote
from recnet.structures.store import Store

_IS_QUOTED = re.compile(QUOTED)
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|[nrt"'\\])""")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_NEEDS_ESCAPE = re.compile('["\\\\\0-\x1f\x85\u2028\u2029\ufeff\ud800-\udfff]')
# Some first characters would make a file look like a comment, or like another format.
_NEEDS_QUOTES = re.compile("^$|^[\"'#;]|^\\[?\\{|^\\*x\\*|[(),\\s\0-\x1f\ufeff\ud800-\udfff]")


def from_terms(terms: Iterable[str]) -> Store:
    scanner = Scanner()
    for number, term in enumerate(each(terms, "terms")):
        if not isinstance(term, str):
            raise DataError(f"a term must be text, but is {quote(term)}", structure=number)
        text = term.encode(errors="surrogatepass")
        try:
            scanner.scan(text, False)
        except ScanError as error:
            raise placed(error, text, None, number) from None
        if (found := len(scanner.forest.lines) - number) != 1:
            raise DataError(f"expected one term, but {quote(term)} holds {found}", structure=number)
    return _store(scanner, None)


def from_lines(text: bytes, file: str) -> Store:
    """The terms of a file, given as UTF-8."""
    return _store(scanned(text, file), file)


def scanned(text: bytes, file: str, start: int = 1, *, labelled: bool = False) -> Scanner:
    """Scan the terms of `text`, which starts at line `start` of the file.

    `labelled` says that the file's other lines have labels.
    """
    scanner = Scanner()
    try:
        scanner.scan(text, True)
    except ScanError as error:
        raise placed(error, text, file, len(scanner.forest.lines), start) from None
    if scanner.lone_label and (labelled or scanner.labels.texts()):
        line = scanner.lone_label + start - 1
        raise DataError("there is a label and a tab, but no term", file=file, line=line)
    return scanner


def spell(token: str) -> str:
    """A symbol or a label as it is written: bare where that reads back the same, else in quotes."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, token)}"' if _NEEDS_QUOTES.search(token) else token


def unspelled(token: str) -> str:
    """The symbol or the label that is written as `token`."""
    return _ESCAPE.sub(_unescape, token[1:-1]) if _IS_QUOTED.fullmatch(token) else token


def _store(scanner: Scanner, file: str | None) -> Store:
    labels = _column(scanner.labels)
    graph = {"label": integers_if_plain(labels)} if labels.vocabulary else {}
    return Store(skeleton_of(scanner.forest, file), {"symbol": _column(scanner.symbols)}, graph)


def _column(tokens: Tokens) -> Text:
    return Text(tokens.codes.array(), list(map(unspelled, tokens.texts())))


def _unescape(match: re.Match[str]) -> str:
    name = match[1]
    return chr(int(name[1:], 16)) if len(name) > 1 else _LETTERS.get(name, name)


def _escape(match: re.Match[str]) -> str:
    short = {'"': '"', "\\": "\\"} | {character: letter for letter, character in _LETTERS.items()}
    return "\\" + short.get(match[0], f"u{ord(match[0]):04x}")
