"""Highlighting: one table of patterns, as a Pygments lexer and as a TextMate grammar.

`python -m recnet_dsl.highlighting` prints the grammar that editors/ holds.
"""

import json
from collections.abc import Iterable
from typing import Any, ClassVar

from pygments import token
from pygments.lexer import RegexLexer, bygroups

from recnet_dsl.elaboration.declare import TYPE_NAMES
from recnet_dsl.elaboration.distributions import DISTRIBUTIONS
from recnet_dsl.elaboration.functions import FUNCTIONS
from recnet_dsl.elaboration.reads import FACTS
from recnet_dsl.parsing.layout import OPENING_WORDS, RESERVED_WORDS, SHIFT_WORDS

_NAME = r"[^\W\d]\w*"
_NO_TARGET = "|".join([*RESERVED_WORDS, "per", "from", "fixed"])
_NO_SHIFTED = "|".join([_NO_TARGET, "optional", "many", "over", "generates"])
_IN_A_PATH = "|".join(
    f"(?<={before})" for before in ("[:,]", "[:,] ", r"\bq ", *(f"{w} " for w in SHIFT_WORDS))
)
_LAST_MODIFIER = r"(?=[ \t]*(?:$|#|(?:from|per|optional)\b))"


def _words(words: Iterable[str]) -> str:
    return rf"\b(?:{'|'.join(words)})\b"


# Each rule has a kind for the whole match, or one for each group. The first rule that matches wins.
_RULES: list[tuple[str, str | tuple[str, ...]]] = [
    (r"#.*", "comment"),
    (r'"(?:[^"\\\n]|\\.)*"?', "string"),
    (
        rf"\b(model)([ \t]+)({_NAME})([ \t]+)(over)([ \t]+)({_NAME})",
        ("declaration", "space", "model", "space", "keyword", "space", "type"),
    ),
    (rf"\b(model)([ \t]+)({_NAME})(?=[ \t]+generates\b)", ("declaration", "space", "model")),
    (r"\b(generates)([ \t]+)(trees)\b", ("keyword", "space", "type")),
    (r"\b(in)([ \t]+)(source)\b", ("keyword", "space", "fact")),
    (rf"\b(fn)([ \t]+)({_NAME})", ("declaration", "space", "definition")),
    (rf"\b(distribution)([ \t]+)({_NAME})(?=[ \t]*\()", ("declaration", "space", "definition")),
    (
        rf"\bstart(?=[ \t]+{_NAME}[\w \t,\[\]]*=(?!=))(?![ \t]+(?:{_NO_TARGET})\b)",
        "declaration",
    ),
    (_words(OPENING_WORDS), "declaration"),
    (_words(["nil", "learned"]), "constant"),
    (_words(word for word in RESERVED_WORDS if word not in OPENING_WORDS), "keyword"),
    # These are keywords only in a declaration, and names elsewhere.
    (r"\b(?:per[ \t]+(?:link|position|structure|node)|at[ \t]+supersource|given[ \t]+first)\b", "keyword"),
    (r'\b(?:from(?=[ \t]+[\w"])|(?:optional|fixed)(?=[ \t]*(?:$|#|from\b|per\b|many\b)))', "keyword"),
    (r"\b(?:until[ \t]+stable\b|for(?=[ \t(][^#=\n]*[\w)][ \t]+rounds?\b))", "keyword"),
    (rf"(?:(?<=[\w)}}\"][ \t])(?<!else )(?:rounds?|many){_LAST_MODIFIER})", "keyword"),
    (r"\bq(?:_\{(?:[0-9]+|L|R)\}|(?:_?(?:[0-9]+|L|R))?\b)(?:\^[-+−–]?[0-9]+)?", "shift"),  # noqa: RUF001
    # These are shifts only before what they shift, and at the end of an edge.
    (rf"{_words(SHIFT_WORDS)}(?:\^[0-9]+|(?=[ \t]+(?!(?:{_NO_SHIFTED})\b){_NAME}))", "shift"),
    (rf"(?:{_IN_A_PATH}){_words(SHIFT_WORDS)}(?=[\w \t,^]*(?:$|#))", "shift"),
    (
        _words(TYPE_NAMES) + r"(?![ \t]*=[^=]*\))",
        "type",
    ),
    (_words([*DISTRIBUTIONS, "Switch"]) + r"(?=[ \t]*\()", "distribution"),
    (
        _words([*FUNCTIONS, "log_density", "len", "prod", "attend", "uniform", "normal"]) + r"(?=[ \t]*\()",
        "function",
    ),
    (_words([*FACTS, "last", "positions", "children", "parents", "neighbors", "nodes"]), "fact"),
    (r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−–]?[0-9]+)?", "number"),  # noqa: RUF001
    (r"[-−–]>|→|\*\*|//|[<>=!]=|[-−–+*/%@<>=~^?]", "operator"),  # noqa: RUF001
    (r"[()\[\]{},:;|]", "punctuation"),
    (r"[^\x00-@\[-^`{-\x7f\s−–→][^\x00-/:-@\[-^`{-\x7f\s−–→]*", "name"),  # noqa: RUF001
    (r"\s+", "space"),
]

# Pygments' token and TextMate's scope.
_KINDS = {
    "comment": (token.Comment.Single, "comment.line.number-sign"),
    "string": (token.String.Double, "string.quoted.double"),
    "declaration": (token.Keyword.Declaration, "keyword.other.declaration"),
    "keyword": (token.Keyword, "keyword.control"),
    "constant": (token.Keyword.Constant, "constant.language"),
    "model": (token.Name.Class, "entity.name.type"),
    "definition": (token.Name.Function, "entity.name.function"),
    "type": (token.Keyword.Type, "storage.type"),
    "shift": (token.Name.Decorator, "entity.name.tag.shift"),
    "distribution": (token.Name.Class, "support.class"),
    "function": (token.Name.Builtin, "support.function"),
    "fact": (token.Name.Builtin.Pseudo, "variable.language"),
    "number": (token.Number, "constant.numeric"),
    "operator": (token.Operator, "keyword.operator"),
    "punctuation": (token.Punctuation, "punctuation"),
    "name": (token.Name, "variable.other"),
    "space": (token.Whitespace, "meta.space"),
}


class RecnetLexer(RegexLexer):  # type: ignore[misc]
    """The Pygments lexer for recnet's models."""

    name = "recnet"
    aliases = ("recnet", "rn")
    filenames = ("*.rn",)
    mimetypes = ("text/x-recnet",)
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (pattern, _KINDS[kind][0] if isinstance(kind, str) else bygroups(*(_KINDS[k][0] for k in kind)))
            for pattern, kind in _RULES
        ]
    }


def textmate_grammar() -> dict[str, Any]:
    """The same rules for editors."""

    def scope(kind: str) -> dict[str, Any]:
        return {"name": f"{_KINDS[kind][1]}.recnet"}

    def scopes(kinds: tuple[str, ...]) -> dict[str, Any]:
        return {"captures": {str(at): scope(kind) for at, kind in enumerate(kinds, 1) if kind != "space"}}

    patterns = [
        {"match": pattern} | (scope(kind) if isinstance(kind, str) else scopes(kind))
        for pattern, kind in _RULES
        if kind != "space"
    ]
    return {"name": "recnet", "scopeName": "source.recnet", "fileTypes": ["rn"], "patterns": patterns}


if __name__ == "__main__":
    print(json.dumps(textmate_grammar(), indent=2))
