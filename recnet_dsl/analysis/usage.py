"""How the expressions of a model use each parameter: that picks its default start, and its kind of update."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from recnet_dsl.declarations import Parameter, Variable
from recnet_dsl.elaboration.values import shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import part_of
from recnet_dsl.types import Categorical, Shape


class _Sum(NamedTuple):
    """The sizes of the axes that a product sums over, and whether those are the array's last."""

    sizes: Shape = ()
    trailing: bool = True


def with_uses(
    parameters: Mapping[str, Parameter],
    variables: Mapping[str, Variable],
    roots: list[e.Expr],
    priors: Collection[str],
) -> dict[str, Parameter]:
    """The parameters, with `use`, `contracted`, `summed` and `sparse` filled in."""
    order = list(e.walk(*roots))
    reads_variable = set()
    for expr in order:
        if isinstance(expr, e.Read | e.LinkRead | e.Member) or any(
            part in reads_variable for part in expr.operands()
        ):
            reads_variable.add(expr)

    # From each reader down to what it reads: which axes are contracted, and whether rows are picked.
    contracted: dict[e.Expr, _Sum] = {}
    selected: set[e.Expr] = set()
    matrices: dict[str, _Sum] = {}
    tables: set[str] = set()
    by_row: set[str] = set()
    otherwise = {root.name for root in roots if isinstance(root, e.Param)}
    for expr in reversed(order):
        summed = contracted.get(expr, _Sum())
        if isinstance(expr, e.Param):
            matrices[expr.name] = _longer(matrices.get(expr.name, _Sum()), summed)
            if expr in selected:
                tables.add(expr.name)
        for part, inner in _carriers(expr, summed):
            contracted[part] = _longer(contracted.get(part, _Sum()), inner)
        if isinstance(expr, e.Index) and (expr in selected or expr.index in reads_variable):
            selected.add(expr.array)
        elif expr in selected and (isinstance(expr, e.Named | e.If) or e.calls(expr, "reshape", "transpose")):
            selected.update(expr.operands())
        for part in expr.operands():
            if isinstance(part, e.Param):
                (by_row if _is_row(expr, variables) else otherwise).add(part.name)

    found = dict(parameters)
    for name, summed in matrices.items():
        parameter, axes = parameters[name], len(summed.sizes)
        found[name] = replace(
            parameter,
            use="matrix" if axes else "table" if name in tables else "offset",
            contracted=min(axes, len(parameter.shape)),
            summed=() if summed.trailing else summed.sizes,
            sparse=parameter.kind == "real"
            and name in by_row
            and name not in otherwise
            and name not in priors,
        )
    return found


def _longer(first: _Sum, second: _Sum) -> _Sum:
    """The sum over more axes. Of two over as many, one over the trailing axes is preferred."""
    return max(first, second, key=lambda summed: (len(summed.sizes), summed.trailing))


def _carriers(expr: e.Expr, summed: _Sum) -> list[tuple[e.Expr, _Sum]]:
    """The operands that are contracted, by `expr` or by the sum over it, each with the axes of its sum."""
    operands = expr.operands()
    if isinstance(expr, e.Contract) or e.calls(expr, "sqdist"):
        return [(operands[0], summed._replace(sizes=summed.sizes + shape_of(operands[1])))]
    if e.calls(expr, "matmul"):
        left, right = operands
        inner = shape_of(left)[-1:]
        if len(shape_of(left)) > 1:
            # In `A @ B @ x` each matrix sums over its own columns.
            return [(left, _Sum(inner)), (right, _Sum(summed.sizes or inner, trailing=False))]
        weights = [(left, _Sum(inner))] if part_of(left) else []
        return [*weights, (right, _Sum(summed.sizes + inner, trailing=False))]
    if e.calls(expr, "transpose", "reshape"):
        return [(operands[0], summed._replace(trailing=False))] if summed.sizes else []
    if isinstance(expr, e.Index | e.Named | e.Dropout | e.Slice):
        return [(operands[0], summed)]
    if isinstance(expr, e.If):
        return [(expr.then, summed), (expr.otherwise, summed)]
    if e.calls(expr, "broadcast"):
        # A vector that scales the columns of a matrix is no matrix itself.
        return [(operands[0], summed)] if len(shape_of(operands[0])) > 1 else []
    if len(shape_of(expr)) > 1 and isinstance(expr, e.Reduce):
        return [(expr.body, summed)]
    if len(shape_of(expr)) > 1 and (isinstance(expr, e.Apply | e.Concat) or e.calls(expr, "softmax")):
        # A masked or summed matrix is one still. The bias in `tanh(W @ x + b) @ v` is none.
        return [(part, summed) for part in operands if shape_of(part)]
    return []


def _is_row(expr: e.Expr, variables: Mapping[str, Variable]) -> bool:
    if isinstance(expr, e.Index) and isinstance(expr.index, e.Member):
        return True
    if not (isinstance(expr, e.Index) and isinstance(expr.index, e.Read)):
        return False
    variable = variables[expr.index.variable]
    return variable.role == "input" and not variable.hidden and isinstance(variable.type, Categorical)
