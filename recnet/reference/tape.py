"""Reverse-mode differentiation: arrays that note on a tape how they were computed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Pull = Callable[[Array], Array]
"""A pull takes the adjoint of a result to what that adds to the adjoint of one operand."""


class Value:
    """A float64 array. It has a tape only if it depends on something whose gradient is wanted."""

    __slots__ = ("adjoint", "array", "tape")

    def __init__(self, array: ArrayLike, tape: "Tape | None" = None) -> None:
        self.array: Array = np.asarray(array, dtype=np.float64)
        self.tape = tape
        self.adjoint: Array | None = None


class Tape:
    """The record of the operations so far, with one entry for each operand."""

    def __init__(self) -> None:
        self.entries: list[tuple[Value, Value, Any, Pull]] = []

    def backward(self, result: Value, weight: float = 1.0) -> None:
        """Add the gradient of `weight * result`, a scalar, to all adjoints, and start afresh."""
        result.adjoint = np.asarray(weight, dtype=np.float64)
        while self.entries:
            value, operand, where, pull = self.entries.pop()
            if value.adjoint is not None:
                if operand.adjoint is None:
                    operand.adjoint = np.zeros(operand.array.shape)
                operand.adjoint[where] += _summed_to(np.shape(operand.array[where]), pull(value.adjoint))

    def pull_between(self, first: int, operand: Value, result: Value) -> Pull:
        """The pull from `result` to `operand`, through the entries from `first` on. It changes no adjoint."""
        reached, entries = {operand}, []
        for entry in self.entries[first:]:
            if entry[1] in reached:
                reached.add(entry[0])
                entries.append(entry)

        def pull_back(seed: Array) -> Array:
            adjoints = {result: seed}
            for value, source, where, pull in reversed(entries):
                if value in adjoints:
                    if source not in adjoints:
                        adjoints[source] = np.zeros(source.array.shape)
                    adjoints[source][where] += _summed_to(
                        np.shape(source.array[where]), pull(adjoints[value])
                    )
            return adjoints.get(operand, np.zeros(operand.array.shape))

        return pull_back


def derived(array: ArrayLike, *operands: tuple[Value, Pull], where: Any = ...) -> Value:
    """The result of an operation that read the entries `where` of its operands."""
    result = Value(array)
    for operand, pull in operands:
        if operand.tape is not None:
            result.tape = operand.tape
            operand.tape.entries.append((result, operand, where, pull))
    return result


def chain(adjoint: ArrayLike, derivative: ArrayLike) -> Array:
    """The chain rule's product. It is zero where the adjoint is, even if the derivative is not finite."""
    return np.where(np.equal(adjoint, 0), 0.0, np.multiply(adjoint, derivative))


def _summed_to(shape: tuple[int, ...], array: Array) -> Array:
    """An operand that was broadcast gets the sum over its copies."""
    found = np.shape(array)
    if found == shape:
        return array
    copies = max(len(found) - len(shape), 0)
    stretched = [axis for axis in range(copies, len(found)) if shape[axis - len(found)] == 1]
    return np.asarray(np.sum(array, tuple(stretched), keepdims=True).sum(tuple(range(copies))))
