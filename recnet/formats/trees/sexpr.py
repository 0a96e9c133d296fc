"""S-expressions, one a line: `(f a (g b))`, or `f a (g b)` without the outer brackets."""

import re
from collections.abc import Iterator, Sequence

from recnet.errors import DataError
from recnet.formats.nested import check_symbols, tokens, walk
from recnet.formats.source import Source
from recnet.formats.trees.lines import numbered, parse_columns
from recnet.structures.scalars import quote
from recnet.structures.store import Store
from recnet.structures.term_notation import from_terms, spell

STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf'[()]|{STRING}|"|[^\s()]++')
_TERM = re.compile(r'\s*+[^\s()"]++\(')
_COMMENT = re.compile(r"\s*+(?:;|#(?:[ #]|$))")


def read(source: Source) -> Store:
    rows = {at: [line] for at, line in numbered(source).items() if not _COMMENT.match(line)}
    return parse_columns(source, rows, [parse])[0]


def parse(texts: Sequence[str]) -> Store:
    return from_terms([_as_term(text) for text in texts])


def _as_term(text: str) -> str:
    if _TERM.match(text):
        raise DataError(f"expected an s-expression, but {quote(text)} starts as a term does")
    found = _TOKEN.findall(text)
    if found[0] != "(":
        found = ["(", *found, ")"]
    pieces: list[str] = []
    depth, before = 0, ""
    for token in found:
        if before and not depth:
            extra = "a `)` closes no bracket" if found.count(")") > found.count("(") else ""
            raise DataError(extra or f"expected the end after a whole s-expression, but got {quote(token)}")
        if token == '"':
            raise DataError("a quote is never closed")
        if before == "(" and token in "()":
            raise DataError(f"a list starts with its symbol, and not with `{token}`")
        if token != ")" and pieces and before != "(" and not pieces[-1].endswith("("):
            pieces.append(",")
        if token == ")":
            pieces.append(token)
        elif token != "(":
            pieces.append((token if token[0] == '"' else spell(token)) + "(" * (before == "("))
        depth, before = depth + (token == "(") - (token == ")"), token
    if depth:
        raise DataError("a bracket is never closed")
    return "".join(pieces)


def write(store: Store) -> Iterator[str]:
    check_symbols(store, "sexpr")
    inner, symbols = (store.skeleton.outdegrees > 0).tolist(), tokens(store, "nodes", "symbol", spell)
    openings = [f"({symbol} " if listed else symbol for symbol, listed in zip(symbols, inner, strict=True)]
    return walk(store.skeleton, openings, " ")
