"""One vector for each structure, from a model's states."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing, one_of
from recnet.encoding.sides import elsewhere
from recnet.engine.state import State
from recnet.model import answers
from recnet.structures import Structures
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.types import Real

POOLS = ("mean", "sum", "max", "supersource")

Pools = dict[str, str | None]
"""How each state is pooled over the nodes. A state per structure has None."""


def chosen_pools(network: Network, name: str | None, pool: str | None) -> Pools:
    """The state `name`, or else the model's readout, with the pooling that the caller or the model gives."""
    if pool is not None:
        one_of("pool", pool, POOLS)
    states = {
        v.name: v
        for v in network.variables.values()
        if v.role == "state" and isinstance(v.type, Real) and not (v.hidden or v.per_link)
    }
    if name is not None and not (isinstance(name, str) and name in states):
        raise ArgumentError(
            f"`state` must name a real state at the nodes or per structure ({listing(states)}), not {name!r}"
        )
    found = [states[name]] if name is not None else _readout(network, states, at_nodes=pool is not None)
    if not found:
        advice = f"name one of {listing(states)}" if states else "`posteriors` gives hidden states"
        raise ArgumentError(
            f"the model {network.signature.name} has no real state that is read out\nhelp: {advice}"
        )
    if pool is not None and found[0].per_structure:
        raise ArgumentError(f"`{name}` is `per structure` already, so there is nothing to pool")
    return {v.name: None if v.per_structure else pool or _own_pool(network, v.name) for v in found}


def embed(pools: Pools, state: State, data: Structures) -> answers.Results:
    """Each of the states in `pools`, with a row for each structure."""

    def of_piece(piece: Structures) -> answers.Results:
        states, signature, found = answers.states(state, piece), state.engine.signature, {}
        for variable in (variable for variable in signature.variables if variable.name in pools):
            name, rows, nodes = variable.name, states[variable.name], piece
            if (foreign := elsewhere(signature, variable, piece)) is not None:
                rows, nodes = rows[~foreign], piece.sources if variable.side == "source" else piece.targets
            found[name] = _pooled(rows, pools[name], nodes)
        return found

    return answers.piece_by_piece(state, data, of_piece)


def _readout(network: Network, states: dict[str, Variable], *, at_nodes: bool) -> list[Variable]:
    """The states per structure that read the nodes; or else the states at the nodes that are read out."""
    variables = network.variables
    edges = [edge for edge in network.edges if not variables[edge.source].per_structure]
    pooling = {edge.target for edge in edges if variables[edge.target].per_structure}
    if not at_nodes and (found := [v for v in states.values() if v.name in pooling]):
        return found
    read = {
        edge.source for edge in edges if edge.target in pooling or variables[edge.target].role == "output"
    }
    return [v for v in states.values() if v.name in read]


def _own_pool(network: Network, name: str) -> str:
    """The way in which the model itself reduces a state over the nodes, or else the mean."""
    whole = (network.equations[v.name].value for v in network.variables.values() if v.per_structure)
    for expr in e.walk(*whole):
        if isinstance(expr, e.Reduce) and expr.link.range == "nodes" and expr.op in POOLS:
            terms = e.walk(expr.body)
            if any(isinstance(term, e.Read) and term.variable == name for term in terms):
                return expr.op
    readers = (network.variables[edge.target] for edge in network.edges if edge.source == name)
    return "supersource" if any(reader.at_supersource for reader in readers) else "mean"


def _pooled(rows: NDArray[Any], pool: str | None, data: Structures) -> NDArray[Any]:
    if pool is None:
        return rows
    sizes = np.diff(data.offsets)
    result, filled = np.zeros((len(data), *rows.shape[1:]), rows.dtype), sizes > 0
    if pool == "supersource":
        if (lacking := filled & (data.supersources < 0)).any():
            reason = 'it has no supersource to take a state from\nhelp: pool by "mean", "sum" or "max"'
            raise data._error(reason, int(lacking.argmax()))
        result[filled] = rows[data.supersources[filled]]
    elif pool == "max":
        result[filled] = np.maximum.reduceat(rows, data.offsets[:-1][filled])
    else:
        sums = np.add.reduceat(rows, data.offsets[:-1][filled], dtype=np.float64)
        result[filled] = (sums.T / sizes[filled]).T if pool == "mean" else sums
    return result
