"""A model's parameters: a mapping that checks what it is given."""

import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet._support.aligned import aligned_copy
from recnet._support.arguments import ArgumentError, UnknownNameError, listing
from recnet._support.read_only import read_only_view
from recnet.backend import Arrays
from recnet.errors import ModelError
from recnet_dsl import limits
from recnet_dsl.declarations import Parameter
from recnet_dsl.types import NODES, Open, resolve

TOLERANCE = 1e-5
"""How far a simplex may be from summing to 1, and a covariance, relatively, from being symmetric."""


class Parameters(Mapping[str, NDArray[Any]]):
    """Name to array, in the declared shape and on the natural scale.

    Assigning to a name checks and copies the value. Assignment and training put a new array in the place of
    the old one, so an array read earlier keeps its values. A parameter with a `*` axis appears once the
    alphabet is fixed, and one per node once the skeleton is.
    """

    def __init__(
        self, declared: tuple[Parameter, ...], dtype: np.dtype[Any], lock: AbstractContextManager[Any]
    ) -> None:
        self._declared = {parameter.name: parameter for parameter in declared}
        self._dtype = dtype
        self._lock = lock
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._arrays: dict[str, NDArray[Any]] = {}
        self._provisional: list[str] = []
        """These parameters hold a default only until there is data to start them from."""
        self._started: dict[str, int | None] = {}
        """A checksum of each start that the data gave; `None` for a value that the caller gave."""

    def __getitem__(self, name: str) -> NDArray[Any]:
        self._require(name)
        return read_only_view(self._arrays[name])

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self.update({name: value})

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        shapes = (
            f"{name}: {self._declared[name].kind}{list(a.shape) or ''}" for name, a in self._arrays.items()
        )
        return f"<Parameters {', '.join(shapes)}>"

    def update(self, values: Mapping[str, ArrayLike]) -> None:
        """Set several parameters: all of them, or none if one is refused."""
        with self._lock:
            for name in values:
                self._require(name)
            checked = {name: self._checked(name, value, self._shapes[name]) for name, value in values.items()}
            self._arrays = self._arrays | checked
            self._provisional = [name for name in self._provisional if name not in checked]
            self._started |= dict.fromkeys(checked)

    def _require(self, name: str) -> None:
        if name not in self._declared:
            raise UnknownNameError(f"there is no parameter `{name}`; the model has {listing(self._declared)}")
        if name not in self._arrays:
            source = "the data's skeleton" if self._declared[name].per_node else "a `categorical(*)` alphabet"
            raise UnknownNameError(f"the size of `{name}` depends on {source}; call `prepare(data)` first")

    def _allocate(self, sizes: Mapping[str, int], *, seed: int) -> None:
        """Start each parameter that has no value yet, and whose size is known from `sizes`."""
        shapes = self._known_shapes(sizes)
        arrays = {
            name: self._arrays[name] if name in self._arrays else self._start(name, shape, seed, restart=0)
            for name, shape in shapes.items()
        }
        self._shapes, self._arrays = shapes, arrays

    def _restore(self, sizes: Mapping[str, int], values: Arrays) -> None:
        """Take every parameter from a file or a pickle."""
        shapes = self._known_shapes(sizes)
        if shapes.keys() != values.keys():
            raise ArgumentError(
                f"it holds the parameters {listing(values)}, but its model has {listing(shapes)}"
            )
        self._arrays = {name: self._checked(name, values[name], shape) for name, shape in shapes.items()}
        self._shapes = shapes

    def _verify(self) -> None:
        """Check the values again, since a caller may have changed entries in place."""
        for name, array in self._arrays.items():
            self._complete(name, array)
            check_value(self._declared[name], array)

    def _complete(self, name: str, array: NDArray[Any]) -> None:
        """Set a generator's diagonal, in place, from its rates."""
        if self._declared[name].kind == "generator":
            from recnet.learning.kinds import with_diagonal

            with np.errstate(all="ignore"):
                array[...] = with_diagonal(array)

    def _is_automatic(self, name: str, *, seed: int) -> bool:
        """Whether a parameter still has a start of ours. A caller may have changed entries in place."""
        present = self._arrays[name]
        if name in self._started:
            return self._started[name] == zlib.crc32(present.data)
        return np.array_equal(present, self._start(name, present.shape, seed, restart=0))

    def _start_from(self, values: Arrays) -> None:
        """Take starts that the data gave. One that the dtype cannot hold leaves the default."""
        for name, value in values.items():
            with suppress(ArgumentError):
                self._arrays = self._arrays | {name: self._checked(name, value, self._shapes[name])}
                self._started[name] = zlib.crc32(self._arrays[name].data)

    def _recast(self, dtype: np.dtype[Any], *, seed: int) -> None:
        """Go over to another precision. Defaults are drawn again, as if it had been asked for."""
        drawn = [n for n in self._arrays if n not in self._started and self._is_automatic(n, seed=seed)]
        self._dtype = dtype
        self._arrays = self._starting_point((), seed=seed, restart=0)
        self._arrays |= {name: self._start(name, self._shapes[name], seed, restart=0) for name in drawn}

    def _starting_point(
        self, drawn: Collection[str], *, seed: int, restart: int, copied: bool = True
    ) -> dict[str, NDArray[Any]]:
        """Arrays for a trainer to change: fresh ones for the parameters `drawn`, else the present values."""
        arrays = {}
        for name, present in self._arrays.items():
            if name not in drawn:
                arrays[name] = aligned_copy(present, self._dtype) if copied else present
                continue
            arrays[name] = fresh = self._start(name, present.shape, seed, restart)
            if self._declared[name].kind == "simplex":
                # Zeros that were given are part of the model.
                np.copyto(fresh, present, where=(fresh == 0) | (present == 0))
                fresh /= fresh.sum(axis=-1, keepdims=True)
            elif self._declared[name].kind == "generator":
                np.copyto(fresh, present, where=(fresh == 0) | (present == 0))
                self._complete(name, fresh)
            elif self._declared[name].kind == "probability":
                np.copyto(fresh, present, where=(fresh % 1 == 0) | (present % 1 == 0))
        return arrays

    def _known_shapes(self, sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
        shapes = {
            name: tuple(resolve(size, sizes) for size in parameter.shape)
            for name, parameter in self._declared.items()
            if all(size.alphabet in sizes for size in parameter.shape if isinstance(size, Open))
        }
        if shapes:
            entries = {name: math.prod(shape) for name, shape in shapes.items()}
            largest = max(entries, key=entries.__getitem__)
            what = f"the parameters, of which `{largest}` is the largest"
            limits.check("memory", sum(entries.values()) * self._dtype.itemsize, what)
        return shapes

    def _start(self, name: str, shape: tuple[int, ...], seed: int, restart: int) -> NDArray[Any]:
        from recnet.learning.initialization import initial_value

        value = initial_value(self._declared[name], shape, seed=seed, restart=restart)
        try:
            return self._checked(name, value, shape)
        except ArgumentError as error:
            raise ModelError(f"the declared start of a parameter cannot be used: {error}") from None

    def _checked(self, name: str, value: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
        try:
            given = np.asarray(value)
        except (TypeError, ValueError):
            raise ArgumentError(f"the value for `{name}` is not an array of numbers") from None
        if given.dtype.kind not in "biuf":
            raise ArgumentError(f"the value for `{name}` must hold real numbers, not {given.dtype.name}")
        if given.shape != shape:
            slot = any(
                isinstance(size, Open) and size.alphabet != NODES for size in self._declared[name].shape
            )
            hint = (
                " (a `*` axis has one more entry than its alphabet lists, for unseen values)" if slot else ""
            )
            raise ArgumentError(f"`{name}` has shape {shape}, but the value has shape {given.shape}{hint}")
        array = aligned_copy(given, self._dtype)
        self._complete(name, array)
        check_value(self._declared[name], array)
        return array


def check_value(parameter: Parameter, array: NDArray[Any]) -> None:
    """Refuse an array that is not of the parameter's kind, naming the first entry at fault."""

    def require(holds: NDArray[Any], shown: NDArray[Any], rule: str, verb: str = "is") -> None:
        if not holds.all():
            index = np.unravel_index(np.argmin(holds), holds.shape)
            place = f"{parameter.name}{list(map(int, index)) or ''}"
            raise ArgumentError(f"`{parameter.name}` {rule}, but {place} {verb} {shown[index]:.7g}")

    if parameter.kind == "generator":  # A rate at fault is named before the diagonal that it spoils.
        rates = np.where(np.eye(array.shape[-1], dtype=bool), 0, array)
        require(np.isfinite(rates) & (rates >= 0), rates, "holds finite rates from 0 off its diagonal")
    require(np.isfinite(array), array, f"must be finite in {array.dtype.name}")
    if parameter.kind == "positive":
        require(array > 0, array, "must be positive")
    elif parameter.kind == "probability":
        require((array >= 0) & (array <= 1), array, "must be between 0 and 1")
    elif parameter.kind == "ordered":
        require(np.diff(array, prepend=-np.inf) > 0, array, "must increase along its last axis", "is only")
    elif parameter.kind == "simplex":
        require(array >= 0, array, "holds probabilities")
        sums = array.sum(axis=-1, dtype=np.float64)
        require(np.abs(sums - 1) <= TOLERANCE, sums, "must sum to 1 along its last axis", "sums to")
    elif parameter.kind == "covariance":
        matrices = array.astype(np.float64)
        gaps = np.abs(matrices - matrices.swapaxes(-1, -2))
        variances = np.diagonal(matrices, axis1=-2, axis2=-1)
        require(variances > 0, variances, "must be positive definite", "has the variance")
        # Rows in small units would drown in the rounding of the others.
        scales = np.sqrt(variances)[..., None] * np.sqrt(variances)[..., None, :]
        require(gaps <= TOLERANCE * scales, gaps, "must be symmetric", "differs from its mirror image by")
        least = np.linalg.eigvalsh(matrices / scales)[..., 0]
        require(least > 0, least, "must be positive definite", "has, as correlations, the eigenvalue")
