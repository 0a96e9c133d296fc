"""A pair is one structure with two parts: the nodes of a source, and then those of its target.

The attribute `side` tells them apart, and every other attribute of a node or a link has its side's name
before its own. So whatever takes structures, such as a split or a file, takes pairs too.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of, owners, take_runs
from recnet.structures.columns import Text
from recnet.structures.origins import Origins
from recnet.structures.skeleton import NO_CHILD, Skeleton
from recnet.structures.store import Columns, Store
from recnet_dsl.declarations import Side

SIDE = "side"
SIDES: tuple[Side, ...] = ("source", "target")
_PREFIXES = tuple(f"{side}." for side in SIDES)
LOG_PROBABILITY, CUT = "log_probability", "cut"
"""The attributes of generated trees."""


def pairs(sources: Store, targets: Store) -> Store:
    for store, side in zip((sources, targets), SIDES, strict=True):
        if has_sides(store):
            raise store.skeleton.error(f"the {side}s are pairs already\nhelp: take their `{side}s`")
    count, other = len(sources.skeleton), len(targets.skeleton)
    if count != other:
        longer, lacks = (sources, "target") if count > other else (targets, "source")
        counts = f"the sources number {count:,}, and the targets {other:,}"
        raise longer.skeleton.error(f"pair {min(count, other):,} has no {lacks}: {counts}", min(count, other))
    sides = [_marked(store, side) for store, side in zip((sources, targets), SIDES, strict=True)]
    halves = Store.concat(sides).take(np.arange(2 * count).reshape(2, count).T.ravel())
    apart = halves.skeleton
    skeleton = Skeleton(apart.offsets[::2], apart.child_offsets, apart.children, sources.skeleton.origins)
    of_targets = {f"target.{name}" if name in sources.graph else name: c for name, c in targets.graph.items()}
    return Store(skeleton, halves.nodes, {**sources.graph, **of_targets}, halves.links)


def _marked(store: Store, side: Side) -> Store:
    nodes, links = ({f"{side}.{name}": c for name, c in each.items()} for each in (store.nodes, store.links))
    codes = np.full(store.skeleton.node_count, SIDES.index(side))
    return replace(store, nodes={SIDE: Text(codes, SIDES), **nodes}, graph={}, links=links)


def are_pairs(store: Store) -> bool:
    """Whether the structures say that they are pairs."""
    column = store.nodes.get(SIDE)
    return isinstance(column, Text) and len(values := column.used()[1]) > 0 and set(values) <= set(SIDES)


def has_sides(store: Store) -> bool:
    """Whether the structures are pairs beyond doubt: other data may have a `side`, but no `source.symbol`."""
    return any(name.startswith(_PREFIXES) for name in store.nodes) and are_pairs(store)


def unpaired(store: Store, call: str) -> Store:
    """The store, for a `call` that would mix up the two sides of a pair."""
    if has_sides(store):
        raise DataError(
            f"`{call}` does not take pairs\nhelp: apply it to `data.sources` or to `data.targets`, "
            "and pair them again with `Structures.pairs`"
        )
    return store


def in_target(store: Store) -> NDArray[np.bool_]:
    """Mark the nodes of the targets."""
    column = store.nodes.get(SIDE)
    if not store.skeleton.node_count:
        return np.zeros(0, bool)
    if not (isinstance(column, Text) and are_pairs(store)):
        raise DataError(
            "these structures are no pairs of a source and a target\n"
            "help: make pairs with `Structures.pairs(sources, targets)`, or read a file with a tab between "
            "each source and its target as the format `pairs`; `generate` takes sources alone"
        )
    return np.array([value == "target" for value in (*column.vocabulary, None)])[column.codes]


def cut_marks(store: Store) -> NDArray[np.bool_] | None:
    """Mark the trees that were cut before they were whole, if these are generated trees."""
    if CUT not in store.graph or LOG_PROBABILITY not in store.graph:
        return None
    return np.array([bool(cut) for cut in store.graph[CUT].tolist()], bool)


def source_ends(store: Store) -> NDArray[np.int64]:
    """For each pair, the number of the first node after its source."""
    marked, offsets = in_target(store), store.skeleton.offsets
    return np.asarray(offsets[1:] - np.diff(offsets_of(marked)[offsets]))


def require_pairs(store: Store) -> None:
    """Raise a `DataError` at the first node that is out of place in a pair."""
    skeleton, marked = store.skeleton, in_target(store)
    has_side = store.column_or_absent("nodes", SIDE).present
    sided = np.diff(offsets_of(has_side)[skeleton.offsets])
    if (structure := first((sided == 0) & (np.diff(skeleton.offsets) > 0))) is not None:
        raise skeleton.error("this structure is no pair, but others in its set are", structure)
    late = np.arange(len(marked)) >= np.repeat(source_ends(store), np.diff(skeleton.offsets))
    if (node := first((late != marked) | ~has_side)) is not None:
        reason = f"a pair has the nodes of its source and then those of its target, each with its `{SIDE}`"
        raise skeleton.error(f"{reason}\nhelp: change sources and targets before you pair them", node=node)
    parents = owners(skeleton.child_offsets)
    if (
        entry := first((skeleton.children >= 0) & (marked[parents] != marked[skeleton.children]))
    ) is not None:
        raise skeleton.error("a link joins this pair's source and its target", node=int(parents[entry]))


def is_separable(store: Store) -> bool:
    """Whether these are sound pairs, and each attribute of their nodes and links belongs to one side."""
    if not has_sides(store):
        return False
    try:
        require_pairs(store)
    except DataError:
        return False
    of_nodes = in_target(store)
    levels = ((store.nodes, of_nodes), (store.links, of_nodes[owners(store.skeleton.child_offsets)]))
    return all(
        name.startswith(_PREFIXES) and not (column.present & (marked != name.startswith("target."))).any()
        for columns, marked in levels
        for name, column in columns.items()
        if column is not store.nodes[SIDE]
    )


def side_of(store: Store, side: Side) -> Store:
    """The sources or the targets of pairs, with their attributes under their own names."""
    require_pairs(store)
    old, kept = store.skeleton, in_target(store) == (side == "target")
    nodes, places = np.flatnonzero(kept), offsets_of(kept)
    child_offsets, entries = take_runs(old.child_offsets, nodes)
    children = np.where(old.children[entries] < 0, NO_CHILD, places[old.children[entries]])
    origins = (
        old.origins
        if side == "source"
        else Origins(old.origins.files, old.origins.lines, old.origins.numbers)
    )
    prefix, foreign = f"{side}.", tuple(f"{other}." for other in SIDES if other != side)

    def own(columns: Columns, rows: NDArray[np.int64] | slice) -> Columns:
        taken = ((name, column) for name, column in columns.items() if not name.startswith(foreign))
        named = sorted(taken, key=lambda item: item[0].startswith(prefix))
        return {name.removeprefix(prefix): column.take(rows) for name, column in named}

    return Store(
        Skeleton(places[old.offsets], child_offsets, children, origins),
        own({name: column for name, column in store.nodes.items() if name != SIDE}, nodes),
        own(store.graph, slice(0, len(old))),
        own(store.links, np.arange(len(old.children))[entries]),
    )
