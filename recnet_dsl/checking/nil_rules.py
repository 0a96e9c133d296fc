"""The rules that depend on where nil can occur: `?` axes, the coverage of `match`, and copied values."""

from recnet_dsl.checking.coverage import Domain, OutOfBudget, Pattern, Search
from recnet_dsl.diagnostics.report import Mistake, Note
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.nil import NOTHING, Facts, Flow
from recnet_dsl.elaboration.values import Invalid, unnamed
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import part_of
from recnet_dsl.network.network import Equation
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical

STEPS_PER_OPERATION = 10
"""The search for a missing case may take this many steps for each operation that the limit allows."""


def check_nil(equation: Equation, context: Context) -> None:
    """Check each use in `equation`, those inside a `let` included, under the conditions that lead to it."""
    flow, lenient, report = Flow(context, relied_on=True), Flow(context), context.report
    # Below a mistake, the conditions are not known.
    if isinstance(equation.value, Invalid):
        return
    if isinstance(equation.value.type, Categorical):
        for read in flow.sources(equation.value, NOTHING):
            message = f"{_quote(read, context)} can be nil here, and nil is no value of `{equation.target}`"
            help = "give a value for that case, with `if ... == nil` or a rule for `nil`"
            report.add(
                Mistake("RN004", read.span, message, "can be nil", help=help, notes=_use(read.span, equation))
            )
    pending, seen = [(equation.value, NOTHING)], set()
    while pending:
        expr, facts = item = pending.pop()
        if item in seen:
            continue
        seen.add(item)
        if isinstance(expr, e.Index) and expr.nil != "last" and isinstance(expr.index.type, Categorical):
            for read in (lenient if _takes_zeros(expr, context) else flow).sources(expr.index, facts):
                if context.variables[read.variable].role == "state":
                    report.add(_missing_entry(expr, read, equation, context))
        elif isinstance(expr, e.LogDensity) and isinstance(expr.value.type, Categorical):
            for read in flow.sources(expr.value, facts):
                message = f"{_quote(read, context)} can be nil here, and nil has no probability"
                help = "test for that case first, with `if ... == nil`"
                notes = _use(read.span, equation)
                report.add(Mistake("RN004", read.span, message, "can be nil", help=help, notes=notes))
        elif isinstance(expr, e.Match):
            with report.attempt():
                _check_coverage(expr, facts, flow, equation, context)
        pending += reversed(flow.branches(expr, facts))


def _takes_zeros(index: e.Index, context: Context) -> bool:
    """Whether an absent input does no harm here. Zeros are no probabilities, and no deviation."""
    part = part_of(index)
    parameter = context.parameters.get(part.name) if part else None
    return index.nil == "zeros" and parameter is not None and parameter.kind == "real"


def _missing_entry(
    index: e.Index, read: e.Read | e.LinkRead, equation: Equation, context: Context
) -> Mistake:
    array = unnamed(index.array)
    while isinstance(array, e.Index):
        array = unnamed(array.array)
    notes, axis = _use(read.span, equation), "this axis"
    if isinstance(array, e.Param):
        axis = f"this axis of `{array.name}`"
        notes.append((context.symbols[array.name].span, "declared here"))
    name = read.variable
    return Mistake(
        "RN004",
        read.span,
        f"{_quote(read, context)} can be nil here, but {axis} has no entry for nil",
        "nil where the shift finds no node",
        help=f"declare the axis as `{name}?`, give `{name}` a `frontier`, or test for `nil` first",
        notes=notes,
    )


def domains(match: e.Match, facts: Facts, flow: Flow) -> list[Domain]:
    """The values of each subject. Of a `categorical(*)`, one stands for all that no rule names."""
    sizes = [subject.type.size for subject in match.subjects if isinstance(subject.type, Categorical)]
    return [
        Domain(size if isinstance(size, int) else len(labels) + 1, bool(flow.sources(subject, facts)))
        for subject, size, labels in zip(match.subjects, sizes, match.labels, strict=True)
    ]


def _check_coverage(match: e.Match, facts: Facts, flow: Flow, equation: Equation, context: Context) -> None:
    keyword = Span(match.span.line, match.span.column, match.span.line, match.span.column + len("match"))
    anything = ", ".join("_" * len(match.subjects))
    search = Search(domains(match, facts, flow), limits.operations * STEPS_PER_OPERATION)
    try:
        case = search.uncovered(match.patterns)
    except OutOfBudget:
        what = f"proving that the rules at {context.report.place(keyword)} cover every case"
        limits.check("operations", limits.operations + 1, what, hint="end them with a rule of `_` only")
        return
    if case is not None:
        raise Mistake(
            "RN004",
            keyword,
            f"no rule of this `match` fits the case `{_spelled(case, match)}`",
            "not every case is covered",
            help=f"add a rule for it, or end with `{anything} -> ...`",
            notes=_use(keyword, equation),
        )


def _spelled(case: Pattern, match: e.Match) -> str:
    words = []
    for code, subject, labels in zip(case, match.subjects, match.labels, strict=True):
        assert isinstance(subject.type, Categorical)
        if code == e.NIL:
            words.append("nil")
        elif code is not None and code < len(labels):
            words.append(labels[code].text)
        elif code is None or not isinstance(subject.type.size, int):
            words.append("_")
        else:
            words.append(subject.type.labels[code] if subject.type.labels else str(code))
    return ", ".join(words)


def _quote(read: e.Read | e.LinkRead, context: Context) -> str:
    return context.report.quote(read.span, f"`{read.variable}`")


def _use(span: Span, equation: Equation) -> list[Note]:
    """The equation that leads to `span`, if that is in a `let` or a `fn`."""
    start = equation.span
    if start.line <= span.line <= start.end_line:
        return []
    return [(Span(start.line, start.column, start.line, start.column + len(equation.target)), "used here")]
