"""The tokens of the DOT language, in both directions, as Graphviz's own scanner takes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from recnet.errors import DataError
from recnet.structures.scalars import quote

KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})

# Text that is pasted from a page has no-break spaces. Within a name, one is a letter, as it is to Graphviz.
_LETTER = r"A-Za-z_\x80-\x9f\xa1-\U0010ffff"
_NUMERAL = r"-?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?+)"
_TOKEN = re.compile(
    r"(?:[ \t\n\f\v\xa0]++|(?://|#)[^\n]*+|/\*.*?\*/)*+"
    rf"(?:(?P<word>[{_LETTER}][{_LETTER}0-9]*+(?:\xa0++[{_LETTER}0-9]++)*+)|(?P<mark>->|--|[][{{}};,=:+])"
    rf'|"(?P<quoted>(?:[^"\\]++|\\.)*+)"|(?P<numeral>{_NUMERAL})(?![{_LETTER}.])'
    r"|(?P<html><)|(?P<end>\Z)|(?P<other>[^][{};,=\s]{1,40}|.))",
    re.DOTALL,
)
_ESCAPE = re.compile(r'(\\\\)|\\(")|\\\n')
_ANGLE = re.compile("[<>]")
_BARE = re.compile(rf"[A-Za-z_][A-Za-z_0-9]*|{_NUMERAL}")
_ODD_BACKSLASH = re.compile(r'(?<!\\)((?:\\\\)*+)\\(?=["\n]|\Z)')
_PIECE = 2000  # Graphviz refuses a string of 16 KiB, but not a sum of shorter ones.


@dataclass(slots=True)
class Token:
    kind: str
    """A keyword, a mark, `id`, `string` or `end`."""
    text: str
    line: int


def tokens(text: str, file: str) -> Iterator[Token]:
    """Yield the tokens of `text`, and then the token `end` for ever."""
    at, counted, line = 0, 0, 1
    while found := _TOKEN.match(text, at):
        kind = found.lastgroup or ""
        start, at, value = found.start(kind), found.end(), found[kind]
        line += text.count("\n", counted, start)
        counted = start
        if kind == "word":
            kind = value.lower() if value.isascii() and value.lower() in KEYWORDS else "id"
        elif kind == "mark":
            kind = value
        elif kind == "numeral":
            kind = "id"
        elif kind == "quoted":
            kind, value = "string", _ESCAPE.sub(r"\1\2", value) if "\\" in value else value
        elif kind == "html":
            if (at := _html_end(text, start)) < 0:
                raise DataError("the HTML string that opens here has no closing `>`", file=file, line=line)
            kind, value = "string", text[start + 1 : at - 1]
        elif kind == "other":
            raise DataError(_explain(value), file=file, line=line)
        yield Token(kind, value, line)


def spell(text: str) -> str:
    """The ID whose value is this text."""
    if len(text) > _PIECE:
        return " + ".join(_quoted(text[at : at + _PIECE]) for at in range(0, len(text), _PIECE))
    return text if _BARE.fullmatch(text) and text.lower() not in KEYWORDS else _quoted(text)


def _quoted(text: str) -> str:
    # Quotes cannot hold an unpaired backslash before a quote, a line break or their end. An HTML string can.
    marked = _ODD_BACKSLASH.sub("\\1\0", text) if "\\" in text else text
    return '"' + marked.replace('"', r"\"").replace("\0", r'" + <\> + "') + '"'


def _html_end(text: str, start: int) -> int:
    depth = 0
    for angle in _ANGLE.finditer(text, start):
        depth += 1 if angle[0] == "<" else -1
        if not depth:
            return angle.end()
    return -1


def _explain(found: str) -> str:
    if found.startswith('"'):
        return "the string that opens here has no closing quote"
    if found.startswith("/*"):
        return "the comment that opens here has no closing `*/`"
    return f"{quote(found)} is neither a name nor a number; put it in double quotes"
