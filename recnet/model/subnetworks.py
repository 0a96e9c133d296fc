"""A part of a network that has only inputs and states, and the back end that differentiates it."""

from collections.abc import Iterable
from dataclasses import replace

from recnet._support.cores import usable_cores
from recnet.backend import LayerBackend
from recnet.engine.engine import Engine
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network


def subnetwork(network: Network, states: Iterable[str]) -> Network:
    """The `states`, of which none depends on a hidden variable, and all that they read."""
    names = list(states)
    for name in names:
        names += {edge.source for edge in network.edges if edge.target == name}.difference(names)
    variables = {name: v for name, v in network.variables.items() if name in names}
    computed = {name for name, variable in variables.items() if variable.role != "input"}
    equations = {name: equation for name, equation in network.equations.items() if name in computed}
    starts = {name: equation for name, equation in network.starts.items() if name in computed}
    expressions = e.walk(*(equation.value for equation in (*equations.values(), *starts.values())))
    read = {expr.name for expr in expressions if isinstance(expr, e.Param)}
    read |= {f"{name}.frontier" for name in computed}
    parameters = {name: parameter for name, parameter in network.parameters.items() if name in read}
    return replace(
        network,
        signature=replace(
            network.signature,
            variables=tuple(variables.values()),
            parameters=tuple(parameters.values()),
            conditional=(),
        ),
        variables=variables,
        parameters=parameters,
        edges=tuple(edge for edge in network.edges if edge.target in variables),
        equations=equations,
        starts=starts,
        priors={},
        penalties=(),
        components=tuple(component for component in network.components if component.states[0] in computed),
    )


def layer_backend(engine: Engine, network: Network, dtype: str) -> LayerBackend:
    """The code for a subnetwork, of the engine's own kind. Compiled code takes a build, which is cached."""
    if engine.backend_name == "reference":
        from recnet.reference.layer import ReferenceLayer

        return ReferenceLayer(network, dtype)
    from recnet.compiler.build.derived import load_layer
    from recnet.runtime.layer import CompiledLayer

    return CompiledLayer(load_layer(network, dtype), engine.threads or usable_cores(), engine.share)
