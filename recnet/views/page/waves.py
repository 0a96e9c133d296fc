"""The order in which an encoding network is computed: sweeps over the structure, wave by wave."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from recnet.encoding.unfold import FRONTIER, STRUCTURE, Vertex
from recnet.views.unfolded import Unfolded
from recnet_dsl import Network

_NEEDS = {"child": "up", "parent": "down", "node": STRUCTURE}


@dataclass(frozen=True)
class Wave:
    """Vertices that are computed together. None reads another node of the same wave."""

    direction: Literal["up", "down", "structure", "outputs"]
    height: int | None
    vertices: list[Vertex]


@dataclass
class _Sweep:
    directions: set[str] = field(default_factory=set)
    states: list[str] = field(default_factory=list)


def waves(unfolded: Unfolded) -> list[Wave]:
    """The waves of states by rising height, or falling where they read parents; then one of all the
    outputs. A state per structure has a wave of its own.
    """
    network, heights = unfolded.graph.network, unfolded.skeleton.heights
    places = [(name, node) for name, node in unfolded.graph.vertices if isinstance(node, int)]
    found = []
    for sweep in _sweeps(network):
        if STRUCTURE in sweep.directions:
            found.append(Wave(STRUCTURE, None, [(name, STRUCTURE) for name in sweep.states]))
            continue
        down = "down" in sweep.directions
        own = sorted((s for s in places if s[0] in sweep.states), key=lambda s: heights[s[1]], reverse=down)
        for height, level in groupby(own, key=lambda vertex: heights[vertex[1]]):
            found.append(Wave("down" if down else "up", height, list(level)))
    vertices = [vertex for vertex in unfolded.graph.vertices if vertex[1] != FRONTIER]
    if outputs := [vertex for vertex in vertices if network.variables[vertex[0]].role == "output"]:
        found.append(Wave("outputs", None, outputs))
    return found


def _sweeps(network: Network) -> list[_Sweep]:
    """Group the components into sweeps.

    A component joins the sweep before it, unless one needs children first and the other parents first,
    or it needs all the nodes of that sweep.
    """
    sweeps = [_Sweep()]
    for component in network.components:
        edges = [e for e in network.edges if e.target in component.states and e.source in sweeps[-1].states]
        own: set[str] = set() if component.direction == "flat" else {component.direction}
        needs = own | {_NEEDS[step.to] for edge in edges for step in edge.shift.steps}
        if network.variables[component.states[0]].per_structure:
            sweeps.append(_Sweep({STRUCTURE}))
        elif len(joint := needs | sweeps[-1].directions) > 1 or STRUCTURE in joint:
            sweeps.append(_Sweep(own))
        else:
            sweeps[-1].directions |= needs
        sweeps[-1].states += component.states
    return sweeps
