# cython: boundscheck=False, wraparound=False
"""This extension runs filtering on a range of structures."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from recnet._support._watch cimport Watch, Watcher
from recnet.inference._graph cimport CheckedGraph, Graph

import numpy as np


cdef extern from "filter.h" nogil:
    ctypedef enum Outcome:
        FILTERED, OUT_OF_MEMORY, PAST_LIMIT, NOT_CAUSAL

    ctypedef struct Filter:
        double limit, needed
        double* weights
        double* totals

    void filter_free(Filter* work)
    Outcome filter_structure(
        Filter* work,
        const Graph* graph,
        int64_t structure,
        const double* logs,
        const int32_t* parents,
        const int64_t* node_offsets,
        double* marginals,
        Watch* watch,
    )


def run(
    CheckedGraph view not None,
    int64_t first,
    int64_t last,
    log_tables,
    const int32_t[::1] parents not None,
    const int64_t[::1] node_offsets not None,
    double limit,
    double[::1] weights=None,
    double[::1] totals=None,
):
    """The marginals, and the number and bytes of the structure that passed `limit`, or `None` if none did.

    `weights`, by table entry of the range, and `totals`, by node of the set, are zeros that `filter.h` fills.
    """
    cdef const double[::1] logs = view.tables(first, last, log_tables)
    if node_offsets.shape[0] != view.structures + 1:
        raise ValueError("the offsets of the nodes do not fit the graph")
    if np.any(np.diff(node_offsets[first:last + 1], prepend=0, append=parents.shape[0]) < 0):
        raise ValueError("the offsets of the nodes do not fit their parents")
    if weights is not None and len(weights) != len(logs):
        raise ValueError("the weights do not fit the tables")
    if totals is not None and len(totals) != len(parents):
        raise ValueError("the totals do not fit the nodes")
    cdef bint weighs = weights is not None
    cdef const int64_t* starts = &view.marginal_offsets[0]
    result = np.empty(starts[last] - starts[first])
    cdef double[::1] marginals = result
    cdef int64_t structure = first
    cdef Outcome outcome = FILTERED
    cdef Filter work
    memset(&work, 0, sizeof(Filter))
    work.limit = limit
    work.totals = NULL if totals is None else &totals[0]
    cdef Watcher watcher = Watcher()
    with nogil:
        for structure in range(first, last):
            if weighs:
                work.weights = &weights[view.entry_offset(structure) - view.entry_offset(first)]
            outcome = filter_structure(
                &work,
                &view.graph,
                structure,
                &logs[view.entry_offset(structure) - view.entry_offset(first)],
                &parents[0],
                &node_offsets[0],
                &marginals[starts[structure] - starts[first]],
                &watcher.watch,
            )
            if outcome != FILTERED:
                break
        filter_free(&work)
    watcher.finish()
    if outcome == OUT_OF_MEMORY:
        raise MemoryError("there is no memory for filtering")
    if outcome == NOT_CAUSAL:
        raise ValueError(f"structure {structure} is no forest whose factors read only their nodes' subtrees")
    return result, (structure, work.needed) if outcome == PAST_LIMIT else None
