"""The rules that keep an output's own value from reaching it through its history: RN102."""

import networkx as nx

from recnet_dsl.checking.cycles import graph_of
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.declare import autoregressive_inputs
from recnet_dsl.elaboration.edges import Written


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
        # A history that is read in any other way has its diagnostic already.
        sound = [w for w in edges if w.edge.source != name or (w.edge.shift.steps and _only_down(w))]
        graph = graph_of(variables, sound)
        for own in variables.values():
            if own.role == "output" and own.attribute == output.attribute and not own.by_structure:
                _check_paths(name, own.name, graph, sound, context)


def _only_down(written: Written) -> bool:
    return all(step.to == "child" for step in written.edge.shift.steps)


def _check_paths(
    history: str, output: str, graph: "nx.DiGraph[str]", edges: list[Written], context: Context
) -> None:
    """Refuse a way back from a parent, where `neighbors`, a state per link or rounds lead to the output."""
    between = nx.descendants(graph, history) & nx.ancestors(graph, output)
    inner = [written for written in edges if {written.edge.source, written.edge.target} <= between]
    back = [written for written in inner if not _only_down(written)]
    spreads = any(context.variables[name].rounds or context.variables[name].per_link for name in between)
    leak = next((w for w in back if w.edge.shift.over_neighbors), back[0] if back and spreads else None)
    if leak is None:
        return
    source, target = leak.edge.source, leak.edge.target
    path = " -> ".join([*nx.shortest_path(graph, history, source), *nx.shortest_path(graph, target, output)])
    context.report.add(
        Mistake(
            "RN102",
            leak.source,
            f"the output `{output}` can read its own value, which `{history}` holds: {path}",
            f"a node's parent has read its `{output}`, and this reads the parent",
            help=f"between `{history}` and `{output}`, use child shifts alone",
            notes=[(context.symbols[history].span, f"the history of `{output}`")],
        )
    )
