"""Checked expressions: what the interpreter and the compiler read.

Names are resolved, constants folded, `fn` calls expanded, and every conversion is explicit. Expressions
compare by identity and form a DAG: each use of a `let` or of a `fn` argument is the same object, and has one
value per node (and per value of the links that it mentions).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from recnet_dsl.network.shifts import Link, Shift
from recnet_dsl.span import Span
from recnet_dsl.types import OpenLabel, Size, Type


@dataclass(frozen=True, eq=False)
class Expr:
    """The base of all expressions."""

    type: Type = field(kw_only=True)
    span: Span = field(kw_only=True, repr=False)

    def operands(self) -> tuple[Expr, ...]:
        """The expressions that this one reads directly, in the order of its fields."""
        found: list[Expr] = []
        names: tuple[str, ...] = self.__match_args__
        for name in names:
            value = getattr(self, name)
            if isinstance(value, Expr):
                found.append(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], Expr):
                found += value
        return tuple(found)


@dataclass(frozen=True, eq=False)
class Constant(Expr):
    """A real scalar, an integer, a condition (0 or 1), or the code of a categorical's value."""

    value: float | int


@dataclass(frozen=True, eq=False)
class Label(Expr):
    """A value of a `categorical(*)`."""

    label: OpenLabel


@dataclass(frozen=True, eq=False)
class Read(Expr):
    """A variable at the node that `shift` reaches, or its frontier.

    An absent input, like an input beyond the frontier, is zeros if real or a count, and nil if categorical.
    A state per structure is always read through the neutral shift.
    """

    variable: str
    shift: Shift


@dataclass(frozen=True, eq=False)
class LinkRead(Expr):
    """`e[k]`: an input or a state `per link`. At an empty position it reads as an absent input.

    A state has a value at each end of the link. This is the one at this node, or if `far` that at the other
    end: `q[k] m[k]`.
    """

    variable: str
    link: Link
    far: bool = False


@dataclass(frozen=True, eq=False)
class Member(Expr):
    """The Categorical value that `link` has reached in the bag of its reduction. It is never nil."""

    link: Link


@dataclass(frozen=True, eq=False)
class Param(Expr):
    """A whole parameter."""

    name: str


@dataclass(frozen=True, eq=False)
class Fact(Expr):
    """A structural fact: `leaf` and `supersource` are Boolean, the others Integer.

    `node` is the node's number within its structure, from 0. A model cannot name it: it is the index in each
    use of a parameter per node. `degree` counts the links of `neighbors`. `round` counts from 0, and stands
    only in the equations of a component with a number of rounds.
    """

    name: Literal[
        "leaf",
        "supersource",
        "outdegree",
        "indegree",
        "depth",
        "height",
        "position",
        "node",
        "degree",
        "round",
    ]


@dataclass(frozen=True, eq=False)
class LinkPosition(Expr):
    """`k` as an Integer: the link's position under its parent, from 1."""

    link: Link


@dataclass(frozen=True, eq=False)
class Named(Expr):
    """A `let`: `value`, under the name that the modeller gave it."""

    name: str
    value: Expr


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    """An elementwise operation. Its operands are all Real, all Integer, all Boolean or all Categorical.

    - Real, of one shape or scalars: `neg tanh sigmoid relu softplus exp log sqrt abs sin cos log1p expm1
      lgamma erf gelu silu stop_gradient`, and with two operands `add sub mul div pow floordiv mod min max
      atan2 leaky_relu`, whose second is the slope below zero.
    - Integer: `neg abs`, and with two operands `add sub mul floordiv mod min max`. `floordiv` and `mod`
      round as Python's do; an Integer division by zero is a `DataError`.
    - Two Real scalars or two Integers, to a Boolean: `lt le gt ge eq ne`.
    - Two Categoricals, to a Boolean: `eq ne`. Nil equals nil and nothing else.
    - Boolean: `not`, and with two operands `and or`, whose second is evaluated only where it decides.
    """

    op: str
    args: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Convert(Expr):
    """`value` as this expression's type.

    Boolean to Integer; Categorical to Integer (its code, and 0 for nil); Integer to a Real scalar; Integer to
    Boolean (not 0); Integer to Categorical (a `DataError` outside its range); a Real scalar to a Real array.
    """

    value: Expr


@dataclass(frozen=True, eq=False)
class IsNil(Expr):
    """`value == nil`, for any Categorical, or for a `Read` or `LinkRead` of another type.

    Those are nil where the shift finds no node, or the input is absent.
    """

    value: Expr


@dataclass(frozen=True, eq=False)
class Contract(Expr):
    """`left @ right`: the last axis of `left` against the vector `right`."""

    left: Expr
    right: Expr


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """A built-in function that mixes or moves the entries of Real arrays. It is Real unless said otherwise.

    - `sum min max mean logsumexp`: along `axis`, counted from 0, or over all entries if that is None. Ties
      share the gradient.
    - `softmax log_softmax cumsum layer_norm`: along the last axis.
    - `argmin argmax` of a vector: an Integer from 0, the first of those that tie.
    - `sqdist(rows, vector)`, which has the shape of `rows @ vector`.
    - `broadcast(x)`, `reshape(x)` and `eye()`, to this expression's shape.
    - `matmul(a, b)`: NumPy's `a @ b`, where `b` has two axes or more. If both have leading axes, these are
      the same.
    - `transpose(x)` swaps the last two axes. `diag` takes a vector to a matrix, or a square matrix to a
      vector. `outer` takes two vectors.
    - `solve(A, b)` for a vector or a matrix `b`; `logdet`, of the absolute determinant; `expm` and
      `stationary`. These last three take each matrix on the last two axes.
    - `gamma_rates(alpha)` of a scalar, with as many slices as this expression has entries.
    """

    function: str
    args: tuple[Expr, ...]
    axis: int | None = None


