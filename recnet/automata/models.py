"""The automaton that a model of categorical states is."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from typing import Any

from recnet.arguments import ArgumentError
from recnet.automata.acceptor import Acceptor
from recnet.automata.subsets import ENTRY_BYTES
from recnet.automata.table import Table
from recnet.structures import Structures
from recnet_dsl import Network, expressions, limits
from recnet_dsl.types import Categorical


def table_of(acceptor: Acceptor) -> Table:
    """A state for each combination of values that a node can show to its parent."""
    model, network = acceptor.model, acceptor.model.network
    outdegree = _checked_outdegree(network)
    limits.check(
        "memory",
        len(acceptor.symbols) * 2 ** min(outdegree, 100) * ENTRY_BYTES,
        f"listing the transitions of outdegree {outdegree:,}",
    )
    patterns = [
        (),
        *((*rest, True) for rank in range(outdegree) for rest in product((True, False), repeat=rank)),
    ]
    symbol_is_read = any(edge.source == acceptor.input and edge.shift.steps for edge in network.edges)

    def keys(data: Structures) -> list[Hashable]:
        columns = [*model.states(data).values(), *[data.nodes[acceptor.attribute]] * symbol_is_read]
        values = [column[data.supersources].tolist() for column in columns]
        return list(zip(*values, strict=True)) if values else [()] * len(data)

    explored = acceptor.explore(list(product(acceptor.symbols, patterns)), keys)
    assert explored is not None
    return replace(explored[1], names=_names(explored[0]) or explored[1].names)


def _names(keys: list[tuple[tuple[Any, ...], bool]]) -> tuple[str, ...] | None:
    """The model's own words for the states, if they tell them apart."""
    names = tuple("_".join(map(str, values)) for values, _ in keys)
    return names if len(set(names)) == len(names) and all(names) else None


def _checked_outdegree(network: Network) -> int:
    def refusal(reason: str) -> ArgumentError:
        return ArgumentError(
            f"{network.signature.name} is no frontier-to-root automaton: {reason}\n"
            "help: `recnet.automata.extract` finds the automaton that it follows on given data"
        )

    for variable in network.variables.values():
        if variable.hidden:
            raise refusal(f"`{variable.name}` is hidden")
        if variable.role == "state" and not isinstance(variable.type, Categorical):
            raise refusal(f"the state `{variable.name}` is not categorical")
    if not network.signature.causal:
        raise refusal("it looks upwards")
    if not network.classification.canonical:
        raise refusal("a shift has more than one step")
    parts = expressions.walk(*(equation.value for equation in network.equations.values()))
    if any(isinstance(part, expressions.Fact) and part.name == "height" for part in parts):
        raise refusal("it reads `height`")
    if network.signature.structures.outdegree is None:
        raise refusal("its outdegree has no bound")
    return network.signature.structures.outdegree
