"""The recursive network: a checked model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from recnet_dsl.declarations import Parameter, Signature, Variable
from recnet_dsl.expressions import Expr
from recnet_dsl.shifts import Shift
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Edge:
    """`target` reads `source` at the node that `shift` reaches."""

    source: str
    target: str
    shift: Shift
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Equation:
    """A statement that gives `target` a value or a distribution. `span` covers the whole statement."""

    target: str
    value: Expr
    span: Span


@dataclass(frozen=True, slots=True)
class Component:
    """A strongly connected set of states, in an order in which neutral edges point forwards.

    Its inner edges have child shifts (`up`: children first), parent shifts (`down`), or there are none (`flat`).
    """

    states: tuple[str, ...]
    direction: Literal["up", "down", "flat"]


@dataclass(frozen=True, eq=False)
class Network:
    """A model that has passed every rule. Variables defined by edges alone have their default equations."""

    text: str
    file: str
    signature: Signature
    variables: Mapping[str, Variable]
    parameters: Mapping[str, Parameter]
    edges: tuple[Edge, ...]
    equations: Mapping[str, Equation]
    """By variable: every state and output, and each input with a distribution."""
    priors: Mapping[str, Equation]
    """By parameter. A prior reads only parameters and constants."""
    penalties: tuple[Equation, ...]
    """Real scalars, each with the target `penalty`."""
    components: tuple[Component, ...]
    """All states, each component after those that it reads."""
