"""An output's log density on a sample, as a function of a few unknown numbers.

The unknowns are the largest learned expressions that can vary apart from each other. They are `m[S]` and
`s[S]` in `Gamma(m[S]**2 / s[S]**2, m[S] / s[S]**2)`, and `k` and `exp(a + b * x)` in
`Gamma(k, k / exp(a + b * x))`. The densities themselves are the interpreter's.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recnet.learning.cells import cells_of, plain, shape_of
from recnet.learning.regressors import REDUCTIONS, Regressors
from recnet.learning.sample import Array
from recnet.reference.distributions import FAMILIES as DENSITIES
from recnet.reference.distributions.composite import Declared, ZeroInflated
from recnet.reference.distributions.density import Density
from recnet.reference.functions import FUNCTIONS, Options
from recnet.reference.operations import apply
from recnet.reference.tape import Value
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import value_numbers
from recnet_dsl.network.families import FAMILIES, Meaning, Range
from recnet_dsl.network.network import Network

Domain = Literal["real", "positive", "probability"]
Indices = NDArray[np.intp]

_INSIDE: dict[Range, Callable[[Array], NDArray[np.bool_]]] = {
    "real": np.isfinite,
    "positive": lambda x: (x > 0) & (x < np.inf),
    "nonnegative": lambda x: (x >= 0) & (x < np.inf),
    "probability": lambda x: (x >= 0) & (x <= 1),
    "count": lambda x: (x >= 0) & (x % 1 == 0),
    "at least 1": lambda x: x >= 1,
}
_DOMAINS: dict[str, Domain] = {
    **dict.fromkeys(("positive", "nonnegative", "exp", "softplus", "sqrt"), "positive"),
    **dict.fromkeys(("probability", "simplex", "sigmoid"), "probability"),
}
"""The domain that an argument's range, a parameter's kind or a function implies."""
_TESTS: dict[str, Callable[..., Any]] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
}


class Opaque(Exception):
    """A density mixes the entries of its value, or of its arguments, in a way that is not followed here."""


@dataclass(slots=True)
class Unknown:
    """A learned expression, in each of the places where it is written."""

    exprs: list[e.Expr]
    shape: tuple[int, ...]
    domain: Domain
    meaning: Meaning | None
    """Its meaning as an argument of a built-in distribution, or as a probe has found it."""
    idle: bool = False
    """Whether it adds the same to the log density of every value, as the weights of equal components do."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Groups of rows of the sample. Each group is of one entry of the output."""

    rows: Indices
    entries: Indices
    values: Array
    weights: Array
    """The weights of a group's rows sum to 1, or are all 0."""


