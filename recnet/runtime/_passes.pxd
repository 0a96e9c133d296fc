from libc.stdint cimport int64_t

from recnet._support._watch cimport Watch
from recnet.runtime._schedule cimport Room, Source
from recnet.runtime.abi cimport Cell, Task, integer


cdef extern from "team.h" nogil:
    ctypedef struct Team:
        Watch* watch


cdef struct Worker:
    Task task          # first, so that a task's address is its worker's
    Watch* watch
    Room schedule, arena, gradients, totals
    integer first, last  # its share of the job's structures
    double refused     # the bytes that it could not have, or 0
    bint underflowed
    char[128] apart    # so that no two workers write to one cache line

# A pass takes `fewest_nodes`, and more until its waves reach a mean `width`; past `cached_nodes`, only until
# they reach `least_width`. A thread is worth its start from `thread_nodes` on, and looks at its watch
# after `rows_per_look`. Threads may share one structure only if they can work `in_teams`.
cdef struct Tuning:
    integer fewest_nodes, width, cached_nodes, least_width, most_nodes, thread_nodes, rows_per_look
    bint in_teams

# Some structures, to be taken through the library once.
cdef struct Job:
    const Cell* cell
    const Source* data
    const int64_t* ids
    double* log_likelihood
    Worker* workers
    int threads
    Tuning tuning
    double memory


cdef void watch_worker(const Job* job, Worker* worker, Watch* watch) noexcept nogil
cdef int take_batch(Team* team, Job* job, integer count) noexcept nogil
cdef bint take_pass(const Job* job, Worker* worker, integer first, integer last) noexcept nogil
