"""This module combines trees and an alignment into one structure per site."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.formats.phylogeny import nexus, nexus_matrix, phylip
from recnet.formats.phylogeny.alignment import Alignment, Sequence, key
from recnet.formats.source import Source, report
from recnet.structures.arrays import owners
from recnet.structures.columns import Integers
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Columns, Store
from recnet_dsl import limits

_BYTES_PER_NODE, _BYTES_PER_VALUE = 64, 8
_NAMES_SHOWN = 5


def with_sites(trees: Store, source: Source, dataset: int | None, *, any_case: bool) -> Store:
    """A copy of each tree for every site, with that site's `base` at the leaves."""
    skeleton = trees.skeleton
    if not len(skeleton):
        raise skeleton.error("there is no tree for the alignment")
    if dataset is not None and (not isinstance(dataset, int | np.integer) or dataset < 1):
        raise DataError(f"`dataset` counts from 1, but is {quote(dataset)}", file=source.name)
    text, names = source.utf8.decode(), trees.nodes["name"].tolist()
    any_case = any_case or nexus.is_nexus(text)
    leaves = {key(names[leaf] or "") for leaf in np.flatnonzero(skeleton.outdegrees == 0)}
    folded = {leaf.casefold() for leaf in leaves if any_case}
    alignment = _read(
        text, source.name, lambda name: key(name) in leaves or key(name).casefold() in folded, dataset
    )
    codes, meanings = alignment.decode()
    rows = _rows(skeleton, names, alignment, _places(alignment, leaves, any_case))

    width = 1 if alignment.repeats is None else codes.shape[1] // len(alignment.repeats)
    count = codes.shape[1] if alignment.repeats is None else sum(alignment.repeats.tolist()) * width
    if not count:
        raise DataError("every site of this alignment is excluded", file=source.name)
    size = count * skeleton.node_count * (_BYTES_PER_NODE + _BYTES_PER_VALUE * len(trees.nodes))
    limits.check("memory", size, f"{len(skeleton):,} trees at each of {count:,} sites")
    if alignment.repeats is not None:
        codes = np.repeat(codes.reshape(len(codes), -1, width), alignment.repeats, axis=1).reshape(-1, count)
    numbers = np.arange(count) if alignment.kept is None else np.flatnonzero(alignment.kept)
    trees = replace(trees, nodes=_without(trees.nodes, "base"), graph=_without(trees.graph, "tree", "site"))
    tree, site = np.divmod(np.arange(len(skeleton) * count), count)
    copies = replace(trees, nodes={**trees.nodes, "base": Integers(rows)}).take(tree)
    codes = np.vstack([codes, np.full(count, len(meanings))])  # The row -1, for inner nodes.
    bases = codes[copies.nodes["base"].array, site[owners(copies.skeleton.offsets)]]

    old = copies.skeleton
    origins = Origins(old.origins.files, old.origins.lines, np.arange(len(old)))
    return Store(
        Skeleton(old.offsets, old.child_offsets, old.children, origins),
        {**copies.nodes, "base": pack([*meanings, None]).take(bases)},
        {**copies.graph, "tree": Integers(tree + 1), "site": Integers(numbers[site] + 1)},
        copies.links,
    )


def _without(columns: Columns, *names: str) -> Columns:
    return {f"annotated_{name}" if name in names else name: column for name, column in columns.items()}


def _read(text: str, file: str, is_leaf: Callable[[str], bool], dataset: int | None) -> Alignment:
    if nexus.is_nexus(text):
        return nexus_matrix.read(text, file, dataset)
    if phylip.HEADER.match(text):
        return phylip.read(text, file, is_leaf, dataset)
    if dataset not in (None, 1):
        raise DataError(f"there is no data set {dataset}: a FASTA file is one", file=file)
    return _fasta(text, file, is_leaf)


def _fasta(text: str, file: str, is_leaf: Callable[[str], bool]) -> Alignment:
    records: list[tuple[str, int, list[str]]] = []
    for line, row in enumerate(map(str.strip, text.split("\n")), 1):
        if row.startswith(">"):
            # A description may follow the name.
            whole, word = row[1:].strip(), "".join(row[1:].split()[:1])
            records.append((word if not is_leaf(whole) and is_leaf(word) else whole, line, []))
        elif row and not row.startswith(";"):
            if not records:
                reason = f"an alignment is FASTA, PHYLIP or NEXUS, but this starts with {quote(row)}"
                raise DataError(reason, file=file, line=line)
            records[-1][2].extend(row.split())
    sequences = [Sequence(name, line, "".join(parts)) for name, line, parts in records]
    if len(sequences) > 1 and "." not in sequences[0].letters:
        dots = sum(sequence.letters.count(".") for sequence in sequences)
        if 2 * dots > len(sequences[0].letters) * (len(sequences) - 1):
            report(
                f"{file}: `.` is read as a gap, but is most of the sequences after the first; "
                "if it repeats the first, export the alignment with its letters"
            )
    return Alignment(file, sequences, absent="-?.~")


def _places(alignment: Alignment, leaves: Collection[str], any_case: bool) -> dict[str, int]:
    """The sequence of each name that a node may have."""
    places: dict[str, int] = {}
    for row, sequence in enumerate(alignment.sequences):
        if places.setdefault(key(sequence.name), row) != row:
            reason = f"this is the second sequence for {quote(sequence.name)}"
            raise DataError(reason, file=alignment.file, line=sequence.line)
    numbers = {str(row + 1): row for row in places.values()}
    if alignment.numbered and all(number in leaves and number not in places for number in numbers):
        places |= numbers
    if any_case:
        folded = {key(sequence.name).casefold(): row for row, sequence in enumerate(alignment.sequences)}
        if len(folded) == len(numbers):
            places |= {leaf: folded[leaf.casefold()] for leaf in leaves if leaf.casefold() in folded}
    return places


def _rows(
    skeleton: Skeleton, names: list[str | None], alignment: Alignment, places: dict[str, int]
) -> NDArray[np.int64]:
    """Each node's sequence, or -1.

    Every leaf needs one, and each tree must use each sequence exactly once.
    """
    rows = np.full(skeleton.node_count, -1)
    for tree in range(len(skeleton)):
        start, end = skeleton.offsets[tree : tree + 2]
        found: dict[str | int, int] = {}
        for leaf in (start + np.flatnonzero(skeleton.outdegrees[start:end] == 0)).tolist():
            if not (name := key(names[leaf] or "")):
                raise skeleton.error("this leaf has no name, so no sequence can be found for it", node=leaf)
            if found.setdefault(places.get(name, name), leaf) != leaf:
                raise skeleton.error(f"this is the second leaf called {quote(names[leaf])}", node=leaf)
            rows[leaf] = places.get(name, -1)
        bare = [str(names[leaf]) for row, leaf in found.items() if isinstance(row, str)]
        if len(found) - len(bare) < len(alignment.sequences):  # The others may be of sampled ancestors.
            for node in range(start, end):
                row = places.get(key(names[node] or ""), -1)
                if row >= 0 and found.setdefault(row, node) == node:
                    rows[node] = row
        spare = [sequence.name for row, sequence in enumerate(alignment.sequences) if row not in found]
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
