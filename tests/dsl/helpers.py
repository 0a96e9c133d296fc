"""Short ways to write a model and to look at what it became."""

import re
from pathlib import Path

import pytest

from recnet_dsl import ModelError, parse
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical, Open, Real

MODELS = sorted((Path(__file__).parents[2] / "examples" / "models").glob("*.rn"))
BINARY = "trees(outdegree = 2)"
_SEPARATOR = re.compile(r"(?<!\(y) \| ")


def model(statements, over=BINARY, **options):
    """Statements are separated by line ends or by ` | `, except in the `(y | ` of a `distribution`."""
    return parse(f"model M over {over}\n" + _SEPARATOR.sub("\n", statements), **options)


def codes(statements, over=BINARY, **options):
    """The codes of the errors, or none."""
    try:
        model(statements, over, **options)
    except ModelError as error:
        return [found.code for found in error.diagnostics]
    return []


def refusal(statements, over=BINARY, **options):
    with pytest.raises(ModelError) as caught:
        model(statements, over, **options)
    return caught.value


def edges(network):
    return [(edge.source, edge.target, str(edge.shift)) for edge in network.edges]


def spelled(type):
    if isinstance(type, Real):
        return f"real{list(map(size, type.shape))}".replace("'", "") if type.shape else "real"
    return (
        f"categorical({size(type.size)})"
        if isinstance(type, Categorical)
        else type.__class__.__name__.lower()
    )


def size(axis):
    return axis.alphabet + "?" * axis.extra if isinstance(axis, Open) else axis


def show(expr):
    """An expression as a term, with nothing left implicit but its spans."""
    if isinstance(expr, e.Constant):
        return f"#{expr.value}" if isinstance(expr.type, Categorical) else repr(expr.value)
    if isinstance(expr, e.Read):
        return f"{expr.shift} {expr.variable}" if expr.shift.steps else expr.variable
    if isinstance(expr, e.LinkRead):
        return f"{expr.link.step.spelled()} " * expr.far + f"{expr.variable}[{expr.link.name}]"
    if isinstance(expr, e.Param | e.Fact):
        return expr.name
    if isinstance(expr, e.Observed):
        return f"<{expr.variable}>"
    if isinstance(expr, e.LinkPosition | e.Member):
        return expr.link.name
    parts = [show(part) for part in expr.operands()]
    head = getattr(expr, "op", None) or getattr(expr, "family", type(expr).__name__.lower())
    if isinstance(expr, e.Call):
        head = expr.function
        parts += [] if expr.axis is None else [f"axis {expr.axis}"]
    elif isinstance(expr, e.Convert):
        head = spelled(expr.type)
    elif isinstance(expr, e.Index):
        parts += [f"from {expr.origin}"] * expr.origin + [expr.nil] * (expr.nil != "error")
    elif isinstance(expr, e.Slice):
        parts.append(f"{expr.start}:{expr.stop}")
    elif isinstance(expr, e.Reduce | e.Switch):
        parts.insert(0, expr.link.range)
    elif isinstance(expr, e.Match):
        parts.append(str(list(expr.patterns)))
    elif isinstance(expr, e.Distribution) and expr.logits:
        parts.append("logits")
    return f"{head}({', '.join(parts)})"
