"""Pairs, one a line: a source, a tab and its target. Each column has one of the `notations`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from recnet.errors import DataError
from recnet.formats.nested import CannotHold, refuse
from recnet.formats.shaping import notations_reading
from recnet.formats.source import Source, report
from recnet.formats.trees import sexpr, terms, words
from recnet.formats.trees.lines import numbered, parse_columns
from recnet.formats.trees.notations import PARSERS, notation_of
from recnet.structures.arrays import first
from recnet.structures.pairs import SIDES, are_pairs, pairs, side_of
from recnet.structures.scalars import quote
from recnet.structures.store import Store
from recnet.structures.term_notation import spell, unspelled
from recnet_dsl.declarations import Side

_WRITERS = {"terms": terms.write, "sexpr": sexpr.write, "words": words.write}
_NAMES = {"terms": "terms", "sexpr": "s-expressions", "words": "words"}
_HEADER = re.compile(
    r"(?i)(?:# *)?(?:source|src|input|question|sentence|text|utterance|expression)s?\t"
    r"(?:target|tgt|trg|output|answer|tree|parse|query|program|(?:logical[ _])?form|lf|derivative)s?"
)
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def read(file: Source, *, source: str | None = None, target: str | None = None) -> Store:
    rows, notations = _rows(file), []
    for at, (side, given) in enumerate(zip(SIDES, (source, target), strict=True)):
        if given is not None and not (isinstance(given, str) and given in PARSERS):
            raise DataError(
                f'`{side}` must be "terms", "sexpr" or "words", not {quote(given)}', file=file.name
            )
        cells = {line: row[at] for line, row in rows.items()}
        notations.append(given or notation_of(cells, side, side, file.name))
    parsers = [partial(_parse, side, name or "words") for side, name in zip(SIDES, notations, strict=True)]
    store = pairs(*parse_columns(file, rows, parsers))
    store.skeleton.origins.note_reading(notations_reading(*notations))
    return store


def _parse(side: Side, notation: str, texts: Sequence[str]) -> Store:
    try:
        return PARSERS[notation](texts)
    except DataError as error:
        raise DataError(
            f"in the {side}, {error.reason}\nhelp: the {side}s are read as {_NAMES[notation]}; "
            f'the option `{side}` may say "terms", "sexpr" or "words"'
        ) from None


def _rows(file: Source) -> dict[int, list[str]]:
    """The source and the target of each line that has a pair."""
    rows: dict[int, list[str]] = {}
    for at, line in numbered(file).items():
        cells = [text for cell in line.split("\t") if (text := cell.strip())]
        if len(cells) == 2:
            rows[at] = cells
        elif not re.match(r"#(?:[ #]|$)", cells[0]):
            file.reject(DataError(_fault(line, len(cells)), file=file.name, line=at, structure=len(rows)))
    if _is_from_a_spreadsheet([cell for row in rows.values() for cell in row]):
        rows = {at: [_unquoted(cell) for cell in row] for at, row in rows.items()}
    elif _are_labels([source for source, _ in rows.values()]):
        rows = {at: [unspelled(source), target] for at, (source, target) in rows.items()}
    if rows and _HEADER.fullmatch("\t".join(reversed(rows[top := min(rows)]))):
        raise DataError("the header names the targets first; swap the columns", file=file.name, line=top)
    if rows and _HEADER.fullmatch("\t".join(rows[top := min(rows)])):
        report(f"{file.name}, line {top}: skipped the header {quote(', '.join(rows.pop(top)))}")
    return rows


def _fault(line: str, cells: int) -> str:
    if cells > 2:
        return f"a pair is a source, a tab and a target, but this line has {cells} columns"
    if "\t" not in line:
        return f"there is no tab between a source and its target in {quote(line.strip())}"
    return f"this pair has no {'target' if line.partition(chr(9))[0].strip() else 'source'}"


def _is_from_a_spreadsheet(cells: Sequence[str]) -> bool:
    """Whether quotes enclose all the cells, or just those that have a comma or a quote."""
    quoted = [_QUOTED.fullmatch(cell) is not None for cell in cells]
    return all(quoted) or (
        any(quoted) and quoted == [re.search('[,"]', _unquoted(cell)) is not None for cell in cells]
    )


def _are_labels(cells: Sequence[str]) -> bool:
    """Whether the cells are quoted as `terms` writes labels: a file of pairs may have been split as terms."""
    return all((text := unspelled(cell)).strip() and spell(text) == cell for cell in cells)


def _unquoted(cell: str) -> str:
    return (cell[1:-1].replace('""', '"').strip() or cell) if _QUOTED.fullmatch(cell) else cell


def write(store: Store) -> Iterator[str]:
    if not len(store.skeleton):
        return iter(())
    if not are_pairs(store):
        raise refuse(store, "pairs", "structures that are no pairs", "graph", 0)
    for name in (name for name in store.graph if name.rpartition(".")[2] == "label"):  # Terms would take it.
        if (row := first(store.graph[name].present)) is not None:
            raise refuse(store, "pairs", f"the attribute `{name}`", "graph", row)
    read = next((dict(r.options) for r in store.skeleton.origins.readings() if r.family == "pairs"), {})
    notations = read.get("source"), read.get("target") or "terms"
    try:
        columns = [column(side_of(store, side), own) for side, own in zip(SIDES, notations, strict=True)]
    except CannotHold as error:
        reason = error.reason.replace("`terms`", "`pairs`").partition(", or drop")[0]
        raise CannotHold(reason, file=error.file, line=error.line, structure=error.structure) from None
    return (f"{source}\t{target}" for source, target in zip(*columns, strict=True))


def column(store: Store, notation: str | None) -> list[str]:
    """A text for each structure: in the `notation` that it was read in if that can hold it, or else a term.

    Without a notation, sequences become words, unless those could be taken for something else.
    """
    with suppress(CannotHold):
        texts = list(_WRITERS[notation or "words"](store))
        if notation == "words" or (notation is None and not re.search('["()]', "".join(texts))):
            return texts
        if notation == "sexpr":
            return [f"({text})" if text[0] == '"' else text for text in texts]
    # A cell that is all in quotes would look like a spreadsheet's.
    return [text + "()" * text.endswith('"') for text in terms.write(store)]
