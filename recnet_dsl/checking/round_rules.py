"""The rules on a cycle with rounds, on its starts, and on the fact `round`: RN114 and RN115."""

from collections.abc import Iterable, Mapping

import networkx as nx

from recnet_dsl.checking.cycles import cycles
from recnet_dsl.checking.round_indices import check_indices
from recnet_dsl.declarations import described_rounds
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.elaboration.values import Invalid
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component, Equation
from recnet_dsl.span import Span


def check_start_reads(graph: "nx.DiGraph[str]", edges: list[Written], context: Context) -> None:
    """Report a start that reads a state which depends on the state that it starts."""
    for cycle in cycles(graph, edges, [written for written in edges if written.edge.start]):
        source, target = cycle.closing.edge.source, cycle.closing.edge.target
        what = "the state that it starts" if source == target else f"`{source}`, which depends on `{target}`"
        context.report.add(
            Mistake(
                "RN115",
                cycle.closing.source,
                f"the start of `{target}` reads {what}: {cycle}",
                "has no value before the first round",
                help="a start reads inputs, parameters and the states that come before its cycle",
                notes=cycle.notes,
            )
        )


def check_members(members: list[str], iterated: list[str], context: Context) -> None:
    """Check that the `iterated` states of a cycle have the same rounds, and that it has no latent class."""
    variables, symbols, first = context.variables, context.symbols, iterated[0]
    notes = [(symbols[first].span, f"`{described_rounds(variables[first].rounds)}`")]
    for name in iterated[1:]:
        if variables[name].rounds != variables[first].rounds:
            message = f"`{first}` and `{name}` depend on each other, so they need the same rounds"
            help = f"declare both {notes[0][1]}; or give `{name}` none, and each round computes it afresh"
            label = f"`{described_rounds(variables[name].rounds)}`"
            context.report.add(Mistake("RN114", symbols[name].span, message, label, help=help, notes=notes))
    for name in members:
        if variables[name].latent_class:
            message = f"the latent class `{name}` is drawn once, so it cannot be in the cycle of `{first}`"
            help = f"let `{name}` read `{first}`, or `{first}` read `{name}`, but not both"
            context.report.add(
                Mistake("RN108", symbols[name].span, message, "hidden", help=help, notes=notes)
            )


def check_round(
    components: Iterable[Component],
    equations: Mapping[str, Equation],
    starts: Mapping[str, Equation],
    penalties: Iterable[Equation],
    context: Context,
) -> None:
    """Check that `round` stands only where rounds are counted, and stays inside the axes that it indexes."""
    rounds = {name: component.rounds for component in components for name in component.states}
    # A faulty equation may have been meant to close a cycle.
    is_complete = not context.doubtful and not any(isinstance(eq.value, Invalid) for eq in equations.values())
    for name, equation in equations.items():
        if isinstance(count := rounds.get(name), int):
            check_indices(equation, count, context)
        elif count:
            problem = f"`{name}` is computed `until stable`, so every round must be the same"
            _refuse_round(equation, problem, "use a number of rounds, as in `for 3 rounds`", context)
        elif is_complete or not any(rounds.values()):
            help = "it serves the states of a cycle `for R rounds`, and the `let`s that only they read"
            _refuse_round(equation, f"`{name}` is computed once, outside any rounds", help, context)
    for name, start in starts.items():
        _refuse_round(start, f"the start of `{name}` comes before the first round", "write 0 for it", context)
    for penalty in penalties:
        _refuse_round(penalty, "a `penalty` is computed once, after the last round", None, context)


def _refuse_round(equation: Equation, problem: str, help: str | None, context: Context) -> None:
    for expr in e.walk(equation.value):
        if isinstance(expr, e.Fact) and expr.name == "round":
            line, column = equation.span.line, equation.span.column
            is_inside = line <= expr.span.line <= equation.span.end_line
            notes = [] if is_inside else [(Span(line, column, line, column + 1), "used here")]
            message = f"`round` has no value here: {problem}"
            context.report.add(Mistake("RN114", expr.span, message, "which round?", help=help, notes=notes))
            return
