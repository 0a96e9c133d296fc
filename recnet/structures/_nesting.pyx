"""The parts that the scanners of nested text share: growing arrays, a token table and a tree builder."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

# The seed varies between processes, as Python's own hashes do, so that no fixed file makes every token
# collide.
cdef uint64_t SEED = <uint64_t><int64_t>hash(b"tokens")


class ScanError(Exception):
    """Malformed text: the reason, the offset of the byte at fault, and the line on which its tree starts."""

    def __init__(self, reason, offset, line):
        self.reason, self.offset, self.line = reason, offset, line


@cython.final
cdef class Ints:
    """A list of integers that can also serve as a stack."""

    def __dealloc__(self):
        PyMem_Free(self.items)

    def __len__(self):
        return self.size

    cdef int grow(self) except -1:
        cdef Py_ssize_t capacity = 2 * self.capacity + 64
        cdef int64_t* items = <int64_t*>PyMem_Realloc(self.items, capacity * sizeof(int64_t))
        if items == NULL:
            raise MemoryError
        self.items, self.capacity = items, capacity
        return 0

    def array(self):
        result = np.empty(self.size, np.int64)
        cdef int64_t[::1] view = result
        if self.size:
            memcpy(&view[0], self.items, self.size * sizeof(int64_t))
        return result


@cython.final
cdef class Tokens:
    """A column of tokens as `codes`. A token becomes a Python object only the first time it is met."""

    def __cinit__(self):
        self.codes, self.hashes, self.distinct = Ints(), Ints(), []
        self.rehash(64)

    def __dealloc__(self):
        PyMem_Free(self.slots)

    def texts(self):
        """The token of each code."""
        return [(<bytes>token).decode("utf-8", "surrogatepass") for token in self.distinct]

    cdef int64_t code(self, const unsigned char* start, Py_ssize_t length) except -1:
        cdef uint64_t digest = SEED
        cdef Py_ssize_t at
        cdef int64_t code
        for at in range(length):
            digest = (digest ^ start[at]) * <uint64_t>0x9E3779B97F4A7C15
            digest ^= digest >> 32
        cdef uint64_t slot = digest & self.mask
        while self.slots[slot]:
            code = self.slots[slot] - 1
            if self.hashes.items[code] == <int64_t>digest:
                token = self.distinct[code]
                if PyBytes_GET_SIZE(token) == length and memcmp(PyBytes_AS_STRING(token), start, length) == 0:
                    return code
            slot = (slot + 1) & self.mask
        self.distinct.append(PyBytes_FromStringAndSize(<const char*>start, length))
        self.hashes.push(<int64_t>digest)
        self.slots[slot] = self.hashes.size
        if 2 * <uint64_t>self.hashes.size > self.mask:
            self.rehash(4 * (self.mask + 1))
        return self.hashes.size - 1

    cdef int rehash(self, uint64_t count) except -1:
        """Rebuild the hash table with `count` slots, a power of two.

        A slot holds a code plus one, or zero if it is empty.
        """
        cdef int64_t* slots = <int64_t*>PyMem_Calloc(count, sizeof(int64_t))
        cdef Py_ssize_t code
        cdef uint64_t slot
        if slots == NULL:
            raise MemoryError
        PyMem_Free(self.slots)
        self.slots, self.mask = slots, count - 1
        for code in range(self.hashes.size):
            slot = <uint64_t>self.hashes.items[code] & self.mask
            while slots[slot]:
                slot = (slot + 1) & self.mask
            slots[slot] = code + 1
        return 0


@cython.final
cdef class Forest:
    """Trees whose nodes are added children first. `orphans` are the nodes that still await their parent."""

    def __cinit__(self):
        self.offsets, self.child_offsets, self.children = Ints(), Ints(), Ints()
        self.lines, self.orphans = Ints(), Ints()
        self.offsets.push(0)
        self.child_offsets.push(0)

    cdef int add_node(self, Py_ssize_t mark) except -1:
        """Add a node whose children are the orphans from index `mark` on."""
        cdef Py_ssize_t at
        for at in range(mark, self.orphans.size):
            self.children.push(self.orphans.items[at])
        self.orphans.size = mark
        self.orphans.push(self.child_offsets.size - 1)
        return self.child_offsets.push(self.children.size)

    cdef int end_tree(self, Py_ssize_t line) except -1:
        self.orphans.size = 0
        self.lines.push(line)
        return self.offsets.push(self.child_offsets.size - 1)
