"""Inward and outward passes, for one hidden state on structures that share no node.

The inward message is an ordinary real state: a contraction, a product and a rescale. The outward pass is its
derivative, so it is not written here: differentiation makes it, and posteriors are read from the adjoints.
"""

from collections.abc import Iterator

from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.statements import Stage
from recnet.compiler.ir.terms import NODES, Buffer, IndexExpr, Load, MemRef, Setting
from recnet.compiler.lowering.control import spread, write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.decoding import Decoding
from recnet.compiler.lowering.hidden.evidence import Evidence
from recnet.compiler.lowering.hidden.log_messages import LogMessages
from recnet.compiler.lowering.hidden.summation import Summation
from recnet.compiler.lowering.hidden.transitions import Transition
from recnet.compiler.lowering.observations import averaging, predictions, width_of
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import (
    EACH_NODE,
    at_node,
    looks_down,
    report,
    routines,
    score,
    set_state,
    sweep,
)
from recnet.compiler.methods import decodes_by_messages, hidden_reads, message_passing, reads_every_child
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.contraction import contract
from recnet.compiler.tensors.semirings import SUM_PRODUCT
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.network.shifts import NEUTRAL, Link

# The floor is zero, except in the second run by which the runtime learns whether an underflow mattered.
_FLOOR = Value(Setting("floor"), 1)
_CHILDREN = Link("k", "children", -1)


def message_stages(lowering: Lowering) -> Iterator[Stage]:
    if found := message_passing(lowering.network):
        yield from _Messages(lowering, *found).stages()
        if decodes_by_messages(lowering.network):
            yield from Decoding(lowering, *found).stages()
            yield from LogMessages(lowering, *found).stages()


def _here(state: Buffer, context: Context) -> Value:
    return Value(Load(at_node(state, context)), state.size)


def _leak(context: Context) -> Value:
    """The floor under a transition's probabilities, about the square root of the least normal number.

    So a path can enter a value and leave it again, and show that it was lost even if it is lost once more.
    That does not matter to the likelihood, but it does to filtering, and to the derivatives at zeros.
    """
    return context.apply("mul", context.apply("sqrt", _FLOOR), 1e4)


