"""A model's predictions as states of a network in which a gate scales what each node puts in.

With every gate at 1, the states are the predictions. Their derivatives in the gates give the attributions.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from recnet.model.subnetworks import subnetwork
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component, Edge, Equation, Network
from recnet_dsl.network.shifts import Shift, Step
from recnet_dsl.types import Boolean, Categorical, Random, Real

GATE = "(gate)"
"""The name of the input that holds each node's gate. No model can spell it."""
_MEAN_FIRST = ("Normal", "MultivariateNormal", "Cauchy", "Laplace", "VonMises", "Poisson", "NegativeBinomial")
"""For these families, `predict` gives the first argument."""


@dataclass(frozen=True, slots=True)
class Gated:
    """A network of inputs and states, which has a real state for each output."""

    network: Network
    computed: tuple[str, ...]
    """The model's states that no gate reaches. They are computed once, and are inputs here."""


def gated(network: Network, outputs: list[Variable]) -> Gated:
    """Gate the terms of the readout if the outputs have one, and else the inputs of the nodes."""
    values = {y.name: _prediction(y, network.equations[y.name].value) for y in outputs}
    states = {
        y.name: Variable(y.name, "state", _real(values[y.name]), None, per_structure=y.per_structure)
        for y in outputs
    }
    network = replace(
        network,
        variables={GATE: Variable(GATE, "input", Real(), GATE), **network.variables, **states},
        equations={
            **network.equations,
            **{y: replace(network.equations[y], value=values[y]) for y in values},
        },
        components=(*network.components, *(Component((name,), "flat") for name in states)),
    )
    head = _head(network, list(states))
    if head is None:
        network = _rewritten(
            network, [*network.equations], lambda expr: _gated_input(expr, network.variables)
        )
        return Gated(subnetwork(network, states), ())
    edges = tuple(edge for edge in network.edges if edge.target in head)
    read = (network.variables[edge.source] for edge in edges if edge.source not in head)
    inputs = {
        v.name: Variable(v.name, "input", v.type, v.name, optional=isinstance(v.type, Categorical))
        for v in read
        if v.role == "state"
    }
    network = replace(network, variables={**network.variables, **inputs}, edges=edges)
    return Gated(subnetwork(_rewritten(network, head, _gated_readout), states), tuple(inputs))


def _head(network: Network, outputs: list[str]) -> list[str] | None:
    """The outputs and the states per structure that they read, if those only pool what the nodes give."""
    head = list(outputs)
    for name in head:
        sources = (edge.source for edge in network.edges if edge.target == name)
        head += [s for s in dict.fromkeys(sources) if network.variables[s].per_structure and s not in head]
    iterated = {name for component in network.components if component.rounds for name in component.states}
    if any(name in iterated or not network.variables[name].per_structure for name in head):
        return None
    return head


def _gated_readout(expr: e.Expr) -> tuple[e.Expr, Shift] | None:
    if not (isinstance(expr, e.Reduce) and expr.link.range == "nodes" and isinstance(expr.type, Real)):
        return None
    shift = Shift((Step("node", expr.link),))
    return replace(expr, body=_through_gate(expr.body, shift)), shift


def _gated_input(expr: e.Expr, variables: Mapping[str, Variable]) -> tuple[e.Expr, Shift] | None:
    """Gate the first real value that an input of a node gives: itself, its row of a table, or its one-hot."""
    match expr:
        case e.Index(index=e.Read() as read) | e.OneHot(value=e.Read() as read):
            pass
        case e.Reduce(bag=e.Read() as read):
            pass
        case e.Convert(value=e.Read() as read) if not isinstance(read.type, Real):
            pass
        case e.Read() as read:
            pass
        case _:
            return None
    if variables[read.variable].role != "input" or not isinstance(expr.type, Real):
        return None
    return _through_gate(expr, read.shift), read.shift


def _through_gate(expr: e.Expr, shift: Shift) -> e.Expr:
    return _apply("mul", expr, e.Read(GATE, shift, type=Real(), span=expr.span))


