"""The order in which a generator makes the nodes of trees."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def preorder(const int64_t[::1] child_offsets, const int32_t[::1] children, const int64_t[::1] roots, count):
    """The `count` nodes of the trees under `roots`, tree by tree, and each before its children."""
    found = np.empty(count, np.int64)
    cdef int64_t[::1] order = found, stack = np.empty(count + 1, np.int64)
    cdef Py_ssize_t tree, entry, node, top, made = 0
    for tree in range(len(roots)):
        stack[0], top = roots[tree], 1
        while top:
            top -= 1
            node = order[made] = stack[top]
            made += 1
            for entry in range(child_offsets[node + 1] - 1, child_offsets[node] - 1, -1):
                if children[entry] >= 0:
                    stack[top] = children[entry]
                    top += 1
    return found[:made]


def chain_lengths(const int64_t[::1] order, const int64_t[::1] before):
    """For each node, how often `before` leads on to another, which always comes earlier in `order`."""
    found = np.zeros(len(before), np.int64)
    cdef int64_t[::1] lengths = found
    cdef Py_ssize_t place, node
    for place in range(len(order)):
        node = order[place]
        if before[node] >= 0:
            lengths[node] = lengths[before[node]] + 1
    return found
