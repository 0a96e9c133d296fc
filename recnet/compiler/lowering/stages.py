"""A network to a program: a stage for each component, each part of the objective, and the results."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from recnet.compiler.ir.reals import ZERO, from_whole
from recnet.compiler.ir.statements import Order, Program, Routine, Score, Stage
from recnet.compiler.ir.terms import INNER, LEAVES, NODES, ONCE, STRUCTURES, Entry, Place, Row, Scope, Whole
from recnet.compiler.ir.wholes import NIL, calc, own_place
from recnet.compiler.lowering import arrays, densities
from recnet.compiler.lowering.context import Context, Sheet, Value
from recnet.compiler.lowering.control import write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.reads import bounds_of
from recnet.compiler.lowering.slots import ID, ROOT, STRUCTURE, STRUCTURE_ID
from recnet.errors import BuildError
from recnet_dsl import expressions as e
from recnet_dsl.declarations import Variable
from recnet_dsl.network import Component, Network
from recnet_dsl.shifts import NEUTRAL
from recnet_dsl.types import Categorical, Real

_CASES = {LEAVES: "_leaves", INNER: "_inner", STRUCTURES: "_supersources"}


def lower(network: Network) -> Program:
    """The forward program of a network."""
    for variable in network.variables.values():
        if variable.hidden:
            raise BuildError(f"`{variable.name}` is a hidden variable, and those are not compiled yet")
    statements = [*network.equations.values(), *network.priors.values(), *network.penalties]
    lowering = Lowering(network, (statement.value for statement in statements))
    stages = [_component(lowering, component) for component in network.components]
    stages += [*_objective(lowering), *_results(lowering)]
    return Program(tuple(stage for stage in stages if stage.forward), lowering.slots.manifest())


def _routines(
    name: str, cases: list[tuple[Scope, Order]], fill: Callable[[Context], None]
) -> tuple[Routine, ...]:
    """Run `fill` for each case, and sort its statements into routines. What needs no row comes first."""
    sheet = Sheet()
    for root, _ in cases:
        node = NIL if root is ONCE else Entry(ROOT, Row(root)) if root is STRUCTURES else Row(root)
        fill(Context(sheet, root, root, node))
    routines = []
    orders: dict[Scope, Order] = {ONCE: "all", **dict(cases)}
    for root, order in orders.items():
        if statements := tuple(s for s in sheet.statements if s.site.scope.root is root):
            suffix = "_once" if root is ONCE and cases[0][0] is not ONCE else _CASES.get(root, "")
            routines.append(Routine(name + suffix, root, order, statements))
    return tuple(routines)


def _looks_down(lowering: Lowering, roots: list[e.Expr]) -> bool:
    """Whether expressions come out simpler at leaves, or at the other nodes."""
    for expr in e.walk(*roots):
        match expr:
            case e.Read(_, shift) if shift.steps and shift.steps[0].to == "child":
                return True
            case e.Reduce(_, link, _) | e.Switch(link, _, _) if link.range != "parents":
                return True
            case e.Fact("leaf" | "outdegree" | "height"):
                return True
    return False


def _component(lowering: Lowering, component: Component) -> Stage:
    equations = [lowering.network.equations[name] for name in component.states]
    states = tuple(lowering.reads.states[name] for name in component.states)

    def fill(context: Context) -> None:
        for equation, state in zip(equations, states, strict=True):
            with context.sheet.about(equation.target, equation.span.line):
                value = lowering.lower(equation.value, context)
                if isinstance(value, Value) and context.site(value.term).scope is ONCE:
                    value = context.stored(value)
                write(context, context.here, Place(state, context.node, 0, state.size), value)

    order: Order = "chunks" if component.direction == "flat" else component.direction
    cases: list[tuple[Scope, Order]] = [(NODES, order)]
    if _looks_down(lowering, [equation.value for equation in equations]):
        cases = (
            [(INNER, order), (LEAVES, "chunks")] if order == "down" else [(LEAVES, "chunks"), (INNER, order)]
        )
    name = "_".join(component.states[:3])
    return Stage(name, "component", _routines(name, cases, fill), states=states)


def _score(context: Context, total: Literal["likelihood", "penalty", "prior"], value: Value) -> None:
    root = context.scope.root
    structure = 0 if root is ONCE else Row(root) if root is STRUCTURES else Entry(STRUCTURE, Row(root))
    if value.term != ZERO:
        context.emit(
            Score(context.here, total, context.store(value, "score"), structure, line=context.sheet.line)
        )


def _outputs(lowering: Lowering, context: Context) -> Iterator[tuple[Variable, e.Expr]]:
    """The outputs that belong to this context's rows."""
    for name, variable in lowering.network.variables.items():
        if variable.role == "output" and variable.at_supersource == (context.scope is STRUCTURES):
            equation = lowering.network.equations[name]
            with context.sheet.about(name, equation.span.line):
                yield variable, equation.value


