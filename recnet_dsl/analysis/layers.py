"""What decides how a model is fitted: whether it is a neural network, and how smooth its objective is."""

import math

from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.network.types import Real

ACTIVATIONS = ("tanh", "sigmoid", "relu", "softplus", "gelu", "silu", "leaky_relu")
KINKS = ("abs", "relu", "leaky_relu", "min", "max", "lt", "le", "gt", "ge", "Laplace")
"""The operations, functions and distributions whose derivatives jump."""
NARROWEST = 8
"""A linear state with fewer entries is taken for that of a state-space model."""


def has_layers(network: Network) -> bool:
    """Whether it has dropout, or learns attention, a vector in an activation, or a wide state."""
    order, learned = _learned(network)
    # An activation that only keeps a distribution's argument in range, or is part of a density, is no layer.
    of_value: set[e.Expr] = set()
    for expr in order:
        if isinstance(expr, e.Observed | e.Distribution) or of_value.intersection(expr.operands()):
            of_value.add(expr)
    readers = (expr for expr in order if expr in of_value or isinstance(expr, e.Switch))
    arguments = of_value | {_unnamed(part) for expr in readers for part in _arguments(expr)}
    for expr in order:
        if isinstance(expr, e.Dropout) or (isinstance(expr, e.Reduce) and expr.score in learned):
            return True
        bent = e.calls(expr, "sqdist", "layer_norm") or (isinstance(expr, e.Apply) and expr.op in ACTIVATIONS)
        if (
            bent
            and expr in learned
            and _entries(expr) > 1
            and expr not in arguments
            and _mixes(expr, network)
        ):
            return True
    states = (network.equations[v.name].value for v in network.variables.values() if v.role == "state")
    return any(value in learned and _entries(value) >= NARROWEST for value in states)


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
    order = list(e.walk(*(equation.value for equation in (*network.equations.values(), *network.penalties))))
    learned: set[e.Expr] = set()
    for expr in order:
        if _is_source(expr, network) or learned.intersection(expr.operands()):
            learned.add(expr)
    return order, learned


def _arguments(expr: e.Expr) -> list[e.Expr]:
    """The operands of a part of a distribution, through the logarithm that a declared one takes."""
    found = list(map(_unnamed, expr.operands()))
    return found + [part.args[0] for part in found if isinstance(part, e.Apply) and part.op == "log"]


def _is_source(expr: e.Expr, network: Network) -> bool:
    if isinstance(expr, e.Param):
        return not network.parameters[expr.name].fixed
    if isinstance(expr, e.Read) and network.variables[expr.variable].role == "state":
        value = network.equations[expr.variable].value
        return isinstance(expr.type, Real) and any(isinstance(part, e.Param) for part in e.walk(value))
    return False


def _mixes(expr: e.Expr, network: Network) -> bool:
    """Whether it reads the data or a computed state. `sigmoid(p)` only keeps a parameter in its range."""
    reads = (part for part in e.walk(expr) if isinstance(part, e.Read | e.LinkRead))
    return any(not network.variables[read.variable].hidden for read in reads)


def _unnamed(expr: e.Expr) -> e.Expr:
    while isinstance(expr, e.Named):
        expr = expr.value
    return expr


def _entries(expr: e.Expr) -> int:
    if not isinstance(expr.type, Real):
        return 0
    return math.prod(size if isinstance(size, int) else NARROWEST for size in expr.type.shape)
