"""Which entries of a parameter an expression reads, and the sums and products that it stands in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recnet_dsl.network import expressions as e
from recnet_dsl.types import Real, resolve

Entries = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Cells:
    """An expression that is a parameter, or what indices and slices select of one."""

    name: str
    shape: tuple[int, ...]
    """The shape of the whole parameter."""
    steps: tuple[e.Index | e.Slice, ...]

    @property
    def selectors(self) -> list[e.Index]:
        """The indices that vary from node to node."""
        return [s for s in self.steps if isinstance(s, e.Index) and not isinstance(s.index, e.Constant)]

    def entries(self, shape: tuple[int, ...] | None = None) -> Entries:
        """Places in the flattened parameter, with an axis for each selector and then the expression's own.

        A scalar is repeated to fill `shape`.
        """
        found, axis = np.arange(math.prod(self.shape)).reshape(self.shape), 0
        for step in self.steps:
            if isinstance(step, e.Slice):
                found = np.take(found, range(step.start, step.stop), axis)
            elif isinstance(step.index, e.Constant):
                found = np.take(found, int(step.index.value) - step.origin, axis, mode="clip")
            else:
                axis += 1
        if shape is None or np.ndim(found) > axis:
            return np.asarray(found)
        return np.broadcast_to(np.reshape(found, np.shape(found) + (1,) * len(shape)), found.shape + shape)


def cells_of(expr: e.Expr, sizes: Mapping[str, int]) -> Cells | None:
    """The cells that `expr` is, if it is nothing more."""
    steps: list[e.Index | e.Slice] = []
    while isinstance(expr := plain(expr), e.Index | e.Slice):
        steps.insert(0, expr)
        expr = expr.operands()[0]
    return Cells(expr.name, shape_of(expr, sizes), tuple(steps)) if isinstance(expr, e.Param) else None


def shape_of(expr: e.Expr, sizes: Mapping[str, int]) -> tuple[int, ...]:
    """The shape of its value at one node."""
    return tuple(resolve(size, sizes) for size in expr.type.shape) if isinstance(expr.type, Real) else ()


def plain(expr: e.Expr) -> e.Expr:
    """Take off the names, conversions, dropout and `stop_gradient` around an expression."""
    while isinstance(expr, e.Named | e.Convert | e.Dropout) or getattr(expr, "op", "") == "stop_gradient":
        expr = expr.operands()[0]
    return expr


def terms_of(expr: e.Expr) -> list[tuple[int, e.Expr]]:
    """List the terms that `expr` adds up, each with its sign."""
    return _operands(expr, "add", "sub")


def factors_of(expr: e.Expr) -> list[tuple[int, e.Expr]]:
    """List the factors that `expr` multiplies, each with the power 1 or -1."""
    return _operands(expr, "mul", "div")


def selector_key(selector: e.Index) -> object:
    """A key that two indices share if they select alike."""
    index = plain(selector.index)
    if isinstance(index, e.Fact) and index.name == "round":
        return index.name
    return (index.variable, index.shift) if isinstance(index, e.Read) else index


def _operands(root: e.Expr, same: str, opposite: str) -> list[tuple[int, e.Expr]]:
    found, stack, opened = [], [(1, root)], set()
    while stack:
        sign, expr = stack.pop()
        ops = (same, opposite, "neg") if same == "add" else (same, opposite)
        # A `let` that is used twice is opened once, or a chain of them would double at each step.
        if not (isinstance(expr := plain(expr), e.Apply) and expr.op in ops) or expr in opened:
            found.append((sign, expr))
            continue
        opened.add(expr)
        stack.append((sign if expr.op == same else -sign, expr.args[-1]))
        stack += [(sign, left) for left in expr.args[:-1]]
    return found


def paired(
    intercept: Cells, cells: Cells, entries: Entries, shape: tuple[int, ...]
) -> tuple[Entries, Entries] | None:
    """The intercept's entries beside the slope's, if each of those meets just one row of these."""
    own, keys = intercept.entries(), [selector_key(selector) for selector in intercept.selectors]
    wanted = [selector_key(selector) for selector in cells.selectors]
    if own.shape[len(keys) :] != shape or len(set(wanted)) < len(wanted) or not set(wanted) <= set(keys):
        return None
    axes = [keys.index(key) for key in wanted]
    if any(own.shape[axis] != size for axis, size in zip(axes, entries.shape, strict=False)):
        return None
    padded = np.expand_dims(entries, tuple(range(len(axes), len(keys))))
    rows, columns = np.broadcast_arrays(own[..., None], np.moveaxis(padded, range(len(axes)), axes))
    return rows, columns
