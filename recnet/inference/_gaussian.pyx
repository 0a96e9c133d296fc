# cython: boundscheck=False, wraparound=False
"""This extension plans and runs the elimination of Gaussian states. `gaussian.py` makes all its arrays."""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from recnet._support._watch cimport Watch, Watcher

import numpy as np


cdef extern from "gaussian.h" nogil:
    ctypedef struct Arena:
        pass

    ctypedef struct Span:
        pass

    ctypedef struct Gaussian:
        pass

    ctypedef struct Fronts:
        const Gaussian* factors
        const Span* spans
        const int64_t* child_offsets
        const int64_t* children
        const int64_t* factor_offsets
        const int64_t* members
        int64_t* column_offsets
        int64_t* pivots
        int64_t* columns

    ctypedef enum Query:
        pass

    ctypedef enum Verdict:
        SOLVED, NO_MEMORY, NO_DENSITY

    ctypedef struct Solver:
        const Fronts* fronts
        Query query
        int64_t width, widest_front, widest_factor, failed
        bint has_common_states
        double rounding, log_likelihood
        const double* tables
        double* derivatives
        double* means
        double* spreads
        double* log_evidence
        const double* noise

    void arena_free(Arena* arena)
    void solver_free(Solver* solver)
    Verdict solve_structure(Solver* solver, int64_t first, int64_t last, Watch* watch)
    int64_t plan_fronts(
        Fronts* fronts, int64_t count, int64_t columns, int64_t widest, Arena* arena, Watch* watch
    )
    int plan_order(
        const Gaussian* factors,
        int64_t factor_count,
        const Span* spans,
        int64_t first,
        int32_t count,
        int64_t width,
        int64_t* ranks,
        int64_t* parents,
        Arena* arena,
        Watch* watch,
    )


cdef void* address(array) except? NULL:
    return NULL if array is None else <void*><size_t>array.ctypes.data


def order(
    const int64_t[:, ::1] factors not None,
    const int64_t[:, ::1] spans not None,
    const int64_t[::1] node_factors not None,
    const int64_t[::1] offsets not None,
    const int64_t[::1] ids not None,
    int64_t width,
    int64_t[::1] ranks not None,
    int64_t[::1] parents not None,
):
    """Fill in the elimination tree of each of the structures `ids`. Return one that is too wide, or None."""
    cdef Arena arena
    memset(&arena, 0, sizeof(Arena))
    cdef Watcher watcher = Watcher()
    cdef int64_t at = 0, first, last
    cdef int outcome = 1
    with nogil:
        for at in range(ids.shape[0]):
            first, last = offsets[ids[at]], offsets[ids[at] + 1]
            outcome = plan_order(
                <const Gaussian*>&factors[node_factors[first], 0],
                node_factors[last] - node_factors[first],
                <const Span*>&spans[0, 0],
                first,
                <int32_t>(last - first),
                width,
                &ranks[first],
                &parents[first],
                &arena,
                &watcher.watch,
            )
            if outcome != 1:
                break
        arena_free(&arena)
    watcher.finish()
    if outcome < 0:
        raise MemoryError("there is no memory to order the Gaussian states")
    return None if outcome else ids[at]


cdef class Plan:
    """The fronts of a data set. `too_wide` is one with more than `widest` columns, or -1."""

    cdef Fronts fronts
    cdef object arrays
    cdef int64_t width
    cdef readonly int64_t too_wide
    cdef readonly object column_offsets, pivots

    def __cinit__(self, factors, spans, child_offsets, children, factor_offsets, members, width, widest):
        cdef int64_t count = len(child_offsets) - 1, columns = count * width, most = widest
        self.arrays = factors, spans, child_offsets, children, factor_offsets, members
        self.column_offsets, self.pivots = np.zeros(count + 1, np.int64), np.zeros(count, np.int64)
        self.width = width
        self.fronts = Fronts(
            <Gaussian*>address(factors),
            <Span*>address(spans),
            <int64_t*>address(child_offsets),
            <int64_t*>address(children),
            <int64_t*>address(factor_offsets),
            <int64_t*>address(members),
            <int64_t*>address(self.column_offsets),
            <int64_t*>address(self.pivots),
            NULL,
        )
        cdef Arena arena
        memset(&arena, 0, sizeof(Arena))
        cdef Watcher watcher = Watcher()
        with nogil:
            self.too_wide = plan_fronts(&self.fronts, count, columns, most, &arena, &watcher.watch)
            arena_free(&arena)
        watcher.finish()
        if self.too_wide < -1:
            raise MemoryError("there is no memory to plan the inference of Gaussian states")

    def __dealloc__(self):
        free(self.fronts.columns)

    def solve(
        self,
        int query,
        const int64_t[:, ::1] structures not None,
        int64_t widest_factor,
        bint has_common_states,
        double rounding,
        tables,
        derivatives,
        means,
        spreads,
        log_evidence,
        noise,
    ):
        """Each row of `structures` has the first and last front, the widest, and the tables' shift.

        Return the log-likelihoods; and None, or a factor to blame and whether it has no density.
        """
        result = np.zeros(structures.shape[0])
        cdef double[::1] log_likelihoods = result
        cdef const double* first_table = <double*>address(tables)
        cdef double* first_derivative = <double*>address(derivatives)
        cdef Solver solver
        memset(&solver, 0, sizeof(Solver))
        solver.fronts, solver.query, solver.width = &self.fronts, <Query>query, self.width
        solver.widest_factor, solver.has_common_states = widest_factor, has_common_states
        solver.rounding = rounding
        solver.means, solver.spreads = <double*>address(means), <double*>address(spreads)
        solver.log_evidence, solver.noise = <double*>address(log_evidence), <double*>address(noise)
        cdef Watcher watcher = Watcher()
        cdef Verdict verdict = SOLVED
        cdef int64_t at
        with nogil:
            for at in range(structures.shape[0]):
                solver.widest_front, solver.tables = structures[at, 2], first_table + structures[at, 3]
                solver.derivatives = first_derivative + structures[at, 3] if first_derivative else NULL
                verdict = solve_structure(&solver, structures[at, 0], structures[at, 1], &watcher.watch)
                if verdict != SOLVED:
                    break
                log_likelihoods[at] = solver.log_likelihood
            solver_free(&solver)
        watcher.finish()
        if verdict == NO_MEMORY:
            raise MemoryError("there is no memory for the inference of Gaussian states")
        return result, None if verdict == SOLVED else (solver.failed, verdict == NO_DENSITY)
