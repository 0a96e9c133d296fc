"""This module converts a table and data to the arrays that the compiled `Runner` takes."""

import numpy as np
from numpy.typing import NDArray

from recnet.automata._run import Runner
from recnet.automata.table import Table
from recnet.encoding.attributes import column_of, describe_attributes
from recnet.structures import Structures
from recnet.structures.arrays import first, offsets_of
from recnet.structures.columns import ABSENT, BadValue
from recnet.structures.structures import store_of
from recnet_dsl import declarations, limits, types


def runner_of(table: Table) -> Runner:
    symbols = {symbol: code for code, symbol in enumerate(table.symbols)}
    codes = np.array([symbols[symbol] for symbol, _ in table.rules], np.int64)
    return Runner(
        offsets_of(np.bincount(codes)),
        np.array([rank for _, rank in table.rules], np.int64),
        offsets_of([rows.size for rows in table.rules.values()]),
        np.concatenate([np.empty(0, np.int32), *(rows.ravel() for rows in table.rules.values())]),
        table.final.astype(np.uint8),
        table.deterministic,
    )


def symbols_of(data: Structures, attribute: str) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """Each node's symbol code, and the vocabulary. Data that no automaton can run on is refused."""
    store_of(data).skeleton.require_acyclic("an automaton runs")
    if (structure := first(data.supersources == -2)) is not None:
        raise data._error(
            "an automaton gives its verdict at the supersource, but there are several sources\n"
            "help: add one with `with_supersource`",
            structure,
        )
    if not data.offsets[-1]:
        return np.empty(0, np.int32), ()
    column = column_of(declarations.Variable(attribute, "input", types.Categorical(1), attribute), data)
    if column is None:
        raise data._error(
            f"the data has no attribute `{attribute}` for the automaton to read; "
            f"{describe_attributes(data)}\nhelp: `attribute=` names another"
        )
    try:
        categories = column.categories()
    except BadValue as bad:
        raise data._error(f"in `{attribute}`, {bad.reason}", node=bad.row) from None
    if (node := first(categories.codes < 0)) is not None:
        fault = "has no value" if categories.codes[node] == ABSENT else "is a list"
        raise data._error(
            f"`{attribute}` {fault} here, but an automaton reads one symbol at each node", node=node
        )
    return categories.codes, categories.vocabulary


def run(runner: Runner, table: Table, data: Structures, attribute: str) -> NDArray[np.bool_]:
    codes, vocabulary = symbols_of(data, attribute)
    known = {symbol: code for code, symbol in enumerate(table.symbols)}
    symbols = np.array([known.get(symbol, -1) for symbol in vocabulary], np.int32)[codes]
    largest = int(np.diff(data.offsets).max(initial=0))
    limits.check("memory", largest * runner.words * 8, f"the states of a structure of {largest:,} nodes")
    return runner.accepts(
        data.offsets, data.supersources, data.child_offsets, data.children, symbols, largest
    )