class _Messages:
    def __init__(self, lowering: Lowering, variable: Variable, bottom_up: bool) -> None:
        self._lowering, self._variable, self._bottom_up = lowering, variable, bottom_up
        self._size, self._equation = width_of(lowering, variable), lowering.network.equations[variable.name]

        def state(suffix: str, size: IndexExpr) -> Buffer:
            return Buffer(variable.name + suffix, "state", size, NODES)

        self._evidence = Evidence(lowering, variable)
        # The evidence at and below a node is exp(maximum) * scale * belief, jointly with its state where the
        # model is bottom-up, and given its state where it is top-down.
        self._belief, self._scale, self._maximum = (
            state("", self._size),
            state("_scale", 1),
            state("_maximum", 1),
        )
        self._has_maximum = self._evidence.has_logs or not bottom_up
        # A zero in a message counts as 1 + itself, and so keeps the derivative that its log would lose.
        self._upward = state("_log_message", self._size), state("_zeros", self._size)
        # If every belief reaches a root as a factor, the scales cancel, and the gradient need not follow
        # them.
        self._all_read = bottom_up and reads_every_child(lowering.network, self._equation.value)
        self._transition = Transition(lowering, variable)
        self._summation = Summation(lowering, variable, self._belief)

    def stages(self) -> Iterator[Stage]:
        name, needs = self._variable.name, ("MESSAGES",)
        states = self._belief, self._scale, *([] if self._bottom_up else self._upward)
        cases = sweep("up", leaves_apart=not self._bottom_up or looks_down([self._equation.value]))
        yield Stage(
            "component",
            needs,
            routines(self._lowering.slots, f"{name}_inward", cases, self._inward),
            states=states,
        )
        yield Stage(
            "score",
            (*needs, "LIKELIHOOD"),
            routines(self._lowering.slots, f"{name}_scales", EACH_NODE, self._score),
        )
        yield Stage(
            "result",
            (*needs, "FILTER"),
            routines(self._lowering.slots, f"{name}_filter", EACH_NODE, self._filter),
        )
        yield Stage(
            "post-backward",
            (*needs, "POSTERIORS"),
            routines(self._lowering.slots, f"{name}_posterior", EACH_NODE, self._report),
        )
        yield Stage(
            "post-backward",
            (*needs, "OUTPUTS"),
            routines(self._lowering.slots, f"{name}_outputs", EACH_NODE, self._predict),
        )

    def _inward(self, context: Context) -> None:
        chances, logs = self._evidence.parts(context)
        with context.builder.about(self._variable.name, self._equation.span.line):
            (self._inward_bottom_up if self._bottom_up else self._inward_top_down)(context, chances, logs)

    def _rescaled(self, context: Context, chances: Value, logs: Value) -> Value:
        def keep(maximum: Value) -> Value:
            set_state(context, self._maximum, maximum)
            return _here(self._maximum, context)

        return arrays.rescaled(context, chances, logs, keep)[0]

    def _inward_bottom_up(self, context: Context, chances: Value | None, logs: Value | None) -> None:
        apply = context.apply
        joint = apply(
            "add",
            context.stored(self._transition.predicted(context, self._summation), "predicted"),
            _leak(context),
        )
        if chances:
            joint = apply("mul", joint, chances)
        if logs:
            joint = context.stored(self._rescaled(context, joint, logs))
        joint = apply("chance", apply("add", joint, _FLOOR))
        set_state(context, self._scale, context.fold("norm" if self._all_read else "sum", joint))
        set_state(context, self._belief, apply("mul", joint, apply("inverse", _here(self._scale, context))))

    def _inward_top_down(self, context: Context, chances: Value | None, own_logs: Value | None) -> None:
        apply, (logs, zeros) = context.apply, self._from_children(context)
        # A product with one zero has the derivative of that one, and a product with several has none.
        factor = apply("where", apply("eq", zeros, 1), apply("sub", zeros, 1), apply("eq", zeros, 0))
        if chances:
            factor = apply("mul", factor, apply("add", chances, _FLOOR))
        set_state(context, self._belief, self._rescaled(context, factor, apply("add", logs, own_logs or 0)))
        belief, is_root = _here(self._belief, context), self._lowering.reads.fact("supersource", context)
        set_state(context, self._scale, number(1))
        root = context.branch(is_root, "root")
        total = contract(root, self._transition.predicted(root, self._summation, orphan=True), belief, 1)
        set_state(root, self._scale, root.apply("add", total, _FLOOR))
        below = context.branch(calc("not", is_root), "below")

        def pull_back(table: Tensor) -> Value:
            summed = SUM_PRODUCT.contract(table, Tensor(context, belief, (self._size,)), axis=1).values.value
            return summed if summed.size == self._size else spread(table.context, summed, self._size)

        message = below.stored(self._transition.pulled_back(below, pull_back), "message")
        apply, message = below.apply, below.apply("add", message, _leak(below))
        set_state(below, self._upward[0], apply("log", apply("where", message, message, 1)))
        set_state(below, self._upward[1], apply("where", message, 0, apply("add", 1, message)))

    def _from_children(self, context: Context) -> list[Value]:
        """The product of the children's messages, as the log of its nonzero factors and a count of zeros.

        In this form it stays in range for any number of children.
        """
        sums = [context.new(context.here, "sum", self._size) for _ in self._upward]
        for ref in sums:
            write(context, context.here, ref, number(0))
        if link := self._lowering.reductions.each(_CHILDREN, context):
            for ref, state in zip(sums, self._upward, strict=True):
                child = MemRef(state, link.bindings[_CHILDREN].node, 0, self._size)
                write(link, link.here, ref, arrays.loaded(child), "add")
                # A child's message goes back along the edge by which it reads this node.
                for read in hidden_reads(self._lowering.network, self._equation.value):
                    self._lowering.reads.note(read.variable, read.shift, arrays.loaded(child))
        return [arrays.loaded(ref) for ref in sums]

    def _score(self, context: Context) -> None:
        maximum = _here(self._maximum, context) if self._has_maximum else 0
        score(
            context,
            "likelihood",
            context.apply("add", context.apply("log", _here(self._scale, context)), maximum),
        )
        if self._all_read:
            root = context.branch(self._lowering.reads.fact("supersource", context), "root")
            score(root, None, root.fold("sum", _here(self._belief, root)))

    def _filter(self, context: Context) -> None:
        if self._bottom_up:
            report(self._lowering.slots, self._variable, context, _here(self._belief, context))

    def _posterior(self, context: Context) -> Value:
        """The posterior: the belief times its adjoint, plus the belief as far as no parent reads it."""
        apply, belief = context.apply, _here(self._belief, context)
        weighted = apply("scale", belief, _here(self._belief.adjoint, context))
        read = self._all_read or not self._bottom_up
        unread = number(0) if read else apply("sub", 1, context.fold("sum", weighted))
        return apply("relu", apply("add", weighted, apply("mul", belief, unread)))

    def _report(self, context: Context) -> None:
        report(self._lowering.slots, self._variable, context, self._posterior(context))

    def _predict(self, nodes: Context) -> None:
        for variable, equation in self._evidence.outputs:
            with nodes.builder.about(variable.name, equation.span.line):
                average = averaging(self._lowering, variable)
                each = self._lowering.for_each_like(variable, nodes)
                for context, mean in predictions(self._lowering, variable, each):
                    means, posterior = self._evidence.for_each_value(context, mean), self._posterior(context)
                    self._lowering.reads.note(self._variable.name, NEUTRAL, _here(self._belief, context))
                    mixed = contract(context, means, posterior, average.width, transposed=True)
                    report(self._lowering.slots, variable, context, average.mean(context, mixed))
