"""This module makes an automaton's rules the starting point of a trainable model."""

import math

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import one_of, whole_number
from recnet.automata.automaton import Automaton, checked_automaton
from recnet.automata.minimal import minimized
from recnet.automata.source import acceptor_head, outdegree_of, shapes_note
from recnet.automata.subsets import determinized
from recnet.automata.table import Table
from recnet.model import Model
from recnet.model.compiling import compile_source
from recnet_dsl import limits

NOISE = 0.5
"""The bound on the learned weights at their start."""
LEAK = 1e-12
"""The probability of each other state in a complete hidden model. A zero could never be learned away."""
_UNKNOWN = -1


def inject(
    automaton: Automaton,
    *,
    kind: str = "neural",
    partial: bool = False,
    spare: int = 0,
    dtype: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    backend: str = "compiled",
) -> Model:
    """Return a trainable model that starts out as the automaton. Its output `label` is 1 for an accepted
    tree.

    `kind` is "neural", a high-order network, or "hidden", a hidden recursive model. Where no rule fits, the
    model rejects; with `partial`, such cases are unknown, and start at random. `spare` adds states that no
    rule mentions.
    """
    table, kind = checked_automaton(automaton)._table, one_of("kind", kind, ("neural", "hidden"))
    if not table.deterministic:
        # Where rules are missing, states that look equal or useless may be neither.
        table = determinized(table) if partial else minimized(table)
    # Units are numbered as the table's states: `EMPTY` first, and then the one for "no rule fits".
    units = table.size + (not partial) + whole_number("spare", spare, least=0)
    units, outdegree = max(units, 2), outdegree_of(table)
    limits.check(
        "memory",
        24 * len(table.symbols) * units ** min(outdegree + 1, 100),
        f"the weights of {len(table.symbols):,} symbols, {units - 1:,} states and outdegree {outdegree:,}",
    )
    text = (_network_text if kind == "neural" else _hidden_text)(table, automaton._attribute, units)
    text += "" if partial else shapes_note(table)
    model = compile_source(text, dtype=dtype, seed=seed, threads=threads, backend=backend)
    targets, verdicts = _targets(table, units, partial), np.full(units, _UNKNOWN)
    verdicts[: table.size] = table.final  # An empty structure is rejected.
    if not partial:
        verdicts[table.size] = 0
    if kind == "neural":
        _set_network(model, targets, verdicts)
    else:
        _set_hidden(model, targets, verdicts, 0.0 if partial else LEAK)
    return model


def _targets(table: Table, units: int, partial: bool) -> NDArray[np.int64]:
    """The next unit, by symbol and the unit at each position."""
    outdegree, symbols = outdegree_of(table), {symbol: code for code, symbol in enumerate(table.symbols)}
    targets = np.full((len(symbols), *[units] * outdegree), _UNKNOWN)
    if not partial:
        targets[(slice(None), *[slice(table.size + 1)] * outdegree)] = table.size
    for (symbol, rank), rows in table.rules.items():
        children = np.pad(rows[:, :-1], ((0, 0), (0, outdegree - rank)))
        targets[(symbols[symbol], *children.T)] = rows[:, -1]
    return targets


def _one_hot(codes: NDArray[np.int64], size: int) -> NDArray[np.bool_]:
    hot: NDArray[np.bool_] = codes[..., None] == np.arange(size)
    return hot


def _network_text(table: Table, attribute: str, units: int) -> str:
    outdegree = outdegree_of(table)
    axes = ", ".join(["symbol", *["n"] * (outdegree + 1)])
    children = " @ ".join(f"q{position}^-1 X" for position in range(outdegree, 0, -1))
    return f"""\
# A high-order network with a unit for each state of an automaton. Unit 0 stands for a missing child.
{acceptor_head(table, attribute, "dags", "X : real[n]")}
const n = {units}

param rules : real[{axes}] = 0 fixed
param w     : real[{axes}] = uniform(-{NOISE}, {NOISE})
param final : real[label, n] = 0 fixed
param C     : real[label, n] = uniform(-{NOISE}, {NOISE})

frontier X = {[1] + [0] * (units - 1)}

X = softmax(rules[symbol] @ {children} + w[symbol] @ {children})
label ~ Categorical(logits = final @ X + C @ X)
"""


def _set_network(model: Model, targets: NDArray[np.int64], verdicts: NDArray[np.int64]) -> None:
    """Set weights under which every state stays within `0.1 / outdegree` of its corner, at any depth.

    If the children do, their product gives the right rule a share of at least 0.9. Its target's logit then
    leads each other by `0.8 * strength - 2 * NOISE`, and the softmax leaves the others what the bound allows.
    """
    units, outdegree = len(verdicts), targets.ndim - 1
    strength = (math.log(units * outdegree / 0.1) + 2 * NOISE) / 0.8
    rules = np.moveaxis(_one_hot(targets, units), -1, 1)
    model.params.update({"rules": strength * rules, "final": strength * _one_hot(verdicts, 2).T})


def _hidden_text(table: Table, attribute: str, units: int) -> str:
    outdegree = outdegree_of(table)
    return f"""\
# A hidden recursive model with a value for each state of an automaton.
{acceptor_head(table, attribute, "trees", f"X : categorical({units - 1})")}
param move : simplex[symbol, {"X?, " * outdegree}X]
param emit : simplex[X, label]

X ~ Categorical(move[symbol, {", ".join(f"q{position}^-1 X" for position in range(1, outdegree + 1))}])
label ~ Categorical(if X == nil then [1, 0] else emit[X])
"""


def _set_hidden(model: Model, targets: NDArray[np.int64], verdicts: NDArray[np.int64], leak: float) -> None:
    # A `?` axis has nil last, and the values count from 0.
    targets = np.roll(targets, -1, axis=tuple(range(1, targets.ndim))) - 1
    for name, codes, rest in (("move", targets, leak), ("emit", verdicts[1:], LEAK)):
        rows = np.array(model.params[name])
        rows[codes >= 0] = np.where(_one_hot(codes[codes >= 0], rows.shape[-1]), 1, rest)
        model.params[name] = rows / rows.sum(axis=-1, keepdims=True)
