"""Words for a token that the grammar did not expect."""

import unicodedata
from collections.abc import Mapping

from recnet_dsl.diagnostics.report import Mistake, Report
from recnet_dsl.parsing.layout import CLOSERS, OPENING_WORDS, RESERVED_WORDS, Token, bracket_pairs

END = "$END"

_WORDS = {
    END: "the end of the statement",
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a string",
    "SHIFT": "a shift",
    "ARROW": "`->`",
    "MINUS": "`-`",
    "GIVEN": "`|`",
    "RULE": "a rule such as `a, b -> c`",
}
_OPERATORS = {"+", "*", "/", "//", "%", "@", "**", "[", "(", "and", "or"}
_STRAYS = {
    "'": 'strings are written in double quotes, as in `"light blue"`',
    "\N{LEFT DOUBLE QUOTATION MARK}": 'strings are written in plain double quotes, as in `"light blue"`',
    '"': "close the string on the same line",
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`, or `!=`",
    "\\": "to continue a statement, indent the next line",
    "\N{MULTIPLICATION SIGN}": "write `*`",
    "\N{MIDDLE DOT}": "write `*` or `@`",
    "\N{SUPERSCRIPT MINUS}": "write a shift as `q^-1`",
}


def explain(tokens: list[Token], at: int, expected: Mapping[str, str], report: Report) -> Mistake:
    """The mistake at `tokens[at]`, where one of the terminals `expected` (name to pattern) had to stand."""
    token = tokens[at]
    if token.type == "STRAY":
        return _stray(token)
    if mistake := _misspelt_word(tokens, at, report) or _bracket(tokens, at, report):
        return mistake
    before = tokens[at - 1] if at else token
    if mistake := _reserved(before, token, tokens[min(at + 1, len(tokens) - 1)], expected):
        return mistake
    if token.type == "COMPARE" and "AND" in expected:
        return Mistake("RN001", token.span, "comparisons do not chain", help="join two with `and`")
    found = _WORDS[END] if token.type == END else report.quote(token.span)
    wanted = _summary(expected)
    message = f"expected {wanted}, found {found}" if wanted else f"did not expect {found}"
    return Mistake("RN001", token.span, message, help=_fix(before, token, expected, report))


def _stray(token: Token) -> Mistake:
    char = token.text
    if char == '"':
        return Mistake("RN001", token.span, "this string is never closed", help=_STRAYS[char])
    shown = f"`{char}`" if char.isprintable() else f"U+{ord(char):04X}"
    label = "" if char.isascii() else unicodedata.name(char, "").lower()
    return Mistake(
        "RN001", token.span, f"the character {shown} means nothing here", label, help=_STRAYS.get(char)
    )


def _misspelt_word(tokens: list[Token], at: int, report: Report) -> Mistake | None:
    if at != 1 or not (tokens[0].is_name and tokens[1].is_name):
        return None
    word, words = tokens[0].text, (*OPENING_WORDS, "distribution", "start")
    help = report.suggest(word, words) or f"a statement is an equation, or opens with {', '.join(words)}"
    return Mistake("RN001", tokens[0].span, f"no statement opens with `{word}`", help=help)


def _bracket(tokens: list[Token], at: int, report: Report) -> Mistake | None:
    token, pairs = tokens[at], bracket_pairs(tokens, report)
    if token.text in CLOSERS.values():
        opener = next((tokens[i] for i, closer in pairs.items() if closer == at), None)
        if opener is None:
            return Mistake("RN001", token.span, f"this `{token.text}` closes nothing")
        if (closer := CLOSERS[opener.text]) != token.text:
            message = f"expected `{closer}`, found `{token.text}`"
            return Mistake("RN001", token.span, message, notes=[(opener.span, "opened here")])
        return None
    unclosed = [tokens[i] for i in range(at) if tokens[i].text in CLOSERS and i not in pairs]
    if unclosed and (token.type == END or tokens[at - 1].span.line < token.span.line):
        opener = unclosed[-1]
        help = f"add the missing `{CLOSERS[opener.text]}`"
        return Mistake("RN001", opener.span, f"this `{opener.text}` is never closed", help=help)
    return None


def _reserved(before: Token, token: Token, after: Token, expected: Mapping[str, str]) -> Mistake | None:
    """A reserved word or a shift that stands where its author meant a name."""
    word = None
    if "NAME" in expected and (token.text in RESERVED_WORDS or token.type == "SHIFT"):
        only_names = "LPAR" not in expected and "SHIFT" not in expected
        if only_names or token.text in OPENING_WORDS or after.text in (")", "]"):
            word = token
    elif token.text in ("=", "~") and before.text in OPENING_WORDS:
        word = before
    if word is None or (before.text == "," and after.is_name and word.span.line > before.span.line):
        return None
    kind = "the spelling of a shift" if word.type == "SHIFT" else "a reserved word"
    help = f'put it in quotes: `"{word.text}"`' if "STRING" in expected and "LPAR" not in expected else None
    return Mistake(
        "RN001",
        word.span,
        f"`{word.text}` is {kind}, and cannot be a name",
        help=help or "choose another name",
    )


def _summary(expected: Mapping[str, str]) -> str:
    if "NEUTRAL" in expected and "NUMBER" in expected:
        return "a statement" if "MODEL" in expected else "an expression"
    if "MODEL" in expected:
        return "a statement"
    if "NEUTRAL" in expected and "NAME" in expected:
        return "the variable to shift"
    words = []
    operator = "AND" in expected
    for name, pattern in expected.items():
        if name != "NEUTRAL" and not (operator and (pattern in _OPERATORS or name in ("MINUS", "COMPARE"))):
            words.append(_WORDS.get(name, f"`{pattern}`"))
    words = ["an operator"] * operator + sorted(words)
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _fix(before: Token, token: Token, expected: Mapping[str, str], report: Report) -> str | None:
    shifting = "NEUTRAL" in expected and "NAME" in expected and "NUMBER" not in expected
    if shifting and token.text in ("(", "["):
        return "only a declared variable can be shifted, never a bracket: shift each variable inside it"
    if shifting and token.text == "**":
        return "the power of a shift is written with `^`, as in `q^-1 x`"
    if shifting:
        return "a shift stands before a variable, as in `q1^-1 x`; its spelling cannot be a name"
    if "GIVEN" in expected:
        return "the value comes first, then `|` and the arguments, as in `distribution Name(y | a, b) = ...`"
    if "ROUNDS" in expected:
        return "write the number of rounds as in `for 3 rounds`"
    if token.text == "^":
        return "a power is written `**`; `^` belongs to shifts"
    if token.text == "=" and "COMPARE" in expected:
        return "a comparison is written `==`"
    if token.text in ("if", "not") and "NUMBER" in expected:
        return f"put this `{token.text}` in brackets"
    if token.text == "if":
        return "write `if CONDITION then A else B`"
    if token.text == ";":
        return "a statement ends with its line"
    if token.type == END and "ELSE" in expected:
        return "every `if` needs an `else`"
    if not token.is_name and token.type not in ("NUMBER", "SHIFT"):
        return None
    if near := report.suggest(token.text, [word for word in expected.values() if word.isalpha()]):
        return near
    if "SLASH" in expected and before.span.line == token.span.line:
        return "a product is written with `*` or `@`"
    return None
