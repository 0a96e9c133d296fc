"""The special functions that keep log densities accurate, from `densities.h`.

At large shapes and counts, the terms of a textbook density are far larger than their sum. The densities here
follow Loader (2000) instead: the large terms cancel on paper, which leaves deviances and Stirling's
remainder. The same holds for their derivatives.
"""

from functools import partial

from recnet.compiler.tensors.primitives import Formula, elementwise
from recnet.compiler.tensors.tensor import Tensor

primitive = partial(elementwise, header="densities.h", costly=True)


def _deviance_slopes(x: Formula, excess: Formula, log_ratio: Formula, y: Formula) -> tuple[Formula, ...]:
    # Each form of the value has its own derivative, which is free of cancellation where it serves.
    near, relative = 4 * excess.map("abs") < x, excess / (x - excess)
    return near.where((y - excess * relative) / x, log_ratio), near.where(relative, -1), near.where(0, x)


primitive("half_deviance", _deviance_slopes, arity=3, singular=True)
primitive("log_quotient", lambda a, b, y: (1 / a, -(1 / b)), arity=2, singular=True)
primitive("stirling_error", lambda x, y: x.map("stirling_error_slope"), singular=True)
primitive("stirling_error_slope", singular=True)
primitive("residual", lambda a, b, c, d, p, y: (1, 1, -p, -p, -(c + d)), arity=5, costly=False)


def half_deviance(x: Tensor, excess: Tensor | float, log_ratio: Tensor) -> Tensor:
    """x log(x / m) - (x - m), from `excess`, which is x - m, and `log_ratio`, which is log(x / m).

    Near m only the first of them is read, so that it alone must be accurate there. At x = 0 this is m.
    """
    return x.map("half_deviance", excess, log_ratio)


def log_quotient(a: Tensor, b: Tensor) -> Tensor:
    """log(a / b), where `b` may be so extreme that the quotient leaves the range."""
    return a.map("log_quotient", b)


def stirling_error(x: Tensor) -> Tensor:
    """log Gamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), which falls as 1 / (12 x)."""
    return x.map("stirling_error")


def residual(
    value: tuple[Tensor, Tensor | float], total: tuple[Tensor, Tensor | float], share: Tensor
) -> Tensor:
    """`value - total * share`, without the rounding of its terms. Each pair stands for its sum."""
    return share.apply("residual", *value, *total, share)
