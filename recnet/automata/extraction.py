"""The automaton that a trained model follows."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from recnet.automata import running
from recnet.automata.acceptor import Acceptor, Shape
from recnet.automata.automaton import Automaton
from recnet.automata.minimal import minimized
from recnet.automata.models import is_small_automaton, table_of
from recnet.automata.questions import Hypothesis
from recnet.automata.source import noted_shapes
from recnet.automata.table import EMPTY, Table
from recnet.engine.state import checked_structures
from recnet.errors import DataError
from recnet.model import Model
from recnet.structures import Structures

CORNER = 0.1
"""A state counts as discrete if each of its units is within this distance of 0 or 1."""
MOST_CORNERS = 2_000
MOST_RULES = 200_000
"""Up to this size a model that is an automaton is converted whole."""
STATE_PRICE = 2
"""The number of disagreements that a state must remove to be worth having."""
PATIENCE = 16
"""The search ends when it has this many states more than twice those of the best automaton so far."""
TEST_NODES = 1_000_000
"""The most nodes in the subtrees that hypotheses are tested on."""


def extract(model: Model, data: Structures) -> Automaton:
    """Return the minimal automaton that an acceptor follows on trees like `data`.

    The model must have one categorical input, and one two-valued output `at supersource`. The labels of
    `data` are not read. The result's `agreement` is the share of `data` on which it and the model give the
    same verdict.
    """
    acceptor = Acceptor(model)
    data = checked_structures(data)
    data = data[data.supersources != -1]
    if not len(data):
        raise data._error("`extract` needs at least one tree")
    subtrees, roots = _subtrees(acceptor, data)
    verdicts = acceptor.verdicts(data)
    shapes = _shapes(acceptor, subtrees)
    table = _from_rules(acceptor) or _from_corners(acceptor, shapes)
    if table is None or (_verdicts(table, data, acceptor) != verdicts).any():
        table = _from_questions(acceptor, shapes, subtrees, roots)
    table = minimized(table)
    table = Table(tuple(f"q{number}" for number in range(len(table.names))), table.final, table.rules)
    agreement = float(np.mean(_verdicts(table, data, acceptor) == verdicts))
    return Automaton._holding(table, acceptor.attribute, agreement)


def _verdicts(table: Table, data: Structures, acceptor: Acceptor) -> NDArray[np.bool_]:
    return running.run(running.runner_of(table), table, data, acceptor.attribute)


def _subtrees(acceptor: Acceptor, data: Structures) -> tuple[list[int], list[int]]:
    """The distinct subtrees of the data, smallest first, and those that are whole structures."""
    codes, vocabulary = running.symbols_of(data, acceptor.attribute)
    symbols, offsets, children = codes.tolist(), data.child_offsets.tolist(), data.children.tolist()
    trees = [EMPTY] * (len(symbols) + 1)  # The last serves the index -1.
    for node in np.argsort(data.heights, kind="stable").tolist():
        below = [trees[child] for child in children[offsets[node] : offsets[node + 1]]]
        while below and below[-1] == EMPTY:
            below.pop()
        trees[node] = acceptor.terms.add(vocabulary[symbols[node]], tuple(below))
    distinct = sorted(dict.fromkeys(trees[:-1]), key=acceptor.terms.sizes.__getitem__)
    return distinct, [trees[root] for root in data.supersources.tolist()]


def _shapes(acceptor: Acceptor, subtrees: list[int]) -> list[Shape]:
    """The shapes that occur in the data or in injected rules.

    On others, a trained model's verdict is arbitrary.
    """
    nodes = (acceptor.terms.nodes[tree] for tree in subtrees)
    seen = {(symbol, tuple(child != EMPTY for child in children)) for symbol, children in nodes}
    symbols, outdegree = set(acceptor.symbols), acceptor.signature.structures.outdegree or 0
    noted = noted_shapes(acceptor.model.network.text)
    return sorted(seen | {shape for shape in noted if shape[0] in symbols and len(shape[1]) <= outdegree})


def _from_rules(acceptor: Acceptor) -> Table | None:
    """The automaton that a model is, if it has learned nothing and has a verdict on every tree."""
    if acceptor.model.params or not is_small_automaton(acceptor, MOST_RULES):
        return None
    try:
        return table_of(acceptor)
    except DataError:
        return None


def _from_corners(acceptor: Acceptor, shapes: Sequence[Shape]) -> Table | None:
    """The automaton of the rounded states, if every transition ends near a corner of the unit cube."""
    model, signature = acceptor.model, acceptor.signature
    states = [variable for variable in signature.variables if variable.role == "state"]
    if not signature.causal or any(state.per_structure or state.gaussian for state in states):
        return None
    hidden = any(variable.hidden for variable in signature.variables)
    corners: set[Hashable] = set()

    def keys(data: Structures) -> list[Hashable] | None:
        columns = [np.zeros((len(data), 1))]
        for name, values in (model.states(data) | (model.filter(data, given=()) if hidden else {})).items():
            column = values[data.supersources]
            if column.ndim == 1 and name in model.alphabets:
                column = column[:, None] == np.array(model.alphabets[name], column.dtype)
            columns.append(column.reshape(len(data), -1))
        units = np.hstack(columns)
        if not (np.abs(units - (units > 0.5)) <= CORNER).all():
            return None
        found: list[Hashable] = [row.tobytes() for row in np.packbits(units > 0.5, axis=1)]
        corners.update(found)
        return found if len(corners) <= MOST_CORNERS else None

    explored = acceptor.explore(shapes, keys)
    return None if explored is None else explored[1]


def _from_questions(
    acceptor: Acceptor, shapes: Sequence[Shape], subtrees: list[int], roots: list[int]
) -> Table:
    """The best of ever finer automata learned from the model's verdicts.

    Each state has a price, because a model errs here and there, and copying its errors takes many states.
    """
    sizes = acceptor.terms.sizes
    tests = _within_budget(acceptor, subtrees) + _within_budget(
        acceptor, sorted(roots, key=sizes.__getitem__)
    )
    tests = sorted(dict.fromkeys(tests), key=sizes.__getitem__)
    data, verdicts = acceptor.terms.unfold(tests, acceptor.attribute), np.array(acceptor.judge(tests))
    hypothesis = Hypothesis(acceptor, shapes)
    best, least = hypothesis.table(), math.inf
    while STATE_PRICE * len(hypothesis) < least and len(hypothesis) <= 2 * len(best.names) + PATIENCE:
        table = hypothesis.table()
        wrong = np.flatnonzero(_verdicts(table, data, acceptor) != verdicts)
        if (cost := len(wrong) + STATE_PRICE * len(hypothesis)) < least or not len(wrong):
            best, least = table, cost
        if not len(wrong):
            break
        hypothesis.refine(tests[wrong[0]])
    return best


def _within_budget(acceptor: Acceptor, trees: list[int]) -> list[int]:
    totals = np.cumsum([float(acceptor.terms.sizes[tree]) for tree in trees])
    return trees[: int(np.searchsorted(totals, TEST_NODES, side="right"))]
