"""The rules of generators: RN116 on what is not yet generated, and RN117 on sides and shapes."""

from collections.abc import Iterator, Mapping

from recnet_dsl.checking.cycles import cycles, graph_of
from recnet_dsl.declarations import FACTS, SHAPE, Generator, Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation
from recnet_dsl.span import Span

_UNKNOWN_FACTS = {
    "leaf": "draw it with `leaf ~ ...`; or, if `outdegree` is drawn, write `outdegree == 0`",
    "outdegree": "draw it with `outdegree ~ ...`, in the place of `leaf` and `last`",
    "height": "`depth` and `position` are known",
    "degree": "`depth` and `position` are known",
}


def check_generator(
    edges: list[Written],
    equations: Mapping[str, Equation],
    penalties: list[Equation],
    frontiers: Mapping[str, Span],
    context: Context,
) -> None:
    """Check that each node can be made from the source and the nodes before it."""
    own = [eq for name, eq in equations.items() if context.variables[name].side == "target"]
    for mistakes in (
        _of_shape(context),
        _of_variables(frontiers, context),
        (mistake for written in edges if (mistake := _across(written, context))),
        _of_order(edges, context),
        _of_facts([*own, *penalties]),
    ):
        for mistake in mistakes:
            context.report.add(mistake)


def _of_shape(context: Context) -> Iterator[Mistake]:
    drawn = [fact for fact in SHAPE if fact in context.symbols or fact in context.doubtful]
    if context.targets is None or drawn in (["outdegree"], ["leaf", "last"]):
        return
    help = "write `outdegree ~ ...`; or `leaf ~ ...` and `last ~ ...`, for any number of children"
    if drawn[:1] == ["outdegree"]:
        place = context.symbols[drawn[1]].span if drawn[1] in context.symbols else context.header["targets"]
        yield Mistake("RN117", place, f"`outdegree` decides `{drawn[1]}`, so both cannot be drawn", help=help)
    elif drawn != ["leaf"] or context.targets.outdegree != 1:
        lacking = {"leaf": "which child is the last", "last": "whether a node has children"}
        message = f"nothing says {lacking[drawn[0]] if drawn else 'how many children a new node has'}"
        yield Mistake("RN117", context.header["targets"], message, "the shape is not drawn", help=help)


def _of_variables(frontiers: Mapping[str, Span], context: Context) -> Iterator[Mistake]:
    attributes: dict[str | None, str] = {}
    for name, variable in context.variables.items():
        place, kind = context.symbols[name].span, variable.frontier.kind
        if variable.side == "source" and variable.random:
            message = f"`{name}` is random, but it belongs to the source, which is given"
            yield Mistake("RN117", place, message, help="only the states of the target can be hidden")
        elif variable.gaussian:
            message = f"the hidden states of a generator are categorical, and `{name}` is real"
            yield Mistake("RN117", place, message, help="a real that the targets hold can be an `output`")
        elif variable.side == "target" and (
            kind == "per position" or (variable.hidden and kind == "learned")
        ):
            message = f"`{name}` belongs to the target, and cannot have this frontier"
            help = "give that case in the equation that reads it, as in `if supersource then ... else ...`"
            yield Mistake("RN117", frontiers[name], message, help=help)
        is_label = variable.side == "target" and (variable.role == "output" or variable.random)
        if (
            is_label
            and variable.attribute
            and (other := attributes.setdefault(variable.attribute, name)) != name
        ):
            message = f"`{name}` and `{other}` would both make the attribute `{variable.attribute}`"
            yield Mistake("RN117", place, message, notes=[context.symbols[other].note])
        if is_label and variable.attribute in FACTS:
            yield Mistake(
                "RN117", place, f"the attribute `{variable.attribute}` is kept for the target's shape"
            )
    for name in (name for name, parameter in context.parameters.items() if parameter.per_node):
        message = f"`{name}` is per node, but the structures of a generator have no skeleton in common"
        yield Mistake("RN117", context.symbols[name].span, message)


