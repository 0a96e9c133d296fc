"""Observations are data that is checked against one model's class, and coded by its alphabets."""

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

    There is a row per node, per structure (`at supersource` or `per structure`), or per entry of
    `Structures.children` (`per link`).
    """

    data: NDArray[Any]
    """The int32 codes of a categorical, int64 counts, or float64 reals of shape (rows, *shape).

    An absent count or real is zero. An absent entry of an output, in a row that is present, is NaN.
    """
    present: NDArray[np.bool_]
    sets: NDArray[np.bool_] | None = None
    """The members of each set, in shape (sets, size), if a categorical has lists among its values."""
    weights: NDArray[np.float64] | None = None
    """The weight of each row's structure, which is above 0. It is None unless an attribute gives weights."""
    offsets: NDArray[np.int64] | None = None
    """Row `i` of a bag has the codes `data[offsets[i]:offsets[i + 1]]`, none of them negative.

    An absent bag is empty. Any other variable has None here, and a row of `data` for each of its rows.
    """


@dataclass(frozen=True, eq=False)
class Observations:
    """Structures of the model's class, with values for every variable that has an attribute."""

    structures: Structures
    values: Mapping[str, Values]
    sizes: Mapping[str, int]
    """The size of each open alphabet with its unknown token, and the sizes that `OpenLabel.key` names."""
    weights: NDArray[np.float64] | None = None
    """The factor above 0 on each structure's log-likelihood and penalties. None stands for all ones."""
    class_weights: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """A further factor on each row's log-probability, by categorical output. No variable may be hidden."""
    attached: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    """The results that other modules have derived from this data, each under a key of its own."""

    @property
    def weighted(self) -> bool:
        """Whether any weight is other than 1."""
        return self.weights is not None or bool(self.class_weights)

    @property
    def weight(self) -> float:
        """The total weight of the structures."""
        return float(len(self.structures) if self.weights is None else self.weights.sum())

    @property
    def node_weight(self) -> float:
        """The total weight of the nodes, each of which has its structure's."""
        offsets = self.structures.offsets
        return float(offsets[-1] if self.weights is None else self.weights @ np.diff(offsets))
