"""Each component of states becomes a stage. One with rounds becomes several, with a loop around them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from recnet.compiler.ir.statements import Carried, Rounds, Stage
from recnet.compiler.ir.terms import NODES, Buffer, Round
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.levels import shared_lets
from recnet.compiler.lowering.routines import cases_of, routines, set_state
from recnet.compiler.tensors.context import Context, Value
from recnet.runtime.manifest import MOST_ROUNDS
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component, Equation, Network


def read_outside_cycles(network: Network, classes: Sequence[Equation]) -> set[str]:
    """The plain states of cycles that are needed after the last round, with all other states."""
    cycles = [component for component in network.components if component.rounds]
    needed = set(network.variables).difference(*(_states(_plain_parts(network, cycle)) for cycle in cycles))
    for cycle in cycles:
        readers = (eq.value for eq in (*network.computations, *classes) if eq.target not in cycle.states)
        read = _read_by(*readers) | _read_by(*(penalty.value for penalty in network.penalties))
        for part in reversed(_plain_parts(network, cycle)):
            if not read.isdisjoint(part.states):
                needed.update(part.states)
                read |= _read_by(*(network.equations[name].value for name in part.states))
    return needed


def state_stages(
    lowering: Lowering, component: Component, needed: Collection[str], *, drawn: bool = False
) -> Iterator[Stage]:
    """The stages of a component. If it depends on a draw, the sampler computes it, and they do not run."""
    network, states = lowering.network, lowering.reads.states
    if not component.rounds:
        stage = _stage(lowering, component, network.equations, states, () if drawn else network.computations)
        yield replace(stage, unless=("SAMPLE",) * drawn)
        return
    for part in (part for part in component.parts if part.states[0] in network.starts):
        yield _stage(lowering, part, network.starts, states, network.computations, "start_")
    yield from _loop(lowering, component)
    after = lowering.reading(lowering.reads.during(_last_round(component), {}))
    for part in (part for part in _plain_parts(network, component) if part.states[0] in needed):
        yield _stage(after, part, network.equations, states)


def unread_states(lowering: Lowering, needed: Collection[str], flag: str) -> tuple[Lowering, list[Stage]]:
    """The stages that compute, for a task that wants `flag`, the states that nothing else needs.

    The lowering that is returned finds those states.
    """
    network, stages = lowering.network, []
    own = {name: replace(state) for name, state in lowering.reads.states.items() if name not in needed}
    for cycle in (component for component in network.components if component.rounds):
        reads = lowering.reads.during(_last_round(cycle), own)
        reads.needs = (flag,)
        for part in (part for part in cycle.parts if part.states[0] in own):
            stage = _stage(lowering.reading(reads), part, network.equations, own)
            stages.append(replace(stage, purpose="result", needs=reads.needs))
    return (lowering.reading(lowering.reads.during(None, own)) if own else lowering), stages


def _loop(outside: Lowering, cycle: Component) -> Iterator[Stage]:
    network, states = outside.network, outside.reads.states
    plain = {
        name: replace(states[name], name=f"{name}_now") for name in _states(_plain_parts(network, cycle))
    }
    following = {
        name: replace(states[name], name=f"{name}_next") for name in cycle.states if name not in plain
    }
    carried = tuple(Carried(states[name], buffer) for name, buffer in following.items())
    name = carried[0].state.name
    if isinstance(cycle.rounds, int):
        reads = outside.reads.during(Round(cycle.rounds), plain)
        reads.rounds = Rounds(name, cycle.rounds, carried)
    else:
        reads, line = outside.reads.during(None, plain), network.equations[name].span.line
        reason = f"`{name}` does not settle within `recnet.limits.rounds` rounds"
        forward, backward = (
            outside.slots.fault(f"{of}{reason}", line, "structure") for of in ("", "the gradient of ")
        )
        reads.rounds = Rounds(name, outside.slots.extent(MOST_ROUNDS), carried, (forward, backward))
    inside = outside.reading(reads)
    inside.outside = outside
    equations = [network.equations[name] for name in cycle.states]
    for part in cycle.parts:
        yield replace(
            _stage(inside, part, network.equations, plain | following, equations), rounds=reads.rounds
        )


def _last_round(cycle: Component) -> int | None:
    return cycle.rounds - 1 if isinstance(cycle.rounds, int) else None


def _plain_parts(network: Network, cycle: Component) -> list[Component]:
    return [part for part in cycle.parts if part.states[0] not in network.starts]


def _states(parts: Sequence[Component]) -> list[str]:
    return [name for part in parts for name in part.states]


def _read_by(*roots: e.Expr) -> set[str]:
    return {expr.variable for expr in e.walk(*roots) if isinstance(expr, e.Read | e.LinkRead)}


def _stage(
    lowering: Lowering,
    component: Component,
    definitions: Mapping[str, Equation],
    targets: Mapping[str, Buffer],
    readers: Sequence[Equation] = (),
    prefix: str = "",
) -> Stage:
    """The stage that writes a component's `definitions` to `targets`, and keeps the `let`s of `readers`."""
    equations = [definitions[name] for name in component.states]
    states = tuple(targets[name] for name in component.states)
    side = lowering.network.variables[component.states[0]].side
    kept = _lets_to_keep(lowering, equations, readers) if states[0].scope is NODES else {}
    kept = {let: own for let, own in kept.items() if not (side and _is_on_both_sides(lowering.network, let))}

    def fill(nodes: Context) -> None:
        for equation, state in zip(equations, states, strict=True):
            with nodes.builder.about(equation.target, equation.span.line):
                for let in (let for let, (user, _) in kept.items() if user is equation.value):
                    nodes.lowered[let] = _keep(lowering, let, kept[let][1], nodes)
                if context := lowering.reductions.each(equation.link, nodes) if equation.link else nodes:
                    set_state(context, state, lowering.lower(equation.value, context))

    cases = cases_of(lowering.network, component, (equation.value for equation in equations))
    forward = routines(lowering.slots, prefix + "_".join(component.states[:3]), cases, fill)
    lowering.reads.kept |= {let: buffer for let, (_, buffer) in kept.items()}
    states += tuple(buffer for _, buffer in kept.values())
    return Stage("component", (), forward, states=states, side=lowering.slots.side(side))


def _lets_to_keep(
    lowering: Lowering, equations: Sequence[Equation], readers: Sequence[Equation]
) -> dict[e.Named, tuple[e.Expr, Buffer]]:
    """The `let`s that `equations` compute at every node and other readers need, each with its first user."""
    own = shared_lets(lowering.analysis, (equation.value for equation in equations))
    own = {let: users for let, users in own.items() if let not in lowering.reads.kept}
    others = [reader.value for reader in readers if not any(reader is each for each in equations)]
    needed: set[e.Expr] = set()
    # What lies only under a kept `let` is not needed again.
    while own and others:
        if (expr := others.pop()) not in needed:
            needed.add(expr)
            others += () if expr in own or expr in lowering.reads.kept else expr.operands()
    return {
        let: (users[0], Buffer(let.name, "state", lowering.slots.size_of(let.type), NODES))
        for let, users in own.items()
        if let in needed
    }


def _is_on_both_sides(network: Network, let: e.Named) -> bool:
    """Whether both sides of a generator use a `let`, which one that reads only facts allows."""
    users = (equation.target for equation in network.computations if let in e.walk(equation.value))
    return (
        len({network.variables[name].side if name in network.variables else "target" for name in users}) > 1
    )


def _keep(lowering: Lowering, let: e.Named, buffer: Buffer, context: Context) -> Value:
    value = context.stored(lowering.real(let, context), let.name)
    set_state(context, buffer, value)
    return value