def _likelihood(lowering: Lowering, context: Context) -> None:
    reads = lowering.reads
    for variable, distribution in _outputs(lowering, context):
        if not variable.random:
            continue
        row = Entry(STRUCTURE_ID, Row(STRUCTURES))
        data = (
            reads.at_row(variable, row, row)
            if variable.at_supersource
            else reads.at_node(variable, context.node)
        )
        value: densities.Observed
        if isinstance(variable.type, Categorical):
            assert not isinstance(data, Value)
            present, value = calc("ne", data, NIL), densities.Category(data, reads.set_of(variable, data))
        else:
            at_root = variable.at_supersource
            present = (
                reads.present_at_row(variable, row)
                if at_root
                else reads.present_at_node(variable, context.node)
            )
            value = data if isinstance(data, Value) else Value(from_whole(data), 1)
        observed = context.branch(present, "observed")
        _score(observed, "likelihood", densities.log_density(lowering, distribution, value, observed))


def _penalties(lowering: Lowering, context: Context) -> None:
    for penalty in lowering.network.penalties:
        with context.sheet.about("penalty", penalty.span.line):
            _score(context, "penalty", lowering.real(penalty.value, context))


def _priors(lowering: Lowering, context: Context) -> None:
    for name, prior in lowering.network.priors.items():
        with context.sheet.about(f"{name}_prior", prior.span.line):
            value = arrays.loaded(own_place(lowering.slots.params[name]))
            _score(context, "prior", densities.log_density(lowering, prior.value, value, context))


def _objective(lowering: Lowering) -> Iterator[Stage]:
    everywhere: list[tuple[Scope, Order]] = [(NODES, "chunks"), (STRUCTURES, "chunks")]
    yield Stage(
        "likelihood", "likelihood", _routines("likelihood", everywhere, partial(_likelihood, lowering))
    )
    yield Stage("penalty", "penalty", _routines("penalty", everywhere[:1], partial(_penalties, lowering)))
    yield Stage("prior", "prior", _routines("prior", [(ONCE, "all")], partial(_priors, lowering)))


def _report(lowering: Lowering, context: Context, variable: Variable, value: Value | Whole) -> None:
    """Write a value to its row of a result, which is in the caller's order of nodes."""
    size = value.size if isinstance(value, Value) else 1
    within = (
        None
        if isinstance(value, Value) or isinstance(variable.type, Real)
        else bounds_of(variable.type, nil=True)
    )
    result = lowering.slots.array(
        f"{variable.name}_result", size, within, what="result", variable=variable.name
    )
    row = Entry(STRUCTURE_ID if context.scope is STRUCTURES else ID, Row(context.scope))
    write(context, context.here, Place(result, row, 0, size), value)


def _results(lowering: Lowering) -> Iterator[Stage]:
    def states(context: Context) -> None:
        for name in lowering.reads.states:
            value = lowering.reads.read(name, NEUTRAL, context)
            _report(lowering, context, lowering.network.variables[name], value)

    def outputs(context: Context) -> None:
        for variable, expr in _outputs(lowering, context):
            slots, type = lowering.slots, variable.type
            size = slots.size(type.size) if isinstance(type, Categorical) else slots.size_of(type)
            value = (
                densities.mean(lowering, expr, size, context)
                if variable.random
                else lowering.lower(expr, context)
            )
            _report(lowering, context, variable, value)

    yield Stage("states", "states", _routines("states", [(NODES, "all")], states))
    yield Stage(
        "outputs", "outputs", _routines("outputs", [(NODES, "chunks"), (STRUCTURES, "chunks")], outputs)
    )
