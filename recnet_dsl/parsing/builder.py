"""Builds the syntax tree as the parser reduces. Each function is named after a rule of the grammar."""

import json
import unicodedata
from collections.abc import Callable
from typing import Any

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.layout import SHIFT_WORDS, Token

Build = Callable[[list[Any], list[Token]], syntax.Node]


def build(make: Build, children: list[Any]) -> syntax.Node:
    """The node that `make` gives for a rule's nodes and tokens, with its place and its depth filled in."""
    parts = [child for child in children if type(child) is not Token]
    node = make(parts, [child for child in children if type(child) is Token])
    node.span = children[0].span.through(children[-1].span) if len(children) > 1 else children[0].span
    node.parts = tuple(parts)
    node.depth = max([part.depth for part in parts]) + _nests(node) if parts else 0
    return node


def _nests(node: syntax.Node) -> bool:
    """Whether `node` is one level of nesting. A long sum is flat, and the layout counts the brackets."""
    if isinstance(node, syntax.Binary):
        return node.op == "**"
    return isinstance(node, _NESTING)


_NESTING = (
    syntax.Unary,
    syntax.Conditional,
    syntax.Index,
    syntax.Vector,
    syntax.Call,
    syntax.Reduction,
    syntax.Match,
)


def _plain(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def _operator(token: Token) -> str:
    return _plain(token.text)


def _string(_: list[Any], tokens: list[Token]) -> syntax.Node:
    try:
        text: str = json.loads(tokens[0].text, strict=False)
        text.encode()
    except ValueError:
        help = 'the escapes are those of JSON: write `\\\\` for a backslash and `\\"` for a quote'
        raise Mistake("RN001", tokens[0].span, "this string has a bad escape", help=help) from None
    return syntax.String(text)


def _header(parts: list[Any], tokens: list[Token]) -> syntax.Node:
    over = parts[1] if tokens[1].type == "OVER" else None
    return syntax.Header(parts[0], over, parts[-1] if tokens[-1].type == "GENERATES" else None)


def _step(parts: list[Any], tokens: list[Token]) -> syntax.Node:
    if tokens[0].type == "NEUTRAL":
        return syntax.Step(neutral=True)
    marks = [token.text for token in tokens]
    word = marks[0] if marks[0] in SHIFT_WORDS else ""
    return syntax.Step(
        "" if word else marks[0][1:].strip("_{}"),
        parts[0] if "[" in marks else None,
        parts[-1] if "^" in marks else None,
        word=word,
    )


def _slice(parts: list[Any], tokens: list[Token]) -> syntax.Node:
    before = [part for part in parts if part.span < tokens[0].span]
    after = parts[len(before) :]
    return syntax.Slice(before[0] if before else None, after[0] if after else None)


def _match(parts: list[Any], _: list[Token]) -> syntax.Node:
    rules = tuple(part for part in parts if isinstance(part, syntax.Rule))
    return syntax.Match(tuple(parts[: -len(rules)]), rules)


def _variable(parts: list[Any], tokens: list[Token]) -> syntax.Node:
    role: Any = tokens[0].text
    return syntax.Variable(role, parts[0].names, parts[1], tuple(parts[2:]))


def _param(parts: list[Any], tokens: list[Token]) -> syntax.Node:
    modifiers = tuple(part for part in parts if isinstance(part, syntax.Modifier))
    initial = next((part for part in parts[2:] if not isinstance(part, syntax.Modifier)), None)
    return syntax.Param(parts[0].names, parts[1], initial, tokens[-1].type == "FIXED", modifiers)


def _modifier(parts: list[Any], tokens: list[Token]) -> syntax.Node:
    if tokens[0].type == "GIVEN_WORD":
        return syntax.Modifier("given first", None, parts[0])
    if tokens[0].type == "FOR":
        return syntax.Modifier("for R rounds", None, parts[0])
    if tokens[0].type in ("PER", "UNTIL", "IN"):
        return syntax.Modifier(f"{tokens[0].text} {parts[0].text}", None)
    return syntax.Modifier(" ".join(word.text for word in tokens), parts[0].text if parts else None)


RULES: dict[str, Build] = {
    "header": _header,
    "structures": lambda p, t: syntax.StructureClass(p[0], tuple(p[1:])),
    "const": lambda p, t: syntax.Const(p[0].names, tuple(p[1:])),
    "variable": _variable,
    "param": _param,
    "frontier": lambda p, t: syntax.Frontier(p[0].names, p[1], t[-1].type == "POSITION"),
    "let": lambda p, t: syntax.Let(p[0].names, tuple(p[1:])),
    "fn": lambda p, t: syntax.Fn(p[0], tuple(p[1:-1]), p[-1]),
    "distribution": lambda p, t: syntax.Distribution(p[0], tuple(p[1:-1]), p[-1]),
    "edge": lambda p, t: syntax.Edge(p[0].names, p[1].names, tuple(p[2:])),
    "penalty": lambda p, t: syntax.Penalty(p[0]),
    "equation": lambda p, t: syntax.Equation(p[0].targets, t[0].text == "~", p[1]),
    "start_value": lambda p, t: syntax.Start(p[0].targets, p[1]),
    "targets": lambda p, t: syntax.Targets(tuple(p)),
    "target": lambda p, t: syntax.Target(p[0], tuple(p[1:])),
    "neighbors": lambda p, t: syntax.Neighbors(),
    "names": lambda p, t: syntax.Names(tuple(p)),
    "type": lambda p, t: syntax.Type(p[0], t[0].text if t else "", tuple(p[1:])),
    "axis": lambda p, t: syntax.Axis(p[0], bool(t)),
    "negative_label": lambda p, t: syntax.Number("-" + _plain(t[1].text)),
    "modifier": _modifier,
    "conditional": lambda p, t: syntax.Conditional(p[0], p[1], p[2]),
    "binary": lambda p, t: syntax.Binary(_operator(t[0]), p[0], p[1], t[0].span),
    "unary": lambda p, t: syntax.Unary(_operator(t[0]), p[0]),
    "index": lambda p, t: syntax.Index(p[0], tuple(p[1:])),
    "slice": _slice,
    "shifted": lambda p, t: syntax.Shifted(p[0], p[1]),
    "group": lambda p, t: syntax.Group(p[0]),
    "vector": lambda p, t: syntax.Vector(tuple(p)),
    "call": lambda p, t: syntax.Call(p[0], tuple(p[1:])),
    "reduction": lambda p, t: syntax.Reduction(p[0], p[1], p[2], tuple(p[3:])),
    "match": _match,
    "keyword": lambda p, t: syntax.Keyword(p[0], p[1]),
    "rule": lambda p, t: syntax.Rule(tuple(p[:-1]), p[-1]),
    "path": lambda p, t: syntax.Path(tuple(p)),
    "step": _step,
    "name": lambda p, t: syntax.Name(unicodedata.normalize("NFC", t[0].text)),
    "number": lambda p, t: syntax.Number(_plain(t[0].text)),
    "string": _string,
    "nil": lambda p, t: syntax.Nil(),
}
