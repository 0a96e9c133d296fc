"""The vertices of one structure, and an order to compute them in."""

from graphlib import TopologicalSorter
from typing import NamedTuple

from recnet.encoding.skeleton import End, Skeleton
from recnet.encoding.unfold import FRONTIER, Vertex, unfold_skeleton
from recnet_dsl.network.network import Component, Network

Site = tuple[str, int | None]
"""A variable at a node. The node is None for a variable per structure, and in an empty structure."""
StateSite = tuple[str, int | End | None]
"""The same, or a state per link at one end of a link."""


class Cycle(NamedTuple):
    """All the vertices of a component with rounds, which are computed together."""

    component: Component
    iterated: list[StateSite]
    plain: list[StateSite]
    """Each of these comes after those of them that it reads."""


def schedule(network: Network, skeleton: Skeleton) -> list[StateSite | Cycle]:
    """The vertices and the cycles, each after all that it reads.

    The order inside a round comes from the arcs too, and so checks the `parts` that the compiler follows.
    """
    graph = unfold_skeleton(network, skeleton, folded=True)
    order = [vertex for vertex in graph.order() if vertex[1] != FRONTIER]
    # Inference runs over both sides of a pair. At the source, these read nothing.
    inferred = [v for v in network.variables.values() if v.side == "target" and (v.hidden or v.random)]
    if any(variable.hidden for variable in inferred):
        order += [
            (v.name, node) for v in inferred for node in skeleton.nodes if node not in skeleton.side(v.side)
        ]
    cycles = {each.states[0]: Cycle(each, [], []) for each in network.components if each.rounds}
    if not cycles:
        return list(map(_site, order))
    homes = {name: first for first, cycle in cycles.items() for name in cycle.component.states}
    sorter: TopologicalSorter[Vertex | str] = TopologicalSorter()
    for vertex in order:
        sorter.add(homes.get(vertex[0], vertex))
        if cycle := cycles.get(homes.get(vertex[0], "")):
            (cycle.iterated if network.variables[vertex[0]].rounds else cycle.plain).append(_site(vertex))
    for arc in graph.arcs:
        source, target = (homes.get(end[0], end) for end in (arc.source, arc.target))
        if source != target and arc.source[1] != FRONTIER:
            sorter.add(target, source)
    return [cycles[unit] if isinstance(unit, str) else _site(unit) for unit in sorter.static_order()]


def sites_of(unit: StateSite | Cycle) -> list[StateSite]:
    """The vertices of one step of a schedule."""
    return [*unit.iterated, *unit.plain] if isinstance(unit, Cycle) else [unit]


def _site(vertex: Vertex) -> StateSite:
    name, place = vertex
    return name, place if isinstance(place, int | End) else None
