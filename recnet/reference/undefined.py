"""How an operation refuses its arguments. NaN always passes, so that training can report it as divergence."""

import numpy as np
from numpy.typing import ArrayLike

from recnet.reference.tape import Value

SUM_TOLERANCE = 1e-5


class Undefined(Exception):
    """An operation has no value for its arguments. The evaluator adds the node and the line."""


def refuse(wrong: ArrayLike, argument: Value, rule: str) -> None:
    """Raise `Undefined` with the first entry of `argument` that is `wrong`, if there is one."""
    if np.any(wrong):
        raise Undefined(f"{rule}, but is {argument.array[np.asarray(wrong)].flat[0]:.8g}")


def check_probabilities(probs: Value) -> None:
    """Refuse a vector that is no distribution."""
    refuse(probs.array < 0, probs, "a probability must not be negative")
    if abs(probs.array.sum() - 1) > SUM_TOLERANCE:
        raise Undefined(f"the probabilities must sum to 1, but sum to {probs.array.sum():.8g}")
