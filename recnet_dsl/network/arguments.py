"""The arguments of distributions, and the parts of parameters that serve as one."""

from collections.abc import Hashable
from dataclasses import dataclass

from recnet_dsl.declarations import Role
from recnet_dsl.network import expressions as e

_ROLES: dict[str, tuple[Role, ...]] = {
    "Categorical": ("table",),
    "Bernoulli": ("probability",),
    "Poisson": ("poisson rate",),
    "Exponential": ("exponential rate",),
    "Normal": ("mean", "deviation"),
    "MultivariateNormal": ("vector mean", "covariance"),
}


@dataclass(frozen=True, slots=True)
class Part:
    """`name[indices]`: a parameter, or what indexing selects of it."""

    name: str
    indices: tuple[e.Index, ...]


def part_of(expr: e.Expr) -> Part | None:
    """The part of a parameter that `expr` is, through any `let` and the broadcasting of a scalar."""
    indices: list[e.Index] = []
    while isinstance(expr, e.Named | e.Index) or (isinstance(expr, e.Convert) and not indices):
        if isinstance(expr, e.Index):
            indices.insert(0, expr)
        expr = expr.array if isinstance(expr, e.Index) else expr.value
    return Part(expr.name, tuple(indices)) if isinstance(expr, e.Param) else None


def laws(*roots: e.Expr) -> list[e.Distribution | e.Switch]:
    """The distributions that `roots` choose among, without those in another one or in a `LogDensity`."""
    found, stack, seen = [], list(roots[::-1]), set()
    while stack:
        if (expr := stack.pop()) in seen:
            continue
        seen.add(expr)
        if isinstance(expr, e.Distribution | e.Switch):
            found.append(expr)
        elif isinstance(expr, e.If):
            stack += [expr.otherwise, expr.then]
        elif isinstance(expr, e.Named):
            stack.append(expr.value)
    return found


def arguments(law: e.Distribution | e.Switch) -> list[tuple[Role | None, e.Expr]]:
    """Each operand with its role in a closed-form M-step. Logits have none."""
    if isinstance(law, e.Switch):
        return [("weight", law.weight), ("table", law.probs)]
    roles = () if law.logits else _ROLES.get(law.family, ())
    return [(roles[place] if roles else None, argument) for place, argument in enumerate(law.operands())]


def value_numbers(*roots: e.Expr) -> dict[e.Expr, int]:
    """Number the expressions, operands first. Two that have one number have the same value at a node."""
    numbers: dict[Hashable, int] = {}
    found: dict[e.Expr, int] = {}

    def key(field: object) -> Hashable:
        if isinstance(field, tuple):
            return tuple(map(key, field))
        return found[field] if isinstance(field, e.Expr) else field

    for expr in e.walk(*roots):
        if isinstance(expr, e.Named):
            found[expr] = found[expr.value]
            continue
        names: tuple[str, ...] = expr.__match_args__
        fields: tuple[object, ...] = (type(expr), expr.type, *(key(getattr(expr, name)) for name in names))
        found[expr] = numbers.setdefault((expr,) if isinstance(expr, e.Dropout) else fields, len(numbers))
    return found
