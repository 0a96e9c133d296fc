# cython: boundscheck=False, wraparound=False
"""A factor graph that has been checked once, so that the kernels can trust its indices."""

import numpy as np


cdef class CheckedGraph:
    def __cinit__(self, graph):
        cdef int64_t vertices = len(graph.sizes), factors = len(graph.continues), structure
        cdef bint is_sound = True
        self.arrays = []
        self.structures = len(graph.vertex_offsets) - 1
        self.graph.vertex_offsets = self.hold_offsets(graph.vertex_offsets, self.structures)
        self.graph.factor_offsets = self.hold_offsets(graph.factor_offsets, self.structures)
        self.graph.scope_offsets = self.hold_offsets(graph.scope_offsets, factors)
        self.graph.table_offsets = self.hold_offsets(graph.table_offsets, factors)
        self.graph.sizes = <const int32_t*>self.hold(
            graph.sizes, np.int32, self.graph.vertex_offsets[self.structures]
        )
        self.graph.continues = <const uint8_t*>self.hold(
            graph.continues, np.bool_, self.graph.factor_offsets[self.structures]
        )
        self.graph.scopes = <const int32_t*>self.hold(
            graph.scopes, np.int32, self.graph.scope_offsets[factors]
        )
        self.graph.vertex_nodes = <const int32_t*>self.hold(graph.vertex_nodes, np.int32, vertices)
        self.graph.factor_nodes = <const int32_t*>self.hold(graph.factor_nodes, np.int32, factors)
        if np.min(graph.sizes, initial=1) < 1:
            raise ValueError("a vertex of the factor graph has no values")
        cdef int64_t[::1] seen = np.zeros(vertices + 1, np.int64)
        with nogil:
            for structure in range(self.structures):
                is_sound = is_well_formed(&self.graph, structure, &seen[0])
                if not is_sound:
                    break
        if not is_sound:
            raise ValueError(f"the factors of structure {structure} do not fit its vertices")
        self.marginal_offsets = np.append(0, np.cumsum(graph.sizes, dtype=np.int64))[graph.vertex_offsets]

    cdef const void* hold(self, values, dtype, int64_t length) except? NULL:
        array = np.ascontiguousarray(values, dtype)
        if array.shape != (length,):
            raise ValueError(f"an array of the factor graph has the shape {array.shape}, not ({length},)")
        self.arrays.append(array)
        cdef const uint8_t[::1] memory = array.view(np.uint8)
        return &memory[0]

    cdef const int64_t* hold_offsets(self, values, int64_t items) except NULL:
        if items < 0 or len(values) != items + 1 or values[0] != 0 or np.any(np.diff(values) < 0):
            raise ValueError("the offsets of a factor graph must rise from 0, one for each item and one more")
        return <const int64_t*>self.hold(values, np.int64, items + 1)

    cpdef check_range(self, int64_t first, int64_t last):
        if not 0 <= first <= last <= self.structures:
            raise IndexError(f"structures {first} to {last} are not among the {self.structures} of the graph")

    cdef const double[::1] tables(self, int64_t first, int64_t last, log_tables):
        self.check_range(first, last)
        array = np.ascontiguousarray(log_tables, np.float64)
        entries = self.entry_offset(last) - self.entry_offset(first)
        if array.shape != (entries,):
            raise ValueError(f"these structures have {entries} table entries, not {array.shape}")
        return array
