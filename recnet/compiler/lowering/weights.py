"""The weights of structures and of classes. Only the weighted units use them, so the others pay nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from recnet.compiler.ir.indices import own_ref
from recnet.compiler.ir.reals import op
from recnet.compiler.ir.statements import Loop, Routine, Score, Stage, Statement, Write
from recnet.compiler.ir.terms import Buffer, Entry, Load, MemRef
from recnet.compiler.lowering.routines import data_row
from recnet.compiler.lowering.slots import STRUCTURE_ID, Slots
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical


def reserve_weights(slots: Slots, variables: Iterable[Variable]) -> None:
    """Take the slots of the weights, so that the others have the same numbers with weights and without."""
    _structure_weights(slots)
    for variable in variables:
        if variable.role == "output" and variable.random and isinstance(variable.type, Categorical):
            _class_weights(slots, variable)


def _structure_weights(slots: Slots) -> Buffer:
    return slots.array("weight", 1, what="weights")


def _class_weights(slots: Slots, variable: Variable) -> Buffer:
    return slots.array(f"{variable.name}_weight", 1, what="class weights", variable=variable.name)


def weigh_class(slots: Slots, variable: Variable, context: Context, log_probability: Value) -> Value:
    """An observation's log-probability, times the weight of its class."""
    weights = _class_weights(slots, variable)
    return context.apply(
        "mul", log_probability, Value(Load(MemRef(weights, data_row(variable, context), 0, 1)), 1)
    )


def weigh_structures(slots: Slots, stages: Sequence[Stage]) -> list[Stage]:
    """The stages, with each score but the prior's times its structure's weight."""
    weights = _structure_weights(slots)

    def weighted(statement: Statement) -> Iterator[Statement]:
        if isinstance(statement, Score) and statement.total != "prior":
            domain, weight = statement.domain, MemRef(weights, Entry(STRUCTURE_ID, statement.structure), 0, 1)
            ref = own_ref(Buffer("weighted_score", "work", 1, domain.scope, domain.axes))
            product = op("mul", Load(statement.value), Load(weight))
            yield Loop(domain, 1, (Write(ref, product),), line=statement.line)
            statement = replace(statement, value=ref)
        yield statement

    def rewritten(routine: Routine) -> Routine:
        return replace(routine, statements=tuple(new for old in routine.statements for new in weighted(old)))

    return [replace(stage, forward=tuple(map(rewritten, stage.forward))) for stage in stages]
