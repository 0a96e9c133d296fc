"""The arguments of a call, and the cost of expanding a user's function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from recnet_dsl.diagnostics.report import Mistake, Reported, counted, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import Value
from recnet_dsl.limits import limits
from recnet_dsl.network.expressions import Expr
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Invocation:
    """A call of the built-in `name`, with its arguments checked and in the order of its parameters."""

    name: str
    values: list[Value]
    span: Span
    live: bool
    """Whether it can be evaluated, which it cannot in a branch that a constant condition rules out."""
    context: Context


@dataclass(frozen=True, slots=True)
class Builtin:
    """A built-in function or distribution: its parameters, and the rule that checks a call of it."""

    parameters: tuple[str, ...]
    check: Callable[[Invocation], Expr]
    optional: int = 0
    """How many of the last parameters a call may leave out."""
    variadic: bool = False
    """Whether the last parameter may be given several times."""
    takes_sizes: bool = False
    """Whether the last parameter is a size, for which the name of a categorical variable may stand."""
    with_axis: Builtin | None = None
    """The built-in that takes its place in a call with the keyword `axis`."""
    with_logits: Builtin | None = None
    """The built-in that takes its place in a call with the keyword `logits`."""

    def call(self, node: syntax.Call, values: list[Value], live: bool, context: Context) -> Expr:
        name = node.function.text
        keys = [part.name.text for part in node.arguments if isinstance(part, syntax.Keyword)]
        if self.with_axis and "axis" in keys:
            return self.with_axis.call(node, values, live, context)
        if self.with_logits and "logits" in keys:
            if len(values) > len(self.parameters):
                raise Mistake("RN004", node.function.span, f"`{name}` takes `probs` or `logits`, not both")
            return self.with_logits.call(node, values, live, context)
        if keys or not self.variadic or len(values) < len(self.parameters):
            try:
                values = bind(node, values, self.parameters, self.optional)
            except Mistake as mistake:
                if self.with_logits:
                    first = "".join(f"{parameter}, " for parameter in self.parameters[:-1])
                    mistake.help = f"write `{name}({first}probs)` or `{name}({first}logits = ...)`"
                raise
        return self.check(Invocation(name, values, node.span, live, context))


def bind(
    call: syntax.Call, values: list[Value], parameters: tuple[str, ...], optional: int = 0
) -> list[Value]:
    """The call's `values` in the order of `parameters`, of which it may leave out the last `optional`."""
    name, required = call.function.text, len(parameters) - optional
    usage = f"write `{name}({', '.join(parameters)})`"
    if optional:
        usage = f"write `{name}({', '.join(parameters[:required])})` or {usage.removeprefix('write ')}"
    bound: dict[str, Value] = {}
    by_name = False
    for i, (argument, value) in enumerate(zip(call.arguments, values, strict=True)):
        if isinstance(argument, syntax.Keyword):
            key, by_name = argument.name, True
            if key.text not in parameters:
                near = value.context.report.suggest(key.text, parameters)
                help = near or (f"its arguments are {listed(parameters, 'and')}" if parameters else usage)
                raise Mistake("RN002", key.span, f"`{name}` has no argument `{key.text}`", help=help)
            if key.text in bound:
                raise Mistake("RN004", key.span, f"the argument `{key.text}` is given twice", help=usage)
            bound[key.text] = value
        elif by_name:
            raise Mistake(
                "RN001", argument.span, "an argument without a name follows one with a name", help=usage
            )
        elif i < len(parameters):
            bound[parameters[i]] = value
    if not required <= len(values) <= len(parameters):
        wanted = f"{required} or " * bool(optional) + counted(len(parameters), "argument")
        message = f"`{name}` takes {wanted}, but is given {len(values)}"
        raise Mistake("RN004", call.function.span, message, help=usage)
    if missing := [parameter for parameter in parameters[: len(values)] if parameter not in bound]:
        raise Mistake("RN004", call.function.span, f"`{name}` needs the argument `{missing[0]}`", help=usage)
    return [bound[parameter] for parameter in parameters[: len(values)]]


def cycle(names: list[str], span: Span, help: str | None = None) -> Mistake:
    """The mistake of a definition that needs itself. `names` starts and ends with the same name."""
    shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
    message = f"`{names[0]}` is defined in terms of itself: {' -> '.join(shown)}"
    return Mistake("RN104", span, message, "the cycle closes here", help=help)


class Expansion:
    """The size of each `fn` and `distribution`, from its text. No recursive or runaway one is expanded."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._sizes: dict[str, int] = {}
        self._open: dict[str, None] = {}
        self._faulty: set[str] = set()
        self._total = 0

    def charge(self, fn: syntax.Fn, span: Span, nested: bool) -> None:
        """Account for one call. A `nested` one is part of the size of the function that makes it."""
        size = self._size(fn)
        if fn.name.text in self._faulty:
            raise Reported
        if not nested:
            self._total += size
            what = f"expanding `{fn.name.text}` at {self._context.report.place(span)}"
            limits.check("operations", self._total, what)

    def _size(self, fn: syntax.Fn) -> int:
        name = fn.name.text
        if name in self._sizes:
            return self._sizes[name]
        self._open[name] = None
        local = self._parameters(fn)
        size, pending = 0, [fn.body]
        while pending:
            node = pending.pop()
            pending += reversed(node.parts)
            if isinstance(node, syntax.Vector | syntax.Match):
                size += len(node.parts)
            elif isinstance(
                node, syntax.Binary | syntax.Unary | syntax.Index | syntax.Conditional | syntax.Reduction
            ):
                size += 1
            elif isinstance(node, syntax.Call):
                size += 1 if node.function.text in local else 1 + self._callee(node.function, name)
        del self._open[name]
        # Beyond any limit, more digits tell nothing.
        self._sizes[name] = min(size, 10**30)
        return self._sizes[name]

    def _parameters(self, fn: syntax.Fn) -> set[str]:
        local = set()
        for parameter in fn.parameters:
            if parameter.text in local:
                message = f"`{fn.name.text}` has two arguments named `{parameter.text}`"
                self._context.report.add(Mistake("RN003", parameter.span, message, "again here"))
                self._faulty.add(fn.name.text)
            local.add(parameter.text)
        return local

    def _callee(self, name: syntax.Name, caller: str) -> int:
        symbol = self._context.symbols.get(name.text)
        if symbol is None or not isinstance(symbol.statement, syntax.Fn):
            return 0
        if name.text in self._open:
            path = list(self._open)
            names = [*path[path.index(name.text) :], name.text]
            help = f"a `{symbol.kind}` cannot be recursive; a state can, through a shift"
            self._context.report.add(cycle(names, name.span, help))
            self._faulty.add(caller)
            return 0
        return self._size(symbol.statement)
