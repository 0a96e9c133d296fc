"""The seeded values that parameters start from."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.random  # NumPy would put this off until the first draw, when a fork could cut it short.
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet.learning.kinds import increasing, with_diagonal
from recnet_dsl.declarations import Initial, Parameter
from recnet_dsl.types import NODES, Open

OFFSET_DEVIATION = 0.05
FRONTIER_DEVIATION = 0.1
TABLE_DEVIATIONS = (0.01, 0.5)
ORDERED_REACH = 1.5
"""An `ordered` row starts at the middles of equal parts of the range from minus this to this."""


def initial_value(parameter: Parameter, shape: tuple[int, ...], *, seed: int, restart: int) -> NDArray[Any]:
    """A start in float64, so that both precisions begin alike.

    Each parameter has a stream of its own, named after it: editing one declaration leaves the others' starts.
    """
    key = (restart, *parameter.name.encode())
    random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
    initial = parameter.initial
    if initial.kind == "constant" and len(initial.values) > 1:
        own = np.array(initial.values, np.float64).reshape(shape[parameter.per_node :])
        values = np.broadcast_to(own, shape).copy()
        return with_diagonal(values) if parameter.kind == "generator" else values

    # A number or a draw for a covariance gives its diagonal.
    drawn = shape[:-1] if parameter.kind == "covariance" else shape
    if initial.kind == "constant":
        values = np.full(drawn, float(initial.values[0]))
    elif initial.kind == "uniform":
        values = random.uniform(initial.values[0], initial.values[1], drawn)
    elif initial.kind == "normal":
        values = random.normal(initial.values[0], initial.values[1], drawn)
    else:
        values = _default(parameter, drawn, random)
    return clear_unseen(parameter, _constrained(parameter, values))


def drawn_rates(parameter: Parameter, pattern: NDArray[Any], *, seed: int, restart: int) -> NDArray[Any]:
    """The default start of a generator, with the zeros of `pattern`."""
    rates = initial_value(replace(parameter, initial=Initial()), pattern.shape, seed=seed, restart=restart)
    return aligned_copy(with_diagonal(rates * (pattern > 0)), pattern.dtype)


def _default(parameter: Parameter, shape: tuple[int, ...], random: np.random.Generator) -> NDArray[Any]:
    if parameter.kind == "simplex":
        return random.uniform(0.5, 1.5, shape)
    if parameter.kind == "probability":
        return random.uniform(0.4, 0.6, shape)
    if parameter.kind == "generator":
        return random.uniform(0.5, 1.5, shape) / max(shape[-1] - 1, 1)
    if parameter.kind == "ordered":
        steps = np.arange(shape[-1]) + random.uniform(0.4, 0.6, shape)
        return (2 * steps / shape[-1] - 1) * ORDERED_REACH
    if parameter.kind != "real":
        return np.ones(shape)
    if parameter.use == "matrix":
        bound = 1 / math.sqrt(parameter.fan_in(shape))
        return random.uniform(-bound, bound, shape)
    if parameter.use == "table":
        # Most rows of a large table are read a few times only, so their noise would outlast training.
        # The rows of a small one are all learned, and learning starts sooner if they differ.
        rows = shape[0] if shape else 1
        return random.normal(0, np.clip(1 / math.sqrt(rows), *TABLE_DEVIATIONS), shape)
    # Not zero: two offsets that are multiplied together would never leave it.
    return random.normal(0, FRONTIER_DEVIATION if parameter.use == "frontier" else OFFSET_DEVIATION, shape)


def clear_unseen(parameter: Parameter, values: NDArray[Any]) -> NDArray[Any]:
    """Make what belongs to unseen values neutral, in place: zero if real, and in a simplex a uniform row."""
    if parameter.kind in ("real", "simplex"):
        simplex = parameter.kind == "simplex"
        for axis, size in enumerate(parameter.shape[:-1] if simplex else parameter.shape):
            if isinstance(size, Open) and size.alphabet != NODES:
                np.moveaxis(values, axis, 0)[-1 - size.extra] = 1 / values.shape[-1] if simplex else 0
    return values


def _constrained(parameter: Parameter, values: NDArray[Any]) -> NDArray[Any]:
    if parameter.kind == "real":
        return values
    if parameter.kind == "ordered":
        return increasing(np.sort(values), np.dtype(np.float32))
    values = np.asarray(np.abs(values))
    if parameter.kind == "generator":
        return with_diagonal(values)
    if parameter.kind == "probability":  # A draw is reflected at both bounds.
        return np.where(values > 1, np.abs((values + 1) % 2 - 1), values)
    if parameter.kind == "simplex":
        with np.errstate(invalid="ignore"):
            values /= values.sum(axis=-1, keepdims=True)
    elif parameter.kind == "covariance":
        values = values[..., None] * np.eye(values.shape[-1])
    return values
