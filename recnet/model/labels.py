"""The labels along the axes of a model's parameters, for tables and for ArviZ."""

from collections.abc import Sequence
from typing import NamedTuple

from recnet.engine.datasets import Dataset
from recnet.engine.state import State
from recnet.structures import Structures
from recnet.structures.scalars import Scalar
from recnet_dsl.analysis.axis_names import AxisName, axis_names

UNSEEN, NIL = "(unseen)", "(nil)"


class LabelledAxis(NamedTuple):
    """An axis, with the name of what it runs over, if that has one."""

    name: str | None
    labels: Sequence[Scalar]


def labelled_axes(state: State) -> dict[str, list[LabelledAxis]]:
    """The axes of each parameter. Those that no alphabet names are numbered, as the model indexes them."""
    return {
        name: [_labelled(state, *pair) for pair in zip(axes, state.arrays[name].shape, strict=True)]
        for name, axes in axis_names(state.engine.network).items()
    }


def with_node_names(
    state: State, data: Dataset, axes: dict[str, list[LabelledAxis]]
) -> dict[str, list[LabelledAxis]]:
    """Add to the number of each node its `name` in the first structure, such as the species at a tip."""
    varying = [parameter.name for parameter in state.engine.signature.parameters if parameter.per_node]
    if not (varying and (names := max(data.ask(state, _node_names), key=len))):
        return axes
    labels = [at if name in (None, "") else f"{at}: {name}" for at, name in enumerate(names)]
    return axes | {name: [LabelledAxis("node", labels), *axes[name][1:]] for name in varying}


def _node_names(_: State, data: Structures) -> list[object]:
    return data[:1].nodes.column("name").tolist() if "name" in data.nodes else []


def _labelled(state: State, axis: AxisName, size: int) -> LabelledAxis:
    if not axis.variable:
        first = int(axis.kind == "position")
        return LabelledAxis(None if axis.kind == "plain" else axis.kind, range(first, first + size))
    values, nil = state.binder.alphabets[axis.variable].values(), axis.kind == "values and nil"
    labels = [*values, *[UNSEEN] * (size - nil - len(values)), *[NIL] * nil]
    return LabelledAxis(axis.variable + "_or_nil" * nil, labels)
