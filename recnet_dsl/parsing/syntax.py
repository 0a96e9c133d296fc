"""The syntax tree: a model as it is written, before any name is looked up."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from recnet_dsl.span import Span


@dataclass(eq=False, slots=True)
class Node:
    """The base of all syntax. `parts` are the nodes directly inside it, and `depth` how deeply they nest."""

    span: Span = field(init=False, repr=False)
    parts: tuple[Node, ...] = field(init=False, repr=False)
    depth: int = field(init=False, repr=False)


@dataclass(eq=False, slots=True)
class Name(Node):
    text: str


@dataclass(eq=False, slots=True)
class Number(Node):
    text: str


@dataclass(eq=False, slots=True)
class String(Node):
    text: str


@dataclass(eq=False, slots=True)
class Nil(Node):
    pass


Label = Name | Number | String


@dataclass(eq=False, slots=True)
class Step(Node):
    """One shift. `position` is the text after the `q`, and `link` the `k` of `q[k]`. `1` is `neutral`."""

    position: str = ""
    link: Node | None = None
    exponent: Node | None = None
    neutral: bool = False
    word: str = ""
    """`elder` or `previous`, if it is one of those."""


@dataclass(eq=False, slots=True)
class Path(Node):
    steps: tuple[Step, ...]


@dataclass(eq=False, slots=True)
class Shifted(Node):
    path: Path
    name: Name


@dataclass(eq=False, slots=True)
class Group(Node):
    inner: Node


@dataclass(eq=False, slots=True)
class Unary(Node):
    op: str
    operand: Node


@dataclass(eq=False, slots=True)
class Binary(Node):
    op: str
    left: Node
    right: Node
    op_span: Span


@dataclass(eq=False, slots=True)
class Conditional(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass(eq=False, slots=True)
class Slice(Node):
    start: Node | None
    stop: Node | None


@dataclass(eq=False, slots=True)
class Index(Node):
    array: Node
    subscripts: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Vector(Node):
    items: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Keyword(Node):
    name: Name
    value: Node


@dataclass(eq=False, slots=True)
class Call(Node):
    function: Name
    arguments: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Reduction(Node):
    function: Name
    link: Name
    range: Node
    """The name of a range, or the read of a bag."""
    bodies: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Rule(Node):
    patterns: tuple[Node, ...]
    result: Node


@dataclass(eq=False, slots=True)
class Match(Node):
    subjects: tuple[Node, ...]
    rules: tuple[Rule, ...]


@dataclass(eq=False, slots=True)
class Names(Node):
    names: tuple[Name, ...]


@dataclass(eq=False, slots=True)
class Axis(Node):
    size: Node
    nil: bool


@dataclass(eq=False, slots=True)
class Type(Node):
    """A type. Its `items` are axes after `[`, a size after `(` (none for `*`), or labels after `{`."""

    name: Name
    bracket: str
    items: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Modifier(Node):
    words: str
    attribute: str | None
    count: Node | None = None
    """The number after `given first`, or that of the rounds."""


@dataclass(eq=False, slots=True)
class StructureClass(Node):
    kind: Name
    bounds: tuple[Keyword, ...]


@dataclass(eq=False, slots=True)
class Header(Node):
    name: Name
    over: StructureClass | None
    generates: StructureClass | None


@dataclass(eq=False, slots=True)
class Const(Node):
    names: tuple[Name, ...]
    values: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Let(Node):
    names: tuple[Name, ...]
    values: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Variable(Node):
    role: Literal["input", "state", "output"]
    names: tuple[Name, ...]
    type: Type
    modifiers: tuple[Modifier, ...]


@dataclass(eq=False, slots=True)
class Param(Node):
    names: tuple[Name, ...]
    type: Type
    initial: Node | None
    fixed: bool
    modifiers: tuple[Modifier, ...]


@dataclass(eq=False, slots=True)
class Frontier(Node):
    names: tuple[Name, ...]
    value: Node
    per_position: bool


@dataclass(eq=False, slots=True)
class Fn(Node):
    name: Name
    parameters: tuple[Name, ...]
    body: Node


@dataclass(eq=False, slots=True)
class Distribution(Fn):
    """A function whose first parameter is the value, and whose body is the value's log density."""


@dataclass(eq=False, slots=True)
class Neighbors(Node):
    """The word `neighbors`, in the place of an edge's shift."""


@dataclass(eq=False, slots=True)
class Edge(Node):
    sources: tuple[Name, ...]
    targets: tuple[Name, ...]
    paths: tuple[Path | Neighbors, ...]


@dataclass(eq=False, slots=True)
class Penalty(Node):
    value: Node


@dataclass(eq=False, slots=True)
class Target(Node):
    """What an equation defines. A state per link has its link as the one subscript."""

    name: Name
    subscripts: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Targets(Node):
    targets: tuple[Target, ...]


@dataclass(eq=False, slots=True)
class Equation(Node):
    targets: tuple[Target, ...]
    random: bool
    value: Node


@dataclass(eq=False, slots=True)
class Start(Node):
    targets: tuple[Target, ...]
    value: Node


@dataclass(eq=False, slots=True)
class Broken(Node):
    """A statement with a syntax error: its first word, and the names that it may have meant to introduce."""

    word: str
    names: tuple[str, ...]


def ungrouped(node: Node) -> Node:
    """The node inside any round brackets of `node`."""
    while isinstance(node, Group):
        node = node.inner
    return node
