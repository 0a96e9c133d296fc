"""The dropout of a constant, which drops whole terms of a reduction: `dropout(1, p) * E[w]`."""

from collections.abc import Iterable
from dataclasses import replace

from recnet_dsl.elaboration.values import BOOLEAN, INTEGER
from recnet_dsl.network import expressions as e
from recnet_dsl.network.folding import entries


def for_each(dropout: e.Dropout, bound: Iterable[e.LinkPosition | e.Member]) -> e.Dropout:
    """`dropout`, with a mask for each neighbor or member that is `bound` about it, if it drops a constant.

    A mask varies with the links that its operand mentions. So the operand is put under a test of each, whose
    two branches are the same.
    """
    value, span = dropout.value, dropout.span
    links = [each for each in bound if each.link.range in ("neighbors", "bag")]
    if not links or entries(value) is None:
        return dropout
    for each in links:
        test: e.Expr = e.IsNil(each, type=BOOLEAN, span=span)
        if isinstance(each, e.LinkPosition):
            test = e.Apply("lt", (each, e.Constant(1, type=INTEGER, span=span)), type=BOOLEAN, span=span)
        value = e.If(test, value, value, type=value.type, span=span)
    return replace(dropout, value=value)
