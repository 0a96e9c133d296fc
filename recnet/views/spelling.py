"""Declarations in words, for the views that list them."""

from recnet.views.unfolded import printable
from recnet_dsl.declarations import Parameter, StructureClass, Variable
from recnet_dsl.network.network import Edge
from recnet_dsl.network.shifts import Link
from recnet_dsl.types import Integer, Open, Real, Shape, Size


def class_text(structures: StructureClass) -> str:
    """The class as a header spells it, such as `trees(outdegree = 2)`, without any implied bound."""
    outdegree = structures.outdegree if structures.kind in ("trees", "dags") else None
    indegree = structures.indegree if structures.kind == "dags" else None
    bounds = [
        f"{name} = {n}" for name, n in (("outdegree", outdegree), ("indegree", indegree)) if n is not None
    ]
    return structures.kind + (f"({', '.join(bounds)})" if bounds else "")


def type_text(variable: Variable) -> str:
    """The variable's type as a declaration spells it, such as `real[8]` or `categorical(*)`."""
    kind = variable.type
    if isinstance(kind, Real):
        return "real" + _axes(kind.shape)
    if isinstance(kind, Integer):
        return "count"
    if kind.labels is not None:
        return f"categorical{{{', '.join(map(printable, kind.labels))}}}"
    return f"categorical({'*' if isinstance(kind.size, Open) else kind.size})"


def parameter_text(parameter: Parameter) -> str:
    """The parameter's kind and shape as a declaration spells them, such as `real[word, 64]`."""
    if not parameter.per_node:
        return parameter.kind + _axes(parameter.shape)
    source = "" if parameter.attribute is None else f" from {printable(parameter.attribute)}"
    return f"{parameter.kind}{_axes(parameter.shape[1:])} per node{source}"


def axis(size: Size) -> int | str:
    """A number, or the name of the alphabet that will fix it."""
    return size if isinstance(size, int) else size.alphabet + "?" * size.extra


def ranges(edge: Edge) -> dict[str, str]:
    """The range of each link in the shift of `edge`, by the link's name."""
    links = [step.position for step in reversed(edge.shift.steps) if isinstance(step.position, Link)]
    return {link.name: link.range for link in links}


def _axes(shape: Shape) -> str:
    return f"[{', '.join(str(axis(size)) for size in shape)}]" if shape else ""
