"""Records in other arrangements, and one so wide that threads share its waves."""

import numpy as np

WIDE_NODES = 400


def renumbered(records, rng):
    """The same structures with their nodes in a new order, and each old row's new place."""
    moved, rows, start = [], [], 0
    for record in records:
        old = rng.permutation(len(record["children"]))
        new = np.argsort(old).tolist()
        children = [[None if c is None else new[c] for c in record["children"][node]] for node in old]
        moved.append(record | _columns(record, old) | {"children": children})
        rows += [start + place for place in new]
        start += len(old)
    return moved, np.array(rows, int)


def wide_record(records, signature, rng, *, shared):
    """A bushy structure whose nodes copy a few of those in `records`, so that leaves repeat."""
    width = signature.structures.outdegree or 3
    children, following = [[] for _ in range(WIDE_NODES)], 1
    for node, below in enumerate(children):
        for position in range(width):
            if following < WIDE_NODES and (position == 0 or node < 3 or rng.random() < 0.9):
                below.append(following)
                following += 1
            elif shared and node < (other := following - int(rng.integers(1, 9))) and _takes(children, other):
                below.append(other)
            else:
                below.append(None)
    first = records[0]
    record = first | _columns(first, rng.integers(0, len(first["children"]), WIDE_NODES))
    for name in record.get("links", ()):
        values = [v for each in records for row in each["links"][name] for v in row if v is not None][:2]
        if not values:
            return None
        rows = [[None if c is None else values[rng.integers(len(values))] for c in row] for row in children]
        record["links"][name] = rows
    return record | {"children": children}


def _takes(children, node):
    """Whether a node has just one parent so far."""
    return sum(below.count(node) for below in children) == 1


def _columns(record, nodes):
    return {
        part: {name: [column[node] for node in nodes] for name, column in record[part].items()}
        for part in ("nodes", "links")
        if part in record
    }
