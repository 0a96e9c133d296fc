"""Which parameters describe the values of a variable so directly that the data can start them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from recnet_dsl import expressions as e
from recnet_dsl.arguments import Part, arguments, laws, part_of
from recnet_dsl.declarations import Anchor, Role
from recnet_dsl.network import Network

_KINDS: dict[Role | None, Any] = {
    "mean": "location",
    "vector mean": "location",
    "poisson rate": "location",
    "exponential rate": "inverse location",
    "probability": "probability",
    "deviation": "deviation",
    "covariance": "covariance",
}


def find_anchors(network: Network) -> dict[str, Anchor]:
    """By parameter. One that serves in several ways has the anchor of the first."""
    selectors = _selectors(network)
    anchors: dict[str, Anchor] = {}
    for variable in network.variables.values():
        if variable.role != "output" or not variable.random:
            continue
        for law in laws(network.equations[variable.name].value):
            for kind, part, terms, beside_data in _anchored(law):
                indices = tuple(selectors.get(index.index) for index in part.indices)
                known = anchors.setdefault(
                    part.name, Anchor(kind, (variable.name,), indices, terms, beside_data)
                )
                if known.kind == kind and variable.name not in known.variables:
                    anchors[part.name] = replace(known, variables=(*known.variables, variable.name))
    return anchors | _of_inputs(network)


def _anchored(law: e.Distribution | e.Switch) -> Iterator[tuple[Any, Part, int, bool]]:
    for role, argument in arguments(law):
        kind = _KINDS.get(role)
        while isinstance(argument, e.Named | e.Convert):
            argument = argument.value
        if kind == "location" and isinstance(argument, e.Apply) and argument.op == "exp":
            kind, argument = "log location", argument.args[0]
        terms = _terms(argument) if kind in ("location", "log location") else [argument]
        parts = [part for term in terms if kind and (part := part_of(term))]
        unlearned = (not any(isinstance(expr, e.Param) for expr in e.walk(term)) for term in terms)
        beside_data = bool(parts) and any(unlearned)
        yield from ((kind, part, len(parts), beside_data) for part in parts)


def _terms(total: e.Expr) -> list[e.Expr]:
    """The distinct expressions that `total` adds up."""
    terms, stack, seen = [], [total], set()
    while stack:
        if (expr := stack.pop()) in seen:
            continue
        seen.add(expr)
        if isinstance(expr, e.Named | e.Convert) or (isinstance(expr, e.Apply) and expr.op == "add"):
            stack += reversed(expr.operands())
        else:
            terms.append(expr)
    return terms


def _selectors(network: Network) -> Mapping[e.Expr, str]:
    """For each expression that reads a hidden variable, the first such."""
    found: dict[e.Expr, str] = {}
    for expr in e.walk(*(equation.value for equation in network.equations.values())):
        if isinstance(expr, e.Read) and network.variables[expr.variable].hidden:
            found[expr] = expr.variable
        elif name := next((found[part] for part in expr.operands() if part in found), None):
            found[expr] = name
    return found


def _of_inputs(network: Network) -> dict[str, Anchor]:
    """The parameters that are the whole distribution of inputs, and serve nothing else."""
    anchors: dict[str, Anchor] = {}
    others = [penalty.value for penalty in network.penalties]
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
