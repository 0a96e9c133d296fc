"""A network is lowered to a stage for each component, each part of the objective and each result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recnet.backend import real_variables
from recnet.compiler.conditioning import conditioned
from recnet.compiler.ir.statements import Program, Stage
from recnet.compiler.ir.terms import ONCE, STRUCTURES, IndexExpr, MemRef
from recnet.compiler.lowering.classes import class_stage, describe_classes, why_not_sampled, with_node_scores
from recnet.compiler.lowering.components import component_stages, describe_predictions
from recnet.compiler.lowering.control import contents
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.factors import factor_stages
from recnet.compiler.lowering.hidden.gaussian import gaussian_stages
from recnet.compiler.lowering.hidden.messages import message_stages
from recnet.compiler.lowering.outputs import report_outputs, score_outputs
from recnet.compiler.lowering.priors import score_priors
from recnet.compiler.lowering.reads import Sighting
from recnet.compiler.lowering.routines import (
    EACH_NODE,
    EVERYWHERE,
    at_node,
    report,
    result_row,
    routines,
    score,
)
from recnet.compiler.lowering.sampling.stages import sampling_stages
from recnet.compiler.lowering.states import read_outside_cycles, state_stages, unread_states
from recnet.compiler.lowering.weights import reserve_weights, weigh_structures
from recnet.compiler.methods import describe_hidden, has_gaussian_states
from recnet.compiler.sharing import deciding_inputs, why_not_shared
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.encoding.ancestry import ancestry
from recnet.runtime.manifest import Manifest
from recnet_dsl._host.recursion import deep_recursion
from recnet_dsl.declarations import Variable
from recnet_dsl.network.first_steps import sparing_first_steps
from recnet_dsl.network.network import Network
from recnet_dsl.network.shifts import NEUTRAL


def lower(network: Network) -> Program:
    """The forward program of a network."""
    return lower_traced(network)[0]


def lower_traced(network: Network) -> tuple[Program, list[Sighting]]:
    """The forward program of a network, and what each read of a variable became in it."""
    return _lower(network.on_data, weighted=False)


def lower_weighted(network: Network) -> Program:
    """The forward program of a network, with weights on its scores."""
    return _lower(network.on_data, weighted=True)[0]


@deep_recursion()
def _lower(whole: Network, *, weighted: bool) -> tuple[Program, list[Sighting]]:
    given = conditioned(sparing_first_steps(whole))
    network = given.network
    statements = [*network.computations, *network.priors.values(), *given.classes]
    lowering = Lowering(network, (statement.value for statement in statements))
    rolled = lowering.rolled()
    reserve_weights(lowering.slots, rolled.network.variables.values())
    computed = [c for c in network.components if c.states[0] in lowering.reads.states]
    order = ancestry(network)
    drawn = {name for component in order.components for name in component.states}
    needed = read_outside_cycles(network, given.classes)
    stages = [s for c in computed for s in state_stages(lowering, c, needed, drawn=c.states[0] in drawn)]
    reported, before_states = unread_states(lowering, needed, "STATES")
    sampled, before_samples = unread_states(lowering, needed, "SAMPLE")
    by_class = weighted and not any(variable.hidden for variable in whole.signature.variables)
    likelihood = partial(score_outputs, rolled, by_class)
    target = lowering.slots.side("target")
    stages += [
        Stage(
            "score",
            ("LIKELIHOOD",),
            routines(lowering.slots, "likelihood", EVERYWHERE, likelihood),
            side=target,
        ),
        Stage(
            "score",
            ("PENALTY",),
            routines(lowering.slots, "penalty", EACH_NODE, partial(_penalties, lowering)),
            side=target,
        ),
        Stage(
            "score",
            ("PRIOR",),
            routines(lowering.slots, "prior", [(ONCE, "all")], partial(score_priors, lowering)),
        ),
        *before_states,
        Stage(
            "result", ("STATES",), routines(lowering.slots, "states", EVERYWHERE, partial(_states, reported))
        ),
        Stage(
            "result",
            ("OUTPUTS",),
            routines(lowering.slots, "outputs", EVERYWHERE, partial(report_outputs, rolled)),
            side=target,
        ),
        *message_stages(rolled),
        *(gaussian_stages if has_gaussian_states(network) else factor_stages)(lowering),
        *before_samples,
        *sampling_stages(sampled, order),
        *component_stages(lowering, weighs=bool(given.classes)),
    ]
    if given.classes:
        stages = with_node_scores(lowering.slots, stages) if network.signature.causal else stages
        stages.append(class_stage(lowering, given))
    if weighted or given.classes:
        stages = weigh_structures(lowering.slots, stages)
    # EM asks for these expected counts, even where the branch that reads the parameter has folded away.
    for param in network.signature.parameters:
        if param.step and param.step.role != "table" and not param.fixed:
            lowering.slots.accumulator(lowering.slots.params[param.name])
    manifest = replace(
        lowering.slots.manifest(),
        hidden=describe_hidden(network),
        predictions=describe_predictions(network),
        sharing=_sharing(network),
        unsampled=order.refusal or why_not_sampled(whole, order),
        classes=describe_classes(lowering, given, whole) if given.classes else None,
    )
    return _program(lowering, stages, manifest), lowering.reads.sightings


@deep_recursion()
def lower_layer(network: Network) -> Program:
    """The forward program of a network of inputs and states alone, inside a larger computation.

    In the place of a likelihood it has the sum of each real state times its *seed*, an array that the caller
    brings. So the states' adjoints start as the seeds.
    """
    lowering = Lowering(network, (equation.value for equation in network.computations))
    inputs, states = (real_variables(network.signature, role) for role in ("input", "state"))
    lowering.slots.track(inputs)
    stages = [
        *(s for c in network.components for s in state_stages(lowering, c, network.variables)),
        Stage(
            "score",
            ("LIKELIHOOD",),
            routines(lowering.slots, "seeds", EVERYWHERE, partial(_seeds, lowering, states)),
        ),
        Stage(
            "result",
            ("STATES",),
            routines(lowering.slots, "states", EVERYWHERE, partial(_report, lowering, states)),
        ),
    ]
    manifest = replace(lowering.slots.manifest(), sharing=_sharing(network))
    return _program(lowering, stages, manifest)


def _program(lowering: Lowering, stages: list[Stage], manifest: Manifest) -> Program:
    stages = [
        lowering.of_parameters.stage(),
        *lowering.invariants.placed([lowering.of_inputs.stage(), *stages]),
    ]
    cyclic = lowering.network.signature.structures.kind == "graphs"
    manifest = replace(manifest, cyclic=cyclic)
    return Program(tuple(stage for stage in stages if stage.forward), manifest)


def _sharing(network: Network) -> dict[str, bool] | None:
    inputs = {name: network.variables[name].per_link for name in deciding_inputs(network)}
    return None if why_not_shared(network) else inputs


def _penalties(lowering: Lowering, context: Context) -> None:
    for penalty in lowering.network.penalties:
        with context.builder.about("penalty", penalty.span.line):
            score(context, "penalty", lowering.real(penalty.value, context))


def _values(
    lowering: Lowering, states: list[Variable], context: Context
) -> Iterator[tuple[Variable, Context, Value | IndexExpr]]:
    """The states that belong to the context's rows, each with the context that it is read in."""
    for state in (state for state in states if state.per_structure == (context.scope is STRUCTURES)):
        if not (link := lowering.network.equations[state.name].link):
            yield state, context, lowering.reads.read(state.name, NEUTRAL, context)
        elif ends := lowering.reductions.each(link, context):
            yield state, ends, contents(at_node(lowering.reads.states[state.name], ends))


def _seeds(lowering: Lowering, states: list[Variable], outer: Context) -> None:
    for state, context, value in _values(lowering, states, outer):
        assert isinstance(value, Value)
        seeds = lowering.slots.array(f"{state.name}_seed", value.size, what="seed", variable=state.name)
        seed = arrays.loaded(MemRef(seeds, result_row(lowering.slots, state, context), 0, value.size))
        score(context, None, context.fold("sum", context.apply("mul", seed, value)))


def _states(lowering: Lowering, context: Context) -> None:
    _report(lowering, [lowering.network.variables[name] for name in lowering.reads.states], context)


def _report(lowering: Lowering, states: list[Variable], outer: Context) -> None:
    for state, context, value in _values(lowering, states, outer):
        report(lowering.slots, state, context, value)
