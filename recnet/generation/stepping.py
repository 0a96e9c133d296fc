"""A phase is run on a batch of hypotheses: its inputs are gathered, and its back end does the arithmetic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Backend
from recnet.encoding.attributes import only_a_density
from recnet.encoding.observations import Observations, Values
from recnet.encoding.values import no_values
from recnet.errors import RecnetError
from recnet.generation.nodes import DEPTH, NIL, OWNER, PARENT, POSITION, Fields, Nodes
from recnet.generation.phases import Phase, Recall, phases
from recnet.structures import Structures
from recnet.structures.arrays import take_runs
from recnet.structures.origins import Origins
from recnet.structures.pairs import source_ends
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Variable
from recnet_dsl.network.network import Network
from recnet_dsl.types import Categorical, Real, resolve


class Steps:
    """The phases of a generator, each with the back end that computes it."""

    def __init__(
        self, network: Network, dtype: np.dtype[Any], backend_of: Callable[[Network], Backend]
    ) -> None:
        assert network.signature.generator
        own = [variable for variable in network.variables.values() if variable.side == "target"]
        if declared := [variable for variable in own if variable.declared]:
            raise RecnetError(f"{network.file} cannot generate: {only_a_density(declared[0], 'draw')}")
        self.dtype, self.bound = dtype, network.signature.generator.targets.outdegree
        self.phases = [(phase, backend_of(phase.network)) for phase in phases(network)]
        self.labels = [v for v in own if v.attribute and (v.role == "output" or v.random) and not v.of_shape]
        """The variables that a generated tree has as attributes."""
        shifted = {edge.source for edge in network.edges if edge.shift.steps}
        self.kept = [v for v in own if v.name in shifted or v.of_shape or v in self.labels]
        """The variables of a node that are needed after it is made."""
        self.hidden = any(variable.random and variable.hidden and not variable.attribute for variable in own)
        """Whether a tree may come about in several ways."""


@dataclass(frozen=True, slots=True)
class Sources:
    """All that the targets read of their sources."""

    bounds: NDArray[np.int64]
    """Source `i` has the rows from `bounds[2 * i]` up to `bounds[2 * i + 1]`."""
    values: Mapping[str, Values]
    origins: Origins
    sizes: Mapping[str, int]

    def __len__(self) -> int:
        return len(self.origins.lines)

    @classmethod
    def none(cls, count: int, sizes: Mapping[str, int]) -> "Sources":
        return cls(np.zeros(2 * count + 1, np.int64), {}, Origins.of(count), sizes)

    @classmethod
    def of(cls, network: Network, backend: Backend, params: Arrays, pairs: Observations) -> "Sources":
        """The inputs of the sources of `pairs`, and the states that `backend` computes from them."""
        store = store_of(pairs.structures)
        bounds = np.repeat(store.skeleton.offsets, 2)[:-1]
        bounds[1::2] = source_ends(store)
        variables, values = network.variables, dict(pairs.values)
        for name, array in backend.states(params, pairs).items():
            if variables[name].side == "source" and not variables[name].per_link:
                values[name] = as_values(variables[name], array)
        return cls(bounds, values, store.skeleton.origins, pairs.sizes)


def as_values(variable: Variable, array: NDArray[Any]) -> Values:
    if isinstance(variable.type, Categorical):
        return Values(array.astype(np.int32), array >= 0)
    return Values(
        array if isinstance(variable.type, Real) else array.astype(np.int64), np.ones(len(array), bool)
    )


def observations(phase: Phase, sources: Sources, nodes: Nodes, new: Fields) -> Observations:
    """A structure for each of the `new` nodes, with all that the phase reads, and no value of an output."""
    owners, variables = new[OWNER], phase.network.variables.values()
    offsets, rows = np.zeros(len(owners) + 1, np.int64), np.zeros(0, np.int64)
    if phase.sees_source:
        offsets, rows = take_runs(sources.bounds, 2 * owners)
    values = {}
    for variable in variables:
        name, type = variable.name, variable.type
        if name in phase.recalls:
            values[name] = as_values(variable, _recalled(phase.recalls[name], sources, nodes, new))
        elif variable.role == "input":
            values[name] = _taken(sources.values[name], rows)
        elif variable.role == "output":
            shape = (
                tuple(resolve(size, sources.sizes) for size in type.shape) if isinstance(type, Real) else ()
            )
            values[name] = no_values(type, shape, len(owners))
    skeleton = Skeleton(offsets, np.zeros(len(rows) + 1, np.int64), (), sources.origins.take(owners))
    return Observations(Structures(Store(skeleton)), values, sources.sizes)


def with_value(data: Observations, variable: Variable, array: NDArray[Any]) -> Observations:
    return replace(data, values={**data.values, variable.name: as_values(variable, array)})


def _recalled(recall: Recall, sources: Sources, nodes: Nodes, new: Fields) -> NDArray[Any]:
    if recall.what == "fact":
        facts = {"position": new[POSITION], "depth": new[DEPTH], "supersource": new[PARENT] == NIL}
        return np.asarray((facts | {"indegree": new[PARENT] != NIL})[recall.name])
    if not recall.shift.steps:
        if recall.what == "no node":
            return np.zeros_like(new[OWNER])
        if recall.name in new:
            return new[recall.name]
        return np.asarray(sources.values[recall.name].data[new[OWNER]])
    rows = nodes.follow(recall.shift, new)
    return rows == NIL if recall.what == "no node" else nodes[recall.name][rows]


def _taken(values: Values, rows: NDArray[np.int64]) -> Values:
    if values.offsets is None:
        return Values(values.data[rows], values.present[rows])
    offsets, members = take_runs(values.offsets, rows)
    return Values(values.data[members], values.present[rows], offsets=offsets)
