"""A model's statements as sympy objects.

They are built from the syntax tree, which still has the names of constants, `let`s and `fn`s, and the
modeller's brackets. The checked expressions say which products are entrywise, and which have a row
vector on their left.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sympy

from recnet.views import notation as n
from recnet_dsl import Network
from recnet_dsl.declarations import described_rounds
from recnet_dsl.diagnostics.report import Report
from recnet_dsl.elaboration.elaborate import RANGES
from recnet_dsl.elaboration.labels import as_label
from recnet_dsl.elaboration.reads import FACTS
from recnet_dsl.elaboration.values import shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_generated, parse_statements
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical

_RELATIONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "==": sympy.Eq, "!=": sympy.Ne}
_LEVELS = (("+", "-"), ("*", "/", "//", "%", "@"), ("and",), ("or",))
# A longer product stays on the line, so that its depth as an object does not grow with its length.
_MOST_FACTORS = 12


@dataclass(frozen=True, slots=True)
class Statement:
    """One typeset statement. Its `kind` is one of those that `as_latex.Equation` lists."""

    kind: str
    names: tuple[str, ...]
    span: Span
    formula: Any


def statements(network: Network) -> list[Statement]:
    """The statements in the order of the text. A default local function stands at its last edge."""
    report = Report(network.text, network.file)
    nodes = parse_statements(network.text, report)
    builder = _Builder(network, nodes)
    found = [statement for node in nodes for statement in builder.statements(node)]
    # A default uses the built-in functions even where the model hides them; `expand` then comments it out.
    builder.functions = set()
    for span, text in network.rewrites:
        last = text.rpartition("\n")[2].lstrip(" \t#")
        if text.startswith("\n"):
            default = parse_generated(last, span, report)
            assert isinstance(default, syntax.Equation | syntax.Start)
            own = network.starts if isinstance(default, syntax.Start) else network.equations
            found += builder.statements(parse_generated(last, own[default.targets[0].name.text].span, report))
    return sorted(found, key=lambda statement: statement.span)


def _listed(items: Iterable[Any]) -> Any:
    return n.Row(*[part for item in items for part in (n.Sign(","), item)][1:])


def _round(inner: Any) -> Any:
    return n.Fenced("()", inner)


def _words(text: str) -> Any:
    return n.Word(text, "words")


_ROUND = n.Word("round", "builtin")


def _in_round(state: Any, *round: Any) -> Any:
    return n.Superscript(state, _round(n.Row(*round)))


class _Builder:
    def __init__(self, network: Network, nodes: list[syntax.Node]) -> None:
        self._network, self._overrides = network, dict(network.overrides)
        self.functions = {node.name.text for node in nodes if isinstance(node, syntax.Fn)}
        named = [name for node in nodes if isinstance(node, syntax.Const | syntax.Let) for name in node.names]
        self._names = {*network.variables, *network.parameters, *(name.text for name in named)}
        self._local: list[str] = []
        self._cycle: Component | None = None
        types = [variable.type for variable in network.variables.values()]
        self._labels = {label for t in types if isinstance(t, Categorical) for label in t.labels or ()}
        self._labels |= {label.text for label in network.signature.labels}
        equations = (*network.computations, *network.priors.values())
        self._entrywise: set[Span] = set()
        self._inner: dict[Span, bool] = {}
        for expr in e.walk(*[equation.value for equation in equations]):
            if isinstance(expr, e.Apply) and expr.op == "mul" and all(map(shape_of, expr.args)):
                self._entrywise.add(expr.span)
            elif isinstance(expr, e.Contract):
                self._inner[expr.span] = self._inner.get(expr.span, True) and not shape_of(expr)
            elif e.calls(expr, "matmul"):
                is_row = len(shape_of(expr.operands()[0])) == 1
                self._inner[expr.span] = self._inner.get(expr.span, True) and is_row

    def statements(self, node: syntax.Node) -> Iterator[Statement]:
        def stated(kind: str, names: Sequence[syntax.Name], sign: str, *value: Any, left: Any = None) -> Any:
            left = _listed(n.Word(name.text, "name") for name in names) if left is None else left
            texts = tuple(name.text for name in names)
            return Statement(kind, texts, node.span, n.Row(left, n.Sign(sign), *value))

        match node:
            case syntax.Const(names, values):
                for name, value in zip(names, values * len(names), strict=False):
                    override = self._overrides.get(name.text)
                    shown = self.bare(value) if override is None else n.Word(repr(override), "number")
                    yield stated("const", [name], "=", shown)
            case syntax.Let(names, values) if len(names) == len(values):
                for name, value in zip(names, values, strict=True):
                    yield stated("let", [name], "=", self.bare(value))
            case syntax.Let(names, values):
                yield stated("let", names, "=", _listed(map(self.bare, values)))
            case syntax.Distribution(name, parameters, body):
                self._local = [parameter.text for parameter in parameters]
                value, *given = map(self.bare, parameters)
                inside = n.Row(value, n.Sign("|"), _listed(given)) if given else value
                left = n.Row(n.Word("log", "builtin"), n.Sign("@"), n.Word(name.text, "name"), _round(inside))
                yield stated("distribution", [name], "=", self.bare(body), left=left)
                self._local = []
            case syntax.Fn(name, parameters, body):
                self._local = [parameter.text for parameter in parameters]
                left = n.Row(n.Word(name.text, "name"), _round(_listed(map(self.bare, parameters))))
                yield stated("fn", [name], "=", self.bare(body), left=left)
                self._local = []
            case syntax.Equation(targets, _, value) | syntax.Start(targets, value):
                names, is_start = tuple(target.name for target in targets), isinstance(node, syntax.Start)
                kind = "prior" if names[0].text in self._network.parameters else "equation"
                sign = "~" if isinstance(node, syntax.Equation) and node.random else "="
                self._local = [k.text for t in targets for k in t.subscripts if isinstance(k, syntax.Name)]
                left = _listed(self._target(target, is_start) for target in targets)
                # One statement may define states of several cycles, and then no one round can be named.
                cycles = [self._network.rounds_of.get(name.text) for name in names]
                self._cycle = cycles[0] if not is_start and len(set(cycles)) == 1 else None
                right = [self.bare(value)]
                if self._cycle and self._network.variables[names[0].text].rounds:
                    right += [n.Sign(","), _words(f" {described_rounds(self._cycle.rounds)}")]
                yield stated("start" if is_start else kind, names, sign, *right, left=left)
                self._local, self._cycle = [], None
            case syntax.Penalty(value):
                yield stated("penalty", [], "+=", self.bare(value), left=n.Word("loss", "builtin"))
            case syntax.Frontier(names, value, per_position):
                learned = self._network.variables[names[0].text].frontier.kind in ("learned", "per position")
                shown = _words("learned" + " per position" * per_position) if learned else self.bare(value)
                foot = n.Word("frontier", "builtin")
                left = _listed(n.Subscript(n.Word(name.text, "name"), foot) for name in names)
                yield stated("frontier", names, "=", shown, left=left)

    def _target(self, target: syntax.Target, is_start: bool) -> Any:
        """What an equation defines, with the round that it is the value for, if it has one."""
        name, shown = target.name.text, n.Word(target.name.text, "name")
        if is_start:
            shown = _in_round(shown, n.Word("0", "number"))
        elif name in self._network.rounds_of and self._network.variables[name].rounds:
            shown = _in_round(shown, _ROUND, n.Sign("+"), n.Word("1", "number"))
        elif name in self._network.rounds_of:
            shown = _in_round(shown, _ROUND)
        return n.Row(shown, *[n.Fenced("[]", self.bare(link)) for link in target.subscripts])

    def bare(self, node: syntax.Node) -> Any:
        """The formula of `node` without its brackets, for a place that the layout sets apart."""
        return self.build(syntax.ungrouped(node))

    def build(self, node: syntax.Node) -> Any:
        match node:
            case syntax.Name(text):
                declared = text in self._names or text in self._local
                if text == "pi" and not declared and text not in self._labels:
                    return n.Word("\N{GREEK SMALL LETTER PI}", "name")
                if self._cycle and text in self._cycle.states and text not in self._local:
                    return _in_round(n.Word(text, "name"), _ROUND)
                return n.Word(text, "name" if declared else "builtin" if text in FACTS else "label")
            case syntax.Number(text):
                return n.Word(text, "number")
            case syntax.String(text):
                return n.Word(text or '""', "label")
            case syntax.Nil():
                return n.Word("nil", "builtin")
            case syntax.Group(inner):
                return _round(self.bare(inner))
            case syntax.Shifted(path, name):
                steps = [part for step in path.steps for part in (self._step(step), n.Sign("@"))]
                return n.Row(*steps, self.build(name))
            case syntax.Unary("not", operand):
                return n.Row(n.Sign("not"), self._closed(operand, syntax.Binary))
            case syntax.Unary(op, operand):
                value = self._closed(operand, syntax.Unary)
                return value if op == "+" else n.Negated(value)
            case syntax.Binary():
                return self._binary(node)
            case syntax.Conditional():
                return self._conditional(node)
            case syntax.Match(subjects, rules):
                return n.Cases(*[n.Row(self.bare(r.result), self._fits(subjects, r.patterns)) for r in rules])
            case syntax.Index(array, subscripts):
                # In `q[k] m[k]`, the shift applies to the value on the link.
                read = (
                    self._network.variables.get(array.name.text)
                    if isinstance(array, syntax.Shifted)
                    else None
                )
                base = self.build(array) if read and read.per_link else self._base(array)
                return n.Row(base, n.Fenced("[]", _listed(map(self.bare, subscripts))))
            case syntax.Slice(start, stop):
                before, after = ([self.build(bound)] if bound else [] for bound in (start, stop))
                return n.Row(*before, n.Sign(":"), *after)
            case syntax.Vector(items):
                rows = [item.items for item in items if isinstance(item, syntax.Vector)]
                if len(rows) == len(items):
                    return n.Grid(*[n.Row(*map(self.bare, row)) for row in rows])
                return n.Superscript(_round(_listed(map(self.bare, items))), n.Sign("transposed"))
            case syntax.Keyword(name, value):
                return n.Row(n.Word(name.text, "builtin"), n.Sign("="), self.bare(value))
            case syntax.Call():
                return self._call(node)
        assert isinstance(node, syntax.Reduction)
        return self._reduction(node)

    def _closed(self, node: syntax.Node, *open_kinds: type[syntax.Node]) -> Any:
        return _round(self.build(node)) if isinstance(node, open_kinds) else self.build(node)

    def _base(self, node: syntax.Node) -> Any:
        """The formula of `node`, in brackets if an index or a power would not bind to all of it."""
        return self._closed(node, syntax.Shifted, syntax.Reduction, syntax.Vector, syntax.Match)

    @staticmethod
    def _raised(base: Any) -> Any:
        """`base`, in brackets if it ends with its round, since TeX takes no second superscript."""
        last = base
        while isinstance(last, n.Row):
            last = last.args[-1]
        return (
            _round(base) if isinstance(last, n.Superscript) and isinstance(last.args[1], n.Fenced) else base
        )

    def _step(self, step: syntax.Step) -> Any:
        if step.neutral:
            return n.Word("1", "number")
        operator = n.Word(step.word, "builtin") if step.word else n.Word("q", "name")
        if step.link:
            operator = n.Subscript(operator, self.bare(step.link))
        elif position := step.position.strip("_{}"):
            operator = n.Subscript(operator, n.Word(position, "number"))
        return n.Superscript(operator, self.bare(step.exponent)) if step.exponent else operator

    def _binary(self, node: syntax.Binary) -> Any:
        if node.op == "**":
            return sympy.Pow(self._raised(self._base(node.left)), self.bare(node.right), evaluate=False)
        if node.op in _RELATIONS:
            return n.Row(_RELATIONS[node.op](self.build(node.left), self.build(node.right), evaluate=False))
        level = next(level for level in _LEVELS if node.op in level)
        chain: list[syntax.Binary] = []
        first: syntax.Node = node
        while isinstance(first, syntax.Binary) and first.op in level:
            chain.append(first)
            first = first.left
        chain.reverse()
        if "*" in level:
            return self._product(first, chain)
        if "+" not in level:
            rest = [part for link in chain for part in (n.Sign(link.op), self.build(link.right))]
            return n.Row(self.build(first), *rest)
        terms = [(link.op, self._closed(link.right, syntax.Unary)) for link in chain]
        signed = [term if op == "+" else n.Negated(term) for op, term in terms]
        return sympy.Add(self.build(first), *signed, evaluate=False)

    def _product(self, first: syntax.Node, chain: list[syntax.Binary]) -> Any:
        """The factors in their order. Brackets show the grouping to the left where it is not plain."""
        short = len(chain) <= _MOST_FACTORS
        if short and chain[0].op in ("/", "//"):
            parts = [self.bare(first)]
        else:
            parts = [self._base(first) if self._is_inner(chain[0]) else self._closed(first, syntax.Reduction)]
        previous, is_row = None, False
        for link in chain:
            if short and link.op in ("/", "//"):
                quotient = n.Fraction(n.Row(*parts), self.bare(link.right))
                parts = [quotient if link.op == "/" else sympy.floor(quotient, evaluate=False)]
            else:
                if short and previous and (link.op == "@" or "%" in (previous, link.op)):
                    parts = [_round(n.Row(*parts))]
                if self._is_inner(link) and not is_row:
                    parts[-1] = n.Superscript(self._raised(parts[-1]), n.Sign("transposed"))
                sign = "entrywise" if link.op == "*" and link.span in self._entrywise else link.op
                open_kinds = (syntax.Unary,) if link is chain[-1] else (syntax.Unary, syntax.Reduction)
                parts += [n.Sign(sign), self._closed(link.right, *open_kinds)]
            previous, is_row = link.op, self._is_inner(link)
        return n.Row(*parts)

    def _is_inner(self, link: syntax.Binary) -> bool:
        return link.op == "@" and self._inner.get(link.span, False)

    def _conditional(self, node: syntax.Node) -> Any:
        rows = []
        while isinstance(node, syntax.Conditional):
            rows.append(n.Row(self.bare(node.then), n.Row(_words("if "), self.bare(node.condition))))
            node = syntax.ungrouped(node.otherwise)
        return n.Cases(*rows, n.Row(self.build(node), _words("otherwise")))

    def _fits(self, subjects: Sequence[syntax.Node], patterns: Sequence[syntax.Node]) -> Any:
        tests = []
        for subject, pattern in zip(subjects, patterns, strict=True):
            if not (isinstance(pattern, syntax.Name) and pattern.text == "_"):
                label = as_label(pattern)
                named = isinstance(label, syntax.Name)
                value = n.Word(label.text, "label") if label and named else self.build(pattern)
                tested = self._closed(subject, syntax.Binary, syntax.Unary, syntax.Conditional)
                tests += [n.Sign("and"), tested, n.Sign("="), value]
        return n.Row(_words("if "), *tests[1:]) if tests else _words("otherwise")

    def _call(self, node: syntax.Call) -> Any:
        name, own = node.function.text, node.function.text in self.functions
        if not own and name in ("sqrt", "abs"):
            (argument,) = node.arguments
            value = self.bare(argument.value if isinstance(argument, syntax.Keyword) else argument)
            return sympy.sqrt(value, evaluate=False) if name == "sqrt" else sympy.Abs(value, evaluate=False)
        arguments = _round(_listed(map(self.bare, node.arguments)))
        return n.Row(n.Word(name, "name" if own else "builtin"), arguments)

    def _reduction(self, node: syntax.Reduction) -> Any:
        name = node.function.text
        written = syntax.ungrouped(node.range)
        word = written.text if isinstance(written, syntax.Name) else ""
        is_builtin = word in RANGES or (word == "source" and self._network.signature.generator is not None)
        range = n.Word(word, "builtin") if is_builtin else self.build(written)
        self._local.append(node.link.text)
        over = n.Row(self.build(node.link), n.Sign("in"), range)
        first = syntax.ungrouped(node.bodies[0])
        if name in ("sum", "prod") and not isinstance(first, syntax.Binary | syntax.Unary):
            body = self.build(first)
        else:
            body = _round(_listed(map(self.bare, node.bodies)))
        self._local.pop()
        return n.Row(n.Ranging(n.Sign(name) if name in n.SIGNS else n.Word(name, "builtin"), over), body)
