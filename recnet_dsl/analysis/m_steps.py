"""Which parameters EM can set in closed form: those that are a whole argument, in one role, in every use."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from recnet_dsl.declarations import ClosedStep, Parameter, Role
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import Part, arguments, laws, part_of, value_numbers
from recnet_dsl.network.folding import entries
from recnet_dsl.network.network import Network

_KINDS: dict[Role, tuple[str, ...]] = {
    "table": ("simplex",),
    "weight": ("simplex", "positive"),
    "probability": ("real", "positive", "probability"),
    "poisson rate": ("real", "positive"),
    "exponential rate": ("real", "positive"),
    "mean": ("real", "positive"),
    "deviation": ("real", "positive"),
    "vector mean": ("real",),
    "covariance": ("covariance",),
}
# These take the step of another family. Their arguments are not in the data's units, as `arguments`' are.
_LIKE_ANOTHER: dict[str, tuple[Role | None, ...]] = {
    "Binomial": (None, "probability"),
    "LogNormal": ("mean", "deviation"),
}
_Pairing = tuple[str, tuple[int, ...]]


def closed_steps(network: Network) -> dict[str, ClosedStep]:
    """The step of each free parameter that has one. Beside Gaussian states, none has."""
    if any(variable.gaussian for variable in network.variables.values()):
        return {}
    roles = _roles(network)
    steps = {}
    for name, parameter in network.parameters.items():
        role = roles[name][0] if len(roles[name]) == 1 else None
        if role and not parameter.fixed and parameter.kind in _KINDS[role]:
            prior = _conjugate(network.priors[name].value, parameter, role) if name in network.priors else ()
            if prior is not None:
                steps[name] = ClosedStep(role, prior=prior)
    return _paired(steps, network)


def _roles(network: Network) -> dict[str, list[Role | None]]:
    """The distinct roles in which each parameter is read. Any use but as a whole argument is `None`."""
    values = [equation.value for equation in network.equations.values()]
    others = [other.value for other in (*network.starts.values(), *network.penalties)]
    others += [part for prior in network.priors.values() for part in prior.value.operands()]
    found: dict[e.Expr, dict[Role | None, None]] = defaultdict(dict)
    for root in (*values, *others):
        found[root][None] = None
    # A distribution that is a term of another, or of an expression, gives its arguments no role.
    inner = {
        part for expr in e.walk(*values, *others) if _holds_laws(expr) for part in laws(*expr.operands())
    }
    outer = set(laws(*values)) - inner
    by_name: dict[str, dict[Role | None, None]] = {name: {} for name in network.parameters}
    for expr in reversed(list(e.walk(*values, *others))):
        if isinstance(expr, e.Param):
            by_name[expr.name] |= found[expr]
        for role in list(found[expr]):
            for passed, operand in _passed_on(expr, role, outer=expr in outer):
                found[operand][passed] = None
    for name, variable in network.variables.items():
        if variable.hidden and (frontier := f"{name}.frontier") in by_name:
            by_name[frontier]["table"] = None
    return {name: list(roles) for name, roles in by_name.items()}


def _with_roles(law: e.Distribution | e.Switch) -> list[tuple[Role | None, e.Expr]]:
    if isinstance(law, e.Distribution) and law.family in _LIKE_ANOTHER and not law.logits:
        return list(zip(_LIKE_ANOTHER[law.family], law.args, strict=True))
    return arguments(law)


def _holds_laws(expr: e.Expr) -> bool:
    return isinstance(expr, e.LogDensity | e.Distribution)


def _passed_on(expr: e.Expr, role: Role | None, *, outer: bool) -> list[tuple[Role | None, e.Expr]]:
    """The role of each operand of an expression that has `role`."""
    if outer and isinstance(expr, e.Distribution | e.Switch):
        # A table's step needs only its gradient. The others need expected counts, which see through no `if`.
        return [(part if part == "table" or part_of(arg) else None, arg) for part, arg in _with_roles(expr)]
    if isinstance(expr, e.Index):
        return [(role, expr.array), (None, expr.index)]
    if isinstance(expr, e.If):
        return [(None, expr.condition), (role, expr.then), (role, expr.otherwise)]
    whole = isinstance(expr, e.Named) or (isinstance(expr, e.Convert) and role != "table")
    return [(role if whole else None, operand) for operand in expr.operands()]


def _conjugate(prior: e.Expr, parameter: Parameter, role: Role) -> tuple[float, ...] | None:
    """`ClosedStep.prior`, or `None` for a prior that leaves the step no closed form."""
    while isinstance(prior, e.Named):
        prior = prior.value
    if not (isinstance(prior, e.Distribution) and prior.args) or (numbers := entries(prior.args[-1])) is None:
        return None
    # With a shape below 1, the best value may be on a bound where the prior is infinite.
    if prior.family in ("Beta", "Gamma") and (shapes := entries(prior.args[0])) and min(shapes) >= 1:
        if prior.family == "Gamma" and parameter.kind == "positive" and role == "poisson rate":
            return numbers
        if (
            prior.family == "Beta"
            and role == "probability"
            and min(numbers) >= 1
            and len(shapes) == len(numbers)
        ):
            return tuple(a + b - 2 for a, b in zip(shapes, numbers, strict=True))
    if prior.family == "Dirichlet":
        return tuple(alpha - 1 for alpha in numbers)
    if prior.family == "Exponential" and parameter.kind == "positive":
        return numbers if role in ("poisson rate", "exponential rate", "weight") else None
    if prior.family == "Normal" and role == "mean" and entries(prior.args[0]) is not None:
        return tuple(1 / deviation / deviation for deviation in numbers) if min(numbers) > 1e-150 else None
    return None


def _paired(steps: dict[str, ClosedStep], network: Network) -> dict[str, ClosedStep]:
    """Tie each mean to its spread, where the two can be set at once."""
    roots = [equation.value for equation in network.equations.values()]
    meanings = value_numbers(*roots)
    uses: dict[str, list[tuple[Part | None, _Pairing | None]]] = defaultdict(list)
    for law in laws(*roots):
        if isinstance(law, e.Distribution) and law.family in ("Normal", "LogNormal", "MultivariateNormal"):
            mean, spread = map(part_of, law.args)
            if mean and mean.name in steps:
                vector = law.family == "MultivariateNormal"
                pairing = (
                    _pairing(mean, spread, network.parameters, meanings, vector=vector) if spread else None
                )
                uses[mean.name].append((spread, pairing))
    for name, found in uses.items():
        pairing = found[0][1]
        if pairing and all(other == pairing for _, other in found) and not steps[name].prior:
            steps[name] = replace(steps[name], spread=pairing[0], axes=pairing[1])
        elif steps[name].role == "vector mean":
            del steps[name]  # Its step would need a sum of precision matrices.
        else:
            for spread, _ in found:
                if spread and spread.name in steps:
                    steps[spread.name] = replace(steps[spread.name], late=True)
    return steps


def _pairing(
    mean: Part,
    spread: Part,
    parameters: Mapping[str, Parameter],
    meanings: Mapping[e.Expr, int],
    *,
    vector: bool,
) -> _Pairing | None:
    """The spread with `ClosedStep.axes`, if the mean's indices decide the spread's."""
    of_mean, of_spread = parameters[mean.name].shape, parameters[spread.name].shape
    unused = {
        axis: (meanings[i.index], i.origin, i.nil, of_mean[axis]) for axis, i in enumerate(mean.indices)
    }
    axes = []
    for size, index in zip(of_spread, spread.indices, strict=False):
        wanted = (meanings[index.index], index.origin, index.nil, size)
        axis = next((axis for axis, key in unused.items() if key == wanted), None)
        if axis is None:
            return None
        axes.append(axis)
        del unused[axis]
    if not vector and len(of_spread) > len(spread.indices):
        if len(of_mean) == len(mean.indices):
            return None
        axes += range(len(mean.indices), len(of_mean))
    return spread.name, tuple(axes)
