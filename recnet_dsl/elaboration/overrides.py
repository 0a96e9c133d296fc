"""The values that a caller gives to a model's constants."""

import math
import numbers
from collections.abc import Mapping
from decimal import Decimal

from recnet_dsl.diagnostics.report import Mistake, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span


def check_overrides(constants: Mapping[str, object], context: Context) -> dict[str, float]:
    """The valid overrides among `constants`, as plain numbers."""
    report, overrides = context.report, {}
    known = [name for name, symbol in context.symbols.items() if symbol.kind == "const"]
    if unknown := [str(name) for name in constants if name not in known and name not in context.doubtful]:
        help = report.suggest(unknown[0], known) or (
            f"it has {listed(known, 'and')}" if known else "it has none"
        )
        message = f"cannot set {listed(unknown)}: the model has no such constant"
        notes = [context.symbols[name].note for name in unknown if name in context.symbols]
        report.add(Mistake("RN002", context.header["name"], message, "in this model", help=help, notes=notes))
    for name in known:
        if name in constants:
            if (number := _number(constants[name])) is None:
                value = constants[name]
                shown = "so large an integer" if type(value) is int else f"{value!r:.60}"
                message = f"cannot set `{name}` to {shown}: a constant is a finite number"
                report.add(Mistake("RN004", context.symbols[name].span, message, "declared here"))
            else:
                overrides[name] = number
    return overrides


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        return None
    try:
        real = float(value)
    except (OverflowError, ValueError):
        return None
    return None if not math.isfinite(real) else int(value) if isinstance(value, numbers.Integral) else real


def written_in(
    overrides: Mapping[str, float], values: Mapping[str, float], context: Context
) -> list[tuple[Span, str]]:
    """The text that replaces the value of each `const` statement with an overridden name."""
    statements = dict.fromkeys(context.symbols[name].statement for name in overrides)
    rewrites = []
    for statement in statements:
        assert isinstance(statement, syntax.Const)
        span = statement.values[0].span.through(statement.values[-1].span)
        rewrites.append((span, ", ".join(repr(values[name.text]) for name in statement.names)))
    return rewrites
