"""Sum-product messages in logarithms, for a posterior draw and for predictions from the evidence below.

They are the messages of `Decoding`, with a sum for each maximum and a draw for each back-pointer. On a chain,
that is forward filtering and backward sampling. On the way they leave two arrays:

- `forecast`: the log-probability of each value at a node together with the evidence strictly below it, less
  the `normalisers` of the nodes strictly below it;
- `normalisers`: what was subtracted from each node's message.
"""

from collections.abc import Iterator
from itertools import count

from recnet.compiler.distributions.stream import Stream
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.statements import Stage
from recnet.compiler.ir.terms import ANY, NODES, Buffer, Entry, IndexExpr, MemRef
from recnet.compiler.lowering.control import write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.decoding import LOWEST, Decoding
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import at_node, routines, set_state, sweep
from recnet.compiler.lowering.slots import ID
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.semirings import MAX_PRODUCT, Contracted, LogSumProduct
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.network.shifts import Shift, Step

_PARENT = Shift((Step("parent", None),))


class LogMessages(Decoding):
    """The `Elimination` of sum-product in logarithms, which draws each value that it sums over."""

    flag, inward_name, outward_name = "LOG_MESSAGES", "log_inward", "draw"

    def __init__(self, lowering: Lowering, variable: Variable, bottom_up: bool) -> None:
        super().__init__(lowering, variable, bottom_up)
        self._prior = Buffer(f"{variable.name}_log_prior", "state", self._size, NODES)
        self._streams = count()

    def stages(self) -> Iterator[Stage]:
        yield from super().stages()
        if not self._bottom_up:
            name, cases = f"{self._variable.name}_prior", sweep("down", leaves_apart=False)
            forward = routines(self._lowering.slots, name, cases, self._add_prior)
            yield Stage("result", (self.flag,), forward, states=(self._prior,))

    def _add_prior(self, context: Context) -> None:
        """Top-down messages are given the node's value, so its forecast still lacks that value's marginal."""
        with context.builder.about(self._variable.name, self._equation.span.line):
            is_root = self._lowering.reads.fact("supersource", context)
            root, below = context.branch(is_root, "root"), context.branch(calc("not", is_root), "below")
            start = self._vector(root, self._transition.predicted(root, self._frontiers, orphan=True))
            set_state(root, self._prior, start.map("log").value)
            parent = calc("max", self._lowering.reads.walk(_PARENT, below)[0], 0)
            above = self._vector(below, arrays.loaded(MemRef(self._prior, parent, 0, self._size)))

            def push_forward(table: Tensor) -> Value:
                logs = MAX_PRODUCT.weights(table)
                if table.shape[0] == 1:
                    return logs.value
                return LogSumProduct(0).contract(logs, above, axis=0).values.value

            set_state(below, self._prior, self._transition.pulled_back(below, push_forward))
            prior = arrays.loaded(at_node(self._prior, context))
            write(context, context.here, self._result("forecast", self._size, context), prior, "add")

    def _top_down_step(self, evidence: Tensor) -> None:
        context = evidence.context
        forecast = self._result("forecast", self._size, context)
        write(context, context.here, forecast, number(0))
        for link, child in self._children(context):
            write(link, link.here, forecast, arrays.loaded(self._row(self._messages, context, child)), "add")
        super()._top_down_step(evidence)

    def _predicted(self, context: Context) -> Tensor:
        predicted = super()._predicted(context).stored("predicted")
        write(context, context.here, self._result("forecast", self._size, context), predicted.value)
        return predicted

    def _contract(self, matrix: Tensor, vector: Tensor, *, axis: int) -> Contracted:
        return LogSumProduct(self._key(matrix.context)).contract(matrix, vector, axis=axis)

    def _combined(self, context: Context, each: Tensor) -> tuple[Tensor, Tensor]:
        """The component whose log weight is the greatest after adding Gumbel noise is a draw."""
        links, top = each.context, self._greatest_over(context, each).map("max", LOWEST).stored("top")
        total = context.new(context.here, "total", self._size)
        write(context, context.here, total, number(0))
        write(links, links.here, total, (each - top).map("exp").value, "add")
        noisy = (each - Stream(links, self._key(links)).reals("exponentials").map("log")).stored("noisy")
        leads = noisy.map("eq", self._greatest_over(context, noisy))
        return top + self._vector(context, arrays.loaded(total)).map("log"), leads

    def _scored(self, weights: Tensor) -> Tensor:
        context, top = weights.context, weights.fold("detached_max").map("max", LOWEST).stored("top")
        total = (top + (weights - top).map("exp").fold().map("log")).stored("normaliser")
        write(context, context.here, self._result("normalisers", 1, context), total.value)
        return total.map("max", LOWEST)

    def _own_choice(self, weights: Tensor) -> IndexExpr:
        context, top = weights.context, weights.fold("detached_max").map("max", LOWEST)
        stream = Stream(context, self._key(context))
        return stream.integer("category", self._size, ANY, None, (weights - top).map("exp"))

    def _key(self, context: Context) -> IndexExpr:
        """The key of random numbers that serve one place in the code, at one node and link."""
        seed = Entry(self._lowering.slots.array("seed", 1, ANY, what="seed"), 0)
        key = calc("mix", calc("mix", seed, next(self._streams)), Entry(ID, context.node))
        for binding in context.bindings.values():
            key = calc("mix", key, binding.position)
        return key

    def _result(self, what: str, size: IndexExpr, context: Context) -> MemRef:
        return MemRef(self._lowering.slots.array(what, size, what=what), Entry(ID, context.node), 0, size)
