"""What decides how a model is fitted: whether it is a neural network, and how smooth its objective is."""

import math
from collections.abc import Sequence

from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import laws
from recnet_dsl.network.network import Network
from recnet_dsl.types import Real

ACTIVATIONS = ("tanh", "sigmoid", "relu", "softplus", "gelu", "silu", "leaky_relu")
LINKS = ("sigmoid", "softplus")
"""The activations that may only keep a probability or a rate in its range, and are then no layer."""
ASSEMBLING = ("expm", "stationary", "diag", "transpose", "reshape", "broadcast")
"""The functions that a table of probabilities may be put together with."""
KINKS = ("abs", "relu", "leaky_relu", "min", "max", "lt", "le", "gt", "ge", "Laplace")
"""The operations, functions and distributions whose derivatives jump."""
NARROWEST = 8
"""A linear state with fewer entries is taken for that of a state-space model, and so is one from `expm`."""


def has_layers(network: Network) -> bool:
    """Whether it has dropout, or learns attention, a vector in an activation, or a wide state.

    Beside Gaussian states or latent classes, a wide state is taken for a table or a matrix of the model.
    """
    order, learned = _learned(network)
    direct = {_unnamed(operand) for law in laws(*_roots(network)) for operand in law.operands()}
    links = direct | {expr for expr in _argument_parts(network) if getattr(expr, "op", None) in LINKS}
    for expr in order:
        if isinstance(expr, e.Dropout) or (isinstance(expr, e.Reduce) and expr.score in learned):
            return True
        bent = e.calls(expr, "sqdist", "layer_norm") or (isinstance(expr, e.Apply) and expr.op in ACTIVATIONS)
        if bent and expr in learned and _entries(expr) > 1 and expr not in links and _mixes(expr, network):
            return True
    if any(variable.gaussian or variable.latent_class for variable in network.variables.values()):
        return False
    states = (network.equations[v.name].value for v in network.variables.values() if v.role == "state")
    wide = (value for value in states if value in learned and _entries(value) >= NARROWEST)
    return any(not any(e.calls(part, "expm") for part in _parts([value], network)) for value in wide)


def cuts_gradient(network: Network) -> bool:
    """Whether a learned value passes through `stop_gradient`, `argmin` or `argmax`.

    The gradient is then not that of the objective, and a line search would be misled.
    """
    return any(
        e.calls(expr, "argmin", "argmax") or (isinstance(expr, e.Apply) and expr.op == "stop_gradient")
        for expr in _learned(network)[1]
    )


def has_kinks(network: Network) -> bool:
    """Whether the gradient of the objective may jump."""
    learned = _learned(network)[1] | set(e.walk(*(prior.value for prior in network.priors.values())))
    return any(
        getattr(expr, field, None) in KINKS for expr in learned for field in ("op", "function", "family")
    )


def _learned(network: Network) -> tuple[list[e.Expr], set[e.Expr]]:
    """All expressions, operands first, and those among them that depend on a free parameter."""
    order = list(e.walk(*_roots(network)))
    learned: set[e.Expr] = set()
    for expr in order:
        if _is_source(expr, network) or learned.intersection(expr.operands()):
            learned.add(expr)
    return order, learned


def _roots(network: Network) -> list[e.Expr]:
    return [equation.value for equation in network.computations]


def _argument_parts(network: Network) -> set[e.Expr]:
    """Find the expressions that tables, densities and the arguments of distributions are assembled from.

    The mean of a normal is left out: a bent one is a network's last layer.
    """
    found = [law for law in laws(*_roots(network)) if "Normal" not in getattr(law, "family", "")]
    return _parts(found, network)


def _parts(roots: Sequence[e.Expr], network: Network) -> set[e.Expr]:
    """The expressions that reach `roots` at their own node, through no weights and no activation."""
    found, stack = set(), list(roots)
    while stack:
        if (expr := stack.pop()) in found:
            continue
        found.add(expr)
        if (
            isinstance(expr, e.Read)
            and not expr.shift.steps
            and network.variables[expr.variable].role == "state"
        ):
            stack.append(network.equations[expr.variable].value)
        elif not (
            isinstance(expr, e.Contract | e.Reduce)
            or getattr(expr, "op", None) in ACTIVATIONS
            or (isinstance(expr, e.Call) and expr.function not in ASSEMBLING)
        ):
            stack += expr.operands()
    return found


def _is_source(expr: e.Expr, network: Network) -> bool:
    if isinstance(expr, e.Param):
        return not network.parameters[expr.name].fixed
    if isinstance(expr, e.Read | e.LinkRead) and network.variables[expr.variable].role == "state":
        # In a cycle with rounds, any equation or start may hold the weights.
        cycle = network.rounds_of.get(expr.variable)
        names = cycle.states if cycle else (expr.variable,)
        values = [
            found[n].value for n in names for found in (network.equations, network.starts) if n in found
        ]
        return isinstance(expr.type, Real) and any(isinstance(part, e.Param) for part in e.walk(*values))
    return False


def _mixes(expr: e.Expr, network: Network) -> bool:
    """Whether it reads the data or a computed state. `sigmoid(p)` only keeps a parameter in its range."""
    return any(
        isinstance(part, e.Member)
        or (isinstance(part, e.Read | e.LinkRead) and not network.variables[part.variable].hidden)
        for part in e.walk(expr)
    )


def _unnamed(expr: e.Expr) -> e.Expr:
    while isinstance(expr, e.Named):
        expr = expr.value
    return expr


def _entries(expr: e.Expr) -> int:
    if not isinstance(expr.type, Real):
        return 0
    return math.prod(size if isinstance(size, int) else NARROWEST for size in expr.type.shape)
