"""Given its latent classes, a model is an ordinary one. This module writes that model.

Each read of a class becomes a constant that is set at run time. So it costs what a parameter does, and the
runtime can take one joint value of the classes after another through the same code.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from recnet.runtime.manifest import Classes
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation, Network


@dataclass(frozen=True, slots=True)
class Conditioned:
    """A network, taken apart into its latent classes and the rest."""

    network: Network
    """The rest, which has no latent class. Its `Signature.conditional` has the classes and their readers."""
    classes: tuple[Equation, ...] = ()
    """The distribution of each class. It reads the other classes as `network` does."""


def is_class_value(expr: e.Expr) -> bool:
    """Whether an expression is the present value of a latent class."""
    return isinstance(expr, e.Label) and expr.label.alphabet == Classes.ALPHABET


def conditioned(network: Network) -> Conditioned:
    """Condition a network on its latent classes. One that has none stays as it is."""
    names = [name for name, variable in network.variables.items() if variable.latent_class]
    if not names:
        return Conditioned(network)
    values = _substituted((eq.value for eq in network.computations), names)
    equations = {name: replace(eq, value=values[eq.value]) for name, eq in network.equations.items()}
    rest = {name: variable for name, variable in network.variables.items() if name not in names}
    random = (v.name for v in rest.values() if v.hidden and (v.random or v.frontier.kind not in _SETTLED))
    uncertain = descendants(network, random)
    variables = {name: replace(v, hidden=v.hidden and name in uncertain) for name, v in rest.items()}
    readers = descendants(network, names)
    conditional = tuple(name for name in network.variables if name in readers)
    given = replace(
        network,
        signature=replace(network.signature, variables=tuple(variables.values()), conditional=conditional),
        variables=variables,
        edges=tuple(edge for edge in network.edges if edge.source in rest and edge.target in rest),
        equations={name: equation for name, equation in equations.items() if name in rest},
        starts={name: replace(start, value=values[start.value]) for name, start in network.starts.items()},
        penalties=tuple(replace(penalty, value=values[penalty.value]) for penalty in network.penalties),
        components=tuple(component for component in network.components if component.states[0] in rest),
    )
    return Conditioned(given, tuple(equations[name] for name in names))


_SETTLED = ("default", "constant")
"""The frontiers that are no draw."""


def descendants(network: Network, names: Iterable[str]) -> set[str]:
    """These variables, and all that depend on them."""
    found, before = set(names), 0
    while len(found) > before:
        before = len(found)
        found.update([edge.target for edge in network.edges if edge.source in found])
    return found


def _substituted(roots: Iterable[e.Expr], classes: list[str]) -> Mapping[e.Expr, e.Expr]:
    """Each expression under `roots`, with labels in place of its reads of `classes`."""

    def label(expr: e.Expr) -> e.Expr | None:
        if isinstance(expr, e.Read) and expr.variable in classes:
            return e.Label(Classes.label(expr.variable), type=expr.type, span=expr.span)
        return None

    return e.substituted(roots, label)
