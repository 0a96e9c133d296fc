"""The values that a model's expressions take from the data, as far as they are known before a fit."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from recnet.backend import Arrays
from recnet.learning.cells import cells_of, plain, shape_of
from recnet.learning.extents import passed_on, pools, summed_terms
from recnet.learning.sample import Array, Sample, deviation, magnitude, mean
from recnet.reference.operations import apply
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import laws
from recnet_dsl.network.network import Component, Network
from recnet_dsl.network.shifts import Shift
from recnet_dsl.types import Boolean, Integer

HOMOGENEOUS = ("neg", "relu", "softplus", "abs", "min", "max", "gelu", "silu", "leaky_relu")
"""The functions whose values are in the unit of their arguments."""
BOUNDED = ("tanh", "sigmoid", "exp", "expm1", "sin", "cos", "erf", "atan2")
"""The functions whose values are about 1, once their learned arguments have been given units."""
REDUCTIONS = ("sum", "min", "max", "mean", "logsumexp")
REARRANGEMENTS = ("cumsum", "broadcast", "reshape", "transpose", "diag")
"""These functions of one array have values in its unit, as the reductions do."""
PRODUCTS = ("matmul", "outer", "solve")
READS = (e.Read, e.LinkRead)
ROUNDS = 64
FOLLOWED_ROUNDS = 8
"""So many of a cycle's rounds are followed, at most, to find the units of its states."""


