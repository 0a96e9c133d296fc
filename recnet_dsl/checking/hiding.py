"""Which variables are hidden, and what may read them: RN108."""

from collections.abc import Collection, Iterable

import networkx as nx

from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.elaboration.equations import always_computed, can_be_gaussian
from recnet_dsl.elaboration.values import SCALAR
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation
from recnet_dsl.types import Categorical, Random, Real


def _downstream(starts: Iterable[str], through: Collection[str], edges: list[Written]) -> set[str]:
    """The variables `starts`, and those that read them along a path of the variables `through`."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(starts := list(starts))
    graph.add_edges_from((w.edge.source, w.edge.target) for w in edges if w.edge.target in through)
    return {name for layer in nx.bfs_layers(graph, starts) for name in layer}


def _is_categorical(variable: Variable) -> bool:
    return isinstance(variable.type, Categorical)


def _unpooled(edges: list[Written]) -> list[Written]:
    """The edges, without those through `nodes`, along which nothing hidden may pass."""
    return [written for written in edges if not written.edge.shift.over_nodes]


def hidden_variables(edges: list[Written], context: Context) -> set[str]:
    """The random states and inputs, and the computed states that are hidden because of what they read.

    Those are the categorical ones that read a hidden categorical, or depend on a latent class in any way,
    and the real ones that read a Gaussian state.
    """
    variables = context.variables
    states = [v for v in variables.values() if v.role == "state"]
    categorical = {v.name for v in states if _is_categorical(v) and not always_computed(v)}
    random = [v.name for v in variables.values() if v.random and v.role != "output" and _is_categorical(v)]
    random += sorted(_on_classes(edges, context) & categorical)
    real = {v.name for v in states if can_be_gaussian(v)}
    gaussian = [v.name for v in states if v.gaussian and v.name in real]
    plain = _unpooled(edges)
    return _downstream(random, categorical, plain) | _downstream(gaussian, real, plain)


def _on_classes(edges: list[Written], context: Context) -> set[str]:
    """The latent classes, and the computed states that depend on them."""
    variables = context.variables.values()
    computed = {v.name for v in variables if v.role == "state" and not v.random}
    # A categorical with rounds, or per link, that reads a class has its diagnostic.
    computed -= {v.name for v in variables if _is_categorical(v) and always_computed(v)}
    return _downstream([v.name for v in variables if v.latent_class], computed, edges)


def conditional_states(edges: list[Written], context: Context) -> tuple[str, ...]:
    """The states that are not hidden, and have a value only once the latent classes are given."""
    found = _on_classes(edges, context)
    return tuple(name for name, v in context.variables.items() if name in found and not v.hidden)


def as_exact_normal(equation: Equation) -> Equation:
    """The equation `x = mean` of a state that reads Gaussian states, as `x ~ Normal(mean, 0)`."""
    mean = equation.value
    assert isinstance(mean.type, Real)
    zero = e.Constant(0.0, type=SCALAR, span=mean.span)
    law = e.Distribution("Normal", (mean, zero), type=Random(mean.type), span=mean.span)
    return Equation(equation.target, law, equation.span)


def check_hidden(edges: list[Written], conditional: Collection[str], context: Context) -> None:
    """A value that depends on a hidden variable has no one value: only a distribution can sum over it."""
    reported = set()
    for written in edges:
        source, target = context.variables[written.edge.source], context.variables.get(written.edge.target)
        if not (source.hidden or source.name in conditional) or (target and target.role == "input"):
            continue
        pair = (source.name, written.edge.target, written.statement if not target else None)
        if pair not in reported and (problem := _problem(written, source, target, context)):
            reported.add(pair)
            message, help = problem
            label = "hidden" if source.hidden else "depends on a latent class"
            notes = [context.symbols[source.name].note]
            context.report.add(Mistake("RN108", written.source, message, label, help=help, notes=notes))


def _problem(
    written: Written, source: Variable, target: Variable | None, context: Context
) -> tuple[str, str] | None:
    """The message and the help, if `target` cannot read `source`. A `penalty` has no `target`."""
    if source.hidden and written.edge.shift.over_nodes:
        return (
            f"the hidden variable `{source.name}` cannot be read through `nodes`",
            "that would tie its values at all nodes together: "
            "pass it along with a shift, to an output `at supersource`",
        )
    shift = written.edge.shift
    if source.hidden and (shift.over_neighbors or (shift.steps and context.on_graphs(source))):
        way = "`neighbors`" if shift.over_neighbors else "a shift on `graphs`"
        return (
            f"the hidden variable `{source.name}` cannot be read through {way}",
            "hidden variables depend on each other in one direction: "
            "use child or parent shifts, over `sequences`, `trees` or `dags`",
        )
    if target is None:
        what, help = "a `penalty`", "a prior on the parameters can take its place"
    elif target.random or target.hidden:
        return None
    elif kind := always_computed(target):
        # Numbers may depend on a latent class, since they are computed for each of its values.
        if not _is_categorical(target) and (
            not source.hidden or (source.per_structure and _is_categorical(source))
        ):
            return None
        what, help = f"`{target.name}`, {kind},", "compute it first, and let the hidden variables read it"
    elif target.role == "output":
        what, help = f"the output `{target.name}`, defined with `=`,", "give it a distribution, with `~`"
    elif source.per_structure or not source.hidden or _is_categorical(target):
        return None
    elif target.per_structure:
        return None  # Reading a node's variable is its mistake.
    else:
        what = f"the state `{target.name}`, which holds numbers,"
        help = "use `let`, inside the distribution that needs it"
    if source.hidden:
        return f"{what} cannot depend on the hidden variable `{source.name}`", help
    return f"{what} cannot read `{source.name}`, which depends on a latent class", help
