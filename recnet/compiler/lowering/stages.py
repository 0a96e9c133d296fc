"""A network is lowered to a stage for each component, each part of the objective and each result."""

from dataclasses import replace
from functools import partial

from recnet.backend import real_variables
from recnet.compiler.conditioning import conditioned
from recnet.compiler.ir.statements import Program, Stage
from recnet.compiler.ir.terms import NODES, ONCE, STRUCTURES, Buffer, MemRef
from recnet.compiler.lowering.classes import class_stage, describe_classes, why_not_sampled, with_node_scores
from recnet.compiler.lowering.components import component_stages, describe_predictions
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.factors import factor_stages
from recnet.compiler.lowering.hidden.gaussian import gaussian_stages
from recnet.compiler.lowering.hidden.messages import message_stages
from recnet.compiler.lowering.levels import shared_lets
from recnet.compiler.lowering.outputs import report_outputs, score_outputs
from recnet.compiler.lowering.priors import score_priors
from recnet.compiler.lowering.reads import Sighting
from recnet.compiler.lowering.routines import (
    EACH_NODE,
    EVERYWHERE,
    cases_of,
    data_row,
    report,
    routines,
    score,
    set_state,
)
from recnet.compiler.lowering.sampling.stages import sampling_stages
from recnet.compiler.lowering.weights import reserve_weights, weigh_structures
from recnet.compiler.methods import describe_hidden, has_gaussian_states
from recnet.compiler.sharing import deciding_inputs, why_not_shared
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.encoding.ancestry import ancestry
from recnet.runtime.manifest import Manifest
from recnet_dsl._host.recursion import deep_recursion
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.first_steps import sparing_first_steps
from recnet_dsl.network.network import Component, Network
from recnet_dsl.network.shifts import NEUTRAL


def lower(network: Network) -> Program:
    """The forward program of a network."""
    return lower_traced(network)[0]


def lower_traced(network: Network) -> tuple[Program, list[Sighting]]:
    """The forward program of a network, and what each read of a variable became in it."""
    return _lower(network, weighted=False)


def lower_weighted(network: Network) -> Program:
    """The forward program of a network, with weights on its scores."""
    return _lower(network, weighted=True)[0]


