"""The records of generated code become a factor graph here: Algorithm 1, for the hidden variables."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recnet._support.slabs import joined, stacked
from recnet.backend import Method
from recnet.inference.graph import FactorGraph
from recnet.inference.junction import JunctionTrees
from recnet.runtime.manifest import Hidden
from recnet.structures import Structures
from recnet.structures.arrays import offsets_of, take_runs
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.limits import limits
from recnet_dsl.types import Categorical, resolve

Wholes = NDArray[np.int64]
KIND, NODE, TURN, VARIABLE, KEY, STOP = range(6)
"""The fields of a record. A factor's own record has no variable, and a read of nil has no key."""
_NONE = -1
# Each entry of a table is kept as filled, as a logarithm, as a weight and as a seed.
_BYTES_PER_ENTRY = 32
# A factor takes memory for its records, its rows in the graph, and its part of the plan.
_BYTES_PER_FACTOR = 500
_SORTED_AT_ONCE = 1 << 18


def hidden_variables(hidden: Hidden, signature: Signature) -> list[Variable]:
    return [variable for variable in signature.variables if variable.name in hidden.variables]


def size_of(variable: Variable, sizes: Mapping[str, int]) -> int:
    assert isinstance(variable.type, Categorical)
    return resolve(variable.type.size, sizes)


