"""This module counts the values of a categorical that its alphabet lacks, and says why it may lack them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.attributes import members_of
from recnet.encoding.observations import FIRST_SET, Values
from recnet.structures import Structures
from recnet.structures.scalars import as_number, quote
from recnet_dsl.declarations import Variable

NEARLY_ALL = 0.75
"""Text in capitals keeps its punctuation and numbers, so it does not come much closer to 1."""
_EXAMPLES_KEPT = 50
_EXAMPLES_SHOWN = 4
_LONGEST_SEARCHED = 2000


class Unseen(NamedTuple):
    """Counts of one variable's rows. Those of several parts are `merged`."""

    values: int
    unseen: int
    unlimited: int
    """The number of lists that allow every value."""
    examples: Mapping[str, int]
    """The commonest unseen values, with their counts."""

    @property
    def nearly_all(self) -> bool:
        return self.unseen >= NEARLY_ALL * self.values > 0

    def merged(self, other: "Unseen") -> "Unseen":
        counts = (a + b for a, b in zip(self[:3], other[:3], strict=True))
        values, unseen, unlimited = counts
        return Unseen(values, unseen, unlimited, Counter(self.examples) + Counter(other.examples))


def count_unseen(
    variable: Variable, alphabet: Alphabet, data: Structures, values: Values, *, each_matters: bool
) -> Unseen:
    """Count the unseen values. Examples cost more, so there are none where a few such are ordinary."""
    size, unlimited = len(alphabet), 0
    # An input has some value on the other side of a pair too, where it is not present.
    rows = (values.data == size) & (variable.many or values.present)
    if values.sets is not None:
        listed = np.flatnonzero(values.data <= FIRST_SET)
        allowed = values.sets[:, :size].sum(axis=1)[FIRST_SET - values.data[listed]]
        rows[listed], unlimited = allowed == 0, int(np.count_nonzero(allowed == size))
    count = len(values.data) if variable.many else int(np.count_nonzero(values.present))
    found = Unseen(count, int(np.count_nonzero(rows)), unlimited, {})
    if found.unseen and (each_matters or found.nearly_all):
        return found._replace(examples=_examples(variable, data, rows))
    return found


def _examples(variable: Variable, data: Structures, rows: NDArray[np.bool_]) -> dict[str, int]:
    column = members_of(variable, data)
    assert column is not None
    if len(column) != len(rows):  # The bags have lost their gaps.
        return {}
    found = column.take(np.flatnonzero(rows)).categories()
    firsts = np.array([members[0] for members in found.sets], np.int32)
    codes = found.codes.copy()
    codes[codes < 0] = firsts[FIRST_SET - codes[codes < 0]]
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_EXAMPLES_KEPT].tolist()
    return {found.vocabulary[code]: int(counts[code]) for code in commonest if counts[code]}


def shown(examples: Mapping[str, int]) -> list[str]:
    """Pick the commonest examples, in an order that does not depend on how the data is divided."""
    return sorted(examples, key=lambda text: (-examples[text], text))[:_EXAMPLES_SHOWN]


def near_matches(texts: Iterable[str], alphabet: Alphabet) -> dict[str, str]:
    """For each text that has one, the alphabet's value that differs only in case, spaces or digits."""
    known = {_bare(label): label for label in reversed(alphabet.labels)}
    return {text: known[_bare(text)] for text in texts if _bare(text) in known}


def _bare(text: str) -> str | float:
    word = text.strip().strip("\"'").casefold()
    number = as_number({"false": "0", "true": "1"}.get(word, word))
    return word if number is None else number


def likely_cause(examples: Mapping[str, int], alphabet: Alphabet) -> str:
    """Guess from the examples why the alphabet lacks them."""
    texts, labels = shown(examples), alphabet.labels
    for text, near in near_matches(texts, alphabet).items():
        if text.casefold() == near.casefold():
            difference = "in case"
        elif text.strip() == near.strip():
            difference = "by spaces"
        else:
            difference = "in how it is written"
        return f"{quote(text)} differs {difference} from {quote(near)}, which the alphabet has"
    if not labels:
        return "the alphabet is empty, since the data that fixed it had no values"
    numbers = {as_number(text) is not None for text in texts}
    known = {as_number(label) is not None for label in labels}
    if len(numbers) == len(known) == 1 and numbers != known:
        these, those = ("numbers", "text") if True in numbers else ("text", "numbers")
        return f"these values are {these}, and the alphabet has {those}: {listing(labels, most=6)}"
    from difflib import get_close_matches

    for text in texts if len(labels) <= _LONGEST_SEARCHED else ():
        for near in get_close_matches(text[:100], labels, n=1, cutoff=0.8):
            return f"{quote(text)} may be {quote(near)}, which the alphabet has"
    return f"the alphabet has {listing(labels, most=6)}"