class Regressors:
    """Sorts expressions into three kinds.

    One in `values` has its unit from the data: it has a row for each of the sample's, or one for all. If it
    is also `learned`, the rows are a guess. One in `pure` is a number of about 1, as an activation is. Any
    other is *free*: its parameters can give it whatever unit its reader needs.
    """

    def __init__(self, network: Network, sample: Sample, sizes: Mapping[str, int], held: Arrays) -> None:
        self._network, self._sample, self._sizes, self._held = network, sample, sizes, held
        self.values: dict[e.Expr, Array] = {}
        self.pure: set[e.Expr] = set()
        self.learned: set[e.Expr] = set()
        self._counting: set[e.Expr] = set()
        """The expressions with `values` that grow or shrink with the degree, or with the size of a bag."""
        self._definitions = {name: equation.value for name, equation in network.equations.items()}
        """The expression that a read of each variable stands for. In a first round, that may be a start."""
        self._extents: dict[e.Expr, Array] = {}
        for component in network.components:
            if component.rounds:
                self._iterate(component)
                continue
            roots = [network.equations[name].value for name in component.states]
            self.visit(*roots)
            # States that read each other learn of each other in turn, and a delay line a tap at a time.
            unknown = math.inf
            for _ in range(0 if component.direction == "flat" else ROUNDS):
                self.visit(*roots)
                found = (self.values[root] for root in roots if root in self.values)
                before, unknown = unknown, sum(int(np.isnan(rows).all(axis=0).sum()) for rows in found)
                if unknown in (0, before):
                    break
        others = [eq for name, eq in network.equations.items() if network.variables[name].role != "state"]
        self.visit(*(equation.value for equation in (*others, *network.penalties, *network.priors.values())))

    def _iterate(self, component: Component) -> None:
        """Sort the expressions of a cycle with rounds, from its starts onwards."""
        network, states = self._network, [name for part in component.parts for name in part.states]
        starts = {name: network.starts[name].value for name in states if name in network.starts}
        self.visit(*starts.values())
        # A constant start, such as the default, says nothing of a state's unit.
        self._definitions |= {name: start for name, start in starts.items() if not self.is_constant(start)}
        # A fixed point is a contraction, so it needs only the rounds in which its states learn of each other.
        rounds = component.rounds if isinstance(component.rounds, int) else len(starts) + 1
        for _ in range(min(rounds, FOLLOWED_ROUNDS)):
            self.visit(*(network.equations[name].value for name in states))
            self._definitions |= {name: network.equations[name].value for name in starts}
        self.visit(*(network.equations[name].value for name in states if name not in starts))

    def is_free(self, expr: e.Expr) -> bool:
        return expr not in self.values and expr not in self.pure

    def is_constant(self, expr: e.Expr) -> bool:
        return expr in self.values and len(self.values[expr]) < max(self._sample.rows, 2)

    def extent(self, expr: e.Expr) -> Array:
        """The factor by which long sums enlarge each entry, where `values` does not show that."""
        return self._extents.get(expr, np.ones(()))

    def carried(self, root: e.Expr) -> list[e.Read | e.LinkRead]:
        """The reads of free states that pass their unit on to `root`, through no free weight."""
        found, stack, seen = list[e.Read | e.LinkRead](), [root], set()
        while stack:
            if (expr := stack.pop()) in seen or not self.is_free(expr):
                continue
            seen.add(expr)
            free = list(filter(self.is_free, expr.operands()))
            if isinstance(expr, READS):
                found.append(expr)
            elif _keeps_unit(expr) and not (getattr(expr, "op", "") in ("mul", "div") and len(free) > 1):
                stack += free
        return found

    def rows(self, expr: e.Expr, shape: tuple[int, ...]) -> Array:
        """An expression's values, with those of a scalar repeated to fill `shape`."""
        rows = self.values[expr]
        rows = rows.reshape(rows.shape + (1,) * (1 + len(shape) - rows.ndim))
        return np.broadcast_to(rows, (len(rows), *shape))

    def visit(self, *roots: e.Expr) -> None:
        """Sort these expressions, and all that they read."""
        for expr in e.walk(*roots):
            self.values.pop(expr, None)
            self.pure.discard(expr)
            sources = expr.operands()
            if isinstance(expr, READS) and self._network.variables[expr.variable].role != "input":
                sources = (self._definitions[expr.variable],)
            free = isinstance(expr, e.Param) and expr.name not in self._held
            if free or any(source in self.learned for source in sources):
                self.learned.add(expr)
            found = self._value(expr, shape_of(expr, self._sizes))
            if found is True:
                self.pure.add(expr)
            elif found is not False:
                self.values[expr] = found
            self._extend(expr, sources)

    def _extend(self, expr: e.Expr, sources: tuple[e.Expr, ...]) -> None:
        """Note the extent of an expression, unless it is 1."""
        self._extents.pop(expr, None)
        summed = summed_terms(expr, self._sample)
        self._counting.discard(expr)
        if expr in self.values:
            counts = isinstance(expr, e.Fact) or (
                summed and isinstance(expr.type, Integer) and not pools(expr)
            )
            if counts or self._counting.intersection(sources):
                self._counting.add(expr)
            return
        # A factor such as `1 / degree` undoes a sum.
        factors = self._counting.intersection(sources) if getattr(expr, "op", "") in ("mul", "div") else set()
        if summed:
            self._extents[expr] = self.extent(sources[0]) * summed[1]
        elif factors or (not self._extents.keys().isdisjoint(sources) and _keeps_unit(expr)):
            shapes = partial(shape_of, sizes=self._sizes)
            extents = [magnitude(self.values[s]) if s in factors else self.extent(s) for s in sources]
            kept = extents[:1] if isinstance(expr, e.Reduce | e.Index) else extents
            self._extents[expr] = passed_on(expr, shapes(expr), kept, shapes)

    def _value(self, expr: e.Expr, shape: tuple[int, ...]) -> Array | bool:
        """Compute an expression's rows, or else say whether it is a pure number."""
        operands = expr.operands()
        match expr:
            case e.Constant():
                return np.array([float(expr.value)])
            case e.Param():
                return expr.name in self._held and np.asarray(self._held[expr.name], np.float64)[None]
            case e.Read() | e.LinkRead():
                return self._read(expr)
            case e.Reduce(op, _, body) if pools(expr) and body in self.values:
                return self._sample.pooled(self.rows(body, shape), op)
            case e.Reduce(_, _, body) if body in self.values and summed_terms(expr, self._sample):
                return self._summed(expr, self.rows(body, shape))
            case e.Fact("degree"):
                return self._sample.degrees
            case e.Named() | e.Convert() | e.Dropout() | e.Reduce() | e.Apply(op="stop_gradient"):
                return self._like(operands[0], shape)
            case e.Apply() if not isinstance(expr.type, Boolean):
                return self._applied(expr, shape)
            case e.If():
                return self._like(max(operands[:0:-1], key=self._rank), shape)
            case e.Concat() if max(map(self._rank, operands)) == 1:  # Parameters among constants.
                return False
            case e.Concat() if any(part in self.values for part in operands):
                return self._joined(expr).reshape(-1, *shape)
            case e.Index() | e.Slice() if operands[0] in self.values:
                return self._selected(expr, self.values[operands[0]])
            case e.Index() | e.Slice():
                return operands[0] in self.pure
            case e.Call("eye"):
                return np.eye(shape[0])[None]
            case e.Call(function) if function in (*REDUCTIONS, *REARRANGEMENTS):
                found = self.values.get(operands[0])
                return operands[0] in self.pure if found is None else _arranged(expr, found, shape)
            case e.Call(function) if function in PRODUCTS and all(part in self.values for part in operands):
                return _multiplied(function, *(self.values[part] for part in operands))
            case e.Call(function) if function in PRODUCTS:
                return not any(map(self.is_free, operands))
            case e.Contract() if all(part in self.values for part in operands):
                left, right = (self.values[part] for part in operands)
                return np.asarray((left * np.expand_dims(right, tuple(range(1, left.ndim - 1)))).sum(axis=-1))
            case e.Call("sqdist", (_, point)) if point in self.values:
                rows = self.values[point]
                squares = np.square(rows - mean(rows)).sum(axis=-1) + np.square(deviation(rows)).sum()
                return np.broadcast_to(squares.reshape(-1, *(1,) * len(shape)), (len(rows), *shape))
            case e.Contract() | e.Concat():
                return not any(map(self.is_free, operands))
        return True

    def _summed(self, expr: e.Reduce, rows: Array) -> Array:
        """Guess a sum over each row's neighbors, or over its bag, as if the terms were independent."""
        bag = expr.bag.variable if isinstance(expr.bag, READS) else None
        counts = self._sample.degrees if bag is None else self._sample.values[bag]
        counts, centre = counts.reshape(-1, *(1,) * (rows.ndim - 1)), mean(rows)
        return counts * centre + np.sqrt(counts) * (rows - centre)

    def _like(self, expr: e.Expr, shape: tuple[int, ...]) -> Array | bool:
        return self.rows(expr, shape) if expr in self.values else expr in self.pure

    def _rank(self, expr: e.Expr) -> int:
        """How much it says of the unit of what is compared or added to it."""
        if self.is_constant(expr):
            return 0
        return 3 if expr in self.values else 2 if expr in self.pure else 1

    def _read(self, expr: e.Read | e.LinkRead) -> Array | bool:
        variable = self._network.variables[expr.variable]
        if variable.gaussian:
            # Constant spreads fix its unit. So do none at all, but then it has that of the states it reads.
            spreads = [law.operands()[1] for law in laws(self._network.equations[variable.name].value)]
            fixed = not any(s in self.learned for s in spreads) and any(map(self._is_spread, spreads))
            return fixed and not self._sample.counts.get(variable.name)
        if variable.hidden:
            return True
        if variable.role == "input" or variable.random:
            found = self._sample.values.get(variable.name)
        elif (found := self.values.get(value := self._definitions[variable.name])) is None:
            return value in self.pure
        if found is None:
            return True
        if isinstance(expr, e.LinkRead) or self._network.signature.structures.kind != "sequences":
            return found
        return self._sample.lagged(found, lag_of(expr.shift))

    def _is_spread(self, expr: e.Expr) -> bool:
        return expr in self.values and bool(self.values[expr].any())

    def _applied(self, expr: e.Apply, shape: tuple[int, ...]) -> Array | bool:
        op, args = expr.op, expr.args
        if all(arg in self.values for arg in args):
            if expr in self.learned and op in BOUNDED:
                return True
            if op == "add" and all(map(self._is_share, args)):
                return mean(np.array(np.broadcast_arrays(*(self.rows(arg, shape) for arg in args))))
            if op == "sub" and _is_increment(
                args[0], args[1], self._network.signature.structures.kind == "sequences"
            ):
                # The sample does not tell who is whose parent, but adjacent rows are often kin.
                return self.rows(args[0], shape) - np.roll(self.rows(args[1], shape), 1, axis=0)
            return apply(op, *(self.rows(arg, shape) for arg in args)).array
        if op in ("mul", "div"):
            if any(map(self.is_free, args)):
                return False
            known = max(args, key=self._rank)
            if known not in self.values:
                return True
            rows = self.rows(known, shape)
            first, second = map(self.extent, args)
            extent = first / second if op == "div" else first * second
            return extent * (1 / rows if op == "div" and known is args[1] else rows)
        if op in ("add", "sub"):
            return self._added(expr, shape)
        if op in HOMOGENEOUS:
            return self._like(max(args, key=self._rank), shape)
        return not (op in ("sqrt", "pow") and self.is_free(args[0]) and args[-1] not in self.pure)

    def _is_share(self, expr: e.Expr) -> bool:
        """Whether it is a term of a learned weighted mean, as `mu * x` is."""
        product = plain(expr)
        factors = product.args if isinstance(product, e.Apply) and product.op == "mul" else ()
        return any(factor in self.pure and factor in self.learned for factor in factors)

    def _added(self, expr: e.Apply, shape: tuple[int, ...]) -> Array | bool:
        known, other = sorted(expr.args, key=self._rank, reverse=True)
        if known not in self.values:
            # In `1 + b * x` the constant sets the unit, and in `W @ x + 1` it hardly matters.
            return known in self.pure or (self.is_constant(other) and other is expr.args[0])
        rows = self.rows(known, shape)
        if cells := cells_of(other, self._sizes):
            if expr.op == "sub":  # As in `x - centre`.
                rows = rows - mean(rows)
            elif self._network.parameters[cells.name].kind == "positive":  # As in `x / (half + x)`.
                rows = rows + magnitude(rows)
        return -rows if expr.op == "sub" and known is expr.args[1] else rows

    def _joined(self, expr: e.Concat) -> Array:
        count = max(len(self.values[part]) for part in expr.parts if part in self.values)
        columns = []
        for part in expr.parts:
            width = math.prod(shape_of(part, self._sizes))
            rows = self.values[part].reshape(-1, width) if part in self.values else np.nan
            columns.append(np.broadcast_to(rows, (count, width)))
        return np.concatenate(columns, axis=1)

    def _selected(self, expr: e.Index | e.Slice, rows: Array) -> Array:
        if isinstance(expr, e.Slice):
            return rows[:, expr.start : expr.stop]
        if isinstance(index := plain(expr.index), e.Constant):
            return np.asarray(rows.take(int(index.value) - expr.origin, axis=1, mode="clip"))
        return np.asarray(rows.mean(axis=1))