@deep_recursion()
def _lower(whole: Network, *, weighted: bool) -> tuple[Program, list[Sighting]]:
    given = conditioned(sparing_first_steps(whole))
    network = given.network
    statements = [*network.equations.values(), *network.priors.values(), *network.penalties, *given.classes]
    lowering = Lowering(network, (statement.value for statement in statements))
    rolled = lowering.rolled()
    reserve_weights(lowering.slots, rolled.network.variables.values())
    computed = [c for c in network.components if c.states[0] in lowering.reads.states]
    order = ancestry(network)
    drawn = {name for component in order.components for name in component.states}
    stages = [_component(lowering, component, drawn=component.states[0] in drawn) for component in computed]
    by_class = weighted and not any(variable.hidden for variable in whole.signature.variables)
    likelihood = partial(score_outputs, rolled, by_class)
    stages += [
        Stage("score", ("LIKELIHOOD",), routines(lowering.slots, "likelihood", EVERYWHERE, likelihood)),
        Stage(
            "score",
            ("PENALTY",),
            routines(lowering.slots, "penalty", EACH_NODE, partial(_penalties, lowering)),
        ),
        Stage(
            "score",
            ("PRIOR",),
            routines(lowering.slots, "prior", [(ONCE, "all")], partial(score_priors, lowering)),
        ),
        Stage(
            "result", ("STATES",), routines(lowering.slots, "states", EVERYWHERE, partial(_states, lowering))
        ),
        Stage(
            "result",
            ("OUTPUTS",),
            routines(lowering.slots, "outputs", EVERYWHERE, partial(report_outputs, rolled)),
        ),
        *message_stages(rolled),
        *(gaussian_stages if has_gaussian_states(network) else factor_stages)(lowering),
        *sampling_stages(lowering, order),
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
    lowering = Lowering(network, (equation.value for equation in network.equations.values()))
    inputs, states = (real_variables(network.signature, role) for role in ("input", "state"))
    lowering.slots.track(inputs)
    stages = [
        *(_component(lowering, component) for component in network.components),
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
        *lowering.of_structures.placed([lowering.of_inputs.stage(), *stages]),
    ]
    return Program(tuple(stage for stage in stages if stage.forward), manifest)


def _sharing(network: Network) -> dict[str, bool] | None:
    inputs = {name: network.variables[name].per_link for name in deciding_inputs(network)}
    return None if why_not_shared(network) else inputs


def _component(lowering: Lowering, component: Component, *, drawn: bool = False) -> Stage:
    """The stage of some states. If they depend on a draw, the sampler computes them, and it does not run."""
    equations = [lowering.network.equations[name] for name in component.states]
    states = tuple(lowering.reads.states[name] for name in component.states)

    kept = {} if drawn or states[0].scope is STRUCTURES else _lets_to_keep(lowering, component)

    def fill(context: Context) -> None:
        for equation, state in zip(equations, states, strict=True):
            with context.builder.about(equation.target, equation.span.line):
                for let in (let for let, (user, _) in kept.items() if user is equation.value):
                    context.lowered[let] = _keep(lowering, let, kept[let][1], context)
                set_state(context, state, lowering.lower(equation.value, context))

    cases = cases_of(component, states, (equation.value for equation in equations))
    forward = routines(lowering.slots, "_".join(component.states[:3]), cases, fill)
    lowering.reads.kept |= {let: buffer for let, (_, buffer) in kept.items()}
    buffers = (*states, *(buffer for _, buffer in kept.values()))
    return Stage("component", (), forward, states=buffers, unless=("SAMPLE",) * drawn)


def _lets_to_keep(lowering: Lowering, component: Component) -> dict[e.Named, tuple[e.Expr, Buffer]]:
    """The `let`s that a component computes at every node and others need too, each with its first user."""
    equations, slots = lowering.network.equations, lowering.slots
    own = shared_lets(lowering.analysis, (equations[name].value for name in component.states))
    own = {let: users for let, users in own.items() if let not in lowering.reads.kept}
    others = [equation.value for name, equation in equations.items() if name not in component.states]
    others += [penalty.value for penalty in lowering.network.penalties]
    needed: set[e.Expr] = set()
    # What lies only under a kept `let` is not needed again.
    while own and others:
        if (expr := others.pop()) not in needed:
            needed.add(expr)
            others += () if expr in own or expr in lowering.reads.kept else expr.operands()
    return {
        let: (users[0], Buffer(let.name, "state", slots.size_of(let.type), NODES))
        for let, users in own.items()
        if let in needed
    }


def _keep(lowering: Lowering, let: e.Named, buffer: Buffer, context: Context) -> Value:
    value = context.stored(lowering.real(let, context), let.name)
    set_state(context, buffer, value)
    return value


def _penalties(lowering: Lowering, context: Context) -> None:
    for penalty in lowering.network.penalties:
        with context.builder.about("penalty", penalty.span.line):
            score(context, "penalty", lowering.real(penalty.value, context))


def _belonging_to(context: Context, states: list[Variable]) -> list[Variable]:
    return [state for state in states if state.per_structure == (context.scope is STRUCTURES)]


def _seeds(lowering: Lowering, states: list[Variable], context: Context) -> None:
    for state in _belonging_to(context, states):
        value = lowering.reads.read(state.name, NEUTRAL, context)
        assert isinstance(value, Value)
        seeds = lowering.slots.array(f"{state.name}_seed", value.size, what="seed", variable=state.name)
        seed = arrays.loaded(MemRef(seeds, data_row(state, context), 0, value.size))
        score(context, None, context.fold("sum", context.apply("mul", seed, value)))


def _states(lowering: Lowering, context: Context) -> None:
    _report(lowering, [lowering.network.variables[name] for name in lowering.reads.states], context)


def _report(lowering: Lowering, states: list[Variable], context: Context) -> None:
    for state in _belonging_to(context, states):
        report(lowering.slots, state, context, lowering.reads.read(state.name, NEUTRAL, context))
