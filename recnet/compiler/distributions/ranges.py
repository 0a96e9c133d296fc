"""The tests, in generated code, that arguments lie in their ranges and values in their supports."""

from collections.abc import Callable
from dataclasses import dataclass

from recnet.compiler.ir.terms import FromIndex, Number
from recnet.compiler.tensors.primitives import elementwise
from recnet.compiler.tensors.tensor import Tensor

elementwise("is_fractional", header="densities.h")

Test = Callable[[Tensor], Tensor]


def _is_no_count(x: Tensor) -> Tensor:
    match x.value.term:
        case Number(number):
            return x.constant(number < 0 or not number.is_integer())
        case FromIndex():
            return x < 0
    return (x < 0) + x.map("is_fractional")


@dataclass(frozen=True, slots=True)
class Range:
    """The numbers that an argument may be. A NaN passes the test, and is reported where it is a result."""

    is_wrong: Test | None = None
    fault: str = ""
    kinds: tuple[str, ...] = ()
    """The kinds of parameter that lie in it, and need no test."""

    def check(self, value: Tensor, kind: str, subject: str) -> None:
        if self.is_wrong and kind not in self.kinds:
            self.is_wrong(value).refuse(f"{subject} {self.fault}")


RANGES = {
    "real": Range(),
    "positive": Range(lambda x: x <= 0, "is not positive", ("positive",)),
    "nonnegative": Range(lambda x: x < 0, "is negative", ("positive", "probability", "simplex")),
    "probability": Range(lambda x: (x < 0) + (x > 1), "is not between 0 and 1", ("probability", "simplex")),
    "count": Range(_is_no_count, "is not a whole number, 0 or more"),
    "at least 1": Range(lambda x: x < 1, "is below 1"),
}

_OUTSIDE: dict[str, Test] = {
    "binary": lambda y: y.where(y.map("ne", 1), 0),
    "count": _is_no_count,
    "nonnegative": lambda y: y < 0,
    "positive": lambda y: y <= 0,
    "unit interval": lambda y: (y <= 0) + (y >= 1),
}


def outside(y: Tensor, support: str) -> Tensor:
    """Not zero at the entries of `y` that are outside `support`."""
    return _OUTSIDE[support](y)
