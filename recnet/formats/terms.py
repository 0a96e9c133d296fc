"""Terms, one a line: `f(a, g(b))`. Text before a tab is the structure's `label`."""

from collections.abc import Iterator

from recnet.formats.source import Source
from recnet.formats.trees import check_trees, refuse, tokens, walk
from recnet.structures.arrays import first
from recnet.structures.store import Store
from recnet.structures.terms import from_lines, spell


def read(source: Source) -> Store:
    return from_lines(source.utf8, source.name)


def write(store: Store) -> Iterator[str]:
    check_trees(store, "terms", {"nodes": ("symbol",), "graph": ("label",)})
    if (node := first(~store.column_or_absent("nodes", "symbol").present)) is not None:
        raise refuse(store, "terms", "a node without a `symbol`", "nodes", node)
    inner = (store.skeleton.outdegrees > 0).tolist()
    symbols = tokens(store, "nodes", "symbol", spell)
    openings = [symbol + "(" * has_children for symbol, has_children in zip(symbols, inner, strict=True)]
    labelled = zip(tokens(store, "graph", "label", spell), walk(store.skeleton, openings, ", "), strict=True)
    return (f"{label}\t{term}" if label else term for label, term in labelled)
