"""The types of variables and expressions."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Open:
    """The size of a `categorical(*)`, known only at run time: its values and the slot for unseen ones."""

    alphabet: str
    """The variable that owns the alphabet. Variables that read one attribute share the first one's."""
    extra: int = 0
    """1 on a `?` axis."""


Size = int | Open
Shape = tuple[Size, ...]


def resolve(size: Size, sizes: Mapping[str, int]) -> int:
    """The size as a number, given the size of each open alphabet, unseen slot included."""
    return size if isinstance(size, int) else sizes[size.alphabet] + size.extra


@dataclass(frozen=True, slots=True)
class Real:
    """A scalar, a vector or a higher array."""

    shape: Shape = ()


@dataclass(frozen=True, slots=True)
class Integer:
    """A whole number. As a variable's type it is `count`."""


@dataclass(frozen=True, slots=True)
class Boolean:
    """A condition."""


@dataclass(frozen=True, slots=True)
class Categorical:
    """One of `size` values, coded from 0, or nil. `labels` names them where the declaration does."""

    size: Size
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Random:
    """A distribution over values of the type `over`."""

    over: Real | Integer | Categorical


VariableType = Real | Integer | Categorical
Type = Real | Integer | Boolean | Categorical | Random
