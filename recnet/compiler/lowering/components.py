"""The stage that writes out each real or count output's distribution, for each value of its hidden parents.

The runtime weighs these components into a predictive mixture. `recnet.runtime.manifest.Emission` has the
layout of a row.
"""

from collections.abc import Iterator
from functools import partial

from recnet.compiler.distributions.counts import log_chances
from recnet.compiler.distributions.law import Law
from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, exists, part_of, product, row_of
from recnet.compiler.ir.statements import Stage
from recnet.compiler.ir.terms import ONCE, STRUCTURES, Axis, Entry, IndexExpr, LoopIndex, MemRef
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.control import write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.empty import frontier_values
from recnet.compiler.lowering.laws import Leaf, branches, inner_of, law_of, leaves
from recnet.compiler.lowering.observations import observation, width_of
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import EVERYWHERE, data_row, routines
from recnet.compiler.lowering.slots import ID
from recnet.compiler.methods import hidden_reads
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor
from recnet.runtime.manifest import Emission, Predictions
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.types import Categorical


def describe_predictions(network: Network) -> Predictions:
    """What the runtime needs to know to make predictive mixtures."""
    steps = (
        step for edge in network.edges if network.variables[edge.source].hidden for step in edge.shift.steps
    )
    return Predictions(_emissions(network), bottom_up=all(step.to == "child" for step in steps))


def _emissions(network: Network) -> tuple[Emission, ...]:
    """The real and count outputs whose distributions are built in, but for those that inference gives."""
    emissions = []
    for name, variable in network.variables.items():
        numeric = variable.random and not (variable.declared or isinstance(variable.type, Categorical))
        if variable.role == "output" and numeric:
            expr = network.equations[name].value
            read = {read.variable for read in hidden_reads(network, expr)}
            parents = tuple(other for other in network.variables if other in read)
            if not any(network.variables[parent].gaussian for parent in parents):
                forms = tuple(dict.fromkeys(_form(leaf) for leaf, _ in leaves(expr)))
                emissions.append(Emission(name, parents, forms))
    return tuple(emissions)


def component_stages(lowering: Lowering, *, weighs: bool) -> Iterator[Stage]:
    """If it `weighs`, it also writes each node's log-likelihood of the outputs that read nothing hidden."""
    fill = partial(_fill, lowering, weighs)
    yield Stage("result", ("COMPONENTS",), routines(lowering.slots, "components", EVERYWHERE, fill))


def _form(leaf: Leaf) -> tuple[str, ...]:
    """The names of a distribution and of those inside it."""
    assert isinstance(leaf, e.Distribution)
    inner = inner_of(leaf)
    return (leaf.family, *(_form(next(leaves(inner))[0]) if inner else ()))


def _fill(lowering: Lowering, weighs: bool, context: Context) -> None:
    network, by_structure = lowering.network, context.scope is STRUCTURES
    for emission in _emissions(network):
        if (variable := network.variables[emission.variable]).by_structure == by_structure:
            with context.builder.about(variable.name, network.equations[variable.name].span.line):
                _write_rows(lowering, emission, variable, context)
    if weighs and not by_structure:
        _write_likelihoods(lowering, context)


def _write_rows(lowering: Lowering, emission: Emission, variable: Variable, context: Context) -> None:
    slots, name, expr = lowering.slots, variable.name, lowering.network.equations[variable.name].value
    places = slots.array(f"{name}_places", 1, (NIL, MOST_ROWS), what=f"places of {name}")
    place = Entry(places, data_row(variable, context))
    asked, entries = context.branch(exists(place), "asked"), width_of(lowering, variable)
    vectors, matrices = emission.arrays
    width = calc("add", 2, product(entries, calc("add", vectors, product(matrices, entries))))
    sizes = [width_of(lowering, lowering.network.variables[parent]) for parent in emission.parents]
    array = slots.array(f"{name}_components", product(*sizes, width), what=f"components of {name}")

    def put(each: Context, chance: Value) -> None:
        offset = product(row_of(ONCE, each.axes), width)
        row = MemRef(array, place, offset, width)
        for inner, leaf in branches(lowering, expr, each):
            with inner.builder.blaming(leaf.span.line):
                arguments = list(_arguments(law_of(lowering, leaf, inner), entries))
            start: IndexExpr = 0
            for value, size in (number(1 + emission.forms.index(_form(leaf))), 1), (chance, 1), *arguments:
                write(inner, inner.here, part_of(row, start, size), value)
                start = calc("add", start, size)

    if variable.at_supersource and emission.parents:
        put(*frontier_values(lowering, expr, asked.branch(calc("not", exists(context.node)), "empty")))
        asked = asked.branch(exists(context.node), "root")
    values: dict[str, IndexExpr] = {}
    for parent, size in zip(emission.parents, sizes, strict=True):
        axis = Axis(parent, size)
        asked, values[parent] = asked.under(axis), LoopIndex(axis)
    put(asked.supposing(lambda read, _: values[read.variable]) if values else asked, number(1))


def _arguments(law: Law, entries: IndexExpr) -> Iterator[tuple[Value, IndexExpr]]:
    """Each argument, with the size of its place. A probability becomes a logit, which keeps both tails."""
    for argument, value in zip(law.signature, law.arguments, strict=False):
        if argument.range == "probability" and not law.logits:
            success, failure = log_chances(value, logits=False)
            value = success - failure
        yield value.value, product(entries, entries) if argument.meaning == "covariance" else entries
    if not isinstance(inner := law.arguments[-1], Tensor):
        yield from _arguments(inner, entries)


def _write_likelihoods(lowering: Lowering, nodes: Context) -> None:
    total = MemRef(lowering.slots.array("likelihoods", 1, what="likelihoods"), Entry(ID, nodes.node), 0, 1)
    for name, variable in lowering.network.variables.items():
        if variable.role == "output" and variable.random and not variable.by_structure:
            equation = lowering.network.equations[name]
            if not lowering.analysis.hidden[equation.value]:
                with nodes.builder.about(name, equation.span.line):
                    present, value = observation(lowering, variable, nodes)
                    seen = nodes.branch(present, "observed")
                    term = densities.log_density(lowering, equation.value, value, seen)
                    write(seen, seen.here, total, term, "add")
