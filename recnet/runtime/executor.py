"""A library, pointed at one call's parameters and data. Generated code checks no bounds, so this does."""

import ctypes
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.encoding.observations import Observations
from recnet.errors import RecnetError
from recnet.runtime._runner import Runner
from recnet.runtime.library import Library
from recnet.runtime.manifest import MOST_ROUNDS
from recnet.runtime.prepared import Needs, Prepared
from recnet.runtime.tuning import tuning
from recnet.runtime.units import OPTIMIZER, unit_for
from recnet_dsl._host.forks import tell_of_forks
from recnet_dsl.declarations import Variable
from recnet_dsl.limits import limits
from recnet_dsl.types import NODES, Categorical, Real, resolve

Ids = NDArray[np.int64]
_KINDS = ("real", "positive", "simplex", "covariance", "probability", "ordered", "generator")
MOST_DRAWS = "most draws"
_MOST_THREADS = 1024
"""Each thread has a workspace, whether or not a batch is ever large enough for it."""
_inherited: list[object] = []
"""The runners from before a fork. A thread may have been changing one, so it is not even freed."""


class Wanted:
    """The flags of a task, as in abi.h. They are plain numbers: `|` on an `IntFlag` takes microseconds."""

    LIKELIHOOD = 1
    PENALTY = 2
    PRIOR = 4
    GRADIENT = 8
    STATES = 16
    OUTPUTS = 32
    MESSAGES = 64
    POSTERIORS = 128
    FILTER = 256
    ARGUMENTS = 512
    FACTORS = 1024
    MARGINAL_OUTPUTS = 2048
    SAMPLE = 4096
    DECODE = 16384
    COMPONENTS = 32768
    LOG_MESSAGES = 65536
    CLASSES = 1 << 20
    OBJECTIVE = LIKELIHOOD | PENALTY | PRIOR


_FLAGS = {name: bit for name, bit in vars(Wanted).items() if name.isupper() and bit.bit_count() == 1}


class _Cell(ctypes.Structure):
    """The `Cell` of abi.h: the functions through which the runner calls generated code."""

    _fields_ = tuple((name, ctypes.c_void_p) for name in ("run", "gather", "update"))


class Executor:
    """A library with the workspace that lasts from call to call. Each data set holds its own schedule.

    One runner serves all the library's units, so that their gradients add up. Its cell is a copy, which is
    pointed at the unit that the next run needs.
    """

    def __init__(self, library: Library, threads: int, share: bool) -> None:
        self.library, self.manifest, self._threads = library, library.manifest, min(threads, _MOST_THREADS)
        self.dtype, self.share = np.dtype(library.dtype), share
        declared = {param.name: param for param in library.signature.parameters}
        self.slots = [*declared.values(), *(declared[name] for name in self.manifest.accumulators)]
        """The parameters, and then once more each that has a count accumulator."""
        self.needs = Needs(self.manifest, self.dtype, library.signature.generator)
        self._cell = _Cell.from_buffer_copy(_Cell.from_address(library.module.CELL))
        self._runs: dict[tuple[int, bool], tuple[int, bool]] = {}
        self._key = object()
        self._sizes: dict[str, int] | None = None
        self.holds_gradients = False
        self.busy = False
        """Whether a call is using the runner. A signal handler or a debugger may make another meanwhile."""
        tell_of_forks(self)

    def available(self) -> "Executor":
        """This executor; or, if a call is using it, one with a workspace of its own."""
        return Executor(self.library, self._threads, self.share) if self.busy else self

    @contextmanager
    def exclusive_call(
        self, params: Arrays, data: Observations, *, drawing: bool = False
    ) -> Iterator["Call"]:
        """A call whose workspace is safe from one that interrupts its thread, which no lock keeps out."""
        executor = self.available()
        try:
            executor.busy = True
            yield executor.call(params, data, drawing=drawing)
        finally:
            executor.busy = False

    def select_unit(self, wanted: int, data: Observations) -> None:
        """Point the runner at the unit that serves `wanted` on `data`. The first use of one may build it."""
        key = wanted, data.weighted
        if key not in self._runs:
            flags = {name for name, bit in _FLAGS.items() if wanted & bit}
            always = self.manifest.classes is not None  # Posteriors weigh every unit's scores.
            unit = unit_for(flags, self.manifest.hidden, weighted=data.weighted and not always)
            self._runs[key] = (
                _Cell.from_address(self.library.module_of(unit).CELL).run,
                unit.weighted or always,
            )
        self._cell.run, weighted = self._runs[key]
        self.runner.point_weights(data.weights if weighted else None)

    def load_optimizer(self) -> None:
        """Give the runner the code that takes a step, which it must have before its first."""
        self._cell.update = _Cell.from_address(self.library.module_of(OPTIMIZER).CELL).update

    def after_fork(self) -> None:
        if self._sizes is not None:
            _inherited.append(self.runner)
        self._key, self._sizes, self.busy = object(), None, False

    def prepared(self, data: Observations, *, drawing: bool = False, share: bool = True) -> Prepared:
        """`share` counts only the first time that `data` is met."""
        if drawing:  # Equal substructures get different draws.
            return Prepared(self.needs, data, share=False)
        prepared: Prepared | None = data.attached.get(self._key)
        if prepared is None:
            prepared = data.attached[self._key] = Prepared(self.needs, data, share=share and self.share)
        return prepared

    def call(self, params: Arrays, data: Observations, *, drawing: bool = False) -> "Call":
        if self._sizes != data.sizes:
            self._make_runner(dict(data.sizes))
        values = [params[param.name] for param in self.library.signature.parameters]
        for param, value, shape in zip(self.slots, values, self._shapes, strict=False):
            if value.shape != shape or value.dtype != self.dtype or not value.flags.carray:
                raise RecnetError(f"the parameter `{param.name}` is no longer {self.dtype}{list(shape)}")
        if self.holds_gradients:  # The last call ended early, or did not want them.
            self.runner.discard_gradients()
            self.holds_gradients = False
        self.runner.memory = limits.memory
        if self.manifest.settles:
            self.extents[self.manifest.extents.index(MOST_ROUNDS)] = min(max(limits.rounds, 1), 2**62)
        if self.manifest.pairwise:
            _check_pairs(data)
        return Call(self, values + self._accumulators, data, self.prepared(data, drawing=drawing))

    def _make_runner(self, sizes: dict[str, int]) -> None:
        self._shapes = [tuple(resolve(size, sizes) for size in param.shape) for param in self.slots]
        layouts = []
        for param, shape in zip(self.slots, self._shapes, strict=True):
            split = 1 if param.sparse else 0 if param.kind in ("real", "positive", "probability") else -1
            rows, width = math.prod(shape[:split]), math.prod(shape[split:])
            layouts.append((_KINDS.index(param.kind), param.sparse, param.fixed, rows, width))
        self._accumulators = [
            np.zeros(shape, self.dtype) for shape in self._shapes[len(self.library.signature.parameters) :]
        ]
        self.extents = np.array([sizes.get(name, 1) for name in self.manifest.extents], np.int64)
        itemsize, cell = self.dtype.itemsize, ctypes.addressof(self._cell)
        dense = sum(rows * width for _, sparse, _, rows, width in layouts if not sparse)
        settings = [
            tuning(self.manifest, itemsize, dense, training=training, skeleton=sizes.get(NODES, 0))
            for training in (False, True)
        ]
        self.runner = Runner(
            cell, self._threads, self.extents, layouts, itemsize, self.manifest.prior, settings
        )
        self._sizes = sizes


