"""This module tells whether texts are terms, s-expressions or sentences. It decides for all at once."""

import re
from collections.abc import Mapping
from itertools import accumulate

from recnet.errors import DataError
from recnet.formats.trees import sexpr, words
from recnet.formats.trees.lines import Parse
from recnet.structures.scalars import quote
from recnet.structures.term_notation import from_terms
from recnet_dsl.declarations import Side

PARSERS: dict[str, Parse] = {"terms": from_terms, "sexpr": sexpr.parse, "words": words.parse}
"""The notations. Each is also the format of that name."""

_STRING = re.compile(sexpr.STRING)
_TERM = re.compile(r"(?:'[^']*+'|[^\s(),]++)(?:\(|\s++\(.*,)")
_RARE = 1 / 4
"""Below this share of texts with brackets, the brackets are taken for punctuation."""


def notation_of(texts: Mapping[int, str], side: Side, option: str, file: str) -> str | None:
    """The notation of the texts, which are given by line; or `None` if each is one word, as in any notation.

    Where they can be read in two ways, the error asks for `option`.
    """
    bare = {line: _STRING.sub("_", text.strip()) for line, text in texts.items()}
    bracketed = {line: text for line, text in bare.items() if "(" in text}
    sentences = sum(len(text.split()) > 1 for line, text in bare.items() if line not in bracketed)
    if not bracketed:
        return "words" if sentences else "terms" if any('"' in text for text in texts.values()) else None
    if len(bracketed) < _RARE * (len(bracketed) + sentences):
        if side == "source":
            return "words"
    elif 2 * sum(_TERM.match(text) is not None for text in bracketed.values()) > len(bracketed):
        return "terms"
    elif side == "target" or 2 * sum(map(_is_enclosed, bracketed.values())) > len(bracketed) + sentences:
        return "sexpr"
    line = next((line for line, text in bracketed.items() if not _is_enclosed(text)), min(bracketed))
    raise DataError(
        f"cannot tell whether {quote(texts[line].strip())} is a sequence of words with brackets, "
        f'or an s-expression without its outer brackets\nhelp: give `{option}` as "words" or "sexpr"',
        file=file,
        line=line,
    )


def _is_enclosed(text: str) -> bool:
    """Whether the text starts with a bracket that stays open to its end."""
    depths = accumulate((character == "(") - (character == ")") for character in text[:-1])
    return text.startswith("(") and all(depth > 0 for depth in depths)
