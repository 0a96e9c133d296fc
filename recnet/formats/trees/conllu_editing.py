"""This module puts new values into the text of a CoNLL-U file, and keeps all that the reader skips."""

import re
from collections.abc import Collection
from itertools import pairwise

from recnet.formats.nested import refuse
from recnet.formats.source import Source
from recnet.structures.scalars import canonical, quote
from recnet.structures.store import Level, Store

_COLUMNS = {"form": 1, "lemma": 2, "upos": 3, "xpos": 4, "feats": 5, "deprel": 7}
_MISC = 9
_KEY = re.compile(r"\w+")
_VALUE = re.compile(r"[^\t\n\r\0]+")


def edited(source: Source, store: Store, names: Collection[str | None]) -> list[str]:
    """The lines of the file that `store` was read from, with the present values of these attributes.

    A word's attribute that has no column goes into MISC, and a sentence's into a comment.
    """
    lines = source.utf8.decode().rstrip("\n").split("\n")
    fields = {name: _texts(store, "nodes", name) for name in store.nodes if name in names}
    notes = {name: _texts(store, "graph", name) for name in store.graph if name in names}
    spans = pairwise(store.skeleton.offsets.tolist())
    for sentence, ((start, end), line) in enumerate(
        zip(spans, store.skeleton.origins.lines.tolist(), strict=True)
    ):
        at = line - 1
        while lines[at].startswith("#"):
            at += 1
        top = at
        for word in range(start, end):
            while not lines[at].startswith(f"{word - start + 1}\t"):
                at += 1
            lines[at] = _word(lines[at], {name: values[word] for name, values in fields.items()})
        _comment(lines, top, {name: values[sentence] for name, values in notes.items()})
    return [*lines, ""]


def _texts(store: Store, level: Level, name: str) -> list[str]:
    """An attribute's values as text. Only an absent one is empty."""
    has_column = level == "nodes" and name in _COLUMNS
    texts = []
    for row, value in enumerate(store.columns(level)[name].tolist()):
        if not _KEY.fullmatch(name):
            raise refuse(store, "conllu", f"an attribute called {quote(name)}", level, row)
        if isinstance(value, list):
            raise refuse(store, "conllu", f"a list as the value of `{name}`", level, row)
        texts.append(text := "" if value is None else canonical(value))
        if value is not None and (
            not _VALUE.fullmatch(text) or ("|" in text and level == "nodes" and not has_column)
        ):
            raise refuse(store, "conllu", f"{quote(value)} as the value of `{name}`", level, row)
    return texts


def _word(line: str, values: dict[str, str]) -> str:
    cells = line.rstrip(" \t").split("\t")
    for name, value in values.items():
        if name in _COLUMNS:
            cells[_COLUMNS[name]] = value or "_"
        else:
            others = [item for item in cells[_MISC].split("|") if item.partition("=")[0] not in ("_", name)]
            cells[_MISC] = "|".join(others + [f"{name}={value}"] * bool(value)) or "_"
    return "\t".join(cells)


def _comment(lines: list[str], top: int, values: dict[str, str]) -> None:
    """Set the comments above the line `top`. A new one shares that line's entry, so that none moves."""
    at, new = top - 1, dict(values)
    while at >= 0 and lines[at].lstrip()[:1] in ("", "#") and "\n" not in lines[at]:
        if (name := lines[at].lstrip("#").partition("=")[0].strip()) in values:
            lines[at] = f"# {name} = {values[name]}"
            new.pop(name, None)
        at -= 1
    lines[top] = "".join(f"# {name} = {value}\n" for name, value in new.items() if value) + lines[top]
