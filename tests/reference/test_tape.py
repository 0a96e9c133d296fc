import numpy as np
import pytest

from recnet.reference import operations as ops
from recnet.reference.distributions.multivariate import MultivariateNormal
from recnet.reference.operations import apply
from tests.reference.differences import assert_equal_to_differences, gradients

UNARY = ["neg", "tanh", "sigmoid", "relu", "softplus", "exp", "log", "sqrt", "abs"]
UNARY += ["sin", "cos", "log1p", "expm1", "lgamma", "erf", "gelu", "silu"]
BINARY = ["add", "sub", "mul", "div", "pow", "floordiv", "mod", "min", "max", "atan2", "leaky_relu"]


@pytest.mark.parametrize("op", UNARY)
def test_unary_derivatives(op):
    assert_equal_to_differences(lambda x: apply(op, x), (2, 4), signed=op not in ("log", "sqrt"))


@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize("shapes", [((2, 3), (2, 3)), ((), (4,)), ((4,), ()), ((), ())])
def test_binary_derivatives(op, shapes):
    assert_equal_to_differences(lambda a, b: apply(op, a, b), *shapes, signed=op != "pow")


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (ops.contract, [(2, 3, 4), (4,)]),
        (ops.contract, [(4,), (4,)]),
        (ops.softmax, [(2, 3)]),
        (ops.log_sum_exp, [(4,)]),
        (ops.weighted, [(3,), ()]),
        (lambda x: ops.broadcast(x, (2, 3)), [()]),
        (lambda x: ops.total(x, -1), [(2, 3)]),
        (lambda x: ops.extreme("max", x, 0), [(3, 2)]),
        (lambda x: ops.extreme("min", x), [(3, 2)]),
        (lambda x: apply("mul", ops.part(x, 1), ops.part(x, 1)), [(3, 2)]),
        (lambda x: ops.part(x, np.array([True, False, True])), [(3,)]),
        (lambda a, b: ops.concat([a, b, a], (2, 3)), [(), (2, 2)]),
        (
            lambda x, m, c: MultivariateNormal(m, apply("add", c, 5 * np.eye(3))).log_densities(x),
            [(2, 3), (3,), (3, 3)],
        ),
    ],
)
def test_derivatives_of_array_operations(function, shapes):
    assert_equal_to_differences(function, *shapes)


@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (lambda x: apply("relu", x), [0.0], [0]),
        (lambda x: apply("abs", x), [0.0], [0]),
        (lambda x: apply("max", x, 1), [1.0, 2.0, 0.0], [0.5, 1, 0]),
        (lambda x: apply("min", 1, x), [1.0, 2.0, 0.0], [0.5, 0, 1]),
        (lambda x: ops.extreme("max", x), [2.0, 2.0, 1.0, 2.0], [1 / 3, 1 / 3, 0, 1 / 3]),
        (lambda x: apply("mul", apply("sqrt", x), 0), [0.0], [0]),
        (lambda x: apply("sqrt", apply("relu", x)), [-1.0, 4.0], [0, 0.25]),
        (lambda x: ops.part(apply("log", x), 1), [0.0, 2.0], [0, 0.5]),
        (lambda x: apply("pow", x, 2), [0.0, -3.0], [0, -6]),
        (lambda x: apply("pow", x, 0), [0.0], [0]),
        (lambda x: apply("pow", 0, x), [2.0], [0]),
    ],
)
def test_conventions_at_kinks_and_poles(function, at, expected):
    np.testing.assert_array_equal(gradients(function, np.array(at))[0], expected)
