"""The searches that find an undirected graph's parts, the centre of each, and each edge's direction.

A node's `neighbours` have an entry per edge: the node at its other end, its colour and its row.
"""

cdef enum:
    EXACT_CENTRE = 1000
    SEARCHES = 16


def connected(list neighbours, Py_ssize_t start, Py_ssize_t end):
    """The connected components of the nodes from `start` up to `end`, each in breadth-first order."""
    cdef set seen = set()
    cdef list parts = [], nodes
    cdef tuple edge
    for first in range(start, end):
        if first not in seen:
            seen.add(first)
            nodes = [first]
            for node in nodes:
                for edge in <list>neighbours[node]:
                    if edge[0] not in seen:
                        seen.add(edge[0])
                        nodes.append(edge[0])
            parts.append(nodes)
    return parts


def renumbered(list neighbours, list nodes):
    """The neighbours within one component, with each node renumbered by its index in `nodes`."""
    cdef dict places = {node: place for place, node in enumerate(nodes)}
    cdef list found = [], edges
    cdef tuple edge
    for node in nodes:
        edges = [(places[edge[0]], edge[1], edge[2]) for edge in <list>neighbours[node]]
        edges.sort()
        found.append(edges)
    return found


cdef list distances_from(list neighbours, Py_ssize_t root):
    cdef list distances = [None] * len(neighbours), queue = [root]
    cdef tuple edge
    cdef Py_ssize_t node, other
    distances[root] = 0
    for node in queue:
        for edge in <list>neighbours[node]:
            other = edge[0]
            if distances[other] is None:
                distances[other] = <Py_ssize_t>distances[node] + 1
                queue.append(edge[0])
    return distances


def centre(list neighbours):
    """The first node whose greatest distance to another is least.

    Each search bounds that distance from below at every node, so a few searches settle it for a tree. A long
    ring may need one per node; a large graph therefore gets the best of a fixed number.
    """
    cdef Py_ssize_t at, far, reach, count = len(neighbours)
    cdef list bounds = [0] * count, distances
    cdef dict found = {}
    for _ in range(count if count <= EXACT_CENTRE else SEARCHES):
        node = bounds.index(min(bounds))
        if node in found:
            break
        for _ in range(2):  # From the likeliest node, and from the one farthest from it.
            distances = distances_from(neighbours, node)
            reach = found[node] = max(distances)
            for at in range(count):
                far = distances[at]
                bounds[at] = max(<Py_ssize_t>bounds[at], far, reach - far)
            node = distances.index(reach)
    return min(zip(found.values(), found))[1]


def away_from(Py_ssize_t root, list neighbours, list numbers):
    """Each node's links, tallest child first: the child's entry of `numbers`, and the edge's row."""
    cdef Py_ssize_t node, at, height, count = len(neighbours)
    cdef list distances = distances_from(neighbours, root)
    cdef list heights = [None] * count, links = [None] * count, edges, below
    cdef tuple edge
    for node in sorted(range(count), key=distances.__getitem__)[::-1]:
        edges, below, height = neighbours[node], [], 0
        for at in range(len(edges)):
            edge = edges[at]
            if heights[edge[0]] is not None:
                below.append((-heights[edge[0]], at, (numbers[edge[0]], edge[2])))
                height = max(height, <Py_ssize_t>heights[edge[0]] + 1)
        below.sort()
        heights[node] = height
        links[node] = [edge[2] for edge in below]
    return links
