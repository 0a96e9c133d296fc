"""Where an autoregressive input needs a value."""

from collections.abc import Collection
from dataclasses import replace

from recnet_dsl.declarations import Variable
from recnet_dsl.network.network import Network


def with_histories(network: Network, never_nil: Collection[str]) -> dict[str, Variable]:
    """The variables, with each autoregressive input given its paths.

    An output may be absent, so its history is optional, unless the checks took it to be `never_nil`.
    """
    variables = dict(network.variables)
    # No child shift reaches the supersource, so an output that exists only there is nobody's history.
    generated = {v.attribute for v in variables.values() if v.role == "output" and not v.by_structure}
    for name, variable in variables.items():
        if variable.role == "input" and not variable.per_link and variable.attribute in generated:
            paths = dict.fromkeys(
                tuple(step.position if isinstance(step.position, int) else 0 for step in edge.shift.steps)
                for edge in network.edges
                if edge.source == name
            )
            optional = variable.optional or not (variable.hidden or name in never_nil)
            variables[name] = replace(variable, history=tuple(paths), optional=optional)
    return variables
