"""What every contender on a graph network is given: the same graphs, first weights and settings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import recnet
from recnet import Structures
from workload import model_file

ATOMS = ("element", "connections", "charge", "chirality", "hydrogens", "hybridization", "aromatic")
BONDS = ("bond", "conjugated", "ring_bond", "stereo")
BATCH = 50
ADAM = {"gcn": (0.01, 5e-4), "gat": (0.005, 5e-4), "gin": (1e-3, 0.0), "dmpnn": (1e-3, 0.0)}
"""The learning rate and the weight decay of each model."""
CHECKED_STEPS = 3
CHECKED_RATE = {"gcn": 0.02, "gat": 0.005, "gin": 1e-6, "dmpnn": 1e-5}
"""The step along the gradient of the summed loss, without dropout, by which the contenders are compared."""
CHECKED_MOLECULES = 100


@dataclass(frozen=True)
class GraphWorkload:
    model: str
    data: Structures
    alphabets: dict[str, list]
    weights: dict[str, np.ndarray]
    """Named and shaped as in the model's file, so an open alphabet has a last row for unseen values."""

    @classmethod
    def on(cls, data: Structures, model: str) -> Self:
        """recnet's own starting values, but with a table of words large enough for its rows to matter."""
        prepared = recnet.compile(model_file(model), backend="reference", dtype="float32")
        prepared.prepare(data)
        weights = {name: np.array(value) for name, value in prepared.params.items()}
        if "E" in weights:
            weights["E"] = np.random.default_rng(0).standard_normal(weights["E"].shape, np.float32)
        alphabets = {name: values for name, values in prepared.alphabets.items() if name != "label"}
        return cls(model, data, alphabets, weights)

    def arcs(self) -> np.ndarray:
        """The source and the target of each link in both directions. Arcs 2k and 2k + 1 are link k."""
        parents = np.repeat(np.arange(self.data.offsets[-1]), self.data.outdegrees)
        ends = np.stack([parents, self.data.children], axis=1)
        return np.stack([ends.ravel(), ends[:, ::-1].ravel()])

    def one_hot(self, names: tuple[str, ...]) -> np.ndarray:
        """The atoms' or the links' features side by side, with a column for each row of their tables."""
        level, blocks = self.data.nodes if names == ATOMS else self.data.links, []
        for name in names:
            codes = [self.alphabets[name].index(value) for value in level[name].tolist()]
            blocks.append(np.eye(len(self.alphabets[name]) + 1, dtype=np.float32)[codes])
        return np.hstack(blocks)

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        """The node and the code of each word, in the order of the nodes and then of the codes."""
        codes = {str(word): code for code, word in enumerate(self.alphabets["words"])}
        bags = (
            sorted(codes[word] for word in str(text).split()) for text in self.data.nodes["words"].tolist()
        )
        return tuple(np.array([(node, code) for node, bag in enumerate(bags) for code in bag]).T.copy())

    def operations(self) -> int:
        """The multiplications and additions in an epoch's products with square matrices, on molecules."""
        nodes, arcs, n = int(self.data.offsets[-1]), 2 * len(self.data.children), len(self.weights["w"])
        rows = 6 * nodes if self.model == "gin" else 2 * arcs + nodes
        return 6 * (rows + len(self.data)) * n**2
