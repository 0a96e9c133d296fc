"""The model's text and its generated code as HTML, a line at a time."""

import re
from collections.abc import Iterator
from html import escape

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, Number, String

_CLASSES = {
    Comment: "comment",
    Keyword: "keyword",
    Name.Decorator: "shift",
    Number: "number",
    String: "string",
}


def listing(text: str, lexer: Lexer) -> str:
    """An element for each line, numbered from 1 in `data-line`."""
    lines = enumerate(_coloured(text.rstrip("\n") + "\n", lexer), 1)
    return "".join(
        f'<div class="line" data-line="{number}" style="--hang:{_hang(line)}ch">{line}</div>'
        for number, line in lines
    )


def _hang(line: str) -> int:
    """The indent of a line's wrapped part, which is a little past the line's own."""
    return min(len(line) - len(line.lstrip(" ")), 20) + 2


def _coloured(text: str, lexer: Lexer) -> Iterator[str]:
    line = ""
    for _, token, value in lexer.get_tokens_unprocessed(text):
        name = next((name for kind, name in _CLASSES.items() if token in kind), None)
        for number, piece in enumerate(value.split("\n")):
            if number:
                yield line
                line = ""
            line += f'<span class="{name}">{_unbroken(piece)}</span>' if name and piece else escape(piece)


def _unbroken(text: str) -> str:
    """The text as markup with unbreakable numbers, since a browser would break at the sign of an exponent."""
    return re.sub(r"[\d.]+[eE][-+]\d+", r'<span class="unbroken">\g<0></span>', escape(text))
