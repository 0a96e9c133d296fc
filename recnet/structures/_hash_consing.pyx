# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Hash-consing finds the nodes that stand for equal substructures, by hashing children before parents."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np


cdef inline uint64_t mixed(uint64_t state, int64_t value) noexcept nogil:
    state = (state ^ <uint64_t>value) * 0x9E3779B97F4A7C15ULL
    state = (state ^ (state >> 32)) * 0xD6E8FEB86659FD93ULL
    return state ^ (state >> 32)


@cython.final
cdef class Search:
    cdef const int64_t[::1] child_offsets
    cdef const int32_t[::1] children
    cdef const int64_t[:, ::1] node_keys, link_keys
    cdef int32_t[::1] firsts, first_parents, slots, path
    cdef int64_t[::1] next_entries
    cdef uint64_t mask

    cdef int64_t width(self, int64_t node) noexcept nogil:
        """The number of a node's positions up to its last child. Empty positions after that do not count."""
        cdef int64_t start = self.child_offsets[node], end = self.child_offsets[node + 1]
        while end > start and self.children[end - 1] < 0:
            end -= 1
        return end - start

    cdef uint64_t digest(self, int64_t node) noexcept nogil:
        cdef uint64_t state = 1
        cdef int64_t key, entry, start = self.child_offsets[node]
        for key in range(self.node_keys.shape[1]):
            state = mixed(state, self.node_keys[node, key])
        for entry in range(start, start + self.width(node)):
            if self.children[entry] < 0:
                state = mixed(state, -1)
                continue
            state = mixed(state, self.firsts[self.children[entry]])
            for key in range(self.link_keys.shape[1]):
                state = mixed(state, self.link_keys[entry, key])
        return state

    cdef bint equal(self, int64_t a, int64_t b) noexcept nogil:
        cdef int64_t key, position, left, right, width = self.width(a)
        if width != self.width(b):
            return False
        for key in range(self.node_keys.shape[1]):
            if self.node_keys[a, key] != self.node_keys[b, key]:
                return False
        for position in range(width):
            left, right = self.child_offsets[a] + position, self.child_offsets[b] + position
            if self.children[left] < 0 or self.children[right] < 0:
                if self.children[left] != self.children[right]:
                    return False
                continue
            if self.firsts[self.children[left]] != self.firsts[self.children[right]]:
                return False
            for key in range(self.link_keys.shape[1]):
                if self.link_keys[left, key] != self.link_keys[right, key]:
                    return False
        return True

    cdef int32_t found_in_table(self, int32_t node) noexcept nogil:
        """The first equal node that was entered in the hash table, which may be `node` itself."""
        cdef uint64_t slot = self.digest(node) & self.mask
        while self.slots[slot] >= 0 and not self.equal(self.slots[slot], node):
            slot = (slot + 1) & self.mask
        if self.slots[slot] < 0:
            self.slots[slot] = node
        return self.slots[slot]

    cdef void settle(self, int32_t node) noexcept nogil:
        # Most inner nodes are the first parent of their highest-numbered child. That child records them,
        # which saves a lookup in the hash table and its cache misses.
        cdef int32_t first, latest = -1
        cdef int64_t entry
        for entry in range(self.child_offsets[node], self.child_offsets[node + 1]):
            if self.children[entry] >= 0:
                latest = max(latest, self.firsts[self.children[entry]])
        if latest >= 0:
            first = self.first_parents[latest]
            if first < 0:
                self.firsts[node] = self.first_parents[latest] = node
                return
            if self.equal(first, node):
                self.firsts[node] = first
                return
        self.firsts[node] = self.found_in_table(node)

    cdef void descend(self, int32_t top) noexcept nogil:
        """Find the representative of every descendant of `top`, and then that of `top`."""
        cdef int64_t entry, depth = 0
        cdef int32_t child
        for entry in range(self.child_offsets[top], self.child_offsets[top + 1]):
            if self.children[entry] >= 0 and self.firsts[self.children[entry]] < 0:
                break
        else:
            self.settle(top)
            return
        self.path[0], self.next_entries[0] = top, self.child_offsets[top]
        while depth >= 0:
            if self.next_entries[depth] == self.child_offsets[self.path[depth] + 1]:
                self.settle(self.path[depth])
                depth -= 1
                continue
            child = self.children[self.next_entries[depth]]
            self.next_entries[depth] += 1
            if child >= 0 and self.firsts[child] < 0:
                depth += 1
                self.path[depth], self.next_entries[depth] = child, self.child_offsets[child]

    cdef void structure(self, int64_t start, int64_t end) noexcept nogil:
        cdef int64_t at, size = 1
        # The table is sized for each structure, so clearing it takes linear time and a small one stays in the
        # cache.
        while size < 2 * (end - start):
            size *= 2
        self.mask = size - 1
        for at in range(size):
            self.slots[at] = -1
        for at in range(start, end):
            if self.firsts[at] < 0:
                self.descend(<int32_t>at)


def hash_cons(const int64_t[::1] offsets, child_offsets, children, node_keys, link_keys):
    """For each node, the representative of all the nodes of its structure that are equal to it.

    The arrays are those of a checked skeleton. `node_keys` has a row per node, and `link_keys` a row per
    entry of `children`.

    The arrays are those of a checked skeleton. The keys have a row per node, and per entry of `children`.
    """
    cdef Search search = Search()
    cdef Py_ssize_t structure
    largest = int(np.diff(offsets).max(initial=0))
    found = np.full(len(child_offsets) - 1, -1, np.int32)
    search.child_offsets, search.children = child_offsets, children
    search.node_keys, search.link_keys = node_keys, link_keys
    search.firsts, search.slots = found, np.empty(4 * largest + 1, np.int32)
    search.first_parents = found.copy()
    search.path, search.next_entries = np.empty(largest, np.int32), np.empty(largest, np.int64)
    with nogil:
        for structure in range(offsets.shape[0] - 1):
            search.structure(offsets[structure], offsets[structure + 1])
    return found
