"""The two short forms that reduce over a bag: `E[words]` and `len(words)`."""

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration import indexing
from recnet_dsl.elaboration.values import INTEGER, Bag, Value, shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link
from recnet_dsl.span import Span


def sum_of_rows(table: Value, words: Value, span: Span, serial: int) -> e.Expr:
    """Check `table[words]`, which adds up the row of each member."""
    bag, link = words.expr, _link(words, serial)
    assert isinstance(bag, Bag)
    member = words.holding(e.Member(link, type=bag.type, span=words.span))
    try:
        row = indexing.index(table, member, span, live=True)
    except Mistake as mistake:
        if mistake.span == words.span and shape_of(table.expr):
            mistake.help = f"declare the axis as `{bag.read.variable}`"
        raise
    return e.Reduce("sum", link, row, bag=bag.read, type=row.type, span=span)


def length(words: Value, span: Span, serial: int) -> e.Expr:
    """Check `len(words)`, which counts the members."""
    if not isinstance(words.expr, Bag):
        raise words.misfit("a bag for `len`", "it counts the values of an input that is `many`")
    one = e.Constant(1, type=INTEGER, span=span)
    return e.Reduce("sum", _link(words, serial), one, bag=words.expr.read, type=INTEGER, span=span)


def _link(words: Value, serial: int) -> Link:
    """A link for the members, with a name that the model does not declare, since the views print it."""
    name = "w"
    while name in words.context.symbols:
        name += "'"
    return Link(name, "bag", serial)
