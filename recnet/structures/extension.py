"""This module adds steps to the end of sequences, for a forecast to fill."""

import numpy as np

from recnet._support.arguments import whole_number
from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of, owners, take_runs
from recnet.structures.columns import Text
from recnet.structures.packing import concatenate
from recnet.structures.skeleton import NO_CHILD, SEVERAL_SOURCES, Skeleton
from recnet.structures.store import Store
from recnet_dsl import limits

_BYTES_PER_STEP = 128


def extended(store: Store, steps: object, nodes: object) -> Store:
    """Give each sequence `steps` more steps, which have the values in `nodes` and no others."""
    old, count = store.skeleton, whole_number("steps", steps, least=0)
    old.require_acyclic("`extended` adds steps")
    branching = np.bincount(owners(old.offsets), old.outdegrees > 1, len(old)) > 0
    if (structure := first(branching | (old.supersources == SEVERAL_SOURCES))) is not None:
        raise old.error("only a sequence can be extended, and this structure is none", structure)
    limits.check("memory", _BYTES_PER_STEP * count * len(old), f"{count:,} more steps of each sequence")
    future = Store(Skeleton.chains(np.arange(len(old) + 1) * count, old.origins))
    try:
        future = future.with_values("nodes", nodes)
    except DataError as error:
        raise DataError(f"in the new steps, {error.reason}") from None
    # The new nodes are laid after all the old ones, and then every row is moved to its place.
    added = old.node_count + np.arange(future.skeleton.node_count)
    order = np.insert(np.arange(old.node_count), np.repeat(old.offsets[1:], count), added)
    before = added - 1
    if count:
        before[::count] = old.supersources
    linked = before >= 0
    child_offsets, entries = take_runs(
        offsets_of(np.concatenate([np.diff(old.child_offsets), linked])), order
    )
    places = np.full(len(order) + 1, NO_CHILD)
    places[order] = np.arange(len(order))
    children = places[np.concatenate([old.children, before[linked]])[entries]]
    skeleton = Skeleton(old.offsets + future.skeleton.offsets, child_offsets, children, old.origins)
    links = {
        name: concatenate([column, Text.absent(int(linked.sum()))]).take(entries)
        for name, column in store.links.items()
    }
    columns = Store.concat([Store(old, store.nodes), future]).nodes
    return Store(skeleton, {name: column.take(order) for name, column in columns.items()}, store.graph, links)
