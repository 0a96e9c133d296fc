"""This module decides whether a model gives equal states to equal substructures."""

from recnet.compiler.tensors.primitives import COSTLY_FUNCTIONS
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network

_UPWARD_FACTS = ("depth", "position", "supersource", "indegree", "degree")


def why_not_shared(network: Network) -> str | None:
    """What makes it wrong to compute equal substructures once, if anything does."""
    states = [name for name, v in network.variables.items() if v.role == "state" and not v.per_structure]
    for name, variable in network.variables.items():
        if variable.hidden:
            return f"`{name}` is hidden, and equal nodes are still different random variables"
    if network.signature.generator:
        return "a generated node depends on those before it"
    if not states:
        return "the model has no state"
    if network.signature.structures.kind == "graphs":
        return "a node on a cycle has no substructure"
    for name, variable in network.variables.items():
        if variable.rounds or variable.many:
            return f"`{name}` {'is a bag' if variable.many else 'has rounds'}"
        if variable.per_link and variable.role == "state":
            return f"`{name}` is per link"
    for name in states:
        for expr in e.walk(network.equations[name].value):
            if isinstance(expr, e.Dropout):
                return f"`{name}` uses dropout"
            if isinstance(expr, e.Fact) and expr.name in _UPWARD_FACTS:
                return f"`{name}` reads `{expr.name}`"
            if isinstance(expr, e.Reduce) and expr.link.range == "nodes":
                return f"`{name}` reads `nodes`"
            if isinstance(expr, e.Read) and network.variables[expr.variable].per_structure:
                return f"`{name}` reads `{expr.variable}`, which is per structure"
    for parameter in network.parameters.values():
        if parameter.per_node:
            return f"`{parameter.name}` is per node"
    for equation in *network.equations.values(), *network.penalties:
        if any(map(_looks_up, e.walk(equation.value))):
            return f"`{equation.target}` reads parents"
    return None


def _looks_up(expr: e.Expr) -> bool:
    if isinstance(expr, e.Read):
        return any(step.to in ("parent", "neighbor") for step in expr.shift.steps)
    return isinstance(expr, e.Reduce | e.Switch) and expr.link.range in ("parents", "neighbors")


def deciding_inputs(network: Network) -> list[str]:
    """The inputs in which substructures must agree.

    A penalty counts, since it can read below its node; and so does a costly function, which is kept as a
    state is. The range `nodes` finds the inputs of a node that repeats another at that other.
    """
    equations = [eq for name, eq in network.equations.items() if network.variables[name].role == "state"]
    everything = list(e.walk(*(equation.value for equation in network.equations.values())))
    costly = (expr for expr in everything if e.calls(expr, *COSTLY_FUNCTIONS))
    pooled = (expr for expr in everything if isinstance(expr, e.Read) and expr.shift.over_nodes)
    expressions = e.walk(*(equation.value for equation in (*equations, *network.penalties)), *costly, *pooled)
    names = dict.fromkeys(expr.variable for expr in expressions if isinstance(expr, e.Read | e.LinkRead))
    return [name for name in names if network.variables[name].role == "input"]
