"""Gradients on the interpreter's tape, and finite differences to check them by."""

import numpy as np
import pytest

from recnet.reference import operations as ops
from recnet.reference.operations import apply
from recnet.reference.tape import Tape, Value


def computed(function, *arrays):
    with np.errstate(all="ignore"):
        result = function(*map(Value, arrays))
    return result.array if isinstance(result, Value) else result


def gradients(function, *arrays):
    """The gradient of the sum of what `function` gives, in each of `arrays`."""
    tape = Tape()
    values = [Value(array, tape) for array in arrays]
    with np.errstate(all="ignore"):
        tape.backward(ops.total(function(*values)))
    return [np.zeros(value.array.shape) if value.adjoint is None else value.adjoint for value in values]


def assert_gradients_at(function, *arrays):
    arrays = [np.array(array, np.float64) for array in arrays]
    weights = np.random.default_rng(1).normal(size=computed(function, *arrays).shape)

    def loss(*values):
        return ops.total(apply("mul", function(*values), weights))

    for array, gradient in zip(arrays, gradients(loss, *arrays), strict=True):
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            above = computed(loss, *arrays)
            array[index] -= 2e-6
            below = computed(loss, *arrays)
            array[index] += 1e-6
            assert gradient[index] == pytest.approx((above - below) / 2e-6, rel=1e-6, abs=1e-8)


def assert_equal_to_differences(function, *shapes, signed=True):
    rng = np.random.default_rng(0)
    assert_gradients_at(function, *[rng.normal(size=s) if signed else rng.uniform(0.3, 2, s) for s in shapes])
