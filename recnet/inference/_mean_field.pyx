# cython: boundscheck=False, wraparound=False
"""This extension runs mean field on a range of structures."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from recnet._support._watch cimport Watch, Watcher
from recnet.inference._graph cimport CheckedGraph, Graph

import numpy as np


cdef extern from "mean_field.h" nogil:
    ctypedef struct Arena:
        pass

    ctypedef struct Schedule:
        int64_t sweeps
        double tolerance
        bint is_warm

    void arena_free(Arena* arena)
    bint approximate(
        Arena* arena,
        const Graph* graph,
        int64_t structure,
        const double* logs,
        Schedule schedule,
        double* posterior,
        double* weights,
        int32_t* modes,
        double* total,
        Watch* watch,
    )


def fit(
    CheckedGraph view not None,
    int64_t first,
    int64_t last,
    log_tables,
    start,
    int64_t sweeps,
    double tolerance,
    *,
    bint with_weights=False,
    bint with_modes=False,
):
    """The bounds, the posterior, the weights and the modes.

    With modes, their log weights replace the bounds.
    """
    cdef const double[::1] logs = view.tables(first, last, log_tables)
    cdef const int64_t* starts = &view.marginal_offsets[0]
    cdef const int64_t* vertices = view.graph.vertex_offsets
    shape = (starts[last] - starts[first],)
    if start is not None and np.shape(start) != shape:
        raise ValueError(f"a start for these structures has the shape {shape}, not {np.shape(start)}")
    results = (
        np.empty(last - first),
        np.empty(shape) if start is None else np.array(start, np.float64),
        np.empty(logs.shape[0] if with_weights else 0),
        np.empty(vertices[last] - vertices[first] if with_modes else 0, np.int32),
    )
    cdef double[::1] totals = results[0], posterior = results[1], weights = results[2]
    cdef int32_t[::1] modes = results[3]
    cdef Schedule schedule = Schedule(sweeps, tolerance, start is not None)
    cdef int64_t structure, entry
    cdef bint has_memory = True
    cdef Watcher watcher = Watcher()
    cdef Arena arena
    memset(&arena, 0, sizeof(Arena))
    with nogil:
        for structure in range(first, last):
            entry = view.entry_offset(structure) - view.entry_offset(first)
            has_memory = has_memory and approximate(
                &arena,
                &view.graph,
                structure,
                &logs[entry],
                schedule,
                &posterior[starts[structure] - starts[first]],
                &weights[entry] if with_weights else NULL,
                &modes[vertices[structure] - vertices[first]] if with_modes else NULL,
                &totals[structure - first],
                &watcher.watch,
            )
        arena_free(&arena)
    watcher.finish()
    if not has_memory:
        raise MemoryError("there is no memory for mean field")
    return results
