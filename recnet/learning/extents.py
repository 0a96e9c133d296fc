"""How far a sum over `nodes` takes an expression from the size of its terms.

A sum of n learned terms has the *extent* of the square root of n, as one of independent terms does.
"""

import math
from collections.abc import Callable

import numpy as np

from recnet.learning.sample import Array
from recnet_dsl.network import expressions as e

Shape = tuple[int, ...]


def pools(expr: e.Expr) -> bool:
    """Whether it is a reduction over `nodes`."""
    return isinstance(expr, e.Reduce) and expr.link.range == "nodes"


def passed_on(expr: e.Expr, shape: Shape, extents: list[Array], shapes: Callable[[e.Expr], Shape]) -> Array:
    """The extent of an expression whose values are in the unit of its operands, which have `extents`."""
    if isinstance(expr, e.Concat):
        parts = (np.broadcast_to(own, shapes(part)) for own, part in zip(extents, expr.parts, strict=True))
        return np.concatenate([part.ravel() for part in parts]).reshape(shape)
    if isinstance(expr, e.Slice) and extents[0].ndim:
        return extents[0][expr.start : expr.stop]
    own = [extent if extent.shape == shape else np.asarray(extent.max()) for extent in extents]
    if isinstance(expr, e.Apply) and expr.op == "div":
        return own[0] / own[1]
    if isinstance(expr, e.Apply) and expr.op == "mul":
        return np.asarray(math.prod(own))
    return np.asarray(np.max(np.broadcast_arrays(*own), axis=0))
