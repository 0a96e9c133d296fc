"""How far a sum over `nodes`, `neighbors` or a bag takes an expression from the size of its terms.

A sum of n learned terms has the *extent* of the square root of n, as one of independent terms does. But
neighbors grow alike from round to round, so a sum over them has the extent n. Their n is the mean degree: a
larger one, to suit the hubs, would make the steps too short for all other nodes.
"""

import math
from collections.abc import Callable

import numpy as np

from recnet.learning.problem import DEGREES
from recnet.learning.sample import Array, Sample
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network

Shape = tuple[int, ...]


def pools(expr: e.Expr) -> bool:
    """Whether it is a reduction over `nodes`."""
    return isinstance(expr, e.Reduce) and expr.link.range == "nodes"


def summed_terms(expr: e.Expr, sample: Sample) -> tuple[float, float] | None:
    """The typical number of terms and the extent of a sum, if it is over a range that has an extent."""
    if not (isinstance(expr, e.Reduce) and expr.op == "sum"):
        return None
    if expr.link.range == "neighbors":
        return sample.terms[DEGREES], sample.terms[DEGREES]
    if isinstance(expr.bag, e.Read | e.LinkRead):
        terms = sample.terms[expr.bag.variable]
    elif pools(expr):
        terms = float(max(sample.sizes.sum() / max(len(sample.sizes), 1), 1))
    else:
        return None
    return terms, math.sqrt(terms)


def slack_of_tables(network: Network, sample: Sample) -> float:
    """The factor by which sums over links and bags alone may take the unit of a table away from 1.

    Such a unit is ignored. It would make each step move all the table's rows, and not only those it reads.
    """
    parts = e.walk(*(equation.value for equation in network.computations))
    sums = (summed_terms(part, sample) for part in parts if not pools(part))
    return max((2 * summed[1] for summed in sums if summed), default=1.0)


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
