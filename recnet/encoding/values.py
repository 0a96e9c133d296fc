"""These functions read a column as values of one type. A misfit raises `BadValue` with its row."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.observations import ABSENT, FIRST_SET, Values
from recnet.encoding.supports import SUPPORTS
from recnet.encoding.unseen import near_matches
from recnet.structures.arrays import first, offsets_of, owner
from recnet.structures.bags import bags_of
from recnet.structures.columns import BadValue, Column, Integers, Lists, Text, Vectors, canonical
from recnet.structures.numerals import ABSENT_WORDS
from recnet.structures.scalars import quote
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Integer, VariableType


def no_values(kind: VariableType, shape: tuple[int, ...], rows: int) -> Values:
    """Make rows that are all absent. A real has the given `shape`."""
    present = np.zeros(rows, bool)
    if isinstance(kind, Categorical):
        codes = np.empty(rows, np.int32)
        codes.fill(ABSENT)
        return Values(codes, present)
    return Values(np.zeros((rows, *shape), np.int64 if isinstance(kind, Integer) else np.float64), present)


def no_bags(rows: int) -> Values:
    """Make bags that are all absent."""
    return Values(np.zeros(0, np.int32), np.zeros(rows, bool), offsets=np.zeros(rows + 1, np.int64))


def any_values(absent: Values, kind: VariableType) -> Values:
    """Fill the rows with the first category, or with ones, which suit a logarithm, a divisor and a rate.

    Bags stay empty.
    """
    if absent.offsets is not None:
        return replace(absent, present=~absent.present)
    return Values(np.full_like(absent.data, not isinstance(kind, Categorical)), ~absent.present)


def read_categories(column: Column, alphabet: Alphabet, *, has_unknown: bool, takes_sets: bool) -> Values:
    """Read codes. A value outside the alphabet is the unknown token or, if there is none, is refused."""
    other, sets = len(alphabet), None
    if isinstance(column, Text) and column.cells is None:
        codes = alphabet.shared_table(column.vocabulary).take(column.codes)
    elif isinstance(column, Integers) and alphabet.numbered:
        # Seen without its sign, a negative number is huge.
        unsigned = column.data.view(np.uint64)
        if len(unsigned) and unsigned.max() < other and (present := column.present).all():
            return Values(column.data.astype(np.int32), present)
        codes = np.minimum(unsigned, np.uint64(other)).astype(np.int32)
        codes[~column.present] = ABSENT
    else:
        _refuse_indicators(column, None if has_unknown else other)
        categories = column.categories()
        table = alphabet.table_of(categories)
        codes = np.where(categories.codes < 0, categories.codes, table[np.maximum(categories.codes, ABSENT)])
        if categories.sets:
            if not takes_sets:
                raise BadValue(
                    'a list means "one of these", which only an output can be', int(codes.argmin())
                )
            sets = np.zeros((len(categories.sets), other + 1), bool)
            for index, members in enumerate(categories.sets):
                sets[index, table[list(members)]] = True
            if not has_unknown:
                codes[np.isin(codes, FIRST_SET - np.flatnonzero(sets[:, other]))] = other
                sets = np.ascontiguousarray(sets[:, :other])
    if column.cells is not None:
        _settle_absent_words(column, alphabet, codes)
    if not has_unknown and len(codes) and codes[row := int(codes.argmax())] == other:
        raise BadValue(_unknown(column.take(slice(row, row + 1)).tolist()[0], alphabet), row)
    return Values(codes, codes != ABSENT, sets)


def read_bags(column: Column, alphabet: Alphabet, *, has_unknown: bool) -> Values:
    """Read the codes of each row's members, end to end."""
    members, offsets, present = bags_of(column)
    try:
        codes = read_categories(members, alphabet, has_unknown=has_unknown, takes_sets=False)
    except BadValue as bad:
        raise BadValue(bad.reason, owner(offsets, bad.row)) from None
    if codes.present.all():
        return Values(codes.data, present.copy(), offsets=offsets)
    # Among numbers, a word such as `None` is a gap.
    return Values(codes.data[codes.present], present.copy(), offsets=offsets_of(codes.present)[offsets])


