"""The posterior of what a factor reads, given only the evidence strictly below its node.

Each node is split in two for `filter.h`. The lower half has the node's vertices, the factors that define
them, and a table of ones for each factor that is asked about. The upper half has the node's evidence.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from recnet.inference._filtering import run
from recnet.inference._graph import CheckedGraph
from recnet.inference.graph import FactorGraph
from recnet.structures.arrays import offsets_of, take_runs
from recnet_dsl.limits import limits


class Forecasts:
    """Filtering on a causal graph, one step ahead.

    `evidence` and `asked` mark factors, and one that is asked about is no part of a mixture. `parents` and
    `node_offsets` are as `filtered` takes them.
    """

    def __init__(
        self,
        graph: FactorGraph,
        evidence: NDArray[np.bool_],
        asked: NDArray[np.bool_],
        parents: NDArray[np.int32],
        node_offsets: NDArray[np.int64],
        describe: Callable[[int], str],
    ) -> None:
        self._graph, self._describe = graph, describe
        origins = np.repeat(np.arange(len(asked)), 1 + asked)
        self._is_copy = np.diff(origins, prepend=-1) == 0
        scope_offsets, reads = take_runs(graph.scope_offsets, origins)
        upper = evidence[origins] & ~self._is_copy
        self._split = FactorGraph(
            vertex_offsets=graph.vertex_offsets,
            sizes=graph.sizes,
            vertex_nodes=2 * graph.vertex_nodes,
            factor_offsets=offsets_of(1 + asked)[graph.factor_offsets],
            factor_nodes=(2 * graph.factor_nodes[origins] + upper).astype(np.int32),
            continues=graph.continues[origins] & ~self._is_copy,
            scope_offsets=scope_offsets,
            scopes=graph.scopes[reads],
            table_offsets=offsets_of(np.diff(graph.table_offsets)[origins]),
        )
        self._checked, self._node_offsets = CheckedGraph(self._split), 2 * node_offsets.astype(np.int64)
        halves = 2 * np.arange(len(parents)) + 1, np.where(parents < 0, -1, 2 * parents)
        self._parents = np.column_stack(halves).ravel().astype(np.int32)
        self._totals = np.zeros(len(self._parents))

    def weights(self, first: int, last: int, log_tables: NDArray[np.float64]) -> NDArray[np.float64]:
        """The probabilities at the entries of the tables that are asked about, and zeros elsewhere."""
        split = self._split
        factors = slice(split.factor_offsets[first], split.factor_offsets[last])
        lengths = np.diff(split.table_offsets[factors.start : factors.stop + 1])
        copies = np.repeat(self._is_copy[factors], lengths)
        logs, found, weights = np.zeros(len(copies)), np.zeros(len(copies)), np.zeros(len(log_tables))
        logs[~copies] = log_tables
        nodes = self._parents, self._node_offsets
        if refusal := run(self._checked, first, last, logs, *nodes, limits.memory, found, self._totals)[1]:
            limits.check("memory", refusal[1], f"filtering {self._describe(refusal[0])}")
        # A copy follows its original, and no other factor has one.
        originals = np.repeat(np.roll(self._is_copy[factors], -1), lengths)
        weights[originals[~copies]] = found[copies]
        return weights

    def totals(self) -> NDArray[np.float64]:
        """By node, the log-probability of its evidence given that below it, where `weights` has been."""
        return np.asarray(self._totals.reshape(-1, 2).sum(axis=1))
