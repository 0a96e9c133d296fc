"""The words that may follow a type, and which declarations may have each."""

from collections.abc import Iterable

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.parsing import syntax

_ALLOWED = {
    "input": ("from", "optional", "per link", "many"),
    "state": ("from", "per structure", "per link", "for R rounds", "until stable", "in source"),
    "output": ("from", "at supersource", "per structure", "given first"),
    "param": ("from", "per node"),
}
_OWNERS = {
    "optional": "an input",
    "many": "an input",
    "per link": "an input or a state",
    "for R rounds": "a state",
    "until stable": "a state",
    "in source": "a state",
    "at supersource": "an output",
    "given first": "an output",
    "per structure": "a state or an output",
    "per node": "a parameter",
}
_HELP = {
    ("input", "in source"): "drop it: every input of a generator is read from the source",
    ("output", "in source"): "a generator's outputs are the labels of its target",
    ("output", "optional"): "an output may always lack a value",
    ("output", "many"): "for several labels at once, declare a `real[n]` of 0s and 1s with `Bernoulli`",
    (
        "output",
        "per link",
    ): "an output is at a node or per structure: reduce a state per link over `neighbors`",
    ("state", "at supersource"): "a state for the whole structure is `per structure`",
    ("input", "per structure"): "drop it: an input reads an attribute of the structure at every node",
    ("param", "per structure"): "for a value that is inferred for each structure, declare a `state`",
    **{(kind, "per node"): "drop it: it has a value at each node already" for kind in _ALLOWED},
}


def check_modifiers(
    modifiers: Iterable[syntax.Modifier], kind: str, context: Context
) -> dict[str, syntax.Modifier]:
    """The sound modifiers of a statement that opens with the word `kind`, by their words."""
    found: dict[str, syntax.Modifier] = {}
    for modifier in modifiers:
        words = modifier.words
        if words != "from" and words not in _OWNERS:
            own = "in source" if words.startswith("in ") else "until stable"
            if words.startswith("per "):
                nearest = ["per link"] * (kind == "state" and words in ("per links", "per edge", "per bond"))
                own = next(other for other in (*nearest, *_ALLOWED[kind]) if other.startswith("per "))
            context.report.add(
                Mistake("RN001", modifier.span, f"nothing can be `{words}`", help=f"did you mean `{own}`?")
            )
            words = own
        if words not in _ALLOWED[kind]:
            message = f"only {_OWNERS[words]} can be `{words}`"
            context.report.add(Mistake("RN001", modifier.span, message, help=_HELP.get((kind, words))))
        elif found.setdefault(words, modifier) is not modifier:
            context.report.add(Mistake("RN001", modifier.span, f"`{words}` is given twice"))
    return found
