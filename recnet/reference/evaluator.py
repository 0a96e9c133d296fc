"""The value of an expression at a node.

A Real is a `Value`, an Integer or a Boolean is Python's own, a Categorical is its code or `NIL`, and a Random
is one of `recnet.reference.distributions`. This recurses on expressions; other nodes are only looked up.
"""

import operator
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any, Protocol

import numpy as np

from recnet.encoding.skeleton import Skeleton, Slots
from recnet.errors import DataError
from recnet.reference import distributions
from recnet.reference import operations as ops
from recnet.reference.distributions import Undefined
from recnet.reference.parameters import Parameters
from recnet.reference.tape import Value
from recnet_dsl.network import expressions as e
from recnet_dsl.network.expressions import NIL
from recnet_dsl.network.shifts import Link
from recnet_dsl.network.types import Boolean, Categorical, Integer, OpenLabel, Random, Real, Type, resolve

_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Place(Protocol):
    """The structure that an expression is evaluated on."""

    @property
    def skeleton(self) -> Skeleton:
        """Its links and facts."""

    def read(self, expr: e.Read | e.LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
        """The value that `expr` reads from `node`, and whether that is the frontier or an absence."""


class Evaluator:
    """Evaluates each expression at most once per node and per choice of the links that it mentions.

    Dropout draws its masks from `noise`, and is off without it. A prior has no `place`. The `uncertain`
    expressions read a hidden variable, and keep their values only until `forget`.
    """

    def __init__(
        self,
        parameters: Parameters,
        links: Mapping[e.Expr, tuple[Link, ...]],
        error: Callable[[str, e.Expr, int | None], DataError],
        place: Place | None = None,
        noise: np.random.Generator | None = None,
        uncertain: Container[e.Expr] = (),
    ) -> None:
        self._parameters, self._links, self._error = parameters, links, error
        self._structure, self._noise, self._uncertain = place, noise, uncertain
        self._known: dict[object, Any] = {}
        self._assumed: dict[object, Any] = {}

    def value(self, expr: e.Expr, node: int | None, slots: Slots) -> Any:
        """`expr` at `node`, with the variables of the reductions around it standing for `slots`."""
        key = (expr, node, *[slots[link] for link in self._links[expr]])
        known = self._assumed if expr in self._uncertain else self._known
        if key not in known:
            try:
                known[key] = self._compute(expr, node, slots)
            except Undefined as reason:
                raise self._error(str(reason), expr, node) from None
        return known[key]

    def shares(self, switch: e.Switch, node: int | None) -> Value:
        """The probability of each choice of `switch`."""
        known = self._assumed if switch.weight in self._uncertain else self._known
        if (key := ("shares", switch, node)) not in known:
            slots = self._place.skeleton.slots(switch.link, node)
            each = [self.value(switch.weight, node, {switch.link: slot}) for slot in slots]
            with self._blaming(switch, node):
                weights = distributions.switch_weights(each)
            known[key] = ops.apply("div", weights, ops.total(weights))
        shares: Value = known[key]
        return shares

    def component(self, switch: e.Switch, node: int | None, slots: Slots) -> distributions.Categorical:
        """The distribution that `switch` has once its link is chosen."""
        with self._blaming(switch, node):
            return distributions.Categorical(self.value(switch.probs, node, slots))

    def forget(self) -> None:
        """Drop what depended on the values of hidden variables."""
        self._assumed = {}

    @contextmanager
    def _blaming(self, expr: e.Expr, node: int | None) -> Iterator[None]:
        try:
            yield
        except Undefined as reason:
            raise self._error(str(reason), expr, node) from None

    def _compute(self, expr: e.Expr, node: int | None, slots: Slots) -> Any:
        def value(operand: e.Expr) -> Any:
            return self.value(operand, node, slots)

        def each(link: Link, operand: e.Expr) -> list[Any]:
            choices = self._place.skeleton.slots(link, node)
            return [self.value(operand, node, {**slots, link: slot}) for slot in choices]

        match expr:
            case e.Constant():
                return Value(expr.value) if isinstance(expr.type, Real) else int(expr.value)
            case e.Label():
                return expr.label.code(self._parameters.sizes)
            case e.Param():
                return self._parameters.values[expr.name]
            case e.Read() | e.LinkRead():
                return self._place.read(expr, node, slots)[0]
            case e.Fact():
                return self._place.skeleton.fact(expr.name, node)
            case e.LinkPosition():
                return slots[expr.link].position
            case e.Named():
                return value(expr.value)
            case e.If():
                return value(expr.then if value(expr.condition) else expr.otherwise)
            case e.Apply(op="and"):
                return value(expr.args[0]) and value(expr.args[1])
            case e.Apply(op="or"):
                return value(expr.args[0]) or value(expr.args[1])
            case e.Apply():
                return _apply(expr.op, [value(arg) for arg in expr.args])
            case e.Convert():
                return self._convert(value(expr.value), expr.value.type, expr.type)
            case e.IsNil() if isinstance(expr.value.type, Categorical):
                return value(expr.value) == NIL
            case e.IsNil():
                read = _unnamed(expr.value)
                assert isinstance(read, e.Read | e.LinkRead)
                return self._place.read(read, node, slots)[1]
            case e.Contract():
                return ops.contract(value(expr.left), value(expr.right))
            case e.Call("sqdist", (rows, point)):
                difference = ops.apply("sub", value(rows), value(point))
                return ops.total(ops.apply("mul", difference, difference), -1)
            case e.Index():
                return self._index(expr, value(expr.array), value(expr.index))
            case e.Slice():
                return ops.part(value(expr.vector), slice(expr.start, expr.stop))
            case e.Concat():
                return ops.concat([value(part) for part in expr.parts], self._parameters.shape(expr.type))
            case e.Call("softmax", (array,)):
                return ops.softmax(value(array))
            case e.Call("sum", (array,)):
                return ops.total(value(array))
            case e.Call("min" | "max" as function, (array,)):
                return ops.extreme(function, value(array))
            case e.OneHot():
                return Value(np.arange(resolve(expr.size, self._parameters.sizes)) == value(expr.value))
            case e.Dropout():
                return self._dropout(value(expr.value), expr, node, slots)
            case e.Reduce():
                return self._reduce(expr, each(expr.link, expr.body))
            case e.Match():
                subjects = [value(subject) for subject in expr.subjects]
                for patterns, result in zip(expr.patterns, expr.results, strict=True):
                    if all(map(self._fits, patterns, subjects, expr.labels)):
                        return value(result)
                raise Undefined("no rule of this `match` fits a value that is nil here")
            case e.Distribution():
                categorical = isinstance(expr.type, Random) and isinstance(expr.type.over, Categorical)
                args = [value(arg) for arg in expr.args]
                return distributions.build(expr.family, args, logits=expr.logits, categorical=categorical)
            case e.Switch():
                return distributions.switch(each(expr.link, expr.weight), each(expr.link, expr.probs))
        raise AssertionError(f"unknown expression {type(expr).__name__}")

    @property
    def _place(self) -> Place:
        assert self._structure is not None, "a prior reads only parameters and constants"
        return self._structure

    def _fits(self, pattern: int | None, code: int, labels: tuple[OpenLabel, ...]) -> bool:
        if pattern is None or pattern == NIL or not labels:
            return pattern in (None, code)
        return code == labels[pattern].code(self._parameters.sizes)

    def _convert(self, value: Any, source: Type, target: Type) -> Any:
        match target:
            case Real():
                real = value if isinstance(source, Real) else Value(value)
                return ops.broadcast(real, self._parameters.shape(target))
            case Integer():
                return 0 if isinstance(source, Categorical) and value == NIL else int(value)
            case Boolean():
                return value != 0
            case Categorical() if isinstance(source, Integer):
                size = resolve(target.size, self._parameters.sizes)
                if not 0 <= value < size:
                    raise Undefined(f"{value} is no value of a categorical that runs from 0 to {size - 1}")
                return value
        raise AssertionError(f"no conversion from {source} to {target}")

    def _index(self, expr: e.Index, array: Value, index: int) -> Value:
        size = len(array.array)
        if not isinstance(expr.index.type, Categorical):
            row = index - expr.origin
            if not 0 <= row < size:
                last = size - 1 + expr.origin
                raise Undefined(f"the index {index} is off its axis, which runs from {expr.origin} to {last}")
        elif index != NIL:
            row = index
        elif expr.nil == "last":
            row = size - 1
        elif expr.nil == "zeros":
            return Value(np.zeros(array.array.shape[1:]))
        else:
            raise Undefined("this index is nil, and its axis has no `?` entry for that")
        return ops.part(array, row)

    def _dropout(self, value: Value, expr: e.Dropout, node: int | None, slots: Slots) -> Value:
        if self._noise is None:
            return value
        # One mask serves every assignment of the hidden variables.
        key = ("mask", expr, node, *[slots[link] for link in self._links[expr]])
        if key not in self._known:
            self._known[key] = self._noise.random(value.array.shape) >= expr.rate
        return ops.apply("mul", value, self._known[key] / (1 - expr.rate))

    def _reduce(self, expr: e.Reduce, terms: list[Any]) -> Any:
        neutral = int(expr.op == "prod")
        if not terms:
            real = isinstance(expr.type, Real)
            return Value(np.full(self._parameters.shape(expr.type), neutral)) if real else neutral
        if expr.op == "max":
            return ops.extreme("max", ops.stack(terms), 0) if isinstance(expr.type, Real) else max(terms)
        result = reduce(lambda a, b: _apply("mul" if expr.op == "prod" else "add", [a, b]), terms)
        return ops.apply("div", result, len(terms)) if expr.op == "mean" else result


def mentioned_links(*roots: e.Expr) -> dict[e.Expr, tuple[Link, ...]]:
    """For each expression under `roots`, the links that it mentions and that no reduction inside it binds."""
    links: dict[e.Expr, tuple[Link, ...]] = {}
    for expr in e.walk(*roots):
        found = [link for operand in expr.operands() for link in links[operand]]
        if isinstance(expr, e.Read):
            found += [step.position for step in expr.shift.steps if isinstance(step.position, Link)]
        elif isinstance(expr, e.LinkRead | e.LinkPosition):
            found.append(expr.link)
        elif isinstance(expr, e.Reduce | e.Switch):
            found = [link for link in found if link != expr.link]
        links[expr] = tuple(dict.fromkeys(found))
    return links


def _apply(op: str, args: list[Any]) -> Any:
    if op == "not":
        return not args[0]
    if op in _COMPARISONS:
        return getattr(operator, op)(*[float(x.array) if isinstance(x, Value) else x for x in args])
    if isinstance(args[0], Value):
        return ops.apply(op, *args)
    if op in ("min", "max"):
        return min(args) if op == "min" else max(args)
    if op in ("floordiv", "mod") and args[1] == 0:
        raise Undefined("an integer is divided by zero")
    result = getattr(operator, op)(*args)
    if not -(2**63) <= result < 2**63:
        raise Undefined("an integer does not fit in 64 bits")
    return result


def _unnamed(expr: e.Expr) -> e.Expr:
    while isinstance(expr, e.Named):
        expr = expr.value
    return expr
