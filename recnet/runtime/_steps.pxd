from recnet.runtime.abi cimport Cell, Parameter, Rule, integer


cdef class Stepper:
    cdef bint decoupled, single
    cdef integer entries, runs
    cdef const double* gains
    cdef const integer* starts
    cdef const double* diagonal
    cdef const integer* run_rows
    cdef const integer* run_starts
    cdef const integer* run_columns
    cdef const double* values
    cdef const integer* unit_starts
    cdef const double* units
    cdef double* raw
    cdef double* turned
    cdef char* slopes
    cdef char* moves
    cdef char* spare
    cdef list held

    cdef bint step(self, const Cell* cell, Parameter* params, integer count, const Rule* rule) noexcept nogil


cdef void clear_gradient(Parameter* param, integer itemsize) noexcept nogil
