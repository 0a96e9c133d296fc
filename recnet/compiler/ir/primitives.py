"""The elementwise operations, and their derivatives, which sympy takes from the formulas here.

To add one: give it a formula here, a vector function `vNAME` in `runtime/functions.h` and `kernels.pxd`, and
a name in the front end.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import sympy

from recnet.compiler.ir.reals import op
from recnet.compiler.ir.terms import Number, Op, Term

A, B, C, RESULT = sympy.symbols("a b c result", real=True)


def _function(name: str, derivative: Callable[[Any], Any]) -> Any:
    """A function that sympy must not expand, since its expansion would overflow where it does not."""
    return type(name, (sympy.Function,), {"fdiff": lambda self, argindex=1: derivative(self)})


_sigmoid = _function("sigmoid", lambda f: f * (1 - f))
_softplus = _function("softplus", lambda f: _sigmoid(*f.args))
_inverse = _function("inverse", lambda f: -f * f)
_capped_exp = _function("capped_exp", lambda f: f)
_floordiv = _function("floordiv", lambda f: sympy.S.Zero)

FLAT = ("lt", "le", "gt", "ge", "eq", "ne", "detach", "stirling")
"""No gradient passes these. Comparisons are 0 or 1, `detach` is its operand, and `stirling` takes data."""

PRIMITIVES: dict[str, Any] = {
    "neg": -A,
    "add": A + B,
    "sub": A - B,
    "mul": A * B,
    "scale": A * B,
    "div": A / B,
    "inverse": _inverse(A),
    "square": A**2,
    "pow": A**B,
    "floordiv": _floordiv(A, B),
    "mod": A - B * _floordiv(A, B),
    "sqrt": sympy.sqrt(A),
    "exp": sympy.exp(A),
    "log": sympy.log(A),
    "capped_exp": _capped_exp(A),
    # A probability, whose adjoint is kept finite where it is zero.
    "chance": A,
    # Only the rate B varies. C is A - B, which the caller may know better than their difference would.
    "deviance": A * sympy.log(A / B) - (A - B),
    "tanh": sympy.tanh(A),
    "sigmoid": _sigmoid(A),
    "softplus": _softplus(A),
    "relu": sympy.Piecewise((A, A > 0), (0, True)),
    "abs": sympy.Abs(A),
    "max": sympy.Max(A, B),
    "min": sympy.Min(A, B),
    "where": sympy.Piecewise((B, sympy.Ne(A, 0)), (C, True)),
    **dict.fromkeys(FLAT, sympy.S.Zero),
}

SINGULAR = ("div", "floordiv", "mod", "pow", "sqrt", "exp", "capped_exp", "log", "deviance")
"""These can make an infinity or a NaN of ordinary numbers."""
_CHOOSING = ("relu", "abs", "max", "min")
COSTLY = ("pow", "sqrt", "exp", "capped_exp", "log", "deviance", "stirling", "tanh", "sigmoid", "softplus")


@cache
def _derivative(name: str, position: int) -> Any:
    formula = PRIMITIVES[name]
    derivative = sympy.powsimp(sympy.diff(formula, (A, B, C)[position]))
    if name == "div":
        return derivative.subs(A, RESULT * B)  # The square of a small divisor would underflow.
    # A derivative that holds the function itself reads the result instead of computing it again.
    return derivative.xreplace({formula: RESULT}) if formula.is_Function else derivative


def chain_rule(operation: Op, result: Term, position: int, adjoint: Term, *, nan_safe: bool) -> Term:
    """What the adjoint of an operation's `result` adds to that of one argument.

    If `nan_safe`, an adjoint of zero gives zero even where the derivative is not finite: nothing read it.
    """
    name, args = operation.op, operation.args
    if name == "where":
        # Choosing, where multiplying by 0 or 1 would let a NaN through.
        return (
            op("where", args[0], *((0, 0), (adjoint, 0), (0, adjoint))[position]) if position else Number(0)
        )
    if name == "chance":
        return op("cap_at_zero", result, adjoint)
    if name == "deviance":
        assert position == 1
        return op("scale", adjoint, op("where", args[0], op("neg", op("div", args[2], args[1])), 1))
    names = dict(zip((A, B, C), args, strict=False)) | {RESULT: result}
    derivative = _term(_derivative(name, position), names)
    if name in _CHOOSING:
        return op("scale", derivative, adjoint)
    return op("scale" if nan_safe and not isinstance(derivative, Number) else "mul", adjoint, derivative)


def _term(formula: Any, names: dict[Any, Term]) -> Term:
    if formula in names:
        return names[formula]
    if formula.is_Number:
        return Number(float(formula))
    if formula.is_Piecewise:
        (yes, condition), (no, _) = formula.args
        return op("where", *(_term(part, names) for part in (condition, yes, no)))
    args = [_term(arg, names) for arg in formula.args]
    match type(formula).__name__:
        case "Add":
            return reduce(lambda a, b: op("add", a, b), args)
        case "Mul":
            # The logarithm goes last, so that the 0 * log 0 in the derivative of 0 ** b is 0.
            factors = sorted(zip(formula.args, args, strict=True), key=lambda pair: pair[0].has(sympy.log))
            joining = "scale" if formula.has(sympy.log) else "mul"
            return reduce(lambda a, b: op(joining, a, b), (term for _, term in factors))
        case "Pow" if formula.exp == sympy.Rational(-1, 2):
            return op("div", 1, op("sqrt", args[0]))
        case "Pow":
            return op("pow", *args)
        case "StrictGreaterThan":
            return op("gt", *args)
        case "sign":
            return op("sub", op("gt", args[0], 0), op("lt", args[0], 0))
        case "Heaviside":
            return op("add", op("gt", args[0], 0), op("mul", op("eq", args[0], 0), 0.5))
        case name:
            return op(name, *args)
