"""The default local functions, written in the language itself: what is checked is what `--expand` prints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.edges import Written, links_of
from recnet_dsl.elaboration.equations import always_computed
from recnet_dsl.elaboration.values import describe_size
from recnet_dsl.network.shifts import Link, Shift
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Integer, Real


@dataclass(frozen=True, slots=True)
class Default:
    """The statements that a variable's edges expand to, and the built-in functions that they call."""

    parameters: dict[str, str]
    equation: str
    builtins: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Source:
    variable: Variable
    read: str
    links: tuple[Link, ...]
    """The reductions that `read` must stand in."""
    shifted: bool
    written: Written

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.variable.type, Categorical)

    @property
    def is_pooled(self) -> bool:
        """Whether it is averaged over the nodes, for a target per structure."""
        return self.written.edge.shift.over_nodes

    @property
    def axis(self) -> str:
        """The axis that it indexes, with an entry for nil if it can be."""
        shift = self.written.edge.shift
        single = len(shift.steps) == 1 and bool(links_of(shift))
        beyond = self.shifted and not single and self.variable.frontier.kind == "default"
        return self.variable.name + "?" * (self.variable.optional or beyond)

    def summed(self, term: str) -> str:
        for link in self.links:
            range = "source" if self.is_pooled and self.variable.side else link.range
            term = f"{'mean' if self.is_pooled else 'sum'}({link.name} in {range}: {term})"
        return term


def default_function(target: Variable, edges: list[Written], context: Context) -> Default:
    """The expansion of `edges`. Only the deviation of a real output depends on which variables are hidden."""
    name, type = target.name, target.type
    own_link = Link(next(_unused("k", context)), "neighbors", 0) if target.per_link else None
    both_ways = any(written.over_neighbors for written in edges)
    sources = [
        _source(written, own_link, "neighbors" if both_ways else "children", context) for written in edges
    ]
    head = f"{name}[{own_link.name}]" if own_link else name
    own = _axes(target, edges[0].target, context)
    sums = ("sum",) * any(source.links and not source.is_pooled for source in sources)
    if target.role == "state" and isinstance(type, Integer):
        message = f"a `count` state has no default local function, so `{name}` needs an equation"
        raise Mistake("RN005", edges[0].target, message, help=f"write `{head} = ...`")
    if isinstance(type, Categorical) and (what := always_computed(target)):
        message = (
            f"the default of a categorical is random, which {what} cannot be, so `{name}` needs an equation"
        )
        raise Mistake("RN005", edges[0].target, message, help=f"write `{head} = ...`")
    if target.role == "state" and isinstance(type, Real):
        parameters, affine = _affine(name, own, sources, [], context)
        return Default(parameters, f"{head} = tanh({affine})", ("tanh", *sums))

    selectors = [
        source
        for source in sources
        if source.is_categorical and not (source.is_pooled or source.variable.many)
    ]
    for source in selectors:
        if source.links:
            message = f"a table has no axis for the links of `{source.read}`, so `{name}` needs an equation"
            help = "mix over them with `Switch(k in children: ...)`"
            if source.links[0].range == "neighbors":
                help = f"add up a row for each: `sum(k in neighbors: W[{source.read}])`"
            raise Mistake("RN004", source.written.shift, message, help=help)
    axes = [source.axis for source in selectors]
    if isinstance(type, Categorical) and len(selectors) == len(sources):
        table = f"{name}_table"
        equation = f"{name} ~ Categorical({table}{_brackets([source.read for source in sources])})"
        return Default({table: _param(table, "simplex", [*axes, name])}, equation, ("Categorical",))
    parameters, affine = _affine(name, own, sources, selectors, context)
    if isinstance(type, Categorical):
        return Default(parameters, f"{name} ~ Categorical(logits = {affine})", ("Categorical", *sums))
    if isinstance(type, Integer):
        return Default(parameters, f"{name} ~ Poisson(exp({affine}))", ("Poisson", "exp", *sums))
    deviation = "1"
    if any(source.variable.hidden for source in sources):
        parameters[f"{name}_sd"] = _param(f"{name}_sd", "positive", axes + own)
        deviation = f"{name}_sd{_brackets([source.read for source in selectors])}"
    return Default(parameters, f"{name} ~ Normal({affine}, {deviation})", ("Normal", *sums))


