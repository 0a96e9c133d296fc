"""What a model with latent classes has beside the stages of its conditioned network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recnet.compiler.conditioning import Conditioned, descendants
from recnet.compiler.ir.indices import calc, part_of
from recnet.compiler.ir.reals import ONE
from recnet.compiler.ir.statements import Loop, Routine, Score, Stage, Statement, Write
from recnet.compiler.ir.terms import ONCE, STRUCTURES, Entry, Load, MemRef, Row
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.analysis import Level
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.laws import over
from recnet.compiler.lowering.observations import averaging
from recnet.compiler.lowering.routines import routines, score
from recnet.compiler.lowering.slots import ID, Slots
from recnet.compiler.tensors.context import Context, Value
from recnet.encoding.ancestry import Ancestry
from recnet.runtime.manifest import Classes
from recnet_dsl.network.network import Network
from recnet_dsl.types import Categorical


def class_stage(lowering: Lowering, given: Conditioned) -> Stage:
    """The stage that scores the present values of the classes under their distributions."""

    def fill(context: Context) -> None:
        for equation in given.classes:
            kind = over(equation.value)
            assert isinstance(kind, Categorical)
            code = lowering.slots.code(Classes.label(equation.target))
            value = densities.Category(code, Value(ONE, lowering.slots.size(kind.size)))
            with context.builder.about(equation.target, equation.span.line):
                score(context, "likelihood", densities.log_density(lowering, equation.value, value, context))

    return Stage("score", ("CLASSES",), routines(lowering.slots, "classes", [(STRUCTURES, "chunks")], fill))


def with_node_scores(slots: Slots, stages: Sequence[Stage]) -> list[Stage]:
    """The stages, with each node's terms of the log-likelihood also added up by node, if the task asks."""
    scores = slots.array("node_score", 1, what=Classes.NODE_SCORES)
    asked = calc("sub", slots.extent(Classes.NODE_SCORES), 2)

    def recorded(statement: Statement) -> Iterator[Statement]:
        yield statement
        root = statement.domain.scope.root
        if (
            isinstance(statement, Score)
            and statement.total == "likelihood"
            and root not in (ONCE, STRUCTURES)
        ):
            ref = part_of(MemRef(scores, Entry(ID, Row(root)), 0, 1), 0, 1, asked)
            yield Loop(statement.domain, 1, (Write(ref, Load(statement.value), "add"),), line=statement.line)

    def rewritten(routine: Routine) -> Routine:
        return replace(routine, statements=tuple(new for old in routine.statements for new in recorded(old)))

    return [
        replace(stage, forward=tuple(map(rewritten, stage.forward))) if stage.purpose == "score" else stage
        for stage in stages
    ]


def describe_classes(lowering: Lowering, given: Conditioned, whole: Network) -> Classes:
    """What the runtime needs to know of the latent classes of the network `whole`."""
    variables = given.network.variables
    outputs = (v for v in variables.values() if v.role == "output" and v.random)
    return Classes(
        variables=tuple(equation.target for equation in given.classes),
        computed=tuple(n for n, v in variables.items() if whole.variables[n].hidden and not v.hidden),
        readers=given.network.signature.conditional,
        angles=tuple(v.name for v in outputs if averaging(lowering, v).is_circular),
        uniform=all(lowering.analysis.level[eq.value] is Level.PARAMETERS for eq in given.classes),
        penalised=bool(whole.penalties),
    )


def why_not_sampled(whole: Network, order: Ancestry) -> str | None:
    """The classes are drawn before all else, so they cannot wait for another draw."""
    drawn = descendants(whole, order.history)
    for name, variable in whole.variables.items():
        if variable.latent_class and name in drawn:
            return (
                f"{whole.file} cannot be sampled: the distribution of `{name}` (line "
                f"{whole.equations[name].span.line}) reads the past of an output, which is drawn after it"
            )
    return None
