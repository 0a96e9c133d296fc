"""This module converts a model of categorical states to the automaton that it is."""

import math
from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet.automata.acceptor import Acceptor, Shape
from recnet.automata.subsets import ENTRY_BYTES
from recnet.automata.table import Table
from recnet.structures import Structures
from recnet_dsl import Network, limits
from recnet_dsl.network import expressions
from recnet_dsl.types import Categorical

_View = tuple[str, tuple[int, ...]]
"""A variable, at the node that these child positions lead to."""


def table_of(acceptor: Acceptor) -> Table:
    """The model's automaton, with a state for each combination of values that a node shows to those
    above it.
    """
    model, network = acceptor.model, acceptor.model.network
    if reason := _obstacle(network):
        raise ArgumentError(
            f"{network.signature.name} is no frontier-to-root automaton: {reason}\n"
            "help: `recnet.automata.extract` finds the automaton that it follows on given data"
        )
    shapes, views = _shapes(acceptor), _views(network)

    def keys(data: Structures) -> list[Hashable]:
        columns = {**model.states(data), acceptor.input: data.nodes[acceptor.attribute]}
        values = []
        for name, path in views:
            nodes = _descendants(data, path)
            values.append(np.where(nodes < 0, np.array(None), columns[name][nodes]).tolist())
        return list(zip(*values, strict=True)) if values else [()] * len(data)

    explored = acceptor.explore(shapes, keys)
    assert explored is not None
    return replace(explored[1], names=_names(explored[0]) or explored[1].names)


def is_small_automaton(acceptor: Acceptor, most_rules: int) -> bool:
    """Whether `table_of` accepts the model, and is sure to give at most `most_rules` rules."""
    network, alphabets = acceptor.model.network, acceptor.model.alphabets
    if _obstacle(network) or not network.classification.canonical:
        return False
    states = math.prod(len(alphabets[name]) for name, _ in _views(network))
    return len(acceptor.symbols) * math.prod([states + 1] * min(_outdegree(network), 100)) <= most_rules


def _outdegree(network: Network) -> int:
    return network.signature.structures.outdegree or 0


def _shapes(acceptor: Acceptor) -> list[Shape]:
    outdegree = _outdegree(acceptor.model.network)
    limits.check(
        "memory",
        len(acceptor.symbols) * 2 ** min(outdegree, 100) * 4 * ENTRY_BYTES,
        f"listing the transitions of outdegree {outdegree:,}",
    )
    patterns = [
        (),
        *((*rest, True) for rank in range(outdegree) for rest in product((True, False), repeat=rank)),
    ]
    return list(product(acceptor.symbols, patterns))


def _views(network: Network) -> list[_View]:
    """The states at a node, and what the shifts that pass through it go on to read."""
    views: list[_View] = [(v.name, ()) for v in network.variables.values() if v.role == "state"]
    anywhere = range(1, _outdegree(network) + 1)
    for edge in network.edges:
        steps = [[step.position] if isinstance(step.position, int) else anywhere for step in edge.shift.steps]
        count = math.prod(map(len, steps[1:])) * len(steps) ** 2
        limits.check("memory", count * ENTRY_BYTES, f"following the shift `{edge.shift}`")
        for walked in range(1, len(steps) + 1):
            views += [(edge.source, path) for path in product(*steps[walked:])]
    return list(dict.fromkeys(views))


def _descendants(data: Structures, path: tuple[int, ...]) -> NDArray[np.int64]:
    """The node that the child positions in `path` lead to from each root, or -1 for nil."""
    nodes, children = data.supersources.astype(np.int64), np.append(data.children, -1)
    for position in path:
        entries = data.child_offsets[nodes] + position - 1
        nodes = children[np.where((nodes >= 0) & (entries < data.child_offsets[nodes + 1]), entries, -1)]
    return nodes


def _names(keys: list[tuple[tuple[Any, ...], bool]]) -> tuple[str, ...] | None:
    """Names for the states from the model's own values, or `None` if those do not tell the states apart."""
    names = tuple("_".join("nil" if value is None else str(value) for value in values) for values, _ in keys)
    return names if len(set(names)) == len(names) and all(names) else None


def _obstacle(network: Network) -> str | None:
    for variable in network.variables.values():
        if variable.hidden:
            return f"`{variable.name}` is hidden"
        if variable.role == "state" and not isinstance(variable.type, Categorical):
            return f"the state `{variable.name}` is not categorical"
        if variable.role == "state" and variable.per_structure:
            return f"the state `{variable.name}` is per structure"
    if per_node := [name for name, parameter in network.parameters.items() if parameter.per_node]:
        return f"the parameter `{per_node[0]}` is per node"
    if not network.signature.causal:
        return "it looks upwards"
    parts = expressions.walk(*(equation.value for equation in network.equations.values()))
    if any(isinstance(part, expressions.Fact) and part.name == "height" for part in parts):
        return "it reads `height`"
    if network.signature.structures.outdegree is None:
        return "its outdegree has no bound; declare one, as in `over trees(outdegree = 2)`"
    return None
