"""A support is the set of numbers that a distribution can produce."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Support:
    words: str
    """The set in a message, after "is not"."""
    holds: Callable[[NDArray[Any]], NDArray[np.bool_]]


SUPPORTS = {
    "any": Support("a number", np.isfinite),
    "binary": Support("0 or 1", lambda x: (x == 0) | (x == 1)),
    "count": Support(
        "a count: a whole number, 0 or more", lambda x: (x >= 0) & (x == np.floor(x)) & (x < 2.0**63)
    ),
    "nonnegative": Support("0 or more", lambda x: x >= 0),
    "positive": Support("above 0", lambda x: x > 0),
    "unit interval": Support("strictly between 0 and 1", lambda x: (x > 0) & (x < 1)),
}

_WITNESSES = np.array([-1, 0, 0.5, 1, 1.5, 2])
"""One number from each of the pieces that the supports are made of."""


def lies_within(inner: str, outer: str) -> bool:
    """Whether each number of the support `inner` is in the support `outer`."""
    return bool(SUPPORTS[outer].holds(_WITNESSES[SUPPORTS[inner].holds(_WITNESSES)]).all())
