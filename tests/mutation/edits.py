"""Ways to damage a file: by bytes, tokens and lines; a model by its grammar's tokens; JSON by its values."""

import json
import re

from recnet_dsl.parsing.layout import RESERVED_WORDS

_TOKEN = re.compile(rb"\d+|\w+|\s|.", re.DOTALL)
_NUMBERS = [
    -1,
    0,
    1,
    2,
    3,
    255,
    999,
    65_536,
    2**31 - 1,
    2**31,
    2**32,
    10**12,
    2**63 - 1,
    2**63,
    2**64,
    10**30,
]
_NUMERALS = [
    *map(str, _NUMBERS),
    "9" * 5000,
    "0" * 5000,
    "1e999",
    "-1e-999",
    "nan",
    "inf",
    "1.5",
    "1_0",
    "007",
]
_NUMERALS += ["\u0663", "\u00b2", "0x1F", "+", "-0"]
_PIECES = [
    *(bytes([byte]) for byte in b"()[]{}<>,:;=\"'\\\t\r\n #%&*/|.?!$@~_-+019\0\x0b\x0c\x1c\x7f\x80\xff"),
    *(text.encode() for text in ["\u00df", "\u0130", "\u0085", "\u00a0", "\u2028", "\ufeff", "\U0001f333"]),
    *[b"null", b"true", b"NaN", b"[]", b"{}", b'""', b"\\N", b"\\u{", b"\\ud800", b"\\u{d800}", b"\\u0000"],
    *[b"\xed\xa0\x80", b"\n\n", b"&#0;", b"/*", b"->"],
]


def damaged(draw, content, others):
    """`content` after a few edits, some of which borrow from `others`."""
    for _ in range(draw.choice([1, 1, 1, 2, 2, 4])):
        edit = draw.choice([_bytes, _bytes, _token, _token, _token, _number, _number, _line, _repeat])
        content = edit(draw, content, draw.choice(others))
    return content


def _bytes(draw, content, _):
    at = draw.randint(0, len(content))
    new = draw.choice([b"", draw.randbytes(1), draw.choice(_PIECES), draw.choice(_PIECES)])
    return content[:at] + new + content[at + draw.choice([0, 0, 1, 1, 1, 3, 10, len(content)]) :]


def _token(draw, content, other):
    """A word gives way to a word, and a mark to a mark, so that the syntax often survives."""
    tokens = _TOKEN.findall(content) or [b""]
    at = draw.randrange(len(tokens))
    alike = [each for each in _TOKEN.findall(other) if each.isalnum() == tokens[at].isalnum()]
    tokens[at] = draw.choice([b"", draw.choice(_PIECES), *draw.choices(alike or [b""], k=4)])
    return b"".join(tokens)


def _number(draw, content, _):
    start, end = draw.choice([found.span() for found in re.finditer(rb"\d+", content)] or [(0, 0)])
    return content[:start] + draw.choice(_NUMERALS).encode() + content[end:]


def _line(draw, content, other):
    lines = content.split(b"\n")
    line = lines.pop(draw.randrange(len(lines)))
    for new in draw.choice([[], [line], [line, line], [line, draw.choice(other.split(b"\n"))]]):
        lines.insert(draw.randint(0, len(lines)), new)
    return b"\n".join(lines)


def _repeat(draw, content, _):
    """Long runs and deep nesting: 1,200 is past Python's limit on recursion."""
    at = draw.randint(0, len(content))
    return (
        content[:at] + content[at : at + draw.randint(1, 6)] * draw.choice([2, 2, 3, 30, 1200]) + content[at:]
    )


_MODEL_TOKEN = re.compile(r'#[^\n]*|"[^"\n]*"|\w+|->|[<>=!]=|\*\*|\s+|.')
_MODEL_PIECES = ["nil", "_", "0", "-1", "1e9", "q", "q[k]", "k", "*", "?", "\n", "\n ", "'", "\\", "\0"]
_MODEL_PIECES += ["\ud800", "per link", "optional"]
_KEYWORDS = {*RESERVED_WORDS, "over", "from", "optional", "per", "link", "at", "supersource", "fixed"}
_OPERATORS = ["+", "-", "*", "/", "@", "**", "//", "<", "==", "!=", "and", "or"]


def _kind(token):
    if token.isidentifier() and token not in _KEYWORDS:
        return "step" if re.fullmatch(r"q\d*", token) else "name"
    return "number" if token.isdigit() else "operator" if token in _OPERATORS else None


def damaged_model(draw, text, other):
    """Most edits put a token in the place of one of its kind, or move a line, and so pass the grammar."""
    tokens, others = _MODEL_TOKEN.findall(text) or [""], _MODEL_TOKEN.findall(other) or [""]
    for _ in range(draw.choice([1, 1, 1, 2, 4])):
        at = draw.randrange(len(tokens))
        way = draw.random()
        if way < 0.15:
            tokens[at] = draw.choice(["", draw.choice(others), f"{draw.choice(_MODEL_PIECES)} {tokens[at]}"])
        elif way < 0.3:
            lines = _line(draw, *(each.encode(errors="replace") for each in ("".join(tokens), other)))
            tokens = _MODEL_TOKEN.findall(lines.decode()) or [""]
        else:
            at = draw.choice([i for i, token in enumerate(tokens) if _kind(token)] or [at])
            kind = _kind(tokens[at])
            alike = [each for each in draw.choice([tokens, tokens, others]) if _kind(each) == kind]
            extra = {"number": _NUMERALS, "operator": _OPERATORS, "step": ["q", "q0", "q3", "q99999999999"]}
            tokens[at] = draw.choice(draw.choice([alike, extra.get(kind, alike)]) or [""])
    return "".join(tokens)


_VALUES = [*_NUMBERS, 10**400, 0.5, 1e308, float("inf"), float("nan"), None, True, "", "a", "\ud800", "\0"]
_VALUES += [[], {}, [[]], [None], [0, 0], ["a", 1], {"a": 1}]


def damaged_json(draw, text):
    """Still JSON, with one value changed, wrapped, repeated, renamed or gone."""
    top = [json.loads(text)]
    places, ahead = [], [top]
    while ahead:
        holder = ahead.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                ahead.append(holder[key])
    holder, key = draw.choice(places)
    other, other_key = draw.choice(places)
    new = draw.choice([*draw.choices(_VALUES, k=4), [holder[key]], json.loads(json.dumps(other[other_key]))])
    way = "change" if holder is top else draw.choice(["change", "change", "change", "drop", "add"])
    if way == "change":
        holder[key] = new
    elif way == "drop":
        del holder[key]
    elif isinstance(holder, list):
        holder.insert(key, holder[key])
    else:
        holder[draw.choice(["", "x", key + "_"])] = holder[key]
    return json.dumps(top[0])
