# cython: cdivision=True
"""Steps with a basis, gains, scales or decoupled decay, as `recnet.backend.StepRule` defines them.

The optimisers themselves are the library's, which has the machine's widest vectors. It is given one
parameter at a time.
"""

import numpy as np

from recnet._support.aligned import aligned_zeros

from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport NAN, fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from recnet.runtime._schedule cimport address
from recnet.runtime.abi cimport REAL

ctypedef fused real:
    float
    double

ctypedef fused other:
    float
    double


cdef class Stepper:
    """`gains` and `starts` are by parameter. A start is its first entry in the basis, or -1.

    The basis is its `diagonal`, and the rows, columns and values of the `others`, in order of row and
    column. Those that lie side by side make a run, which is multiplied as a vector.
    `units` has those of the entries of some parameters, by their numbers.
    `largest` is the size of the largest parameter that is not `real`.
    """

    def __init__(self, dtype, bint decoupled, gains, starts, diagonal, others, dict units, integer largest):
        rows, columns, values = others
        apart = (np.diff(rows, prepend=-1) != 0) | (np.diff(columns, prepend=-1) != 1)
        run_starts = np.append(np.flatnonzero(apart), len(rows))
        self.decoupled, self.single, self.held = decoupled, dtype.itemsize == 4, []
        self.entries, self.runs = len(diagonal), len(run_starts) - 1
        self.gains = <double*>_hold(self.held, gains, np.float64)
        self.starts = <integer*>_hold(self.held, starts, np.int64)
        self.diagonal = <double*>_hold(self.held, diagonal, np.float64)
        self.run_rows = <integer*>_hold(self.held, rows[apart], np.int64)
        self.run_starts = <integer*>_hold(self.held, run_starts, np.int64)
        self.run_columns = <integer*>_hold(self.held, columns[apart], np.int64)
        self.values = <double*>_hold(self.held, values, np.float64)
        unit_starts, joined = np.full(len(starts), -1), np.zeros(0)
        for slot, unit in units.items():
            unit_starts[slot], joined = len(joined), np.append(joined, unit)
        self.unit_starts = <integer*>_hold(self.held, unit_starts, np.int64)
        self.units = <double*>_hold(self.held, joined, np.float64)
        self.raw = <double*>_zeros(self.held, self.entries, np.float64)
        self.turned = <double*>_zeros(self.held, self.entries, np.float64)
        self.slopes = <char*>_zeros(self.held, self.entries, dtype)
        self.moves = <char*>_zeros(self.held, self.entries, dtype)
        self.spare = <char*>_zeros(self.held, largest, dtype)

    cdef bint step(self, const Cell* cell, Parameter* params, integer count, const Rule* rule) noexcept nogil:
        """As `Cell.update`."""
        if self.single:
            return _scaled_step(self, cell, params, count, rule, <float*>self.slopes, FLT_MAX)
        return _scaled_step(self, cell, params, count, rule, <double*>self.slopes, DBL_MAX)


cdef void* _hold(list held, array, dtype) except? NULL:
    held.append(np.ascontiguousarray(array, dtype))
    return address(held[-1])


cdef void* _zeros(list held, integer size, dtype) except? NULL:
    return _hold(held, aligned_zeros((size,), np.dtype(dtype)), dtype)


cdef void clear_gradient(Parameter* param, integer itemsize) noexcept nogil:
    cdef integer i
    if param.gradient:
        memset(param.gradient, 0, _gradient_size(param) * itemsize)
    for i in range(param.used):
        param.place_of[param.row_at[i]] = 0
    param.used = 0


cdef inline integer _gradient_size(const Parameter* param) noexcept nogil:
    return (param.used if param.sparse else param.rows) * param.width


cdef bint _scaled_step(Stepper self, const Cell* cell, Parameter* params, integer count, const Rule* rule,
                       real* slopes, double greatest) noexcept nogil:
    """The step, for whose length the parameters that have units are measured in them."""
    cdef integer slot, i
    cdef const double* units
    cdef real* value
    cdef real* gradient
    for slot in range(count):
        if self.unit_starts[slot] >= 0:
            units = self.units + self.unit_starts[slot]
            value, gradient = <real*>params[slot].value, <real*>params[slot].gradient
            for i in range(params[slot].rows * params[slot].width):
                value[i], gradient[i] = <real>(value[i] / units[i]), <real>(gradient[i] * units[i])
    cdef bint taken = _step(self, cell, params, count, rule, slopes, greatest)
    for slot in range(count):
        if self.unit_starts[slot] >= 0:
            units, value = self.units + self.unit_starts[slot], <real*>params[slot].value
            for i in range(params[slot].rows * params[slot].width):
                value[i] = <real>(value[i] * units[i])
    return taken


