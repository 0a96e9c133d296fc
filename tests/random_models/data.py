"""Records in other arrangements, and one so wide that threads share its waves."""

from itertools import count

import numpy as np

from recnet.structures.pairs import SIDE

WIDE_NODES = 400
LINK_NUMBER = "a link's number"


def renumbered(records, rng):
    """The same structures with their nodes in a new order, and each old row's new place."""
    moved, rows, start = [], [], 0
    for record in records:
        old = rng.permutation(len(record["children"]))
        if SIDE in record["nodes"]:
            old = np.array(sorted(old, key=record["nodes"][SIDE].__getitem__))
        new = np.argsort(old).tolist()
        children = [[None if c is None else new[c] for c in record["children"][node]] for node in old]
        moved.append(record | _columns(record, old) | {"children": children})
        rows += [start + place for place in new]
        start += len(old)
    return moved, np.array(rows, int)


def relinked(records, rng, *, turn):
    """The same structures with each node's links in a new order, and with `turn` half of them reversed."""
    moved = []
    for record in records:
        links = [
            (parent, child, at, turn and rng.random() < 0.5)
            for parent, below in enumerate(record["children"])
            for at, child in enumerate(below)
            if child is not None
        ]
        children = [[] for _ in record["children"]]
        labels = {name: [[] for _ in children] for name in record.get("links", ())}
        for parent, child, at, turned in (links[index] for index in rng.permutation(len(links))):
            children[child if turned else parent].append(parent if turned else child)
            for name, rows in labels.items():
                rows[child if turned else parent].append(record["links"][name][parent][at])
        moved.append(record | {"children": children, "links": labels})
    return moved


def of_one_size(record, rng):
    """Copies of a record, and others that differ in their links alone or in one attribute alone."""
    nodes = np.arange(len(record["children"]))
    shuffled = _columns(record, rng.permutation(nodes))["nodes"]
    others = [record | {"nodes": record["nodes"] | {name: column}} for name, column in shuffled.items()]
    (moved,), _ = renumbered([record], rng)
    others.append(moved | {"nodes": record["nodes"]})
    for name, rows in record.get("links", {}).items():
        values = [value for row in rows for value in row if value is not None]
        turned = [[None if value is None else values.pop() for value in row] for row in rows]
        others.append(record | {"links": record["links"] | {name: turned}})
    return [record, *others, record, *others]


def with_link_numbers(records):
    """The same structures, with a number in `LINK_NUMBER` for each link, which follows it when it moves."""
    numbers = count()
    return [
        record
        | {
            "links": record.get("links", {})
            | {
                LINK_NUMBER: [
                    [None if c is None else next(numbers) for c in row] for row in record["children"]
                ]
            }
        }
        for record in records
    ]


def link_entries(records, data):
    """The entry of each link in `data.children`, in the order of the links' numbers."""
    rows = (row for record in records for row in record["links"][LINK_NUMBER])
    found = {
        number: start + at
        for start, row in zip(data.child_offsets[:-1].tolist(), rows, strict=True)
        for at, number in enumerate(row)
        if number is not None
    }
    return np.array([found[number] for number in sorted(found)], int)


def wide_record(records, structures, rng, *, shared):
    """A bushy structure whose nodes copy a few of those in `records`, so that leaves repeat.

    In a graph, some leaves lead back up: to a hub, or anywhere.
    """
    width = structures.outdegree or 3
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
    if structures.kind == "graphs" and structures.indegree is None:
        for below in children[WIDE_NODES // 2 :: 2]:
            below[0] = 1 if rng.random() < 0.5 else int(rng.integers(1, WIDE_NODES))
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
