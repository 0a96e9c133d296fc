# cython: boundscheck=False, wraparound=False
"""The plans of a factor graph's structures, and propagation on them."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from recnet._support._watch cimport Watch, Watcher
from recnet.inference._graph cimport CheckedGraph, Graph

import threading

import numpy as np

from recnet._support.slabs import filled


cdef extern from "junction.h" nogil:
    ctypedef struct Plan:
        int32_t count, largest_variables
        double entries, largest, bytes

    ctypedef struct Dictionary:
        size_t count

    ctypedef struct Planner:
        Dictionary plans

    void planner_free(Planner* planner)
    const Plan* plan_structure(Planner* planner, const Graph* graph, int64_t structure, Watch* watch)
    bint try_sum(const Plan* plan, const double* logs, double* memory, double* weights, double* marginals,
                 double* total, Watch* watch)
    bint try_best(const Plan* plan, const double* logs, double* memory, int32_t* values, double* total,
                  Watch* watch)
    bint try_draw(const Plan* plan, const double* logs, double* memory, uint64_t key, int32_t* values,
                  double* total, Watch* watch)
    int64_t slope_room(const Plan* plan)
    bint try_slopes(const Plan* plan, const double* logs, const unsigned char* wanted, double* memory,
                    double* out, Watch* watch)


cdef extern from "cliques.h" nogil:
    ctypedef struct Arena:
        pass

    void arena_free(Arena* arena)
    const int32_t* list_cliques(const Graph* graph, int64_t structure, Arena* arena, int64_t* length,
                                Watch* watch)


cdef class Plans:
    """The junction tree plans of a graph's structures. Any number of threads may use them at once."""

    cdef CheckedGraph view
    cdef Planner planner
    cdef const Plan** plans
    cdef object lock

    def __cinit__(self, CheckedGraph view not None):
        self.view = view
        self.lock = threading.Lock()
        self.plans = <const Plan**>calloc(view.structures + 1, sizeof(Plan*))
        if not self.plans:
            raise MemoryError

    def __dealloc__(self):
        planner_free(&self.planner)
        free(self.plans)

    def __len__(self):
        return self.planner.plans.count

    def measure(self, int64_t structure):
        """The largest clique's variables and entries, all entries, and whether the plan was finished."""
        self.neediest(structure, structure + 1, 0)
        cdef const Plan* plan = self.plans[structure]
        return plan.largest_variables, plan.largest, plan.entries, plan.count > 0

    def cliques(self, int64_t structure):
        """The flat list that `list_cliques` gives: each variable, its separator's length, and that
        separator.
        """
        cdef Arena arena
        cdef int64_t at, length = 0
        self.view.check_range(structure, structure + 1)
        memset(&arena, 0, sizeof(arena))
        cdef Watcher watcher = Watcher()
        cdef const int32_t* words = list_cliques(&self.view.graph, structure, &arena, &length, &watcher.watch)
        try:
            watcher.finish()
            if not words:
                raise MemoryError("there is no memory for the cliques of a junction tree")
            return [words[at] for at in range(length)]
        finally:
            arena_free(&arena)

    def neediest(self, int64_t first, int64_t last, double enough):
        """The structure that takes the most bytes, and that number. It stops at the first past `enough`."""
        cdef int64_t structure, found = first
        cdef double most = 0
        cdef Watcher watcher = Watcher()
        self.view.check_range(first, last)
        # Planning stops at a refusal, since a set of hopeless graphs should not take longer than one.
        with self.lock:
            with nogil:
                for structure in range(first, last):
                    if not self.plans[structure]:
                        self.plans[structure] = plan_structure(
                            &self.planner, &self.view.graph, structure, &watcher.watch
                        )
                    if not self.plans[structure]:
                        with gil:
                            watcher.finish()
                            raise MemoryError("there is no memory for the plan of a junction tree")
                    if self.plans[structure].bytes > most:
                        found, most = structure, self.plans[structure].bytes
                    if most > enough:
                        break
        return found, most

    cdef double[::1] memory(self, int64_t first, int64_t last, bint for_slopes=False):
        structure, most = self.neediest(first, last, np.inf)
        if first < last and not self.measure(structure)[3]:
            raise MemoryError("no machine has the memory for this junction tree")
        if for_slopes:
            return np.empty(max([slope_room(self.plans[at]) for at in range(first, last)], default=0))
        return np.empty(int(most) // sizeof(double))

    def sum(self, int64_t first, int64_t last, log_tables, bint with_marginals):
        cdef CheckedGraph view = self.view
        cdef const double[::1] logs = view.tables(first, last, log_tables)
        cdef double[::1] memory = self.memory(first, last)
        cdef const int64_t* starts = &view.marginal_offsets[0]
        results = (
            np.empty(last - first),
            np.empty(len(logs) if with_marginals else 0),
            np.empty(starts[last] - starts[first] if with_marginals else 0),
        )
        cdef double[::1] totals = results[0], weights = results[1], marginals = results[2]
        cdef int64_t structure, entry
        cdef Watcher watcher = Watcher()
        with nogil:
            for structure in range(first, last):
                entry = view.entry_offset(structure) - view.entry_offset(first)
                if not try_sum(
                    self.plans[structure],
                    &logs[entry],
                    &memory[0],
                    &weights[entry] if with_marginals else NULL,
                    &marginals[starts[structure] - starts[first]] if with_marginals else NULL,
                    &totals[structure - first],
                    &watcher.watch,
                ):
                    break
        watcher.finish()
        return results

    def log_slopes(self, int64_t first, int64_t last, log_tables, wanted):
        cdef CheckedGraph view = self.view
        cdef const double[::1] logs = view.tables(first, last, log_tables)
        cdef const unsigned char[::1] marks = np.ascontiguousarray(wanted, bool).view(np.uint8)
        if len(marks) != len(logs):
            raise ValueError(f"there are {len(logs)} entries, but {len(marks)} marks")
        cdef double[::1] memory = self.memory(first, last, True)
        result = filled(len(logs), -np.inf, np.float64)
        cdef double[::1] slopes = result
        cdef int64_t structure, entry
        cdef Watcher watcher = Watcher()
        cdef Watch* watch = &watcher.watch
        with nogil:
            for structure in range(first, last):
                entry = view.entry_offset(structure) - view.entry_offset(first)
                if not try_slopes(
                    self.plans[structure], &logs[entry], &marks[entry], &memory[0], &slopes[entry], watch
                ):
                    break
        watcher.finish()
        return result

    def best(self, int64_t first, int64_t last, log_tables):
        cdef CheckedGraph view = self.view
        cdef const double[::1] logs = view.tables(first, last, log_tables)
        cdef double[::1] memory = self.memory(first, last)
        cdef const int64_t* starts = view.graph.vertex_offsets
        results = np.empty(starts[last] - starts[first], np.int32), np.empty(last - first)
        cdef int32_t[::1] values = results[0]
        cdef double[::1] totals = results[1]
        cdef int64_t structure
        cdef Watcher watcher = Watcher()
        with nogil:
            for structure in range(first, last):
                if not try_best(
                    self.plans[structure],
                    &logs[view.entry_offset(structure) - view.entry_offset(first)],
                    &memory[0],
                    &values[starts[structure] - starts[first]],
                    &totals[structure - first],
                    &watcher.watch,
                ):
                    break
        watcher.finish()
        return results

    def draw(self, int64_t first, int64_t last, log_tables, const uint64_t[::1] keys not None):
        cdef CheckedGraph view = self.view
        cdef const double[::1] logs = view.tables(first, last, log_tables)
        if len(keys) != last - first:
            raise ValueError(f"there are {last - first} structures, but {len(keys)} keys")
        cdef double[::1] memory = self.memory(first, last)
        cdef const int64_t* starts = view.graph.vertex_offsets
        results = np.empty(starts[last] - starts[first], np.int32), np.empty(last - first)
        cdef int32_t[::1] values = results[0]
        cdef double[::1] totals = results[1]
        cdef int64_t structure
        cdef Watcher watcher = Watcher()
        with nogil:
            for structure in range(first, last):
                if not try_draw(
                    self.plans[structure],
                    &logs[view.entry_offset(structure) - view.entry_offset(first)],
                    &memory[0],
                    keys[structure - first],
                    &values[starts[structure] - starts[first]],
                    &totals[structure - first],
                    &watcher.watch,
                ):
                    break
        watcher.finish()
        return results