def _is_increment(left: e.Expr, right: e.Expr, lagged: bool) -> bool:
    """Whether two expressions read one variable at different nodes, whose rows are not `lagged` apart."""
    left, right = plain(left), plain(right)
    if not (isinstance(left, e.Read) and isinstance(right, e.Read)):
        return False
    apart = lagged and not (left.shift.over_nodes or right.shift.over_nodes)
    return left.variable == right.variable and left.shift != right.shift and not apart


def _keeps_unit(expr: e.Expr) -> bool:
    """Whether it grows in proportion to its operands."""
    if isinstance(expr, e.Apply):
        return expr.op in (*HOMOGENEOUS, "add", "sub", "mul", "div", "stop_gradient")
    moves = (
        e.Read | e.LinkRead | e.Named | e.Convert | e.Dropout | e.Reduce | e.If | e.Concat | e.Index | e.Slice
    )
    return isinstance(expr, moves) or e.calls(expr, *REDUCTIONS, *REARRANGEMENTS)


def _arranged(call: e.Call, rows: Array, shape: tuple[int, ...]) -> Array:
    """Apply a reduction or a rearrangement to each row."""
    if call.function in REDUCTIONS:
        rows, axis = (rows.reshape(len(rows), -1), 0) if call.axis is None else (rows, call.axis)
        reduce = np.logaddexp.reduce if call.function == "logsumexp" else getattr(np, call.function)
        return np.asarray(reduce(rows, axis=1 + axis))
    match call.function:
        case "cumsum":
            return rows.cumsum(axis=-1)
        case "transpose":
            return rows.swapaxes(-1, -2)
        case "diag":
            return rows[..., None] * np.eye(shape[0]) if len(shape) == 2 else np.diagonal(rows, 0, -2, -1)
        case "reshape":
            return rows.reshape(len(rows), *shape)
    return np.broadcast_to(_aligned(rows, 1 + len(shape)), (len(rows), *shape))


def _multiplied(function: str, left: Array, right: Array) -> Array | bool:
    """Take a product of each pair of rows. A singular `solve` gives a pure number."""
    if function == "outer":
        return left[:, :, None] * right[:, None]
    vectors, axes = (left.ndim == 2, right.ndim == 2), max(left.ndim, right.ndim, 3)
    left, right = _aligned(left, axes), _aligned(right[..., None] if vectors[1] else right, axes)
    try:
        found = left @ right if function == "matmul" else np.linalg.solve(left, right)
    except np.linalg.LinAlgError:
        return True
    return np.asarray(found[..., 0, :] if vectors[0] else found[..., 0] if vectors[1] else found, np.float64)


def _aligned(rows: Array, axes: int) -> Array:
    """Put new axes before those of each row, as broadcasting does."""
    return rows.reshape(len(rows), *(1,) * (axes - rows.ndim), *rows.shape[1:])


def lag_of(shift: Shift) -> int:
    """How many steps it goes back in a sequence."""
    return max(sum(1 if step.to == "child" else -1 for step in shift.steps), 0)
