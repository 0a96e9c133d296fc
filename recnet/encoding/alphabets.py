"""An alphabet takes a categorical's values from the data's spelling to codes, and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing
from recnet.encoding.attributes import describe, error_at, members_of, no_such_attribute
from recnet.encoding.observations import ABSENT
from recnet.structures import Structures
from recnet.structures.columns import BadValue, Categories, Column, Integers, canonical
from recnet.structures.numerals import Lookalikes, bare
from recnet.structures.scalars import Scalar, as_number, is_plain_integer, quote
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.types import Categorical, Open

_TABLES_KEPT = 4
_LABELS_SHOWN = 5
_TRUTH_WORDS = (("0", "false", "False", "FALSE"), ("1", "true", "True", "TRUE"))


class Alphabet:
    """A variable's values in the order of their codes, as the data spells them.

    Any other value has the code `len(self)`. In an open alphabet that is the unknown token.
    `written` holds the codes of those that were cells of a file and spell numbers: each is its text. In a
    `declared` alphabet, a label that spells a number is that number.
    """

    def __init__(
        self,
        values: Sequence[Scalar],
        labels: Sequence[str] | None = None,
        written: frozenset[int] = frozenset(),
        declared: bool = False,
    ) -> None:
        self._values, self._labels, self._written, self._declared = values, labels, written, declared
        self._tables: dict[int, tuple[Sequence[Scalar], NDArray[np.int32]]] = {}

    @classmethod
    def of(cls, name: str, given: Iterable[Any], cells: Mapping[int, str] | None = None) -> "Alphabet":
        """The alphabet that a caller or a file lists for the variable `name`, and a file's `cells`."""
        if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
            raise ArgumentError(f"the alphabet of `{name}` must be a list of values, not {quote(given)}")
        values = [v if type(v) is str or not isinstance(v, np.generic) else v.item() for v in given]
        for value in values:
            if type(value) is not str and (not isinstance(value, str | int | float) or value != value):
                raise ArgumentError(
                    f"the alphabet of `{name}` holds {quote(value)}, which is no text or number"
                )
        alphabet = cls(values)
        if cells:
            labels = [cells.get(code, label) for code, label in enumerate(alphabet.labels)]
            alphabet = cls(values, labels, frozenset(cells))
        if len(alphabet._codes) < len(values):
            twice = next(
                label for code, label in enumerate(alphabet.labels) if alphabet._codes[label] != code
            )
            raise ArgumentError(f"the alphabet of `{name}` lists {quote(twice)} twice")
        return alphabet

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the tables, whose keys are ids in this process.
        return Alphabet, (self._values, self._labels, self._written, self._declared)

    def __len__(self) -> int:
        return len(self._values)

    def values(self) -> list[Scalar]:
        """A new list of the values."""
        return list(self._values)

    def cells(self) -> dict[int, str]:
        """Return, by code, the text of each value that was a cell and spells a number."""
        return {code: self.labels[code] for code in sorted(self._written)}

    @property
    def numbered(self) -> bool:
        """Whether each value is its own code."""
        return isinstance(self._values, range)

    @cached_property
    def labels(self) -> list[str]:
        """The text that names each value, whatever its spelling."""
        if self._labels is not None:
            return list(self._labels)
        return [value if type(value) is str else canonical(value) for value in self._values]

    def table(self, vocabulary: Sequence[Scalar]) -> NDArray[np.int32]:
        """The code of each value of a vocabulary, and last `ABSENT`, which the index -1 finds."""
        codes, other = self._codes, len(self)
        found = (self._truths[v] if type(v) is bool else codes.get(canonical(v), other) for v in vocabulary)
        table = np.array([*found, ABSENT], np.int32)
        for place in np.flatnonzero(table == other).tolist():
            # Whether quotes among tabs are text depends on the file, and did not for the models of 0.2.0.
            if type(value := vocabulary[place]) is str and value[:1] == value[-1:] == '"':
                table[place] = codes.get(value[1:-1].replace('""', '"'), other)
            elif self._written and (code := self._lookalikes.of_value(value)) is not None:
                table[place] = code
        return table

    def table_of(self, categories: Categories) -> NDArray[np.int32]:
        """Return `table` for a column's categories, in which a cell is matched by its text."""
        table = self.table(categories.spellings)
        for entry in categories.written:
            code = self._codes.get(text := categories.vocabulary[entry])
            code = self._lookalikes.of_cell(text) if code is None else code
            table[entry] = len(self) if code is None else code
        return table

    @cached_property
    def holds_only_numbers(self) -> bool:
        return self.numbered or (len(self) > 0 and all(map(bare, self.labels)))

    def find(self, label: str) -> int | None:
        """The code of the value that a model names, if it is here. `true` and `false` name truth values."""
        truths = (code for code, words in zip(self._truths, _TRUTH_WORDS, strict=True) if label in words)
        spelled = (code for code in truths if code < len(self) and type(self._values[code]) is bool)
        code = self._codes.get(label, next(spelled, None))
        if code is None and is_plain_integer(label):
            return self._lookalikes.of_value(int(label))
        return code

    def spelled_as(self, values: Sequence[Scalar]) -> "Alphabet | None":
        """The same alphabet in another spelling; `None` if `values` are not its own, in its order."""
        return Alphabet(values, self.labels, declared=self._declared) if self.lists(values) else None

    def lists(self, values: Sequence[Scalar]) -> bool:
        """Whether these are its values, in its order and in any spelling."""
        return np.array_equal(self.table(values)[:-1], np.arange(len(self)))

    def shared_table(self, vocabulary: Sequence[Scalar]) -> NDArray[np.int32]:
        """Return `table` from a cache, since all subsets of a data set share its whole vocabulary."""
        # An entry holds its vocabulary, so no other object can come to have that id.
        entry = self._tables.pop(id(vocabulary), None) or (vocabulary, self.table(vocabulary))
        self._tables[id(vocabulary)] = entry
        if len(self._tables) > _TABLES_KEPT:
            del self._tables[next(iter(self._tables))]
        return entry[1]

    def spell(self, codes: NDArray[Any]) -> NDArray[Any]:
        """Return the value of each code. Nil and the unknown token have none, and give `None`."""
        if not codes.size or (codes.item(codes.argmin()) >= 0 and codes.item(codes.argmax()) < len(self)):
            return self.spell_listed(codes.astype(np.int64, copy=False))
        spelled: NDArray[Any] = np.array([*self._values, None], object)[codes]
        return spelled

    def spell_listed(self, codes: NDArray[np.int64]) -> NDArray[Any]:
        """Return `spell` of codes that all have a value. The result may be `codes` itself."""
        return codes if self.numbered else self._array.take(codes)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self.labels, range(len(self)), strict=True))

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        numbers = (
            code for code, value in enumerate(self._values) if self._declared or type(value) is not str
        )
        return Lookalikes(self.labels, self._written, numbers)

    @cached_property
    def _truths(self) -> list[int]:
        """The codes of `False` and `True`: those of 0 and 1, or else of their words."""
        return [
            next((self._codes[n] for n in words if n in self._codes), len(self)) for words in _TRUTH_WORDS
        ]

    @cached_property
    def _array(self) -> NDArray[Any]:
        kinds = {type(value) for value in self._values}
        if kinds in ({int}, {float}, {bool}) and all(abs(cast(float, v)) < 2**63 for v in self._values):
            return np.array(self._values)
        return np.array(self._values, object)


