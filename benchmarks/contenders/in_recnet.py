"""recnet, through its public interface. What a call spends on checking and binding the data is timed too."""

from itertools import pairwise
from pathlib import Path

import numpy as np

import recnet
from contenders import Base
from workload import RATE, Treebank, Workload

MODELS = Path(__file__).resolve().parents[2] / "examples" / "models"


class Runner(Base):
    def __init__(self, workload: Workload, batch: int) -> None:
        self.batch = batch
        self.data = _structures(workload.trees)
        self.model = recnet.compile(
            MODELS / f"{workload.model}.rn", constants={"n": workload.n}, dtype="float32", threads=1
        )
        self.model.prepare(self.data, alphabets={"word": workload.trees.vocabulary})
        weights = workload.weights()
        weights["E"] = np.vstack([weights["E"], np.zeros((1, workload.n), np.float32)])  # For unseen words.
        if workload.model == "sentiment":
            weights["A1"], weights["A2"] = np.hsplit(weights.pop("U"), 2)
        for name, value in weights.items():
            self.model.params[name] = value

    def loss(self) -> float:
        return -float(self.model.log_likelihood(self.data).sum())

    def steps(self, count: int | None) -> None:
        # `fit` shuffles, so it gets one batch at a time where their order matters.
        for start in range(0, len(self.data), self.batch)[:count]:
            self._fit(self.data[start : start + self.batch], epochs=1)

    def train(self, passes: int) -> None:
        self._fit(self.data, epochs=passes)

    def _fit(self, data: recnet.Structures, *, epochs: int) -> None:
        history = self.model.fit(
            data,
            epochs=epochs,
            batch_size=self.batch,
            optimizer="sgd",
            learning_rate=RATE * self.batch,  # Its step follows the batch's mean loss.
            weight_decay=0.0,
            clip=None,
            exact_objective=False,
            progress=False,
        )
        if len(history.objective) != epochs:
            raise RuntimeError(f"the fit stopped early ({history.stop_reason}), so its time would mislead")


def _structures(trees: Treebank) -> recnet.Structures:
    left, right, _, word, label = (column.tolist() for column in trees.columns())
    records = [
        {
            "children": [
                [left[v] - start, right[v] - start] if left[v] >= 0 else [] for v in range(start, end)
            ],
            "nodes": {
                "word": [trees.vocabulary[code] if code >= 0 else None for code in word[start:end]],
                "label": label[start:end],
            },
        }
        for start, end in pairwise(trees.offsets.tolist())
    ]
    return recnet.Structures.from_records(records)