@dataclass(frozen=True, eq=False)
class Index(Expr):
    """`array[index]` on the leading axis; `W[i, j]` is two of these.

    An Integer picks entry `index - origin` (`origin` is 1 on a `position` axis), and is a `DataError` outside
    the axis. A Categorical picks its code. Where it is nil, `nil` says what happens: the last entry of a `?`
    axis, zeros for an input, or a `DataError` (the rules leave only the empty structure to get there).
    """

    array: Expr
    index: Expr
    origin: int
    nil: Literal["last", "zeros", "error"]


@dataclass(frozen=True, eq=False)
class Slice(Expr):
    """`vector[start:stop]`, with 0 <= start < stop <= its size. `split` becomes slices."""

    vector: Expr
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Concat(Expr):
    """The entries of `parts`, each Real and of fixed size, end to end by rows, in this type's shape.

    Both `concat(a, b)` and the literals `[a, b]` and `[[a, b], [c, d]]` become this.
    """

    parts: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class OneHot(Expr):
    """`onehot(value)` of a Categorical; zeros for nil."""

    value: Expr
    size: Size


@dataclass(frozen=True, eq=False)
class Dropout(Expr):
    """`dropout(value, rate)`, with 0 <= rate < 1. In `fit`, the entries kept are divided by 1 - rate."""

    value: Expr
    rate: float


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    """`op(k in RANGE: body)`, elementwise, for a Real or Integer body (`mean`: Real only).

    With no links it is 0, or 1 for `prod`. Ties in `max` share the gradient. `attend` weighs the Real
    bodies by the softmax, over the links, of `score`, whose shape is that of the body's leading axes.

    Over the members of a bag, `bag` is its `Read` or `LinkRead`, which stands nowhere else but under `IsNil`.
    Repeats count each time. A bag that is absent, or beyond the frontier, is empty.
    """

    op: Literal["sum", "mean", "max", "prod", "attend"]
    link: Link
    body: Expr
    score: Expr | None = None
    bag: Expr | None = None


@dataclass(frozen=True, eq=False)
class If(Expr):
    """A choice of two branches of this expression's type, which may be Random. Only one is evaluated."""

    condition: Expr
    then: Expr
    otherwise: Expr


NIL = -1
"""In a pattern, the code that fits nil."""


@dataclass(frozen=True, eq=False)
class Match(Expr):
    """The result of the first rule that fits the Categorical `subjects`; some rule always does.

    Rule i has the Categorical `results[i]` and `patterns[i]`: per subject a code, `NIL`, or None for any.
    For a `categorical(*)` the code is a place in the subject's `labels`; any other subject has none.
    """

    subjects: tuple[Expr, ...]
    patterns: tuple[tuple[int | None, ...], ...]
    results: tuple[Expr, ...]
    labels: tuple[tuple[OpenLabel, ...], ...]


@dataclass(frozen=True, eq=False)
class Distribution(Expr):
    """A distribution, with Real arguments in the order that the language lists them.

    `family` is a key of `families.FAMILIES`, `ZeroInflated` or `declared`. `logits` is set where the last
    argument holds the logits of `probs`. For a `categorical(2)`, `Bernoulli` gives the second value's
    probability. `MultivariateNormal` reads its covariance as (C + C^T) / 2, so that each entry has a
    derivative. `Dirichlet` is a prior only; its argument is constant: a scalar, one row, or one for each row.
    The second argument of `ZeroInflated` is Random, and of this expression's type.
    """

    family: str
    args: tuple[Expr, ...]
    logits: bool = False
    name: str = ""
    """The name in the model of a `declared` distribution."""
    density: Expr | None = None
    """The Real log density of a `declared` distribution: a scalar, or one for each entry of the value.

    The declaration has been expanded as a `fn` is, so `args` is empty. The value stands in it as `Observed`
    for an output, as the `Param` for a prior, and as the expression itself in a `LogDensity`.
    """


@dataclass(frozen=True, eq=False)
class Observed(Expr):
    """The data's value of an output, inside that output's own declared density. An absent entry is 0."""

    variable: str


@dataclass(frozen=True, eq=False)
class LogDensity(Expr):
    """`log_density(distribution, value)`, where `distribution` is Random over the type of `value`.

    A scalar one sums over the entries of `value`. Otherwise it has the shape of `value`, and a term for each.
    """

    distribution: Expr
    value: Expr


@dataclass(frozen=True, eq=False)
class Switch(Expr):
    """A mixture over `link` of the Categorical distributions `probs`, each with the Real scalar `weight`."""

    link: Link
    weight: Expr
    probs: Expr


def calls(expr: Expr, *functions: str) -> bool:
    """Whether `expr` is a `Call` of one of `functions`."""
    return isinstance(expr, Call) and expr.function in functions


def walk(*roots: Expr) -> Iterator[Expr]:
    """Each distinct expression under `roots` once, operands first, without recursion."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        expr, expanded = stack.pop()
        if expanded:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack.append((expr, True))
            stack += [(operand, False) for operand in reversed(expr.operands())]


def substituted(roots: Iterable[Expr], change: Callable[[Expr], Expr | None]) -> dict[Expr, Expr]:
    """Each expression under `roots`, with each part replaced for which `change` gives another."""
    made: dict[Expr, Expr] = {}

    def rebuilt(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(rebuilt, value))
        return made[value] if isinstance(value, Expr) else value

    for expr in walk(*roots):
        if (other := change(expr)) is not None:
            made[expr] = other
        elif all(made[operand] is operand for operand in expr.operands()):
            made[expr] = expr
        else:
            made[expr] = replace(expr, **{f.name: rebuilt(getattr(expr, f.name)) for f in fields(expr)})
    return made
