"""The trees that a generator makes, as data and against the interpreter's likelihood."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataWarning
from recnet.model import Model
from recnet.model.generating import generate
from recnet.structures import Structures

WAYS = {"greedy": (1, False), "beam": (3, False), "drawn": (1, True)}
"""The width of the beam, and whether there is a seed."""
DRAWS = {"reference": 24, "compiled": 256}
"""By back end. Most trees are tiny or never end, and only the others show how nodes read each other."""
MOST_KEPT = 6


def can_generate(model: Model) -> bool:
    """Whether it is a generator, and has no distribution that is only a density."""
    signature = model.network.signature
    return signature.generator is not None and not any(v.declared for v in signature.variables)


def generated(
    model: Model, sample: Structures, way: str, seed: int, most_nodes: int
) -> tuple[Structures, NDArray[Any]]:
    """A few of the largest whole trees that it makes, as its data; and their log-probabilities.

    Their sources are those of `sample`. `way` is one of `WAYS`.
    """
    (beam, seeded), generator = WAYS[way], model.network.signature.generator
    count = DRAWS[model._state.engine.backend_name] if seeded else 1
    sources = None
    if generator and generator.sources:
        sources = sample.sources[np.resize(np.arange(len(sample)), max(count, len(sample)))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        options = (count if sources is None else None), beam, (seed if seeded else None)
        trees = generate(model._state, sources, *options, most_nodes=most_nodes)
    whole = np.flatnonzero(~trees.graph["cut"].astype(bool))
    kept = whole[np.argsort(-np.diff(trees.offsets)[whole], kind="stable")[:MOST_KEPT]]
    data = trees[kept] if sources is None else Structures.pairs(sources[kept], trees[kept])
    return data, trees.graph["log_probability"][kept].astype(np.float64)
