"""The cycles that pass through no state with rounds, and have no order: RN104, RN107, RN112 and RN113."""

from collections.abc import Collection

import networkx as nx

from recnet_dsl.checking.cycles import Cycle, cycles, graph_of
from recnet_dsl.diagnostics.report import Mistake, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.edges import Written


def check_cycles(states: Collection[str], edges: list[Written], context: Context) -> None:
    """Report the cycles of `edges`, none of which leaves a state with rounds."""
    graph, neutral = graph_of(states, edges), [written for written in edges if not written.edge.shift.steps]
    home = nx.condensation(graph).graph["mapping"]
    refused = set()
    for cycle in cycles(graph_of(states, neutral), neutral, neutral):
        context.report.add(_neutral(cycle, context))
        if _suggests_rounds(cycle, context):
            refused.add(home[cycle.names[0]])

    def open_edges() -> list[Written]:
        return [w for w in edges if home[w.edge.source] == home[w.edge.target] not in refused]

    for cycle in cycles(graph, edges, [w for w in open_edges() if w.edge.shift.over_nodes]):
        context.report.add(_through_nodes(cycle, context))
        refused.add(home[cycle.names[0]])
    for cycle in cycles(graph, edges, [w for w in open_edges() if _needs_rounds(w, context)]):
        # No rounds would let a hidden variable be read in this way, and that has its own diagnostic.
        if not context.variables[cycle.closing.edge.source].hidden:
            context.report.add(_without_rounds(cycle, context))
        refused.add(home[cycle.names[0]])
    place = {name: at for at, name in enumerate(states)}
    within: dict[int, list[Written]] = {}
    for written in open_edges():
        within.setdefault(home[written.edge.source], []).append(written)
    for inner in within.values():
        _check_direction(inner, place, context)


def _suggests_rounds(cycle: Cycle, context: Context) -> bool:
    """Whether rounds are the likely cure for a neutral cycle, and a shift is none."""
    variables = [context.variables[name] for name in cycle.names]
    return any(context.on_graphs(v) or v.per_link or v.per_structure for v in variables)


def _neutral(cycle: Cycle, context: Context) -> Mistake:
    source, target = cycle.closing.edge.source, cycle.closing.edge.target
    at_nodes = not any(context.variables[name].per_structure for name in cycle.names)
    help = f"a cycle needs a shift on one of its edges, as in `q1^-1 {source}`, or a state with rounds"
    return Mistake(
        "RN104",
        cycle.closing.source,
        f"`{target}` depends on itself{' at the same node' * at_nodes}: {cycle}",
        f"`{target}` reads `{source}`",
        help=_give_rounds(cycle, context) if _suggests_rounds(cycle, context) else help,
        notes=cycle.notes,
    )


def _through_nodes(cycle: Cycle, context: Context) -> Mistake:
    source, target = cycle.closing.edge.source, cycle.closing.edge.target
    return Mistake(
        "RN112",
        cycle.closing.source,
        f"`{target}` depends on itself through `nodes`: {cycle}",
        f"`{target}` reads `{source}` at every node",
        help="use two states: one that the reduction reads, and another that reads its result; "
        f"or {_give_rounds(cycle, context)}",
        notes=cycle.notes,
    )


def _needs_rounds(written: Written, context: Context) -> bool:
    edge = written.edge
    if not edge.shift.steps:
        return context.variables[edge.source].per_link
    source = context.variables[edge.source]
    return context.on_graphs(source) or edge.shift.over_neighbors or source.per_link


def _without_rounds(cycle: Cycle, context: Context) -> Mistake:
    edge, notes = cycle.closing.edge, cycle.notes
    label = f"`{edge.target}` reads `{edge.source}`"
    if edge.shift.over_neighbors:
        way, label = "`neighbors`", f"{label} at a neighbor, which waits for this node in turn"
    elif context.variables[edge.source].per_link:
        way = f"the state per link `{edge.source}`"
    else:
        way, label = f"the shift `{edge.shift}`", f"{label} at another node"
        notes = [*notes, (context.header["kind"], "links may lead back to where they began")]
    return Mistake(
        "RN113",
        cycle.closing.source,
        f"`{edge.target}` depends on itself through {way}, and no state of the cycle has rounds: {cycle}",
        label,
        help=_give_rounds(cycle, context),
        notes=notes,
    )


def _give_rounds(cycle: Cycle, context: Context) -> str:
    """The help that names the state to iterate: the cycle's state per link, or else its first."""
    names = sorted(cycle.names, key=lambda name: context.symbols[name].span)
    name = next((name for name in names if context.variables[name].per_link), names[0])
    return f"declare `{name}` with `for 3 rounds` or `until stable`, so that each round reads the one before"


def _check_direction(edges: list[Written], place: dict[str, int], context: Context) -> None:
    up, down = (
        next((written for written in edges if any(step.to == to for step in written.edge.shift.steps)), None)
        for to in ("child", "parent")
    )
    if up and down:
        states = sorted({written.edge.source for written in edges}, key=place.__getitem__)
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
