"""The places where a bare name is a label: opposite a categorical in `==`, and in the rules of a `match`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recnet_dsl.diagnostics.report import Mistake, Reported, counted
from recnet_dsl.elaboration import operators
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.labels import as_label
from recnet_dsl.elaboration.patterns import check_pattern, check_subject
from recnet_dsl.elaboration.reads import ROUND_AND_DEGREE, is_known
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import (
    BOOLEAN,
    INTEGER,
    Invalid,
    Value,
    as_choice,
    is_numbered,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.parsing import syntax
from recnet_dsl.types import Categorical, Open, Real

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator


def check_equality(elaborator: Elaborator, node: syntax.Binary, scope: Scope) -> e.Expr:
    """Check `a == b` or `a != b`, where either side may be a label."""
    # A label needs the type of the other side, so that side is checked first.
    swap = _rank(elaborator, node.left, scope) < _rank(elaborator, node.right, scope)
    subject, other = (node.right, node.left) if swap else (node.left, node.right)
    first = elaborator.value(subject, scope)
    if isinstance(syntax.ungrouped(other), syntax.Nil):
        test = operators.is_nil(first, node.span)
        return test if node.op == "==" else operators.apply("not", [test], BOOLEAN, node.span)
    if isinstance(first.expr, Invalid) and as_label(other):
        raise Reported
    type = first.expr.type
    second = _label(elaborator, other, type, scope, assigned=False) if isinstance(type, Categorical) else None
    second = second or elaborator.value(other, scope)
    first = _label_despite_let(elaborator, subject, first, second, scope)
    second = _label_despite_let(elaborator, other, second, first, scope)
    left, right = (second, first) if swap else (first, second)
    return operators.compare(operators.COMPARISONS[node.op], left, right, node.span)


def _label_despite_let(
    elaborator: Elaborator, node: syntax.Node, value: Value, opposite: Value, scope: Scope
) -> Value:
    """Read the name of a `let` as a label if its `value` cannot be compared with `opposite`."""
    name, type = syntax.ungrouped(node), opposite.type
    if not isinstance(name, syntax.Name) or name.text in scope.names or not isinstance(type, Categorical):
        return value
    if isinstance(type.size, Open):
        is_label = not isinstance(value.type, Categorical)
    else:
        is_label = isinstance(value.type, Real) and elaborator.labels.find(name.text, type) is not None
    return value.holding(elaborator.labels.value(name, type, assigned=False)) if is_label else value


def _rank(elaborator: Elaborator, node: syntax.Node, scope: Scope) -> int:
    """A rank that is higher the more surely `node` is a value and not a label."""
    context, label = elaborator.context, as_label(node)
    if label is None:
        return -1 if isinstance(syntax.ungrouped(node), syntax.Nil) else 3
    if not isinstance(label, syntax.Name) or not is_known(label.text, scope, context):
        # Of `symbl == red`, the name that is no label of anything is the mistake.
        return int(isinstance(label, syntax.Name) and not elaborator.labels.types_with([label.text]))
    symbol, variable = context.symbols.get(label.text), context.variables.get(label.text)
    if label.text in scope.names or (symbol and symbol.kind == "let"):
        return 3
    return 3 if variable and isinstance(variable.type, Categorical) else 2


def _label(
    elaborator: Elaborator, node: syntax.Node, type: Categorical, scope: Scope, *, assigned: bool
) -> Value | None:
    """The value of `type` that `node` names, unless it is an expression."""
    context, label = elaborator.context, as_label(node)
    if label is None:
        return None
    if isinstance(label, syntax.Name):
        if label.text in scope.names:
            return None
        if isinstance(type.size, Open):
            named = not _may_be_categorical(label.text, context)
        else:
            named = elaborator.labels.find(label.text, type) is not None
        if not named and (is_numbered(type) or is_known(label.text, scope, context)):
            return None
    elif isinstance(label, syntax.Number) and is_numbered(type):
        return None
    return Value(elaborator.labels.value(label, type, assigned=assigned), node.span, context)


def _may_be_categorical(name: str, context: Context) -> bool:
    if variable := context.variables.get(name):
        return isinstance(variable.type, Categorical)
    symbol = context.symbols.get(name)
    return name in context.doubtful or bool(symbol and (symbol.kind == "let" or symbol.is_variable))


def check_match(elaborator: Elaborator, node: syntax.Match, scope: Scope, want: Categorical | None) -> e.Expr:
    report = elaborator.context.report
    values = [elaborator.value(subject, scope) for subject in node.subjects]
    subjects = [check_subject(elaborator, value, node, column) for column, value in enumerate(values)]
    patterns = []
    for rule in node.rules:
        with report.attempt():
            if len(rule.patterns) != len(subjects):
                found, wanted = counted(len(rule.patterns), "pattern"), counted(len(subjects), "subject")
                message = f"this rule has {found}, but the `match` has {wanted}"
                span = rule.patterns[0].span.through(rule.patterns[-1].span)
                raise Mistake("RN004", span, message, help="`_` fits anything")
            parts = zip(rule.patterns, subjects, strict=True)
            patterns.append(tuple([check_pattern(elaborator, part, subject) for part, subject in parts]))
    if scope.rehearsal:
        raise Reported
    type, results = _results(elaborator, node, scope, want)
    if len(patterns) < len(node.rules) or len(results) < len(node.rules):
        raise Reported
    exprs, labels = tuple([s.expr for s in subjects]), tuple([tuple(s.labels) for s in subjects])
    match = e.Match(exprs, tuple(patterns), tuple(results), labels, type=type, span=node.span)
    elaborator.rule_spans[match] = tuple([rule.span for rule in node.rules])
    return match


def _results(
    elaborator: Elaborator, node: syntax.Match, scope: Scope, want: Categorical | None
) -> tuple[Categorical, list[e.Expr]]:
    type = want or _labelled_type(elaborator, node, scope)
    values, results = [], []
    for rule in node.rules:
        with elaborator.context.report.attempt():
            label = _label(elaborator, rule.result, type, scope, assigned=True) if type else None
            values.append(label or elaborator.value(rule.result, scope, type))
    type = type or _common_type(values)
    for value in values:
        with elaborator.context.report.attempt():
            results.append(operators.define(value, type))
    return type, results


def _labelled_type(elaborator: Elaborator, node: syntax.Match, scope: Scope) -> Categorical | None:
    """The declared type whose labels a `match` gives, where the `match` defines no variable."""
    labels = [
        label
        for rule in node.rules
        if (label := as_label(rule.result))
        and not isinstance(label, syntax.Number)
        and (isinstance(label, syntax.String) or not _names_value(label.text, scope, elaborator.context))
    ]
    if not labels:
        return None
    for rule in node.rules:
        result = rule.result.name if isinstance(rule.result, syntax.Shifted) else rule.result
        if isinstance(result, syntax.Name) and result.text not in scope.names:
            copied = elaborator.context.variables.get(result.text)
            if copied and isinstance(copied.type, Categorical) and isinstance(copied.type.size, Open):
                return copied.type
    texts = [label.text for label in labels]
    types = elaborator.labels.types_with(texts) or elaborator.labels.types_with(texts[:1])
    if len(types) > 1:
        message = f"`{texts[0]}` is a label of several types, and nothing here says which is meant"
        raise Mistake("RN004", labels[0].span, message, help="make this `match` the equation of a state")
    return types[0] if types else None


def _names_value(name: str, scope: Scope, context: Context) -> bool:
    """Whether a name after `->` is no label. `round` and `degree` are common labels, and no categoricals."""
    declared = name in scope.names or name in context.symbols or name in context.doubtful
    return declared if name in ROUND_AND_DEGREE else is_known(name, scope, context)


def _common_type(values: list[Value]) -> Categorical:
    """A type that holds each result of a `match` that defines no variable and gives no label."""
    size = 1
    for value in values:
        if isinstance(value.expr, e.Constant) and value.type == INTEGER:
            size = max(size, int(value.expr.value) + 1)
            continue
        if not isinstance(value.type, Categorical) and value.type != BOOLEAN:
            raise value.misfit("the value of a categorical after `->`", "`if` chooses between numbers")
        _, type = as_choice(value, "a categorical")
        if type.labels or not isinstance(type.size, int):
            return type
        size = max(size, type.size)
    return Categorical(size)
