"""A primitive is defined by one call here, which holds its shape rule, its lowering and its derivative.

There are three kinds. An *elementwise* one is a C function on vectors, with its slopes. A *kernel* is a C
function on arrays, with a C function for each adjoint. Any other is written over those, and is
differentiated through the statements that it emits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from recnet.compiler.ir.reals import op
from recnet.compiler.ir.terms import Number, Term

if TYPE_CHECKING:
    from recnet.compiler.tensors.tensor import Tensor


class Arithmetic:
    """Python's operators, for a class that can `apply` an elementwise primitive."""

    __slots__ = ()

    def apply(self, name: str, *operands: Self | float) -> Self:
        """Apply the primitive `name` to `operands`, which need not include this object."""
        raise NotImplementedError

    def map(self, name: str, *others: Self | float) -> Self:
        """Apply the primitive `name`, with this object as its first operand."""
        return self.apply(name, self, *others)

    def where(self, yes: Self | float, no: Self | float) -> Self:
        """Choose `yes` where this value is not zero, and `no` elsewhere. The one not chosen may be NaN."""
        return self.apply("where", self, yes, no)

    def __neg__(self) -> Self:
        return self.apply("neg", self)

    def __add__(self, other: Self | float) -> Self:
        return self.apply("add", self, other)

    def __radd__(self, other: float) -> Self:
        return self.apply("add", other, self)

    def __sub__(self, other: Self | float) -> Self:
        return self.apply("sub", self, other)

    def __rsub__(self, other: float) -> Self:
        return self.apply("sub", other, self)

    def __mul__(self, other: Self | float) -> Self:
        return self.apply("mul", self, other)

    def __rmul__(self, other: float) -> Self:
        return self.apply("mul", other, self)

    def __truediv__(self, other: Self | float) -> Self:
        return self.apply("div", self, other)

    def __rtruediv__(self, other: float) -> Self:
        return self.apply("div", other, self)

    def __pow__(self, other: Self | float) -> Self:
        return self.apply("pow", self, other)

    def __lt__(self, other: Self | float) -> Self:
        return self.apply("lt", self, other)

    def __le__(self, other: Self | float) -> Self:
        return self.apply("le", self, other)

    def __gt__(self, other: Self | float) -> Self:
        return self.apply("gt", self, other)

    def __ge__(self, other: Self | float) -> Self:
        return self.apply("ge", self, other)


@dataclass(frozen=True, slots=True)
class Formula(Arithmetic):
    """An elementwise term with Python's operators. Derivatives are written in these."""

    term: Term

    def apply(self, name: str, *operands: "Formula | float") -> "Formula":
        return Formula(op(name, *map(_term, operands)))


def _term(value: Formula | float) -> Term:
    return value.term if isinstance(value, Formula) else Number(float(value))


Rule = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Elementwise:
    """The C function `vNAME` on vectors. Its operands have one size, or are scalars."""

    name: str
    arity: int
    slopes: Rule | None
    """A rule that takes the operands and the result, and gives the partial derivative in each operand."""
    adjoints: Rule | None
    """A rule that takes the result's adjoint, the operands and the result.

    It gives what each operand's adjoint gains.
    """
    singular: bool
    """Whether the primitive can give an infinity or a NaN for finite operands."""
    costly: bool
    """Whether the primitive costs enough to be worth gathering scalars from many rows into a vector."""
    header: str
    c: str

    @property
    def is_flat(self) -> bool:
        """Whether the primitive passes no gradient."""
        return not (self.slopes or self.adjoints)

    def pull_back(self, adjoint: Term, args: tuple[Term, ...], result: Term, *, nan_safe: bool) -> list[Term]:
        """What the adjoint of `result` adds to that of each operand.

        If `nan_safe`, an adjoint of zero gives zero even where a slope is not finite: the result is unused.
        """
        values = [*map(Formula, args), Formula(result)]
        if self.adjoints:
            return _terms(self.adjoints(Formula(adjoint), *values))
        assert self.slopes
        return [
            op("scale" if nan_safe and not isinstance(slope, Number) else "mul", adjoint, slope)
            for slope in _terms(self.slopes(*values))
        ]


def _terms(values: Any) -> list[Term]:
    return [_term(value) for value in (values if isinstance(values, tuple) else (values,))]


ELEMENTWISE: dict[str, Elementwise] = {}
FUNCTIONS: dict[str, Callable[..., "Tensor"]] = {}
"""The functions on arrays, by their names in the language."""
COSTLY_FUNCTIONS: set[str] = set()
"""The functions that cost so much, for their result's size, that nodes with equal arguments share it."""


def elementwise(
    name: str,
    slopes: Rule | None = None,
    *,
    arity: int = 1,
    adjoints: Rule | None = None,
    singular: bool = False,
    costly: bool = False,
    header: str = "",
    c: str = "",
) -> None:
    """Define an elementwise primitive. With neither `slopes` nor `adjoints`, no gradient passes it.

    `vNAME` is defined by the text `c`, or else in the runtime's `header`, or else in `functions.h`. A model's
    code holds only the texts and headers that it uses.
    """
    assert name not in ELEMENTWISE, f"`{name}` is defined twice"
    ELEMENTWISE[name] = Elementwise(name, arity, slopes, adjoints, singular, costly, header, c)


_Function = TypeVar("_Function", bound=Callable[..., "Tensor"])


def function(name: str, *, costly: bool = False) -> Callable[[_Function], _Function]:
    """Define the lowering of `Call(name, ...)`.

    The lowering takes a `Tensor` for each argument. It also gets the call's `axis`, and the `shape` and
    `context` of the result, if it has keyword-only parameters of those names.
    """

    def define(lowering: _Function) -> _Function:
        assert name not in FUNCTIONS, f"`{name}` is defined twice"
        FUNCTIONS[name] = lowering
        if costly:
            COSTLY_FUNCTIONS.add(name)
        return lowering

    return define
