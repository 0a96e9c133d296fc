"""Whether a model is a neural network, which decides how it is fitted and in which precision."""

import math

from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import laws
from recnet_dsl.network.network import Network
from recnet_dsl.network.types import Real

ACTIVATIONS = ("tanh", "sigmoid", "relu", "softplus")
NARROWEST = 8
"""A linear state with fewer entries is taken for that of a state-space model."""


def has_layers(network: Network) -> bool:
    """Whether it has dropout, a learned vector that passes through an activation, or a wide learned state."""
    roots = [equation.value for equation in (*network.equations.values(), *network.penalties)]
    arguments = {_unnamed(operand) for law in laws(*roots) for operand in law.operands()}
    learned: set[e.Expr] = set()
    for expr in e.walk(*roots):
        if isinstance(expr, e.Dropout):
            return True
        if _is_source(expr, network) or any(operand in learned for operand in expr.operands()):
            learned.add(expr)
            bent = e.calls(expr, "sqdist") or (isinstance(expr, e.Apply) and expr.op in ACTIVATIONS)
            if bent and _entries(expr) > 1 and expr not in arguments and _mixes(expr, network):
                return True
    states = (network.equations[v.name].value for v in network.variables.values() if v.role == "state")
    return any(value in learned and _entries(value) >= NARROWEST for value in states)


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
