"""This module chooses the stored form for a user's values, and concatenates columns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures.arrays import offsets_of, owner
from recnet.structures.columns import ABSENT, Column, Integers, Lists, Reals, Text, Vectors, recode
from recnet.structures.scalars import BadValue, Scalar, is_plain_integer, quote
from recnet_dsl import limits

_NONE = type(None)
_PLAIN = frozenset({str, int, float, bool, _NONE, list})
_EXACT_IN_FLOAT = 2**53
_MOST_AXES = 31  # With the rows, as many as any NumPy has.
_BYTES_PER_ITEM = 24  # While a column is made.
_LONGEST_INTEGER = 1024  # bits; Python refuses to print integers that are much longer


def is_series(values: object) -> bool:
    """Whether this is several values in an order, as opposed to one value, a set or a mapping."""
    if isinstance(values, list | tuple):
        return True
    if isinstance(values, str | bytes | Mapping):
        return False
    return isinstance(values, Sequence) or (hasattr(values, "__array__") and np.ndim(values) > 0)


def pack(values: Any) -> Column:
    """The column that holds a series of values. It raises `BadValue` for a value that no column can hold."""
    if hasattr(values, "__array__"):
        return _pack_array(np.asanyarray(values))
    values = values if type(values) is list else list(values)
    types = set(map(type, values))
    if not types <= _PLAIN:
        values = [value if type(value) in _PLAIN else _plain(value, row) for row, value in enumerate(values)]
        types = set(map(type, values))
    return _pack_lists(values) if list in types else _pack_scalars(values, types)


def pack_runs(runs: Sequence[Any]) -> Column:
    """The column that holds several series, one after another."""
    filled = [run for run in runs if len(run)]
    alike = (
        all(type(run) is np.ndarray for run in filled) and len({(r.dtype, r.shape[1:]) for r in filled}) == 1
    )
    if alike:
        return pack(np.concatenate(filled))
    return pack(list(chain.from_iterable(run.tolist() if hasattr(run, "tolist") else run for run in filled)))


def integers_if_plain(column: Text) -> Column:
    """A column of tokens as integers, if every one of them is a plain integer."""
    if not column.vocabulary or not all(is_plain_integer(str(text)) for text in column.vocabulary):
        return column
    return Integers(np.array([*map(int, column.vocabulary), 0])[column.codes], column.present)


def concatenate(columns: Sequence[Column]) -> Column:
    """Concatenate columns in the narrowest form that holds them all."""
    whole = _concatenate_values(columns)
    if all(column.cells is None for column in columns):
        return whole
    cells = np.concatenate([np.zeros(len(c), "S1") if c.cells is None else c.cells for c in columns])
    return whole.with_cells(cells) if isinstance(whole, Text | Integers | Reals) else whole


def _concatenate_values(columns: Sequence[Column]) -> Column:
    # A column without values fits any form, so it has no say.
    filled = [column.present.any() for column in columns]
    voters = [column for column, has in zip(columns, filled, strict=True) if has]
    voters = voters or [column for column in columns if not isinstance(column, Text)][:1]
    forms = {type(column) for column in voters}
    shapes = {column.shape for column in voters if isinstance(column, Vectors)}
    parts = [column if has else Text.absent(len(column)) for column, has in zip(columns, filled, strict=True)]
    if forms <= {Text}:
        return _concatenate_text([part for part in parts if isinstance(part, Text)])
    if forms == {Integers}:
        data = [part.data if isinstance(part, Integers) else np.zeros(len(part), np.int64) for part in parts]
        return Integers(np.concatenate(data), np.concatenate([part.present for part in parts]))
    if forms == {Reals}:
        return Reals(
            np.concatenate([part.data if isinstance(part, Reals) else part.numbers() for part in parts])
        )
    if forms == {Vectors} and len(shapes) == 1:
        (shape,) = shapes
        width = math.prod(shape)
        items = concatenate(
            [part.items if isinstance(part, Vectors) else Text.absent(len(part) * width) for part in parts]
        )
        if isinstance(items, Integers | Reals):
            return Vectors(items, *shape)
    return pack([value for column in columns for value in column.tolist()])


def _concatenate_text(columns: Sequence[Text]) -> Text:
    vocabularies = [column.vocabulary for column in columns if column.vocabulary]
    if all(vocabulary is vocabularies[0] for vocabulary in vocabularies):
        return Text(
            np.concatenate([column.codes for column in columns]), vocabularies[0] if vocabularies else ()
        )
    table: dict[tuple[type, Scalar], int] = {}
    parts = [
        recode(codes, [table.setdefault((type(value), value), len(table)) for value in values])
        for codes, values in (column.used() for column in columns)
    ]
    return Text(np.concatenate(parts), [value for _, value in table])


def _plain(value: Any, row: int) -> Any:
    """A built-in value in place of a NumPy value, a subclass, a tuple or a set."""
    if value is np.ma.masked or type(value).__name__ == "NAType":  # The second is `pandas.NA`.
        return None
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.ndarray | np.bool_ | np.integer) and value.dtype.kind in "biufUO":
        if type(plain := value.tolist()) in _PLAIN:
            return plain
    elif isinstance(value, str):
        return str.__str__(value)
    elif isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    elif isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    elif is_series(value):
        return list(value)
    raise BadValue(f"{quote(value)} is not text, a number, null or a list of those", row)


def _pack_array(array: NDArray[Any]) -> Column:
    kind = array.dtype.kind
    if kind not in "biufUOT":
        raise BadValue(f"an array of {array.dtype} holds neither text nor real numbers")
    if not isinstance(array, np.ma.MaskedArray):
        array = np.asarray(array)
        if array.ndim == 1 and kind == "b":
            return Text(array, (False, True))
        if kind in "if" or (kind == "u" and array.max(initial=0) < 2**63):
            items = Reals(array.ravel()) if kind == "f" else Integers(array.ravel())
            if array.ndim == 1:
                return items
            if array.ndim > 1 and all(array.shape[1:]):
                return Vectors(items, *array.shape[1:])
    return pack(array.tolist())


def _pack_scalars(values: list[Any], types: set[type]) -> Column:
    if types == {int} and min(values) >= -(2**63) and max(values) < 2**63:
        return Integers(values)
    if types == {int, _NONE} and all(-(2**63) <= value < 2**63 for value in values if value):
        return Integers([value or 0 for value in values], np.array([value is not None for value in values]))
    if float in types and types <= {int, float, _NONE} and (int not in types or _fit_floats(values)):
        return Reals(values)
    if types <= {str, _NONE}:
        table = {None: ABSENT}
        codes = [table.setdefault(value, len(table) - 1) for value in values]
        return Text(codes, list(table)[1:])  # type: ignore[arg-type]
    return _pack_mixed(values)


def _fit_floats(values: Iterable[Any]) -> bool:
    return all(abs(value) <= _EXACT_IN_FLOAT for value in values if type(value) is int)


def _pack_mixed(values: list[Any]) -> Text:
    # The type is part of the key, since 1, 1.0 and True are equal and yet spelled differently.
    table: dict[tuple[type, Scalar], int] = {}
    codes = []
    for row, value in enumerate(values):
        if type(value) is int and value.bit_length() > _LONGEST_INTEGER:
            raise BadValue("this integer is too large", row)
        absent = value is None or value != value
        codes.append(ABSENT if absent else table.setdefault((type(value), value), len(table)))
    return Text(codes, [value for _, value in table])


def _pack_lists(values: list[Any]) -> Column:
    is_list = np.array([type(value) is list for value in values])
    runs = [
        value if type(value) is list else () if value is None or value != value else (value,)
        for value in values
    ]
    sizes = np.fromiter(map(len, runs), np.int64, len(runs))
    offsets = offsets_of(sizes)
    flat = list(chain.from_iterable(runs))
    try:
        if not (types := set(map(type, flat))) <= _PLAIN:
            flat = [item if type(item) in _PLAIN else _plain(item, at) for at, item in enumerate(flat)]
            types = set(map(type, flat))
        items = None if list in types else _pack_scalars(flat, types)
    except BadValue as bad:
        raise BadValue(bad.reason, owner(offsets, bad.row)) from None
    if items is None:
        example = owner(offsets, [type(item) for item in flat].index(list))
        if any(item is not None for item in flat[: offsets[example]]):
            raise BadValue("this cannot hold another list, since an earlier value holds none", example)
        return _pack_nested(values, example)
    width = int(sizes.max())
    if isinstance(items, Integers | Reals) and (sizes == width * is_list).all():
        return Vectors(items if is_list.all() else _spread(items, np.repeat(is_list, width)), width)
    return Lists(items, offsets, is_list)


def _pack_nested(values: list[Any], example: int) -> Vectors:
    """Pack lists of lists. Each value must be absent, or be numbers in the shape of the row `example`."""
    shape = shape_of(values[example], example)
    width = math.prod(shape)
    limits.check("memory", len(values) * width * _BYTES_PER_ITEM, f"values of the shape {list(shape)}")
    present = np.array([type(value) is list or (value is not None and value == value) for value in values])
    rows = np.flatnonzero(present).tolist()
    flat, each = [values[row] for row in rows], 1

    def fault(at: int) -> BadValue:
        row = rows[at // each]
        found = shape_of(values[row], row)
        reason = f"has the shape {list(found)}" if found else "is no list"
        if found == shape:
            return BadValue("lists within a list must all be of one length, and hold only numbers", row)
        return BadValue(f"this value {reason}, but another has the shape {list(shape)}", row)

    for size in shape:
        if not size:
            raise BadValue("lists within a list must all be of one length, and not empty", example)
        if set(map(type, flat)) != {list} or set(map(len, flat)) != {size}:
            raise fault(next(at for at, v in enumerate(flat) if type(v) is not list or len(v) != size))
        flat, each = list(chain.from_iterable(flat)), each * size
        if not set(map(type, flat)) <= _PLAIN:
            flat = [v if type(v) in _PLAIN else _plain(v, rows[at // each]) for at, v in enumerate(flat)]
    if (types := set(map(type, flat))) & {list, str}:
        raise fault(next(at for at, item in enumerate(flat) if type(item) in (list, str)))
    try:
        items = _pack_scalars(flat, types)
        if not isinstance(items, Integers | Reals):  # Truth values, huge integers, or nothing at all.
            items = Reals(items.numbers())
    except BadValue as bad:
        raise BadValue(bad.reason, rows[bad.row // width]) from None
    return Vectors(items if present.all() else _spread(items, np.repeat(present, width)), *shape)


def shape_of(value: Any, row: int = 0) -> tuple[int, ...]:
    """The length of a list, of its first entry that is not absent, and so on down."""
    shape: list[int] = []
    while is_series(value):
        if len(shape) == _MOST_AXES:
            raise BadValue(f"lists are nested more than {_MOST_AXES} deep", row)
        shape.append(len(value))
        value = next((item for item in value if item is not None), None)
    return tuple(shape)


def _spread(items: Integers | Reals, places: NDArray[np.bool_]) -> Integers | Reals:
    """A column with the items at the rows where `places` is true. The other rows are absent."""
    if isinstance(items, Reals):
        reals = np.full(len(places), np.nan)
        reals[places] = items.data
        return Reals(reals)
    data, present = np.zeros(len(places), np.int64), np.zeros(len(places), bool)
    data[places], present[places] = items.data, items.present
    return Integers(data, present)
