"""The work at one new node, as ordinary networks that any back end can run.

A node is made in *phases*, since what reads a draw must wait for it. A phase's network has a structure for
each hypothesis, which holds the nodes of its source. The new node's variables are per structure, and all that
they read of earlier nodes and earlier phases is an input.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import groupby
from typing import Literal

from recnet_dsl.declarations import StructureClass, Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component, Edge, Equation, Network
from recnet_dsl.network.shifts import NEUTRAL, Shift
from recnet_dsl.types import Boolean, Categorical, Integer, Real, VariableType


@dataclass(frozen=True, slots=True)
class Recall:
    """What an input of a phase holds, for the node that `shift` reaches from the new one.

    That is the `value` of the variable `name`, whether there is `no node`, or the `fact` of that name.
    """

    what: Literal["value", "no node", "fact"]
    name: str
    shift: Shift = NEUTRAL


@dataclass(frozen=True, slots=True)
class Phase:
    """A network, with what it takes and what it gives."""

    network: Network
    recalls: Mapping[str, Recall]
    """Its inputs per structure. Its others are variables of the source, under their own names."""
    computed: Mapping[str, str]
    """For each computed variable that is needed later, the output that gives it."""
    drawn: tuple[Variable, ...]
    """The random variables, none of which reads another. Each is an output."""
    sees_source: bool
    """Whether it has a reduction over the source, and so needs its nodes."""


def most(count: str) -> str:
    """The name under which a phase computes the highest value that a count may take, if there is one."""
    return f"most {count}"


def phases(network: Network) -> tuple[Phase, ...]:
    """The phases of a generator, in order. Categorical draws share one, and any other draw has its own."""
    own = {name: variable for name, variable in network.variables.items() if variable.side == "target"}
    reads: dict[str, list[str]] = {name: [] for name in own}
    for edge in network.edges:
        if edge.source in own and edge.target in own and not edge.shift.steps:
            reads[edge.target].append(edge.source)
    waits: dict[str, int] = {}
    for name in TopologicalSorter(reads).static_order():
        waits[name] = max((waits[other] + own[other].random for other in reads[name]), default=0)

    def key(name: str) -> tuple[int, str]:
        return waits[name], name if own[name].random and not isinstance(own[name].type, Categorical) else ""

    return tuple(_Builder(network, list(names)).phase() for _, names in groupby(sorted(waits, key=key), key))


def _trials(law: e.Expr) -> e.Expr | None:
    """The trials of a `Binomial`, which are -1 in the other branches of `law`; or None if it has none."""
    if isinstance(law, e.If):
        then, otherwise = _trials(law.then), _trials(law.otherwise)
        none = e.Constant(-1.0, type=Real(()), span=law.span)
        either = e.If(law.condition, then or none, otherwise or none, type=none.type, span=law.span)
        return either if then or otherwise else None
    if not isinstance(law, e.Distribution):
        return None
    if law.family == "ZeroInflated":
        return _trials(law.args[1])
    return law.args[0] if law.family == "Binomial" else None


class _Builder:
    def __init__(self, network: Network, names: list[str]) -> None:
        self._network, self._names = network, names
        self._variables: dict[str, Variable] = {}
        self._recalls: dict[str, Recall] = {}

    def phase(self) -> Phase:
        network, names = self._network, self._names
        values = e.substituted((network.equations[name].value for name in names), self._as_input)
        equations = {
            name: replace(network.equations[name], value=values[network.equations[name].value])
            for name in names
        }
        later = {edge.source for edge in network.edges if edge.shift.steps or edge.target not in names}
        computed: dict[str, str] = {}
        for name in names:
            variable, span = network.variables[name], equations[name].span
            if variable.random or variable.role == "output":
                self._variables[name] = replace(
                    variable, role="output", attribute=name, hidden=False, per_structure=True, side=None
                )
                computed |= {} if variable.random else {name: name}
                if variable.type == Integer() and (trials := _trials(equations[name].value)):
                    output = computed[most(name)] = most(name)
                    equations[output] = self._output(output, trials)
                continue
            self._variables[name] = Variable(name, "state", variable.type, None, per_structure=True)
            if name in later:
                output = computed[name] = f"new {name}"
                equations[output] = self._output(output, e.Read(name, NEUTRAL, type=variable.type, span=span))
        drawn = tuple(network.variables[name] for name in names if network.variables[name].random)
        parts = e.walk(*(equation.value for equation in equations.values()))
        sees_source = any(isinstance(part, e.Reduce) and part.link.range == "nodes" for part in parts)
        return Phase(self._holding(equations), self._recalls, computed, drawn, sees_source)

    def _output(self, name: str, value: e.Expr) -> Equation:
        assert isinstance(value.type, Real | Integer | Categorical)
        self._variables[name] = Variable(name, "output", value.type, name, per_structure=True)
        return Equation(name, value, value.span)

    def _as_input(self, expr: e.Expr) -> e.Expr | None:
        """The read of an input that takes the place of `expr`, if this phase cannot compute that."""
        if isinstance(expr, e.Fact):
            count = self._input(Recall("fact", expr.name), Integer(), expr)
            return e.Convert(count, type=expr.type, span=expr.span) if expr.type == Boolean() else count
        if isinstance(expr, e.IsNil) and isinstance(read := unnamed(expr.value), e.Read):
            if isinstance(read.type, Categorical) or read.shift.over_nodes:
                return None
            lacking = self._input(Recall("no node", "", read.shift), Integer(), expr)
            return e.Convert(lacking, type=expr.type, span=expr.span)
        if not isinstance(expr, e.Read) or (expr.variable in self._names and not expr.shift.steps):
            return None
        variable = self._network.variables[expr.variable]
        if not expr.shift.over_nodes:
            return self._input(Recall("value", variable.name, expr.shift), variable.type, expr)
        optional = variable.optional or (variable.role == "state" and isinstance(variable.type, Categorical))
        name = variable.name
        self._variables[name] = Variable(name, "input", variable.type, name, optional, many=variable.many)
        return None

    def _input(self, recall: Recall, type: VariableType, expr: e.Expr) -> e.Read:
        name = f"{recall.what} {recall.shift.before(recall.name)}"
        self._recalls[name] = recall
        optional = isinstance(type, Categorical)
        self._variables[name] = Variable(name, "input", type, name, optional, per_structure=True)
        return e.Read(name, NEUTRAL, type=type, span=expr.span)

    def _holding(self, equations: dict[str, Equation]) -> Network:
        """The network of these equations. Its parameters are fixed, so that no code is made for gradients."""
        network, variables = self._network, self._variables
        parts = {name: list(e.walk(equation.value)) for name, equation in equations.items()}
        used = {part.name for own in parts.values() for part in own if isinstance(part, e.Param)}
        parameters = {
            name: replace(parameter, fixed=True, sparse=False, step=None, anchor=None)
            for name, parameter in network.parameters.items()
            if name in used
        }
        edges = (
            Edge(part.variable, name, part.shift, part.span)
            for name, own in parts.items()
            for part in own
            if isinstance(part, e.Read)
        )
        signature = replace(
            network.signature,
            structures=StructureClass("graphs"),
            variables=tuple(variables.values()),
            parameters=tuple(parameters.values()),
            needs_supersource=False,
            generator=None,
        )
        states = (name for name in equations if variables[name].role == "state")
        components = tuple(Component((name,), "flat") for name in states)
        unique = tuple(dict.fromkeys(edges))
        return Network(
            network.text,
            network.file,
            signature,
            variables,
            parameters,
            unique,
            equations,
            {},
            (),
            components,
        )
