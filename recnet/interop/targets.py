"""Where scikit-learn's `y` is in a model and in its data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing
from recnet.encoding.attributes import column_of, describe_attributes
from recnet.encoding.classes import check_class
from recnet.engine.evidence import observable
from recnet.engine.state import checked_structures
from recnet.structures import Structures
from recnet.structures.columns import Column, Text
from recnet.structures.skeleton import SEVERAL_SOURCES
from recnet_dsl.declarations import Signature, StructureClass, Variable
from recnet_dsl.types import Categorical, Real


def structures(X: object) -> Structures:
    """`X` as one set. A list of sets is what some of scikit-learn's tools make of one."""
    if isinstance(X, list | tuple | np.ndarray) and len(X) and all(isinstance(x, Structures) for x in X):
        return Structures.concat(X)
    return checked_structures(X)


@dataclass(frozen=True)
class Target:
    """An output by structure, the supersource's row of an output at every node, or a mere attribute."""

    variable: Variable

    @classmethod
    def output(cls, signature: Signature, name: str | None, *, categorical: bool) -> "Target":
        """The output called `name`, or else the only one of the right kind."""
        outputs = [v for v in signature.variables if v.role == "output"]
        fitting = [v for v in outputs if isinstance(v.type, Categorical) == categorical]
        if name is None:
            found = [v for v in fitting if v.by_structure] or fitting
        else:
            found = [v for v in fitting if v.name == name] or [v for v in fitting if v.attribute == name]
        if len(found) == 1:
            return cls(found[0])
        kind, other = ("categorical", "Regressor") if categorical else ("numeric", "Classifier")
        if not fitting:
            advice = f"; use `Recnet{other}`" * bool(outputs)
            raise ArgumentError(f"the model {signature.name} has no {kind} output{advice}")
        raise ArgumentError(
            f"`target` must name one of the {kind} outputs of {signature.name} "
            f"({listing([v.name for v in fitting])}), not {name!r}"
        )

    @classmethod
    def attribute(cls, name: str | None, data: Structures) -> "Target":
        """The structures' attribute `name`; or else their only one, or `label`."""
        name = name or (next(iter(data.graph)) if len(data.graph) == 1 else "label")
        return cls(Variable(name, "output", Real(), name, at_supersource=True))

    def held(self, data: Structures) -> NDArray[Any] | None:
        """Each structure's value, if all have one."""
        column = self._column(data)
        return column.array if column is not None and column.present.all() else None

    def own(self, data: Structures) -> tuple[NDArray[np.intp], Column]:
        """The structures that have a value, and those values."""
        column = self._column(data)
        column = Text.absent(len(data)) if column is None else column
        rows = np.flatnonzero(column.present)
        return rows, column.take(rows)

    def mixed(self, call: str) -> ArgumentError:
        """The refusal to go by the attribute after a fit to another `y`."""
        return ArgumentError(
            f"the `y` of `fit` is not the training data's own `{self.variable.attribute}`, so that attribute "
            f"cannot stand for it in other data\nhelp: give those structures their `y` too, as in `{call}`"
        )

    def has_other_nodes(self, data: Structures) -> bool:
        """Whether the output has values below the supersources."""
        column = None if self.variable.by_structure else column_of(self.variable, data)
        return column is not None and bool(np.delete(column.present, _roots(data)).any())

    def values(self, data: Structures, y: Any) -> NDArray[Any]:
        """`y` as an array with a row per structure; without it, what the data holds."""
        if y is None and (y := self.held(data)) is None:
            column, attribute = self._column(data), self.variable.attribute
            if column is not None:
                raise data._error(
                    f"there is no `y`, and `{attribute}` has no value", int(column.present.argmin())
                )
            raise data._error(
                f"there is no `y`, and the data has no attribute `{attribute}`; {describe_attributes(data)}"
                "\nhelp: pass `y`, or name another with `target`"
            )
        try:
            array = np.asarray(y)
        except ValueError:
            raise ArgumentError("the rows of `y` must all have one length") from None
        if array.ndim == 0 or len(array) != len(data):
            raise ArgumentError(f"`y` must have a row for each of {len(data)} structures, not {array.shape}")
        _require_values(y, array)
        if array.dtype == object and not any(isinstance(value, str) for value in array.flat):
            return np.array(array.tolist())
        return array

    def written(self, data: Structures, values: NDArray[Any], *, alone: bool) -> Structures:
        """The data with these values in the place of its own. If `alone`, other nodes have none."""
        attribute = str(self.variable.attribute)
        if self.variable.by_structure:
            return data.with_attributes(graph={attribute: values})
        column = data.nodes.column(attribute).tolist() if attribute in data.nodes and not alone else None
        column = column or [None] * int(data.offsets[-1])
        for root, value in zip(_roots(data).tolist(), values.tolist(), strict=True):
            column[root] = value
        return data.with_attributes(nodes={attribute: column})

    def rows(self, data: Structures, result: NDArray[Any]) -> NDArray[Any]:
        """Pick one row for each structure from a result for this output."""
        return result if self.variable.by_structure else result[_roots(data)]

    def evidence(self, signature: Signature, given: Iterable[str] | None) -> Iterable[str]:
        """What a prediction reads besides inputs: by default, the other outputs at the nodes."""
        if given is not None:
            return given
        others = [v for v in observable(signature) if v.attribute != self.variable.attribute]
        hidden = any(v.hidden for v in signature.variables)
        return tuple(v.name for v in others if hidden and v.role == "output" and not v.by_structure)

    def _column(self, data: Structures) -> Any:
        column = column_of(self.variable, data)
        return column if column is None or self.variable.by_structure else column.take(_roots(data))


