"""Where a categorical can be nil, given the conditions that lead to it.

What is known at a place is a set of facts. A `Shift` is a path that reaches a node, and so do its prefixes.
A pair (variable, shift or link) is a read that has a value. An `Expr` is a categorical that is not nil.
"""

from collections.abc import Hashable

from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link, Shift, Step
from recnet_dsl.types import Categorical, Integer

Facts = frozenset[Hashable]
NOTHING: Facts = frozenset()
_ALL_CHILDREN = "no position is empty"
_TO_PARENT, _TO_CHILD = Step("parent", None), Step("child", 1)
_TO_ELDER, _TO_PREVIOUS = Step("elder", None), Step("previous", None)
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def nil_sources(expr: e.Expr, context: Context) -> list[e.Read | e.LinkRead]:
    """The reads through which the categorical `expr` can be nil, wherever it is used."""
    return Flow(context, relied_on=True).sources(expr, NOTHING)


class Flow:
    """The flow analysis that carries what conditions imply down through an expression."""

    def __init__(self, context: Context, *, relied_on: bool = False) -> None:
        self._context, self._relied_on = context, relied_on
        self._outdegree = context.structures.outdegree if context.structures else None
        self._implied: dict[tuple[e.Expr, bool], Facts] = {}

    def branches(self, expr: e.Expr, facts: Facts) -> list[tuple[e.Expr, Facts]]:
        """The operands of `expr` that can be evaluated, each with what is known there."""
        if isinstance(expr, e.If):
            if isinstance(expr.condition, e.Constant):
                return [(expr.then if expr.condition.value else expr.otherwise, facts)]
            return [
                (expr.condition, facts),
                (expr.then, facts | self._implies(expr.condition, True)),
                (expr.otherwise, facts | self._implies(expr.condition, False)),
            ]
        if isinstance(expr, e.Apply) and expr.op in ("and", "or"):
            first, second = expr.args
            return [(first, facts), (second, facts | self._implies(first, expr.op == "and"))]
        if isinstance(expr, e.Match):
            return [(subject, facts) for subject in expr.subjects] + self._results(expr, facts)
        if isinstance(expr, e.Reduce | e.Switch):
            if expr.link.range == "children":
                facts |= self._at_least("outdegree", 1)
            elif expr.link.range == "parents":
                facts |= self._at_least("indegree", 1)
        return [(operand, facts) for operand in expr.operands()]

    def sources(self, expr: e.Expr, facts: Facts) -> list[e.Read | e.LinkRead]:
        """The reads through which the categorical `expr` can be nil, given `facts`."""
        found: dict[e.Read | e.LinkRead, None] = {}
        pending, seen = [(expr, facts)], set()
        while pending:
            expr, facts = item = pending.pop()
            if item in seen or expr in facts:
                continue
            seen.add(item)
            limits.check("operations", len(seen) // 2, f"the model {self._context.report.file}")
            if isinstance(expr, e.Read | e.LinkRead):
                if self._can_be_nil(expr, facts):
                    found[expr] = None
            elif isinstance(expr, e.Match):
                pending += reversed(self._results(expr, facts))
            elif isinstance(expr, e.Named | e.If):
                pending += reversed(self.branches(expr, facts)[-2:])
        return list(found)

    def _results(self, match: e.Match, facts: Facts) -> list[tuple[e.Expr, Facts]]:
        present = [self._present(subject) for subject in match.subjects]
        results = []
        for pattern, result in zip(match.patterns, match.results, strict=True):
            named = [column for column, code in enumerate(pattern) if code is not None]
            if not isinstance(result, e.Constant):
                results.append((result, facts.union(*[present[c] for c in named if pattern[c] != e.NIL])))
            if len(named) == 1 and pattern[named[0]] == e.NIL:
                facts |= present[named[0]]
        return results

    def _can_be_nil(self, read: e.Read | e.LinkRead, facts: Facts) -> bool:
        variable = self._context.variables[read.variable]
        if _key(read) in facts:
            return False
        if variable.optional or (variable.frontier.kind == "default" and not _reaches(_path(read), facts)):
            return True
        if self._relied_on:
            self._context.never_nil.add(variable.name)
        return False

    def _present(self, expr: e.Expr) -> Facts:
        """The facts that hold where `expr` is not nil."""
        expr = unnamed(expr)
        if not isinstance(expr, e.Read | e.LinkRead):
            return frozenset([expr])
        variable = self._context.variables[expr.variable]
        if isinstance(variable.type, Categorical) and variable.frontier.kind != "default":
            return NOTHING
        return frozenset([_key(expr), _path(expr)])

    def _implies(self, condition: e.Expr, truth: bool) -> Facts:
        key = (unnamed(condition), truth)
        if key not in self._implied:
            self._implied[key] = self._derive(key[0], truth)
        return self._implied[key]

    def _derive(self, condition: e.Expr, truth: bool) -> Facts:
        if isinstance(condition, e.Fact):
            return (
                NOTHING
                if truth
                else self._at_least("outdegree" if condition.name == "leaf" else "indegree", 1)
            )
        if isinstance(condition, e.IsNil):
            return NOTHING if truth else self._present(condition.value)
        if isinstance(condition, e.Convert):
            return self._compared(condition.value, "ne", 0) if truth else NOTHING
        if not isinstance(condition, e.Apply):
            return NOTHING
        if condition.op == "not":
            return self._implies(condition.args[0], not truth)
        left, right = condition.args
        if condition.op in ("and", "or"):
            first, second = self._implies(left, truth), self._implies(right, truth)
            return first | second if truth == (condition.op == "and") else first & second
        op = condition.op if truth else _NEGATED[condition.op]
        if isinstance(left, e.Constant | e.Label):
            left, op, right = right, _MIRRORED[op], left
        if isinstance(right, e.Constant | e.Label) and isinstance(left.type, Categorical):
            return self._present(left) if op == "eq" else NOTHING
        if isinstance(right, e.Constant) and isinstance(left.type, Integer):
            return self._compared(left, op, int(right.value))
        return NOTHING

    def _compared(self, integer: e.Expr, op: str, number: int) -> Facts:
        """The facts that hold where the comparison `integer op number` does."""
        integer = unnamed(integer)
        least = {"eq": number, "ge": number, "gt": number + 1, "ne": int(number == 0)}.get(op, 0)
        if isinstance(integer, e.Fact) and (integer.name, op, number) == ("position", "ne", 1):
            least = 2
        if least < 1:
            return NOTHING
        if isinstance(integer, e.Convert) and isinstance(integer.value.type, Categorical):
            return self._present(integer.value)
        return self._at_least(integer.name, least) if isinstance(integer, e.Fact) else NOTHING

    def _at_least(self, fact: str, least: int) -> Facts:
        steps = min(least, limits.shift_steps)
        if fact in ("depth", "indegree"):
            steps = steps if fact == "depth" else 1
            return frozenset([Shift((_TO_PARENT,) * steps), Shift((_TO_PREVIOUS,) * steps)])
        if fact == "position" and steps > 1 and self._context.generates:
            return frozenset([Shift((_TO_ELDER,) * (steps - 1)), *self._at_least("indegree", 1)])
        if fact == "height" and self._outdegree == 1:
            return frozenset([Shift((_TO_CHILD,) * steps), _ALL_CHILDREN])
        full = fact == "outdegree" and self._outdegree is not None and least >= self._outdegree
        return frozenset([_ALL_CHILDREN]) if full else NOTHING


def _key(read: e.Read | e.LinkRead) -> Hashable:
    return read.variable, read.shift if isinstance(read, e.Read) else read.link


def _path(read: e.Read | e.LinkRead) -> Shift:
    if isinstance(read, e.Read):
        return read.shift
    return Shift((read.link.step,))


def _reaches(path: Shift, facts: Facts) -> bool:
    steps = path.steps
    if len(steps) == 1:
        position = steps[0].position
        if isinstance(position, Link) and position.range != "positions":
            return True
        if steps[0].to == "child" and _ALL_CHILDREN in facts:
            # Only the positions within the bound exist, and RN105 lets no shift name another.
            return True
    return not steps or any(isinstance(fact, Shift) and fact.steps[: len(steps)] == steps for fact in facts)
