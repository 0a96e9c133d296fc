"""The expression `x[v]`, which is `x` at the node `v` of a reduction over `nodes`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import Bag, Value, describe, shape_of, unnamed
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link, Shift, Step
from recnet_dsl.span import Span
from recnet_dsl.types import Random


def node_link(expr: e.Expr) -> Link | None:
    """The link, if `expr` is the `v` of a reduction over `nodes`."""
    return expr.link if isinstance(expr, e.LinkPosition) and expr.link.range == "nodes" else None


def of_own_node(expr: e.Expr) -> str | None:
    """A phrase for what `expr` is, if it has a meaning only at a node and is no plain read of a variable."""
    if isinstance(expr, e.Fact) and expr.name != "round":
        return "a parameter per node" if expr.name == "node" else "a structural fact"
    if isinstance(expr, e.Reduce | e.Switch) and expr.link.range not in ("nodes", "bag"):
        return f"a reduction over `{expr.link.range}`"
    if isinstance(expr, e.LinkRead):
        return "the label of a link"
    if isinstance(expr, e.Read) and expr.shift.steps and not expr.shift.over_nodes:
        return "a shifted read"
    return None


def reads_own_node(expr: e.Expr, context: Context) -> bool:
    """Whether `expr` reads, with no shift, a variable that has a value at each node."""
    return (
        isinstance(expr, e.Read)
        and not expr.shift.steps
        and not context.variables[expr.variable].per_structure
    )


def at_node(value: Value, link: Link, span: Span, serials: Iterator[int]) -> e.Expr:
    """A copy of `value` that reads at the node `link` all that it read at its own node."""
    context = value.context
    if isinstance(bag := value.expr, Bag):
        read = at_node(value.holding(bag.read), link, span, serials)
        assert isinstance(read, e.Read)
        return replace(bag, read=read, span=span)
    if isinstance(value.type, Random):
        raise value.misfit("a value")
    parts = list(e.walk(value.expr))
    context.moved += sum(bool(part.operands()) and not isinstance(part, e.Convert) for part in parts)
    what = f"the model, with the expression at {context.report.place(span)} copied for `{link.name}`"
    limits.check("operations", context.moved, what)
    for part in reversed(parts):
        _require_movable(part, value, link)
    if not any(reads_own_node(part, context) for part in parts):
        message = f"{value.text} is the same at every node, so it takes no `[{link.name}]`"
        raise Mistake("RN004", span, message, help=f"drop the `[{link.name}]`")

    varying: set[e.Expr] = set()
    for part in parts:
        if reads_own_node(part, context) or varying.intersection(part.operands()):
            varying.add(part)
    # The copy of a reduction is another reduction, and so has a link of its own.
    links = {
        part.link: replace(part.link, serial=next(serials))
        for part in parts
        if isinstance(part, e.Reduce) and part in varying
    }
    renamed = {_to(old): _to(new) for old, new in links.items()}
    copies: dict[e.Expr, e.Expr] = {}
    for part in parts:
        if reads_own_node(part, context):
            assert isinstance(part, e.Read)
            place = span if part is value.expr else part.span
            copies[part] = replace(part, shift=_to(link), span=place)
        elif isinstance(part, e.Read) and part.shift in renamed:
            copies[part] = replace(part, shift=renamed[part.shift])
        elif isinstance(part, e.Member) and part.link in links:
            copies[part] = replace(part, link=links[part.link])
        elif any(operand in copies for operand in part.operands()):
            copies[part] = _rebuilt(part, copies, links, context)
    return copies[value.expr]


def _to(link: Link) -> Shift:
    return Shift((Step("node", link),))


def _require_movable(part: e.Expr, value: Value, link: Link) -> None:
    what = "`dropout`" if isinstance(part, e.Dropout) else of_own_node(part)
    if what is None:
        return
    whole = unnamed(value.expr)
    is_all = part is whole or (isinstance(whole, e.Index) and part is whole.index)
    message = (
        f"{value.text} {'is' if is_all else 'uses'} {what}, so it cannot be read at the node `{link.name}`"
    )
    kind = describe(value.type) if shape_of(value.expr) else "real"
    help = f"compute it in a state, such as `state s : {kind}`, and read `s[{link.name}]`"
    notes = [] if is_all else [(part.span, what)]
    raise Mistake("RN111", value.span, message, "only at its own node", help=help, notes=notes)


def _rebuilt(part: e.Expr, copies: dict[e.Expr, e.Expr], links: dict[Link, Link], context: Context) -> e.Expr:
    """`part`, with the copies of its operands. A `let` loses its name, which is that of the value here."""
    if isinstance(part, e.Named):
        return copies[part.value]

    def moved(field: Any) -> Any:
        if isinstance(field, tuple):
            return tuple([moved(item) for item in field])
        if isinstance(field, Link):
            return links.get(field, field)
        return copies.get(field, field) if isinstance(field, e.Expr) else field

    names: tuple[str, ...] = part.__match_args__
    copy = replace(part, **{name: moved(getattr(part, name)) for name in names})
    for axis in range(len(shape_of(part))):
        if (part, axis) in context.derived_axes:
            context.derived_axes[copy, axis] = context.derived_axes[part, axis]
    return copy
