"""This module tells the attributes that name a structure from those that describe it."""

import re

import numpy as np

from recnet.cli.census import FEW_VALUES, Facts
from recnet.formats.chemistry.scaffolds import SCAFFOLD
from recnet.formats.shaping import Readings
from recnet.structures import Structures
from recnet.structures.structures import store_of

_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*|#")
_NOTATIONS = {"smiles", "inchi", "inchikey"}
_NUMBER = r"(?:#|id|no|nr|nbr|num|number|key|index|idx|row)"
_NAMED = re.compile(
    r"(?:id|identifier) .*|(?:.* )?(?:ids?|identifier|[ug]?uid|mrn|ssn|cid|accession)"
    r"|(?:patient|subject|participant|person|customer|user|compound|molecule)"
    r"|(?:.* )?(?:pt|pat|patient|subj|subject|participant|person|customer|user|compound|mol|molecule"
    rf"|encounter|account|record|serial|cas) ?(?:{_NUMBER}|code|name)"
)
"""The names of identifiers, split into words: `Compound ID`, `patient_nbr`, but not `Number of Rings`."""
_ENOUGH = 20
"""The fewest values for which it is no chance that nearly all differ."""
_NEARLY_ALL = 0.9
_LONG_NUMBER = 10_000


def identifies(attribute: Facts, data: Structures) -> str | None:
    """The reason why an attribute is taken for an identifier, or `None` if it is not."""
    name, level, store = attribute["name"], attribute["level"], store_of(data)
    words, readings = " ".join(_WORDS.findall(name)).lower(), Readings(store.skeleton.origins.readings())
    if name in readings.chosen("csv").get("by", ()):
        return "it tells the sequences apart"
    if level == "graph" and readings.of_family("molecules") and name.rstrip("_") == SCAFFOLD:
        return "it names a family of molecules, for `split(by=...)`"
    if level == "links" or attribute["type"] not in ("text", "integer") or "distinct" not in attribute:
        return None
    if attribute["type"] == "text" and _NOTATIONS.intersection(words.split()):
        return "it spells out the molecule"
    if _NAMED.fullmatch(words):
        return "its name says so"
    present, distinct = attribute["present"], attribute["distinct"]
    if distinct >= max(2, _NEARLY_ALL * present):
        return f"{distinct:,} of its {present:,} values differ" if _could_label(attribute, words) else None
    if level == "nodes" and readings.of_family("csv") and 1 < distinct <= present / 2:
        codes = store.nodes[name].categories().codes
        is_code = (
            distinct > FEW_VALUES and attribute.get("range", {}).get("min", _LONG_NUMBER) >= _LONG_NUMBER
        )
        if np.count_nonzero(np.diff(codes)) < distinct and (is_code or re.search(rf"\b{_NUMBER}$", words)):
            return "each value marks one block of rows, as a key for `by` does"
    return None


def _could_label(attribute: Facts, words: str) -> bool:
    """Whether values that all differ are labels. A measurement's may differ as well."""
    many, of_structures = attribute["present"] >= _ENOUGH, attribute["level"] == "graph"
    if attribute["type"] == "text":
        return many or (of_structures and re.search(r"\b(?:name|title|file)$", words) is not None)
    counts_up = attribute["range"]["max"] - attribute["range"]["min"] < attribute["present"] / _NEARLY_ALL
    return re.fullmatch(_NUMBER, words) is not None or (many and of_structures and counts_up)