def _rewritten(
    network: Network, names: Iterable[str], gate: Callable[[e.Expr], tuple[e.Expr, Shift] | None]
) -> Network:
    """Replace each expression for which `gate` has another, in the equations and starts of `names`."""
    new: dict[e.Expr, e.Expr] = {}
    shifts: dict[e.Expr, Shift] = {}
    edges = list(network.edges)

    def rewrite(equation: Equation, *, start: bool = False) -> Equation:
        for expr in e.walk(equation.value):
            if expr not in new:
                # Whether an input is absent does not depend on its gate.
                is_test = isinstance(expr, e.IsNil) and isinstance(expr.value, e.Read)
                new[expr] = expr if is_test else _with_operands(expr, new)
                if found := gate(new[expr]):
                    new[expr], shifts[expr] = found
            if expr in shifts:
                edges.append(Edge(GATE, equation.target, shifts[expr], expr.span, start))
        return replace(equation, value=new[equation.value])

    equations = {name: rewrite(network.equations[name]) for name in names}
    starts = {name: rewrite(own, start=True) for name, own in network.starts.items() if name in equations}
    return replace(network, equations=equations, starts=starts, edges=tuple(dict.fromkeys(edges)))


def _with_operands(expr: e.Expr, new: Mapping[e.Expr, e.Expr]) -> e.Expr:
    if all(new[operand] is operand for operand in expr.operands()):
        return expr
    changes: dict[str, Any] = {}
    for name in (field.name for field in fields(expr)):
        if isinstance(value := getattr(expr, name), e.Expr):
            changes[name] = new[value]
        elif isinstance(value, tuple) and value and isinstance(value[0], e.Expr):
            changes[name] = tuple(new[operand] for operand in value)
    return replace(expr, **changes)


def _prediction(output: Variable, value: e.Expr) -> e.Expr:
    """What `predict` gives for a number, and the probabilities of a categorical's codes."""
    mean = _mean(value)
    if output.per_structure:
        return mean
    here = e.Fact("supersource", type=Boolean(), span=value.span)
    return e.If(here, mean, _filled(_constant(0, mean), _real(mean)), type=mean.type, span=value.span)


def _mean(expr: e.Expr) -> e.Expr:
    if not isinstance(expr.type, Random):
        return expr
    over = expr.type.over
    kind = Real((over.size,)) if isinstance(over, Categorical) else over if isinstance(over, Real) else Real()
    if isinstance(expr, e.Named):
        return _mean(expr.value)
    if isinstance(expr, e.If):
        return replace(expr, then=_mean(expr.then), otherwise=_mean(expr.otherwise), type=kind)
    assert isinstance(expr, e.Distribution)
    mean = _mean_of_family(expr, kind)
    if expr.family == "Bernoulli" and isinstance(over, Categorical):
        return e.Concat((_apply("sub", _constant(1, mean), mean), mean), type=kind, span=expr.span)
    return _filled(mean, kind)


def _mean_of_family(expr: e.Distribution, kind: Real) -> e.Expr:
    first, last, one = expr.args[0], expr.args[-1], _constant(1, expr)
    if expr.family == "ZeroInflated":
        zero = _apply("sigmoid", first) if expr.logits else first
        return _apply("mul", _apply("sub", one, zero), _mean(last))
    if expr.family == "Categorical":
        return e.Call("softmax", (last,), type=kind, span=expr.span) if expr.logits else last
    match expr.family:
        case "Bernoulli":
            return _apply("sigmoid", last) if expr.logits else last
        case "Binomial":
            return _apply("mul", first, _apply("sigmoid", last) if expr.logits else last)
        case "StudentT":
            return expr.args[1]
        case "Exponential":
            return _apply("div", one, first)
        case "Gamma":
            return _apply("div", first, last)
        case "LogNormal":
            half = _apply("mul", _constant(0.5, expr), _apply("mul", last, last))
            return _apply("exp", _apply("add", first, half))
        case "Weibull":
            order = _apply("add", one, _apply("div", one, first))
            return _apply("mul", last, _apply("exp", _apply("lgamma", order)))
        case "Beta":
            return _apply("div", first, _apply("add", first, last))
    assert expr.family in _MEAN_FIRST, f"the mean of {expr.family} is not written here"
    return first


def _apply(op: str, *args: e.Expr) -> e.Expr:
    widest = max(args, key=lambda arg: len(_real(arg).shape))
    return e.Apply(op, args, type=widest.type, span=args[0].span)


def _constant(value: float, beside: e.Expr) -> e.Expr:
    return e.Constant(float(value), type=Real(), span=beside.span)


def _filled(expr: e.Expr, kind: Real) -> e.Expr:
    return expr if expr.type == kind else e.Convert(expr, type=kind, span=expr.span)


def _real(expr: e.Expr) -> Real:
    assert isinstance(expr.type, Real)
    return expr.type
