"""Trees and an alignment to one structure per site."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.formats import nexus, phylip
from recnet.formats.alignment import Alignment, Sequence, key
from recnet.formats.source import Source
from recnet.structures.arrays import owners
from recnet.structures.columns import Integers
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store
from recnet_dsl import limits

_BYTES_PER_NODE, _BYTES_PER_VALUE = 64, 8
_NAMES_SHOWN = 5


def with_sites(trees: Store, source: Source) -> Store:
    """Each tree once for every site, with that site's `base` at the leaves."""
    skeleton = trees.skeleton
    if not len(skeleton):
        raise skeleton.error("there is no tree for the alignment")
    names = trees.nodes["name"].tolist()
    leaves = {key(names[leaf] or "") for leaf in np.flatnonzero(skeleton.outdegrees == 0)}
    alignment = _read(source, leaves)
    codes, meanings = alignment.decode()
    rows = _rows(skeleton, names, alignment)

    count = codes.shape[1]
    size = count * skeleton.node_count * (_BYTES_PER_NODE + _BYTES_PER_VALUE * len(trees.nodes))
    limits.check("memory", size, f"{len(skeleton):,} trees at each of {count:,} sites")
    tree, site = np.divmod(np.arange(len(skeleton) * count), count)
    copies = replace(trees, nodes={**trees.nodes, "base": Integers(rows)}).take(tree)
    codes = np.vstack([codes, np.full(count, len(meanings))])  # The row -1, for inner nodes.
    bases = codes[copies.nodes["base"].array, site[owners(copies.skeleton.offsets)]]

    old = copies.skeleton
    origins = Origins(old.origins.files, old.origins.lines, np.arange(len(old)))
    return Store(
        Skeleton(old.offsets, old.child_offsets, old.children, origins),
        {**copies.nodes, "base": pack([*meanings, None]).take(bases)},
        {**copies.graph, "tree": Integers(tree + 1), "site": Integers(site + 1)},
    )


def _read(source: Source, leaves: Collection[str]) -> Alignment:
    text = source.utf8.decode()
    if nexus.is_nexus(text):
        return nexus.alignment(text, source.name)
    if phylip.HEADER.match(text):
        return phylip.read(text, source.name, leaves)
    return _fasta(text, source.name, leaves)


def _fasta(text: str, file: str, leaves: Collection[str]) -> Alignment:
    records: list[tuple[str, int, list[str]]] = []
    for line, row in enumerate(map(str.strip, text.split("\n")), 1):
        if row.startswith(">"):
            # A description may follow the name.
            whole, word = row[1:].strip(), "".join(row[1:].split()[:1])
            records.append((word if key(whole) not in leaves and key(word) in leaves else whole, line, []))
        elif row and not row.startswith(";"):
            if not records:
                reason = f"an alignment is FASTA, PHYLIP or NEXUS, but this starts with {quote(row)}"
                raise DataError(reason, file=file, line=line)
            records[-1][2].extend(row.split())
    return Alignment(file, [Sequence(name, line, "".join(parts)) for name, line, parts in records])


def _rows(skeleton: Skeleton, names: list[str | None], alignment: Alignment) -> NDArray[np.int64]:
    """Each node's sequence, or -1. Every tree must have each sequence at exactly one leaf."""
    places: dict[str, int] = {}
    for row, sequence in enumerate(alignment.sequences):
        if places.setdefault(key(sequence.name), row) != row:
            reason = f"this is the second sequence for {quote(sequence.name)}"
            raise DataError(reason, file=alignment.file, line=sequence.line)
    rows = np.full(skeleton.node_count, -1)
    for tree in range(len(skeleton)):
        start, end = skeleton.offsets[tree : tree + 2]
        found: dict[str, int] = {}
        for leaf in (start + np.flatnonzero(skeleton.outdegrees[start:end] == 0)).tolist():
            if not (name := key(names[leaf] or "")):
                raise skeleton.error("this leaf has no name, so no sequence can be found for it", node=leaf)
            if found.setdefault(name, leaf) != leaf:
                raise skeleton.error(f"this is the second leaf called {quote(names[leaf])}", node=leaf)
            rows[leaf] = places.get(name, -1)
        bare = [str(names[leaf]) for name, leaf in found.items() if name not in places]
        spare = [alignment.sequences[row].name for name, row in places.items() if name not in found]
        if bare or spare:
            halves = [f"no sequence for {_some(bare)}"] * bool(bare) + [f"no leaf for {_some(spare)}"] * bool(
                spare
            )
            raise skeleton.error(
                f"the tree and {alignment.file} disagree: there is {', and '.join(halves)}", tree
            )
    return rows


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + f" and {more:,} more" * (more > 0)
