"""The order in which an encoding network is computed: sweeps over the structure, wave by wave."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from recnet.encoding.unfold import FRONTIER, STRUCTURE, Vertex, node_of
from recnet.views.unfolded import Unfolded
from recnet_dsl.declarations import described_rounds
from recnet_dsl.network.network import Component

_NEEDS = {"child": "up", "parent": "down", "node": STRUCTURE, "neighbor": STRUCTURE}


@dataclass(frozen=True)
class Wave:
    """Vertices that are computed together. None reads another node of the same wave, except in `rounds`.

    The wave `next` gives the states with rounds their next values. `rounds` is a whole cycle whose rounds
    share their vertices. On graphs, a `flat` wave holds all the nodes. The wave `generate` is one node of a
    target, with its states and its outputs.
    """

    direction: Literal["up", "down", "flat", "structure", "start", "next", "rounds", "outputs", "generate"]
    height: int | None
    vertices: list[Vertex]
    when: str = ""
    """Its place among the rounds, or in the order of generation, in words."""


@dataclass
class _Sweep:
    directions: set[str] = field(default_factory=set)
    states: list[str] = field(default_factory=list)


def waves(unfolded: Unfolded) -> list[Wave]:
    """The waves of states by rising height, or falling where they read parents; then one of all the
    outputs. A state per structure has a wave of its own, and a cycle has waves for each of its rounds.

    A generator has those of its source, and then one for each node of its target.
    """
    network = unfolded.graph.network
    made = {name for name, variable in network.variables.items() if variable.side == "target"}
    vertices = [v for v in unfolded.graph.vertices if v[1] != FRONTIER and v[0] not in made]
    components = [component for component in network.components if component.states[0] not in made]
    found: list[Wave] = []
    for has_rounds, run in groupby(components, lambda component: component.rounds is not None):
        if has_rounds:
            found += [wave for cycle in run for wave in _rounds(cycle, vertices, unfolded) if wave.vertices]
        else:
            found += _swept(run, vertices, unfolded)
    if outputs := [vertex for vertex in vertices if network.variables[vertex[0]].role == "output"]:
        found.append(Wave("outputs", None, outputs))
    own, turns = unfolded.by_node(), unfolded.turns
    return found + [
        Wave("generate", None, own[node], f"turn {turns[node]} of {len(turns)}")
        for node in unfolded.generated
    ]


def _rounds(cycle: Component, vertices: list[Vertex], unfolded: Unfolded) -> Iterator[Wave]:
    variables, count = unfolded.graph.network.variables, unfolded.rounds(cycle.states[0])
    own = [vertex for vertex in vertices if vertex[0] in cycle.states]
    if not count:
        yield Wave("rounds", None, own, described_rounds(cycle.rounds))
        return
    plain = [part for part in cycle.parts if not variables[part.states[0]].rounds]
    for round in range(count + 1):
        present = [v for v in own if unfolded.copies.of(v[1]).round == (round if round < count else None)]
        iterated = [vertex for vertex in present if variables[vertex[0]].rounds]
        if round:
            yield Wave("next", None, iterated, f"round {round - 1}")
        else:
            yield Wave("start", None, iterated, "before round 0")
        yield from _swept(
            plain, present, unfolded, f"round {round}" if round < count else "after the last round"
        )


def _swept(
    components: Iterable[Component], vertices: list[Vertex], unfolded: Unfolded, when: str = ""
) -> Iterator[Wave]:
    def height(vertex: Vertex) -> int:
        return unfolded.heights[int(node_of(vertex[1]))]

    for sweep in _sweeps(components, unfolded):
        own, down = [vertex for vertex in vertices if vertex[0] in sweep.states], "down" in sweep.directions
        if STRUCTURE in sweep.directions:
            yield Wave(STRUCTURE, None, own, when)
        elif unfolded.over_graphs:
            yield from [Wave("flat", None, own, when)] * bool(own)
        else:
            for level, wave in groupby(sorted(own, key=height, reverse=down), key=height):
                yield Wave("down" if down else "up", level, list(wave), when)


def _sweeps(components: Iterable[Component], unfolded: Unfolded) -> list[_Sweep]:
    """Group the components into sweeps.

    A component joins the sweep before it, unless one needs children first and the other parents first,
    or it needs all the nodes of that sweep.
    """
    network, sweeps = unfolded.graph.network, [_Sweep()]
    for component in components:
        edges = [e for e in network.edges if e.target in component.states and e.source in sweeps[-1].states]
        own: set[str] = set() if component.direction == "flat" else {component.direction}
        steps = [step for edge in edges for step in edge.shift.steps]
        needs = own | {STRUCTURE if unfolded.over_graphs else _NEEDS[step.to] for step in steps}
        if network.variables[component.states[0]].per_structure:
            sweeps.append(_Sweep({STRUCTURE}))
        elif len(joint := needs | sweeps[-1].directions) > 1 or STRUCTURE in joint:
            sweeps.append(_Sweep(own))
        else:
            sweeps[-1].directions |= needs
        sweeps[-1].states += component.states
    return sweeps