cdef bint _step(Stepper self, const Cell* cell, Parameter* params, integer count, const Rule* rule,
                real* slopes, double greatest) noexcept nogil:
    cdef integer slot
    cdef Parameter* param
    cdef double squares, norm = 0, steepest = 0, scale = rule.scale
    cdef double decay = 0 if self.decoupled else rule.weight_decay
    for slot in range(count):
        if params[slot].gradient and not params[slot].frozen:
            squares = _free_squares(cell, params[slot], rule[0], <real*>self.spare)
            norm += squares
            if self.starts[slot] < 0:
                steepest = max(steepest, sqrt(squares) * self.gains[slot])
    norm = sqrt(norm) * fabs(scale)
    if rule.clip and norm > rule.clip:
        scale *= rule.clip / norm
    if not (isfinite(norm) and steepest * fabs(scale) <= greatest):
        return False
    if self.entries and not _into_basis(self, params, count, scale, decay, slopes):
        return False

    cdef Rule own = rule[0]
    cdef Parameter turned
    own.clip = 0
    for slot in range(count):
        param = params + slot
        if param.frozen or not param.gradient:
            clear_gradient(param, sizeof(real))
            continue
        if self.decoupled and rule.weight_decay and param.kind == REAL:
            _shrink(param, <real*>param.value, 1 - rule.rate * rule.weight_decay, self.starts[slot] >= 0)
        if self.starts[slot] < 0:
            own.scale, own.weight_decay = scale * self.gains[slot], decay * self.gains[slot]
            cell.update(param, 1, &own)
            continue
        # A parameter that is zero ends as its step.
        turned, own.scale, own.weight_decay = param[0], 1, 0
        turned.sparse, turned.used = False, 0
        turned.value, turned.gradient = <real*>self.moves + self.starts[slot], slopes + self.starts[slot]
        cell.update(&turned, 1, &own)
        clear_gradient(param, sizeof(real))
    if self.entries:
        _out_of_basis(self, params, count, <real*>self.moves)
    return True


cdef double _free_squares(const Cell* cell, Parameter param, Rule rule, real* spare) noexcept nogil:
    """The squared norm of a gradient in free coordinates."""
    cdef integer size = _gradient_size(&param)
    if param.kind != REAL:
        # A step that is refused leaves the gradient in free coordinates.
        param.gradient, rule.scale = memcpy(spare, param.gradient, size * sizeof(real)), NAN
        cell.update(&param, 1, &rule)
    return _dot(<real*>param.gradient, <real*>param.gradient, size)


cdef inline double _dot(real* x, other* y, integer size) noexcept nogil:
    cdef double[8] sums
    cdef integer i, lane
    memset(sums, 0, sizeof(sums))
    for i in range(size // 8):
        for lane in range(8):
            sums[lane] += <double>x[8 * i + lane] * y[8 * i + lane]
    for i in range(size - size % 8, size):
        sums[0] += <double>x[i] * y[i]
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


cdef void _shrink(const Parameter* param, real* value, double share, bint dense) noexcept nogil:
    cdef integer i, j, width = param.width
    cdef const real* gradient = <real*>param.gradient
    cdef real* row
    if dense or not param.sparse:
        for i in range(param.rows * width):
            value[i] = <real>(value[i] * share)
        return
    for i in range(param.used):
        row, j = value + param.row_at[i] * width, 0
        while j < width and gradient[i * width + j] == 0:
            j += 1
        for j in range(width if j < width else 0):
            row[j] = <real>(row[j] * share)


cdef bint _into_basis(Stepper self, const Parameter* params, integer count, double scale, double decay,
                      real* slopes) noexcept nogil:
    """Fill `slopes` with the gradient that the optimiser is to see. False if that is not finite."""
    cdef integer slot, start, i, j, width
    cdef const Parameter* param
    cdef const real* value
    cdef const real* gradient
    cdef double* raw
    cdef double* turned = self.turned
    cdef const double* diagonal = self.diagonal
    cdef const double* values
    cdef double factor
    for slot in range(count):
        if self.starts[slot] < 0:
            continue
        param, raw = params + slot, self.raw + self.starts[slot]
        value, gradient, width = <real*>param.value, <real*>param.gradient, param.width
        if not param.sparse:
            for i in range(param.rows * width):
                raw[i] = scale * gradient[i] + decay * value[i]
            continue
        for i in range(param.rows * width):
            raw[i] = decay * value[i]
        for i in range(param.used):
            for j in range(width):
                raw[param.row_at[i] * width + j] += scale * gradient[i * width + j]
    raw = self.raw
    for i in range(self.entries):
        turned[i] = diagonal[i] * raw[i]
    for i in range(self.runs):
        factor, values, start = raw[self.run_rows[i]], self.values + self.run_starts[i], self.run_columns[i]
        for j in range(self.run_starts[i + 1] - self.run_starts[i]):
            turned[start + j] += values[j] * factor
    for slot in range(count):
        start, factor = self.starts[slot], self.gains[slot]
        if start >= 0:
            for i in range(start, start + params[slot].rows * params[slot].width):
                slopes[i] = <real>(turned[i] * factor)
    return isfinite(_dot(slopes, slopes, self.entries))


cdef void _out_of_basis(Stepper self, const Parameter* params, integer count, real* moves) noexcept nogil:
    """Move the parameters by the basis times `moves`, and clear those."""
    cdef integer slot, start, row, size, i
    cdef const double* diagonal = self.diagonal
    cdef real* value
    cdef double* total = self.raw
    for i in range(self.entries):
        total[i] = diagonal[i] * moves[i]
    for i in range(self.runs):
        row, start, size = self.run_rows[i], self.run_starts[i], self.run_starts[i + 1] - self.run_starts[i]
        total[row] += _dot(moves + self.run_columns[i], <double*>self.values + start, size)
    for slot in range(count):
        if self.starts[slot] >= 0:
            value, total = <real*>params[slot].value, self.raw + self.starts[slot]
            for i in range(params[slot].rows * params[slot].width):
                value[i] = <real>(value[i] + total[i])
    memset(moves, 0, self.entries * sizeof(real))
