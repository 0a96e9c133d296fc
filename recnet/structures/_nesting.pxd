cimport cython
from libc.stdint cimport int64_t, uint64_t


@cython.final
cdef class Ints:
    cdef int64_t* items
    cdef Py_ssize_t size, capacity

    cdef int grow(self) except -1

    cdef inline int push(self, int64_t value) except -1:
        if self.size == self.capacity:
            self.grow()
        self.items[self.size] = value
        self.size += 1
        return 0

    cdef inline int64_t pop(self) noexcept:
        self.size -= 1
        return self.items[self.size]


@cython.final
cdef class Tokens:
    cdef readonly Ints codes
    cdef list distinct
    cdef Ints hashes
    cdef int64_t* slots
    cdef uint64_t mask

    cdef int64_t code(self, const unsigned char* start, Py_ssize_t length) except -1
    cdef int rehash(self, uint64_t count) except -1


@cython.final
cdef class Forest:
    cdef readonly Ints offsets, child_offsets, children, lines
    cdef Ints orphans

    cdef int add_node(self, Py_ssize_t mark) except -1
    cdef int end_tree(self, Py_ssize_t line) except -1


cdef inline bint is_space(unsigned char byte) noexcept:
    # Only ASCII: a no-break space belongs to its word.
    return byte == c" " or c"\t" <= byte <= c"\r"
