"""A sample keeps what the data has of an output, and what a posterior draw has given a hidden variable."""

from dataclasses import replace

from recnet.compiler.distributions.law import Law, Outcome
from recnet.compiler.distributions.multivariate import MultivariateNormal
from recnet.compiler.ir.indices import calc, exists, part_of
from recnet.compiler.ir.terms import Entry, IndexExpr, Truth
from recnet.compiler.lowering.control import Body, always, choose
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.observations import data_of, observation
from recnet.compiler.lowering.reads import bounds_of
from recnet.compiler.lowering.routines import result_of
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Real


def hidden_or_drawn(
    lowering: Lowering, variable: Variable, context: Context, draw: Body
) -> Value | IndexExpr:
    """The value that the call has left in a hidden variable's result, unless that is nil or NaN."""
    if not isinstance(variable.type, Real):
        ref = result_of(lowering.slots, variable, context, None)
        code, within = Entry(ref.buffer, ref.row), bounds_of(variable.type, nil=not variable.random)
        return choose(context, exists(code), always(code), draw, 1, within)
    ref = result_of(lowering.slots, variable, context, size := lowering.slots.size_of(variable.type))
    first = arrays.loaded(part_of(ref, 0, 1))
    kept = Truth(context.store(context.apply("eq", first, first), "kept"))
    return choose(context, kept, always(arrays.loaded(ref)), draw, size)


def observed_or_drawn(
    lowering: Lowering, output: Variable, context: Context, draw: Body
) -> Value | IndexExpr:
    """The data's value of an output, where that is one value in every entry."""
    whole, value = observation(lowering, output, context)[0], data_of(lowering, output, context)
    if not isinstance(value, Value):
        whole = exists(value) if isinstance(output.type, Categorical) else whole
        return choose(context, whole, always(value), draw, 1, bounds_of(output.type, nil=False))
    if value.size != 1:
        gaps = context.store(context.fold("sum", context.apply("ne", value, value)), "gaps")
        whole = calc("and", whole, calc("not", Truth(gaps)))
    return choose(context, whole, always(value), draw, value.size)


def completed(lowering: Lowering, output: Variable, law: Law, drawn: Tensor) -> Value:
    """The draw of an array, with the entries that the data has in their places."""

    def with_data(context: Context) -> Value:
        value = data_of(lowering, output, context)
        assert isinstance(value, Value)
        y, rest = Tensor(context, value, drawn.shape), drawn.within(context)
        if isinstance(law, MultivariateNormal):
            # A draw plus the regression on its errors has the conditional distribution.
            rest = replace(law, loc=rest).mean_given(Outcome(y, y.map("eq", y))).reshaped(*drawn.shape)
        return y.map("eq", y).where(y, rest).value

    present = observation(lowering, output, drawn.context)[0]
    chosen = choose(drawn.context, present, with_data, always(drawn.value), drawn.size)
    assert isinstance(chosen, Value)
    return chosen
