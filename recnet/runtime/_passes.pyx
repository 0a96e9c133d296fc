# cython: cdivision=True
"""This module cuts a batch into passes through a generated library, and shares them among threads."""

from libc.string cimport memset

from recnet._support._watch cimport watch_look
from recnet.runtime._schedule cimport FEWEST, cut_blocks, reserve, schedule
from recnet.runtime.abi cimport ARGUMENTS, FACTORS, MARGINAL_OUTPUTS, ThreadTeam


cdef extern from "team.h" nogil:
    int team_size(Team* team, int size)
    void team_run(Team* team, int size, void (*work)(void*, int) noexcept nogil, void* job, int parts)
    void team_barrier(Team* team)
    void forget_underflow()
    bint has_underflowed()


cdef enum:
    LARGEST_CREW = 64


cdef void watch_worker(const Job* job, Worker* worker, Watch* watch) noexcept nogil:
    worker.watch, worker.task.look = watch, _look
    worker.task.rows_left = worker.task.rows_per_look = job.tuning.rows_per_look


cdef bint _look(Task* task) noexcept nogil:
    cdef bint stopped = watch_look((<Worker*>task).watch)
    task.rows_left = 0 if stopped else task.rows_per_look
    return stopped


cdef inline bint _stops(Task* task, integer rows) noexcept nogil:
    """Whether to stop, asked between passes: the only chance if a library never looks at its watch."""
    task.rows_left -= rows
    return task.rows_left < 0 and _look(task)


