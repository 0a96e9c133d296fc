"""The distributions over the values of a categorical."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recnet.reference import operations as ops
from recnet.reference.distributions.density import check_probability
from recnet.reference.operations import apply
from recnet.reference.tape import Array, Value
from recnet.reference.undefined import Undefined, check_probabilities, refuse


class Categorical:
    """A distribution over codes. An observation is a mask of the values that it allows."""

    def __init__(self, argument: Value, *, logits: bool = False) -> None:
        self._argument, self._logits = argument, logits
        if not logits:
            check_probabilities(argument)

    def log_probability(self, allowed: NDArray[np.bool_]) -> Value:
        """The log-probability that the value is one of those allowed."""
        if self._logits:
            return ops.log_sum_exp(ops.part(self.log_probabilities(), allowed))
        return apply("log", ops.total(ops.part(self._argument, allowed)))

    def log_probabilities(self) -> Value:
        """The log-probability of each value."""
        return ops.log_softmax(self._argument) if self._logits else apply("log", self._argument)

    def probabilities(self) -> Value | None:
        """The probability of each value, if they were given as such, and so may be zero."""
        return None if self._logits else self._argument

    def mean(self) -> Array:
        """The probability of each value."""
        return (ops.softmax(self._argument) if self._logits else self._argument).array


def two_valued(argument: Value, *, logits: bool) -> Categorical:
    """`Bernoulli` over a `categorical(2)`, whose second value it is about."""
    if logits:
        return Categorical(ops.concat([Value(0), argument], (2,)), logits=True)
    check_probability(argument, "Bernoulli")
    return Categorical(ops.concat([apply("sub", 1, argument), argument], (2,)))


def switch(weights: Sequence[Value], probs: Sequence[Value]) -> Categorical:
    """The mixture of the distributions `probs`, with `weights` normalised."""
    shares = switch_weights(weights)
    for component in probs:
        check_probabilities(component)
    terms = [apply("mul", weight, component) for weight, component in zip(weights, probs, strict=True)]
    return Categorical(apply("div", ops.total(ops.stack(terms), 0), ops.total(shares)))


def switch_weights(weights: Sequence[Value]) -> Value:
    """The weights of a `Switch` as a vector, if they can be normalised."""
    if not weights:
        raise Undefined("the range of `Switch` is empty")
    vector = ops.stack(weights)
    refuse(vector.array < 0, vector, "a weight of `Switch` must not be negative")
    if not vector.array.any():
        raise Undefined("the weights of `Switch` are all zero")
    return vector
