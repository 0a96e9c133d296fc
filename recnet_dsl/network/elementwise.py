"""The elementwise functions. One row serves the checker, constant folding and highlighting."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Elementwise:
    """A function of real numbers, which is applied to arrays entry by entry."""

    evaluate: Callable[..., float]
    """The function itself, which folds constants."""
    parameters: tuple[str, ...] = ("x",)
    default: float | None = None
    """The value of the last argument, if a call may leave it out."""


def _sigmoid(x: float) -> float:
    return math.exp(min(x, 0.0)) / (1 + math.exp(-abs(x)))


ELEMENTWISE = {
    "abs": Elementwise(abs),
    "sqrt": Elementwise(math.sqrt),
    "exp": Elementwise(math.exp),
    "expm1": Elementwise(math.expm1),
    "log": Elementwise(math.log),
    "log1p": Elementwise(math.log1p),
    "lgamma": Elementwise(math.lgamma),
    "erf": Elementwise(math.erf),
    "sin": Elementwise(math.sin),
    "cos": Elementwise(math.cos),
    "atan2": Elementwise(math.atan2, ("y", "x")),
    "tanh": Elementwise(math.tanh),
    "sigmoid": Elementwise(_sigmoid),
    "softplus": Elementwise(lambda x: max(x, 0.0) + math.log1p(math.exp(-abs(x)))),
    "relu": Elementwise(lambda x: max(x, 0.0)),
    "leaky_relu": Elementwise(lambda x, slope: x if x > 0 else slope * x, ("x", "slope"), 0.01),
    "gelu": Elementwise(lambda x: x / 2 * math.erfc(-x / math.sqrt(2))),
    "silu": Elementwise(lambda x: x * _sigmoid(x)),
    "stop_gradient": Elementwise(float),
}
