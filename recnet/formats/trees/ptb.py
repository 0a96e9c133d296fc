r"""Penn brackets: `(NP (DT the) (NN dog))`. Every bracket is a node, and `(NN dog)` is one leaf.

The format has no quoting, and treebanks use `-LRB-`, `"` and `\/` as ordinary text. So what a token cannot
hold is written in a way that they do not use, and that leaves the file well-formed for other tools:
`\u{28}` is the character of that hexadecimal number, `\u{}` is nothing, and the label `\N` is no label.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recnet.errors import DataError
from recnet.formats.nested import check_trees, refuse, tokens, walk
from recnet.formats.skipping import PARAGRAPHS, sifted, unindented
from recnet.formats.source import Source, report
from recnet.formats.trees._ptb import scan
from recnet.formats.trees.ptb_markup import without_markup
from recnet.structures._nesting import Forest, ScanError, Tokens
from recnet.structures.arrays import first
from recnet.structures.columns import ABSENT, Text, recode
from recnet.structures.nesting import placed, skeleton_of
from recnet.structures.packing import integers_if_plain
from recnet.structures.store import Store

_NO_LABEL = r"\N"
_ESCAPE = re.compile(r"\\u\{((?:10|[0-9a-fA-F])?[0-9a-fA-F]{0,4})\}")
_NEEDS_ESCAPE = re.compile("[() \0-\x1f\x85\u2028\u2029\ufeff\ud800-\udfff]|" + r"\\(?=u\{)|\A\\(?=N\Z)")


def read(source: Source) -> Store:
    return _read(source, has_markup=True)


def _read(source: Source, *, has_markup: bool) -> Store:
    """Read the trees. Markup is looked for only if the text does not read as it is."""

    def scanned(text: bytes, line: int) -> tuple[Forest, Tokens, Tokens]:
        found = Forest(), Tokens(), Tokens()
        try:
            scan(text, *found)
        except ScanError as error:
            raise placed(error, text, source.name, len(found[0].lines), line) from None
        return found

    forest, labels, words = Forest(), Tokens(), Tokens()
    failure = None
    try:
        scan(source.utf8, forest, labels, words)
    except ScanError as error:
        if has_markup and (bare := without_markup(source)) != source.utf8:
            return _read(replace(source, content=bare, encoding="utf-8"), has_markup=False)
        failure = placed(error, source.utf8, source.name, len(forest.lines))
        if not source.skip_bad:
            raise failure from None
    if cut := _cut(source, forest, failure):
        forest, labels, words = scanned(sifted(source, scanned, cut), 1)
    nodes = {"label": integers_if_plain(_column(labels, _NO_LABEL)), "word": _column(words)}
    return Store(skeleton_of(forest, source.name), nodes)


def write(store: Store) -> Iterator[str]:
    check_trees(store, "ptb", {"nodes": ("label", "word")})
    inner = store.skeleton.outdegrees > 0
    if (node := first(inner & store.column_or_absent("nodes", "word").present)) is not None:
        raise refuse(store, "ptb", "a `word` at a node with children", "nodes", node)
    labels, words = (tokens(store, "nodes", name, _spell) for name in ("label", "word"))
    openings = [
        f"({label} " if has_children else f"({label or _NO_LABEL} {word})" if word else f"({label})"
        for label, word, has_children in zip(labels, words, inner.tolist(), strict=True)
    ]
    return walk(store.skeleton, openings, " ")


def _cut(source: Source, forest: Forest, failure: DataError | None) -> bytes | None:
    """The pattern at which to cut the text into trees if some must be skipped, and else `None`.

    A tree that lacks a `)` swallows those after it, and may even end well, at a `)` too many. What gives it
    away is that it goes on with a `(` at the start of a line, unless most of the file's trees do.
    """
    text, trees = source.utf8, len(forest.lines)
    odd = _going_on_unindented(text, forest, failure) if failure or text.count(b"\n(") >= trees else []
    usual = 2 * len(odd) > trees
    if failure and usual and len(odd) > 1:
        if re.search(rb"\)[ \t]*+" + PARAGRAPHS + rb"\s*+\(", text):
            return PARAGRAPHS
        reason = f"{failure.reason}; it cannot be skipped, as no blank line or indent sets trees apart"
        raise DataError(reason, file=source.name, line=failure.line, structure=failure.structure)
    if not failure and (usual or not odd):
        return None
    if source.skip_bad:
        return unindented(text, b")")
    report(
        f"{source.name}, line {odd[0]}: unlike most, this tree goes on with `(` at the start of a line; "
        "if a `)` is missing here, several trees were read as one"
    )
    return None


def _going_on_unindented(text: bytes, forest: Forest, failure: DataError | None) -> list[int]:
    """The first line of each whole tree that has a later line which starts with `(`."""
    letters, firsts = np.frombuffer(text, np.uint8), forest.lines.array()
    opening = np.flatnonzero(letters[np.flatnonzero(letters[:-1] == ord("\n")) + 1] == ord("(")) + 2
    later = np.setdiff1d(opening[opening < failure.line] if failure and failure.line else opening, firsts)
    lines: list[int] = firsts[np.unique(np.searchsorted(firsts, later) - 1)].tolist()
    return lines


def _column(found: Tokens, absent: str | None = None) -> Text:
    codes, texts = found.codes.array().astype(np.int32), found.texts()
    if absent is not None and absent in texts:
        gap = texts.index(absent)
        codes = recode(codes, [*range(gap), ABSENT, *range(gap, len(texts) - 1)])
        del texts[gap]
    return Text(codes, [_ESCAPE.sub(_unescape, text) if "\\" in text else text for text in texts])


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else ""


def _spell(token: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: rf"\u{{{ord(match[0]):x}}}", token) or r"\u{}"
