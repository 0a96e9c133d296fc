"""Each kind of parameter as a function of numbers without constraints, with the Jacobian of that function.

The measure on the natural scale is Lebesgue's on the free entries: all but one of a simplex's row, a
generator's rates, and a covariance's lower triangle. A log-determinant may be off by a constant.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from recnet.learning.kinds import LEAST_SHARE, Array, with_diagonal
from recnet.uncertainty.entries import Flags

Pull = Callable[[Array], Array]
"""It takes a function's gradient on the natural scale to that of the function plus the log-determinant."""


class Transform(ABC):
    """The entries `free` of a parameter move. The others stay as they are in `value`."""

    def __init__(self, value: Array, free: Flags) -> None:
        self._value, self._free = value, free

    @abstractmethod
    def start(self) -> Array:
        """The coordinates of `value`, or of a point beside it if it is on a boundary."""

    @abstractmethod
    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        """The parameter at these coordinates, the log-determinant of the Jacobian, and the chain rule."""

    def units(self, unit: Array) -> Array:
        """The unit of each coordinate, from that of each entry. A logarithm has none, which is 1."""
        return np.ones(len(self.start()))

    def _with(self, entries: Array) -> Array:
        value = self._value.copy()
        value[self._free] = entries
        return value


class _Real(Transform):
    def start(self) -> Array:
        return self._value[self._free]

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        return self._with(place), 0.0, lambda slope: slope[self._free]

    def units(self, unit: Array) -> Array:
        return unit[self._free]


class _Positive(Transform):
    def start(self) -> Array:
        return np.log(self._value[self._free])

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        entries = np.exp(place)
        return self._with(entries), float(place.sum()), lambda slope: slope[self._free] * entries + 1


class _Probability(Transform):
    def start(self) -> Array:
        shares = np.clip(self._value[self._free], LEAST_SHARE, 1 - LEAST_SHARE)
        return np.asarray(np.log(shares) - np.log1p(-shares))

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        logs = -np.logaddexp(0, -place), -np.logaddexp(0, place)
        shares, rests = np.exp(logs[0]), np.exp(logs[1])

        def pull(slope: Array) -> Array:
            return np.asarray(slope[self._free] * shares * rests + rests - shares)

        return self._with(shares), float((logs[0] + logs[1]).sum()), pull


class _Generator(Transform):
    def __init__(self, value: Array, free: Flags) -> None:
        super().__init__(value, free & ~np.eye(value.shape[-1], dtype=bool))

    def start(self) -> Array:
        return np.asarray(np.log(np.maximum(self._value[self._free], LEAST_SHARE * self._value.max())))

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        rates = np.exp(place)

        def pull(slope: Array) -> Array:
            return np.asarray((slope - np.diagonal(slope, 0, -2, -1)[..., None])[self._free] * rates + 1)

        return with_diagonal(self._with(rates)), float(place.sum()), pull


class _Simplex(Transform):
    """The coordinates are the logarithms of each entry over the one that `value` has largest in its row."""

    def __init__(self, value: Array, free: Flags) -> None:
        super().__init__(value, free)
        self._moving = free & (np.arange(value.shape[-1]) != value.argmax(axis=-1, keepdims=True))
        self._logits = np.where(free, 0.0, -np.inf)

    def start(self) -> Array:
        ratios = self._value / self._value.max(axis=-1, keepdims=True)
        return np.asarray(np.log(np.maximum(ratios[self._moving], LEAST_SHARE)))

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        logits = self._logits.copy()
        logits[self._moving] = place
        logs = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
        value = np.exp(logs)

        def pull(slope: Array) -> Array:
            counts = np.where(self._free, value * slope + 1, 0)
            return np.asarray((counts - value * counts.sum(axis=-1, keepdims=True))[self._moving])

        return value, float(logs[self._free].sum()), pull


class _Ordered(Transform):
    """The coordinates of a row are its first entry, and the logarithms of its gaps."""

    def start(self) -> Array:
        return np.concatenate([self._value[..., :1], np.log(np.diff(self._value))], axis=-1).ravel()

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        rows = place.reshape(self._value.shape)
        gaps = np.exp(rows[..., 1:])

        def pull(slope: Array) -> Array:
            tails = np.cumsum(slope[..., ::-1], axis=-1)[..., ::-1]
            return np.concatenate([tails[..., :1], tails[..., 1:] * gaps + 1], axis=-1).ravel()

        value = np.cumsum(np.concatenate([rows[..., :1], gaps], axis=-1), axis=-1)
        return value, float(rows[..., 1:].sum()), pull

    def units(self, unit: Array) -> Array:
        return np.where(np.arange(unit.shape[-1]) == 0, unit, 1).ravel()


class _Covariance(Transform):
    """The coordinates are the Cholesky factor, with logarithms on its diagonal."""

    def __init__(self, value: Array, free: Flags) -> None:
        super().__init__(value, np.tril(np.ones(value.shape, bool)))
        size = value.shape[-1]
        powers = np.broadcast_to(np.diag(np.arange(size + 1.0, 1, -1)), value.shape)
        self._powers = powers[self._free]
        self._diagonal = self._powers > 0

    def start(self) -> Array:
        entries = np.linalg.cholesky(self._value)[self._free]
        return np.asarray(np.log(entries, out=entries, where=self._diagonal))

    def constrain(self, place: Array) -> tuple[Array, float, Pull]:
        entries, factor = np.exp(place, out=place.copy(), where=self._diagonal), np.zeros(self._value.shape)
        factor[self._free] = entries

        def pull(slope: Array) -> Array:
            own = ((slope + slope.swapaxes(-1, -2)) @ factor)[self._free]
            return np.where(self._diagonal, own * entries + self._powers, own)

        return factor @ factor.swapaxes(-1, -2), float(self._powers @ place), pull

    def units(self, unit: Array) -> Array:
        deviations = np.sqrt(np.diagonal(self._value, 0, -2, -1))[..., None]
        return np.where(self._diagonal, 1, np.broadcast_to(deviations, self._value.shape)[self._free])


TRANSFORMS: dict[str, Callable[[Array, Flags], Transform]] = {
    "real": _Real,
    "positive": _Positive,
    "probability": _Probability,
    "generator": _Generator,
    "simplex": _Simplex,
    "ordered": _Ordered,
    "covariance": _Covariance,
}
