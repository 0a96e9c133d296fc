from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from "graph.h" nogil:
    ctypedef struct Graph:
        const int64_t* vertex_offsets
        const int64_t* factor_offsets
        const int64_t* scope_offsets
        const int64_t* table_offsets
        const int32_t* sizes
        const int32_t* vertex_nodes
        const int32_t* factor_nodes
        const int32_t* scopes
        const uint8_t* continues

    bint is_well_formed(const Graph* graph, int64_t structure, int64_t* seen)


cdef class CheckedGraph:
    cdef Graph graph
    cdef list arrays
    cdef readonly int64_t structures
    cdef const int64_t[::1] marginal_offsets

    cdef const void* hold(self, values, dtype, int64_t length) except? NULL
    cdef const int64_t* hold_offsets(self, values, int64_t items) except NULL
    cpdef check_range(self, int64_t first, int64_t last)
    cdef const double[::1] tables(self, int64_t first, int64_t last, log_tables)

    cdef inline int64_t entry_offset(self, int64_t structure) noexcept nogil:
        return self.graph.table_offsets[self.graph.factor_offsets[structure]]
