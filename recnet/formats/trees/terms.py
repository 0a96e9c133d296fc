"""Terms, one a line: `f(a, g(b))`. Text before a tab is the structure's `label`."""

import re
from collections.abc import Iterator

from recnet.formats.nested import check_symbols, tokens, walk
from recnet.formats.skipping import leniently, unindented
from recnet.formats.source import Source
from recnet.structures.store import Store
from recnet.structures.term_notation import from_lines, scanned, spell


def read(source: Source) -> Store:
    text, file = source.utf8, source.name
    if not source.skip_bad:
        return from_lines(text, file)
    labelled = re.search(rb"(?m)^[ \t]*+[^\s#][^\t\n]*+\t[ \t]*+\S", text) is not None
    lines = unindented(text, b"),")
    # A line after `,` or `(` goes on with the term, unless the two together are no term.
    return leniently(
        source,
        lambda whole, _: from_lines(whole, file),
        rb"(?<![,(\s])[ \t\n]*?" + lines,
        lines,
        check=lambda piece, line: scanned(piece, file, line, labelled=labelled),
    )


def write(store: Store) -> Iterator[str]:
    check_symbols(store, "terms", ("label",))
    inner = (store.skeleton.outdegrees > 0).tolist()
    symbols = tokens(store, "nodes", "symbol", spell)
    openings = [symbol + "(" * has_children for symbol, has_children in zip(symbols, inner, strict=True)]
    labelled = zip(tokens(store, "graph", "label", spell), walk(store.skeleton, openings, ", "), strict=True)
    return (f"{label}\t{term}" if label else term for label, term in labelled)
