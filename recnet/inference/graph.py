"""The hidden part of many encoding networks, as one factor graph in flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """Vertices, factors and table entries are each numbered over the whole set, structure by structure.

    The weight of an assignment is the product, over groups, of the sum of the group's factors. Most groups
    have one factor. One with several is a mixture, and the choice among them is a hidden variable of its own.
    """

    vertex_offsets: NDArray[np.int64]
    """The first vertex of each structure, and then the number of vertices."""
    sizes: NDArray[np.int32]
    """The number of values of each vertex."""
    vertex_nodes: NDArray[np.int32]
    """The node of each vertex, numbered over the whole set."""
    factor_offsets: NDArray[np.int64]
    """The first factor of each structure, and then the number of factors."""
    factor_nodes: NDArray[np.int32]
    """For each factor, the node whose variable it belongs to."""
    continues: NDArray[np.bool_]
    """For each factor, whether it is in one group with the factor before it."""
    scope_offsets: NDArray[np.int64]
    """The start of each factor's vertices in `scopes`, and then the length of `scopes`."""
    scopes: NDArray[np.int32]
    """Each factor's vertices, all distinct and possibly none. Its table is row-major in them."""
    table_offsets: NDArray[np.int64]
    """The first table entry of each factor, and then the number of entries."""
