"""This module removes the markup between a treebank's trees: SGML tags, and CorpusSearch's comments."""

import re

from recnet.errors import DataError
from recnet.formats.source import Source

# Text between tags, as in `<DATE>1997-01-05</DATE>`, belongs to them. A tree between tags does not.
_MARKUP = re.compile(
    rb"(?m)(?P<block>/\*|/~\*|<!--|<\+)|(?P<tag><[/!?]?[A-Za-z][^<>\n]*+>(?:[ \t]*+[^\s(<][^<\n]*+(?=</))?)"
    rb"|(?P<rest>//|^[ \t]*+(?:[#;]|\*x\*))"
)
_CLOSERS = {b"/*": b"*/", b"/~*": b"*~/", b"<!--": b"-->", b"<+": b"+>"}


def without_markup(source: Source) -> bytes:
    """The text with only the line ends of its markup. Within a tree, `<s>` and `/*` are words."""
    text = source.utf8
    pieces: list[bytes] = []
    kept = at = depth = 0
    while found := _MARKUP.search(text, at):
        start, end = found.span()
        depth = max(depth + text.count(b"(", at, start) - text.count(b")", at, start), 0)
        # A line of markup alone ends even a tree that lacks a `)`, so that the next can still be read.
        if depth and (found["rest"] or text[start - 1] != ord("\n") or text[end : end + 1] != b"\n"):
            at = start + 1
            continue
        if opener := found["block"]:
            if (end := text.find(closer := _CLOSERS[opener], end)) < 0:
                reason = f"this comment has no closing `{closer.decode()}`"
                raise DataError(reason, file=source.name, line=text.count(b"\n", 0, start) + 1)
            end += len(closer)
        elif found["rest"] and (end := text.find(b"\n", end)) < 0:
            end = len(text)
        pieces += (text[kept:start], b"\n" * text.count(b"\n", start, end))
        kept, at, depth = end, end, 0
    return b"".join([*pieces, text[kept:]])
