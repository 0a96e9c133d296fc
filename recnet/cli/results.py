"""A model's results, and their places among the data's attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.attributes import row_count
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.packing import concatenate, pack
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Real


@dataclass(frozen=True, slots=True)
class Result:
    """One variable's array."""

    name: str
    array: NDArray[Any]
    per_structure: bool
    classes: Sequence[Any] | None = None
    """The value that each column stands for, if the array holds probabilities or quantiles."""
    attribute: str | None = None
    """The attribute whose values these are. Probabilities have none."""
    at_supersource: bool = False
    """Whether, among the attributes of nodes, a structure's value belongs to its supersource alone."""
    per_link: bool = False
    """Whether it has a row for each entry of `children`, with the values at the link's two ends."""

    @classmethod
    def of(cls, name: str, variable: Variable, array: NDArray[Any], classes: Sequence[Any] | None) -> Self:
        attribute = (name if variable.attribute is None else variable.attribute) if classes is None else None
        attribute = None if variable.of_shape else attribute
        if variable.per_link and variable.role == "state":
            return cls(name, array, False, per_link=True)
        return cls(name, array, variable.by_structure, classes, attribute, variable.at_supersource)

    @classmethod
    def beside(cls, output: Variable, array: NDArray[Any], levels: Sequence[float] | None) -> Self:
        """An output's residuals, or its quantiles at `levels`. They take the place of no attribute."""
        if levels is None:
            return cls(f"{output.name}.residual", array, output.by_structure)
        keys = [", ".join(map(str, (*at, level))) for at in np.ndindex(array.shape[1:-1]) for level in levels]
        return cls(f"{output.name}.quantile", array.reshape(len(array), len(keys)), output.by_structure, keys)


def placeholder(name: str, variable: Variable, data: Structures) -> Result:
    """A result of zeros in place of a variable's values, to try a format with. A vector has two entries."""
    is_vector = isinstance(variable.type, Real) and bool(variable.type.shape)
    return Result.of(name, variable, np.zeros((row_count(variable, data), *[2] * is_vector), np.int64), None)


def drawn_results(variables: Sequence[Variable], drawn: Structures) -> list[Result]:
    """What `Model.sample` has put into the attributes of these variables, each attribute once."""
    places = {(each.attribute or each.name, each.by_structure) for each in variables}
    return [
        Result(name, attributes[name], per_structure, attribute=name)
        for per_structure, attributes in ((False, drawn.nodes), (True, drawn.graph))
        for name in attributes
        if (name, per_structure) in places
    ]


def with_results(data: Structures, results: Sequence[Result]) -> Structures:
    """The data with each result in the attribute that its variable is read from."""
    for result in results:
        if (name := result.attribute) is None:
            continue
        column = pack(_rounded(result.array))
        if not result.per_structure:
            data = data.with_attributes(nodes={name: column})
        elif name in data.graph or name not in data.nodes:
            data = data.with_attributes(graph={name: column})
        elif not result.at_supersource:
            data = data.with_attributes(nodes={name: column.take(owners(data.offsets))})
        else:
            old, rooted = data.nodes.column(name), np.flatnonzero(data.supersources >= 0)
            rows = np.arange(len(old))
            rows[data.supersources[rooted]] = len(old) + rooted
            data = data.with_attributes(nodes={name: concatenate([old, column]).take(rows)})
    return data


def plain(array: NDArray[Any]) -> list[Any]:
    """Nested lists, with `None` for a number that is not finite."""
    if array.dtype.kind == "f":
        numbers = _rounded(array)
        array = numbers.astype(object)
        array[np.isnan(numbers)] = None
    rows: list[Any] = array.tolist()
    return rows


def _rounded(array: NDArray[Any]) -> NDArray[Any]:
    """Floats with only the digits of their precision, and absent unless finite."""
    if array.dtype.kind != "f":
        return array
    numbers = array.astype(str).astype(np.float64) if array.dtype == np.float32 else array
    return np.where(np.isfinite(numbers), numbers, np.nan)