def declared_alphabet(kind: Categorical) -> Alphabet | None:
    """The alphabet that a type spells out; `None` for `categorical(*)`."""
    return None if isinstance(kind.size, Open) else Alphabet(kind.labels or range(kind.size), declared=True)


def owner_of(variable: Variable) -> str:
    """The variable under whose name a categorical's alphabet is kept."""
    is_open = isinstance(variable.type, Categorical) and isinstance(variable.type.size, Open)
    return variable.type.size.alphabet if is_open else variable.name  # type: ignore[union-attr]


def find_alphabets(
    signature: Signature,
    data: Structures,
    given: Mapping[str, Iterable[Any]],
    columns: Mapping[str, Column | None] | None = None,
) -> dict[str, Alphabet]:
    """Each open alphabet, and each declared one that the data spells otherwise than the declaration.

    With `columns`, which holds each variable's values, `data` serves only for messages.
    """
    declared = {v: declared_alphabet(v.type) for v in signature.variables if isinstance(v.type, Categorical)}
    open_ones = {v.name: owner_of(v) for v, known in declared.items() if known is None and not v.synthetic}
    found = _given_alphabets(open_ones, given)
    if columns is None:
        columns = {v.name: None if v.attribute is None else members_of(v, data) for v in declared}
    for variable, known in declared.items():
        name = owner_of(variable)
        readers = [other for other in declared if owner_of(other) == name]
        if known is not None:
            if known.numbered and isinstance(columns[variable.name], Integers):
                continue
            if spelled := _respelled(known, _examples(data, variable, columns[variable.name], known)):
                found[name] = spelled
            continue
        if name not in found:
            read = [_categories(data, r, own) for r in readers if (own := columns[r.name]) is not None]
            if not read:
                raise data._error(no_such_attribute(variable, data))
            found[name] = _gathered(read)
        if not len(found[name]) and variable.role != "input":
            raise data._error(f"{describe(variable)} has no values to make its alphabet from")
    for fault in lacking_labels(signature, found, assigned=True):
        raise data._error(fault)
    return found


