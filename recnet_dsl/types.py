"""The types of variables and expressions."""

from collections.abc import Mapping
from dataclasses import dataclass

NODES = "(nodes)"
"""The name, among the sizes, of the number of nodes in the one skeleton that a parameter per node needs."""


@dataclass(frozen=True, slots=True)
class Open:
    """The size of a `categorical(*)`, known only at run time: its values and the slot for unseen ones.

    `Open(NODES)` is the leading axis of a parameter per node.
    """

    alphabet: str
    """The variable that owns the alphabet. Variables that read one attribute share the first one's."""
    extra: int = 0
    """The number of entries beyond the alphabet: 1 on a `?` axis, and otherwise 0."""


Size = int | Open
Shape = tuple[Size, ...]


def resolve(size: Size, sizes: Mapping[str, int]) -> int:
    """The size as a number, given the size of each open alphabet, unseen slot included."""
    return size if isinstance(size, int) else sizes[size.alphabet] + size.extra


@dataclass(frozen=True, slots=True)
class OpenLabel:
    """A value of a `categorical(*)` that the model names. Its code is known only with the alphabet."""

    alphabet: str
    text: str
    assigned: bool = False
    """Whether a variable takes this value, so that the alphabet must have it. Otherwise it is only tested."""

    @property
    def key(self) -> str:
        """The name, among the sizes, of the alphabet's part that ends with this value.

        A value that the alphabet lacks comes after the slot for unseen ones, and so equals nothing.
        """
        return f"{self.alphabet} up to {self.text}"

    def code(self, sizes: Mapping[str, int]) -> int:
        return sizes[self.key] - 1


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
