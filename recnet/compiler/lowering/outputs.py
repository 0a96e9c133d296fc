"""The outputs that need no inference: their log-likelihood, and their means or values."""

from collections.abc import Iterator

from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.terms import STRUCTURES
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden import empty
from recnet.compiler.lowering.observations import observation, width_of
from recnet.compiler.lowering.routines import (
    report,
    score,
)
from recnet.compiler.lowering.weights import weigh_class
from recnet.compiler.tensors.context import Context
from recnet_dsl.network import expressions as e
from recnet_dsl.network.declarations import Variable
from recnet_dsl.network.types import Categorical


def _each_output(lowering: Lowering, context: Context) -> Iterator[tuple[Variable, e.Expr, Context]]:
    """The outputs that belong to this context's rows and need no inference, each with those rows."""
    for name, variable in lowering.network.variables.items():
        if variable.role == "output" and variable.at_supersource == (context.scope is STRUCTURES):
            equation = lowering.network.equations[name]
            with context.builder.about(name, equation.span.line):
                if not lowering.analysis.hidden[equation.value]:
                    yield variable, equation.value, context
                elif variable.at_supersource:
                    yield variable, equation.value, context.branch(calc("lt", context.node, 0), "empty")


def score_outputs(lowering: Lowering, by_class: bool, everywhere: Context) -> None:
    for variable, distribution, context in _each_output(lowering, everywhere):
        if variable.random:
            present, value = observation(lowering, variable, context)
            observed = context.branch(present, "observed")
            log_density = (
                empty.log_density if lowering.analysis.hidden[distribution] else densities.log_density
            )
            term = log_density(lowering, distribution, value, observed)
            if by_class and isinstance(variable.type, Categorical):
                term = weigh_class(lowering.slots, variable, observed, term)
            score(observed, "likelihood", term)


def report_outputs(lowering: Lowering, everywhere: Context) -> None:
    for variable, expr, context in _each_output(lowering, everywhere):
        if not variable.random:
            report(lowering.slots, variable, context, lowering.lower(expr, context))
        else:
            mean = empty.mean if lowering.analysis.hidden[expr] else densities.mean
            report(
                lowering.slots, variable, context, mean(lowering, expr, width_of(lowering, variable), context)
            )
