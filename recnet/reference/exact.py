"""Exact inference: enumeration where the assignments are few, and elimination elsewhere."""

import math
from collections.abc import Iterable

from recnet.reference.elimination import Elimination
from recnet.reference.enumeration import Enumeration
from recnet.reference.tables import Best, Product, Solution, Solver, check_memory

MOST_ENUMERATED = 1 << 16


class Exact:
    """A `Solver` that picks enumeration or elimination for each product."""

    def solve(self, product: Product) -> Solution:
        """Sum over all assignments."""
        return _solver(product).solve(product)

    def maximise(self, product: Product) -> Best:
        """Find the best assignment."""
        return _solver(product).maximise(product)


def enumerable(sizes: Iterable[int]) -> bool:
    """Whether variables of these sizes have few enough assignments."""
    return sum(map(math.log2, sizes)) <= math.log2(MOST_ENUMERATED)


def _solver(product: Product) -> Solver:
    if not enumerable(product.sizes.values()):
        return Elimination()
    check_memory(math.prod(product.sizes.values()))
    return Enumeration()
