"""The arguments of distributions, and the parts of parameters that serve as one."""

from dataclasses import dataclass

from recnet_dsl.network import expressions as e
from recnet_dsl.network.declarations import Role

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
    """The distributions under `roots`."""
    return [expr for expr in e.walk(*roots) if isinstance(expr, e.Distribution | e.Switch)]


def arguments(law: e.Distribution | e.Switch) -> list[tuple[Role | None, e.Expr]]:
    """Each argument with its role. Logits have none."""
    if isinstance(law, e.Switch):
        return [("weight", law.weight), ("table", law.probs)]
    roles = () if law.logits else _ROLES.get(law.family, ())
    return [(roles[place] if roles else None, argument) for place, argument in enumerate(law.args)]
