"""The rules on the recursive network as a graph: RN101 to RN104, and RN107."""

from typing import Literal

import networkx as nx

from recnet_dsl.checking.cycles import cycles
from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.declare import autoregressive_inputs
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.network.network import Component


def check_roles(edges: list[Written], context: Context) -> None:
    """Check the edges that touch inputs and outputs. A `penalty` counts as a target of its own."""
    history = autoregressive_inputs(context)
    for written in edges:
        source, target = context.variables[written.edge.source], context.variables.get(written.edge.target)
        for mistake in _role_mistakes(written, source, target, history.get(source.name), context):
            context.report.add(mistake)


def _role_mistakes(
    written: Written, source: Variable, target: Variable | None, mirrored: Variable | None, context: Context
) -> list[Mistake]:
    steps, notes, mistakes = written.edge.shift.steps, [context.symbols[source.name].note], []
    pooled = written.edge.shift.over_nodes
    help: str | None
    if target and target.role == "input":
        message = f"the input `{target.name}` cannot depend on `{source.name}`: no edge enters an input"
        help = f"to model it, declare `{target.name}` as a `state` or an `output`"
        mistakes.append(
            Mistake("RN101", written.target, message, help=help, notes=[context.symbols[target.name].note])
        )
    if source.role == "output":
        message = f"`{written.edge.target}` reads the output `{source.name}`, but no edge leaves an output"
        help = "compute what both need as a `state`"
        if steps and not pooled:
            help = f"for its earlier values, shift an input: `input previous : ... from {source.attribute}`"
        mistakes.append(Mistake("RN102", written.source, message, "an output", help=help, notes=notes))
    elif mirrored and mirrored.per_structure:
        message = f"nothing may read `{source.name}`, which holds the output `{mirrored.name}`"
        mistakes.append(Mistake("RN102", written.source, message, "would give the answer away", notes=notes))
    elif mirrored and not (steps and all(step.to == "child" for step in steps)):
        message = f"only a child shift may read `{source.name}`, which holds the output `{mirrored.name}`"
        help = f"let a state read it at a child, as in `q1^-1 {source.name}`"
        mistakes.append(
            Mistake("RN102", written.source, message, "would give the answer away", help=help, notes=notes)
        )
    elif mirrored and target and target.role == "output":
        message = f"the output `{target.name}` reads `{source.name}` through a shift"
        help = (
            f"an autoregressive input is read by a state, not by the output itself: {_through_state(written)}"
        )
        return [Mistake("RN103", written.shift, message, "a shifted edge", help=help)]
    if steps and not pooled and target and target.role == "output" and not target.per_structure:
        message = f"the output `{target.name}` reads `{source.name}` at another node, which no output may"
        help = None if source.role == "output" else _through_state(written)
        mistakes.append(Mistake("RN103", written.shift, message, "a shifted edge", help=help))
    return mistakes


def _through_state(written: Written) -> str:
    return f"let a state read `{written.edge.shift} {written.edge.source}`, and the output read that state"


def components(edges: list[Written], context: Context) -> tuple[Component, ...]:
    """The strongly connected sets of states, in an order to compute them in. Reports those that have none."""
    rank = {name: i for i, (name, v) in enumerate(context.variables.items()) if v.role == "state"}
    inner = [written for written in edges if written.edge.source in rank and written.edge.target in rank]
    neutral = [written for written in inner if not written.edge.shift.steps]
    graph, same_node = _graph(rank, inner), _graph(rank, neutral)
    acyclic = _check_neutral_cycles(same_node, neutral, context)
    order = nx.lexicographical_topological_sort(same_node, key=rank.__getitem__) if acyclic else rank

    condensed = nx.condensation(graph)
    home = condensed.graph["mapping"]
    members: dict[int, list[str]] = {}
    for name in order:
        members.setdefault(home[name], []).append(name)
    within: dict[int, list[Written]] = {}
    for written in inner:
        if home[written.edge.source] == home[written.edge.target]:
            within.setdefault(home[written.edge.source], []).append(written)
    return tuple(
        Component(tuple(members[part]), _direction(members[part], within.get(part, []), context))
        for part in nx.lexicographical_topological_sort(
            condensed, key=lambda p: min(map(rank.__getitem__, members[p]))
        )
    )


def _graph(states: dict[str, int], edges: list[Written]) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(states)
    graph.add_edges_from((written.edge.source, written.edge.target) for written in edges)
    return graph


def _check_neutral_cycles(graph: "nx.DiGraph[str]", edges: list[Written], context: Context) -> bool:
    """Report one cycle in each strongly connected part, and say whether there was none."""
    found = list(cycles(graph, edges, edges))
    for cycle in found:
        source, target = cycle.closing.edge.source, cycle.closing.edge.target
        at_nodes = not any(context.variables[name].per_structure for name in cycle.names)
        context.report.add(
            Mistake(
                "RN104",
                cycle.closing.source,
                f"`{target}` depends on itself{' at the same node' * at_nodes}: {cycle}",
                f"`{target}` reads `{source}`",
                help=f"a cycle needs a shift on one of its edges, as in `q1^-1 {source}`"
                if at_nodes
                else "a state per structure is computed once, so it cannot be recursive",
                notes=cycle.notes,
            )
        )
    return not found


def _direction(states: list[str], edges: list[Written], context: Context) -> Literal["up", "down", "flat"]:
    up, down = (
        next((written for written in edges if any(step.to == to for step in written.edge.shift.steps)), None)
        for to in ("child", "parent")
    )
    if up and down:
        verb = "depends on itself" if len(states) == 1 else "depend on each other"
        context.report.add(
            Mistake(
                "RN107",
                down.shift,
                f"{listed(states, 'and')} {verb} through both child and parent shifts",
                "a parent shift" if up is not down else "both kinds of shift",
                help="use one state for the way up, and another, which may read the first, for the way down",
                notes=[(up.shift, "a child shift")],
            )
        )
    return "up" if up else "down" if down else "flat"
