"""The distributions that a model builds from another one, or from an expression."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.reference import operations as ops
from recnet.reference.distributions.density import Density, Draw, check_probability, with_slopes
from recnet.reference.operations import apply
from recnet.reference.tape import Array, Value
from recnet.reference.undefined import Undefined


class ZeroInflated(Density):
    """Each entry is 0 with probability `p`, and otherwise follows `inner`."""

    has_mass_at_zero = True

    def __init__(self, p: Value, inner: Density) -> None:
        check_probability(p, "ZeroInflated")
        self._p, self._inner = p, inner

    def log_densities(self, x: Value) -> Value:
        p, inner = self._p.array, self._inner_logs(x)
        kept = np.log1p(-p) + inner.array
        at_zero = np.logaddexp(np.log(p), kept)
        by_p = -np.expm1(inner.array) * np.exp(-at_zero)
        share = np.where(np.isneginf(kept), 0.0, np.exp(kept - at_zero))
        zero = x.array == 0
        slopes = (self._p, np.where(zero, by_p, -1 / (1 - p))), (inner, np.where(zero, share, 1.0))
        return with_slopes(np.where(zero, at_zero, kept), *slopes)

    def near_zero(self, x: Value) -> Value:
        logs = self._inner_logs(x)
        inner = ops.select(np.isneginf(logs.array), self._inner.near_zero(x), apply("exp", logs))
        return apply(
            "add", ops.select(x.array == 0, self._p, 0), apply("mul", apply("sub", 1, self._p), inner)
        )

    def _inner_logs(self, x: Value) -> Value:
        """What `inner` gives each entry. A density is nothing beside the mass at zero."""
        if self._inner.has_mass_at_zero:
            return self._inner.log_densities(x)
        if not x.array.any():
            return Value(np.full(x.array.shape, -np.inf))
        return ops.select(x.array == 0, -np.inf, self._inner.log_densities(x))

    def mean(self) -> Array:
        return (1 - self._p.array) * self._inner.mean()

    def draw(self, draw: Draw) -> ArrayLike:
        return np.where(draw.random.random(draw.shape) < self._p.array, 0.0, self._inner.draw(draw))


class Declared(Density):
    """A distribution of the model's own, whose expression already holds the value that it is asked about.

    `evaluate` gives that expression: with None as it stands, and with a code as if the output had that value.
    """

    def __init__(self, name: str, evaluate: Callable[[int | None], Value], *, discrete: bool) -> None:
        self._name, self._evaluate, self.has_mass_at_zero = name, evaluate, discrete

    def log_densities(self, x: Value) -> Value:
        return self._evaluate(None)

    def log_probability(self, allowed: NDArray[np.bool_]) -> Value:
        """The log of the summed densities of the values that a categorical observation allows."""
        return ops.log_sum_exp(ops.stack([self._evaluate(code) for code in np.flatnonzero(allowed).tolist()]))

    def mean(self) -> Array:
        raise Undefined(f"the distribution `{self._name}` has only a density, and so no mean")

    def draw(self, draw: Draw) -> ArrayLike:
        raise Undefined(f"the distribution `{self._name}` has only a density, and so no draw")
