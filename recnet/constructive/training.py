"""One of the many short fits that a constructive learner makes."""

import math
from dataclasses import dataclass
from typing import Any

from recnet._support.arguments import finite_number, whole_number
from recnet.engine.engine import check_engine_options
from recnet.model import Model
from recnet.structures import Structures

SMALLEST_BATCH, BATCH_NODES = 4, 4_000
"""A batch is smaller where structures are large, or few."""
FEWEST_EPOCHS, MOST_EPOCHS = 3, 300


@dataclass(frozen=True, slots=True)
class Training:
    """How each small network is compiled and fitted."""

    epochs: int | None
    steps: int
    """The number of steps that the default number of epochs aims at."""
    batch_size: int
    learning_rate: float
    weight_decay: float
    seed: int
    threads: int | None
    backend: str

    def __post_init__(self) -> None:
        if self.epochs is not None:
            whole_number("epochs", self.epochs, least=1)
        finite_number("learning_rate", self.learning_rate, zero=False)
        finite_number("weight_decay", self.weight_decay, zero=True)
        whole_number("seed", self.seed, least=0)
        check_engine_options(self.threads, self.backend)

    def options(self, number: int) -> dict[str, Any]:
        """The options for compiling the network of this number. Each network has a seed of its own."""
        seed = (int(self.seed) * 1_000_003 + number) % 2**64
        return {"seed": seed, "threads": self.threads, "backend": self.backend}

    def fit(self, model: Model, data: Structures, validation: Structures | None = None) -> None:
        """Fit `model` to `data`. Ctrl-C is passed on, since it is meant for the whole growth."""
        nodes = max(int(data.offsets[-1]), 1)
        size = max(
            min(self.batch_size, BATCH_NODES * len(data) // nodes, max(len(data) // 4, 32)), SMALLEST_BATCH
        )
        epochs = self.epochs or min(
            max(round(self.steps / math.ceil(len(data) / size)), FEWEST_EPOCHS), MOST_EPOCHS
        )
        history = model.fit(
            data,
            validation=validation,
            epochs=epochs,
            batch_size=size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            clip=1.0,  # Without it, one deep structure can undo an epoch's work.
            patience=max(epochs // 3, FEWEST_EPOCHS),
            exact_objective=False,
            progress=False,
        )
        if history.stop_reason == "interrupted":
            raise KeyboardInterrupt