def _settle_absent_words(column: Column, alphabet: Alphabet, codes: NDArray[np.int32]) -> None:
    """A cell such as `None` is a value if the alphabet lists it, and a gap if that lists only numbers."""
    assert column.cells is not None
    rows = np.flatnonzero(((codes == ABSENT) | (codes == len(alphabet))) & (column.cells != b""))
    cells = column.cells[rows]
    for word in {cell for cell in set(cells.tolist()) if cell.decode().lower() in ABSENT_WORDS}:
        if (code := alphabet.find(word.decode())) is not None or alphabet.holds_only_numbers:
            codes[rows[cells == word]] = ABSENT if code is None else code


def _refuse_indicators(column: Column, classes: int | None) -> None:
    """Refuse vectors with an entry per class, which would pass for "one of 0 and 1"."""
    if not isinstance(column, Vectors | Lists) or (isinstance(column, Vectors) and column.shape[1:]):
        return
    try:
        numbers = column.numbers()
    except BadValue:
        return
    rows = numbers[column.present]
    if rows.ndim < 2 or rows.shape[1] < 2 or not ((rows >= 0) & (rows <= 1)).all():
        return
    width, binary = rows.shape[1], bool(((rows == 0) | (rows == 1)).all())
    sum_to_one = np.allclose(rows.sum(axis=1), 1, atol=0.02)
    advice = "give the class itself, such as `vectors.argmax(axis=1)`"
    if binary and width == 2:
        # `[0, 1]` is a fair choice. But nobody writes that choice in both orders, and no other.
        found = "one-hot vectors" if sum_to_one and classes in (2, None) and np.ptp(rows[:, 0]) else None
    elif binary and sum_to_one:
        found = "one-hot vectors"
    elif binary:
        found = "vectors of 0 and 1" if classes in (width, None) else None
        advice = f"list the classes themselves; or, where several hold at once, declare it `real[{width}]`"
    else:
        found = "vectors of probabilities" if sum_to_one and width == classes else None
    if found:
        row = first(column.present) or 0
        raise BadValue(
            f"the values are {found}, such as {quote(column.take(slice(row, row + 1)).tolist()[0])}, "
            f'but a list means "one of these values"\nhelp: {advice}',
            row,
        )


def _unknown(value: Any, alphabet: Alphabet) -> str:
    if isinstance(value, list):
        value = value[int(alphabet.table(value).argmax())]
    if alphabet.numbered:
        return (
            f"the category {quote(value)} is out of range: categorical({len(alphabet)}) has the values 0 to "
            f"{len(alphabet) - 1}\nhelp: `categorical(*)` takes its values from the data"
        )
    from difflib import get_close_matches

    text = canonical(value)
    near = [*near_matches([text], alphabet).values()] or get_close_matches(text[:100], alphabet.labels, n=1)
    hint = f"\nhelp: did you mean `{near[0]}`?" if near else ""
    return f"{quote(value)} is not one of its values ({listing(alphabet.labels)}){hint}"


def read_counts(column: Column, variable: Variable) -> Values:
    """Read whole numbers, none of them negative."""
    if isinstance(column, Integers):
        values = Values(np.where(column.present, column.data, 0), column.present.copy())
    else:
        values = _numbers(column, (), np.dtype(np.float64), takes_gaps=False)
    for support in dict.fromkeys(("count", variable.support)):
        _check_support(values, support, variable)
    return Values(values.data.astype(np.int64, copy=False), values.present)


