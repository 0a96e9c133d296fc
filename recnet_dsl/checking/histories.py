"""The rules that keep an output's own value from reaching it through its history: RN102."""

from collections import defaultdict, deque
from collections.abc import Hashable

import networkx as nx

from recnet_dsl.checking.cycles import graph_of
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.declare import autoregressive_inputs
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.limits import limits
from recnet_dsl.network.shifts import Step

_Route = int
"""A set of edges, with a bit for each place in their list."""


def check_histories(edges: list[Written], context: Context) -> None:
    """Refuse a history that has no order to be read in, or that can return to the node that it came from."""
    variables, symbols = context.variables, context.symbols
    for name, output in autoregressive_inputs(context).items():
        if variables[name].many or context.over_graphs:
            why = "a bag is no history" if variables[name].many else "on graphs no node comes before another"
            message = f"`{name}` reads the attribute of the output `{output.name}`, but {why}"
            help = "to give the model some labels as input, store those under another attribute"
            notes = [symbols[output.name].note]
            context.report.add(
                Mistake(
                    "RN102", symbols[name].span, message, "would give the answer away", help=help, notes=notes
                )
            )
            continue
        sound = [written for written in edges if _is_allowed(written, name, context)]
        graph = graph_of(variables, sound)
        for own in variables.values():
            if own.role == "output" and own.attribute == output.attribute and not own.by_structure:
                later, earlier = nx.descendants(graph, name), nx.ancestors(graph, own.name)
                between = later & earlier | {name, own.name}
                inner = [w for w in sound if w.edge.source in between and w.edge.target in between]
                _check_routes(name, own.name, inner, context)


def _is_allowed(written: Written, history: str, context: Context) -> bool:
    """Whether the edge keeps the rules on histories and outputs. Any other has its diagnostic already."""
    edge, variables = written.edge, context.variables
    if variables[edge.source].role == "output":
        return False
    if variables[edge.target].role == "output":
        return edge.source != history and (edge.shift.over_nodes or not edge.shift.steps)
    return edge.source != history or (bool(edge.shift.steps) and _only_down(written))


def _only_down(written: Written) -> bool:
    return all(step.to == "child" for step in written.edge.shift.steps)


def _check_routes(history: str, output: str, edges: list[Written], context: Context) -> None:
    """Refuse a route whose shifts may end where they began. All `edges` lie between the two variables."""
    back = [written for written in edges if not _only_down(written)]
    if not back or not context.structures:
        return
    leak = next((w for w in back if w.edge.shift.over_nodes or w.edge.shift.over_neighbors), None)
    help = f"between `{history}` and `{output}`, use child shifts alone"
    # Where two paths may join the same nodes, any route that goes both up and down may close.
    if leak is None and 1 in (context.structures.indegree, context.structures.outdegree):
        if not (route := _closed_route(history, output, edges)):
            return
        edges = [written for at, written in enumerate(edges) if route >> at & 1]
        back = [written for written in edges if not _only_down(written)]
        if context.structures.outdegree != 1:
            help += f", or name the positions: `q2 x`, with `x = q1^-1 {history}`, is the left sibling's"
    leak = leak or back[0]
    graph, source, target = graph_of((), edges), leak.edge.source, leak.edge.target
    path = " -> ".join([*nx.shortest_path(graph, history, source), *nx.shortest_path(graph, target, output)])
    reached = "every node" if leak.edge.shift.over_nodes else "the parent"
    context.report.add(
        Mistake(
            "RN102",
            leak.source,
            f"the output `{output}` can read its own value, which `{history}` holds: {path}",
            f"a node's parent has read its `{output}`, and this reads {reached}",
            help=help,
            notes=[(context.symbols[history].span, f"the history of `{output}`")],
        )
    )


def _closed_route(history: str, output: str, edges: list[Written]) -> _Route:
    """The edges of a walk in a forest from `output` to `history` at the same node, or 0 if there is none.

    A walk in a forest returns only if it undoes each of its steps, so the steps nest as brackets do. This is
    reachability under that grammar: `closed[a, b]` holds a walk from the place `a` to `b` that returns.
    """
    moves = _moves(edges)
    closed: dict[tuple[Hashable, Hashable], _Route] = {}
    waiting: deque[tuple[Hashable, Hashable]] = deque()
    # For each place: the walks that end with a step to it, and those that return to it and take one more.
    before: defaultdict[Hashable, list[tuple[Hashable, Step, _Route]]] = defaultdict(list)
    after: defaultdict[Hashable, list[tuple[Hashable, Step, _Route]]] = defaultdict(list)
    work, what = 0, f"the routes from `{history}` to `{output}`"

    def add(start: Hashable, end: Hashable, route: _Route) -> None:
        if (start, end) not in closed:
            closed[start, end] = route
            waiting.append((start, end))

    add(output, output, 0)
    while waiting and (output, history) not in closed:
        start, at = waiting.popleft()
        for to, step, edge in moves[at]:
            route = closed[start, at] | edge
            work += 1 + (len(after[to]) + len(before[start]) if step else 0)
            limits.check("operations", work, what, hint="use child shifts alone")
            if step is None:
                add(start, to, route)
                continue
            add(to, to, 0)
            before[to].append((start, step, route))
            after[start].append((to, step, route))
            for end, last, rest in after[to]:
                if _undoes(step, last):
                    add(start, end, route | rest)
            for origin, first, so_far in before[start]:
                if _undoes(first, step):
                    add(origin, to, so_far | route)
    return closed.get((output, history), 0)


def _moves(edges: list[Written]) -> defaultdict[Hashable, list[tuple[Hashable, Step | None, _Route]]]:
    """The edges from reader to source, step by step. A place is a variable, or lies within a shift."""
    moves: defaultdict[Hashable, list[tuple[Hashable, Step | None, _Route]]] = defaultdict(list)
    for number, written in enumerate(edges):
        edge = written.edge
        steps = edge.shift.steps or (None,)
        places = [edge.target, *((number, taken) for taken in range(1, len(steps))), edge.source]
        for at, to, step in zip(places, places[1:], steps, strict=False):
            moves[at].append((to, step, 1 << number))
    return moves


def _undoes(first: Step, last: Step) -> bool:
    """Whether the two steps may cross one link in opposite directions."""
    numbered = isinstance(first.position, int) and isinstance(last.position, int)
    return first.to != last.to and (not numbered or first.position == last.position)
