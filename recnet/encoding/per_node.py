"""A parameter per node needs one skeleton for all structures, and may start from an attribute of its nodes.

The skeleton is kept as the alphabet `NODES`, with a value for each node. So whatever holds a model's
alphabets, such as a saved file or a worker, holds its skeleton too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.reporting import warn_of_data
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.attributes import describe_attributes
from recnet.errors import DataError
from recnet.structures import Structures
from recnet.structures.arrays import first, owners
from recnet.structures.scalars import BadValue
from recnet_dsl.declarations import Parameter, Signature

Array = NDArray[np.float64]

LENGTH = "length"
"""The attribute in which readers put the length of the branch above a node."""
LEAST_POSITIVE = 1e-12
"""A `positive` parameter starts here where its attribute is 0, as the length of a branch may be."""


def per_node(signature: Signature) -> list[Parameter]:
    """The parameters per node."""
    return [parameter for parameter in signature.parameters if parameter.per_node]


def raised(values: NDArray[Any], zeros: NDArray[np.bool_], chosen: NDArray[np.bool_]) -> NDArray[Any]:
    """The values, with the `chosen` of their `zeros` at a tenth of the median of the others, or at 0.1."""
    typical = np.median(values[~zeros]) if not zeros.all() else 1.0
    return np.where(chosen, typical / 10, values).astype(values.dtype)


def _spelled(data: Structures) -> list[str]:
    """Each node of the first structure, as its number and those of its children: `4:2,3`."""
    offsets = data.child_offsets[: data.offsets[1] + 1].tolist()
    children = ["" if child < 0 else str(child) for child in data.children[: offsets[-1]].tolist()]
    return [f"{node}:{','.join(children[a:b])}" for node, (a, b) in enumerate(pairwise(offsets))]


def require_skeleton(signature: Signature, skeleton: Alphabet, data: Structures) -> None:
    """Raise an error that names the first structure whose skeleton is not `skeleton`."""
    if not len(data):
        return
    count, sizes = len(skeleton), np.diff(data.offsets)
    if sizes[0] != count:
        raise _unlike(signature, data, 0, count)
    if (own := _spelled(data)) != skeleton.labels:
        raise _unlike(signature, data, 0, count, first(np.array(own) != np.array(skeleton.labels)))
    # The structures before `end` are known to be alike in what has been compared so far.
    end, node = first(sizes != count) or len(data), None
    degrees = np.diff(data.child_offsets[: end * count + 1]).reshape(end, count)
    if (at := first((degrees != degrees[0]).ravel())) is not None:
        end, node = divmod(at, count)
    links = int(data.child_offsets[count])
    children = data.children[: end * links].reshape(end, links)
    children = np.where(children < 0, -1, children - data.offsets[:end, None])
    if (at := first((children != children[0]).ravel())) is not None:
        end, node = at // links, int(owners(data.child_offsets[: count + 1])[at % links])
    if end < len(data):
        raise _unlike(signature, data, end, count, node)


def _unlike(
    signature: Signature, data: Structures, structure: int, count: int, node: int | None = None
) -> DataError:
    size = int(data.offsets[structure + 1] - data.offsets[structure])
    difference = (
        f"it has {size:,} nodes, not {count:,}" if node is None else f"node {node} has other children"
    )
    return data._error(
        f"the parameter `{per_node(signature)[0].name}` is `per node`, so all structures must have "
        f"the skeleton of the first that the model met, but this one has another: {difference}\n"
        "help: fit a model to each skeleton, or read the values as an `input`",
        structure=structure,
    )


@dataclass(frozen=True, slots=True)
class NodeFacts:
    """What some data says of the parameters per node."""

    skeleton: Alphabet | None
    """The skeleton of its first structure, if it has a structure."""
    values: Mapping[str, Array]
    """For each parameter whose attribute the data has, each node's first value of it, or NaN."""
    attributes: str
    """The data's attributes, for a message."""

    @classmethod
    def of(cls, signature: Signature, data: Structures) -> "NodeFacts":
        """The facts of structures in memory. They must have one skeleton."""
        if not len(data):
            return cls(None, {}, "")
        skeleton = Alphabet(_spelled(data))
        if not len(skeleton):
            name = per_node(signature)[0].name
            raise data._error(
                f"the parameter `{name}` is `per node`, but this structure has no node", structure=0
            )
        require_skeleton(signature, skeleton, data)
        started = (p for p in per_node(signature) if p.attribute is not None and p.attribute in data.nodes)
        return cls(skeleton, {p.name: _first_values(p, data) for p in started}, describe_attributes(data))

    @classmethod
    def joined(cls, parts: Iterable["NodeFacts"]) -> "NodeFacts":
        """The facts of data in parts. Binding will refuse a part with another skeleton than the first."""
        found = [part for part in parts if part.skeleton is not None]
        if not found:
            return cls(None, {}, "")
        values: dict[str, Array] = {}
        for name, own in (item for part in found for item in part.values.items()):
            if values.setdefault(name, own).shape == own.shape:
                values[name] = np.where(np.isnan(values[name]), own, values[name])
        return cls(found[0].skeleton, values, found[0].attributes)

    def start(self, parameter: Parameter, default: NDArray[np.floating]) -> Array | None:
        """A parameter's start, if its attribute has any value. `default` is its start without one.

        A node without a value takes the declared start, or else the mean of the others.
        """
        values = self.values.get(parameter.name)
        if values is None:
            warn_of_data(
                f"the nodes have no attribute `{parameter.attribute}` for the parameter `{parameter.name}` "
                f"to start from; in this data, {self.attributes}"
            )
        if values is None or not (known := ~np.isnan(values).reshape(len(values), -1).any(axis=1)).any():
            return None
        if values.size != default.size:
            raise DataError(
                f"the parameter `{parameter.name}` has {default[0].size:,} entries at each node, but the "
                f"attribute `{parameter.attribute}` has {values[0].size:,}"
            )
        values = values.reshape(default.shape).copy()
        if parameter.kind == "positive":
            if (negative := np.count_nonzero(values < 0)) > 0:
                warn_of_data(
                    f"{negative:,} of the values of `{parameter.attribute}` are negative, and the positive "
                    f"parameter `{parameter.name}` starts at {LEAST_POSITIVE:g} there"
                )
            values[values <= 0] = LEAST_POSITIVE
        values[~known] = (
            values[known].mean(axis=0) if parameter.initial.kind == "default" else default[~known]
        )
        return values


def _first_values(parameter: Parameter, data: Structures) -> Array:
    name = parameter.attribute or ""
    try:
        numbers = data.nodes.column(name).numbers()
    except BadValue as bad:
        reason = f"in `{name}`, from which the parameter `{parameter.name}` starts, {bad.reason}"
        raise data.nodes.error(reason, bad.row) from None
    rows = numbers.reshape(len(data), int(data.offsets[1]), -1)
    earliest = np.isnan(rows).any(axis=2).argmin(axis=0)
    values = np.asarray(rows[earliest, np.arange(len(earliest))], np.float64)
    if name == LENGTH and not np.isnan(values).all():
        values[np.isnan(values) & (data.indegrees[: len(values), None] == 0)] = 0  # A root has no branch.
    return values
