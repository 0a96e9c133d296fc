"""The network that a back end computes for a model whose outputs are `given first n`."""

from dataclasses import replace
from types import MappingProxyType

from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.families import FAMILIES
from recnet_dsl.network.network import Network
from recnet_dsl.types import Boolean, Categorical, Integer, Real


def sparing_first_steps(network: Network) -> Network:
    """The network, with a constant distribution in the place of an output's own at the steps that are given.

    No result shows that distribution. It keeps the arguments from being computed from lags that do not exist,
    as a deviation of `sqrt(lag)` would be, and refused.
    """
    equations = dict(network.equations)
    for name, output in network.variables.items():
        if output.given and not output.declared:
            law = equations[name].value
            height = e.Fact("height", type=Integer(), span=law.span)
            count = e.Constant(output.given, type=Integer(), span=law.span)
            early = e.Apply("lt", (height, count), type=Boolean(), span=law.span)
            choice = e.If(early, constant_law(output, law), law, type=law.type, span=law.span)
            equations[name] = replace(equations[name], value=choice)
    if not any(output.given for output in network.variables.values()):
        return network
    return replace(network, equations=MappingProxyType(equations))


def constant_law(output: Variable, law: e.Expr) -> e.Expr:
    """A distribution that reads nothing, to stand in for `law` where the variable has no meaning."""
    one, span = e.Constant(1.0, type=Real(), span=law.span), law.span
    if isinstance(output.type, Categorical):
        logits = e.Convert(one, type=Real((output.type.size,)), span=span)
        return e.Distribution("Categorical", (logits,), logits=True, type=law.type, span=span)
    # Hidden states mix angles as directions, but only if every branch is of angles.
    is_angle = any(isinstance(part, e.Distribution) and part.family == "VonMises" for part in e.walk(law))
    family = "Poisson" if isinstance(output.type, Integer) else "VonMises" if is_angle else "Normal"
    return e.Distribution(family, (one,) * len(FAMILIES[family].arguments), type=law.type, span=span)