def _affine(
    name: str, own: list[str], sources: list[_Source], selectors: list[_Source], context: Context
) -> tuple[dict[str, str], str]:
    """A bias and a term for each other source, with one set of weights for each value of the `selectors`."""
    leading, chosen = [source.axis for source in selectors], _brackets([source.read for source in selectors])
    parameters, terms = {}, []
    for i, source in enumerate(sources, 1):
        weight = f"{name}_w{i}"
        if source in selectors:
            continue
        if source.is_categorical:
            # An absent input selects zeros, and needs no row.
            rows = source.variable.name if source.variable.role != "state" else source.axis
            indices = _brackets([*(selector.read for selector in selectors), source.read])
            axes, term = [*leading, rows, *own], source.summed(weight + indices)
        else:
            columns = _axes(source.variable, source.written.source, context)
            axes, times = leading + own + columns, f"{weight}{chosen} {'@' if columns else '*'} "
            term = (
                times + source.summed(source.read) if source.is_pooled else source.summed(times + source.read)
            )
        parameters[weight] = _param(weight, "real", axes)
        terms.append(term)
    bias = f"{name}_bias"
    parameters[bias] = _param(bias, "real", leading + own)
    return parameters, " + ".join([bias + chosen, *terms])


def _unused(letter: str, context: Context) -> Iterator[str]:
    return (name for i in count() if (name := f"{letter}{i or ''}") not in context.symbols)


def _source(
    written: Written, own: Link | None, range_of_labels: Literal["neighbors", "children"], context: Context
) -> _Source:
    """The read for one edge. A target per link reads along its `own` link, and sums over no `neighbors`."""
    edge = written.edge
    variable = context.variable(edge.source)
    unused = (
        name
        for name in _unused("v" if edge.shift.over_nodes else "k", context)
        if not own or name != own.name
    )
    links = {
        link: own if own and link.range == "neighbors" else replace(link, name=next(unused))
        for link in links_of(edge.shift)
    }
    steps = [
        replace(s, position=links[s.position]) if isinstance(s.position, Link) else s
        for s in edge.shift.steps
    ]
    read = Shift(tuple(steps)).before(variable.name)
    ranged = list(links.values())
    if variable.per_link:
        if steps and (variable.role == "input" or len(steps) > 1 or not ranged):
            but = " but that along its link" * (variable.role == "state")
            raise Mistake(
                "RN004", written.shift, f"`{variable.name}` has a value per link, so it takes no shift{but}"
            )
        ranged = ranged or [
            own or Link(next(unused), "neighbors" if variable.role == "state" else range_of_labels, 0)
        ]
        read += f"[{ranged[0].name}]"
    return _Source(variable, read, tuple(link for link in ranged if link != own), bool(steps), written)


def _axes(variable: Variable, span: Span, context: Context) -> list[str]:
    """A variable's axis as its declaration spells it, so that the expansion follows a changed constant."""
    type = variable.type
    if not isinstance(type, Real):
        return [variable.name] if isinstance(type, Categorical) else []
    if len(type.shape) > 1:
        message = f"a default local function takes scalars and vectors, and `{variable.name}` is neither"
        raise Mistake("RN004", span, message, help="write an equation")
    statement = context.symbols[variable.name].statement
    assert isinstance(statement, syntax.Variable)
    spans = [axis.span for axis in statement.type.items]
    return [
        context.report.text_at(span) or describe_size(size)
        for span, size in zip(spans, type.shape, strict=True)
    ]


def _brackets(items: list[str]) -> str:
    return f"[{', '.join(items)}]" if items else ""


def _param(name: str, kind: str, axes: list[str]) -> str:
    return f"param {name} : {kind}{_brackets(axes)}"
