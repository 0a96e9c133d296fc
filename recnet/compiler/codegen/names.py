"""Identifiers and comments. This is the only door through which a user's text enters generated code."""

import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import cache
from pathlib import Path

import recnet.runtime
from recnet.compiler.tensors.primitives import ELEMENTWISE

_CYTHON = """
    api bint bool by cdef char cimport complex const cpdef ctypedef cython DEF double ELIF ELSE enum exec
    extern float fused gil IF include inline int long new noexcept nogil NULL object packed print public range
    readonly restrict short signed size_t sizeof struct union unsigned void volatile
    case check_size cppclass match namespace property template type
    ptrdiff_t Py_hash_t Py_ssize_t Py_tss_t Py_UCS4 Py_UNICODE ssize_t
"""
_FIELDS = "jobs round s scratch sink task training zeros"
_VARIABLES = "b Batch batch cell CELL count first j last lay_out panels round run size step"


def field_names() -> "Names":
    return Names(_FIELDS.split())


def variable_names() -> "Names":
    return Names([*_VARIABLES.split(), *_runtime_names(), *(f"v{name}" for name in ELEMENTWISE)])


@cache
def _runtime_names() -> list[str]:
    declarations = (path.read_text() for path in Path(recnet.runtime.__file__).parent.glob("*.pxd"))
    declared = re.findall(
        r"(\w+)\(|\b([A-Z]\w+)|ctypedef \S+ (\w+)", re.sub("#.*", "", "".join(declarations))
    )
    return ["".join(groups) for groups in declared]


class Names:
    """A namespace. Each thing gets the name that it asks for, as far as ASCII and the other names allow."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {*keyword.kwlist, *_CYTHON.split(), *reserved}
        self._next: dict[str, int] = {}

    def inner(self) -> "Names":
        """A namespace that hides none of the names given so far."""
        return Names(self._taken)

    def __call__(self, thing: Hashable, wish: str) -> str:
        if thing not in self._given:
            stem = re.sub("_+", "_", "".join(map(_spelled, wish))).strip("_")[:40]
            name = stem = stem if stem[:1].isalpha() else f"v{stem}"
            while name in self._taken:
                self._next[stem] = self._next.get(stem, 1) + 1
                name = f"{stem}_{self._next[stem]}"
            self._taken.add(name)
            self._given[thing] = name
        return self._given[thing]


def _spelled(character: str) -> str:
    if character.isascii():
        return character if character.isalnum() else "_"
    name = unicodedata.name(character, "")
    return re.sub("[^a-z]", "", name.split()[-1].lower()) if name.startswith("GREEK") else "_"


def comment(text: str, width: int = 150) -> str:
    """Text as one line of a comment."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(line) > width:
        # Part of a number would read as another number.
        line = re.sub(r"\b\d[\d.]*([eE][-+]?\d*)?$", "", line[: width - 3]) + "..."
    return f"# {line}"