cdef int take_batch(Team* team, Job* job, integer count) noexcept nogil:
    """Run the workers' tasks on the first `count` structures. Return how many workers took part."""
    cdef integer i, nodes = 0, largest = 0, taken = 0
    cdef int part, wanted = job.workers.task.wanted
    for i in range(count):
        nodes += _size(job, i)
        largest = i if _size(job, i) > _size(job, largest) else largest
    cdef int parts = 1 if wanted & ARGUMENTS else max(1, min(job.threads, nodes // job.tuning.thread_nodes))
    if parts > 1 and not wanted & (FACTORS | MARGINAL_OUTPUTS) and _wants_team(job, largest, nodes // parts):
        parts = min(parts, team_size(team, job.threads), <int>LARGEST_CREW)
        return _take_together(team, job, count, parts)
    parts, i = max(1, min(parts, count)), 0
    for part in range(parts):
        job.workers[part].first = i
        while i < count and (2 * taken + _size(job, i)) * parts <= 2 * nodes * (part + 1):
            taken, i = taken + _size(job, i), i + 1
        job.workers[part].last = i
    team_run(team, job.threads, _take_share, job, parts)
    return parts


cdef bint take_pass(const Job* job, Worker* worker, integer first, integer last) noexcept nogil:
    """Run one worker over some structures. Return False after a fault, a stop or a lack of memory."""
    cdef Task* task = &worker.task
    if not _schedule(job, worker, first, last, 1):
        return False
    task.log_likelihood, task.thread_team, task.member = job.log_likelihood + first, NULL, 0
    memset(task.log_likelihood, 0, (last - first) * sizeof(double))
    task.arena, task.arena_bytes = worker.arena.start, worker.arena.size
    cdef double needed = job.cell.run(task)
    if needed:
        if not _make_room(job, worker, needed):
            return False
        job.cell.run(task)
    return not task.fault


cdef inline integer _size(const Job* job, integer i) noexcept nogil:
    return job.data.offsets[job.ids[i] + 1] - job.data.offsets[job.ids[i]] + 1


cdef inline integer _fewest(const Job* job) noexcept nogil:
    """The fewest nodes of a wave that are worth a thread's wait at the barrier."""
    return max(<integer>FEWEST, job.tuning.thread_nodes // 16)


cdef bint _wants_team(const Job* job, integer i, integer share) noexcept nogil:
    """Whether a structure is well over a thread's share, and has waves that threads can take together."""
    cdef integer waves = job.data.tallest[job.ids[i]] + 1
    return job.tuning.in_teams and 4 * _size(job, i) > 5 * share and _size(job, i) >= 2 * _fewest(job) * waves


cdef bint _schedule(const Job* job, Worker* worker, integer first, integer last, int members) noexcept nogil:
    if not schedule(&worker.task.schedule, &worker.schedule, job.data, job.ids + first, last - first,
                    worker.watch):
        worker.refused = 1
        return False
    cut_blocks(&worker.task.schedule, members, _fewest(job))
    return not _stops(&worker.task, worker.task.schedule.nodes + 1)


cdef bint _make_room(const Job* job, Worker* worker, double needed) noexcept nogil:
    if needed > job.memory or not reserve(&worker.arena, needed):
        worker.refused = needed
        return False
    worker.task.arena, worker.task.arena_bytes = worker.arena.start, worker.arena.size
    return True


cdef integer _end_of_pass(const Job* job, integer first, integer end, integer* left,
                          double scale) noexcept nogil:
    """The end of a pass that is small enough to stay in cache, with waves wide enough for tiles.

    `left` counts down the nodes that remain.
    """
    cdef const Tuning* tuning = &job.tuning
    cdef integer wide_enough, nodes = 0, waves = 1
    # Repeated nodes take little room and no part in the waves, and a longer pass finds more of them.
    scale *= min(job.data.redundancy, 64)
    while first < end and nodes < tuning.most_nodes:
        wide_enough = min(tuning.width * waves, max(tuning.cached_nodes, tuning.least_width * waves))
        if nodes >= scale * max(tuning.fewest_nodes, wide_enough) and 2 * left[0] >= nodes:
            break
        nodes += _size(job, first)
        left[0] -= _size(job, first)
        waves = max(waves, job.data.tallest[job.ids[first]] + 1)
        first += 1
    return first


cdef integer _nodes(const Job* job, integer first, integer last) noexcept nogil:
    cdef integer i, nodes = 0
    for i in range(first, last):
        nodes += _size(job, i)
    return nodes


cdef void _take_share(void* shared, int part) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef Worker* worker = job.workers + part
    cdef integer first = worker.first, last, left = _nodes(job, worker.first, worker.last)
    forget_underflow()
    while first < worker.last:
        last = _end_of_pass(job, first, worker.last, &left, 1)
        if not take_pass(job, worker, first, last):
            return
        first = last
    worker.underflowed = has_underflowed()


cdef int _take_together(Team* team, Job* job, integer count, int members) noexcept nogil:
    cdef char* arenas[LARGEST_CREW]
    cdef ThreadTeam thread_team
    thread_team.size, thread_team.arenas = members, &arenas[0]
    thread_team.barrier, thread_team.team = _barrier, team
    cdef integer i, first = 0, last, left = _nodes(job, 0, count)
    cdef int member
    while first < count:
        last = _end_of_pass(job, first, count, &left, 4 * members)
        if not _ready_team(job, &thread_team, first, last):
            break
        team_run(team, job.threads, _take_member, job, thread_team.size)
        memset(job.log_likelihood + first, 0, (last - first) * sizeof(double))
        for member in range(thread_team.size):
            for i in range(last - first):
                job.log_likelihood[first + i] += job.workers[member].task.log_likelihood[i]
        first = last
    return members


cdef bint _ready_team(Job* job, ThreadTeam* thread_team, integer first, integer last) noexcept nogil:
    """Give each member the pass, and an arena for it. Those for whom memory is lacking are left out."""
    cdef Worker* lead = job.workers
    cdef Worker* worker
    cdef int member
    if not _schedule(job, lead, first, last, 1):
        return False
    # Given a negative arena size, the library only says what it needs, even if that is nothing.
    lead.task.thread_team, lead.task.arena, lead.task.arena_bytes = NULL, NULL, -1
    cdef double needed = job.cell.run(&lead.task)
    thread_team.size = <int>max(1, min(thread_team.size, job.memory / max(needed, 1)))
    cut_blocks(&lead.task.schedule, thread_team.size, _fewest(job))
    for member in range(thread_team.size):
        worker = job.workers + member
        if not _make_room(job, worker, needed):
            return False
        if not reserve(&worker.totals, 8.0 * (last - first)):
            worker.refused = 1
            return False
        worker.task.schedule, worker.task.member = lead.task.schedule, member
        worker.task.thread_team = thread_team if thread_team.size > 1 else NULL
        worker.task.log_likelihood = <double*>memset(worker.totals.start, 0, 8 * (last - first))
        thread_team.arenas[member] = worker.arena.start
    return True


cdef void _take_member(void* shared, int member) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    forget_underflow()
    job.cell.run(&job.workers[member].task)
    job.workers[member].underflowed |= has_underflowed()


cdef void _barrier(ThreadTeam* thread_team) noexcept nogil:
    team_barrier(<Team*>thread_team.team)