def _check_pairs(data: Observations) -> None:
    """Refuse a structure with too many pairs of nodes. Even a query that needs little room takes hours."""
    if len(sizes := np.diff(data.structures.offsets)):
        nodes = int(sizes.max())
        limits.check(
            "memory",
            8 * nodes**2,
            f"a number for each pair of the {nodes:,} nodes of structure {int(sizes.argmax()):,}",
            hint="keep the node's own variables out of the reduction over `nodes`",
        )


class Call:
    """Runs of the library on one data set. Their gradients add up, and so do `penalty` and `log_prior`."""

    def __init__(
        self, executor: Executor, values: list[NDArray[Any]], data: Observations, prepared: Prepared
    ) -> None:
        self.executor, self.runner, self.data, self._values = executor, executor.runner, data, values
        self.prepared = prepared
        self.results: dict[str, NDArray[Any]] = {}
        """The arrays that the library writes, by variable; and a factor batch's `(tables)` and `(seeds)`."""
        self.penalty = self.log_prior = 0.0
        self.noise, self.prior_weight = 0, 1.0
        self.ruled_out = False
        """Whether some structure has been found impossible under some value of the latent classes."""

    def point(self, wanted: int) -> None:
        """Make the runner ready for a run that wants this."""
        self.executor.select_unit(wanted, self.data)
        arrays = list(self.prepared.arrays)
        for slot, name in self.executor.needs.results:
            arrays[slot] = self.results.get(name)
        self._arrays = arrays
        self.runner.point(self._values, arrays)
        self.executor.holds_gradients |= bool(wanted & Wanted.GRADIENT)

    def run(self, wanted: int, ids: Ids | None = None) -> NDArray[np.float64]:
        """Run on the structures `ids`, or on all, and give the library's share of their log-likelihoods."""
        ids = self.prepared.everything if ids is None else ids
        log_likelihood = np.empty(len(ids))
        self.point(wanted)
        if not self.runner.evaluate(
            self.prepared.dataset, ids, wanted, log_likelihood, self.noise, self.prior_weight
        ):
            self.raise_failure()
        self.penalty += self.runner.penalty
        self.log_prior += self.runner.log_prior
        return log_likelihood

    def zeros(self, variable: Variable, *, mean: bool = False) -> NDArray[Any]:
        """A zeroed array for a variable's values, or for its means: a categorical's probabilities."""
        structures, type = self.data.structures, variable.type
        rows = [len(structures) if variable.by_structure else structures.offsets.item(-1)]
        rows = [len(structures.children), 2] if variable.per_link else rows
        if not (mean or isinstance(type, Real)):
            # No code writes to the ends of an empty position.
            return (
                np.full(rows, -1)
                if variable.per_link and isinstance(type, Categorical)
                else np.zeros(rows, np.int64)
            )
        shape = (
            type.shape if isinstance(type, Real) else (type.size,) if isinstance(type, Categorical) else ()
        )
        return np.zeros(rows + [resolve(size, self.data.sizes) for size in shape], self.executor.dtype)

    def take_gradients(self, slots: Iterable[int]) -> dict[str, NDArray[Any]]:
        gradients = {}
        for slot in slots:
            if not (param := self.executor.slots[slot]).fixed:
                gradients[param.name] = np.zeros(self._values[slot].shape, self.executor.dtype)
                self.runner.take_gradient(slot, gradients[param.name])
        return gradients

    def raise_failure(self) -> None:
        """Raise what stopped the runner, if it was a fault or a lack of memory."""
        runner, library = self.runner, self.executor.library
        if runner.refused:
            limits.check("memory", runner.refused, "the workspace of one structure or batch")
            raise MemoryError(f"no room for a workspace of {int(runner.refused):,} bytes")
        if runner.fault:
            fault = library.manifest.faults[runner.fault - 1]
            place = {} if fault.at == "model" else {fault.at: runner.fault_place}
            raise self.data.structures._error(f"{fault.reason} ({library.file}, line {fault.line})", **place)
