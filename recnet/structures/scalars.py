"""These functions read one value as a category or as a number."""

import re
import reprlib

from recnet.errors import DataError

Scalar = str | int | float | bool
Value = Scalar | list[Scalar | None] | None

_NUMBER = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_COMMENTED = re.compile(r'#++\s*+(?:"([^"]+)"|(?!of\s)([^\W\d].*))')

QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
"""The pattern of a symbol in quotes, as terms have them."""


class BadValue(DataError):
    """A value is not of the kind asked for. `Attributes.error` turns its `row` into a location."""

    def __init__(self, reason: str, row: int = 0) -> None:
        super().__init__(reason)
        self.row = row


def canonical(value: Scalar) -> str:
    """The text that names a value's category: `3`, `3.0` and `"3"` give `"3"`, and `True` gives `"1"`."""
    if isinstance(value, str):
        return value
    return repr(value) if isinstance(value, float) and not value.is_integer() else str(int(value))


def as_number(value: Scalar) -> float | None:
    """The number that a value is or spells."""
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return None
    try:
        return float(value)
    except OverflowError:
        return float("inf")


def is_plain_integer(text: str) -> bool:
    """Whether a text is an int64 that would be written back the same: `7`, but neither `07` nor `+7`."""
    return _INTEGER.fullmatch(text) is not None


def uncommented(name: str) -> str:
    """A column's name without the comment mark of its header: `t` for `# t`, but not for `# of rooms`."""
    found = _COMMENTED.fullmatch(name)
    return found[1] or found[2] if found else name


def quote(value: object) -> str:
    """A user's value for a message, on one short line."""
    if isinstance(value, int) and value.bit_length() > 1024:
        return "a huge integer"
    return reprlib.repr(value)
