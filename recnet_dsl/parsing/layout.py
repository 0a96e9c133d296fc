"""Cuts the tokens of a file into statements, and those of a `match` into rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from recnet_dsl.diagnostics.report import Mistake, Report
from recnet_dsl.limits import limits
from recnet_dsl.span import Span

OPENING_WORDS = (
    "model",
    "const",
    "input",
    "state",
    "output",
    "param",
    "frontier",
    "let",
    "fn",
    "edge",
    "penalty",
)
RESERVED_WORDS = (*OPENING_WORDS, "if", "then", "else", "and", "or", "not", "match", "in", "nil")
SHIFT_WORDS = ("elder", "previous")
CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BEFORE_NAMES = (*OPENING_WORDS, ",", ":")
_CONTINUATIONS = ("then", "else", "and", "or", "+", "-", "*", "/", "@", "{")


@dataclass(slots=True)
class Token:
    """A word or a sign of the text. Its `type` is a terminal of the grammar."""

    type: str
    text: str
    span: Span

    @property
    def is_name(self) -> bool:
        return self.type != "SHIFT" and self.text.isidentifier() and self.text not in RESERVED_WORDS


def statements(tokens: list[Token], report: Report) -> Iterator[list[Token]]:
    """The tokens of each statement.

    Indentation counts from that of the declarations, so a model may be indented as a whole.
    """
    heads = {i for i, token in enumerate(tokens) if i == 0 or tokens[i - 1].span.line < token.span.line}
    declarations = [i for i in sorted(heads) if _declares(tokens, i)]
    margin = min((tokens[i].span.column for i in declarations), default=1)
    cuts = sorted({0, *declarations, len(tokens)})
    for start, stop in pairwise(cuts):
        first = tokens[start]
        indented = start > 0 and first.span.column > margin
        if indented:
            report.add(
                Mistake(
                    "RN001",
                    first.span,
                    f"`{first.text}` opens a statement, but an indented line continues the one above",
                    "indented",
                    help="remove the space before it",
                )
            )
        yield from _cut(tokens[start:stop], margin, report)


def _declares(tokens: list[Token], at: int) -> bool:
    """Whether a line opens with a statement's word, used as one and not by mistake as a name or a label."""
    if _opens_distribution(tokens[at : at + 2]):
        return at + 2 < len(tokens) and tokens[at + 2].text == "("
    following = tokens[at + 1].text if at + 1 < len(tokens) else ""
    return tokens[at].text in OPENING_WORDS and following not in (",", "->", ")", "]", "}")


def _opens_distribution(tokens: list[Token]) -> bool:
    """Whether the first token is the keyword `distribution`, which is a name anywhere but before a name."""
    return len(tokens) > 1 and tokens[0].text == "distribution" and tokens[1].is_name


def _opens_start(tokens: list[Token]) -> bool:
    """Whether the first token is the keyword `start`, which is a name anywhere but before a name."""
    return len(tokens) > 1 and tokens[0].text == "start" and tokens[1].is_name


def with_opening_marked(tokens: list[Token]) -> list[Token]:
    """Give the tokens that only a `start` or a `distribution` statement has their terminals."""
    if _opens_start(tokens):
        return [replace(tokens[0], type="START"), *tokens[1:]]
    if not _opens_distribution(tokens):
        return tokens
    marked = [replace(tokens[0], type="DISTRIBUTION"), *tokens[1:]]
    bar = next((i for i, token in enumerate(tokens) if token.text in ("|", "=")), None)
    if bar and tokens[bar].text == "|":
        marked[bar] = replace(tokens[bar], type="GIVEN")
    return marked


def _defines(tokens: list[Token], at: int) -> bool:
    """Whether a line opens with `x =`, `x ~` or `m[k] =`, after any `start`."""
    at += _opens_start(tokens[at : at + 2])
    after = [token.text for token in tokens[at + 1 : at + 5]]
    signs = after[3:] if after[:3:2] == ["[", "]"] else after[:1]
    return tokens[at].is_name and signs in (["="], ["~"])


def _cut(tokens: list[Token], margin: int, report: Report) -> Iterator[list[Token]]:
    """Split a run of tokens in which only the first may open a declaration."""
    pairs = bracket_pairs(tokens, report)
    start, enclosed_until, unclosed = 0, 0, False
    for i, token in enumerate(tokens):
        if i > enclosed_until and tokens[i - 1].span.line < token.span.line:
            if token.span.column > margin:
                ends = not unclosed and _defines(tokens, i) and tokens[i - 1].text not in _BEFORE_NAMES
                problem = "an indented line continues the statement above" if ends else None
            elif unclosed or _defines(tokens, i):
                ends, problem = _defines(tokens, i), None
            else:
                last = tokens[i - 1].text
                ends = token.text not in _CONTINUATIONS and last not in (*_CONTINUATIONS, "=", "~")
                problem = None if ends else "this line continues the statement above, but is not indented"
            if problem:
                help = "remove the space before it" if ends else "indent it"
                report.add(Mistake("RN001", token.span, problem, help=help))
            if ends:
                yield tokens[start:i]
                start, unclosed = i, False
        if token.text in CLOSERS:
            enclosed_until = max(enclosed_until, pairs.get(i, 0))
            unclosed = unclosed or i not in pairs
    yield tokens[start:]


def bracket_pairs(tokens: list[Token], report: Report) -> dict[int, int]:
    """The place of each opening bracket that is closed, to that of the bracket, of any kind, that does it."""
    pairs, opened = {}, []
    for i, token in enumerate(tokens):
        if token.text in CLOSERS:
            opened.append(i)
            if len(opened) > limits.nesting:
                limits.check("nesting", len(opened), f"the brackets at {report.place(token.span)}")
        elif token.text in (")", "]", "}") and opened:
            pairs[opened.pop()] = i
    return pairs


def with_rules_marked(tokens: list[Token]) -> list[Token]:
    """Put a RULE token before the patterns of each rule, which need no separator from the rule before."""
    starts: set[int] = set()
    previous = None
    for i, token in enumerate(tokens):
        if token.text == "match":
            previous = token
        elif token.type == "ARROW" and previous:
            starts.add(_first_pattern(tokens, i, previous))
            previous = token
    if not starts:
        return tokens
    marked = []
    for i, token in enumerate(tokens):
        marked += [replace(token, type="RULE"), token] if i in starts else [token]
    return marked


def _first_pattern(tokens: list[Token], arrow: int, previous: Token) -> int:
    def start_of(last: int) -> int:
        signed = tokens[last].type == "NUMBER" and tokens[last - 1].type == "MINUS"
        return last - 1 if signed else last

    start = start_of(arrow - 1)
    while start > 2 and tokens[start - 1].text == ",":
        earlier = start_of(start - 2)
        before = tokens[earlier - 1]
        # A comma may also end a rule, and then what precedes it is the end of that rule's result.
        in_result = before.type in ("ARROW", "SHIFT", "PLUS", "STAR", "PERCENT", "ELSE", "COMPARE")
        on_its_line = previous.type == "ARROW" and tokens[earlier].span.line == previous.span.line
        in_result |= before.text in SHIFT_WORDS
        if in_result or tokens[earlier].text in (")", "]", "}"):
            break
        if on_its_line and previous.span.line < tokens[arrow].span.line:
            break
        start = earlier
    return start
