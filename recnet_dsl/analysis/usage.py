"""How the expressions of a model use each parameter: that picks its default start, and its kind of update."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from recnet_dsl.elaboration.values import shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.declarations import Parameter, Variable
from recnet_dsl.network.types import Categorical


def with_uses(
    parameters: Mapping[str, Parameter],
    variables: Mapping[str, Variable],
    roots: list[e.Expr],
    priors: Collection[str],
) -> dict[str, Parameter]:
    """The parameters, with `use`, `contracted` and `sparse` filled in."""
    order = list(e.walk(*roots))
    reads_variable = set()
    for expr in order:
        if isinstance(expr, e.Read | e.LinkRead) or any(part in reads_variable for part in expr.operands()):
            reads_variable.add(expr)

    # From each reader down to what it reads: how many axes are contracted, and whether rows are picked.
    contracted: dict[e.Expr, int] = {}
    selected: set[e.Expr] = set()
    matrices: dict[str, int] = {}
    tables: set[str] = set()
    by_row: set[str] = set()
    otherwise = {root.name for root in roots if isinstance(root, e.Param)}
    for expr in reversed(order):
        axes = contracted.get(expr, 0)
        if isinstance(expr, e.Param):
            matrices[expr.name] = max(matrices.get(expr.name, 0), axes)
            if expr in selected:
                tables.add(expr.name)
        for part in _carriers(expr):
            further = isinstance(expr, e.Contract) or e.calls(expr, "sqdist")
            contracted[part] = max(contracted.get(part, 0), axes + further)
        if isinstance(expr, e.Index) and (expr in selected or expr.index in reads_variable):
            selected.add(expr.array)
        elif isinstance(expr, e.Named | e.If) and expr in selected:
            selected.update(expr.operands())
        for part in expr.operands():
            if isinstance(part, e.Param):
                (by_row if _is_row(expr, variables) else otherwise).add(part.name)

    found = dict(parameters)
    for name, axes in matrices.items():
        parameter = parameters[name]
        found[name] = replace(
            parameter,
            use="matrix" if axes else "table" if name in tables else "offset",
            contracted=min(axes, len(parameter.shape)),
            sparse=parameter.kind == "real"
            and name in by_row
            and name not in otherwise
            and name not in priors,
        )
    return found


def _carriers(expr: e.Expr) -> tuple[e.Expr, ...]:
    """The operands that are contracted if `expr` is, or that `expr` contracts itself."""
    if isinstance(expr, e.Contract | e.Index | e.Named | e.Dropout | e.Slice) or e.calls(expr, "sqdist"):
        return expr.operands()[:1]
    if isinstance(expr, e.If):
        return expr.then, expr.otherwise
    if (isinstance(expr, e.Apply | e.Reduce | e.Concat) or e.calls(expr, "softmax")) and len(
        shape_of(expr)
    ) > 1:
        # A masked or summed matrix is one still. The bias in `tanh(W @ x + b) @ v` is none.
        return tuple(part for part in expr.operands() if shape_of(part))
    return ()


def _is_row(expr: e.Expr, variables: Mapping[str, Variable]) -> bool:
    if not (isinstance(expr, e.Index) and isinstance(expr.index, e.Read)):
        return False
    variable = variables[expr.index.variable]
    return variable.role == "input" and not variable.hidden and isinstance(variable.type, Categorical)
