"""Which entries of a parameter are free, and why an entry may have no standard error."""

import zlib
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet_dsl.declarations import Parameter
from recnet_dsl.types import Open

Flags = NDArray[np.bool_]


class Status(IntEnum):
    """What is known of one entry. Only one that is `ESTIMATED` has a standard error."""

    ESTIMATED = 0
    FIXED = 1
    BOUNDARY = 2
    UNIDENTIFIED = 3
    KINK = 4
    NO_MAXIMUM = 5


def at_bounds(parameter: Parameter, value: NDArray[Any]) -> Flags:
    """The probabilities and rates that are exactly at a bound, from which no fit moves them."""
    if parameter.kind == "probability":
        return np.asarray((value == 0) | (value == 1))
    if parameter.kind in ("simplex", "generator"):
        return np.asarray(value == 0)
    return np.zeros(value.shape, bool)


def declared_bounds(parameter: Parameter, value: NDArray[Any]) -> Flags:
    """The entries at a bound that the model's text started there."""
    start = parameter.initial
    if start.kind != "constant":
        return np.zeros(value.shape, bool)
    declared = np.reshape(start.values, value.shape if len(start.values) > 1 else ())
    return np.asarray(at_bounds(parameter, value) & (value == declared))


def pattern(parameter: Parameter, value: NDArray[Any]) -> int | None:
    """A checksum of the places of the entries at a bound, if there are any beside the declared ones."""
    if parameter.kind not in ("simplex", "probability"):
        return None
    further = at_bounds(parameter, value) & ~declared_bounds(parameter, value)
    return zlib.crc32(np.packbits(further).data) if further.any() else None


def structural(parameter: Parameter, value: NDArray[Any], learned: int | None) -> Flags:
    """The entries at a bound that are part of the model. `learned` is the `pattern` that a fit made."""
    by_fit = learned is not None and learned == pattern(parameter, value)
    return declared_bounds(parameter, value) if by_fit else at_bounds(parameter, value)


def unseen(parameter: Parameter, shape: tuple[int, ...]) -> Flags:
    """The entries that belong to the unseen values of an open alphabet."""
    flags = np.zeros(shape, bool)
    for axis, size in enumerate(parameter.shape):
        if isinstance(size, Open) and not (parameter.per_node and axis == 0):
            np.moveaxis(flags, axis, 0)[-1 - size.extra] = True
    return flags


def degrees_of_freedom(parameter: Parameter, free: Flags) -> int:
    """The number of coordinates that a parameter has, if only the entries `free` can move."""
    if parameter.kind == "simplex":
        return int(np.maximum(free.sum(axis=-1) - 1, 0).sum())
    if parameter.kind == "generator":
        free = free & ~np.eye(free.shape[-1], dtype=bool)
    return int(np.count_nonzero(np.tril(free) if parameter.kind == "covariance" else free))
