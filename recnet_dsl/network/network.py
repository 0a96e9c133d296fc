"""The recursive network: a checked model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from recnet_dsl._host.display import Displayed
from recnet_dsl.declarations import Parameter, Rounds, Signature, Variable
from recnet_dsl.diagnostics import Diagnostic
from recnet_dsl.network.classification import Classification, classify
from recnet_dsl.network.expressions import Expr
from recnet_dsl.network.shifts import Link, Shift
from recnet_dsl.span import Span

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, slots=True)
class Edge:
    """`target` reads `source` at the node that `shift` reaches.

    A value per link is read through the neutral shift, or at the far end through the step along its link.
    """

    source: str
    target: str
    shift: Shift
    span: Span = field(compare=False)
    start: bool = False
    """Whether it is the start of `target` that reads it, and not the equation."""


@dataclass(frozen=True, slots=True)
class Equation:
    """A statement that gives `target` a value or a distribution. `span` covers the whole statement."""

    target: str
    value: Expr
    span: Span
    link: Link | None = None
    """The `k` of `m[k] = ...`, over `neighbors`: a state per link is computed at each link end of a node."""


@dataclass(frozen=True, slots=True)
class Component:
    """A strongly connected set of states, in an order in which neutral edges point forwards.

    Its inner edges have child shifts (`up`: children first), parent shifts (`down`), or there are none
    (`flat`). A state per structure, or per link, is a `flat` component of its own.

    A cycle through iterated states, or such a state alone, is one `flat` component with `rounds`. Each round
    computes the plain states from the iterated ones, and then the next values of all iterated states at once.
    After the last round the plain states are computed once more, with `round` as it was.
    """

    states: tuple[str, ...]
    direction: Literal["up", "down", "flat"]
    rounds: Rounds | None = None
    parts: tuple[Component, ...] = ()
    """The steps of one round: the components of the plain states in order, and then each iterated state."""


@dataclass(frozen=True, eq=False, repr=False)
class Network(Displayed):
    """A model that has passed every rule. Variables defined by edges alone have their default equations."""

    text: str
    file: str
    signature: Signature
    variables: Mapping[str, Variable]
    parameters: Mapping[str, Parameter]
    edges: tuple[Edge, ...]
    """The edges in the order of the text. A read under `positions` gives one per position, with no link."""
    equations: Mapping[str, Equation]
    """The equation of each state, each output and each input with a distribution, by variable name."""
    priors: Mapping[str, Equation]
    """The priors, by parameter name. A prior reads only parameters and constants."""
    penalties: tuple[Equation, ...]
    """The penalties, each a Real scalar with the target `penalty`."""
    components: tuple[Component, ...]
    """The components that hold all the states, each after those that it reads."""
    warnings: tuple[Diagnostic, ...] = ()
    overrides: tuple[tuple[str, float], ...] = ()
    """The constants that the caller set."""
    rewrites: tuple[tuple[Span, str], ...] = ()
    """The changes to `text` that `expand` makes."""
    starts: Mapping[str, Equation] = field(default_factory=lambda: MappingProxyType({}))
    """The value of each iterated state before its first round. It reads no state of its own cycle."""
    forced: Network | None = None
    """For a generator, the network in which the target is known, and its outputs are read from the data."""

    @property
    def on_data(self) -> Network:
        """The network that is fitted and scored. No edge leaves an output of that one."""
        return self.forced or self

    @property
    def computations(self) -> tuple[Equation, ...]:
        """All that is computed from the data: the equations, the starts and the penalties."""
        return (*self.equations.values(), *self.starts.values(), *self.penalties)

    @cached_property
    def rounds_of(self) -> Mapping[str, Component]:
        """The component of each state that is computed in rounds, whether it is iterated or plain."""
        return {name: part for part in self.components if part.rounds for name in part.states}

    @cached_property
    def classification(self) -> Classification:
        """The kind of model that this is."""
        return classify(self)

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """A new graph of the variables, each with its `role`. Each edge has its `shift` as text."""
        import networkx as nx

        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(name=self.signature.name)
        for name, variable in self.variables.items():
            graph.add_node(name, role=variable.role, hidden=variable.hidden)
        for edge in self.edges:
            graph.add_edge(edge.source, edge.target, shift=str(edge.shift))
        return graph

    def __repr__(self) -> str:
        return f"<Network {self.signature.name}: {len(self.variables)} variables, {len(self.edges)} edges>"

    def __reduce__(self) -> tuple[Callable[[str], Network], tuple[str]]:
        # The text is smaller than the expressions, and is no deeper than `pickle` can go.
        from recnet_dsl import parse

        return partial(parse, constants=dict(self.overrides), file=self.file), (self.text,)
