"""What each axis of a parameter runs over, which a checked model keeps only as a size."""

from dataclasses import dataclass
from typing import Literal

from recnet_dsl._host.recursion import deep_recursion
from recnet_dsl.declarations import Parameter
from recnet_dsl.diagnostics.report import Report
from recnet_dsl.network.expansion import expand
from recnet_dsl.network.network import Network
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_statements
from recnet_dsl.types import Categorical, Open


@dataclass(frozen=True, slots=True)
class AxisName:
    """An axis runs over a variable's values, those and nil, the positions, the nodes, or plain numbers."""

    kind: Literal["values", "values and nil", "position", "node", "plain"] = "plain"
    variable: str = ""


def axis_names(network: Network) -> dict[str, tuple[AxisName, ...]]:
    """The axes of each parameter, as its declaration names them, or as a default equation would."""
    text = expand(network)
    with deep_recursion():
        statements = parse_statements(text, Report(text, network.file))
    declared = {
        name.text: tuple(_named(network, axis) for axis in statement.type.items)
        for statement in statements
        if isinstance(statement, syntax.Param)
        for name in statement.names
    }
    return {
        name: (AxisName("node"),) * parameter.per_node + declared[name]
        if name in declared
        else _of_frontier(network, parameter)
        for name, parameter in network.parameters.items()
    }


def _named(network: Network, axis: syntax.Node) -> AxisName:
    assert isinstance(axis, syntax.Axis)
    if not isinstance(axis.size, syntax.Name):
        return AxisName()
    if (name := axis.size.text) in network.variables:
        return AxisName("values and nil" if axis.nil else "values", name)
    return AxisName(
        "position" if name == "position" and name not in dict(network.signature.constants) else "plain"
    )


def _of_frontier(network: Network, parameter: Parameter) -> tuple[AxisName, ...]:
    state = network.variables[parameter.name.removesuffix(".frontier")]
    axes = [
        AxisName("values", size.alphabet) if isinstance(size, Open) else AxisName()
        for size in parameter.shape
    ]
    if isinstance(state.type, Categorical):
        axes[-1] = AxisName("values", state.name)
    if state.frontier.kind == "per position":
        axes[0] = AxisName("position")
    return tuple(axes)
