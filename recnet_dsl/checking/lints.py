"""Warnings: what is allowed, and probably not meant."""

import math
from collections.abc import Mapping

from recnet_dsl.checking.coverage import dead_rules
from recnet_dsl.checking.nil_rules import domains
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.nil import NOTHING, Flow
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component, Edge
from recnet_dsl.network.shifts import Link
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Open

LARGE_TABLE = 1_000_000
"""Entries of a simplex, each of which needs counts of its own in the data."""
LARGE_ARRAY = 100_000_000
_SEARCH_STEPS = 200_000


def warn_unused(edges: tuple[Edge, ...], context: Context) -> None:
    read = {edge.source for edge in edges if edge.source != edge.target}
    has_outputs = any(variable.role == "output" for variable in context.variables.values())
    for name, symbol in context.symbols.items():
        variable = context.variables.get(name)
        if variable is None:
            unused = name not in context.used
        elif variable.role == "input":
            unused = name not in read
        else:
            # Without outputs, the states are the result; and an observed one counts in the likelihood.
            observed = variable.hidden and variable.attribute is not None
            unused = variable.role == "state" and has_outputs and name not in read and not observed
        if unused:
            noun = symbol.noun.partition(" ")[2]
            message = f"the {noun} `{name}` is never used" + (
                " by another variable" if symbol.kind == "state" else ""
            )
            context.report.add(Mistake("RN201", symbol.span, message, "unused"))


def warn_dead_rules(rule_spans: Mapping[e.Match, tuple[Span, ...]], context: Context) -> None:
    """A `match` in a `fn` is checked at each call, and a rule is dead only if it is so in all of them."""
    dead: dict[tuple[Span, ...], dict[int, bool]] = {}
    for match, spans in rule_spans.items():
        if dead.get(spans) == {}:
            continue
        values = domains(match, NOTHING, Flow(context))
        found = {
            i: any(
                code == e.NIL and not domain.nil
                for code, domain in zip(match.patterns[i], values, strict=True)
            )
            for i in dead_rules(match.patterns, values, _SEARCH_STEPS)
        }
        dead[spans] = {i: never_nil for i, never_nil in dead.get(spans, found).items() if i in found}
    for spans, rules in dead.items():
        for i, never_nil in rules.items():
            reason = "its subject is never nil" if never_nil else "the rules above it take all its cases"
            context.report.add(
                Mistake("RN202", spans[i], f"this rule can never fire: {reason}", "never fires")
            )


def warn_large(places: Mapping[str, Span], context: Context) -> None:
    for name, parameter in context.parameters.items():
        size = math.prod(size for size in parameter.shape if isinstance(size, int))
        if size >= (LARGE_TABLE if parameter.kind == "simplex" else LARGE_ARRAY):
            count = f"{size:,}" if size < 10**24 else "more than 10^24"
            more = (
                " for each value in the data"
                if any(isinstance(size, Open) for size in parameter.shape)
                else ""
            )
            help = (
                "`Switch` needs one small table for each child"
                if parameter.kind == "simplex" and len(parameter.shape) > 2
                else None
            )
            context.report.add(
                Mistake("RN203", places[name], f"`{name}` has {count} entries{more}", "very large", help=help)
            )


def warn_idle_rounds(edges: tuple[Edge, ...], components: tuple[Component, ...], context: Context) -> None:
    recursive = {edge.source for edge in edges if edge.source == edge.target}
    for component in components:
        name, *others = component.states
        if component.rounds and not others and name not in recursive:
            message = f"the rounds of `{name}` have no effect, since it does not depend on itself"
            help = f"let its equation read `{name}`, or drop its rounds"
            context.report.add(Mistake("RN204", context.symbols[name].span, message, "no effect", help=help))


def warn_idle(edges: tuple[Edge, ...], frontiers: Mapping[str, Span], context: Context) -> None:
    shifted = {edge.source for edge in edges if edge.shift.steps}
    # One step along a link that exists always finds a node.
    may_miss = {
        edge.source
        for edge in edges
        if len(edge.shift.steps) > 1 or any(not isinstance(step.position, Link) for step in edge.shift.steps)
    }
    for name, span in frontiers.items():
        if name in shifted and name not in may_miss:
            message = f"no shift meets the frontier of `{name}`: they follow only links that exist"
            help = "a reduction over `positions` meets it at each missing child"
            context.report.add(Mistake("RN204", span, message, "never reached", help=help))
        elif name not in shifted:
            message = f"the frontier of `{name}` has no effect, since no shift reads `{name}`"
            context.report.add(Mistake("RN204", span, message, "no effect"))
    for name, variable in context.variables.items():
        takes_alphabet = isinstance(variable.type, Categorical) and isinstance(variable.type.size, Open)
        if (
            variable.role == "state"
            and variable.attribute is not None
            and not (variable.hidden or takes_alphabet)
        ):
            message = f"`from` has no effect on `{name}`: only a hidden state is observed"
            help = "to fit a computed value to data, add an `output`"
            context.report.add(
                Mistake("RN204", context.symbols[name].span, message, "computed, not hidden", help=help)
            )
