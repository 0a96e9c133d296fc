"""TPTP problems: a tree for each `fof`, `cnf`, `tff` or `tcf` formula, those of included files too."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePath

import numpy as np

from recnet.errors import DataError
from recnet.formats.cells import text_column
from recnet.formats.logic.tptp_formulas import COMMENT, QUOTED, Formula, Include, Malformed, parse
from recnet.formats.source import Source, load
from recnet.structures.arrays import offsets_of
from recnet.structures.columns import Column
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store
from recnet_dsl import limits

_BYTES_PER_LETTER = 64
_OPENING = r"(?:[C+-] *+)?(?:(?:fof|cnf|t[fch]f)\( *+(?:\w++|'[^'\n]*+') *+, *+[a-z_]++ *+,|include\(')"
# A statement runs to its full stop. One that lacks it ends where the next opens, which is then not lost.
# Provers' output has `#` comments between statements.
_STATEMENT = re.compile(
    r"(?:\s++|[%#][^\n]*+|(?>/\*(?s:.*?)\*/))*+"
    rf"""((?:[^.'"%/\n]++|\n(?!{_OPENING})|{QUOTED}|{COMMENT}|/|['"][^\n]*+|(?<=\d)\.(?=\d))*+\.?)"""
)


@dataclass(slots=True)
class _File:
    """A file that is being read, and the `include` that led to it."""

    source: Source
    statements: Iterator[tuple[int, Formula | Include]]
    path: Path | None
    line: int = 0
    selected: frozenset[str] | None = None
    seen: set[str] = field(default_factory=set)


class _Included:
    """A record of the included files, which bounds the cost of reading them again.

    A file is read once for each way to select from it, and the ways can double at each level.
    """

    def __init__(self, file: str) -> None:
        self._what = f"{file}, with each repeated `include` written out"
        self._ways: dict[Path, set[frozenset[object]]] = {}
        self._steps = self._bytes = 0

    def is_new(self, path: Path, selections: list[frozenset[str] | None]) -> bool:
        ways, way = self._ways.setdefault(path, set()), frozenset(selections)
        if way in ways:
            return False
        if ways:
            self._steps += len(selections)
            self._bytes += path.stat().st_size * _BYTES_PER_LETTER
            limits.check("operations", self._steps, self._what)
            limits.check("memory", self._bytes, self._what)
        ways.add(way)
        return True


def read(source: Source, *, includes: bool = True) -> Store:
    found = list(_formulas(source, includes))
    formulas = [formula for _, _, formula in found]
    offsets = offsets_of([len(formula.symbols) for formula in formulas])
    links = [len(formula.children) for formula in formulas]
    children = np.fromiter(chain.from_iterable(formula.children for formula in formulas), np.int64)
    skeleton = Skeleton(
        offsets,
        offsets_of(list(chain.from_iterable(formula.outdegrees for formula in formulas))),
        children + np.repeat(offsets[:-1], links),
        Origins(
            text_column([file for file, _, _ in found]), [line for _, line, _ in found], range(len(found))
        ),
    )
    nodes: dict[str, Column] = {
        "symbol": text_column(list(chain.from_iterable(formula.symbols for formula in formulas))),
        "variables": pack([each.variables.get(at) for each in formulas for at in range(len(each.symbols))]),
    }
    graph: dict[str, Column] = {
        "name": text_column([formula.name for formula in formulas]),
        "role": text_column([formula.role for formula in formulas]),
        "file": text_column([PurePath(source.name).name] * len(formulas)),
    }
    if any(labels := [formula.label for formula in formulas]):
        graph = {"label": pack(labels), **graph}
    return Store(skeleton, nodes, graph)


def _formulas(source: Source, includes: bool) -> Iterator[tuple[str, int, Formula]]:
    """Yield each formula with its file and line. An included file's formulas replace the `include`."""
    files = [_File(source, _statements(source, source.utf8), source.path and source.path.resolve())]
    included = _Included(source.name)
    while files:
        file = files[-1]
        line, statement = next(file.statements, (0, None))
        if statement is None:
            files.pop()
            if missing := sorted((file.selected or frozenset()) - file.seen):
                reason = f"{quote(file.source.name)} has no formula {', '.join(map(quote, missing))}"
                source.reject(DataError(reason, file=files[-1].source.name, line=file.line))
        elif isinstance(statement, Formula):
            if _selected(statement.name, files):
                yield file.source.name, line, statement
        elif includes:
            try:
                path = _locate(statement.path, files, line)
                if included.is_new(path, [statement.names, *(each.selected for each in files)]):
                    inner = load(path, source.encoding, skip_bad=source.skip_bad)
                    files.append(_File(inner, _statements(inner, inner.utf8), path, line, statement.names))
            except DataError as error:
                source.reject(error)


def _selected(name: str, files: list[_File]) -> bool:
    for file in reversed(files):
        if file.selected is not None:
            if name not in file.selected:
                return False
            file.seen.add(name)
    return True


def _locate(name: str, files: list[_File], line: int) -> Path:
    """Look beside the including file, under `$TPTP`, and at the top of a library that holds the problem."""
    here, problem = files[-1].path, files[0].path
    folders = [here.parent if here else Path()]
    folders += [Path(root)] if (root := os.environ.get("TPTP")) else []
    folders += [above.parent for above in problem.parents if above.name == "Problems"] if problem else []
    # Unlike `Path.is_file`, this never raises.
    path = next(filter(os.path.isfile, (folder / name for folder in folders)), None)
    if path is None:
        reason = (
            f"cannot find the included file {quote(name)}; set the environment variable TPTP to the "
            "library's folder, or leave included files out with `includes=False`"
        )
    elif (path := path.resolve()) in (file.path for file in files):
        reason = f"including {quote(name)} here makes it include itself"
    else:
        return path
    raise DataError(reason, file=files[-1].source.name, line=line)


def _statements(source: Source, utf8: bytes) -> Iterator[tuple[int, Formula | Include]]:
    text, line, counted = utf8.decode(), 1, 0
    for match in _STATEMENT.finditer(text):
        if not (statement := match[1]):
            continue
        line += text.count("\n", counted, match.start(1))
        counted = match.start(1)
        try:
            yield line, parse(statement)
        except Malformed as bad:
            at = line + statement.count("\n", 0, bad.offset)
            source.reject(DataError(bad.reason, file=source.name, line=at))
