# cython: boundscheck=False, wraparound=False
"""Heights and depths by one topological sort, which also shows whether there is a cycle."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def levels(const int64_t[::1] child_offsets, const int32_t[::1] children):
    """Each node's height and depth. The height is -1 on a cycle and below one.

    The caller has checked that the offsets rise from 0 to `len(children)` and that each child is a node.
    """
    cdef Py_ssize_t count = child_offsets.shape[0] - 1
    all_heights, all_depths = np.full(count, -1, np.int32), np.zeros(count, np.int32)
    cdef int32_t[::1] heights = all_heights, depths = all_depths
    cdef int32_t[::1] order = np.empty(count, np.int32)
    cdef int64_t[::1] waiting = np.zeros(count, np.int64)
    cdef Py_ssize_t entry, node, source, done = 0, found = 0
    cdef int32_t child, height
    with nogil:
        for entry in range(children.shape[0]):
            if children[entry] >= 0:
                waiting[children[entry]] += 1
        # Finishing what lies below one source before taking the next keeps the work within one structure.
        for source in range(count):
            if waiting[source] != 0:
                continue
            order[found] = <int32_t>source
            found += 1
            while done < found:
                node = order[done]
                done += 1
                for entry in range(child_offsets[node], child_offsets[node + 1]):
                    child = children[entry]
                    if child < 0:
                        continue
                    depths[child] = max(depths[child], depths[node] + 1)
                    waiting[child] -= 1
                    if waiting[child] == 0:
                        waiting[child] = -1
                        order[found] = child
                        found += 1
        for done in range(found - 1, -1, -1):
            node = order[done]
            height = 0
            for entry in range(child_offsets[node], child_offsets[node + 1]):
                if children[entry] >= 0:
                    height = max(height, heights[children[entry]] + 1)
            heights[node] = height
    return all_heights, all_depths
