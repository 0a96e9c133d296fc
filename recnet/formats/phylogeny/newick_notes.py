"""Annotations in Newick's comments, in both directions: `[&&NHX:S=pan]`, `[&rate=0.5]` and `[&W 1/4]`."""

import re

from recnet.structures.numerals import NUMBER

Note = str | list[str]
Pairs = list[tuple[str, Note]]

UNKEYED = "annotation"
"""The key of an annotation that has no key of its own."""

_BRACKET = re.compile(r"[\[\]]")
_ITEM = re.compile(r"""(?:"[^"]*+"|(?<![^=,\s])'[^']*+'|\{(?:[^{}]++|\{[^{}]*+\})*+\}|[^,])++""")
_FRACTION = re.compile(r"([\d.]++)\s*+/\s*+([\d.]++)")
_PLAIN = re.compile(r"""(?![\s'])[^\[\]:=,{}"\n\r\0\ud800-\udfff]+(?<!\s)""")
_LINE_BREAK = re.compile("[\n\r\0\ud800-\udfff]")
_ROOTED = {"R": "1", "U": "0"}


def end_of_comment(text: str, start: int) -> int | None:
    """The offset just past the bracket that closes the one at `start`, or `None`. Comments nest."""
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    return None


def unclosed_comments(text: str, start: int) -> set[int]:
    """The offsets of the comments that are never closed, given that the one at `start` is such."""
    opened: list[int] = []
    for bracket in _BRACKET.finditer(text, start):
        if bracket[0] == "[":
            opened.append(bracket.start())
        else:
            opened.pop()
    return set(opened)


def pairs(comment: str, of_tree: bool) -> Pairs:
    """The keys and values in a comment, without its `[&` and `]`."""
    is_nhx = comment.startswith("&NHX")
    found: Pairs = []
    for item in _nhx_items(comment[4:]) if is_nhx else _ITEM.findall(comment):
        key, equals, value = item.partition("=")
        key, value = key.strip(), value.strip()
        if key and value:
            found.append((key, value if is_nhx else _value(value)))
        elif value:
            found.append((UNKEYED, value))
        elif key and not equals:
            found.append(_command(key, of_tree))
    return found


def _nhx_items(text: str) -> list[str]:
    """Split NHX into items. It has no quotes, so a piece without `=` continues a value such as `GO:0005`."""
    items: list[list[str]] = []
    for piece in text.split(":"):
        if "=" not in piece and items and "=" in items[-1][0]:
            items[-1] += [piece] if piece else []
        else:
            items.append([piece])
    return [":".join(item) for item in items]


def _command(text: str, of_tree: bool) -> tuple[str, Note]:
    """The key and value of a piece without `=`, which is a flag, or words and then a value."""
    if of_tree and text.upper() in _ROOTED:
        return "rooted", _ROOTED[text.upper()]
    if of_tree and text[0] in "Ww":
        if NUMBER.fullmatch(weight := text[1:].strip()):
            return "weight", weight
        parts = _FRACTION.fullmatch(weight)
        if parts and all(map(NUMBER.fullmatch, parts.groups())) and float(parts[2]):
            return "weight", repr(float(parts[1]) / float(parts[2]))
    *words, last = text.split()
    if all(word.isidentifier() for word in words or [last]):
        return ("_".join(words), _value(last)) if words else (last, "1")
    return UNKEYED, text


def _value(text: str) -> Note:
    if text[0] == "{" and text[-1] == "}" and "{" not in text[1:]:
        return [_unquoted(item.strip()) for item in _ITEM.findall(text[1:-1])]
    return _unquoted(text)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def is_plain(text: str) -> bool:
    """Whether this key or value needs no quotes, and so fits in NHX."""
    return _PLAIN.fullmatch(text) is not None


def is_one_line(text: str) -> bool:
    return not _LINE_BREAK.search(text)


def spelled(note: Note) -> str | None:
    """The value as BEAST writes it, if there is a way that reads back."""
    if isinstance(note, str) and is_plain(note):
        return note
    text = _quoted(note) if isinstance(note, str) else f"{{{','.join(map(_quoted, note))}}}"
    whole = is_one_line(text) and end_of_comment(f"[{text}]", 0) == len(text) + 2
    return text if whole and pairs(f"k={text},k={text}", False) == [("k", note)] * 2 else None


def _quoted(text: str) -> str:
    return text if is_plain(text) else f"'{text}'" if '"' in text else f'"{text}"'
