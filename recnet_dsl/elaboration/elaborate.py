"""Syntax to checked expressions: names are looked up, `fn` calls expanded, and types worked out.

This module recurses on expressions, through plain calls only, since those take no room on the C stack.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, count
from typing import Any, Literal

from recnet_dsl.diagnostics.report import Mistake, Reported, counted, listed
from recnet_dsl.elaboration import bags, indexing, masks, operators
from recnet_dsl.elaboration.calls import Builtin, Expansion, bind, cycle
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.definitions import Definitions
from recnet_dsl.elaboration.distributions import DISTRIBUTIONS, UNFITTED, Unexpanded
from recnet_dsl.elaboration.functions import FUNCTIONS
from recnet_dsl.elaboration.labels import Labels, as_label
from recnet_dsl.elaboration.log_density import PARAMETERS, log_density
from recnet_dsl.elaboration.matching import check_equality, check_match
from recnet_dsl.elaboration.other_nodes import at_node, node_link
from recnet_dsl.elaboration.reads import BUILTINS, read_link, read_name, read_shifted
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import (
    BOOLEAN,
    INTEGER,
    SCALAR,
    Bag,
    Invalid,
    Value,
    as_condition,
    as_integer,
    as_real,
    describe,
    is_whole,
    shape_of,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical

RANGES: dict[str, Literal["positions", "children", "parents", "neighbors", "nodes"]] = {
    "positions": "positions",
    "children": "children",
    "parents": "parents",
    "neighbors": "neighbors",
    "nodes": "nodes",
}
_REDUCTIONS: dict[str, Literal["sum", "mean", "max", "prod"]] = {
    "sum": "sum",
    "mean": "mean",
    "max": "max",
    "prod": "prod",
}
_FORMS: dict[str, tuple[str, ...]] = dict.fromkeys(_REDUCTIONS, ("...",)) | {
    "attend": ("score", "value"),
    "Switch": ("weight", "probs"),
}
"""What follows the colon, in each form that runs over links."""


class Elaborator:
    """The checker of one model's expressions. It reports a mistake, and returns `Invalid` in its place."""

    def __init__(self, context: Context, overrides: Mapping[str, float]) -> None:
        self.context = context
        self.labels = Labels(context)
        self.definitions = Definitions(self, overrides)
        self.rule_spans: dict[e.Match, tuple[Span, ...]] = {}
        self._expansion = Expansion(context)
        self._expanding: set[Unexpanded] = set()
        self._serials = count(1)
        self._parts: list[e.Expr] = []

    def value(self, node: syntax.Node, scope: Scope, want: Categorical | None = None) -> Value:
        """Check `node`. `want` is the categorical type that it defines, which gives labels a meaning."""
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

    def link_scope(self, name: syntax.Name, scope: Scope) -> tuple[Link, Scope]:
        """The link of an equation `m[k] = ...`, and the scope in which `k` names it."""
        link = Link(name.text, "neighbors", next(self._serials))
        return link, scope.under(e.LinkPosition(link, type=INTEGER, span=name.span))

    def check_unused(self, fn: syntax.Fn) -> None:
        """Find those mistakes in a function that nothing calls which do not depend on its arguments."""
        unknown = Invalid(type=SCALAR, span=fn.span)
        self._expansion.charge(fn, fn.span, nested=True)
        self.value(fn.body, Scope({name.text: unknown for name in fn.parameters}, rehearsal=True))

    def density(self, law: Unexpanded, value: e.Expr) -> Value:
        """The body of a declared distribution, expanded for the arguments of `law` and for `value`."""
        declaration, scope = law.declaration, law.scope
        name = declaration.name.text
        if law in self._expanding:
            # Its text is not recursive, but it reads a `let` that names this very call.
            raise cycle([name, name], law.span, "a `distribution` cannot be recursive")
        # A distribution can be an argument and be expanded at each use, so no caller's size covers it.
        self._expansion.charge(declaration, law.span, nested=scope.rehearsal)
        if scope.rehearsal:
            raise Reported
        self.definitions.expanded.add(name)
        names = dict(zip([part.text for part in declaration.parameters], (value, *law.args), strict=True))
        call = scope.call or (law.span, "in this call")
        self._expanding.add(law)
        body = self.value(declaration.body, replace(scope, names=names, call=call, density_of=value))
        self._expanding.remove(law)
        return body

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
                return operators.product(left, right, node.span)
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
            elif i == 0 and values[0] and (link := node_link(values[0].expr)):
                span = node.span if len(subscripts) == 1 else node.array.span
                expr = at_node(array, link, span, self._serials)
            elif values[0] and isinstance(values[0].expr, Bag):
                expr = bags.sum_of_rows(array, values[0], node.span, next(self._serials))
            else:
                assert values[0]
                expr = indexing.index(array, values[0], node.span, scope.live)
            array = array.holding(expr)
        return array.expr

    def _call(self, node: syntax.Call, scope: Scope, want: Categorical | None) -> e.Expr:
        name = node.function.text
        builtin = FUNCTIONS.get(name) or DISTRIBUTIONS.get(name)
        values = self._arguments(node, None if name in self.context.symbols else builtin, scope)
        if symbol := self._hider(node.function, scope):
            return self._expand(node, symbol, values, scope, want)
        if name in self.context.doubtful and not scope.generated:
            raise Reported
        if builtin:
            result = builtin.call(node, values, scope.live, self.context)
            return (
                masks.for_each(result, scope.bound)
                if name == "dropout" and isinstance(result, e.Dropout)
                else result
            )
        if name == "log_density":
            law, value = bind(node, values, PARAMETERS)
            return log_density(self, law, value, node.span, scope)
        if name == "len":
            return bags.length(bind(node, values, ("bag",))[0], node.span, next(self._serials))
        if name in _FORMS:
            help: str | None = f"write `{name}(k in children: {', '.join(_FORMS[name])})`"
            raise Mistake("RN004", node.function.span, f"`{name}` runs over the links of a node", help=help)
        own = (s.name for s in self.context.symbols.values() if isinstance(s.statement, syntax.Fn))
        help = self.context.report.suggest(name, chain(own, BUILTINS))
        raise Mistake("RN002", node.function.span, f"unknown function `{name}`", "not declared", help=help)

    def _arguments(self, node: syntax.Call, builtin: Builtin | None, scope: Scope) -> list[Value]:
        parts = [part.value if isinstance(part, syntax.Keyword) else part for part in node.arguments]
        if builtin and node.function.text == "logsumexp" and len(parts) == 1:
            # The components of a mixture are densities of the whole value.
            scope = replace(scope, density_of=None)
        first_size = len(builtin.parameters) - 1 if builtin and builtin.takes_sizes else len(parts)
        values = []
        for place, part in enumerate(parts):
            is_size = place >= first_size and self._is_alphabet(part)
            values.append(self.value(part, replace(scope, constant=None) if is_size else scope))
        return values

    def _is_alphabet(self, node: syntax.Node) -> bool:
        """Whether `node` names a categorical variable. As a size, that is constant."""
        variable = self.context.variables.get(node.text) if isinstance(node, syntax.Name) else None
        return variable is not None and isinstance(variable.type, Categorical)

    def _hider(self, name: syntax.Name, scope: Scope) -> Symbol | None:
        """The user's function of this name, which hides any built-in."""
        symbol = None if scope.generated else self.context.symbols.get(name.text)
        local = name.text in scope.names and not scope.generated
        if local or (symbol and not isinstance(symbol.statement, syntax.Fn)):
            noun = symbol.noun if symbol and not local else "a local name"
            hides = name.text in BUILTINS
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
        if isinstance(fn, syntax.Distribution):
            args = bind(node, values, tuple([name.text for name in fn.parameters[1:]]))
            return Unexpanded(fn, tuple([arg.expr for arg in args]), scope, type=UNFITTED, span=node.span)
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
        bound, bag = self._bound(node, scope)
        link, inner = bound.link, scope.under(bound)
        bodies = [self.value(body, inner) for body in node.bodies]
        if name not in _FORMS:
            help = (
                "write `-max(k in ...: -x)`"
                if name == "min"
                else f"the reductions are {listed([*_REDUCTIONS, 'attend'], 'and')}"
            )
            help = context.report.suggest(name, ["Switch"]) or help
            raise Mistake("RN002", node.function.span, f"unknown reduction `{name}`", help=help)
        if len(bodies) != (wanted := len(_FORMS[name])):
            message = (
                f"`{name}` takes {counted(wanted, 'expression')} after the colon, but is given {len(bodies)}"
            )
            help = f"write `{name}(k in children: {', '.join(_FORMS[name])})`" if wanted > 1 else None
            raise Mistake("RN004", node.function.span, message, help=help)
        if link.range == "nodes" and name in ("prod", "Switch"):
            message = f"`{name}` cannot run over `nodes`, which serves `sum`, `mean`, `max` and `attend`"
            help = f"write `exp(sum({link.name} in nodes: log(...)))`" if name == "prod" else None
            raise Mistake("RN004", node.function.span, message, help=help)
        if name == "Switch" and link.range in ("neighbors", "bag"):
            message = f"`Switch` cannot run over {context.report.quote(node.range.span)}"
            help = (
                "it serves `children`, `positions` and `parents`; mix probabilities with `mean` or `attend`"
            )
            raise Mistake("RN004", node.function.span, message, help=help)
        if link.range == "positions":
            context.outdegree(node.range.span, "the range `positions`")
        if name == "Switch":
            weight, probs = as_real(bodies[0]), as_real(bodies[1])
            if shape_of(weight):
                raise bodies[0].misfit("a scalar as the weight of one link")
            return e.Switch(link, weight, probs, type=UNFITTED, span=node.span)
        if name == "attend":
            return replace(_attend(link, bodies[0], bodies[1], node.span), bag=bag)
        body = as_integer(bodies[0]) if is_whole(bodies[0].type) and name != "mean" else as_real(bodies[0])
        return e.Reduce(_REDUCTIONS[name], link, body, bag=bag, type=body.type, span=node.span)

    def _bound(self, node: syntax.Reduction, scope: Scope) -> tuple[e.LinkPosition | e.Member, e.Expr | None]:
        """What the link of a reduction stands for, and the read of the bag that it runs over, if any."""
        context, written, name = self.context, syntax.ungrouped(node.range), node.link
        word = written.text if isinstance(written, syntax.Name) else None
        if context.in_target and word in RANGES:
            message = f"`{word}` runs over nodes that are not yet generated"
            help = "read the source with `v in source`, and earlier nodes through `q`, `elder` and `previous`"
            if word == "parents":
                message, help = "a new node has one parent at most", "read it through `q`"
            raise Mistake("RN116", written.span, message, help=help)
        if context.generates and word == "source":
            if not context.has_source:
                help = "name the class of its sources, as in `model Name over sequences generates trees`"
                raise Mistake("RN117", written.span, "this model has no source", help=help)
            word = "nodes"
        if word and not any(
            word in names for names in (RANGES, scope.names, context.symbols, context.doubtful)
        ):
            raise self._unknown_range(word, written.span)
        scope.require_variable(node.function.span, "a reduction")
        if word in RANGES:
            link = Link(name.text, RANGES[word], next(self._serials))
            return e.LinkPosition(link, type=INTEGER, span=name.span), None
        bag = self.value(written, scope)
        if isinstance(bag.expr, Invalid):
            raise Reported
        if not isinstance(bag.expr, Bag):
            help = f"a reduction runs over {listed(RANGES)}, or over an input that is `many`"
            raise Mistake("RN002", written.span, f"{bag.text} is no range, and no bag", help=help)
        link = Link(name.text, "bag", next(self._serials))
        return e.Member(link, type=bag.expr.type, span=name.span), bag.expr.read

    def _unknown_range(self, word: str, span: Span) -> Mistake:
        known = [*RANGES, *(name for name, variable in self.context.variables.items() if variable.many)]
        known = ["source", *known[len(RANGES) :]] if self.context.in_target else known
        help = self.context.report.suggest(word, known) or f"the ranges are {listed(known, 'and')}"
        if word == "neighbours":
            help = "it is spelt `neighbors`, without the `u`"
        return Mistake("RN002", span, f"unknown range `{word}`", help=help)


def _attend(link: Link, score: Value, value: Value, span: Span) -> e.Reduce:
    scores, body = as_real(score), as_real(value)
    if shape_of(body)[: len(shape_of(scores))] != shape_of(scores):
        message = (
            "`attend` needs a scalar score, or one with the leading axes of the value, "
            f"but has {describe(scores.type)} and {describe(body.type)}"
        )
        help = "for H heads, give a score of shape [H] and a value of shape [H, d]"
        raise Mistake("RN004", score.span, message, describe(scores.type), help=help, notes=[value.note])
    return e.Reduce("attend", link, body, scores, type=body.type, span=span)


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
