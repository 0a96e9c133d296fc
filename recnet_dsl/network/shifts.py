"""Shift operators: paths from a node to another."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal


@dataclass(frozen=True, slots=True)
class Link:
    """The variable `k` of one reduction, or of one equation per link. `serial` tells those of a model apart.

    `neighbors` runs over a node's child links by position, and then over its parent links, so a loop comes
    twice. `bag` runs over the members of a bag. In a generator, `nodes` are those of the source.
    """

    name: str
    range: Literal["positions", "children", "parents", "nodes", "neighbors", "bag"]
    serial: int

    @property
    def step(self) -> "Step":
        """The step to the other end of this link."""
        if self.range == "nodes":
            return Step("node", self)
        if self.range == "neighbors":
            return Step("neighbor", self)
        return Step("parent" if self.range == "parents" else "child", self)


@dataclass(frozen=True, slots=True)
class Step:
    """One move: to a child, to a parent, to a neighbor, or to any node of the structure.

    To a child, `position` counts from 1 (`q^-1` has position 1), or is a link over `positions` or `children`,
    which stands for its position. To a parent it is None for `q`, a number for `q1`, or a link over
    `parents`; a step along such a link is always the first of its walk. To a `node` it is a link over
    `nodes`, and is the only step of its walk: `h[v]`. To a `neighbor` it is a link over `neighbors`, and is
    the first step of its walk.

    In the target of a generator, `elder` leads to the sibling just before, and `previous` to the node that
    was generated just before. Neither has a position.
    """

    to: Literal["child", "parent", "node", "neighbor", "elder", "previous"]
    position: int | Link | None
    only: bool = field(default=False, compare=False)
    """Whether it goes to the only child that the class allows. This changes the spelling and nothing else."""

    @property
    def sideways(self) -> bool:
        """Whether it follows the order of generation, and no link."""
        return self.to in ("elder", "previous")

    def spelled(self, times: int = 1) -> str:
        """The text of this step, taken `times` times."""
        if isinstance(self.position, Link):
            if self.to == "node":
                return f"[{self.position.name}]"
            name = f"q[{self.position.name}]"
        elif self.sideways:
            name = self.to
        else:
            name = "q" if self.only or self.position is None else f"q{self.position}"
        if self.to == "child":
            return f"{name}^-{times}"
        return name if times == 1 else f"{name}^{times}"


@dataclass(frozen=True, slots=True)
class Shift:
    """A path, as the steps in the order that they are walked: the reverse of the order they are written."""

    steps: tuple[Step, ...] = ()

    def __str__(self) -> str:
        """The one spelling of this path: `1`, `q2^-1 q3^-1`, `q1^-2`, and `q^-1` where the outdegree is 1."""
        runs = groupby(reversed(self.steps))
        return " ".join(step.spelled(len(list(run))) for step, run in runs) or "1"

    @property
    def over_nodes(self) -> bool:
        """Whether this is the `[v]` of a reduction over `nodes`."""
        return bool(self.steps) and self.steps[0].to == "node"

    @property
    def over_neighbors(self) -> bool:
        """Whether it starts along a link of `neighbors`."""
        return bool(self.steps) and self.steps[0].to == "neighbor"

    def before(self, name: str) -> str:
        """The text that reads the variable `name` through this path: `x`, `q^-1 x` or `x[v]`."""
        if self.over_nodes:
            return f"{name}{self}"
        return f"{self} {name}" if self.steps else name


NEUTRAL = Shift()
