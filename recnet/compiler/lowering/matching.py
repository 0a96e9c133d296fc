"""The rules of a `match`, as tables: one look-up per subject, however many rules there are."""

from collections.abc import Sequence

from recnet.compiler.ir.indices import NIL, calc, exists
from recnet.compiler.ir.terms import IndexExpr
from recnet.compiler.tensors.context import Context
from recnet_dsl.limits import limits

Pattern = tuple[int | None, ...]
NO_RULE = -1
_TESTS_PER_STATEMENT = 16


def place_among(context: Context, code: IndexExpr, named: Sequence[IndexExpr]) -> IndexExpr:
    """The index of `code` in `named`, or `len(named)` if it is not there. Nil stays nil."""
    code = context.store_index(code, "subject")
    index = calc("select", exists(code), len(named), NIL)
    for number, other in enumerate(named):
        index = calc("select", calc("eq", code, other), number, index)
        if number % _TESTS_PER_STATEMENT == _TESTS_PER_STATEMENT - 1:
            index = context.store_index(index, "label")
    return index


def decision_tables(patterns: Sequence[Pattern], outcomes: Sequence[int]) -> list[tuple[int, list[int]]]:
    """For each subject, a width and a table.

    A subject with the code c reads the entry `start + min(c + 1, width - 1)`, where `start` is what the
    subject before it read, or 0. What the last one reads is the outcome of the first rule that fits.
    """
    subjects = len(patterns[0])
    widths = [
        3 + max(-1 if code is None else code for code in codes) for codes in zip(*patterns, strict=True)
    ]
    # Once a rule fits whatever is left, the rules after it cannot fire.
    settled = [max((i for i, code in enumerate(p) if code is not None), default=-1) for p in patterns]
    tables = []
    states: dict[tuple[int, ...], int] = {tuple(range(len(patterns))): 0}
    for subject, width in enumerate(widths):
        limits.check("memory", 100 * len(states) * width, "the tables of a `match`")
        following: dict[tuple[int, ...], int] = {}
        table = []
        for rules in states:
            fitting: list[list[int]] = [[] for _ in range(width)]
            for rule in rules:
                code = patterns[rule][subject]
                for live in fitting if code is None else [fitting[code + 1]]:
                    if not live or settled[live[-1]] > subject:
                        live.append(rule)
            for live in fitting:
                if subject + 1 < subjects:
                    table.append(following.setdefault(tuple(live), len(following)) * widths[subject + 1])
                else:
                    table.append(outcomes[live[0]] if live else NO_RULE)
        tables.append((width, table))
        states = following
    return tables
