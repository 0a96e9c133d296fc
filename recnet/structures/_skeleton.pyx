"""The compiled loops over a skeleton. On a small structure, one NumPy call costs as much as all of them.

The arguments are the three arrays of a `Skeleton`: contiguous, of its types, and with offsets that have been
checked. The results are frozen, and the scratch memory is as large as one structure, not as the set.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

import numpy as np

cdef enum:
    NO_SOURCE = -1
    SEVERAL_SOURCES = -2

cdef object frombuffer = np.frombuffer, INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)


cdef const void* start_of(object array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef const void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef inline bytes room(Py_ssize_t size):
    return PyBytes_FromStringAndSize(NULL, size)


@cython.final
cdef class Sorter:
    """A topological sort of one structure at a time. In `parents` and `order`, its nodes count from 0."""

    cdef const int64_t* offsets
    cdef const int64_t* child_offsets
    cdef const int32_t* children
    cdef int64_t* parents
    cdef int32_t* order
    cdef int64_t count, start, end, last_position
    cdef bint children_first, strays

    def __cinit__(self, offsets, child_offsets, children):
        self.offsets, self.count = <const int64_t*>start_of(offsets), len(offsets) - 1
        self.child_offsets = <const int64_t*>start_of(child_offsets)
        self.children = <const int32_t*>start_of(children)
        cdef int64_t structure, largest = 0
        for structure in range(self.count):
            largest = max(largest, self.offsets[structure + 1] - self.offsets[structure])
        self.parents = <int64_t*>PyMem_Malloc(largest * (sizeof(int64_t) + sizeof(int32_t)))
        if self.parents == NULL:
            raise MemoryError
        self.order = <int32_t*>(self.parents + largest)

    def __dealloc__(self):
        PyMem_Free(self.parents)

    cdef bint count_parents(self, int64_t structure) noexcept nogil:
        """Start on a structure by counting each node's parents.

        Return false if a link leaves the structure.
        """
        cdef int64_t start = self.offsets[structure], end = self.offsets[structure + 1]
        cdef int64_t node, entry, child, last_position = self.last_position
        cdef bint children_first = True
        memset(self.parents, 0, (end - start) * sizeof(int64_t))
        for node in range(start, end):
            for entry in range(self.child_offsets[node], self.child_offsets[node + 1]):
                child = self.children[entry]
                if child < 0:
                    continue
                if not start <= child < end:
                    self.strays = True
                    return False
                self.parents[child - start] += 1
                children_first &= child < node
                last_position = max(last_position, entry - self.child_offsets[node] + 1)
        self.start, self.end = start, end
        self.last_position, self.children_first = last_position, children_first
        return True

    cdef int64_t sort(self) noexcept nogil:
        """Fill `order`, parents first, and return its length. This overwrites `parents`.

        Nodes on a cycle or below one are left out.
        """
        cdef int64_t node, entry, child, done = 0, found = 0, size = self.end - self.start
        if self.children_first:
            for node in range(size):
                self.order[node] = <int32_t>(size - 1 - node)
            return size
        for node in range(size):
            if self.parents[node] == 0:
                self.order[found] = <int32_t>node
                found += 1
        while done < found:
            node = self.start + self.order[done]
            done += 1
            for entry in range(self.child_offsets[node], self.child_offsets[node + 1]):
                child = self.children[entry] - self.start
                if child >= 0:
                    self.parents[child] -= 1
                    if self.parents[child] == 0:
                        self.order[found] = <int32_t>child
                        found += 1
        return found

    cdef int finish(self) except -1:
        if self.strays:
            raise ValueError("a link leaves its structure")


def survey(offsets, child_offsets, children):
    """Compute the fields of `Survey` in one pass."""
    cdef Sorter sorter = Sorter(offsets, child_offsets, children)
    cdef bytes by_node = room(4 * sorter.offsets[sorter.count]), by_structure = room(4 * sorter.count)
    cdef int32_t* heights = <int32_t*>PyBytes_AS_STRING(by_node)
    cdef int32_t* supersources = <int32_t*>PyBytes_AS_STRING(by_structure)
    cdef int64_t structure, node, entry, place, source, found, most_parents = 0
    cdef int32_t height
    cdef bint rooted = True, acyclic = True
    with nogil:
        for structure in range(sorter.count):
            if not sorter.count_parents(structure):
                break
            source = NO_SOURCE
            for node in range(sorter.start, sorter.end):
                heights[node], most_parents = -1, max(most_parents, sorter.parents[node - sorter.start])
                if sorter.parents[node - sorter.start] == 0:
                    source = node if source == NO_SOURCE else SEVERAL_SOURCES
            supersources[structure], found = <int32_t>source, sorter.sort()
            rooted &= source != SEVERAL_SOURCES
            acyclic &= found == sorter.end - sorter.start
            for place in range(found - 1, -1, -1):
                node, height = sorter.start + sorter.order[place], 0
                for entry in range(sorter.child_offsets[node], sorter.child_offsets[node + 1]):
                    if sorter.children[entry] >= 0:
                        height = max(height, heights[sorter.children[entry]] + 1)
                heights[node] = height
    sorter.finish()
    return (
        frombuffer(by_node, INT32), frombuffer(by_structure, INT32),
        sorter.last_position, most_parents, rooted, acyclic,
    )


def depths(offsets, child_offsets, children):
    """For each node, the longest path from a source."""
    cdef Sorter sorter = Sorter(offsets, child_offsets, children)
    cdef bytes by_node = room(4 * sorter.offsets[sorter.count])
    cdef int32_t* depth = <int32_t*>PyBytes_AS_STRING(by_node)
    cdef int64_t structure, node, entry, place, child
    with nogil:
        memset(depth, 0, 4 * sorter.offsets[sorter.count])
        for structure in range(sorter.count):
            if not sorter.count_parents(structure):
                break
            for place in range(sorter.sort()):
                node = sorter.start + sorter.order[place]
                for entry in range(sorter.child_offsets[node], sorter.child_offsets[node + 1]):
                    child = sorter.children[entry]
                    if child >= 0:
                        depth[child] = max(depth[child], depth[node] + 1)
    sorter.finish()
    return frombuffer(by_node, INT32)


cdef object rebased(const int64_t* offsets, int64_t first, int64_t last):
    cdef bytes memory = room(8 * (last - first + 1))
    cdef int64_t* target = <int64_t*>PyBytes_AS_STRING(memory)
    cdef int64_t at
    for at in range(first, last + 1):
        target[at - first] = offsets[at] - offsets[first]
    return frombuffer(memory, INT64)


def cut(offsets, child_offsets, children, int64_t first, int64_t last):
    """The three arrays of the structures from `first` up to `last`, and the slices of nodes and of entries
    that they came from.
    """
    if not 0 <= first <= last < len(offsets):
        raise IndexError("there are no such structures")
    cdef const int64_t* nodes = <const int64_t*>start_of(offsets)
    cdef const int64_t* entries = <const int64_t*>start_of(child_offsets)
    cdef const int32_t* source = <const int32_t*>start_of(children)
    cdef int64_t at, start = nodes[first], end = nodes[last], size = entries[end] - entries[start]
    cdef bytes memory = room(4 * size)
    cdef int32_t* target = <int32_t*>PyBytes_AS_STRING(memory)
    source += entries[start]
    for at in range(size):
        target[at] = source[at] if source[at] < 0 else <int32_t>(source[at] - start)
    return (
        rebased(nodes, first, last), rebased(entries, start, end), frombuffer(memory, INT32),
        slice(start, end), slice(entries[start], entries[end]),
    )
