"""The parameters during one computation, and what it finds out about them."""

import math
from collections.abc import Container, Hashable, Mapping

import numpy as np

from recnet.backend import Arrays
from recnet.reference.tape import Array, Tape, Value
from recnet_dsl.network.network import Network
from recnet_dsl.types import Real, Type, resolve


class Parameters:
    """The `arrays` in float64. With `differentiate`, those neither fixed nor `frozen` gather a gradient.

    With `held`, each use of `stop_gradient` gives the value that it has there, and adds its own if it has
    none. So a second computation at nearby parameters has the finite differences that match the gradient.
    """

    def __init__(
        self,
        network: Network,
        arrays: Arrays,
        sizes: Mapping[str, int],
        *,
        differentiate: bool = False,
        frozen: Container[str] = (),
        held: dict[Hashable, Array] | None = None,
    ) -> None:
        self.sizes, self.held = sizes, held
        self.narrowest_lead = math.inf
        """The least lead so far of the winner of an `argmin` or an `argmax`, relative to its size."""
        self.tape = Tape()
        declared = network.parameters.values()
        free = {p.name for p in declared if differentiate and not p.fixed and p.name not in frozen}
        self.values = {p.name: Value(arrays[p.name], self.tape if p.name in free else None) for p in declared}

    def shape(self, type: Type) -> tuple[int, ...]:
        """The shape of a value, in numbers. All but reals are scalars."""
        return tuple(resolve(size, self.sizes) for size in type.shape) if isinstance(type, Real) else ()

    def accumulate(self, term: Value, weight: float = 1.0) -> float:
        """Add the gradient of `weight * term` to the sum so far, and give `term` as a number.

        This uses up the tape, so nothing computed before may be part of a later term.
        """
        self.tape.backward(term, weight)
        return float(term.array)

    def gradient(self) -> dict[str, Array]:
        """The gradient of the terms accumulated so far, by parameter name."""
        return {
            name: np.zeros(value.array.shape) if value.adjoint is None else value.adjoint
            for name, value in self.values.items()
            if value.tape is not None
        }
