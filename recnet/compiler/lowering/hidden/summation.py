"""Sum-product elimination: the neighbours of a transition are summed out, one after another."""

from collections.abc import Sequence

from recnet.compiler.ir.indices import NIL, calc, exists, part_of, product
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import Buffer, MemRef
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.transitions import Body, Neighbour
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.semirings import SUM_PRODUCT
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.network.shifts import Link


class Summation:
    """The `Elimination` of the sum-product semiring. Each node's message is its row of `messages`."""

    def __init__(self, lowering: Lowering, variable: Variable, messages: Buffer) -> None:
        self._reads, self._variable, self._messages = lowering.reads, variable, messages

    def eliminate(self, table: Tensor, neighbours: Sequence[Neighbour]) -> Value:
        for neighbour in neighbours:
            table = self._sum_out(table, neighbour)
        return table.value

    def mix(self, mixture: Mixture, link: Link, component: Body, context: Context) -> Value:
        return mixture.mix(component)

    def _sum_out(self, table: Tensor, neighbour: Neighbour) -> Tensor:
        context, size, node = table.context, self._messages.size, neighbour.node
        rest = product(*table.shape[1:])
        message = arrays.loaded(part_of(MemRef(self._messages, node, 0, size), 0, size, node))
        self._reads.note(self._variable.name, neighbour.shift, message)
        missing = Value(ZERO, rest)
        if exists(node) != 1 and self._variable.frontier.kind != "default":
            frontier = self._reads.frontier(self._variable, size, node, neighbour.stop)
            message = context.apply("add", message, frontier)
        elif exists(node) != 1 and neighbour.nil_row:
            missing = arrays.view(context, table.value, product(size, rest), rest, calc("sub", NIL, node))
        summed = SUM_PRODUCT.contract(table.part(0, (size, rest)), Tensor(context, message, (size,)), axis=0)
        return Tensor(context, context.apply("add", missing, summed.values.value), table.shape[1:])