def read_reals(column: Column, shape: tuple[int, ...], variable: Variable, dtype: np.dtype[Any]) -> Values:
    """Read values of this shape that are finite in `dtype`, and lie in the variable's support."""
    # The code in a package whose signature has no lines is too old to sum out absent entries.
    values = _numbers(column, shape, dtype, takes_gaps=variable.role != "input" and variable.line > 0)
    _check_support(values, variable.support, variable)
    if variable.support in ("positive", "unit interval"):
        _check_rounding(values, variable.support, dtype)
    return values


def _numbers(column: Column, shape: tuple[int, ...], dtype: np.dtype[Any], *, takes_gaps: bool) -> Values:
    numbers = (column.entries() if takes_gaps else column.numbers()).reshape(len(column), -1)
    present = ~np.isnan(numbers[:, 0])
    if takes_gaps and not present.all():
        present[~present] = ~np.isnan(numbers[~present]).all(axis=1)
    found = column.shape if isinstance(column, Vectors) else numbers.shape[1:]
    # An axis of one entry may be left out, as a number serves for `real[1]`.
    if [size for size in found if size != 1] != [size for size in shape if size != 1]:
        count = f"{found[0]} number{'s' * (found[0] > 1)}"
        has = f"the shape {list(found)}" if found[1:] else count
        wanted = f"the shape {list(shape)}" if shape[1:] else str(shape[0] if shape else 1)
        if found[1:] and not shape[1:]:
            wanted += f" number{'s' * (wanted != '1')}"
        raise BadValue(f"the value has {has}, but must have {wanted}", first(column.present) or 0)
    numbers[~present] = 0
    values = Values(numbers.reshape(len(column), *shape), present)
    if found_at := _first_wrong(values, np.abs(values.data) <= float(np.finfo(dtype).max)):
        raise BadValue(f"{found_at[0]:.15g} is too large for {dtype}", found_at[1])
    return values


def _check_support(values: Values, support: str, variable: Variable) -> None:
    if support == "any" or not (found := _first_wrong(values, SUPPORTS[support].holds(values.data))):
        return
    number, row = found
    reason = f"{number:.15g} is not {SUPPORTS[support].words}"
    if variable.random and variable.line:
        reason += f", as its distribution on line {variable.line} needs"
    if number == 0:
        reason += (
            "\nhelp: `ZeroInflated(p, ...)` around the distribution gives zeros a probability of their own"
        )
    raise BadValue(reason, row)


def _check_rounding(values: Values, support: str, dtype: np.dtype[Any]) -> None:
    """Refuse a value that computing in `dtype` would put on the edge of its support."""
    with np.errstate(under="ignore"):
        rounded = values.data.astype(dtype, copy=False)
    # Generated code takes a subnormal number for zero.
    if found := _first_wrong(values, SUPPORTS[support].holds(rounded) & (rounded >= np.finfo(dtype).tiny)):
        number, row = found
        advice = '; use dtype="float64"' * (dtype != np.float64)
        raise BadValue(f"{number:.17g} is too near to {round(number)} for {dtype}{advice}", row)


def _first_wrong(values: Values, holds: NDArray[np.bool_]) -> tuple[float, int] | None:
    """The first entry that is present and of which a test does not hold, with its row."""
    if holds.all():
        return None
    numbers = values.data.reshape(len(holds), -1)
    wrong = ~holds.reshape(numbers.shape) & values.present[:, None] & ~np.isnan(numbers)
    row, entry = np.unravel_index(wrong.argmax(), wrong.shape)
    return (numbers[row, entry].item(), int(row)) if wrong[row, entry] else None


def hits(codes: NDArray[Any], truth: Values) -> NDArray[np.bool_]:
    """Mark the rows at which `codes` has the true value, or one of those that a list allows."""
    found: NDArray[np.bool_] = codes == truth.data
    if truth.sets is not None:
        rows = np.flatnonzero((truth.data <= FIRST_SET) & (codes >= 0))
        found[rows] = truth.sets[FIRST_SET - truth.data[rows], codes[rows]]
    return found
