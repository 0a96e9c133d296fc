"""Costs as rows of text, and as plain values for JSON."""

from typing import Any

import sympy

from recnet.views.costs import Costs
from recnet_dsl import limits
from recnet_dsl.diagnostics.report import counted

_MEMORY = {
    "parameters": "parameters",
    "optimizer": "their gradients, and Adam's moments",
    "training": "workspace to train",
    "prediction": "workspace to predict",
}


def as_rows(costs: Costs) -> list[tuple[str, str]]:
    """The costs as rows of a topic and a line. A topic is named only in its first row."""
    fixed = costs.parameters - costs.learned
    topics = {
        "alphabets": [
            f"|{name}| = {size:,}, with the slot for unseen values"
            if size
            else f"|{name}| is open: data that has its values will size it"
            for name, size in costs.alphabets.items()
        ],
        "parameters": [_formula(costs.parameters) + f", of which {_formula(fixed)} fixed" * (fixed != 0)],
        "operations": [
            f"per {place}: {_formula(products)} multiply-adds in products, {_formula(others)} others"
            for place, (products, others) in costs.operations.items()
        ],
        "rounds": [
            f"{', '.join(states)}: {rounds:,}, all counted"
            if isinstance(rounds, int)
            else f"{', '.join(states)}: until stable; one is counted, and a run takes up to {limits.rounds:,}"
            for states, rounds in costs.rounds
        ],
        "batch": [_batch(costs)],
        "waves": [_waves(costs)],
        "memory": _memory(costs),
        "inference": _inference(costs),
    }
    return [("" if at else topic, line) for topic, lines in topics.items() for at, line in enumerate(lines)]


def as_values(costs: Costs) -> dict[str, object]:
    """The costs as JSON values. A figure that depends on an open alphabet is None."""
    is_open, load = None in costs.alphabets.values(), costs.load
    clique = costs.clique and {"variables": costs.clique[0], "entries": _number(costs.clique[1])}
    return {
        "alphabets": costs.alphabets,
        "parameters": _number(costs.parameters),
        "learned_parameters": _number(costs.learned),
        "operations": {
            place.replace(" ", "_"): {"multiply_adds": _number(products), "others": _number(others)}
            for place, (products, others) in costs.operations.items()
        },
        "batch": {"structures": load.structures, "nodes": load.nodes, "links": load.links},
        "waves": costs.waves,
        "sweeps": costs.sweeps,
        "dtype": costs.dtype,
        "memory_bytes": costs.memory,
        "memory_is_partial": is_open or costs.method not in ("none", "inward-outward"),
        "inference": {"method": costs.method, "largest_clique": clique}
        | ({} if costs.classes is None else {"latent_class_values": _number(costs.classes)}),
    } | ({"rounds": [{"states": states, "rounds": n} for states, n in costs.rounds]} if costs.rounds else {})


def _number(count: Any) -> int | None:
    return int(count) if count is not None and count.is_Integer else None


def _formula(count: Any) -> str:
    terms = []
    for term in sympy.Add.make_args(count.expand()):
        factor, symbols = term.as_coeff_Mul()
        names = "" if symbols == 1 else str(symbols).replace("**", "^").replace("*", " ")
        terms.append((-len(names), names, f"{int(factor):,}" * (factor != 1 or not names)))
    return " + ".join(f"{factor} {names}".strip() for _, names, factor in sorted(terms))


def _batch(costs: Costs) -> str:
    nodes = counted(costs.load.nodes, "node")
    if costs.waves is None:
        return f"taken to have {nodes}, since there is no data"
    count = costs.load.structures
    return f"{f'the {count:,} largest structures' if count > 1 else counted(count, 'structure')}, {nodes}"


def _waves(costs: Costs) -> str:
    if not costs.sweeps:
        return "none needed: " + (
            "a round computes all nodes together" if costs.rounds else "no state is recursive"
        )
    each = "one per height, or per turn in the target" if costs.generates else "one per height"
    waves = each if costs.waves is None else f"{costs.waves:,}"
    return f"{waves}, in {'one sweep' if costs.sweeps == 1 else f'each of {costs.sweeps} sweeps'}"


def _memory(costs: Costs) -> list[str]:
    lines = [f"{_bytes(costs.memory[key]):>9}  {words}" for key, words in _MEMORY.items()]
    notes = [f"in {costs.dtype}"]
    notes += ["with two values in each open alphabet"] * (None in costs.alphabets.values())
    notes += ["without the tables of inference"] * (costs.method not in ("none", "inward-outward"))
    return [", ".join(notes), *lines]


def _bytes(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(max(count.bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{count / 1024**power:,.1f} {units[power]}" if power else f"{count} B"


def _inference(costs: Costs) -> list[str]:
    if costs.classes is None:
        return [_method(costs)]
    repeated = (
        f"the operations run once for each of the {_formula(costs.classes)} values of the latent classes"
    )
    return [repeated] if costs.method == "none" else [_method(costs), repeated]


def _method(costs: Costs) -> str:
    if costs.method == "none":
        return "none needed: nothing is hidden"
    if costs.clique is None:
        reason = (
            "depends on the structure" if costs.waves is None else "is not sought in so large a structure"
        )
        return f"{costs.method}; its largest clique {reason}"
    variables, entries = costs.clique
    size = "" if entries is None else f" and {_formula(entries)} entries"
    return f"{costs.method}; its largest clique has {counted(variables, 'variable')}{size}"