class Unfolded:
    """The factors of the structures `ids`, which are sorted. A *part* is a structure's index in `ids`.

    Each hidden variable has a vertex at each node. One with an attribute also has a factor for its evidence.
    """

    def __init__(
        self,
        hidden: Hidden,
        signature: Signature,
        sizes: Mapping[str, int],
        structures: Structures,
        ids: Wholes,
        records: Wholes,
    ) -> None:
        self._structures, self.ids = structures, ids
        self.variables = hidden_variables(hidden, signature)
        self.sizes = np.array([size_of(variable, sizes) for variable in self.variables], np.int64)
        self.node_offsets, self.nodes = take_runs(structures.offsets, ids)

        names = [variable.name for variable in self.variables]
        observed = [variable.name for variable in self.variables if variable.attribute]
        self.evidence_kinds = {name: len(hidden.kinds) + i for i, name in enumerate(observed)}
        owners = [kind.variable for kind in hidden.kinds] + observed
        self._own = np.array([names.index(name) if name in names else _NONE for name in owners])
        self._groups = np.array(
            [owners.index(name) for name in owners[: len(hidden.kinds)]] + [*self.evidence_kinds.values()]
        )
        self.logarithmic = np.array([kind.logarithmic for kind in hidden.kinds] + [False] * len(observed))

        random = {variable.name for variable in signature.variables if variable.random}
        self.smooth = np.array([kind.variable in random for kind in hidden.kinds] + [False] * len(observed))
        """For each kind of factor, whether its entries may have derivatives, or only say what is allowed."""

        heads, arguments, owner = self._sorted(records.reshape(-1, 6))
        self.kinds, self.factor_nodes = heads[:, KIND], heads[:, NODE]
        self._lay_out(heads, arguments, owner)

    def _sorted(self, records: Wholes) -> tuple[Wholes, Wholes, Wholes]:
        """The factors' records; their distinct arguments, vertices before draws; each argument's factor."""
        pieces = [self._sorted_piece(*piece) for piece in self._pieces(records)]
        starts = offsets_of([len(heads) for heads, _, _ in pieces])
        return (
            joined([heads for heads, _, _ in pieces]),
            joined([arguments for _, arguments, _ in pieces]),
            joined([owner + start for (_, _, owner), start in zip(pieces, starts, strict=False)]),
        )

    def _pieces(self, records: Wholes) -> Iterator[tuple[Wholes, Wholes]]:
        """The records of one range of nodes after another, with those nodes.

        They are sorted in pieces because Ctrl-C cannot interrupt a sort.
        """
        if len(records) <= _SORTED_AT_ONCE:
            yield records, self.nodes
            return
        count = min(len(records) // _SORTED_AT_ONCE + 1, 1 << 15)
        span = int(self.nodes[-1]) // count + 1
        piece_of = (records[:, NODE] // span).astype(np.int16)  # Short integers are sorted by counting.
        order, ends = np.argsort(piece_of, kind="stable"), np.bincount(piece_of, minlength=count).cumsum()
        nodes = np.split(self.nodes, np.searchsorted(self.nodes, span * np.arange(1, count)))
        for rows, own in zip(np.split(order, ends[:-1]), nodes, strict=True):
            yield records[rows], own

    def _sorted_piece(self, records: Wholes, nodes: Wholes) -> tuple[Wholes, Wholes, Wholes]:
        parts = [records[(records[:, VARIABLE] == _NONE) | (records[:, KEY] != _NONE)]]
        for kind in self.evidence_kinds.values():
            parts.append(np.tile(np.array([kind, 0, 0, _NONE, _NONE, 1]), (len(nodes), 1)))
            parts[-1][:, NODE] = nodes
        rows = np.concatenate(parts)
        rank = rows[:, VARIABLE] + len(self.variables) * (rows[:, KEY] < _NONE)
        factor_key = rows[:, NODE] * len(self._own) + rows[:, KIND]
        rows = rows[
            np.lexsort((rows[:, KEY], rows[:, TURN] * (2 * len(self.variables) + 1) + rank, factor_key))
        ]
        distinct = np.ones(len(rows), bool)
        distinct[1:] = (rows[1:, :STOP] != rows[:-1, :STOP]).any(axis=1)
        rows = rows[distinct]
        is_head = rows[:, VARIABLE] == _NONE
        return rows[is_head], rows[~is_head], (np.cumsum(is_head) - 1)[~is_head]

    def _lay_out(self, heads: Wholes, arguments: Wholes, owner: Wholes) -> None:
        """Build the arrays of abi.h's `Graph`, and the `FactorGraph`."""
        count, offsets = len(heads), self._structures.offsets
        sizes, is_draw, own = self.sizes[arguments[:, VARIABLE]], arguments[:, KEY] < 0, self._own[self.kinds]
        starts = offsets_of(np.bincount(owner, minlength=count))
        width = np.where(own == _NONE, 1, self.sizes[own])
        part = np.searchsorted(offsets[self.ids], self.factor_nodes, side="right") - 1
        self._check_size(np.exp2(np.minimum(np.bincount(owner, np.log2(sizes), count), 900)) * width, part)

        strides, assignments, draws = np.ones_like(sizes), np.ones(count, np.int64), np.ones(count, np.int64)
        longer, back = np.arange(count), 1
        while len(longer := longer[starts[longer + 1] - back >= starts[longer]]):
            at = starts[longer + 1] - back
            strides[at] = assignments[longer]
            assignments[longer] *= sizes[at]
            draws[longer] *= np.where(is_draw[at], sizes[at], 1)
            back += 1
        table_offsets = offsets_of(assignments // draws * width)
        self.node_factors = offsets_of(np.bincount(self.factor_nodes, minlength=offsets[-1]))
        fields = (
            self.kinds,
            heads[:, TURN],
            starts[:-1],
            starts[1:],
            assignments,
            draws,
            width,
            part,
            table_offsets[:-1],
        )
        self.factors = stacked(fields)
        self.arguments = stacked(
            (arguments[:, VARIABLE], arguments[:, KEY], sizes, strides, arguments[:, STOP])
        )
        self.most_draws = int(np.bincount(owner[is_draw], minlength=1).max(initial=1))

        factor_offsets = offsets_of(np.bincount(part, minlength=len(self.ids)))
        self.table_starts = table_offsets[factor_offsets]
        self.assignment_counts = np.diff(offsets_of(assignments)[factor_offsets])
        shift, has_own = (self.node_offsets[:-1] - offsets[self.ids])[part], own != _NONE
        factors = np.concatenate((owner[~is_draw], np.flatnonzero(has_own)))
        nodes = np.concatenate((arguments[~is_draw, KEY], self.factor_nodes[has_own])) + shift[factors]
        vertices = nodes * len(self.variables) + np.concatenate((arguments[~is_draw, VARIABLE], own[has_own]))
        groups = self.factor_nodes * len(self._own) + self._groups[self.kinds]
        self.graph = FactorGraph(
            vertex_offsets=self.node_offsets * len(self.variables),
            sizes=np.tile(self.sizes, len(self.nodes)).astype(np.int32),
            vertex_nodes=np.repeat(self.nodes, len(self.variables)).astype(np.int32),
            factor_offsets=factor_offsets,
            factor_nodes=self.factor_nodes.astype(np.int32),
            continues=np.diff(groups, prepend=_NONE) == 0,
            scope_offsets=offsets_of(np.bincount(factors, minlength=count)),
            scopes=vertices[np.argsort(factors, kind="stable")].astype(np.int32),
            table_offsets=table_offsets,
        )

    def _check_size(self, entries: NDArray[np.float64], part: Wholes) -> None:
        if len(entries):
            totals = np.bincount(part, _BYTES_PER_ENTRY * entries + _BYTES_PER_FACTOR)
            wide = entries.max() > 1e6
            hint = (
                "use `Switch`, which costs a table per child and not one over all of them" if wide else None
            )
            what = f"the local tables of {self.describe(int(totals.argmax()))}"
            limits.check("memory", float(totals.max()), what, hint=hint)

    def describe(self, part: int) -> str:
        return str(self._structures._error("", structure=int(self.ids[part]))).removesuffix(": ")

    @cached_property
    def trees(self) -> JunctionTrees:
        return JunctionTrees(self.graph, describe=self.describe)

    def method(self, part: int) -> Method:
        return Method("junction tree", *self.trees.largest_clique(part))
