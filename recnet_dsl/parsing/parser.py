"""Text to statements. One that cannot be parsed is reported, and stands in the result as `Broken`."""

import unicodedata
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, cast

from lark import Lark, UnexpectedToken

from recnet_dsl.diagnostics.report import Mistake, Report
from recnet_dsl.limits import limits
from recnet_dsl.parsing import builder, syntax
from recnet_dsl.parsing.layout import SHIFT_WORDS, Token, statements, with_opening_marked, with_rules_marked
from recnet_dsl.parsing.syntax_errors import END, explain
from recnet_dsl.span import Span

_SOFT_KEYWORDS = {"OVER", "FROM", "OPTIONAL", "PER", "AT_WORD", "SUPERSOURCE", "FIXED", "POSITION"}
_SOFT_KEYWORDS |= {"GIVEN_WORD", "FIRST"}
_PLACED_WORDS = {"for": "FOR", "rounds": "ROUNDS", "round": "ROUNDS", "until": "UNTIL", "many": "MANY"}
_PLACED_WORDS |= {"neighbors": "NEIGHBORS", "generates": "GENERATES"}
_OPERANDS = {"NAME", "NUMBER", "RPAR", "RSQB"}
_OPERATORS = {"PLUS", "MINUS", "STAR", "SLASH", "AT"}


@cache
def _lark() -> Lark:
    grammar = (files("recnet_dsl.parsing") / "grammar.lark").read_text(encoding="utf-8")
    rules = SimpleNamespace(**{rule: partial(builder.build, make) for rule, make in builder.RULES.items()})
    return Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["statement", "stray"],
        keep_all_tokens=True,
        maybe_placeholders=False,
        transformer=rules,
    )


def parse_statements(text: str, report: Report) -> list[syntax.Node]:
    """The statements of a model, in the order of its text."""
    parsed = []
    all_tokens = _tokens(text)
    # Expansion only adds to the operators that are written, and to count those takes no parse.
    written = sum(a.type in _OPERANDS and b.type in _OPERATORS for a, b in pairwise(all_tokens))
    limits.check("operations", written, f"the model {report.file}")
    for tokens in statements(all_tokens, report):
        try:
            statement = _parse(tokens, report)
            limits.check("nesting", statement.depth, f"the expression at {report.place(statement.span)}")
        except Mistake as mistake:
            report.add(mistake)
            statement = _broken(tokens)
        parsed.append(statement)
    return parsed


def parse_generated(text: str, span: Span, report: Report) -> syntax.Node:
    """One statement that the checker wrote itself, as if all of it stood at `span`."""
    return _parse([replace(token, span=span) for token in _tokens(text)], report)


def _tokens(text: str) -> list[Token]:
    tokens = []
    # `Lark.lex` would build its lexer anew for each text.
    lexer: Any = _lark().parse_interactive(text, start="statement").lexer_thread
    for found in lexer.lex(None):
        line, column, word = found.line, found.column, str(found)
        token = Token(found.type, word, Span(line, column, line, column + len(word)))
        if token.type == "NAME" and not word.isidentifier():
            at = next(i for i, char in enumerate(word) if not ("_" * min(i, 1) + char).isidentifier())
            if at:
                tokens.append(Token("NAME", word[:at], Span(line, column, line, column + at)))
            token = Token("STRAY", word[at], Span(line, column + at, line, column + at + 1))
        tokens.append(token)
    return tokens


def _parse(tokens: list[Token], report: Report) -> syntax.Node:
    last = tokens[-1].span
    end = Token(END, "", Span(last.line, last.end_column, last.line, last.end_column + 1))
    tokens = [*with_rules_marked(with_opening_marked(tokens)), end]
    parser: Any = _lark().parse_interactive(start="statement")
    result = None
    for at, token in enumerate(tokens):
        if token.type in _SOFT_KEYWORDS and not _accepts(parser, token.type):
            token.type = "NAME"
        elif token.text in _PLACED_WORDS and _accepts(parser, _PLACED_WORDS[token.text]):
            token.type = _PLACED_WORDS[token.text]
        elif token.type == "NUMBER" and token.text == "1" and _is_neutral(parser, tokens, at):
            token.type = "NEUTRAL"
        elif token.text in SHIFT_WORDS and _is_shift(parser, tokens, at):
            token.type = "SHIFT"
        try:
            # The parser reads nothing of a token but its type.
            result = parser.feed_token(token)
        except UnexpectedToken:
            raise explain(tokens, at, {} if report.crowded else _expected(parser), report) from None
    return cast(syntax.Node, result)


def _accepts(parser: Any, keyword: str) -> bool:
    # The table merges states, so it may list a terminal that cannot follow. Only a trial tells, and is slow.
    choices = parser.choices()
    return keyword in choices and ("NAME" not in choices or keyword in parser.accepts())


def _is_neutral(parser: Any, tokens: list[Token], at: int) -> bool:
    # A declaration reads no variable, so its `1 round` is a number and a word.
    if tokens[0].text in ("input", "state", "output", "param"):
        return False
    choices, following = parser.choices(), tokens[at + 1]
    return "NEUTRAL" in choices and ("NUMBER" not in choices or following.type in ("NAME", "SHIFT"))


def _is_shift(parser: Any, tokens: list[Token], at: int) -> bool:
    """Whether `elder` or `previous` is a shift: after the colon of an edge, or before what it shifts."""
    if tokens[0].text in ("input", "state", "output", "param") or "SHIFT" not in parser.choices():
        return False
    if tokens[0].text == "edge":
        return any(token.text == ":" for token in tokens[:at])
    following = tokens[at + 1]
    return following.is_name or following.type == "SHIFT" or following.text == "^"


def _expected(parser: Any) -> dict[str, str]:
    """The terminals that could come next, each with its pattern."""
    patterns = {terminal.name: terminal.pattern.value for terminal in _lark().terminals}
    patterns |= {name: word for word, name in reversed(_PLACED_WORDS.items())}
    return {name: patterns.get(name, "") for name in sorted(parser.accepts())}


def _broken(tokens: list[Token]) -> syntax.Broken:
    word = tokens[0].text
    stops = ("(", "=") if word in ("fn", "distribution") else (":", "=", "~")
    stop = next((i for i, token in enumerate(tokens) if token.text in stops), len(tokens))
    labels = next(
        (i for i, token in enumerate(tokens) if token.text == "{" and stops[0] == tokens[min(stop, i)].text),
        len(tokens),
    )
    introduced = tokens[:stop] + tokens[labels:]
    names = [unicodedata.normalize("NFC", token.text) for token in introduced if token.is_name]
    broken = syntax.Broken(word, tuple(names))
    broken.span, broken.parts, broken.depth = tokens[0].span.through(tokens[-1].span), (), 0
    return broken
