"""The edges of the recursive network: those that are declared, those that equations read, and RN106."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.reads import check_path, shifted_per_structure
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import Invalid
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Edge, Equation
from recnet_dsl.network.shifts import NEUTRAL, Link, Shift, Step
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Written:
    """An edge, with the places to point at for a mistake in its source, its target or its shift."""

    edge: Edge
    source: Span
    target: Span
    shift: Span
    statement: Span
    over_neighbors: bool = False
    """Whether an `edge` statement says `neighbors`. A link's label has no shift even then."""

    @property
    def text(self) -> str:
        edge = self.edge
        shifted = edge.shift.steps and not edge.shift.over_nodes
        shift = "neighbors" if edge.shift.over_neighbors and len(edge.shift.steps) == 1 else edge.shift
        return f"edge {edge.source} -> {edge.target}" + (f" : {shift}" if shifted else "")


_EVERY_NODE = Shift((Step("node", Link("v", "nodes", 0)),))
_EVERY_NEIGHBOR = Shift((Link("k", "neighbors", 0).step,))


def links_of(shift: Shift) -> list[Link]:
    return list(dict.fromkeys(step.position for step in shift.steps if isinstance(step.position, Link)))


def _key(source: str, shift: Shift) -> Hashable:
    """The key that tells edges apart. It ignores a link's name, and which reduction binds the link."""
    renamed = {
        link: Link("", "parents" if link.range == "parents" else "children", i)
        for i, link in enumerate(links_of(shift))
    }
    steps = (
        Step(step.to, renamed[step.position]) if isinstance(step.position, Link) else step
        for step in shift.steps
    )
    return source, tuple(steps)


def declared_edges(
    elaborator: Elaborator, statements: list[syntax.Edge], defined: Collection[str]
) -> tuple[dict[str, list[Written]], set[str]]:
    """The edges into each variable, as written, and the variables that have an edge with a mistake too.

    The variables that are `defined` have an equation.
    """
    context, report = elaborator.context, elaborator.context.report
    found: dict[str, dict[Hashable, Written]] = {}
    faulty: set[str] = set()
    total = 0
    for statement in statements:
        total += len(statement.sources) * len(statement.targets) * max(1, len(statement.paths))
        limits.check("operations", total, f"the edges of {report.file}")
        sources, targets = _variables(statement.sources, context), _variables(statement.targets, context)
        context.used.update(name.text for name in sources)
        shifts: list[tuple[Shift, Span | None]] = [] if statement.paths else [(NEUTRAL, None)]
        for path in statement.paths:
            if isinstance(path, syntax.Neighbors):
                shifts.append((_EVERY_NEIGHBOR, path.span))
                continue
            with report.attempt():
                scope, shifted = Scope(constant="a shift"), statement.sources[0].text
                shifts.append((check_path(elaborator, path, scope, shifted, free_links=True), path.span))
        if len(sources) < len(statement.sources) or len(shifts) < len(statement.paths):
            faulty.update(name.text for name in targets)
        for target, source, (shift, place) in product(targets, sources, shifts):
            edge = Edge(source.text, target.text, shift, place or source.span.through(target.span))
            if mistake := _misplaced(edge, context):
                report.add(mistake)
                faulty.add(target.text)
                continue
            if _pools(context.variables[source.text], context.variables[target.text]) and not shift.steps:
                edge = replace(edge, shift=_EVERY_NODE)
            elif context.variables[target.text].per_link and target.text not in defined:
                # As in its equation, `q[k]` is the other end of its own link.
                edge = replace(edge, shift=_starting_over("neighbors", shift))
            label = context.variables[source.text]
            if (
                edge.shift.over_neighbors
                and len(shift.steps) == 1
                and label.per_link
                and label.role == "input"
            ):
                edge = replace(edge, shift=NEUTRAL)
            written = Written(
                edge, source.span, target.span, edge.span, statement.span, shift == _EVERY_NEIGHBOR
            )
            first = found.setdefault(target.text, {}).setdefault(_key(source.text, edge.shift), written)
            if first is not written:
                notes = [(first.shift, "first here")]
                report.add(
                    Mistake(
                        "RN003",
                        written.shift,
                        f"`{written.text}` is declared twice",
                        "again here",
                        notes=notes,
                    )
                )
    return {target: list(edges.values()) for target, edges in found.items()}, faulty


def _pools(source: Variable, target: Variable) -> bool:
    """Whether `target` has no node in the structure of `source`, and so reads it at all of them."""
    apart = target.per_structure or (source.side, target.side) == ("source", "target")
    return apart and not source.per_structure


def _starting_over(range: Literal["parents", "neighbors"], shift: Shift) -> Shift:
    """`shift`, with its first step over `range` if that is a `q[k]`, which both ranges spell alike."""
    link = shift.steps[0].position if shift.steps else None
    if not (isinstance(link, Link) and link.range in ("parents", "neighbors")):
        return shift
    return Shift((replace(link, range=range).step, *shift.steps[1:]))


