"""Which parameters describe the values of a variable so directly that the data can bound or set them."""

from dataclasses import replace
from typing import Any

from recnet_dsl.declarations import Anchor, Role
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import arguments, laws, part_of
from recnet_dsl.network.families import FAMILIES
from recnet_dsl.network.network import Network

_KINDS: dict[Role | None, Any] = {
    "exponential rate": "inverse location",
    "probability": "probability",
    "deviation": "deviation",
    "covariance": "covariance",
}


def find_initialisers(network: Network) -> dict[str, Anchor]:
    """Find each parameter's anchor. One that serves in several ways has the anchor of the first."""
    anchors: dict[str, Anchor] = {}
    for variable in network.variables.values():
        if variable.role != "output" or not variable.random:
            continue
        for law in laws(network.equations[variable.name].value):
            # A Gaussian state can supply all the variance, so a noise of 0 beside it is no collapse.
            if any(isinstance(r, e.Read) and network.variables[r.variable].gaussian for r in e.walk(law)):
                continue
            for role, argument in arguments(law):
                if (kind := _KINDS.get(role)) and (part := part_of(argument)):
                    known = anchors.setdefault(part.name, Anchor(kind, (), len(part.indices)))
                    if known.kind == kind and variable.name not in known.variables:
                        anchors[part.name] = replace(known, variables=(*known.variables, variable.name))
    return anchors | _angles(network) | _of_inputs(network)


def _angles(network: Network) -> dict[str, Anchor]:
    """The real parameters that serve only as whole angles, so that a full turn changes nothing."""
    roots = [eq.value for eq in (*network.computations, *network.priors.values())]
    used, stack, angles = set[e.Expr](), list(roots), set[str]()
    while stack:
        if (expr := stack.pop()) in used:
            continue
        used.add(expr)
        operands = list(expr.operands())
        if isinstance(expr, e.Distribution) and expr.family in FAMILIES:
            for argument, given in zip(FAMILIES[expr.family].arguments, expr.args, strict=True):
                if argument.meaning == "angle" and (part := part_of(given)):
                    angles.add(part.name)
                    operands.remove(given)
                    operands += [index.index for index in part.indices]
        stack += operands
    angles -= {expr.name for expr in used if isinstance(expr, e.Param)} | network.priors.keys()
    return {name: Anchor("angle", ()) for name in angles if network.parameters[name].kind == "real"}


def _of_inputs(network: Network) -> dict[str, Anchor]:
    """The parameters that are the whole distribution of inputs, and serve nothing else."""
    anchors: dict[str, Anchor] = {}
    others = [other.value for other in (*network.starts.values(), *network.penalties)]
    for name, equation in network.equations.items():
        law = equation.value
        while isinstance(law, e.Named):
            law = law.value
        if network.variables[name].role == "input" and isinstance(law, e.Distribution):
            part, kind = part_of(law.args[0]), "logit" if law.logits else "frequency"
            if part and not part.indices:
                known = anchors.get(part.name, Anchor("logit" if law.logits else "frequency", ()))
                if known.kind == kind:
                    anchors[part.name] = replace(known, variables=(*known.variables, name))
                    continue
        others.append(equation.value)
    shared = {expr.name for expr in e.walk(*others) if isinstance(expr, e.Param)}
    return {name: anchor for name, anchor in anchors.items() if name not in shared}