def lacking_labels(
    signature: Signature, alphabets: Mapping[str, Alphabet], *, assigned: bool
) -> Iterator[str]:
    """A message for each alphabet that lacks values which the model assigns, or which it only tests for."""
    labels = (label for label in signature.labels if label.assigned == assigned)
    lacking = [label for label in labels if alphabets[label.alphabet].find(label.text) is None]
    for name in dict.fromkeys(label.alphabet for label in lacking):
        texts = [quote(label.text) for label in lacking if label.alphabet == name]
        lacks = f"the alphabet of `{name}` lacks {', '.join(texts[:_LABELS_SHOWN])}"
        lacks += f" and {len(texts) - _LABELS_SHOWN} more" * (len(texts) > _LABELS_SHOWN)
        advice = (
            f"help: check the spelling, or list all values: `prepare(data, alphabets={{{name!r}: [...]}})`"
        )
        use = "gives to a variable" if assigned else "tests for and so never finds"
        yield f"{lacks}, which the model {use}\n{advice}"


def _given_alphabets(owners: Mapping[str, str], given: Mapping[str, Iterable[Any]]) -> dict[str, Alphabet]:
    if not isinstance(given, Mapping):
        raise ArgumentError(f"`alphabets` must map variables to lists of values, but is {quote(given)}")
    found: dict[str, Alphabet] = {}
    for name, values in given.items():
        if name not in owners:
            raise ArgumentError(
                f"`alphabets` takes variables of `categorical(*)` ({listing(owners)}), not {name!r}"
            )
        alphabet = Alphabet.of(name, values)
        if found.setdefault(owners[name], alphabet).labels != alphabet.labels:
            raise ArgumentError(f"`{name}` shares the alphabet of `{owners[name]}`, but is given another")
    return found


def distinct_values(signature: Signature, data: Structures) -> dict[str, Column | None]:
    """Each categorical variable's column, cut down to the first row of each value."""
    found: dict[str, Column | None] = {}
    for variable in (v for v in signature.variables if isinstance(v.type, Categorical)):
        column = None if variable.attribute is None else members_of(variable, data)
        if column is not None:
            firsts = np.unique(_categories(data, variable, column).codes, return_index=True)[1]
            column = column.take(np.sort(firsts))
        found[variable.name] = column
    return found


def _gathered(columns: Sequence[Categories]) -> Alphabet:
    """The values that occur, in the order of the texts that name them."""
    values = {text: v for own in columns for text, v in zip(own.vocabulary, own.spellings, strict=True)}
    cells = {own.vocabulary[entry] for own in columns for entry in own.written}
    labels = sorted(values)
    written = frozenset(
        code for code, text in enumerate(labels) if text in cells and not is_plain_integer(text)
    )
    return Alphabet([values[text] for text in labels], labels, written)


def _examples(
    data: Structures, variable: Variable, column: Column | None, declared: Alphabet
) -> Sequence[Scalar]:
    """Find how the data spells a declared alphabet's values: as the cells that it lists, or as numbers."""
    if column is None:
        return ()
    found = _categories(data, variable, column)
    if found.written and not set(found.vocabulary) <= set(declared.labels):
        found = column.with_cells(None).categories()
    return found.spellings


def _categories(data: Structures, variable: Variable, column: Column) -> Categories:
    try:
        return column.categories()
    except BadValue as bad:
        raise error_at(variable, data, f"in {describe(variable)}, {bad.reason}", bad.row) from None


def _respelled(declared: Alphabet, examples: Sequence[Scalar]) -> Alphabet | None:
    """The same alphabet with each value spelled like its example, if that changes any.

    A value without an example follows the others of its sort: truth values, or numbers.
    """
    kinds = {type(example) for example in examples}
    if not kinds or (declared.numbered and kinds <= {int, float}):
        return None
    labels = declared.labels
    codes = declared.table(examples)[:-1].tolist()
    seen = {code: example for code, example in zip(codes, examples, strict=True) if code < len(labels)}
    numbers = {
        code: int(number) if number.is_integer() else number
        for code, label in enumerate(labels)
        if (number := as_number(label)) is not None and canonical(number) == label
    }
    values = declared.values()
    if number_kinds := {type(seen[code]) for code in numbers if code in seen}:
        for code, number in numbers.items():
            values[code] = labels[code] if number_kinds == {str} else number
    truths = declared.table([False, True])[:-1].tolist()
    if {type(seen[code]) for code in truths if code in seen} == {bool}:
        seen |= {code: bool(truth) for truth, code in enumerate(truths) if code < len(labels)}
    for code, example in seen.items():
        # A column of numbers holds 3 as 3.0 if it has a gap, so that is no spelling.
        values[code] = numbers.get(code, example) if type(example) is float else example
    if {type(value) for value in values} == {int, float}:
        values = [float(value) for value in values]
    changed = any(type(new) is not type(old) for new, old in zip(values, declared.values(), strict=True))
    return declared.spelled_as(values) if changed else None
