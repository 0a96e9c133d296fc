"""A part of a structure that is too large to show whole."""

import numpy as np

from recnet.structures.arrays import take_runs
from recnet.structures.skeleton import NO_CHILD, Skeleton
from recnet.structures.store import Store, take_all


def top_part(store: Store, count: int) -> Store:
    """Of one structure, the `count` nodes nearest its sources. A link out of them becomes an empty position.

    A node is deeper than all its parents, so the part holds every ancestor of its nodes.
    """
    old = store.skeleton
    kept = np.sort(np.argsort(old.depths, kind="stable")[:count])
    places = np.full(old.node_count + 1, NO_CHILD)
    places[kept] = np.arange(len(kept))
    child_offsets, entries = take_runs(old.child_offsets, kept)
    skeleton = Skeleton([0, len(kept)], child_offsets, places[old.children[entries]], old.origins)
    return Store(skeleton, take_all(store.nodes, kept), store.graph, take_all(store.links, entries))
