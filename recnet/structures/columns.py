"""The stored forms of an attribute: one immutable column of values, with no Python object per row.

Whatever its form, a column can be read as `categories()` or as `numbers()`; a model decides which.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.structures.arrays import Rows, first, frozen, owner, take_runs
from recnet.structures.numerals import ABSENT_WORDS, Cells, Lookalikes, bare, is_spelled_by, value_of
from recnet.structures.scalars import BadValue, Scalar, as_number, canonical, quote

__all__ = [
    "ABSENT",
    "FIRST_SET",
    "BadValue",
    "Categories",
    "Column",
    "Integers",
    "Lists",
    "Reals",
    "Text",
    "Vectors",
    "canonical",
]

ABSENT = -1
FIRST_SET = -2


@dataclass(frozen=True, eq=False)
class Categories:
    """A column read as categories."""

    codes: NDArray[np.int32]
    """The code of each row: an index into `vocabulary`, `ABSENT`, or `FIRST_SET - i` for "one of
    `sets[i]`".
    """
    vocabulary: tuple[str, ...]
    """The canonical text of each value that occurs, sorted."""
    spellings: tuple[Scalar, ...]
    """For each entry of `vocabulary`, the value as the data spells it."""
    sets: tuple[tuple[int, ...], ...] = ()
    """The distinct lists, as sorted indices into `vocabulary`. A list of one value counts as that value."""
    written: frozenset[int] = frozenset()
    """The entries of `vocabulary` that are cells of a file and spell a number."""

    def among(self, other: "Categories") -> list[str]:
        """Each entry of `vocabulary` in the spelling that `other` has for it, or unchanged if `other` has
        none.
        """
        if not (self.written or other.written):
            return list(self.vocabulary)
        numbers = (code for code, value in enumerate(other.spellings) if not isinstance(value, str))
        alike, known = Lookalikes(other.vocabulary, other.written, numbers), set(other.vocabulary)
        found = (
            None if text in known else self.lookalike(at, alike) for at, text in enumerate(self.vocabulary)
        )
        return [
            text if at is None else other.vocabulary[at]
            for text, at in zip(self.vocabulary, found, strict=True)
        ]

    def lookalike(self, entry: int, alike: Lookalikes) -> int | None:
        """The index in `alike` of another spelling of this entry of `vocabulary`, or `None`."""
        text = self.vocabulary[entry]
        if entry in self.written:
            return alike.of_cell(text)
        return alike.of_value(self.spellings[entry])


class Column(ABC):
    """One attribute's values, a row per node, structure or link."""

    cells: Cells | None = None
    """The file's spelling of the values that pass for numbers, if single values were read from bare text."""

    @abstractmethod
    def __len__(self) -> int: ...

    def with_cells(self, cells: Cells | None) -> Self:
        """A copy of this column whose values are spelled by `cells`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), cells=cells)
        return other

    def _taken(self, part: Self, rows: Rows) -> Self:
        if self.cells is not None:
            part.cells = self.cells[rows]
        return part

    def _state(self) -> dict[str, Cells] | None:
        return None if self.cells is None else {"cells": self.cells}

    @property
    @abstractmethod
    def present(self) -> NDArray[np.bool_]:
        """A mask of the rows that have a value."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """A short name for the type of the values, such as "text" or "real[3]"."""

    @abstractmethod
    def take(self, rows: Rows) -> Self:
        """A column of the chosen rows."""

    @abstractmethod
    def tolist(self) -> list[Any]:
        """The values as plain Python objects, with `None` where one is absent."""

    @abstractmethod
    def categories(self) -> Categories:
        """The values as categories. It raises `BadValue` for a list that offers no choice."""

    @abstractmethod
    def numbers(self) -> NDArray[np.float64]:
        """A new array of shape (rows,), or (rows, n) for lists, however nested; NaN in the absent rows.

        Text that spells a number counts, and a cell such as `None` is absent. It raises `BadValue` at a row
        that is anything but finite numbers.
        """

    def entries(self) -> NDArray[np.float64]:
        """Return `numbers()`, but allow single entries of a vector to be absent, as NaN."""
        return self.numbers()

    @cached_property
    def array(self) -> NDArray[Any]:
        """The read-only array that users see."""
        array = self._array()
        array.flags.writeable = False
        return array

    def _array(self) -> NDArray[Any]:
        return np.fromiter(self.tolist(), object, len(self))


class Text(Column):
    """A column of codes into a vocabulary, or `ABSENT`. It holds text, booleans and mixed scalars.

    Subsets share the vocabulary, so not every entry need occur.
    """

    def __init__(self, codes: ArrayLike, vocabulary: Sequence[Scalar]) -> None:
        self.codes: NDArray[np.int32] = frozen(codes, np.int32)
        self.vocabulary = tuple(vocabulary)

    @classmethod
    def absent(cls, rows: int) -> Self:
        return cls(np.full(rows, ABSENT, np.int32), ())

    def __len__(self) -> int:
        return len(self.codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Text, self.used(), self._state()

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.codes >= 0

    @property
    def kind(self) -> str:
        types = {type(value) for value in self.used()[1]}
        return "absent" if not types else "boolean" if types == {bool} else "text"

    def take(self, rows: Rows) -> Self:
        return self._taken(type(self)(self.codes[rows], self.vocabulary), rows)

    def used(self) -> tuple[NDArray[np.int32], list[Scalar]]:
        """The codes into a vocabulary of only the values that occur, and that vocabulary."""
        kept: NDArray[np.integer[Any]]
        if len(self) < len(self.vocabulary):
            kept = np.unique(self.codes[self.present])
            codes = np.where(self.present, np.searchsorted(kept, self.codes), ABSENT).astype(np.int32)
        else:
            occurs = np.zeros(len(self.vocabulary) + 1, bool)
            occurs[self.codes] = True
            kept = np.flatnonzero(occurs[:-1])
            codes = recode(self.codes, np.cumsum(occurs[:-1]) - 1)
        return codes, [self.vocabulary[code] for code in kept.tolist()]

    def tolist(self) -> list[Any]:
        vocabulary = self.vocabulary
        return [vocabulary[code] if code >= 0 else None for code in self.codes.tolist()]

    def categories(self) -> Categories:
        return _as_written(self, _categories(*self.used()))

    def numbers(self) -> NDArray[np.float64]:
        codes, values = self.used()
        numbers = np.array([*map(as_number, values), None], np.float64)[codes]
        odd = np.isnan(numbers) & self.present
        if self.cells is not None and odd.any():
            # A cell counts as the number or the missing value that it would be in a column of numbers.
            cells, texts = odd & (self.cells != b""), list(map(str, values))
            numbers[cells] = np.array([*map(value_of, texts)], np.float64)[codes[cells]]
            absent = np.array([text.lower() in ABSENT_WORDS for text in texts])[codes]
            words = odd & ~cells
            odd = words if words.any() else odd & np.isnan(numbers) & ~absent
        if (row := first(odd)) is not None:
            raise BadValue(f"{quote(values[codes[row]])} is not a number", row)
        return _finite(numbers)

    def _array(self) -> NDArray[Any]:
        codes, values = self.used()
        array: NDArray[Any] = np.array([*values, None], object)[codes]
        if values and all(isinstance(value, bool) for value in values) and self.present.all():
            return array.astype(bool)
        return array


class Integers(Column):
    """A column of whole numbers. An absent row holds zero."""

    def __init__(self, data: ArrayLike, present: NDArray[np.bool_] | None = None) -> None:
        self.data: NDArray[np.int64] = frozen(data, np.int64)
        self._present = None if present is None or present.all() else frozen(present, bool)

    def __len__(self) -> int:
        return len(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Integers, (self.data, self._present), self._state()

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.ones(len(self), bool) if self._present is None else self._present

    @property
    def kind(self) -> str:
        return "integer"

    def take(self, rows: Rows) -> Self:
        present = None if self._present is None else self._present[rows]
        return self._taken(type(self)(self.data[rows], present), rows)

    def tolist(self) -> list[Any]:
        return list(self._array().tolist())

    def categories(self) -> Categories:
        return _numbers_as_categories(self.data, self.present)

    def numbers(self) -> NDArray[np.float64]:
        return np.where(self.present, self.data, np.nan)

    def _array(self) -> NDArray[Any]:
        return self.data if self._present is None else _with_nones(self.data, self._present)


class Reals(Column):
    """A column of floating-point numbers. An absent row holds NaN."""

    def __init__(self, data: ArrayLike) -> None:
        self.data: NDArray[np.float64] = frozen(data, np.float64)

    def __len__(self) -> int:
        return len(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reals, (self.data,), self._state()

    @property
    def present(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.data)

    @property
    def kind(self) -> str:
        return "real"

    def take(self, rows: Rows) -> Self:
        return self._taken(type(self)(self.data[rows]), rows)

    def tolist(self) -> list[Any]:
        return list(_with_nones(self.data, self.present).tolist())

    def categories(self) -> Categories:
        return _as_written(self, _numbers_as_categories(self.data, self.present))

    def numbers(self) -> NDArray[np.float64]:
        return _finite(self.data.copy())

    def _array(self) -> NDArray[Any]:
        return self.data


class Vectors(Column):
    """A column of lists of numbers, or of nested lists, all of one `shape`.

    `items` holds them end to end, `width` to a row; an absent row has none present.
    """

    def __init__(self, items: Integers | Reals, *shape: int) -> None:
        self.items, self.shape, self.width = items, shape, math.prod(shape)

    def __len__(self) -> int:
        return len(self.items) // self.width

    def __reduce__(self) -> tuple[Any, ...]:
        return Vectors, (self.items, *self.shape)

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.asarray(self.items.present.reshape(-1, self.width).any(axis=1))

    @property
    def kind(self) -> str:
        return f"{self.items.kind}{list(self.shape)}"

    def take(self, rows: Rows) -> Self:
        if isinstance(rows, slice):
            items: Rows = slice(rows.start * self.width, rows.stop * self.width)
        else:
            items = (rows.astype(np.int64)[:, None] * self.width + np.arange(self.width)).ravel()
        return type(self)(self.items.take(items), *self.shape)

    def tolist(self) -> list[Any]:
        items = self.items.tolist()
        for size in reversed(self.shape):
            items = [items[at : at + size] for at in range(0, len(items), size)]
        return [value if has else None for value, has in zip(items, self.present, strict=True)]

    def categories(self) -> Categories:
        if self.shape[1:] and (row := first(self.present)) is not None:
            raise BadValue('a list means "one of these", so it cannot hold other lists', row)
        return _choices(self.items, np.arange(len(self) + 1) * self.width, self.present)

    def numbers(self) -> NDArray[np.float64]:
        return _whole_rows(self.entries())

    def entries(self) -> NDArray[np.float64]:
        return _item_numbers(self.items, np.arange(len(self) + 1) * self.width).reshape(-1, self.width)

    def _array(self) -> NDArray[Any]:
        items = self.items.data if self.items.present.all() else self.items.array.astype(np.float64)
        return items.reshape(-1, *self.shape)


class Lists(Column):
    """A column of lists of any lengths, mixed with single values. A list mostly means "one of these".

    Row `i` holds `items[offsets[i]:offsets[i + 1]]`. Where `is_list` is false that is one item, or none.
    """

    def __init__(self, items: Column, offsets: ArrayLike, is_list: ArrayLike) -> None:
        self.items = items
        self.offsets: NDArray[np.int64] = frozen(offsets, np.int64)
        self.is_list: NDArray[np.bool_] = frozen(is_list, bool)

    def __len__(self) -> int:
        return len(self.is_list)

    def __reduce__(self) -> tuple[Any, ...]:
        return Lists, (self.items, self.offsets, self.is_list)

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.is_list | (np.diff(self.offsets) > 0)

    @property
    def kind(self) -> str:
        return "list"

    def take(self, rows: Rows) -> Self:
        offsets, items = take_runs(self.offsets, rows)
        return type(self)(self.items.take(items), offsets, self.is_list[rows])

    def tolist(self) -> list[Any]:
        items = self.items.tolist()
        return [
            items[start:end] if is_list else items[start] if end > start else None
            for (start, end), is_list in zip(pairwise(self.offsets.tolist()), self.is_list, strict=True)
        ]

    def categories(self) -> Categories:
        return _choices(self.items, self.offsets, self.present)

    def numbers(self) -> NDArray[np.float64]:
        numbers = self.entries()
        rows = numbers if numbers.ndim == 2 else numbers[:, None]
        if (row := first(self.present & np.isnan(rows).all(axis=1))) is not None:
            raise BadValue("this list holds no number", row)
        _whole_rows(rows)
        return numbers

    def entries(self) -> NDArray[np.float64]:
        present, sizes = self.present, np.diff(self.offsets)
        width = int(sizes[present][0]) if present.any() else 1
        if (row := first(present & ((sizes != width) | (sizes == 0)))) is not None:
            earlier = f"an earlier value has {width}" if width else "a vector needs at least one"
            raise BadValue(
                f"this value has {sizes[row]} number{'s' * int(sizes[row] != 1)}, but {earlier}", row
            )
        numbers = np.full((len(self), width), np.nan)
        numbers[present] = _item_numbers(self.items, self.offsets).reshape(-1, width)
        return numbers if self.is_list.any() else numbers[:, 0]


def recode(codes: NDArray[np.integer[Any]], table: ArrayLike) -> NDArray[np.int32]:
    """Look each code up in `table`. `ABSENT` stays `ABSENT`."""
    return np.asarray(np.append(np.asarray(table, np.int32), np.int32(ABSENT))[codes], np.int32)


def _with_nones(data: NDArray[Any], present: NDArray[np.bool_]) -> NDArray[Any]:
    array = data.astype(object)
    array[~present] = None
    return array


def _categories(codes: NDArray[np.integer[Any]], values: Sequence[Scalar]) -> Categories:
    texts = [canonical(value) for value in values]
    spelled = dict(zip(reversed(texts), reversed(values), strict=True))
    vocabulary = tuple(sorted(spelled))
    place = {text: code for code, text in enumerate(vocabulary)}
    return Categories(
        recode(codes, [place[text] for text in texts]),
        vocabulary,
        tuple(spelled[text] for text in vocabulary),
    )


def _as_written(column: Column, by_value: Categories) -> Categories:
    """The categories of a column in which each cell stands for its own text.

    They are spelled as numbers only if that loses no cell's text.
    """
    if column.cells is None or not (rows := (column.cells != b"") & column.present).any():
        return by_value
    cells, firsts, inverse = np.unique(column.cells[rows], return_index=True, return_inverse=True)
    texts = [cell.decode() for cell in cells.tolist()]
    values = [by_value.spellings[code] for code in by_value.codes[rows][firsts].tolist()]
    others = np.unique(by_value.codes[column.present & ~rows]).tolist()
    spelled = {by_value.vocabulary[code]: by_value.spellings[code] for code in others}
    spelled |= zip(texts, values, strict=True)
    kept = (type(spelled[text]) is str or is_spelled_by(text, spelled[text]) for text in texts)
    if len(set(spelled.values())) < len(spelled) or not all(kept):
        spelled |= zip(texts, texts, strict=True)
    place = {text: code for code, text in enumerate(sorted(spelled))}
    codes = recode(by_value.codes, [place.get(text, ABSENT) for text in by_value.vocabulary])
    codes[rows] = np.array([place[text] for text in texts], np.int32)[inverse]
    written = frozenset(place[text] for text in texts if bare(text))
    return Categories(codes, tuple(place), tuple(spelled[text] for text in place), written=written)


def _numbers_as_categories(data: NDArray[Any], present: NDArray[np.bool_]) -> Categories:
    values = np.unique(data[present])
    return _categories(np.where(present, np.searchsorted(values, data), ABSENT), values.tolist())


def _choices(items: Column, offsets: NDArray[np.int64], present: NDArray[np.bool_]) -> Categories:
    """Read each run of items as "one of these"."""
    inner = items.categories()
    sizes = np.diff(offsets)
    codes = np.full(len(sizes), ABSENT, np.int32)
    codes[sizes == 1] = inner.codes[offsets[:-1][sizes == 1]]
    sets: dict[tuple[int, ...], int] = {}
    for row in np.flatnonzero(present & ((sizes != 1) | (codes == ABSENT))).tolist():
        choice = tuple(sorted(set(inner.codes[offsets[row] : offsets[row + 1]].tolist())))
        if not choice or choice[0] == ABSENT:
            raise BadValue('a list means "one of these", so it cannot be empty or hold null', row)
        codes[row] = choice[0] if len(choice) == 1 else FIRST_SET - sets.setdefault(choice, len(sets))
    return replace(inner, codes=codes, sets=tuple(sets))


def _finite(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    if (row := first(np.isinf(numbers))) is not None:
        raise BadValue(f"{numbers[row]} is not a finite number", row)
    return numbers


def _item_numbers(items: Column, offsets: NDArray[np.int64]) -> NDArray[np.float64]:
    try:
        return items.numbers()
    except BadValue as bad:
        raise BadValue(bad.reason, owner(offsets, bad.row)) from None


def _whole_rows(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    absent = np.isnan(numbers)
    if (row := first(np.asarray(absent.any(axis=1) & ~absent.all(axis=1)))) is not None:
        raise BadValue("only part of this vector is absent: give all its numbers, or none", row)
    return numbers
