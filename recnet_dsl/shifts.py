"""Shift operators: paths from a node to another."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Link:
    """The variable `k` of one reduction. `serial` tells apart the reductions of a model."""

    name: str
    range: Literal["positions", "children", "parents"]
    serial: int


@dataclass(frozen=True, slots=True)
class Step:
    """One move, to a child or to a parent.

    To a child, `position` counts from 1 (`q^-1` has position 1), or is a link over `positions` or `children`,
    which stands for its position. To a parent it is None for `q`, a number for `q1`, or a link over `parents`;
    a step along such a link is always the first of its walk.
    """

    to: Literal["child", "parent"]
    position: int | Link | None


@dataclass(frozen=True, slots=True)
class Shift:
    """A path, as the steps in the order that they are walked: the reverse of the order they are written."""

    steps: tuple[Step, ...] = ()


NEUTRAL = Shift()
