"""For sampling, each variable that is drawn becomes a state, and autoregressive inputs read the draws."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from recnet.encoding.attributes import only_a_density
from recnet_dsl.declarations import Variable
from recnet_dsl.network.network import Component, Edge, Network
from recnet_dsl.network.shifts import NEUTRAL


@dataclass(frozen=True, slots=True)
class Ancestry:
    """The order in which a sample is made."""

    network: Network
    """The network with nothing hidden. The inputs that are filled, and the outputs they read, are states."""
    history: Mapping[str, str]
    """For each autoregressive input, the output whose value it takes at the same node."""
    components: tuple[Component, ...]
    """The components whose states are drawn or depend on a draw. The others are as in the model."""
    refusal: str | None
    """Why the network cannot be sampled, if it cannot."""


def ancestry(network: Network) -> Ancestry:
    """Work out the order in which `network` is sampled."""
    if network.signature.generator:
        return Ancestry(
            network, {}, (), f"{network.file} makes its own structures: draw them with `generate`"
        )
    history = _history(network)
    random = [name for name, v in network.variables.items() if v.random and v.role != "output"]
    filled = [*random, *history, *history.values()]
    variables = {
        name: replace(v, role="state", hidden=False, optional=False) if name in filled or v.hidden else v
        for name, v in network.variables.items()
    }
    copies = [Edge(output, name, NEUTRAL, network.equations[output].span) for name, output in history.items()]
    sampled = replace(network, variables=variables, edges=(*network.edges, *copies))
    components, refusal = _components(sampled, filled, list(history))
    if declared := [v for v in network.variables.values() if v.declared]:
        components, refusal = (), f"{network.file} cannot be sampled: {only_a_density(declared[0], 'draw')}"
    return Ancestry(sampled, history, components, refusal)


def _history(network: Network) -> dict[str, str]:
    # No child shift reaches an output at the supersource or per structure, so that is nobody's history.
    variables: list[Variable] = list(network.variables.values())
    outputs = {v.attribute: v.name for v in variables[::-1] if v.role == "output" and not v.by_structure}
    inputs = [v for v in variables if v.role == "input" and not v.per_link]
    return {v.name: outputs[v.attribute] for v in inputs if v.attribute in outputs}


def _components(
    network: Network, filled: list[str], histories: list[str]
) -> tuple[tuple[Component, ...], str | None]:
    import networkx as nx

    rank = {name: i for i, (name, v) in enumerate(network.variables.items()) if v.role == "state"}
    edges = [edge for edge in network.edges if edge.source in rank and edge.target in rank]
    graph: nx.DiGraph[str] = nx.DiGraph([(edge.source, edge.target) for edge in edges])
    neutral = (edge for edge in edges if not edge.shift.steps and edge.source not in network.starts)
    same_node: nx.DiGraph[str] = nx.DiGraph([(edge.source, edge.target) for edge in neutral])
    graph.add_nodes_from(rank)
    same_node.add_nodes_from(rank)
    for name in (name for layer in nx.bfs_layers(graph, histories) for name in layer):
        if (variable := network.variables[name]).rounds or variable.per_link:
            return (), (
                f"{network.file} cannot be sampled: `{name}` (line {network.equations[name].span.line}) "
                f"{'has rounds' if variable.rounds else 'is per link'}, and reads the past of an output"
            )
    condensed = nx.condensation(graph.subgraph(n for layer in nx.bfs_layers(graph, filled) for n in layer))
    home = condensed.graph["mapping"]
    members: dict[int, list[str]] = {}
    for name in nx.lexicographical_topological_sort(same_node, key=rank.__getitem__):
        if name in home:
            members.setdefault(home[name], []).append(name)
    turns: dict[tuple[int, str], Edge] = {}
    for edge in edges:
        if edge.source in home and home[edge.source] == home[edge.target]:
            for step in edge.shift.steps:
                turns.setdefault((home[edge.source], step.to), edge)
    components = []
    for part in nx.lexicographical_topological_sort(condensed, key=lambda part: rank[members[part][0]]):
        if cycle := network.rounds_of.get(members[part][0]):
            components.append(cycle)
            continue
        up, down = turns.get((part, "child")), turns.get((part, "parent"))
        if up and down:
            return (), _refusal(network, members[part], up, down)
        if pooled := turns.get((part, "node")) or turns.get((part, "neighbor")):
            return (), (
                f"{network.file} cannot be sampled: once its history is drawn too, `{pooled.target}` depends "
                f"on itself through `{pooled.shift.before(pooled.source)}` on line {pooled.span.line}, so no "
                "node can be drawn first"
            )
        components.append(Component(tuple(members[part]), "up" if up else "down" if down else "flat"))
    return tuple(components), None


def _refusal(network: Network, names: list[str], up: Edge, down: Edge) -> str:
    reads = (f"`{e.target}` reads `{e.shift} {e.source}` on line {e.span.line}" for e in (up, down))
    return (
        f"{network.file} cannot be sampled: once its history is drawn too, "
        f"{', '.join(f'`{name}`' for name in names)} depend on each other through both child and parent "
        f"shifts ({', and '.join(reads)}), so no node can be drawn first"
    )
