"""The flowgraph of a Python function, with a node per statement. docs/code.md states the rules."""

import ast
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef

# An end is a node with an edge that has no target yet. A step yields a block of statements with the ends
# that lead into it, and is sent the ends that leave it. So a long chain of `elif` needs no recursion.
_Ends = list[int]
_Step = Generator[tuple[list[ast.stmt], _Ends], _Ends, _Ends]


class Graph(NamedTuple):
    """A function's nodes, children first. A syntax tree has no `back_edges`, and leaves nothing out."""

    kinds: list[str]
    children: list[list[int]]
    back_edges: list[int]
    unreachable: int = 0
    words: tuple[tuple[int, str, str], ...] = ()
    """The names and constants of a syntax tree: each with its node and its attribute."""


@dataclass(slots=True)
class _Loop:
    breaks: _Ends = field(default_factory=list)
    continues: _Ends = field(default_factory=list)


def flowgraph(function: Function, *, break_cycles: bool) -> Graph:
    """The flowgraph of a function. With `break_cycles`, the edges back to a loop's head are only counted.

    It raises `SyntaxError` for a `break` or a `continue` outside a loop, which the parser lets pass.
    """
    flow = _Flow(break_cycles)
    steps = [flow.block(function.body, [flow.add("Entry", [])])]
    ends: _Ends | None = None
    while steps:
        try:
            steps.append(flow.block(*(next(steps[-1]) if ends is None else steps[-1].send(ends))))
            ends = None
        except StopIteration as done:
            steps.pop()
            ends = done.value
    last = flow.add("Exit", (ends or []) + flow.exits)
    children = [[last - target for target in targets] for targets in reversed(flow.targets)]
    return Graph(flow.kinds[::-1], children, flow.back_edges[::-1], flow.unreachable)


class _Flow:
    def __init__(self, break_cycles: bool) -> None:
        self.break_cycles = break_cycles
        self.kinds: list[str] = []
        self.targets: list[list[int]] = []
        self.back_edges: list[int] = []
        self.unreachable = 0
        self.exits: _Ends = []
        self.loops: list[_Loop] = []

    def add(self, kind: str, ends: _Ends) -> int:
        node = len(self.kinds)
        self.kinds.append(kind)
        self.targets.append([])
        self.back_edges.append(0)
        for end in ends:
            self.targets[end].append(node)
        return node

    def block(self, statements: list[ast.stmt], ends: _Ends) -> _Step:
        for statement in statements:
            if ends:
                ends = yield from self.statement(statement, self.add(type(statement).__name__, ends))
            else:
                self.unreachable += sum(isinstance(node, ast.stmt) for node in ast.walk(statement))
        return ends

    def statement(self, statement: ast.stmt, node: int) -> _Step:
        match statement:
            case ast.If():
                return (yield statement.body, [node]) + (yield statement.orelse, [node])
            case ast.For() | ast.AsyncFor() | ast.While():
                self.loops.append(loop := _Loop())
                for end in (yield statement.body, [node]) + loop.continues:
                    self.back_edges[end] += 1
                    if not self.break_cycles:
                        self.targets[end].append(node)
                self.loops.pop()
                return (yield statement.orelse, [node]) + loop.breaks
            case ast.With() | ast.AsyncWith():
                return (yield statement.body, [node])
            case ast.Try() | ast.TryStar():
                return (yield from self.attempt(statement, node))
            case ast.Match():
                return (yield from self.cases(statement, node))
            case ast.Return() | ast.Raise():
                self.exits.append(node)
            case ast.Break() | ast.Continue():
                if not self.loops:
                    reason = f"`{type(statement).__name__.lower()}` is outside a loop"
                    raise SyntaxError(reason, (None, statement.lineno, None, None))
                loop = self.loops[-1]
                (loop.breaks if isinstance(statement, ast.Break) else loop.continues).append(node)
            case _:
                return [node]
        return []

    def attempt(self, statement: ast.Try | ast.TryStar, node: int) -> _Step:
        jumps = [self.exits, *((self.loops[-1].breaks, self.loops[-1].continues) if self.loops else ())]
        earlier = [len(pending) for pending in jumps]
        ends = yield statement.orelse, (yield statement.body, [node])
        for handler in statement.handlers:
            ends += yield handler.body, [self.add("ExceptHandler", [node])]
        if not statement.finalbody:
            return ends
        held = [pending[count:] for pending, count in zip(jumps, earlier, strict=True)]
        for pending, count in zip(jumps, earlier, strict=True):
            del pending[count:]
        # The block decides nothing, so it lies on one way out: the normal one, or else that of some jumps.
        ways = [ends, *held]
        through = next(way for way in ways if way)
        first = len(self.kinds)
        through[:] = yield statement.finalbody, through.copy()
        if not through:
            # It ends in a jump of its own, which overrides every other.
            for way in held:
                for end in way:
                    self.targets[end].append(first)
            return []
        for pending, way in zip(jumps, held, strict=True):
            pending.extend(way)
        return ends

    def cases(self, statement: ast.Match, node: int) -> _Step:
        ends: _Ends = []
        unmatched = [node]
        for case in statement.cases:
            tests = [self.add("match_case", unmatched)] if unmatched else []
            ends += yield case.body, tests.copy()
            unmatched = [] if case.guard is None and _always_fits(case.pattern) else tests
        return ends + unmatched


def _always_fits(pattern: ast.pattern) -> bool:
    while True:
        match pattern:
            case ast.MatchAs(pattern=None):
                return True
            case ast.MatchAs(pattern=ast.pattern() as inner) | ast.MatchOr(patterns=[*_, inner]):
                pattern = inner
            case _:
                return False
