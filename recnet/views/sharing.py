"""How much of a structure a model computes only once."""

from typing import Any

from numpy.typing import NDArray

from recnet.compiler.sharing import deciding_inputs, why_not_shared
from recnet.encoding.attributes import column_of
from recnet.runtime.sharing import equal_substructures
from recnet.structures import Structures
from recnet.structures.columns import BadValue
from recnet_dsl import Network
from recnet_dsl.types import Categorical


def computed_nodes(network: Network, structure: Structures) -> int:
    """At how many nodes states are computed. An input that the data lacks is the same everywhere."""
    nodes = int(structure.offsets[-1])
    if why_not_shared(network):
        return nodes
    labels: dict[bool, list[NDArray[Any]]] = {False: [], True: []}
    for variable in map(network.variables.__getitem__, deciding_inputs(network)):
        if (column := column_of(variable, structure)) is not None:
            try:
                is_category = isinstance(variable.type, Categorical)
                labels[variable.per_link].append(
                    column.categories().codes if is_category else column.numbers()
                )
            except BadValue:
                return nodes
    return equal_substructures(structure, labels[False], labels[True])[1]


def describe_sharing(network: Network, structure: Structures) -> str:
    nodes = int(structure.offsets[-1])
    if reason := why_not_shared(network):
        return f"nothing is merged: {reason}"
    return f"states are computed at {computed_nodes(network, structure):,} of {nodes:,} nodes"
