"""The indices that depend on `round` alone, such as that of `W[round]`, checked against their axes."""

from contextlib import suppress

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import part_of
from recnet_dsl.network.folding import fold
from recnet_dsl.network.network import Equation
from recnet_dsl.types import Boolean, Integer

_TRIED = 16
"""So many of the first rounds are tried, and of the last. A run checks every index in any case."""


def check_indices(equation: Equation, rounds: int, context: Context) -> None:
    """Report an index that leaves its axis in some round, unless a condition on `round` may guard it."""
    order = list(e.walk(equation.value))
    varying: set[e.Expr] = set()
    for expr in order:
        if (isinstance(expr, e.Fact) and expr.name == "round") or varying.intersection(expr.operands()):
            varying.add(expr)
    if not any(isinstance(expr, e.Index) and expr.index in varying for expr in order):
        return
    for round in sorted({*range(min(rounds, _TRIED)), *range(max(rounds - _TRIED, 0), rounds)}):
        known = _known(order, round)
        for expr in _evaluated(equation.value, known, varying):
            if isinstance(expr, e.Index) and expr.index in varying and expr.index in known:
                size, index = shape_of(expr.array)[0], int(known[expr.index])
                if isinstance(size, int) and not 0 <= index - expr.origin < size:
                    context.report.add(_outside(expr, index, round, rounds, context))


def _known(order: list[e.Expr], round: int) -> dict[e.Expr, float]:
    """The integers and conditions that have one value throughout a round."""
    known: dict[e.Expr, float] = {}
    for expr in order:
        if not isinstance(expr.type, Integer | Boolean):
            continue
        numbers = [known[operand] for operand in expr.operands() if operand in known]
        if isinstance(expr, e.Constant):
            known[expr] = expr.value
        elif isinstance(expr, e.Fact) and expr.name == "round":
            known[expr] = round
        elif len(numbers) < len(expr.operands()):
            continue
        elif isinstance(expr, e.Named | e.Convert):
            known[expr] = bool(numbers[0]) if isinstance(expr.type, Boolean) else numbers[0]
        elif isinstance(expr, e.If):
            known[expr] = numbers[1] if numbers[0] else numbers[2]
        elif isinstance(expr, e.Apply):
            with suppress(ArithmeticError):
                known[expr] = fold(expr.op, numbers)
    return known


def _evaluated(root: e.Expr, known: dict[e.Expr, float], varying: set[e.Expr]) -> list[e.Expr]:
    """The expressions under `root` that this round reaches, as far as `round` decides it."""
    found: dict[e.Expr, None] = {}
    pending = [root]
    while pending:
        if (expr := pending.pop()) in found:
            continue
        found[expr] = None
        operands = expr.operands()
        if isinstance(expr, e.If) and expr.condition in known:
            pending += [expr.condition, expr.then if known[expr.condition] else expr.otherwise]
        elif isinstance(expr, e.Match) and varying.intersection(expr.subjects):
            pending += expr.subjects
        elif isinstance(expr, e.If) or (isinstance(expr, e.Apply) and expr.op in ("and", "or")):
            pending += operands[:1] if operands[0] in varying or operands[0] in known else operands
        else:
            pending += operands
    return list(found)


def _outside(expr: e.Index, index: int, round: int, rounds: int, context: Context) -> Mistake:
    size = shape_of(expr.array)[0]
    assert isinstance(size, int)
    part, text = part_of(expr.array), context.report.quote(expr.index.span, "this index")
    where = f"in round {round}, {text} is {index}" if text != "`round`" else f"`round` reaches {index}"
    message = f"{where}, but this axis runs from {expr.origin} to {size + expr.origin - 1}"
    help = f"`round` runs from 0 to {rounds - 1}: give the axis an entry for each round"
    notes = [(context.symbols[part.name].span, "declared here")] if part else []
    return Mistake("RN004", expr.index.span, message, "out of range", help=help, notes=notes)
