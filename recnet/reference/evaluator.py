"""The value of an expression at a node.

A Real is a `Value`, an Integer or a Boolean is Python's own, a Categorical is its code or `NIL`, and a Random
is one of `recnet.reference.distributions`. A bag is a list with a `Slot` for each member, or `NIL` if it is
absent. This recurses on expressions; other nodes are only looked up.
"""

import operator
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.skeleton import Skeleton, Slots
from recnet.errors import DataError
from recnet.reference import distributions, functions
from recnet.reference import operations as ops
from recnet.reference.distributions import categorical
from recnet.reference.distributions.composite import Declared
from recnet.reference.parameters import Parameters
from recnet.reference.tape import Array, Value
from recnet.reference.undefined import Undefined
from recnet_dsl.network import expressions as e
from recnet_dsl.network.expressions import NIL
from recnet_dsl.network.shifts import Link
from recnet_dsl.types import Boolean, Categorical, Integer, OpenLabel, Random, Real, Type, resolve

_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Structure(Protocol):
    """The structure that an expression is evaluated on."""

    @property
    def skeleton(self) -> Skeleton:
        """The structure's links and structural facts."""

    def read(self, expr: e.Read | e.LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
        """The value that `expr` reads from `node`, and whether that is the frontier or an absence."""

    def observed(self, output: str, node: int | None) -> Any:
        """The data's value of an output at `node`, with zeros for its absent entries."""

    def situation(self) -> Hashable:
        """What tells this structure, and the present values of its hidden variables, from all others."""


class Round(NamedTuple):
    """One evaluation of the equations of a cycle with rounds."""

    cycle: str
    """The name of the cycle's first state."""
    number: int | None
    """The fact `round`, which also picks the dropout masks. It is None under `until stable`."""
    kind: Literal["step", "last", "search"] = "step"
    """The `last` computes only the plain states. A `search` is one on the way to a fixed point."""


class Evaluator:
    """An evaluator computes an expression once per node and per choice of the links that it mentions.

    Dropout draws its masks from `noise`, and is off without it. A prior has no `place`. The `uncertain`
    expressions read a hidden variable, and keep their values only until `forget`.
    """

    def __init__(
        self,
        parameters: Parameters,
        links: Mapping[e.Expr, tuple[Link, ...]],
        error: Callable[[str, e.Expr, int | None], DataError],
        place: Structure | None = None,
        noise: np.random.Generator | None = None,
        uncertain: Container[e.Expr] = (),
    ) -> None:
        self._parameters, self._links, self._error = parameters, links, error
        self._structure, self._noise, self._uncertain = place, noise, uncertain
        self._known: dict[object, Any] = {}
        self._assumed: dict[object, Any] = {}
        self._masks: dict[object, NDArray[np.bool_]] = {}
        self._round: Round | None = None
        self._member: int | None = None
        """The value of a categorical output at which its declared density is being evaluated."""

    def value(self, expr: e.Expr, node: int | None, slots: Slots) -> Any:
        """`expr` at `node`, with the variables of the reductions around it standing for `slots`."""
        key = (expr, node, self._member, *[slots[link] for link in self._links[expr]])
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
            with self.blaming(switch, node):
                weights = categorical.switch_weights(each)
            known[key] = ops.apply("div", weights, ops.total(weights))
        shares: Value = known[key]
        return shares

    def component(self, switch: e.Switch, node: int | None, slots: Slots) -> categorical.Categorical:
        """The distribution that `switch` has once its link is chosen."""
        with self.blaming(switch, node):
            return categorical.Categorical(self.value(switch.probs, node, slots))

    def branch(self, expr: e.Expr, node: int | None) -> tuple[e.Expr, bool]:
        """The branch that `expr` takes at `node`, and whether a hidden variable had a say in that."""
        uncertain = False
        while isinstance(expr := _unnamed(expr), e.If):
            uncertain |= expr.condition in self._uncertain
            expr = expr.then if self.value(expr.condition, node, {}) else expr.otherwise
        return expr, uncertain

    def check_observation(self, law: e.Expr, node: int | None, x: Array, present: NDArray[np.bool_]) -> None:
        """Refuse data outside the support of `law`, unless a hidden variable has a say in that support."""
        law, uncertain = self.branch(law, node)
        assert isinstance(law, e.Distribution)
        if uncertain or law.density:
            return
        if law.family == "ZeroInflated":
            self.check_observation(law.args[1], node, x, present & (x != 0))
            return
        with self.blaming(law, node):
            self.value(law, node, {}).check_observation(
                x, present, certain=law.args[0] not in self._uncertain
            )

    def forget(self) -> None:
        """Drop what depended on the values of hidden variables."""
        self._assumed = {}

    @contextmanager
    def within(self, round: Round) -> Iterator[None]:
        """Compute everything afresh inside this context, and keep nothing of it."""
        outside = self._known, self._assumed, self._round
        self._known, self._assumed, self._round = {}, {}, round
        try:
            yield
        finally:
            self._known, self._assumed, self._round = outside

    @contextmanager
    def blaming(self, expr: e.Expr, node: int | None) -> Iterator[None]:
        """Turn `Undefined` into the error that names the structure, `node` and the line of `expr`."""
        try:
            yield
        except Undefined as reason:
            raise self._error(str(reason), expr, node) from None

    def _compute(self, expr: e.Expr, node: int | None, slots: Slots) -> Any:
        def value(operand: e.Expr) -> Any:
            return self.value(operand, node, slots)

        def each(link: Link, operand: e.Expr) -> list[Any]:
            if isinstance(expr, e.Reduce) and expr.bag is not None:
                choices = [] if (bag := value(expr.bag)) == NIL else bag
            else:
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
            case e.Member():
                return slots[expr.link].member
            case e.Fact(name="round"):
                assert self._round and self._round.number is not None, "only a numbered round has this fact"
                return self._round.number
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
            case e.Apply(op="stop_gradient"):
                return self._stopped(value(expr.args[0]), expr, node, slots)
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
            case e.Call():
                return self._call(expr, [value(arg) for arg in expr.args])
            case e.Index():
                return self._index(expr, value(expr.array), value(expr.index))
            case e.Slice():
                return ops.part(value(expr.vector), slice(expr.start, expr.stop))
            case e.Concat():
                return ops.concat([value(part) for part in expr.parts], self._parameters.shape(expr.type))
            case e.OneHot():
                return Value(np.arange(resolve(expr.size, self._parameters.sizes)) == value(expr.value))
            case e.Dropout():
                return self._dropout(value(expr.value), expr, node, slots)
            case e.Reduce(score=e.Expr() as score) if scores := each(expr.link, score):
                return functions.attend(scores, each(expr.link, expr.body))
            case e.Reduce():
                return self._reduce(expr, each(expr.link, expr.body))
            case e.Match():
                subjects = [value(subject) for subject in expr.subjects]
                for patterns, result in zip(expr.patterns, expr.results, strict=True):
                    if all(map(self._fits, patterns, subjects, expr.labels)):
                        return value(result)
                raise Undefined("no rule of this `match` fits a value that is nil here")
            case e.Distribution(density=e.Expr() as density, type=Random(over)):
                evaluate = partial(self._declared_density, density, node, slots)
                return Declared(expr.name, evaluate, discrete=isinstance(over, Integer))
            case e.Distribution(type=Random(over)):
                args, coded = [value(arg) for arg in expr.args], isinstance(over, Categorical)
                return distributions.build(expr.family, args, logits=expr.logits, categorical=coded)
            case e.Switch():
                return categorical.switch(each(expr.link, expr.weight), each(expr.link, expr.probs))
            case e.Observed():
                return self._place.observed(expr.variable, node) if self._member is None else self._member
            case e.LogDensity():
                terms = _log_densities(value(expr.distribution), value(expr.value))
                return terms if self._parameters.shape(expr.type) else ops.total(terms)
        raise AssertionError(f"unknown expression {type(expr).__name__}")

    @property
    def _place(self) -> Structure:
        assert self._structure is not None, "a prior reads only parameters and constants"
        return self._structure

    def _call(self, expr: e.Call, args: list[Value]) -> Value | int:
        parameters = self._parameters
        options = functions.Options(expr.axis, parameters.shape(expr.type))
        result = functions.FUNCTIONS[expr.function](options, *args)
        if isinstance(result, int):
            parameters.narrowest_lead = min(parameters.narrowest_lead, functions.lead(args[0].array, result))
        return result

    def _declared_density(self, density: e.Expr, node: int | None, slots: Slots, member: int | None) -> Value:
        outer = self._member
        self._member = outer if member is None else member
        try:
            terms: Value = self.value(density, node, slots)
            return terms
        finally:
            self._member = outer

    def _stopped(self, value: Value, expr: e.Expr, node: int | None, slots: Slots) -> Value:
        held = self._parameters.held
        if held is None:
            return Value(value.array)
        situation = None if self._structure is None else self._structure.situation()
        round, search = self._round, self._round is not None and self._round.kind == "search"
        # The search for a fixed point reads what is held at that point, and holds nothing of its own.
        when = round and (round.cycle if round.number is None else round)
        key = (situation, when, expr, node, self._member, *[slots[link] for link in self._links[expr]])
        return Value(held.get(key, value.array) if search else held.setdefault(key, value.array))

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
        key = (expr, self._round and self._round.number, node, *[slots[link] for link in self._links[expr]])
        if key not in self._masks:
            self._masks[key] = self._noise.random(value.array.shape) >= expr.rate
        return ops.apply("mul", value, self._masks[key] / (1 - expr.rate))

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
        elif isinstance(expr, e.LinkRead | e.LinkPosition | e.Member):
            found.append(expr.link)
        elif isinstance(expr, e.Reduce | e.Switch):
            found = [link for link in found if link != expr.link]
        links[expr] = tuple(dict.fromkeys(found))
    return links


def _log_densities(law: Any, value: Any) -> Value:
    """The terms of `log_density`."""
    if isinstance(law, categorical.Categorical):
        if value == NIL:
            raise Undefined("this value is nil, which has no probability")
        return ops.part(law.log_probabilities(), value)
    terms: Value = law.log_densities(value if isinstance(value, Value) else Value(value))
    return terms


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
