"""The outputs that need no inference: their log-likelihood, and their means or values."""

from collections.abc import Iterator
from dataclasses import replace

from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.terms import STRUCTURES, Entry, IndexExpr
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.control import write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden import empty
from recnet.compiler.lowering.levels import shared_lets
from recnet.compiler.lowering.observations import averaging, observation, width_of
from recnet.compiler.lowering.routines import (
    report,
    score,
)
from recnet.compiler.lowering.weights import weigh_class
from recnet.compiler.methods import has_gaussian_states
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical


def _each_output(
    lowering: Lowering, everywhere: Context, *, scored: bool
) -> Iterator[tuple[Variable, e.Expr, Context]]:
    """The outputs that belong to this context's rows and need no inference, each with those rows.

    If `scored`, only the random outputs are given, which will be lowered only where they are observed.
    """
    network, hidden = lowering.network, lowering.analysis.hidden
    outputs = [
        variable
        for variable in network.variables.values()
        if variable.role == "output" and variable.by_structure == (everywhere.scope is STRUCTURES)
        if variable.random or not scored
    ]
    plain = [variable for variable in outputs if not hidden[network.equations[variable.name].value]]
    contexts = with_shared_lets(lowering, plain, everywhere) if scored else {}
    for variable in outputs:
        equation = network.equations[variable.name]
        with everywhere.builder.about(variable.name, equation.span.line):
            if not hidden[equation.value]:
                context = contexts.get(variable.name, everywhere)
            elif variable.at_supersource and not has_gaussian_states(network):
                context = everywhere.branch(calc("lt", everywhere.node, 0), "empty")
            else:
                continue
            yield variable, equation.value, lowering.for_each_like(variable, context)


def with_shared_lets(lowering: Lowering, outputs: list[Variable], context: Context) -> dict[str, Context]:
    """For each output, a context that knows the `let`s that it shares with others.

    Each of those is computed once, at the rows where some output that needs it is observed.
    """
    values = {variable: lowering.network.equations[variable.name].value for variable in outputs}
    contexts = {variable.name: replace(context, outer=context, lowered={}) for variable in outputs}
    branches: dict[tuple[Variable, ...], Context] = {}
    computed: dict[e.Expr, Value | IndexExpr] = {}
    for let, roots in shared_lets(lowering.analysis, values.values()).items():
        users = tuple(variable for variable, value in values.items() if value in roots)
        if let in lowering.reads.kept or (len(users) == 1 and users[0].name not in lowering.slots.groups):
            continue
        if users not in branches:
            branches[users] = context.branch(_any_observed(lowering, users, context), "observed")
        needed = branches[users]
        needed.lowered.update(
            (part, computed[part]) for part in lowering.analysis.certain(let) if part in computed
        )
        result = context.new(context.here, let.name, lowering.slots.size_of(let.type))
        write(needed, needed.here, result, lowering.real(let, needed))
        computed[let] = arrays.loaded(result)
        for user in users:
            contexts[user.name].lowered[let] = computed[let]
    return contexts


def _any_observed(lowering: Lowering, outputs: tuple[Variable, ...], context: Context) -> IndexExpr:
    flag = context.new(context.here, "any", 1, (0, 1))
    write(context, context.here, flag, 0)
    for variable in outputs:
        each = lowering.for_each_like(variable, context)
        write(each, each.here, flag, observation(lowering, variable, each)[0], "max")
    return Entry(flag.buffer, flag.row)


def score_outputs(lowering: Lowering, by_class: bool, everywhere: Context) -> None:
    for variable, distribution, context in _each_output(lowering, everywhere, scored=True):
        present, value = observation(lowering, variable, context)
        observed = context.branch(present, "observed")
        log_density = empty.log_density if lowering.analysis.hidden[distribution] else densities.log_density
        term = log_density(lowering, distribution, value, observed)
        if by_class and isinstance(variable.type, Categorical):
            term = weigh_class(lowering.slots, variable, observed, term)
        score(observed, "likelihood", term)


def report_outputs(lowering: Lowering, everywhere: Context) -> None:
    for variable, expr, context in _each_output(lowering, everywhere, scored=False):
        if not variable.random:
            report(lowering.slots, variable, context, lowering.lower(expr, context))
        elif (average := averaging(lowering, variable)).keeps_moments and not lowering.analysis.hidden[expr]:
            report(lowering.slots, variable, context, average.moments(context, None))
        else:
            mean = empty.mean if lowering.analysis.hidden[expr] else densities.mean
            width, given = width_of(lowering, variable), observation(lowering, variable, context)[1]
            report(lowering.slots, variable, context, mean(lowering, expr, width, context, given))
