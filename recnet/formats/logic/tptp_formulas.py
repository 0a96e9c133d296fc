"""This module parses one TPTP statement into a tree, by the TPTP World's grammar (Sutcliffe, tptp.org)."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from recnet.structures.scalars import quote

QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
COMMENT = r"%[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"

_TOKEN = re.compile(
    rf"(?:\s++|%[^\n]*+|(?>/\*(?s:.*?)\*/))*+([(),]|[^\W\d]\w*+|[+-]?\d++(?:/\d++|(?:\.\d++)?(?:[eE][+-]?\d++)?)"
    rf"|\$\$?\w++|{QUOTED}|<=>|<~>|=>|<=|~[|&]|![=>]|:=|-->|{COMMENT}|\S|\Z)"
)
_LOWER_WORD = re.compile(r"[a-z]\w*", re.ASCII)
_NAME = re.compile(r"\w+|'.+'")
_CONSTANT = re.compile(r'[+-]?\d.*|".*"')
_FUNCTOR = re.compile(r"[^\W\d]\w*|\$\$?\w+|'.+'")
_CLOSERS = {"(": ")", "[": "]"}

_LOGIC = frozenset({"|", "&", "<=>", "=>", "<=", "<~>", "~|", "~&", "-->"})
_CONNECTIVES = {"cnf": {"|"}, "fof": _LOGIC, "tff": _LOGIC, "tcf": {"|"}, "type": {"*", ">"}}
_QUANTIFIERS = {"cnf": (), "fof": ("!", "?"), "tff": ("!", "?"), "tcf": ("!",), "type": ("!>",)}
_ASSOCIATIVE = frozenset({"|", "&", "*"})


class Malformed(Exception):
    """A mistake, at an offset into the statement's text."""

    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.reason, self.offset = reason, offset


class Include(NamedTuple):
    """An `include`, with the names of the formulas that it selects; `None` takes all."""

    path: str
    names: frozenset[str] | None


@dataclass(slots=True)
class Formula:
    """An annotated formula. Its nodes come children first, and `variables` is keyed by quantifier node."""

    label: str | None
    name: str
    role: str
    symbols: list[str] = field(default_factory=list)
    outdegrees: list[int] = field(default_factory=list)
    children: list[int] = field(default_factory=list)
    variables: dict[int, str] = field(default_factory=dict)


@dataclass(slots=True)
class _Open:
    """A node that waits for operands: a `prefix`, an `equation`, a `group`, or a list of `arguments`."""

    kind: str
    symbol: str = ""
    closer: str = ")"
    variables: str = ""
    count: int = 0
    connective: str = ""