def _misplaced(edge: Edge, context: Context) -> Mistake | None:
    """The mistake of an edge that needs a node at an end that is per structure."""
    source, target = context.variables[edge.source], context.variables[edge.target]
    if source.per_structure and edge.shift.steps:
        return shifted_per_structure(context.symbols[source.name], edge.span)
    if target.per_structure and (edge.shift.steps or source.per_link):
        what = "a shift to start from" if edge.shift.steps else f"the links of `{source.name}`"
        message = f"`{target.name}` is per structure, so it has no node for {what}"
        help = f"give this edge to a state `s` at the nodes, and write `edge s -> {target.name}`"
        return Mistake("RN111", edge.span, message, help=help, notes=[context.symbols[target.name].note])
    return None


def _variables(names: Iterable[syntax.Name], context: Context) -> list[syntax.Name]:
    found = []
    for name in names:
        with context.report.attempt():
            symbol = context.symbol(name)
            if not symbol.is_variable:
                message = f"an edge joins variables, and `{name.text}` is {symbol.noun}"
                raise Mistake("RN004", name.span, message, "no variable", notes=[symbol.note])
            context.variable(name.text)
            found.append(name)
    return found


def _reads(equation: Equation) -> Iterator[Edge]:
    for expr in e.walk(equation.value):
        if isinstance(expr, e.Read):
            yield Edge(expr.variable, equation.target, expr.shift, expr.span)
        elif isinstance(expr, e.LinkRead):
            yield Edge(expr.variable, equation.target, Shift((expr.link.step,) * expr.far), expr.span)


def _by_position(edge: Edge, context: Context) -> Iterator[Edge]:
    """A link over `positions` is an edge for each of them, the same as if each were written out."""
    links = [link for link in links_of(edge.shift) if link.range == "positions"]
    outdegree = (context.structures and context.structures.outdegree) or 1
    if links:
        what = f"the shifts of the read at {context.report.place(edge.span)}"
        limits.check(
            "operations", outdegree ** len(links) * len(edge.shift.steps), what, hint="reduce over `children`"
        )
    for choice in product(range(1, outdegree + 1), repeat=len(links)) if links else [()]:
        positions: dict[object, int] = dict(zip(links, choice, strict=True))
        steps = [
            Step("child", positions[s.position], outdegree == 1) if s.position in positions else s
            for s in edge.shift.steps
        ]
        yield replace(edge, shift=Shift(tuple(steps)))


def start_edges(start: Equation, context: Context) -> list[Written]:
    """The edges of what a start reads. No `edge` statement declares them."""
    return [replace(w, edge=replace(w.edge, start=True)) for w in equation_edges(start, [], True, context)]


def equation_edges(
    equation: Equation, declared: list[Written], complete: bool, context: Context
) -> list[Written]:
    """The edges into the target of `equation`: those `declared`, if any, and they must be what it reads.

    They are not `complete` if one of them had a mistake.
    """
    stated = {_key(written.edge.source, written.edge.shift): written for written in declared}
    found: dict[Hashable, Written] = {}
    seen = set()
    for read in _reads(equation):
        key = _key(read.source, read.shift)
        if (form := (key, tuple(link.range for link in links_of(read.shift)))) in seen:
            continue
        seen.add(form)
        if key in stated and "positions" in form[1]:
            # `edge x -> y : q[k]^-1` stands for a reduction over either range of children.
            written = stated.pop(key)
            for edge in _by_position(read, context):
                stated[_key(edge.source, edge.shift)] = replace(
                    written, edge=replace(edge, span=written.shift)
                )
        for edge in _by_position(read, context):
            found.setdefault(
                _key(edge.source, edge.shift), Written(edge, edge.span, edge.span, edge.span, equation.span)
            )
    if not declared:
        return list(found.values())
    # No shift spells a read through `nodes`, so a neutral edge stands for it, as `q[k]` may for `neighbors`.
    for key, written in found.items():
        shift = written.edge.shift
        plain = _key(written.edge.source, NEUTRAL if shift.over_nodes else _starting_over("parents", shift))
        if (shift.over_nodes or (shift.over_neighbors and key not in stated)) and plain in stated:
            given = stated[plain] if plain in found else stated.pop(plain)
            stated[key] = replace(given, edge=replace(given.edge, shift=written.edge.shift))
    target, report = equation.target, context.report
    extra = [written for key, written in found.items() if key not in stated]
    for written in extra if complete else ():
        read = written.edge
        text = read.shift.before(read.source)
        message = f"the equation of `{target}` reads `{text}`, but none of its edges does"
        help = f"add `{written.text}`, or drop all its edges: an equation implies them"
        notes = [(declared[0].target, f"the edges of `{target}` start here")]
        report.add(Mistake("RN106", read.span, message, "no such edge", help=help, notes=notes))
    for key, written in stated.items():
        if key not in found and not isinstance(equation.value, Invalid):
            message = f"`{written.text}` is declared, but the equation of `{target}` does not read it"
            notes = [(equation.span, "the equation")]
            report.add(
                Mistake(
                    "RN106",
                    written.shift,
                    message,
                    "never read",
                    help="remove the edge, or read it",
                    notes=notes,
                )
            )
    return [*stated.values(), *extra]
