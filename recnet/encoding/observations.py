"""Data as one model sees it: checked against its class, and coded by its alphabets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures import Structures

ABSENT = -1
"""The code of a categorical value that the data lacks."""
FIRST_SET = -2
"""The code `FIRST_SET - i` means "one of the values in `Values.sets[i]`"."""


@dataclass(frozen=True, slots=True)
class Values:
    """One variable's values, in arrays that the caller cannot reach.

    There is a row per node, per structure (`at supersource`), or per entry of `Structures.children`
    (`per link`).
    """

    data: NDArray[Any]
    """int32 codes for a categorical; int64 for a count; float64 of shape (rows, *shape) for a real.

    An absent count or real is zero.
    """
    present: NDArray[np.bool_]
    sets: NDArray[np.bool_] | None = None
    """Of shape (sets, size), for a categorical that has lists among its values."""


@dataclass(frozen=True, eq=False)
class Observations:
    """Structures of the model's class, with values for every variable that has an attribute."""

    structures: Structures
    values: Mapping[str, Values]
    sizes: Mapping[str, int]
    """The size of each open alphabet, its slot for unseen values included; and see `OpenLabel.key`."""
    attached: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    """What others have worked out from this data, each under a key of its own."""