def _across(written: Written, context: Context) -> Mistake | None:
    """The mistake of an edge, if it cannot join the places of its ends. A penalty lies at the target."""
    source, reader, shift = context.variables[written.edge.source], written.edge.target, written.edge.shift
    side = context.variables[reader].side if reader in context.variables else "target"
    notes, name = [context.symbols[source.name].note], source.name
    if source.side == "target" and (side == "source" or shift.over_nodes):
        help = f"if `{name}` is the source's, declare it `in source`" if source.role == "state" else None
        if side == "source":
            message = f"`{reader}` belongs to the source, which is read before `{name}` is generated"
            return Mistake("RN116", written.source, message, "not yet generated", help=help, notes=notes)
        message = f"`{name}` belongs to the target, so it has no value at a node of the source"
        return Mistake("RN117", written.source, message, help=help, notes=notes)
    if source.side != side and not (shift.over_nodes or source.per_structure):
        message = f"`{name}` belongs to the source, and `{reader}` to the target, whose nodes are others"
        help = f"read it as `{name}[v]`, in a reduction such as `attend(v in source: ...)`"
        if reader in context.variables and context.variables[reader].role == "state":
            help += f"; or declare `{reader}` `in source`"
        return Mistake("RN117", written.source, message, "at which node?", help=help, notes=notes)
    if side == "target" and any(step.to in ("child", "neighbor") for step in shift.steps):
        return Mistake("RN116", written.shift, f"`{reader}` reads a node that is not yet generated")
    if side == "source" and any(step.sideways for step in shift.steps):
        return Mistake("RN105", written.shift, "only the target has an `elder` and a `previous` node")
    if source.role == "output" and not source.random:
        message = f"`{reader}` reads the output `{name}`, which is computed and not drawn"
        return Mistake(
            "RN102", written.source, message, help="compute what both need as a `state`", notes=notes
        )
    return None


def _of_order(edges: list[Written], context: Context) -> Iterator[Mistake]:
    """The cycles within a node that pass through a draw. Those of states alone have their own rule."""
    variables = context.variables
    within = [w for w in edges if not w.edge.shift.steps and w.edge.target in variables]
    drawn = [written for written in within if variables[written.edge.source].role == "output"]
    for cycle in cycles(graph_of(variables, within), within, drawn):
        name = cycle.closing.edge.source
        yield Mistake(
            "RN116",
            cycle.closing.source,
            f"`{cycle.closing.edge.target}` reads `{name}` before it is generated: {cycle}",
            "not yet generated",
            help=f"read it at an earlier node, as in `q {name}`, `elder {name}` or `previous {name}`",
            notes=cycle.notes,
        )


def _of_facts(equations: list[Equation]) -> Iterator[Mistake]:
    for expr in e.walk(*(equation.value for equation in equations)):
        if isinstance(expr, e.Fact) and expr.name in _UNKNOWN_FACTS:
            message = f"`{expr.name}` depends on nodes that are not yet generated"
            yield Mistake("RN116", expr.span, message, "not yet known", help=_UNKNOWN_FACTS[expr.name])
        elif isinstance(expr, e.Reduce | e.Switch) and expr.link.range not in ("nodes", "bag"):
            yield Mistake(
                "RN116", expr.span, f"`{expr.link.range}` runs over nodes that are not yet generated"
            )


def generator_of(edges: list[Written], context: Context) -> Generator | None:
    """What the header of a sound generator declares, and the order in which its states are computed."""
    if context.targets is None:
        return None
    steps = {
        step.to
        for written in edges
        if _is_computed_state(context.variables[written.edge.source])
        for step in written.edge.shift.steps
    }
    sources = context.structures if context.has_source else None
    if "previous" in steps:
        return Generator(sources, context.targets, "previous")
    return Generator(sources, context.targets, "elder" if "elder" in steps else "parent")


def _is_computed_state(variable: Variable) -> bool:
    return variable.role == "state" and not variable.hidden