class LogDensity:
    """The log density that `law` gives to an output of the shape `shape`, entry by entry.

    Its expressions are computed on four axes: trials, groups, the rows of a group, and the entries of a
    vector that is not of the output's shape, such as the components of a mixture.
    """

    def __init__(
        self,
        law: e.Distribution,
        shape: tuple[int, ...],
        network: Network,
        known: Regressors,
        sizes: Mapping[str, int],
    ) -> None:
        self._law, self._shape, self._network, self._known, self._sizes = law, shape, network, known, sizes
        self._pushed: dict[tuple[e.Expr, e.Expr, int], e.Expr] = {}
        self._opened: set[e.Expr] = set()
        self.unknowns = self._find_unknowns()

    def __call__(self, batch: Batch, unknowns: Sequence[Array]) -> Array:
        """The log density of each row in each trial; minus infinity where it has none."""
        found: dict[e.Expr, Array] = {}
        for unknown, value in zip(self.unknowns, unknowns, strict=True):
            found |= dict.fromkeys(unknown.exprs, value[..., None] + np.zeros(self._width(unknown.shape)))

        def value_of(expr: e.Expr) -> Array:
            if (expr := self._plain(expr)) not in found:
                found[expr] = self._value(expr, batch, value_of)
            return found[expr]

        try:
            logs = self._log_density(self._law, batch.values[None, ..., None], value_of)
        except RecursionError:
            raise Opaque from None
        if logs.shape[-1] > 1:
            raise Opaque
        return np.where(np.isfinite(logs), logs, -np.inf)[..., 0] + np.zeros(batch.values.shape)

    def _find_unknowns(self) -> list[Unknown]:
        """Open what reads the value, and then each unknown that shares a learned part with another."""
        for expr in e.walk(self._law):
            own = isinstance(expr, e.Observed | e.Distribution)
            if own or any(operand in self._opened for operand in expr.operands()):
                self._opened.add(expr)
        while True:
            parts = {expr: self._parts(expr) for expr in self._frontier()}
            numbers, alike = value_numbers(*chain(*parts.values())), dict[int, list[e.Expr]]()
            for expr in parts:
                alike.setdefault(numbers[expr], []).append(expr)
            shared = Counter(
                n for first, *_ in alike.values() for n in {numbers[part] for part in parts[first]}
            )
            tangled = [
                exprs
                for exprs in alike.values()
                if self._is_power(exprs[0]) or any(shared[numbers[part]] > 1 for part in parts[exprs[0]][1:])
            ]
            if not tangled:
                return [self._unknown(exprs) for exprs in alike.values()]
            self._opened.update(max(tangled, key=lambda exprs: len(parts[exprs[0]])))

    def _parts(self, root: e.Expr) -> list[e.Expr]:
        """List an expression, and then all the learned ones that it is an elementwise function of."""
        found, stack = dict[e.Expr, None](), [root]
        while stack:
            if (expr := self._plain(stack.pop())) not in found and expr in self._known.learned:
                found[expr], definition = None, self._definition(expr)
                stack += [definition] if definition else expr.args if isinstance(expr, e.Apply) else []
        return list(found)

    def _plain(self, expr: e.Expr) -> e.Expr:
        """Apply `plain`, and take an index inside a learned operation: `(m / s)[S]` becomes `m[S] / s[S]`."""
        if not isinstance(expr := plain(expr), e.Index) or expr not in self._known.learned:
            return expr
        array = self._plain(expr.array)
        while definition := self._definition(array):
            array = self._plain(definition)
        if not isinstance(array, e.Apply) or expr.nil == "zeros":
            return expr
        if (key := (array, expr.index, expr.origin)) not in self._pushed:
            parts = map(plain, array.args)
            args = tuple(replace(expr, array=part) if shape_of(part, self._sizes) else part for part in parts)
            self._pushed[key] = replace(array, args=args, type=expr.type)
            self._known.visit(self._pushed[key])
        return self._pushed[key]

    def _is_power(self, expr: e.Expr) -> bool:
        """Whether it is a constant power of a positive parameter, as `s**2` and `1 / s` are."""
        if not (isinstance(expr, e.Apply) and expr.op in ("pow", "div", "sqrt")):
            return False
        first, *others = (part for part in map(self._plain, expr.args) if not isinstance(part, e.Constant))
        parameter = cells_of(first, self._sizes) is not None and self._domain(first) == "positive"
        return not others and (parameter or self._is_power(first))

    def _domain(self, expr: e.Expr) -> Domain | None:
        """Where an expression's values lie, if its form tells that."""
        while definition := self._definition(expr := plain(expr)):
            expr = definition
        if cells := cells_of(expr, self._sizes):
            return _DOMAINS.get(self._network.parameters[cells.name].kind)
        return _DOMAINS.get(getattr(expr, "op", ""))

    def _frontier(self) -> list[e.Expr]:
        """The learned expressions that those which are opened read."""
        found, stack, seen = [], list[e.Expr]([self._law]), set()
        while stack:
            if (expr := self._plain(stack.pop())) in seen or expr not in self._known.learned:
                continue
            seen.add(expr)
            if expr not in self._opened:
                found.append(expr)
            else:
                stack += [definition] if (definition := self._definition(expr)) else expr.operands()[::-1]
        return found

    def _definition(self, expr: e.Expr) -> e.Expr | None:
        """The equation of a state that is read at its own node, and is not recursive."""
        if not isinstance(expr, e.Read) or expr.shift.steps:
            return None
        variable, components = self._network.variables[expr.variable], self._network.components
        flat = any(variable.name in c.states and c.direction == "flat" and not c.rounds for c in components)
        computed = variable.role == "state" and not (variable.random or variable.hidden)
        return self._network.equations[variable.name].value if flat and computed else None

    def _unknown(self, exprs: list[e.Expr]) -> Unknown:
        shape, own = shape_of(exprs[0], self._sizes), self._domain(exprs[0])
        for law in (law for law in e.walk(self._law) if isinstance(law, e.Distribution)):
            if law.family == "ZeroInflated" and self._plain(law.args[0]) in exprs:
                return Unknown(exprs, shape, "probability", "probability")
            arguments = FAMILIES[law.family].arguments if law.family in FAMILIES else ()
            for argument, given in zip(arguments, law.args, strict=False):
                if self._plain(given) in exprs:
                    logits = law.logits and given is law.args[-1]
                    domain = (None if logits else _DOMAINS.get(argument.range)) or own
                    return Unknown(exprs, shape, domain or "real", argument.meaning)
        return Unknown(exprs, shape, own or "real", None)

    def _log_density(self, law: e.Expr, values: Array, value_of: Callable[[e.Expr], Array]) -> Array:
        valid: list[NDArray[np.bool_]] = []

        def checked(expr: e.Expr, allowed: Range) -> Value:
            valid.append(_INSIDE[allowed](value := value_of(expr)))
            return Value(np.where(valid[-1], value, 1))

        def density(law: e.Expr) -> Density:
            while isinstance(law := plain(law), e.If):
                law = law.otherwise
            assert isinstance(law, e.Distribution)
            if law.density is not None:
                logs = Value(value_of(law.density))
                return Declared(law.name, lambda _: logs, discrete=not (values % 1).any())
            if law.family == "ZeroInflated":
                return ZeroInflated(checked(law.args[0], "probability"), density(law.args[1]))
            if not (family := FAMILIES[law.family]).entrywise:
                raise Opaque
            ranges = [argument.range for argument in family.arguments]
            args = map(checked, law.args, [*ranges[:-1], "real"] if law.logits else ranges)
            built = DENSITIES[law.family](*args, **({"logits": True} if law.logits else {}))
            assert isinstance(built, Density)
            return built

        logs = density(law).log_densities(Value(values)).array
        for inside in valid:
            logs = np.where(inside, logs, -np.inf)
        return logs

    def _value(self, expr: e.Expr, batch: Batch, value_of: Callable[[e.Expr], Array]) -> Array:
        """Compute an expression that is no unknown. What the sample does not tell is NaN."""
        if expr in self._opened and (definition := self._definition(expr)):
            return value_of(definition)
        if isinstance(expr, e.Observed):
            return batch.values[None, ..., None]
        if isinstance(expr, e.LogDensity):
            return self._log_density(expr.distribution, value_of(expr.value), value_of)
        if expr not in self._opened and not isinstance(expr, e.Apply | e.If):
            return self._data(expr, batch)
        parts = [value_of(operand) for operand in expr.operands()]
        match expr:
            case e.If():  # Where the branch is not known, both are fitted.
                condition, then, otherwise = parts
                chosen = np.where(condition, then, otherwise)
                return np.where(np.isnan(condition), (then + otherwise) / 2, chosen)
            case e.Apply(op) if op in _TESTS:
                return np.where(np.isnan(sum(parts)), np.nan, _TESTS[op](*parts))
            case e.Apply(op):
                return apply(op, *parts).array
            case e.Concat() if not self._shape and all(part.shape[-1] == 1 for part in parts):
                return np.concatenate(np.broadcast_arrays(*parts), axis=-1)
            case e.Call("broadcast"):
                return parts[0]
            case e.Call(function) if function in REDUCTIONS:
                reduced = FUNCTIONS[function](Options(-1, ()), Value(parts[0]))
                assert isinstance(reduced, Value)
                return reduced.array[..., None]
        raise Opaque

    def _data(self, expr: e.Expr, batch: Batch) -> Array:
        if (rows := self._known.values.get(expr)) is None:
            return np.full((1, 1, 1, 1), np.nan)
        width, flat = self._width(rows.shape[1:]), rows.reshape(len(rows), -1)
        taken = np.nan_to_num(flat[batch.rows] if len(flat) > 1 else flat[None])
        if width < flat.shape[1]:
            taken = np.take_along_axis(taken, batch.entries[:, None, None], axis=2)
        return taken[None]

    def _width(self, shape: tuple[int, ...]) -> int:
        """The length of the last axis for an expression of this shape."""
        if shape in ((), self._shape):
            return 1
        if len(shape) > 1:
            raise Opaque
        return shape[0]
