"""Parts of structures, small enough for the interpreter."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from recnet.encoding.skeleton import Skeleton
from recnet.encoding.targets import Targets
from recnet.reference import exact
from recnet.structures import Structures
from recnet_dsl.declarations import Signature
from recnet_dsl.types import Categorical, resolve


def most_enumerable(signature: Signature, sizes: Mapping[str, int]) -> int:
    """The most nodes on which every assignment of the hidden variables is listed."""
    values = {True: 1, False: 1}
    for variable in signature.variables:
        if variable.hidden and isinstance(variable.type, Categorical):
            values[variable.per_structure] *= resolve(variable.type.size, sizes)
    return max(int(math.log2(exact.MOST_ENUMERATED / values[True]) / math.log2(max(values[False], 2))), 0)


def top(structure: Structures, count: int) -> Structures:
    """The first nodes in order of depth. Each keeps a parent, and without cycles all its ancestors."""
    depths = structure.depths if structure.acyclic else Skeleton(structure, 0, None).depths
    return _only(structure, np.argsort(depths, kind="stable")[:count].tolist())


def nearest(structure: Structures, node: int, count: int) -> Structures:
    """The `count` nodes that are the fewest links from `node`, either way; and if need be others."""
    skeleton, kept, queue = Skeleton(structure, 0, None), dict[int, None](), deque([node])
    others = iter(skeleton.nodes)
    while len(kept) < min(count, len(skeleton.nodes)):
        if (node := queue.popleft() if queue else next(others)) not in kept:
            kept[node] = None
            queue += [slot.far for slot in skeleton.neighbors(node) if slot.far is not None]
    return _only(structure, list(kept))


def around(structure: Structures, node: int, count: int) -> Structures:
    """`node`, its descendants, its parent, that one's descendants, and so on up to `count` nodes.

    Unlike the top, such a piece often has leaves, where the evidence may all be. It has one source, or
    on a cycle none.
    """
    skeleton, kept, stack, source = Skeleton(structure, 0, None), dict[int, None](), [node], node
    while len(kept) < count:
        if not stack:
            above = (slot.parent for slot in skeleton.parents(source))
            parents = [parent for parent in above if parent is not None and parent not in kept]
            if not parents:
                break
            stack.append(source := parents[0])
        if (node := stack.pop()) not in kept:
            kept[node] = None
            stack += [slot.child for slot in reversed(skeleton.children(node)) if slot.child is not None]
    return _only(structure, list(kept))


def first_made(tree: Structures, count: int) -> Structures:
    """The nodes of a target that are generated first, with no empty position in the place of the others."""
    record = _only(tree, Targets(tree, paired=False).order[:count].tolist()).to_records()[0]
    children = [[child for child in below if child is not None] for below in record["children"]]
    return Structures.from_records([{**record, "children": children, "links": {}}])


def _only(structure: Structures, nodes: list[int]) -> Structures:
    """The part of `structure` on `nodes`. Links to other nodes become empty positions."""
    kept = sorted(nodes)
    number = {node: place for place, node in enumerate(kept)}
    record: dict[str, Any] = structure.to_records()[0]
    whole = record.get("children") or [[node - 1] if node else [] for node in range(structure.offsets[-1])]
    record["children"] = [[number.get(child) for child in whole[node]] for node in kept]
    record["nodes"] = {name: [rows[node] for node in kept] for name, rows in record.get("nodes", {}).items()}
    record["links"] = {name: [rows[node] for node in kept] for name, rows in record.get("links", {}).items()}
    return Structures.from_records([record])
