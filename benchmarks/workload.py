"""What every contender on a neural model is given: the same structures, first weights and step size."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from recnet import Structures

RATE = 1e-4
"""The step of plain SGD on a batch's summed loss."""
CHECKED_STEPS = 32
_OPEN_ALPHABETS = {
    "sentiment": ("word",),
    "tree_lstm": ("word",),
    "tagger": ("form", "deprel", "upos"),
    "third_order": ("symbol",),
    "formula_dag": ("symbol",),
    "lstm": ("form", "upos"),
    "documents": ("symbol",),
}


def model_file(name: str) -> Path:
    here = Path(__file__).resolve().parent
    own = here / "models" / f"{name}.rn"
    return own if own.exists() else here.parent / "examples" / "models" / f"{name}.rn"


@dataclass(frozen=True)
class Workload:
    model: str
    n: int
    data: Structures
    alphabets: dict[str, list]

    @classmethod
    def on(cls, data: Structures, model: str, n: int, count: int | None = None) -> Self:
        """The first `count` structures. The alphabets are those of all, so tables keep their real size."""
        alphabets = {
            name: [value for value in dict.fromkeys(data.nodes[name].tolist()) if value is not None]
            for name in _OPEN_ALPHABETS[model]
        }
        return cls(model, n, data[:count], alphabets)

    def codes(self, name: str) -> np.ndarray:
        """Each node's place in an open alphabet, or -1."""
        places = {value: place for place, value in enumerate(self.alphabets[name])}
        return np.array([places.get(value, -1) for value in self.data.nodes[name].tolist()])

    def pairs(self) -> np.ndarray:
        """Each node's left and right child, or -1."""
        data = self.data
        starts, padded = data.child_offsets[:-1], np.append(data.children, [-1, -1])
        return np.stack([np.where(data.outdegrees > k, padded[starts + k], -1) for k in (0, 1)], 1)

    def batches(self, size: int) -> list[range]:
        """The nodes of each `size` structures."""
        offsets = self.data.offsets.tolist()
        return [range(*ends) for ends in pairwise([*offsets[:-1:size], offsets[-1]])]

    def weights(self) -> dict[str, np.ndarray]:
        """Named and shaped as in the model's file, so an open alphabet has a last row for unseen values."""
        n, rng = self.n, np.random.default_rng(0)
        rows = {name: len(values) + 1 for name, values in self.alphabets.items()}
        match self.model:
            case "sentiment":
                shapes = {"E": (rows["word"], n), "A1": (n, n), "A2": (n, n), "b": n, "C": (5, n), "d": 5}
            case "tree_lstm":
                shapes = {"E": (rows["word"], n), "W": (3 * n, n), "a": 3 * n, "U": (5 * n, 2 * n)}
                shapes |= {"b": 5 * n, "C": (5, n), "d": 5}
            case "tagger":
                shapes = {"E": (rows["form"], n), "R": (rows["deprel"], n), "C": (rows["upos"], 2 * n)}
                shapes |= dict.fromkeys("APV", (n, n))
            case "third_order":
                shapes = {"w": (rows["symbol"], n, n, n), "b": n, "C": (2, n), "X.frontier": n}
            case "formula_dag":
                shapes = {"E": (rows["symbol"], n), "A": (2, n, n), "C": (2, n), "d": 2}
            case "lstm":
                shapes = {"E": (rows["form"], n), "W": (4 * n, n), "U": (4 * n, n), "b": 4 * n}
                shapes |= {"C": (rows["upos"], n), "d": rows["upos"]}
            case _:  # No peer runs it, so it keeps recnet's seeded start.
                shapes = {}
        return {name: rng.standard_normal(shape, np.float32) * n**-0.5 for name, shape in shapes.items()}

    def operations(self, *, training: bool) -> int:
        """The multiplications and additions in one pass's matrix products, if no subtree is shared."""
        n, degrees = self.n, self.data.outdegrees
        nodes, inner, links = len(degrees), np.count_nonzero(degrees), int(degrees.sum())
        tags = len(self.alphabets.get("upos", ()))
        products = {
            "sentiment": links * n**2 + nodes * 5 * n,
            "tree_lstm": (10 * inner + 3 * (nodes - inner)) * n**2 + nodes * 5 * n,
            "tagger": (inner + links + nodes) * n**2 + nodes * tags * 2 * n,
            "third_order": np.count_nonzero(degrees == 2) * n**3,  # The frontier's are the same throughout.
            "formula_dag": links * n**2,
            "lstm": 4 * (nodes + inner) * n**2 + nodes * tags * n,
        }
        return int(products[self.model]) * (6 if training else 2)
