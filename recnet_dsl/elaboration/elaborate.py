"""Syntax to checked expressions: names are looked up, `fn` calls expanded, and types worked out.

This module recurses on expressions, through plain calls only, since those take no room on the C stack.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, count
from typing import Any, Literal

from recnet_dsl.diagnostics.report import Mistake, Reported, counted, listed
from recnet_dsl.elaboration import indexing, operators
from recnet_dsl.elaboration.calls import Expansion, bind
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.definitions import Definitions
from recnet_dsl.elaboration.distributions import FAMILIES, PARAMETERS, UNFITTED, distribution
from recnet_dsl.elaboration.functions import FUNCTIONS
from recnet_dsl.elaboration.labels import Labels, as_label
from recnet_dsl.elaboration.matching import check_equality, check_match
from recnet_dsl.elaboration.reads import read_link, read_name, read_shifted
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import (
    BOOLEAN,
    INTEGER,
    SCALAR,
    Invalid,
    Value,
    as_condition,
    as_integer,
    as_real,
    is_whole,
    shape_of,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link
from recnet_dsl.network.types import Categorical
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span

_RANGES: dict[str, Literal["positions", "children", "parents"]] = {
    "positions": "positions",
    "children": "children",
    "parents": "parents",
}
_REDUCTIONS: dict[str, Literal["sum", "mean", "max", "prod"]] = {
    "sum": "sum",
    "mean": "mean",
    "max": "max",
    "prod": "prod",
}


class Elaborator:
    """Checks the expressions of one model. One with a mistake is reported, and comes back as `Invalid`."""

    def __init__(self, context: Context, overrides: Mapping[str, float]) -> None:
        self.context = context
        self.labels = Labels(context)
        self.definitions = Definitions(self, overrides)
        self.rule_spans: dict[e.Match, tuple[Span, ...]] = {}
        self._expansion = Expansion(context)
        self._serials = count(1)
        self._parts: list[e.Expr] = []

    def value(self, node: syntax.Node, scope: Scope, want: Categorical | None = None) -> Value:
        """`node`, checked. `want` is the categorical type that it defines, which gives labels a meaning."""
        parts: list[e.Expr] = []
        outer, self._parts = self._parts, parts
        expr: e.Expr | None = None
        try:
            expr = _HANDLERS[type(node)](self, node, scope, want)
        except Mistake as mistake:
            if scope.call:
                mistake.notes += (scope.call,)
            self.context.report.add(mistake)
        except Reported:
            pass
        if expr is None or Invalid in map(type, parts):
            expr = Invalid(tuple(parts), type=SCALAR, span=node.span)
        self._parts = outer
        outer.append(expr)
        return Value(expr, node.span, self.context)

    def check_unused(self, fn: syntax.Fn) -> None:
        """Find those mistakes in a function that nothing calls which do not depend on its arguments."""
        unknown = Invalid(type=SCALAR, span=fn.span)
        self._expansion.charge(fn, fn.span, nested=True)
        self.value(fn.body, Scope({name.text: unknown for name in fn.parameters}, rehearsal=True))

    def _number(self, node: syntax.Number, scope: Scope, want: Categorical | None) -> e.Expr:
        if want and (code := self.labels.find(node.text, want)) is not None:
            return e.Constant(code, type=want, span=node.span)
        real = float(node.text)
        if real == float("inf"):
            raise Mistake("RN004", node.span, "this constant is too large for a number")
        return operators.number(int(node.text.lstrip("0") or 0) if node.text.isdigit() else real, node.span)

    def _string(self, node: syntax.String, scope: Scope, want: Categorical | None) -> e.Expr:
        if want:
            return self.labels.value(node, want, assigned=True)
        if scope.rehearsal:
            raise Reported
        message = "a string is a label, and stands only where the value of a categorical does"
        raise Mistake("RN004", node.span, message, "no categorical here")

    def _nil(self, node: syntax.Nil, scope: Scope, want: Categorical | None) -> e.Expr:
        message = "`nil` is no value that a node can have"
        raise Mistake("RN004", node.span, message, help="it stands only after `==` or `!=`, and in a pattern")

    def _group(self, node: syntax.Group, scope: Scope, want: Categorical | None) -> e.Expr:
        return self.value(node.inner, scope, want).expr

    def _unary(self, node: syntax.Unary, scope: Scope, want: Categorical | None) -> e.Expr:
        label = as_label(node)
        if want and label and (code := self.labels.find(label.text, want)) is not None:
            return e.Constant(code, type=want, span=node.span)
        operand = self.value(node.operand, scope)
        if node.op == "not":
            return operators.apply("not", [as_condition(operand)], BOOLEAN, node.span)
        if node.op == "+":
            return as_integer(operand) if is_whole(operand.type) else as_real(operand)
        return operators.elementwise("neg", [operand], node.span, scope.live)

    def _binary(self, node: syntax.Binary, scope: Scope, want: Categorical | None) -> e.Expr:
        if node.op in ("==", "!="):
            return check_equality(self, node, scope)
        left, right = self.value(node.left, scope), self.value(node.right, scope)
        try:
            if node.op in operators.ARITHMETIC:
                op = operators.ARITHMETIC[node.op]
                return operators.elementwise(op, [left, right], node.span, scope.live, node.op)
            if node.op == "@":
                return operators.contract(left, right, node.span, "@")
        except Mistake as mistake:
            # Where the operands are marked as well, the operator is the least text that is wrong.
            if mistake.span == node.span and mistake.notes:
                mistake.span = node.op_span
            raise
        if node.op in operators.COMPARISONS:
            return operators.compare(operators.COMPARISONS[node.op], left, right, node.span)
        return operators.apply(node.op, [as_condition(left), as_condition(right)], BOOLEAN, node.span)

    def _conditional(self, node: syntax.Conditional, scope: Scope, want: Categorical | None) -> e.Expr:
        condition = self.value(node.condition, scope)
        taken = bool(condition.expr.value) if isinstance(condition.expr, e.Constant) else None
        dead = replace(scope, live=False) if taken is not None else scope
        then = self.value(node.then, dead if taken is False else scope, want)
        otherwise = self.value(node.otherwise, dead if taken is True else scope, want)
        if scope.constant and taken is not None:
            as_condition(condition)
            return (then if taken else otherwise).expr
        if want:
            then, otherwise = (branch.holding(operators.define(branch, want)) for branch in (then, otherwise))
        return operators.choose(condition, then, otherwise, node.span)

    def _vector(self, node: syntax.Vector, scope: Scope, want: Categorical | None) -> e.Expr:
        return indexing.stack([self.value(item, scope) for item in node.items], node.span)

    def _index(self, node: syntax.Index, scope: Scope, want: Categorical | None) -> e.Expr:
        subscripts = list(node.subscripts)
        if link_read := read_link(self, node, scope):
            array = Value(link_read, node.array.span, self.context)
            del subscripts[0]
        else:
            array = self.value(node.array, scope)
        checked = [
            [self.value(part, scope) if part else None for part in _bounds(subscript)]
            for subscript in subscripts
        ]
        for i, (subscript, values) in enumerate(zip(subscripts, checked, strict=True)):
            if isinstance(subscript, syntax.Slice):
                if i + 1 < len(subscripts):
                    message = "only a vector can be sliced, so a slice is the last index"
                    raise Mistake("RN004", subscript.span, message)
                expr = indexing.slice_of(array, values[0], values[1], subscript.span, node.span)
            else:
                assert values[0]
                expr = indexing.index(array, values[0], node.span, scope.live)
            array = array.holding(expr)
        return array.expr

    def _call(self, node: syntax.Call, scope: Scope, want: Categorical | None) -> e.Expr:
        name = node.function.text
        nodes = [part.value if isinstance(part, syntax.Keyword) else part for part in node.arguments]
        values = [self.value(argument, scope) for argument in nodes]
        if symbol := self._hider(node.function, scope):
            return self._expand(node, symbol, values, scope, want)
        if name in FAMILIES:
            keys = [part.name.text for part in node.arguments if isinstance(part, syntax.Keyword)]
            logits = "logits" in keys and PARAMETERS[name] == ("probs",)
            if logits and len(values) > 1:
                raise Mistake("RN004", node.function.span, f"`{name}` takes `probs` or `logits`, not both")
            try:
                values = bind(node, values, ("logits",) if logits else PARAMETERS[name])
            except Mistake as mistake:
                if PARAMETERS[name] == ("probs",):
                    mistake.help = f"write `{name}(probs)` or `{name}(logits = ...)`"
                raise
            return distribution(FAMILIES[name], values, logits, node.span, scope.live)
        if builtin := FUNCTIONS.get(name):
            if builtin.parameters or not values or nodes != list(node.arguments):
                values = bind(node, values, builtin.parameters or ("a", "b"))
            return builtin.check(values, node.span, scope.live)
        if name in (*_REDUCTIONS, "Switch"):
            form = "weight, probs" if name == "Switch" else "..."
            help: str | None = f"write `{name}(k in children: {form})`" + (
                ", or `sum(x) / n`" if name == "mean" else ""
            )
            raise Mistake("RN004", node.function.span, f"`{name}` runs over the links of a node", help=help)
        if name in self.context.doubtful:
            raise Reported
        own = (symbol.name for symbol in self.context.symbols.values() if symbol.kind == "fn")
        help = self.context.report.suggest(name, chain(own, FUNCTIONS, FAMILIES))
        raise Mistake("RN002", node.function.span, f"unknown function `{name}`", "not declared", help=help)

    def _hider(self, name: syntax.Name, scope: Scope) -> Symbol | None:
        """The user's function of this name, which hides any built-in."""
        symbol = None if scope.generated else self.context.symbols.get(name.text)
        local = name.text in scope.names and not scope.generated
        if local or (symbol and symbol.kind != "fn"):
            noun = symbol.noun if symbol and not local else "a local name"
            hides = name.text in FUNCTIONS or name.text in FAMILIES
            raise Mistake(
                "RN004",
                name.span,
                f"`{name.text}` is {noun}, not a function",
                help="it hides the built-in function: rename it" if hides else "an index is written in `[ ]`",
                notes=[symbol.note] if symbol and not local else [],
            )
        return symbol

    def _expand(
        self, node: syntax.Call, symbol: Symbol, values: list[Value], scope: Scope, want: Categorical | None
    ) -> e.Expr:
        fn = symbol.statement
        assert isinstance(fn, syntax.Fn)
        self.context.used.add(symbol.name)
        self._expansion.charge(fn, node.span, nested=scope.call is not None or scope.rehearsal)
        parameters = tuple([name.text for name in fn.parameters])
        names = {
            name: value.expr for name, value in zip(parameters, bind(node, values, parameters), strict=True)
        }
        if scope.rehearsal:
            # Each function is rehearsed by itself.
            raise Reported
        self.definitions.expanded.add(symbol.name)
        call = scope.call or (node.span, "in this call")
        return self.value(fn.body, replace(scope, names=names, call=call), want).expr

    def _reduction(self, node: syntax.Reduction, scope: Scope, want: Categorical | None) -> e.Expr:
        name, context = node.function.text, self.context
        help: str | None
        if node.range.text not in _RANGES:
            help = (
                context.report.suggest(node.range.text, _RANGES) or f"the ranges are {listed(_RANGES, 'and')}"
            )
            raise Mistake("RN002", node.range.span, f"unknown range `{node.range.text}`", help=help)
        scope.require_variable(node.function.span, "a reduction")
        link = Link(node.link.text, _RANGES[node.range.text], next(self._serials))
        position = e.LinkPosition(link, type=INTEGER, span=node.link.span)
        inner = replace(scope, names={**scope.names, link.name: position})
        bodies = [self.value(body, inner) for body in node.bodies]
        if name not in (*_REDUCTIONS, "Switch"):
            help = (
                "write `-max(k in ...: -x)`"
                if name == "min"
                else f"the reductions are {listed(_REDUCTIONS, 'and')}"
            )
            help = context.report.suggest(name, ["Switch"]) or help
            raise Mistake("RN002", node.function.span, f"unknown reduction `{name}`", help=help)
        if len(bodies) != (wanted := 2 if name == "Switch" else 1):
            message = (
                f"`{name}` takes {counted(wanted, 'expression')} after the colon, but is given {len(bodies)}"
            )
            help = "write `Switch(k in children: weight, probs)`" if name == "Switch" else None
            raise Mistake("RN004", node.function.span, message, help=help)
        if link.range == "positions":
            context.outdegree(node.range.span, "the range `positions`")
        if name == "Switch":
            weight, probs = as_real(bodies[0]), as_real(bodies[1])
            if shape_of(weight):
                raise bodies[0].misfit("a scalar as the weight of one link")
            return e.Switch(link, weight, probs, type=UNFITTED, span=node.span)
        body = as_integer(bodies[0]) if is_whole(bodies[0].type) and name != "mean" else as_real(bodies[0])
        return e.Reduce(_REDUCTIONS[name], link, body, type=body.type, span=node.span)


def _bounds(subscript: syntax.Node) -> list[syntax.Node | None]:
    return [subscript.start, subscript.stop] if isinstance(subscript, syntax.Slice) else [subscript]


_HANDLERS: dict[type[syntax.Node], Callable[[Elaborator, Any, Scope, Categorical | None], e.Expr]] = {
    syntax.Number: Elaborator._number,
    syntax.String: Elaborator._string,
    syntax.Nil: Elaborator._nil,
    syntax.Name: read_name,
    syntax.Shifted: read_shifted,
    syntax.Group: Elaborator._group,
    syntax.Unary: Elaborator._unary,
    syntax.Binary: Elaborator._binary,
    syntax.Conditional: Elaborator._conditional,
    syntax.Vector: Elaborator._vector,
    syntax.Index: Elaborator._index,
    syntax.Call: Elaborator._call,
    syntax.Reduction: Elaborator._reduction,
    syntax.Match: check_match,
}
