"""Outputs whose equations differ only in their parameters and constants are lowered once, in a loop.

Each such group becomes one output of a *rolled* network. Its data, results and parameters stand for those of
the member that the loop is at, and `Slots` finds them by their numbers.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from recnet.compiler.ir.terms import Axis
from recnet_dsl.declarations import Parameter, Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation, Network
from recnet_dsl.network.shifts import Link

GROUP_AXIS = "like output"
_FEWEST_MEMBERS = 3
# Each constant that differs takes a table, so long literals that differ are better left apart.
_MOST_CONSTANTS = 16


@dataclass(frozen=True, eq=False)
class PerMember(e.Expr):
    """A constant that has one of `values` for each member of a group."""

    axis: Axis
    values: tuple[float, ...]


@dataclass(eq=False)
class Group:
    """A group of like outputs, which is the output `name` of the rolled network.

    Its loop runs over `axis`, and binds `link` as a sum does.
    """

    name: str
    members: Sequence[Equation]
    axis: Axis
    link: Link
    parameters: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each parameter of the rolled network that stands for several, their names."""
    varying: list[e.Expr] = field(default_factory=list)
    """The leaves of the group's equation that differ from member to member."""
    lines: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For a line of the first member's equation, the line that matches it in each member's."""


def rolled(network: Network) -> tuple[Network, list[Group]]:
    """The network with one output for each group of like outputs, in the place of its first member."""
    outputs = [network.equations[name] for name, v in network.variables.items() if v.role == "output"]
    uses = Counter(expr for output in outputs for expr in e.walk(output.value))
    own = {output.target: _own_parts(output.value, uses) for output in outputs}
    alike: dict[Hashable, list[Equation]] = {}
    for output in outputs:
        variable = replace(network.variables[output.target], name="", attribute="")
        alike.setdefault((variable, _outline(own[output.target], output.value, network)), []).append(output)

    groups: list[Group] = []
    variables = dict(network.variables)
    equations, parameters = dict(network.equations), dict(network.parameters)
    for members in alike.values():
        columns = list(zip(*(own[member.target] for member in members), strict=True))
        constants = sum(isinstance(parts[0], e.Constant) and _differ(parts) for parts in columns)
        if len(members) < _FEWEST_MEMBERS or not columns or constants > _MOST_CONSTANTS:
            continue
        first, name = members[0], f"{members[0].target} to {members[-1].target}"
        group = Group(
            name, members, Axis(GROUP_AXIS, len(members)), Link("output", "positions", -2 - len(groups))
        )
        equations[name] = replace(first, target=name, value=_template(group, columns))
        parameters |= _stand_ins(group, network)
        variables = dict(_with_group(variables, group))
        groups.append(group)
    kept = {name: equation for name, equation in equations.items() if name in variables}
    return replace(network, variables=variables, equations=kept, parameters=parameters), groups


def _own_parts(root: e.Expr, uses: Counter[e.Expr]) -> list[e.Expr]:
    """The expressions that no other output has, operands first."""
    return [expr for expr in e.walk(root) if uses[expr] == 1]


def _outline(parts: list[e.Expr], root: e.Expr, network: Network) -> Hashable:
    """All that an equation says, but for the names of its parameters and the values of its constants."""
    numbers = {expr: number for number, expr in enumerate(parts)}

    def outline(value: object) -> Hashable:
        if isinstance(value, tuple):
            return tuple(map(outline, value))
        return ("part", numbers[value]) if isinstance(value, e.Expr) and value in numbers else value

    def of(expr: e.Expr) -> Hashable:
        match expr:
            case e.Param(name) if not (parameter := network.parameters[name]).sparse:
                return parameter.kind, parameter.fixed
            case e.Constant() | e.Observed():
                return None
            case e.Named(_, value):
                return outline(value)
            case e.Dropout():
                return expr  # Each has masks of its own.
        names: tuple[str, ...] = expr.__match_args__
        return tuple(outline(getattr(expr, name)) for name in names)

    return outline(root), *((type(expr), expr.type, of(expr)) for expr in parts)


def _differ(parts: Sequence[Any]) -> bool:
    """Whether the members' constants or parameters, at one point in their equations, are not all the same."""
    return len({repr(part.value) if isinstance(part, e.Constant) else part.name for part in parts}) > 1


def _template(group: Group, columns: list[tuple[Any, ...]]) -> e.Expr:
    made: dict[e.Expr, e.Expr] = {}

    def rebuilt(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(rebuilt, value))
        return made.get(value, value) if isinstance(value, e.Expr) else value

    for parts in columns:
        first = parts[0]
        group.lines.setdefault(first.span.line, tuple(part.span.line for part in parts))
        if isinstance(first, e.Observed):
            made[first] = replace(first, variable=group.name)
        elif isinstance(first, e.Param) and _differ(parts):
            names = tuple(part.name for part in parts)
            name = f"{' or '.join(names)} of {group.name}"
            made[first], group.parameters[name] = replace(first, name=name), names
        elif isinstance(first, e.Constant) and _differ(parts):
            values = tuple(part.value for part in parts)
            made[first] = PerMember(group.axis, values, type=first.type, span=first.span)
        else:
            made[first] = replace(first, **{f.name: rebuilt(getattr(first, f.name)) for f in fields(first)})
            continue
        group.varying.append(made[first])
    group.lines.setdefault(group.members[0].span.line, tuple(member.span.line for member in group.members))
    return made[columns[-1][0]]


def _stand_ins(group: Group, network: Network) -> dict[str, Parameter]:
    return {name: replace(network.parameters[each[0]], name=name) for name, each in group.parameters.items()}


def _with_group(variables: dict[str, Variable], group: Group) -> Iterator[tuple[str, Variable]]:
    members = {member.target for member in group.members}
    for name, variable in variables.items():
        if name == group.members[0].target:
            yield group.name, replace(variable, name=group.name)
        elif name not in members:
            yield name, variable
