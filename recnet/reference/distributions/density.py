"""What all distributions over real arrays and counts share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.reference import operations as ops
from recnet.reference.tape import Array, Value, chain, derived
from recnet.reference.undefined import Undefined, refuse


class Draw(NamedTuple):
    """A request for one random array."""

    random: np.random.Generator
    shape: tuple[int, ...]
    precision: np.finfo[np.floating]
    """The floats that will hold the draw. Rounding to them must leave it inside the support."""


class Density(ABC):
    """A distribution over real arrays or counts. A value outside its support has probability zero."""

    has_mass_at_zero = False
    """Whether its density at 0 is a probability."""

    @abstractmethod
    def log_densities(self, x: Value) -> Value:
        """The log density of each independent part of `x`: an entry, or a row."""

    @abstractmethod
    def mean(self) -> Array:
        """What `predict` gives. A scalar stands for every entry."""

    @abstractmethod
    def draw(self, draw: Draw) -> ArrayLike:
        """One random array."""

    def mean_given(self, x: Array) -> Array:
        """`mean`, with the entries that are NaN in `x` conditioned on its others."""
        return self.mean()

    def log_marginal(self, x: Value, present: NDArray[np.bool_]) -> Value:
        """The log density of the `present` entries of `x`, with the others summed out."""
        terms = self.log_densities(x)
        if present.all():
            return ops.total(terms)
        if terms.array.shape != present.shape:
            raise Undefined(
                "some entries of the value are absent, but its density has no term for each entry"
            )
        return ops.total(ops.part(terms, present))

    def near_zero(self, x: Value) -> Value:
        """The density of each entry, to the first order in the arguments, for those where it is zero."""
        return Value(np.zeros(x.array.shape))

    def outside(self, x: Array) -> NDArray[np.bool_]:
        """Which entries lie outside the support, whatever the arguments."""
        return np.zeros(x.shape, bool)

    def check_observation(self, x: Array, present: NDArray[np.bool_], *, certain: bool) -> None:
        """Refuse data outside the support. Unless `certain`, an argument that bounds it is hidden."""
        refuse(
            present & self.outside(x),
            Value(x),
            f"the value must lie in the support of `{type(self).__name__}`",
        )

    def _positive(self, argument: Value, name: str) -> Value:
        refuse(argument.array <= 0, argument, f"the {name} of `{type(self).__name__}` must be positive")
        return argument

    def _not_negative(self, argument: Value, name: str) -> Value:
        refuse(argument.array < 0, argument, f"the {name} of `{type(self).__name__}` must not be negative")
        return argument


def check_probability(p: Value, family: str) -> None:
    """Refuse an entry of `p` that is no probability."""
    refuse((p.array < 0) | (p.array > 1), p, f"the probability of `{family}` must lie between 0 and 1")


def with_slopes(logs: ArrayLike, *slopes: tuple[Value, ArrayLike]) -> Value:
    """Entrywise results, given the derivative of each in each operand."""

    def pull(slope: ArrayLike) -> Callable[[Array], Array]:
        return lambda g: chain(g, slope)

    return derived(logs, *[(operand, pull(slope)) for operand, slope in slopes])


def impossible_where(outside: ArrayLike, logs: Value) -> Value:
    """`logs`, but minus infinity, with no gradient, for the entries `outside` the support."""
    return ops.select(outside, -np.inf, logs) if np.any(outside) else logs
