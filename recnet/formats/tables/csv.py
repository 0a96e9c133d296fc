"""Tables with a header. A row is a step of a sequence, and a column is an attribute."""

from collections.abc import Mapping, Sequence

import numpy as np

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.cells import with_numerals
from recnet.formats.shaping import NoSuchColumn
from recnet.formats.source import Source
from recnet.formats.tables.csv_table import read_table, texts
from recnet.structures.arrays import offsets_of
from recnet.structures.columns import Reals, Text
from recnet.structures.origins import Origins
from recnet.structures.scalars import uncommented
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store, take_all


def read(
    source: Source,
    *,
    by: str | Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    quoting: bool | None = None,
    summaries: bool = False,
) -> Store:
    keys = texts("by", by, source.name)
    # With no key, a row of empty cells is a step without values.
    values, cells, lines = read_table(
        source,
        columns=columns,
        delimiter=delimiter,
        decimal=decimal,
        missing=missing,
        quoting=quoting,
        summaries=summaries,
        empty_rows=not keys,
        keys=keys,
    )
    keys = [uncommented(key) if key not in cells and uncommented(key) in cells else key for key in keys]
    order, offsets = _sequences(cells, keys, np.array(lines, np.int64), source)
    starts = order[offsets[:-1]]
    origins = Origins.of(len(starts), source.name, np.array(lines, np.int64)[starts])
    origins.note_node_lines(offsets, np.array(lines, np.int64)[order])
    for key in keys:
        # As numbers, the keys `1.1` and `1.10` would look alike.
        if isinstance(ids := values[key], Reals) and len(np.unique(ids.data[ids.present])) < len(
            cells[key].vocabulary
        ):
            values[key] = with_numerals(cells[key])
    graph = {key: values[key].take(starts) for key in keys}
    return Store(Skeleton.chains(offsets, origins), take_all(values, order), graph)


def _sequences(
    cells: Mapping[str, Text], keys: list[str], lines: np.ndarray, source: Source
) -> tuple[np.ndarray, np.ndarray]:
    """The rows, sequence after sequence, and where each sequence starts among them."""
    rows, groups = np.arange(len(lines)), np.zeros(len(lines), np.int64)
    for key in keys:
        if key not in cells:
            reason = f"`by` names no column: there is {listing(cells, most=30)}, but no `{key}`"
            raise NoSuchColumn.of("by", key, reason, source.name)
        present = cells[key].present[rows]
        for line in lines[rows[~present]].tolist():
            reason = f"this row has no `{key}`, so it is in no sequence"
            source.reject(DataError(reason, file=source.name, line=line))
        rows = rows[present]
        pairs = groups[present] * len(cells[key].vocabulary) + cells[key].codes[rows]
        _, firsts, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        groups = np.argsort(np.argsort(firsts))[inverse]
    return rows[np.argsort(groups, kind="stable")], offsets_of(np.bincount(groups))