def is_generative(signature: Signature) -> bool:
    """Whether the model describes its structures, and does not map them to an output of their own."""
    inputs = [v for v in signature.variables if v.role == "input"]
    if any(v.by_structure for v in signature.variables if v.role == "output"):
        return False
    return not inputs or any(v.hidden or v.history is not None for v in signature.variables)


def _require_values(y: Any, array: NDArray[Any]) -> None:
    """Refuse what stands for no value, as scikit-learn's own estimators do."""
    if array.dtype.kind == "c":
        raise ArgumentError("`y` holds complex numbers")
    lacking = np.ma.getmaskarray(y) if np.ma.isMaskedArray(y) else np.zeros(array.shape, bool)
    if array.dtype.kind == "f":
        lacking = lacking | ~np.isfinite(array)
    elif array.dtype.kind in "OU":
        array = np.asarray(y, object)  # Among text, NumPy would spell a NaN out.
        lacking = lacking | np.array([_is_nothing(value) for value in array.flat], bool).reshape(array.shape)
    if lacking.any():
        place = tuple(np.argwhere(lacking)[0])
        value = array[place]
        infinite = isinstance(value, float | np.floating) and np.isinf(value)
        raise ArgumentError(
            f"`y` contains {'infinity' if infinite else 'NaN or no value'}, first in row {place[0]}\n"
            "help: leave such structures out, as in `fit(X[known], y[known])`"
        )


def _is_nothing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return not np.isfinite(value)
    # pandas' NA and NaT do not equal themselves.
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def _roots(data: Structures) -> NDArray[np.int32]:
    if (lacking := np.flatnonzero(data.supersources == SEVERAL_SOURCES)).size and not data.acyclic:
        reason = (
            "an estimator has one `y` for each structure, and this graph has no supersource to read it at\n"
            "help: declare the output `per structure`. For nodes, use `split_nodes` and `Model.fit`"
        )
        raise data._error(reason, int(lacking[0]))
    check_class(StructureClass("graphs"), True, data)
    if (empty := np.flatnonzero(data.supersources < 0)).size:
        raise data._error("it has no node, and so no output at its supersource", int(empty[0]))
    return data.supersources
