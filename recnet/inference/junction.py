"""Exact inference by junction trees.

`ordering.h` finds an elimination order and `plan.h` lays out its cliques; `sum.h`, `slopes.h`, `best.h`
and `draw.h` propagate.
"""

from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from recnet.inference._graph import CheckedGraph
from recnet.inference._junction import Plans
from recnet.inference.graph import FactorGraph
from recnet.inference.result import Result
from recnet_dsl.limits import limits


class JunctionTrees:
    """The junction trees of a graph's structures, planned when first needed, once for each skeleton.

    `log_tables` holds the logs of the tables of the structures from `first` up to but not including `last`,
    and results cover that range alone. Calls release the GIL, and may come from several threads at once.
    """

    def __init__(self, graph: FactorGraph, *, describe: Callable[[int], str] = "structure {}".format) -> None:
        self._plans = Plans(CheckedGraph(graph))
        self._describe = describe

    @property
    def plans_made(self) -> int:
        """How many distinct skeletons have been planned."""
        return len(self._plans)

    def sum(self, first: int, last: int, log_tables: NDArray[np.float64], *, marginals: bool) -> Result:
        """Sum over all assignments."""
        self.check(first, last)
        return Result(*self._plans.sum(first, last, log_tables, marginals))

    def log_slopes(
        self, first: int, last: int, log_tables: NDArray[np.float64], wanted: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """The log of the derivative of `log_partition` in each entry that is `wanted`, even one that is zero.

        It is -inf at the other entries, and throughout a structure whose sum is zero or undefined.
        """
        self.check(first, last)
        return self._plans.log_slopes(first, last, log_tables, wanted)

    def best(
        self, first: int, last: int, log_tables: NDArray[np.float64]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Each vertex's value in the heaviest assignment, mixtures' choices included, and its log weight.

        In a tie, no other heaviest assignment is as low or lower at every vertex. The values of an
        impossible structure are 0.
        """
        self.check(first, last)
        return self._plans.best(first, last, log_tables)

    def draw(
        self, first: int, last: int, log_tables: NDArray[np.float64], keys: NDArray[np.uint64]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Each vertex's value in an assignment that is drawn by weight, and the log of the total weight.

        A structure's draw follows from its entry of `keys`. The values of an impossible structure are 0.
        """
        self.check(first, last)
        return self._plans.draw(first, last, log_tables, keys)

    def largest_clique(self, structure: int) -> tuple[int, int]:
        """The numbers of variables and entries of a structure's largest clique.

        The binary variables that stand for a mixture's choice count too.
        """
        variables, entries, _, _ = self._plans.measure(structure)
        return variables, int(entries)

    def eliminations(self, structure: int) -> list[tuple[int, list[int]]]:
        """Each variable in the order of elimination, with the rest of its clique; or `[]` if `is_hopeless`.

        After the structure's vertices come the binary variables: one before each factor that `continues`.
        """
        words = iter(self._plans.cliques(structure))
        return [(own, list(islice(words, next(words)))) for own in words]

    def entries(self, structure: int) -> float:
        """The total number of entries in a structure's cliques."""
        return self._plans.measure(structure)[2]

    def is_hopeless(self, structure: int) -> bool:
        """Whether planning stopped at 2^50 entries.

        The structure's sizes then count only the cliques so far.
        """
        return not self._plans.measure(structure)[3]

    def check(self, first: int, last: int) -> None:
        """Raise a `LimitError` if the tables of one of these structures would pass the memory limit."""
        structure, size = self._plans.neediest(first, last, limits.memory)
        if size <= limits.memory:
            return
        variables, _ = self.largest_clique(structure)
        more = " or more" if self.is_hopeless(structure) else ""
        limits.check(
            "memory",
            size,
            f"exact inference on {self._describe(structure)}, "
            f"whose largest clique has {variables} hidden variable{'s' * (variables != 1)}{more}",
            hint='approximate it by mean field, with `inference="mean-field"`',
        )
