"""How much of the data a model can compute only once."""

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
    """The fewest nodes at which states must be computed.

    An input that the data lacks is the same everywhere.
    """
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


def describe_sharing(
    network: Network, structure: Structures, data_set: Structures | None, *, always: bool = False
) -> list[str]:
    """Lines that say how much can be shared in a structure, and in the data set that it is from.

    A structure with nothing to share gets a line only if `always` is true.
    """
    if reason := why_not_shared(network):
        return [f"nothing is merged: {reason}"] * (always or data_set is not None)
    counts = []
    nodes, computed = int(structure.offsets[-1]), computed_nodes(network, structure)
    if always or computed < nodes:
        counts.append(("this structure", computed, nodes))
    if data_set is not None:
        whole = f"all {len(data_set):,} structures"
        counts.append((whole, computed_nodes(network, data_set), int(data_set.offsets[-1])))
    lines = [
        f"in {where}, states can be computed at {few:,} of {many:,} nodes" for where, few, many in counts
    ]
    return lines + ["a run shares them only where that pays"] * any(few < many for _, few, many in counts)
