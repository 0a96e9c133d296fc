from recnet.runtime.abi cimport Cell, Parameter, Rule, whole


cdef class Stepper:
    cdef bint decoupled, single
    cdef whole entries, runs
    cdef const double* gains
    cdef const whole* starts
    cdef const double* diagonal
    cdef const whole* run_rows
    cdef const whole* run_starts
    cdef const whole* run_columns
    cdef const double* values
    cdef const whole* unit_starts
    cdef const double* units
    cdef double* raw
    cdef double* turned
    cdef char* slopes
    cdef char* moves
    cdef char* spare
    cdef list held

    cdef bint step(self, const Cell* cell, Parameter* params, whole count, const Rule* rule) noexcept nogil


cdef void clear_gradient(Parameter* param, whole itemsize) noexcept nogil
