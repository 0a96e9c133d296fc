"""These functions check the arguments of public calls."""

import math
import os
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import TypeVar

from recnet.errors import RecnetError

_Word = TypeVar("_Word", bound=str)


class ArgumentError(RecnetError, ValueError):
    """A call was given an argument that it cannot take."""


class UnknownNameError(ArgumentError, KeyError):
    """A call was given a name that the model does not have."""

    def __str__(self) -> str:
        # KeyError would put the whole sentence in quotes.
        return str(self.args[0])


def whole_number(name: str, value: object, *, least: int) -> int:
    """Return `value` as an int that compiled code can hold."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"`{name}` must be a whole number, {least} or more, not {value!r}")
    if int(value) >= 2**64:
        raise ArgumentError(f"`{name}` must be less than 2**64")
    return int(value)


def finite_number(name: str, value: object, *, zero: bool) -> float:
    """Return `value` as a float above zero, or equal to it where `zero` allows that."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (zero and number == 0)):
            return number
    raise ArgumentError(
        f"`{name}` must be a finite number, {'0 or more' if zero else 'above 0'}, not {value!r}"
    )


def one_of(name: str, value: object, choices: Collection[_Word]) -> _Word:
    """Return the choice that `value` names."""
    for choice in choices:
        if isinstance(value, str) and value == choice:
            return choice
    raise ArgumentError(f"`{name}` must be {' or '.join(map(repr, choices))}, not {value!r}")


def parameter_names(name: str, value: object) -> tuple[str, ...]:
    """Return the names in `value`, sorted and each once. A single name stands for a list of it."""
    names = (
        []
        if value is None
        else list(value)
        if isinstance(value, Iterable) and not isinstance(value, str)
        else [value]
    )
    if not all(isinstance(each, str) for each in names):
        raise ArgumentError(f"`{name}` must be a list of parameters' names, not {value!r}")
    return tuple(sorted(set(map(str, names))))


def file_name(path: object) -> str:
    """Return `path` as text."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentError(f"expected the path of a file, not {type(path).__name__}")
    return os.fsdecode(path)


def listing(names: Collection[str], *, most: int = 12) -> str:
    """Spell names for a message, as "`a`, `b`". A long list is cut short."""
    shown = ", ".join(f"`{name}`" for name, _ in zip(names, range(most), strict=False))
    return (shown or "none") + (f" and {len(names) - most:,} more" if len(names) > most else "")