def parse(text: str) -> Formula | Include:
    """Parse the statement that is the whole of `text`. A mistake raises `Malformed`."""
    return _Parser(text).statement()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = [*_TOKEN.findall(text), ""]
        self.at = 0
        self.roots: list[int] = []

    def statement(self) -> Formula | Include:
        label = self.take() if self.tokens[0] in ("C", "+", "-") else None
        if (language := self.tokens[self.at]) in ("thf", "tpi"):
            raise self.error(f"`{language}` is not read; only `fof`, `cnf`, `tff` and `tcf` formulas are")
        if language not in ("fof", "cnf", "tff", "tcf", "include"):
            raise self.expected("`fof(`, `cnf(`, `tff(` or `include(`")
        self.at += 1
        self.skip("(")
        statement = self.include() if language == "include" else self.annotated(label, language)
        if self.accept(","):
            self.passed_over(")")
        self.skip(")")
        self.skip(".")
        return statement

    def include(self) -> Include:
        path, names = self.name(), None
        if self.accept(",") and not self.accept("*"):
            self.skip("[")
            names = [self.name()]
            while self.accept(","):
                names.append(self.name())
            self.skip("]")
        return Include(path, None if names is None else frozenset(names))

    def annotated(self, label: str | None, language: str) -> Formula:
        name = self.name()
        self.skip(",")
        if not _LOWER_WORD.fullmatch(self.tokens[self.at]):
            raise self.expected("a role, such as `axiom`")
        formula = Formula(label, name, self.take())
        if self.accept("-"):
            formula.role += "-" + self.passed_over(",")
        self.skip(",")
        if formula.role.partition("-")[0] == "type" and language in ("tff", "tcf"):
            self.declaration(formula)
        else:
            self.tree(formula, language)
        return formula

    def declaration(self, formula: Formula) -> None:
        brackets = 0
        while self.accept("("):
            brackets += 1
        if not _FUNCTOR.fullmatch(self.tokens[self.at]):
            raise self.expected("the symbol to declare")
        self.add(formula, _plain(self.take()), 0)
        self.skip(":")
        self.tree(formula, "type")
        self.add(formula, ":", 2)
        for _ in range(brackets):
            self.skip(")")

    def tree(self, formula: Formula, language: str) -> None:
        """Read up to the end of a formula. The nodes that wait are on a list, so any depth will do."""
        tokens, connectives, untyped = self.tokens, _CONNECTIVES[language], language in ("fof", "cnf")
        waiting = [_Open("group")]
        while True:
            symbol = self.descend(waiting, language)
            self.add(formula, symbol, 0)
            # What was just completed: a term that may be an atom too, one that may not, or a formula.
            last = "atom" if symbol[0].islower() or symbol[0] in "$'[" else "term"
            while True:
                top, token = waiting[-1], tokens[self.at]
                if top.kind == "equation":
                    self.add(formula, waiting.pop().symbol, 2)
                    last = "equation"
                    continue
                in_term = untyped and top.kind == "arguments" and top.closer == ")"
                if not in_term:
                    if token in ("=", "!=") and last != "equation" and not (untyped and last == "formula"):
                        waiting.append(_Open("equation", self.take()))
                        break
                    if untyped and last == "term":
                        raise self.expected(f"`=` or `!=`, as {quote(symbol)} is a term and no formula")
                    if top.kind == "prefix":
                        if top.variables:
                            formula.variables[len(formula.symbols)] = top.variables
                        self.add(formula, waiting.pop().symbol, 1)
                        last = "formula"
                        continue
                    if top.connective:
                        self.add(formula, top.connective, 2)
                    if token in connectives:
                        if top.connective and (token != top.connective or token not in _ASSOCIATIVE):
                            raise self.error(f"`{token}` after `{top.connective}` is ambiguous; add brackets")
                        top.connective = self.take()
                        break
                    if token in _LOGIC:
                        raise self.error(f"`{token}` has no place in a `{language}` formula")
                if len(waiting) == 1:
                    return
                top.count += 1
                if token == "," and top.kind == "arguments":
                    top.connective = ""
                    self.at += 1
                    break
                self.skip(waiting.pop().closer)
                last = "formula"
                if top.kind == "arguments":
                    self.add(formula, top.symbol, top.count)
                    last = "atom"

    def descend(self, waiting: list[_Open], language: str) -> str:
        """Open nodes down to the next leaf, and give its symbol."""
        tokens = self.tokens
        while True:
            token, top = tokens[self.at], waiting[-1]
            self.at += 1
            if token.isidentifier() or _FUNCTOR.fullmatch(token):
                if token == "$let":
                    raise self.error("`$let` is not read", back=1)
                if tokens[self.at] != "(":
                    return _plain(token)
                if token[0].isupper():
                    raise self.error(f"{quote(token)} is a variable, so it takes no arguments", back=1)
                self.at += 1
                waiting.append(_Open("arguments", _plain(token)))
            elif language in ("fof", "cnf") and top.closer == ")" and top.kind in ("arguments", "equation"):
                return self.constant("a term")
            elif token == "(":
                waiting.append(_Open("group"))
            elif token == "~":
                waiting.append(_Open("prefix", token))
            elif token in _QUANTIFIERS[language]:
                waiting.append(_Open("prefix", token, variables=self.variables(typed=language != "fof")))
            elif token == "[" and language != "cnf":
                if self.accept("]"):
                    return "[]"
                waiting.append(_Open("arguments", "[]", "]"))
            else:
                return self.constant(f"a `{language}` formula")

    def constant(self, wanted: str) -> str:
        self.at -= 1
        if not _CONSTANT.fullmatch(self.tokens[self.at]):
            raise self.expected(wanted)
        return self.take()

    def variables(self, *, typed: bool) -> str:
        self.skip("[")
        start = self.at
        while True:
            if not self.tokens[self.at][:1].isupper():
                raise self.expected("a variable, which starts with a capital")
            self.at += 1
            if typed and self.accept(":"):
                self.passed_over(",", "]")
            if not self.accept(","):
                break
        bound = "".join(self.tokens[start : self.at])
        self.skip("]")
        self.skip(":")
        return bound

    def add(self, formula: Formula, symbol: str, outdegree: int) -> None:
        if outdegree:
            formula.children += self.roots[-outdegree:]
            del self.roots[-outdegree:]
        self.roots.append(len(formula.symbols))
        formula.symbols.append(symbol)
        formula.outdegrees.append(outdegree)

    def passed_over(self, *ends: str) -> str:
        """The text up to one of `ends`, of which only the brackets are checked."""
        start = self.at
        closers: list[str] = []
        while (token := self.tokens[self.at]) not in ends or closers:
            if token in _CLOSERS:
                closers.append(_CLOSERS[token])
            elif closers and token == closers[-1]:
                closers.pop()
            elif token in (")", "]", ".", "", "'", '"'):
                raise self.expected(f"`{closers[-1] if closers else ends[-1]}`")
            self.at += 1
        if self.at == start:
            raise self.expected("a term")
        return "".join(self.tokens[start : self.at])

    def name(self) -> str:
        if not _NAME.fullmatch(self.tokens[self.at]):
            raise self.expected("a name")
        token = self.take()
        return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] == "'" else token

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def skip(self, token: str) -> None:
        if self.tokens[self.at] != token:
            raise self.expected(f"`{token}`")
        self.at += 1

    def expected(self, wanted: str) -> Malformed:
        if not (token := self.tokens[self.at]):
            return self.error(f"expected {wanted}, but the statement ends", back=1)
        if token in ("'", '"'):
            return self.error("this quote is not closed on its line")
        if token.startswith("/*"):
            return self.error("this comment is never closed")
        return self.error(f"expected {wanted}, but found {quote(token)}")

    def error(self, reason: str, back: int = 0) -> Malformed:
        match = next(islice(_TOKEN.finditer(self.text), max(self.at - back, 0), None))
        return Malformed(reason, match.start(1))


def _plain(token: str) -> str:
    """Unquote a lower-case word such as `'cat'`.

    Other quotes stay: `'X'` is no variable and `'1'` no number.
    """
    return token[1:-1] if token[0] == "'" and _LOWER_WORD.fullmatch(token, 1, len(token) - 1) else token
