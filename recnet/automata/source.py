"""This module writes automata as `.rn` text."""

import json
import re
from collections.abc import Iterable

from recnet._support.arguments import ArgumentError
from recnet.automata.acceptor import Shape
from recnet.automata.table import EMPTY, Table, unused_name
from recnet_dsl import limits, parse

_RESERVED = re.compile(
    r"q(_?([0-9]+|L|R))?|model|const|input|state|output|param|frontier|let|fn|edge|penalty"
    r"|if|then|else|and|or|not|match|in|nil"
)
_SHAPES = "# The given rules cover, with x for a child and _ for an empty position: "
_TOO_LARGE = "call `minimize` first, or `accepts`, which takes the rules as data"


def spelled(label: str) -> str:
    """A label or an attribute as the language reads it."""
    plain = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", label) and not _RESERVED.fullmatch(label)
    return label if plain else json.dumps(label, ensure_ascii=not label.isprintable())


def categorical(labels: Iterable[str]) -> str:
    return "categorical{" + ", ".join(map(spelled, labels)) + "}"


def outdegree_of(table: Table) -> int:
    return max([1, *(rank for _, rank in table.rules)])


def acceptor_head(table: Table, attribute: str, structures: str, state: str) -> str:
    """The declarations that every acceptor has. `state` is the declaration of its state."""
    if not table.rules:
        raise ArgumentError("the automaton has no symbols, and a model's input needs at least one")
    source = "" if attribute == "symbol" else f" from {spelled(attribute)}"
    target = " from accepted" if attribute == "label" else ""
    return (
        f"model Acceptor over {structures}(outdegree = {outdegree_of(table)})\n\n"
        f"input  symbol : {categorical(table.symbols)}{source}\n"
        f"state  {state}\n"
        f"output label : categorical(2){target} at supersource\n"
    )


def shapes_note(table: Table) -> str:
    """A comment that tells `extract` what the model knows without data. It is saved with the model."""
    shapes: dict[str, list[str]] = {}
    for (symbol, _), rows in table.rules.items():
        patterns = ("".join("_x"[child != EMPTY] for child in row[:-1]) for row in rows.tolist())
        shapes.setdefault(symbol, []).extend(sorted(set(patterns)))
    return f"\n{_SHAPES}{json.dumps(shapes)}\n"


def noted_shapes(text: str) -> list[Shape]:
    """The shapes that `shapes_note` wrote in `text`.

    A note that was edited into something else gives none.
    """
    try:
        shapes = json.loads(text.partition(f"\n{_SHAPES}")[2].partition("\n")[0])
        return [
            (symbol, tuple(mark == "x" for mark in pattern.rstrip("_")))
            for symbol, patterns in shapes.items()
            for pattern in patterns
        ]
    except (ValueError, AttributeError, TypeError, RecursionError):
        return []


def as_rules(table: Table, attribute: str) -> str:
    """A deterministic automaton as a `match`."""
    outdegree = outdegree_of(table)
    # This lower bound on the text's size is checked first, so that a huge text is never made.
    least = table.rule_count * (11 + 3 * outdegree)
    limits.check("model_bytes", least, f"the text of {table.rule_count:,} rules", hint=_TOO_LARGE)
    stuck = unused_name("stuck", table.names)
    names = ["nil", *map(spelled, table.names)]
    symbols = {symbol: spelled(symbol) for symbol in table.symbols}
    rules = [
        [symbols[symbol], *(names[child] for child in children + [EMPTY] * (outdegree - rank)), names[target]]
        for (symbol, rank), children, target in table.listed()
    ]
    lines = [
        "# A frontier-to-root tree automaton. `label` is 1 for the trees that it accepts.",
        acceptor_head(table, attribute, "dags", f"S : {categorical([*table.names, stuck])}"),
        f"S = match symbol, {', '.join(f'q{k}^-1 S' for k in range(1, outdegree + 1))} {{",
        *(
            f"    {', '.join(rule[:-1])} -> {rule[-1]}"
            for rule in [*rules, ["_"] * (outdegree + 1) + [stuck]]
        ),
        "}",
        "label = match S {",
        *(f"    {name} -> 1" for name, final in zip(names, table.final, strict=True) if final),
        "    _ -> 0",
        "}\n",
    ]
    text = "\n".join(lines)
    limits.check(
        "model_bytes", len(text.encode()), f"the text of {table.rule_count:,} rules", hint=_TOO_LARGE
    )
    parse(text)  # Any other limit that the text is past is better met here than by whoever compiles it.
    return text
