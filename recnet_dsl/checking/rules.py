"""The rules on the edges that touch inputs and outputs: RN101 to RN103."""

from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.declare import autoregressive_inputs
from recnet_dsl.elaboration.edges import Written


def check_roles(edges: list[Written], context: Context) -> None:
    """Check the edges that touch inputs and outputs. A `penalty` counts as a target of its own."""
    history = autoregressive_inputs(context)
    for written in edges:
        source, target = context.variables[written.edge.source], context.variables.get(written.edge.target)
        # A bag, or an input on graphs, cannot be a history at all, which has its own diagnostic.
        mirrored = None if source.many or context.over_graphs else history.get(source.name)
        for mistake in _role_mistakes(written, source, target, mirrored, context):
            context.report.add(mistake)


def _role_mistakes(
    written: Written, source: Variable, target: Variable | None, mirrored: Variable | None, context: Context
) -> list[Mistake]:
    steps, notes, mistakes = written.edge.shift.steps, [context.symbols[source.name].note], []
    pooled = written.edge.shift.over_nodes
    help: str | None
    if target and target.role == "input":
        message = f"the input `{target.name}` cannot depend on `{source.name}`: no edge enters an input"
        help = f"to model it, declare `{target.name}` as a `state` or an `output`"
        mistakes.append(
            Mistake("RN101", written.target, message, help=help, notes=[context.symbols[target.name].note])
        )
    # A generator draws its outputs in order, so one may read another, and what earlier nodes have computed.
    if context.generates and not source.hidden:
        return mistakes
    if source.role == "output":
        message = f"`{written.edge.target}` reads the output `{source.name}`, but no edge leaves an output"
        help = "compute what both need as a `state`"
        if steps and not (pooled or written.edge.shift.over_neighbors or context.over_graphs):
            help = f"for its earlier values, shift an input: `input previous : ... from {source.attribute}`"
        mistakes.append(Mistake("RN102", written.source, message, "an output", help=help, notes=notes))
    elif mirrored and mirrored.per_structure:
        message = f"nothing may read `{source.name}`, which holds the output `{mirrored.name}`"
        mistakes.append(Mistake("RN102", written.source, message, "would give the answer away", notes=notes))
    elif mirrored and not (steps and all(step.to == "child" for step in steps)):
        message = f"only a child shift may read `{source.name}`, which holds the output `{mirrored.name}`"
        help = f"let a state read it at a child, as in `q1^-1 {source.name}`"
        mistakes.append(
            Mistake("RN102", written.source, message, "would give the answer away", help=help, notes=notes)
        )
    elif mirrored and target and target.role == "output":
        message = f"the output `{target.name}` reads `{source.name}` through a shift"
        help = (
            f"an autoregressive input is read by a state, not by the output itself: {_through_state(written)}"
        )
        return [Mistake("RN103", written.shift, message, "a shifted edge", help=help)]
    if steps and not pooled and target and target.role == "output" and not target.per_structure:
        message = f"the output `{target.name}` reads `{source.name}` at another node, which no output may"
        help = None if source.role == "output" else _through_state(written)
        mistakes.append(Mistake("RN103", written.shift, message, "a shifted edge", help=help))
    return mistakes


def _through_state(written: Written) -> str:
    return f"let a state read `{written.edge.shift} {written.edge.source}`, and the output read that state"
