"""The attributes that a caller names, with the types that the data gives them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing, one_of
from recnet.encoding.attributes import column_of, describe_attributes, error_at
from recnet.encoding.classes import check_class
from recnet.encoding.observations import FIRST_SET, Values
from recnet.engine.state import checked_structures
from recnet.structures import Structures
from recnet.structures.columns import BadValue, Column, Integers, Lists, Text, Vectors
from recnet.structures.structures import store_of
from recnet_dsl.declarations import StructureClass, Variable
from recnet_dsl.types import Real

TYPES = ("categorical", "real")
FEW_VALUES = 32
"""A column with at most this many distinct whole numbers is categorical."""
COMMON = 20
"""An input of whole numbers is also categorical if each value occurs this many times, on average."""


@dataclass(frozen=True, slots=True)
class Attribute:
    """An input or the output, as the training data has it."""

    name: str
    per_link: bool = False
    per_structure: bool = False
    optional: bool = False
    values: tuple[Any, ...] | None = None
    """The alphabet of a categorical attribute, or `None` for a real one."""
    mean: NDArray[np.float64] | None = None
    spread: NDArray[np.float64] | None = None
    """The standard deviation of a real attribute. Like `mean`, it has the shape of one value."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value."""
        return () if self.mean is None else self.mean.shape

    @property
    def size(self) -> int:
        """The number of categories, or of numbers in one value."""
        return len(self.values) if self.values is not None else math.prod(self.shape)


@dataclass(frozen=True, slots=True)
class Task:
    inputs: tuple[Attribute, ...]
    output: Attribute
    outdegree: int
    """The last child position in use."""
    fan: float
    """The root mean square of the outdegrees, leaves aside."""


def read_task(
    data: Structures,
    validation: Structures | None,
    inputs: str | Iterable[str],
    output: str,
    types: Mapping[str, str] | None,
    *,
    classifier: bool,
) -> Task:
    """Check the caller's names against the data. A `classifier` gives each structure one class."""
    parts = [checked_structures(data), *([] if validation is None else [checked_structures(validation)])]
    for part, purpose in zip(parts, ("fit", "validate on"), strict=False):
        if not len(part):
            raise part._error(f"there is nothing to {purpose}: the data has no structures")
    names = _names(inputs, output)
    chosen = _types(types, [*names, output])
    if classifier and chosen.setdefault(output, "categorical") != "categorical":
        raise ArgumentError("a neural tree is a classifier, so its output is categorical; see `cascade`")
    # Checked before anything is built, since that takes seconds.
    target = _output(parts, output, chosen.get(output), classifier)
    degrees = data.outdegrees[data.outdegrees > 0].astype(np.float64)
    return Task(
        inputs=tuple(_input(parts, name, chosen.get(name)) for name in names),
        output=target,
        outdegree=int(np.diff(data.child_offsets).max(initial=0)),
        fan=float(np.sqrt(np.mean(degrees**2))) if len(degrees) else 1.0,
    )


def _names(inputs: str | Iterable[str], output: str) -> list[str]:
    names = list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"`inputs` must be the name of an attribute, or a list of names, not {inputs!r}")
    if not isinstance(output, str):
        raise ArgumentError(f"`output` must be the name of one attribute, not {output!r}")
    if output in names:
        raise ArgumentError(f"`{output}` is the output, so it cannot be among the `inputs` too")
    return sorted(names) if isinstance(inputs, set | frozenset) else list(dict.fromkeys(names))


def _types(types: Mapping[str, str] | None, names: list[str]) -> dict[str, str]:
    if types is not None and not isinstance(types, Mapping):
        raise ArgumentError(f"`types` must map attributes to 'categorical' or 'real', not {types!r}")
    for name in types or {}:
        if name not in names:
            raise ArgumentError(f"`types` takes the inputs and the output ({listing(names)}), not {name!r}")
    return {name: one_of(f"types[{name!r}]", kind, TYPES) for name, kind in (types or {}).items()}


def _input(parts: list[Structures], name: str, kind: str | None) -> Attribute:
    data = parts[0]
    per_link = name in data.links and name not in data.nodes and name not in data.graph
    variable = Variable(name, "input", Real(()), name, per_link=per_link)
    columns = [_column(variable, part) for part in parts]
    optional = any(
        not (column.present | (part.children < 0) if per_link else column.present).all()
        for part, column in zip(parts, columns, strict=True)
    )
    return _attribute(variable, data, columns[0], kind, optional=optional)


def _output(parts: list[Structures], name: str, kind: str | None, classifier: bool) -> Attribute:
    data = parts[0]
    variable = Variable(name, "output", Real(()), name, at_supersource=classifier or name in data.graph)
    for part in parts:
        store_of(part).skeleton.require_acyclic("a constructive learner finds patterns")
        check_class(StructureClass("dags"), variable.at_supersource, part)
    columns = [_column(variable, part) for part in parts]
    target = _attribute(variable, data, columns[0], kind)
    if target.values is None:
        return target
    if target.size < 2:
        raise data._error(f"there is nothing to learn: `{name}` is always {target.values[0]!r}")
    if classifier and any(isinstance(value, float) and not value.is_integer() for value in target.values):
        raise data._error(
            f"a neural tree is a classifier, but `{name}` holds fractions\n"
            "help: `recnet.cascade` predicts a real output"
        )
    return target


def _column(variable: Variable, data: Structures) -> Column:
    column = column_of(variable, data)
    if column is None or not column.present.any():
        lack = "no attribute" if column is None else "no value of"
        raise data._error(
            f"the data has {lack} `{variable.name}` for the {variable.role}; {describe_attributes(data)}"
        )
    return column


def _attribute(
    variable: Variable, data: Structures, column: Column, kind: str | None, *, optional: bool = False
) -> Attribute:
    place = (variable.name, variable.per_link, variable.at_supersource, optional)
    try:
        if kind == "categorical" or (kind is None and _holds_categories(column, variable.role)):
            return Attribute(*place, values=column.categories().spellings)
        numbers = column.numbers()[column.present]
    except BadValue as bad:
        raise error_at(
            variable, data, f"in the {variable.role} `{variable.name}`, {bad.reason}", bad.row
        ) from None
    with np.errstate(over="ignore", invalid="ignore"):
        mean, spread = numbers.mean(axis=0), numbers.std(axis=0)
    # A spread that is only rounding would blow the next value up.
    return Attribute(*place, mean=mean, spread=np.where(spread > 1e-6 * np.abs(mean) + 1e-30, spread, 1.0))


def _holds_categories(column: Column, role: str) -> bool:
    if isinstance(column, Integers):
        values = column.data[column.present]
        distinct = len(np.unique(values))
        return distinct <= FEW_VALUES or (role == "input" and distinct * COMMON <= len(values))
    if isinstance(column, Lists):
        # Lists of unequal lengths are no vectors: they mean "one of these".
        lengths = np.diff(column.offsets)[column.present]
        return isinstance(column.items, Text) or bool(np.ptp(lengths) and isinstance(column.items, Integers))
    return isinstance(column.items if isinstance(column, Vectors) else column, Text)


def allowed_codes(truth: Values, classes: int) -> NDArray[np.bool_]:
    """In each row, the classes that are right. An absent or unseen value has none."""
    allowed: NDArray[np.bool_] = truth.data[:, None] == np.arange(classes)
    if truth.sets is not None:
        listed = truth.data <= FIRST_SET
        allowed[listed] = truth.sets[FIRST_SET - truth.data[listed], :classes]
    return allowed
