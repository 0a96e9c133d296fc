"""The log prior of the parameters."""

from recnet.compiler.ir.indices import own_ref
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.routines import score
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context


def score_priors(lowering: Lowering, context: Context) -> None:
    for name, prior in lowering.network.priors.items():
        with context.builder.about(f"{name}_prior", prior.span.line):
            value = arrays.loaded(own_ref(lowering.slots.params[name]))
            if lowering.network.parameters[name].kind in ("simplex", "generator"):
                value = densities.Sparse(value.term, value.size)
            score(context, "prior", densities.log_density(lowering, prior.value, value, context))
