"""Expressions are lowered here: a real array to a `Value`, and anything else to an index expression."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from inspect import getfullargspec
from typing import Any

from recnet.compiler.ir.indices import NIL, bounds, calc, exists, own_ref, part_of
from recnet.compiler.ir.reals import ZERO, from_index, op
from recnet.compiler.ir.terms import (
    STRUCTURES,
    Calc,
    Entry,
    EntryNumber,
    IndexExpr,
    LoopIndex,
    Mask,
    MemRef,
    Truth,
    weight,
)
from recnet.compiler.lowering.analysis import Analysis, Level
from recnet.compiler.lowering.attention import attend
from recnet.compiler.lowering.bags import Members
from recnet.compiler.lowering.control import Reductions, always, choose, spread
from recnet.compiler.lowering.ends import end_number
from recnet.compiler.lowering.invariants import Invariants
from recnet.compiler.lowering.levels import OfInputs, OfParameters
from recnet.compiler.lowering.like_outputs import PerMember, rolled
from recnet.compiler.lowering.matching import NO_RULE, decision_tables, place_among
from recnet.compiler.lowering.reads import Reads, bounds_of, number
from recnet.compiler.lowering.slots import ID, STRUCTURE_ID, Slots, structure_of
from recnet.compiler.sharing import why_not_shared
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.axes import argmax
from recnet.compiler.tensors.context import Binding, Context, Value, has_products
from recnet.compiler.tensors.contraction import contract, contract_parts
from recnet.compiler.tensors.primitives import FUNCTIONS
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.network.shifts import Shift
from recnet_dsl.types import Boolean, Categorical, Integer, Random, Real, Shape

_LONGEST_INDEX = 8
_SHORTEST_PART = 32
_OVERFLOW = "an integer is too large for 64 bits"


RULES: dict[type[e.Expr], Callable[["Lowering", Any, Context], Value | IndexExpr]] = {}
"""The modules that know distributions and observations add the lowerings of their expressions here."""


def shape_of(expr: e.Expr) -> Shape:
    assert isinstance(expr.type, Real)
    return expr.type.shape


def _shift_of(read: e.Read | e.LinkRead) -> Shift:
    return read.shift if isinstance(read, e.Read) else Shift((read.link.step,) * read.far)


def _long_parts(matrix: e.Expr, vector: e.Expr) -> tuple[e.Expr, ...]:
    """The parts of `vector`, if it concatenates long vectors and `matrix` is a parameter; else none."""
    table, joined = unnamed(matrix), unnamed(vector)
    while isinstance(table, e.Index):
        table = unnamed(table.array)
    parts = joined.parts if isinstance(table, e.Param) and isinstance(joined, e.Concat) else ()
    lengths = [(shape_of(part) or (1,))[0] for part in parts]
    return parts if all(isinstance(length, int) and length >= _SHORTEST_PART for length in lengths) else ()


class Lowering:
    """This class lowers the expressions of one network, in any context."""

    def __init__(self, network: Network, roots: Iterable[e.Expr]) -> None:
        self.network = network
        self.slots = Slots(network)
        self.reads = Reads(network, self.slots, may_share=not why_not_shared(network))
        self.analysis = Analysis(roots, network.variables, network.signature.conditional)
        members = Members(self.slots, self.reads, network.variables, self.analysis.bags)
        self.reductions = Reductions(self.slots, self.reads, network.signature.structures.outdegree, members)
        self.of_parameters = OfParameters(self.slots)
        self.of_inputs = OfInputs(self.slots, self.analysis)
        self.invariants = Invariants(self.slots, self.analysis, self.reductions)
        self.outside: Lowering | None = None
        """Within a loop of rounds, the lowering of what comes before the loop."""

    def reading(self, reads: Reads) -> "Lowering":
        """A copy of this lowering that finds the states through `reads`."""
        other = copy(self)
        other.reads = reads
        return other

    def rolled(self) -> "Lowering":
        """A copy of this lowering for the network in which each group of like outputs is one output."""
        other = copy(self)
        other.network, groups = rolled(self.network)
        for group in groups:
            self.slots.add_group(group)
            template = other.network.equations[group.name].value
            self.analysis.add(template, varying=dict.fromkeys(group.varying, group.link))
        return other

    def for_each_like(self, variable: Variable, context: Context) -> Context:
        """The context in which to lower an output: inside the loop over its members, if it is a group."""
        if not (group := self.slots.groups.get(variable.name)):
            return context
        return context.under(group.axis).binding(group.link, Binding(LoopIndex(group.axis), NIL, NIL))

    def real(self, expr: e.Expr, context: Context) -> Value:
        value = self.lower(expr, context)
        assert isinstance(value, Value)
        return value

    def shape(self, expr: e.Expr) -> tuple[IndexExpr, ...]:
        return tuple(map(self.slots.size, expr.type.shape)) if isinstance(expr.type, Real) else ()

    def tensor(self, expr: e.Expr, context: Context) -> Tensor:
        return Tensor(context, self.real(expr, context), self.shape(expr))

    def integer(self, expr: e.Expr, context: Context) -> IndexExpr:
        value = self.lower(expr, context)
        assert not isinstance(value, Value)
        return value

    def lower(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        if self.analysis.is_fixed(expr, Level.PARAMETERS) and self.of_parameters.serves(context):
            return self.of_parameters.value(expr, context, self._compute)
        known: Context | None = context
        while known and self._means_the_same(expr, known, context):
            if expr in known.lowered:
                return known.lowered[expr]
            known = known.outer
        # What does not mention a reduction's link is computed outside it.
        while (outer := context.outer) and outer.outermost is context.outermost:
            if not self._means_the_same(expr, outer, context):
                break
            context = outer
        if expr in self.reads.kept and self.of_inputs.comes_before(context):
            context.lowered[expr] = self.reads.at_own_node(self.reads.kept[expr], context)
        elif self.of_inputs.serves(expr, context) and not self.slots.tracks_inputs:
            context.lowered[expr] = self.of_inputs.value(expr, context, self._compute)
        elif (home := self.outside) and self.invariants.precedes(expr, context, self.reads, home.reads):
            context.lowered[expr] = self.invariants.value(expr, context, home.reads, home._compute)
        elif self.invariants.serves(expr, context, self.reads):
            context.lowered[expr] = self.invariants.value(expr, context, self.reads, self._compute)
        else:
            context.lowered[expr] = self._compute(expr, context)
        return context.lowered[expr]

    def _compute(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        if isinstance(expr, e.Named):
            with context.builder.about(expr.name, expr.value.span.line):
                value = self.lower(expr.value, context)
        elif rule := RULES.get(type(expr)):
            value = rule(self, expr, context)
        else:
            value = self._real(expr, context) if isinstance(expr.type, Real) else self._integer(expr, context)
        if not isinstance(value, Value):
            return context.store_index(value) if weight(value) > _LONGEST_INDEX else value
        return context.stored(value) if self.analysis.is_shared(expr) and has_products(value.term) else value

    def _means_the_same(self, expr: e.Expr, outer: Context, inner: Context) -> bool:
        if self.analysis.hidden[expr] and outer.assignment is not inner.assignment:
            return False
        return all(outer.bindings.get(link) is inner.bindings[link] for link in self.analysis.links[expr])

    def condition(self, expr: e.If, context: Context) -> IndexExpr:
        """The condition of an `if`. What both of its branches need is lowered here, once."""
        condition = self.integer(expr.condition, context)
        if not isinstance(condition, int):
            for part in self.analysis.certain(expr):
                unknown = self.analysis.hidden[part] and not context.assignment
                if not (
                    part is expr
                    or unknown
                    or isinstance(part.type, Random)
                    or isinstance(unnamed(part), e.Param)
                ):
                    self.lower(part, context)
        return condition

    def _real(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        size, real = self.slots.size_of(expr.type), partial(self.real, context=context)
        match expr:
            case e.Constant(value):
                return number(value)
            case e.Param(name):
                assert not self.slots.params[name].sparse
                return arrays.loaded(own_ref(self.slots.params[name]))
            case PerMember(axis, numbers):
                table = arrays.loaded(self.reads.table(list(numbers), "constants"))
                return arrays.view(context, table, LoopIndex(axis), 1)
            case e.Apply(name, args):
                return context.apply(name, *map(real, args))
            case e.Convert(value) if isinstance(value.type, Real):
                return spread(context, real(value), size)
            case e.Convert(value):
                return Value(from_index(self.integer(value, context)), 1)
            case e.Contract(left, right) if size != 1 and (parts := _long_parts(left, right)):
                return contract_parts(context, real(left), [real(part) for part in parts], size)
            case e.Contract(left, right):
                return contract(context, real(left), real(right), size)
            case e.Call():
                return self._call(expr, context).value
            case e.Index():
                return self._index(expr, size, context)
            case e.Slice(vector, start, _):
                return arrays.view(context, real(vector), start, size)
            case e.Concat(parts):
                if (values := constants_in(expr)) is not None:
                    return arrays.loaded(self.reads.table(values, "constants"))
                return arrays.concatenate(context, [real(part) for part in parts], size)
            case e.OneHot(value, _):
                code = self.integer(value, context)
                return Value(ZERO if code == NIL else op("eq", EntryNumber(), from_index(code)), size)
            case e.Dropout(value, rate):
                return context.apply(
                    "mul", real(value), Value(Mask(self._mask_key(expr, context), rate, size == 1), size)
                )
            case e.Reduce("attend", link, body, e.Expr() as score):
                bodies = partial(self.tensor, score), partial(self.tensor, body)
                return attend(context, self.reductions.each(link, context), *bodies, self.shape(expr))
            case e.Reduce("sum" | "mean" | "max" | "prod" as name, link, body):
                summed = self.reductions.reduce(
                    "sum" if name == "mean" else name, link, partial(self.real, body), size, context
                )
                if name != "mean":
                    return summed
                assert isinstance(summed, Value)
                links = from_index(calc("max", self.reductions.count(link, context), 1))
                return summed if summed.term == ZERO else context.apply("div", summed, Value(links, 1))
            case e.If(_, then, otherwise):
                condition = self.condition(expr, context)
                return choose(
                    context, condition, partial(self.real, then), partial(self.real, otherwise), size
                )
        return self._read(expr, context)

    def _call(self, expr: e.Call, context: Context) -> Tensor:
        rule, shape = FUNCTIONS[expr.function], self.shape(expr)
        known = {"axis": expr.axis, "shape": shape, "context": context}
        options = {name: known[name] for name in getfullargspec(rule).kwonlyargs}
        args = [self.tensor(arg, context) for arg in expr.args]
        with context.builder.blaming(expr.span.line):
            result = rule(*args, **options)
        assert result.shape == shape, f"the two shape rules of `{expr.function}` disagree"
        return result

    def _read(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        assert isinstance(expr, e.Read | e.LinkRead)
        value: Value | IndexExpr
        if isinstance(expr, e.LinkRead):
            value = self.reads.at_link(expr, context)
        elif self.analysis.hidden[expr]:
            assert context.assignment
            value = context.assignment(expr, context)
        else:
            value = self.reads.read(expr.variable, expr.shift, context)
        self.reads.note(expr.variable, _shift_of(expr), value)
        return value

    def _mask_key(self, expr: e.Dropout, context: Context) -> IndexExpr:
        """The key of a dropout mask, from its expression, its node, its operand's links and the round."""
        place: IndexExpr = Entry(ID, context.node) if context.node != NIL else 0
        if context.scope.root is STRUCTURES:  # A structure need not have a supersource.
            own = calc("sub", NIL, Entry(STRUCTURE_ID, structure_of(context)))
            place = calc("select", exists(context.node), place, own)
        key = calc("mix", self.analysis.number[expr], place)
        for link, binding in context.bindings.items():
            if link in self.analysis.links[expr]:
                entry = binding.entry if binding.end is None else end_number(self.slots, link, context)
                # A position or a node may have no entry of its own.
                key = key if link.range in ("neighbors", "bag") else calc("mix", key, binding.position)
                key = calc("mix", key, entry)
        return key if self.reads.round is None else calc("mix", key, self.reads.round)

    def _index(self, expr: e.Index, size: IndexExpr, context: Context) -> Value:
        index, length = self.integer(expr.index, context), self.slots.size(shape_of(expr.array)[0])
        if isinstance(expr.index.type, Integer):
            reason = f"an index leaves its axis, which runs from {expr.origin}"
            reason += f" to {length + expr.origin - 1}" if isinstance(length, int) else " over an alphabet"
            index = self._within(context, calc("sub", index, expr.origin), length, reason, expr.index)
        elif expr.nil == "last":
            index = calc("select", exists(index), index, calc("sub", length, 1))
        elif expr.nil == "error":
            context.require(
                exists(index), "an index is nil, and its axis has no `?` entry", expr.index.span.line
            )
            index = calc("max", index, 0)
        guards = (index,) if expr.nil == "zeros" and isinstance(expr.index.type, Categorical) else ()
        array = unnamed(expr.array)
        if isinstance(array, e.Param) and (table := self.slots.params[array.name]).sparse:
            return arrays.loaded(part_of(MemRef(table, index, 0, size), 0, size, *guards))
        return arrays.view(context, self.real(expr.array, context), calc("mul", index, size), size, *guards)

    def _within(
        self, context: Context, value: IndexExpr, size: IndexExpr, reason: str, expr: e.Expr
    ) -> IndexExpr:
        """A value that must lie in range(size). One that does not is reported, and then reads entry 0."""
        inside = calc("and", calc("ge", value, 0), calc("lt", value, size))
        context.require(inside, reason, expr.span.line)
        return calc("select", inside, value, 0)

    def _integer(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        integer = partial(self.integer, context=context)
        match expr:
            case e.Constant(value):
                return self._arithmetic("add", int(value), 0, expr, context)
            case PerMember(axis, values):
                return self.slots.by_member(axis, list(map(int, values)))
            case e.Label(label):
                return self.slots.code(label)
            case e.Fact(name):
                return self.reads.fact(name, context)
            case e.LinkPosition(link):
                return context.bindings[link].position
            case e.Member(link):
                return self.reductions.members.value(link, context)
            case e.IsNil(value):
                return self._is_nil(unnamed(value), context)
            case e.Convert(value) if isinstance(expr.type, Categorical):
                size = self.slots.size(expr.type.size)
                reason = "an integer is outside the values of its categorical"
                return self._within(context, integer(value), size, reason, expr)
            case e.Convert(value):
                code = integer(value)
                if isinstance(expr.type, Boolean):
                    return calc("ne", code, 0)
                return calc("max", code, 0) if isinstance(value.type, Categorical) else code
            case e.Apply(name, args) if isinstance(args[0].type, Real):
                holds = context.apply(name, *(self.real(arg, context) for arg in args))
                return Truth(context.store(holds))
            case e.Apply("and" | "or" as name, (first, second)) if not self.analysis.total[second]:
                undecided = integer(first) if name == "and" else calc("not", integer(first))
                return choose(
                    context, undecided, partial(self.integer, second), always(int(name == "or")), 1, (0, 1)
                )
            case e.Apply(name, args):
                return self._operation(name, [integer(arg) for arg in args], expr, context)
            case e.Reduce("sum", link, e.Constant(1)):
                return self.reductions.count(link, context)
            case e.Reduce("sum" | "max" | "prod" as name, link, body):
                total = self.reductions.reduce(name, link, partial(self.integer, body), None, context)
                assert not isinstance(total, Value)
                context.require(calc("not", calc("overflowed", total)), _OVERFLOW, expr.span.line)
                return total
            case e.If(_, then, otherwise):
                return self._either(context, self.condition(expr, context), then, otherwise)
            case e.Call("argmax" | "argmin" as function, (vector,)):
                scores = self.tensor(vector, context)
                return argmax(scores if function == "argmax" else -scores)
            case e.Match():
                return self._match(expr, context)
        return self._read(expr, context)

    def _either(
        self, context: Context, condition: IndexExpr, then: e.Expr, otherwise: e.Expr
    ) -> Value | IndexExpr:
        if self.analysis.total[then] and self.analysis.total[otherwise] and not isinstance(condition, int):
            return calc("select", condition, self.integer(then, context), self.integer(otherwise, context))
        assert not isinstance(then.type, Real | Random)
        within = (0, 1) if isinstance(then.type, Boolean) else bounds_of(then.type, nil=True)
        return choose(
            context, condition, partial(self.integer, then), partial(self.integer, otherwise), 1, within
        )

    def _is_nil(self, value: e.Expr, context: Context) -> IndexExpr:
        is_bag = isinstance(value, e.Read | e.LinkRead) and self.network.variables[value.variable].many
        if isinstance(value.type, Categorical) and not is_bag:
            return calc("lt", self.integer(value, context), 0)
        assert isinstance(value, e.Read | e.LinkRead)
        variable = self.network.variables[value.variable]
        if isinstance(value, e.LinkRead):
            entry = context.bindings[value.link].entry
            present = (
                self.reads.present_at_row(variable, entry) if variable.role == "input" else exists(entry)
            )
        else:
            node = self.reads.walk(value.shift, context)[0]
            present = self.reads.present_at_node(variable, node) if variable.optional else exists(node)
        self.reads.note(variable.name, _shift_of(value), present)
        return calc("not", present)

    def _operation(self, name: str, args: list[IndexExpr], expr: e.Expr, context: Context) -> IndexExpr:
        if name in ("neg", "abs"):
            negated = self._arithmetic("sub", 0, args[0], None, context)
            return negated if name == "neg" else calc("max", args[0], negated)
        if name in ("add", "sub", "mul"):
            return self._arithmetic(name, args[0], args[1], expr, context)
        if name in ("floordiv", "mod"):
            context.require(calc("ne", args[1], 0), "an integer is divided by zero", expr.span.line)
        return calc(name, *args)

    def _arithmetic(
        self, name: str, a: IndexExpr, b: IndexExpr, expr: e.Expr | None, context: Context
    ) -> IndexExpr:
        result = calc(name, a, b)
        if max(map(abs, bounds(result))) < 2**63:
            return result
        result = 0 if isinstance(result, int) else Calc(f"checked_{name}", (a, b))
        if expr:
            context.require(
                calc("not", calc("overflowed", result)) if result else 0, _OVERFLOW, expr.span.line
            )
        return result

    def _match(self, expr: e.Match, context: Context) -> Value | IndexExpr:
        # A label is an outcome of its own. Any other result is evaluated only where its rule fires.
        computed = [result for result in dict.fromkeys(expr.results) if not isinstance(result, e.Constant)]
        outcomes = [
            int(r.value) if isinstance(r, e.Constant) else -2 - computed.index(r) for r in expr.results
        ]
        found: IndexExpr = 0
        for subject, labels, (width, table) in zip(
            expr.subjects, expr.labels, decision_tables(expr.patterns, outcomes), strict=True
        ):
            array = self.slots.array("rules", 1, (min(table), max(table)), what="table", values=table)
            code = self.integer(subject, context)
            code = place_among(context, code, list(map(self.slots.code, labels))) if labels else code
            found = Entry(array, calc("add", found, calc("min", calc("add", code, 1), width - 1)))
        outcome = context.store_index(found, "rule") if computed else found
        if context.scope.root is STRUCTURES:
            # The rules cover every case but one: the nil that stands for the state of an empty structure.
            context.require(calc("ne", outcome, NO_RULE), "no rule of `match` fits nil", expr.span.line)
        assert isinstance(expr.type, Categorical)
        value: Value | IndexExpr = outcome
        for number_, result in enumerate(computed):
            fires = calc("eq", outcome, -2 - number_)
            within = (-2 - len(computed), bounds_of(expr.type, nil=True)[1])
            value = choose(context, fires, partial(self.integer, result), always(value), 1, within)
        return value


def constants_in(expr: e.Expr) -> list[float] | None:
    """The entries of a literal that holds only numbers."""
    expr = unnamed(expr)
    if isinstance(expr, e.Constant):
        return [float(expr.value)]
    if not isinstance(expr, e.Concat):
        return None
    parts = [constants_in(part) for part in expr.parts]
    return None if None in parts else [value for part in parts for value in part or ()]
