"""A generator's variables: which structure has each, and the outputs that draw the target's shape."""

from collections.abc import Iterable, Mapping

from recnet_dsl.declarations import SHAPE, Side
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.network import expressions as e
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_generated
from recnet_dsl.types import Categorical, Random, Real

_OF_SOURCES = ("per link", "for R rounds", "until stable")
_FOR_THE_WHOLE = "draw it at the root, as in `x ~ if supersource then ... else ...`, and pass it down"


def side_of(
    statement: syntax.Variable, modifiers: Mapping[str, syntax.Modifier], context: Context
) -> Side | None:
    """The structure that has the variables which `statement` declares."""
    role, marked = statement.role, modifiers.get("in source")
    if not context.generates:
        if marked:
            message = "only a model that generates has a source"
            help = "drop it, or write a header such as `model Name over trees generates trees`"
            raise Mistake("RN004", marked.span, message, help=help)
        return None
    for words in ("at supersource", "per structure", "given first"):
        if words in modifiers and (role == "output" or not context.has_source):
            message = f"what a generator makes lies at the nodes of its target, and cannot be `{words}`"
            raise Mistake("RN117", modifiers[words].span, message, help=_FOR_THE_WHOLE)
    if role == "input" or marked or "per structure" in modifiers:
        if not context.has_source:
            message = f"`{statement.names[0].text}` belongs to the source, but this model has none"
            help = "name the class of its sources, as in `model Name over sequences generates trees`"
            raise Mistake("RN117", (marked or statement.names[0]).span, message, help=help)
        return "source"
    for words in (words for words in _OF_SOURCES if words in modifiers):
        message = f"a state of the target is computed once at each new node, so it cannot be `{words}`"
        raise Mistake("RN117", modifiers[words].span, message, help="if it is the source's, add `in source`")
    return "target"


def shape_declarations(statements: Iterable[syntax.Node], context: Context) -> list[syntax.Node]:
    """A declaration of each fact that an equation or an edge draws, at the place where it first does."""
    drawn: dict[str, syntax.Name] = {}
    for statement in statements:
        names = statement.targets if isinstance(statement, syntax.Edge) else ()
        if isinstance(statement, syntax.Equation):
            names = tuple(target.name for target in statement.targets)
        for name in names:
            drawn.setdefault(name.text, name)
        if isinstance(statement, syntax.Broken) and statement.word in SHAPE:
            context.doubtful.add(statement.word)
    bound = context.targets and context.targets.outdegree
    types = {"outdegree": f"categorical({bound + 1})" if bound else "count"}
    declarations = []
    for fact in SHAPE:
        if symbol := context.symbols.get(fact):
            message = f"in a generator, `{fact}` is a fact of each new node, and takes no declaration"
            help = f"to draw it, write `{fact} ~ ...` alone; or choose another name"
            context.report.add(Mistake("RN003", symbol.span, message, help=help))
        elif fact in drawn:
            text = f"output {fact} : {types.get(fact, 'categorical(2)')}"
            declarations.append(parse_generated(text, drawn[fact].span, context.report))
    return declarations


def as_certain(value: e.Expr) -> e.Expr:
    """The distribution that is sure of a categorical's `value`, so that any other shape is impossible."""
    assert isinstance(value.type, Categorical)
    size, span = value.type.size, value.span
    sure = e.OneHot(value, size, type=Real((size,)), span=span)
    return e.Distribution("Categorical", (sure,), type=Random(value.type), span=span)
