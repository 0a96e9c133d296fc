"""The arguments of a call, and the cost of expanding a user's function."""

from recnet_dsl.diagnostics.report import Mistake, Reported, counted, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import Value
from recnet_dsl.limits import limits
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span


def bind(call: syntax.Call, values: list[Value], parameters: tuple[str, ...]) -> list[Value]:
    """The `values` of the call's arguments, in the order of `parameters`."""
    name = call.function.text
    usage = f"write `{name}({', '.join(parameters)})`"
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
    if len(values) != len(parameters):
        message = f"`{name}` takes {counted(len(parameters), 'argument')}, but is given {len(values)}"
        raise Mistake("RN004", call.function.span, message, help=usage)
    return [bound[parameter] for parameter in parameters]


def cycle(names: list[str], span: Span, help: str | None = None) -> Mistake:
    """The mistake of a definition that needs itself. `names` starts and ends with the same name."""
    shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
    message = f"`{names[0]}` is defined in terms of itself: {' -> '.join(shown)}"
    return Mistake("RN104", span, message, "the cycle closes here", help=help)


class Expansion:
    """Measures each `fn` from its text, so that a recursive or a runaway one is never expanded."""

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
            self._context.report.add(
                cycle(names, name.span, "a `fn` cannot be recursive; a state can, through a shift")
            )
            self._faulty.add(caller)
            return 0
        return self._size(symbol.statement)
