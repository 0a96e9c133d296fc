"""An order for the connected parts of oriented graphs, such as a salt's ions, that is not the file's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures.arrays import owners
from recnet.structures.store import Store

_ORIENTED = ("molecules", "tu")


def in_order(store: Store, sources: NDArray[Any]) -> NDArray[Any]:
    """Sort the ascending `sources` within each structure, if the structures were read as undirected graphs.

    The largest part comes first. Then shape decides, and then one attribute after another.
    """
    skeleton = store.skeleton
    families = {reading.family for reading in skeleton.origins.readings()}
    if not (len(sources) and families and families <= set(_ORIENTED)):
        return sources
    starts, children = skeleton.child_offsets.tolist(), skeleton.children.tolist()
    nodes, links = (
        [list(map(repr, column.tolist())) for column in columns.values()]
        for columns in (store.nodes, store.links)
    )

    def form(source: int) -> tuple[object, ...]:
        met, places, entries = [source], {source: 0, -1: -1}, list[int]()
        for node in met:
            entries += range(starts[node], starts[node + 1])
            for child in children[starts[node] : starts[node + 1]]:
                if child not in places:
                    places[child] = len(met)
                    met.append(child)
        shape = [starts[node + 1] - starts[node] for node in met], [places[children[at]] for at in entries]
        values = (
            [[own[node] for node in met] for own in nodes],
            [[own[at] for at in entries] for own in links],
        )
        return -len(met), shape, values

    keys = list(zip(owners(skeleton.offsets)[sources].tolist(), map(form, sources.tolist()), strict=True))
    return np.take(sources, sorted(range(len(keys)), key=keys.__getitem__))
