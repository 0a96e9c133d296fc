"""Teacher forcing: where a generator's target is known, what it reads of earlier nodes comes from the data.

So each output that is read gets an input from the same attribute, and an ordinary network is left. Its
attributes are named as pairs name them, and those in brackets are facts of the target's shape.
"""

from dataclasses import replace
from types import MappingProxyType

from recnet_dsl.declarations import Variable, known
from recnet_dsl.network import expressions as e
from recnet_dsl.network.first_steps import constant_law
from recnet_dsl.network.network import Edge, Network
from recnet_dsl.network.shifts import NEUTRAL
from recnet_dsl.types import Boolean, Categorical, Integer, Random

DEPTH = Variable("(depth)", "input", Integer(), "(depth)", side="target")
"""The fact `depth` of a target. The pair as a whole has no depths if its source has a cycle."""
IN_TARGET = Variable("(in target)", "input", Categorical(2), "target.(in target)")
"""1 at the nodes of the target, and 0 at those of the source."""


def teacher_forced(network: Network) -> Network:
    """The network of a generator, with no edge out of an output."""
    variables = dict(network.variables)

    def from_data(expr: e.Expr) -> e.Expr | None:
        if isinstance(expr, e.Read) and (output := variables[expr.variable]).role == "output":
            name, attribute = known(output.name), f"({output.name})" if output.of_shape else output.attribute
            variables[name] = Variable(name, "input", output.type, attribute, side="target")
            return replace(expr, variable=name)
        if isinstance(expr, e.Fact) and expr.name == "depth":
            variables[DEPTH.name] = DEPTH
            return e.Read(DEPTH.name, NEUTRAL, type=expr.type, span=expr.span)
        return None

    own = [eq for eq in network.equations.values() if variables[eq.target].side == "target"]
    values = e.substituted((eq.value for eq in (*own, *network.penalties)), from_data)
    equations = {**network.equations, **{eq.target: replace(eq, value=values[eq.value]) for eq in own}}
    edges = [
        replace(edge, source=known(edge.source)) if variables[edge.source].role == "output" else edge
        for edge in network.edges
    ]
    for output in [variable for variable in variables.values() if variable.of_shape]:
        variables[output.name] = replace(output, attribute=f"({output.name})")
    # Inference runs over all the nodes of a pair. At those of the source, it is to find nothing.
    generator = network.signature.generator
    if generator and generator.sources and any(variable.hidden for variable in variables.values()):
        variables[IN_TARGET.name] = IN_TARGET
        for variable in (v for v in variables.values() if v.hidden or v.random):
            equation = equations[variable.name]
            equations[variable.name] = replace(equation, value=_in_target(variable, equation.value))
    for variable in variables.values() if generator and generator.sources else ():
        if variable.side and variable.attribute is not None:
            variables[variable.name] = replace(variable, attribute=f"{variable.side}.{variable.attribute}")
    edges += [
        Edge(expr.variable, name, NEUTRAL, expr.span)
        for name, equation in equations.items()
        for expr in {x.variable: x for x in e.walk(equation.value) if isinstance(x, e.Read)}.values()
        if expr.variable in (DEPTH.name, IN_TARGET.name)
    ]
    return replace(
        network,
        signature=replace(network.signature, variables=tuple(variables.values())),
        variables=MappingProxyType(variables),
        edges=tuple(edges),
        equations=MappingProxyType(equations),
        penalties=tuple(replace(penalty, value=values[penalty.value]) for penalty in network.penalties),
    )


def _in_target(variable: Variable, value: e.Expr) -> e.Expr:
    """`value` at the nodes of the target, and something that reads nothing at the others."""
    span = value.span
    flag = e.Read(IN_TARGET.name, NEUTRAL, type=IN_TARGET.type, span=span)
    condition = e.Apply("eq", (flag, e.Constant(1, type=flag.type, span=span)), type=Boolean(), span=span)
    random = isinstance(value.type, Random)
    other = constant_law(variable, value) if random else e.Constant(0, type=value.type, span=span)
    return e.If(condition, value, other, type=value.type, span=span)
