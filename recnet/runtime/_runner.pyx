# cython: cdivision=True
"""This module runs a generated library over batches and takes its steps, without the GIL."""

from libc.float cimport DBL_EPSILON, DBL_MIN, FLT_EPSILON, FLT_MIN
from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from recnet._support._watch cimport Watcher, watch_stopped
from recnet.runtime._passes cimport Job, Team, Tuning, Worker, take_batch, take_pass, watch_worker
from recnet.runtime._schedule cimport RED_ZONE, Dataset, Room, address, fence, reserve
from recnet.runtime._steps cimport Stepper, clear_gradient
from recnet.runtime.abi cimport (
    COVARIANCE, GRADIENT, LIKELIHOOD, MESSAGES, PRIOR, WATCHED, Argument, Cell, Factor, Graph, Parameter,
    Rule, Task, integer
)


cdef extern from "team.h" nogil:
    void team_dismiss(Team* team)
    uint64_t float_mode()
    void set_float_mode(uint64_t mode)
    uint64_t FLUSH_TO_ZERO


cdef class Runner:
    """The workspace of one library, for given sizes of its parameters. One call runs at a time.

    `shapes` has, for each parameter: its kind, whether sparse, whether fixed, its rows and their width.
    `tuning` has the fields of a `Tuning` for inference, and of one for training.
    If a signal handler raises, the call drops its gradients and raises that too. Steps are taken whole.
    """

    cdef const Cell* cell
    cdef Worker* workers
    cdef Rule rule
    cdef Stepper stepper
    cdef double rate, mean_weight
    cdef const double* weights
    cdef Room scratch, totals, bounds, pointers
    cdef int threads
    cdef integer count, version, itemsize
    cdef Tuning[2] tuning
    cdef object sizes, fixed
    cdef bint has_prior
    cdef double floor
    cdef public double memory
    cdef readonly bint underflowed
    cdef readonly int parts  # how many threads took the last batch
    cdef readonly double penalty, log_prior, refused
    cdef readonly integer fault, fault_place

    def __init__(self, size_t cell, int threads, sizes, shapes, integer itemsize, bint has_prior, tuning):
        self.cell, self.sizes, self.itemsize, self.has_prior = <const Cell*>cell, sizes, itemsize, has_prior
        self.tuning[0], self.tuning[1] = tuning
        self.count, self.fixed = len(shapes), [shape[2] for shape in shapes]
        self.workers = <Worker*>calloc(threads, sizeof(Worker))
        if not self.workers:
            raise MemoryError
        self.threads = threads
        cdef Parameter* params
        cdef int part
        for part in range(threads):
            self.workers[part].task.params = params = <Parameter*>calloc(self.count + 1, sizeof(Parameter))
            if not params:
                raise MemoryError
            self.workers[part].task.sizes = <const integer*>address(sizes)
            for slot, shape in enumerate(shapes):
                params[slot].kind, params[slot].sparse, _, params[slot].rows, params[slot].width = shape

    def __dealloc__(self):
        cdef int part
        for part in range(self.threads):
            free(self.workers[part].task.params)
            free(self.workers[part].schedule.block)
            free(self.workers[part].arena.block)
            free(self.workers[part].gradients.block)
            free(self.workers[part].totals.block)
        free(self.workers)
        free(self.scratch.block)
        free(self.totals.block)
        free(self.bounds.block)
        free(self.pointers.block)

    def point(self, list values, list arrays):
        """Use these parameters, and these of the manifest's arrays, which the caller keeps alive."""
        cdef integer slot
        cdef int part
        cdef void* value
        if not reserve(&self.pointers, len(arrays) * sizeof(void*)):
            raise MemoryError
        for slot in range(len(arrays)):
            (<void**>self.pointers.start)[slot] = NULL if arrays[slot] is None else address(arrays[slot])
        for slot in range(self.count):
            value = address(values[slot])
            for part in range(self.threads):
                self.workers[part].task.params[slot].value = value
        for part in range(self.threads):
            self.workers[part].task.arrays = <void**>self.pointers.start

    def point_graph(self, node_factors, factors, arguments, table_shifts, integer assignments):
        """Use this `Graph`, whose arrays the caller keeps alive."""
        cdef Graph graph = Graph(
            <integer*>address(node_factors), <Factor*>address(factors), <Argument*>address(arguments),
            <integer*>address(table_shifts), assignments
        )
        cdef int part
        for part in range(self.threads):
            self.workers[part].task.graph = graph

    def point_weights(self, weights):
        """Say what the library's log-likelihoods are multiplied by, or None. The caller keeps it alive."""
        self.weights = NULL if weights is None else <double*>address(weights)

    def point_records(self, records):
        """Record into the rows of this array. Afterwards, `record_count` says how many were needed."""
        cdef Task* task = &self.workers.task
        task.records, task.record_room, task.record_count = <integer*>address(records), len(records), 0

    @property
    def record_count(self):
        return self.workers.task.record_count

    def evaluate(self, Dataset data, ids, int wanted, log_likelihood, uint64_t noise, double prior_weight):
        """Take the structures `ids` through the library. Return False on a fault or a lack of memory."""
        cdef Job job = self._job(data, wanted)
        cdef integer count = len(ids)
        cdef Team team
        cdef Watcher watcher = self._watch(&team, &job)
        cdef uint64_t mode = float_mode()
        cdef bint done
        job.ids, job.log_likelihood = <const int64_t*>address(ids), <double*>address(log_likelihood)
        with nogil:
            set_float_mode(mode | FLUSH_TO_ZERO)
            done = self._batch(&team, &job, count, wanted, noise, prior_weight)
            set_float_mode(mode)
            team_dismiss(&team)
        watcher.finish()
        return done

    def find_lost(self, Dataset data, ids, log_likelihood, uint64_t noise, lost):
        """Mark in `lost` where an underflow of messages changed `log_likelihood`.

        Return False after a fault or a lack of memory.
        """
        cdef Job job = self._job(data, 0)
        cdef integer count = len(ids)
        cdef Team team
        cdef Watcher watcher = self._watch(&team, &job)
        cdef uint64_t mode = float_mode()
        cdef char* marks = <char*>address(lost)
        if not reserve(&self.bounds, 8.0 * count):
            raise MemoryError
        job.ids, job.log_likelihood = <const int64_t*>address(ids), <double*>address(log_likelihood)
        with nogil:
            set_float_mode(mode | FLUSH_TO_ZERO)
            self._none_lost(&team, job, count, noise, marks)
            set_float_mode(mode)
            team_dismiss(&team)
        watcher.finish()
        return not (self.fault or self.refused)

    def discard_gradients(self):
        self._discard_gradients()

    def take_gradient(self, integer slot, out):
        """Move a parameter's gradient into `out`, which is zeros."""
        cdef Parameter* param = self.workers.task.params + slot
        cdef char* target = <char*>address(out)
        cdef integer i, row = param.width * self.itemsize
        if param.gradient and not param.sparse:
            memcpy(target, param.gradient, param.rows * row)
        for i in range(param.used):
            memcpy(target + param.row_at[i] * row, <char*>param.gradient + i * row, row)
        clear_gradient(param, self.itemsize)

    def set_rule(self, dict settings, list moments, Stepper stepper):
        """Step by these settings. `moments` has a pair for each parameter; or None, to freeze it.

        Without a `stepper`, the library takes the whole step.
        """
        cdef Parameter* params = self.workers.task.params
        cdef Rule* rule = &self.rule
        cdef integer slot, widest = 0
        self.stepper, self.mean_weight = stepper, settings["mean weight"]
        rule.optimizer, self.rate, rule.step = settings["optimizer"], settings["rate"], settings["step"]
        rule.weight_decay, rule.clip, rule.epsilon = settings["decay"], settings["clip"], settings["epsilon"]
        rule.mean_decay, rule.square_decay = settings["adam"]
        for slot in range(self.count):
            mean, square = moments[slot] or (None, None)
            params[slot].frozen = moments[slot] is None
            params[slot].mean = NULL if mean is None else address(mean)
            params[slot].square = NULL if square is None else address(square)
            widest = max(widest, params[slot].width if params[slot].kind == COVARIANCE else 0)
        if not reserve(&self.scratch, 24.0 * widest * widest):
            raise MemoryError
        rule.scratch = <double*>self.scratch.start

    def step(self, integer size, double multiplier):
        """Step by the gradients gathered from `size` structures. Return False if they are not finite."""
        cdef uint64_t mode = float_mode()
        set_float_mode(mode | FLUSH_TO_ZERO)
        cdef bint done = self._step(size, multiplier)
        set_float_mode(mode)
        return done

    def train(self, Dataset data, ids, rates, int wanted, integer batch_size, uint64_t seed, double total):
        """Take a step for each batch of `ids`. Return the steps taken, and `total` plus their objectives.

        Training stops before a batch that fails, is not finite, or loses a path to underflow.
        """
        cdef Job job = self._job(data, wanted)
        cdef integer i, size, first = 0, steps = 0, count = len(ids)
        cdef double objective
        cdef uint64_t noise
        cdef bint sound
        if not (reserve(&self.totals, 8.0 * batch_size) and reserve(&self.bounds, 8.0 * batch_size)):
            raise MemoryError
        job.log_likelihood = <double*>self.totals.start
        cdef const int64_t* order = <const int64_t*>address(ids)
        cdef const double* multipliers = <const double*>address(rates)
        cdef Team team
        cdef Watcher watcher = self._watch(&team, &job)
        cdef uint64_t mode = float_mode()
        with nogil:
            set_float_mode(mode | FLUSH_TO_ZERO)
            while first < count:
                job.ids, size = order + first, min(batch_size, count - first)
                noise = (seed + self.rule.step) << 1 | 1
                if not self._batch(&team, &job, size, wanted, noise, <double>size / job.data.structures):
                    break
                objective = self.log_prior * size / job.data.structures - self.penalty
                for i in range(size):
                    objective += job.log_likelihood[i]
                sound = isfinite(objective)
                if sound and wanted & MESSAGES and self.underflowed:
                    sound = self._none_lost(&team, job, size, noise, NULL)
                if not (sound and self._step(size, multipliers[steps])):
                    self._discard_gradients()
                    break
                first, steps, total = first + size, steps + 1, total + objective
            set_float_mode(mode)
            team_dismiss(&team)
        watcher.finish()
        return steps, total

    cdef bint _none_lost(self, Team* team, Job job, integer count, uint64_t noise,
                         char* marks) noexcept nogil:
        """Whether the job's log-likelihoods hold, although something underflowed. `marks` may be NULL.

        Messages are scaled, yet a value that is 1e-308 times as likely as another is lost, and later data may
        make it likely. So the messages run again with a floor under every entry. That upper bound
        nearly always equals the first result.
        """
        cdef const double* first = job.log_likelihood
        cdef double* upper = <double*>self.bounds.start
        cdef double rounding = 100 * (FLT_EPSILON if self.itemsize == 4 else DBL_EPSILON)
        cdef double weight
        cdef bint lost, any_lost = False
        cdef integer i
        job.log_likelihood, self.floor = upper, 1e3 * (FLT_MIN if self.itemsize == 4 else DBL_MIN)
        cdef bint done = self._batch(team, &job, count, LIKELIHOOD | MESSAGES, noise, 0)
        self.floor = 0
        for i in range(count if done else 0):
            weight = self.weights[job.ids[i]] if self.weights else 1
            # The floor overstates a loss a thousandfold, so a gap of 0.1 hides little.
            lost = upper[i] > first[i] + min(rounding * (weight + fabs(upper[i])), 0.1 * weight)
            any_lost |= lost
            if marks:
                marks[i] = lost
        return done and not any_lost

    cdef bint _step(self, integer size, double multiplier) noexcept nogil:
        self.rule.step, self.rule.scale = self.rule.step + 1, -1.0 / (size * self.mean_weight)
        self.rule.rate = self.rate * multiplier
        if self.stepper is not None:
            return self.stepper.step(self.cell, self.workers.task.params, self.count, &self.rule)
        return self.cell.update(self.workers.task.params, self.count, &self.rule)

    cdef Job _job(self, Dataset data, int wanted) except *:
        cdef Job job
        cdef int part
        job.cell, job.data, job.workers, job.memory = self.cell, &data.source, self.workers, self.memory
        job.threads, job.tuning = self.threads, self.tuning[wanted & GRADIENT != 0]
        for part in range(self.threads if wanted & GRADIENT else 0):
            if not self.workers[part].gradients.block:
                self._allocate_gradients(self.workers + part)
        return job

    cdef Watcher _watch(self, Team* team, const Job* job):
        """Begin a team, and the watch that it and the workers go by."""
        cdef Watcher watcher = Watcher.__new__(Watcher)
        cdef int part
        memset(team, 0, sizeof(Team))
        team.watch = &watcher.watch
        for part in range(self.threads):
            watch_worker(job, self.workers + part, team.watch)
        return watcher

    cdef _allocate_gradients(self, Worker* worker):
        # Pages that no batch touches are never given memory.
        cdef Parameter* params = worker.task.params
        cdef integer slot, rows
        sizes = []
        for slot in range(self.count):
            rows = 0 if self.fixed[slot] else params[slot].rows
            sizes += [8 * rows, 8 * rows, rows * params[slot].width * self.itemsize]
        if not reserve(&worker.gradients, sum([_spaced(size) for size in sizes])):
            raise MemoryError
        cdef char* unused = worker.gradients.start
        for slot in range(self.count):
            if not self.fixed[slot]:
                params[slot].place_of = <integer*>_carve(&unused, sizes[3 * slot])
                params[slot].row_at = <integer*>_carve(&unused, sizes[3 * slot + 1])
                params[slot].gradient = _carve(&unused, sizes[3 * slot + 2])

    cdef bint _batch(self, Team* team, Job* job, integer count, int wanted, uint64_t noise,
                     double prior_weight) noexcept nogil:
        """Run a batch, and sum what the workers found in a fixed order."""
        cdef int part
        cdef Worker* worker
        self.version += 1
        for part in range(self.threads):
            worker = self.workers + part
            worker.task.wanted = wanted & ~PRIOR | WATCHED
            worker.task.version, worker.task.noise = self.version, noise
            worker.task.penalty = worker.task.log_prior = worker.refused = 0
            worker.task.fault, worker.task.floor, worker.underflowed = 0, self.floor, False
        self.parts = take_batch(team, job, count)
        worker = self.workers
        if wanted & PRIOR and self.has_prior and not (worker.task.fault or worker.refused):
            worker.task.wanted, worker.task.prior_weight = wanted & (PRIOR | GRADIENT) | WATCHED, prior_weight
            take_pass(job, worker, 0, 0)
        self.penalty, self.log_prior, self.underflowed = 0, worker.task.log_prior, False
        for part in range(self.parts):
            worker = self.workers + part
            self.fault, self.fault_place = worker.task.fault, worker.task.fault_place
            self.refused = worker.refused
            if self.fault or self.refused or watch_stopped(team.watch):
                self._discard_gradients()
                return False
            self.penalty += worker.task.penalty
            self.underflowed |= worker.underflowed
            if part and wanted & GRADIENT:
                self.cell.gather(self.workers.task.params, worker.task.params, self.count)
        return True

    cdef void _discard_gradients(self) noexcept nogil:
        cdef integer part, slot
        for part in range(self.threads):
            for slot in range(self.count):
                clear_gradient(self.workers[part].task.params + slot, self.itemsize)


cdef inline integer _spaced(integer size) noexcept:
    """The room for an array: whole cache lines, and one to spare."""
    return (size + RED_ZONE + 127) // 64 * 64


cdef void* _carve(char** unused, integer size) noexcept:
    cdef char* start = unused[0]
    unused[0] += _spaced(size)
    return fence(start, size, _spaced(size))
