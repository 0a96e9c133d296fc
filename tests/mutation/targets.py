"""Which parser each number goes to, and its input. A number always gives the same input."""

import random
from functools import partial

from tests.mutation import files, language, samples, saved

# With each one's share of every 100 inputs.
TARGETS = {
    "language": (language.model, 8),
    **{format: (partial(files.reader, format), 4) for format in samples.READERS},
    **{format: (partial(files.reader, format), 2) for format in samples.UNRECOGNISED},
    "tu": (files.tu, 4),
    "edges": (files.edges, 3),
    "alignment": (files.alignment, 4),
    "table": (files.table, 3),
    "vectors": (files.vectors, 3),
    "timbuk": (files.timbuk, 4),
    "saved": (saved.model, 4),
    "checkpoint": (saved.checkpoint, 3),
}
_ROUND = [name for name, (_, share) in TARGETS.items() for _ in range(share)]


def target_of(number):
    return _ROUND[number % len(_ROUND)]


def make(number):
    """Write the input's files in the current folder. Returns a function, and the path and options for it."""
    return TARGETS[target_of(number)][0](random.Random(number))
