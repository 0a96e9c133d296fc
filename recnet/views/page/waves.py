"""The order in which an encoding network is computed: sweeps over the structure, wave by wave."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from recnet.encoding.unfold import Vertex
from recnet.views.unfolded import Unfolded
from recnet_dsl import Network

_NEEDS = {"child": "up", "parent": "down"}


@dataclass(frozen=True)
class Wave:
    """Vertices that are computed together. None reads another node of the same wave."""

    direction: Literal["up", "down", "outputs"]
    height: int | None
    vertices: list[Vertex]


@dataclass
class _Sweep:
    directions: set[str] = field(default_factory=set)
    states: list[str] = field(default_factory=list)


def waves(unfolded: Unfolded) -> list[Wave]:
    """The waves of states by rising height, or falling where they read parents; then one of all the
    outputs.
    """
    network, heights = unfolded.graph.network, unfolded.skeleton.heights
    places = [(name, node) for name, node in unfolded.graph.vertices if isinstance(node, int)]
    found = []
    for sweep in _sweeps(network):
        down = "down" in sweep.directions
        own = sorted((s for s in places if s[0] in sweep.states), key=lambda s: heights[s[1]], reverse=down)
        for height, vertices in groupby(own, key=lambda vertex: heights[vertex[1]]):
            found.append(Wave("down" if down else "up", height, list(vertices)))
    if outputs := [vertex for vertex in places if network.variables[vertex[0]].role == "output"]:
        found.append(Wave("outputs", None, list(outputs)))
    return found


def _sweeps(network: Network) -> list[_Sweep]:
    """Group the components into sweeps.

    A component joins the sweep before it, unless one needs children first and the other parents first.
    """
    sweeps = [_Sweep()]
    for component in network.components:
        edges = [e for e in network.edges if e.target in component.states and e.source in sweeps[-1].states]
        own: set[str] = set() if component.direction == "flat" else {component.direction}
        needs = own | {_NEEDS[step.to] for edge in edges for step in edge.shift.steps}
        if len(needs | sweeps[-1].directions) > 1:
            sweeps.append(_Sweep(own))
        else:
            sweeps[-1].directions |= needs
        sweeps[-1].states += component.states
    return sweeps
