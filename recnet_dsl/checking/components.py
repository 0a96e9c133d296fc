"""The order in which states are computed: the strongly connected components, and the steps of a round."""

from collections.abc import Iterable
from typing import Literal

import networkx as nx

from recnet_dsl.checking import cycle_rules, round_rules
from recnet_dsl.checking.cycles import graph_of
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.network.network import Component


def find_components(edges: list[Written], context: Context) -> tuple[Component, ...]:
    """The strongly connected sets of states, in an order to compute them in. Reports those that have none."""
    variables = context.variables
    rank = {name: i for i, (name, variable) in enumerate(variables.items()) if variable.role == "state"}
    inner = [written for written in edges if written.edge.source in rank and written.edge.target in rank]
    whole = graph_of(rank, inner)
    round_rules.check_start_reads(whole, inner, context)
    # An iterated state is read as it was in the round before, so no order has to follow its edges.
    within_round = [w for w in inner if not (variables[w.edge.source].rounds or w.edge.start)]
    same_node = graph_of(rank, [written for written in within_round if not written.edge.shift.steps])
    is_ordered = nx.is_directed_acyclic_graph(same_node)
    order = list(nx.lexicographical_topological_sort(same_node, key=rank.__getitem__) if is_ordered else rank)
    cycle_rules.check_cycles(order, within_round, context)

    steps = _steps(graph_of(rank, within_round), order, within_round, rank)
    place = {name: at for at, step in enumerate(steps) for name in step.states}
    components = []
    for members in _strongly_connected(whole, order, rank):
        parts = [steps[at] for at in sorted({place[name] for name in members})]
        if iterated := sorted((name for name in members if variables[name].rounds), key=rank.__getitem__):
            round_rules.check_members(members, iterated, context)
            plain = [part for part in parts if not variables[part.states[0]].rounds]
            parts = [*plain, *(steps[place[name]] for name in iterated)]
            states = tuple(name for part in parts for name in part.states)
            components.append(Component(states, "flat", variables[iterated[0]].rounds, tuple(parts)))
        else:
            components += parts
    return tuple(components)


def _steps(
    graph: "nx.DiGraph[str]", order: list[str], edges: list[Written], rank: dict[str, int]
) -> list[Component]:
    """The components of `graph`, each with the direction of the `edges` inside it."""
    sets = _strongly_connected(graph, order, rank)
    home = {name: at for at, members in enumerate(sets) for name in members}
    moves = {
        (home[written.edge.source], step.to)
        for written in edges
        if home[written.edge.source] == home[written.edge.target]
        for step in written.edge.shift.steps
    }

    def direction(at: int) -> Literal["up", "down", "flat"]:
        if (at, "child") in moves:
            return "up"
        return "down" if any((at, to) in moves for to in ("parent", "elder", "previous")) else "flat"

    return [Component(tuple(members), direction(at)) for at, members in enumerate(sets)]


def _strongly_connected(
    graph: "nx.DiGraph[str]", order: Iterable[str], rank: dict[str, int]
) -> list[list[str]]:
    """The strongly connected sets, each after those that it reads, and each with its states in `order`."""
    condensed = nx.condensation(graph)
    members: dict[int, list[str]] = {}
    for name in order:
        members.setdefault(condensed.graph["mapping"][name], []).append(name)
    parts = nx.lexicographical_topological_sort(
        condensed, key=lambda p: min(map(rank.__getitem__, members[p]))
    )
    return [members[part] for part in parts]
