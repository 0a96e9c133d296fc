"""A leap along the path of two iterations of EM: SQUAREM, of Varadhan and Roland (2008)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from recnet.backend import Arrays
from recnet.learning.floors import Array, Floors
from recnet.learning.standard import Standard
from recnet_dsl.declarations import Parameter

LONGEST = 8.0
"""A leap of 1 is the second iteration itself."""
LEAST_KEPT = 0.2
"""A leap keeps this share of what the second iteration gives a probability or a positive number."""


def extrapolated(
    parameters: Sequence[Parameter],
    path: tuple[Arrays, Arrays, Mapping[str, Array]],
    standard: Standard,
    floors: Floors,
) -> dict[str, Array]:
    """Leap ahead from `path`, which has the parameters before, between and after the iterations."""
    first, second, third = path
    steps = {p.name: second[p.name] - first[p.name] for p in parameters}
    bends = {name: third[name] - second[name] - step for name, step in steps.items()}
    step_size, bend_size = (
        math.sqrt(sum(np.square(own / standard.unit(name)).sum() for name, own in moves.items()))
        for moves in (steps, bends)
    )
    length, found = min(max(step_size / bend_size, 1), LONGEST) if bend_size else 1, {}
    for parameter in parameters:
        name = parameter.name
        value = first[name] + 2 * length * steps[name] + length**2 * bends[name]
        if parameter.kind in ("positive", "simplex", "probability"):
            value = np.maximum(value, LEAST_KEPT * third[name])
        if parameter.kind == "probability":
            value = np.minimum(value, 1 - LEAST_KEPT * (1 - third[name]))
        if parameter.kind == "simplex":
            value = value / value.sum(axis=-1, keepdims=True)
        found[name] = floors.apply(name, np.asarray(value), third[name])
    return found
