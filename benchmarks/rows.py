"""The cases that are measured, each with the speed that recnet aims for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    model: str
    n: int
    batch: int | None
    """None for inference, where each contender takes its best batch size."""
    target: float
    """Times the faster of DyNet and PyTorch."""

    @property
    def name(self) -> str:
        return f"{self.model}-{self.n}-{self.batch or 'inference'}"


_BATCHES = (1, 32, 256, None)
_TARGETS = {
    ("sentiment", 16): (30, 30, 8, 4),
    ("sentiment", 64): (18, 8, 4, 4),
    ("sentiment", 256): (5, 2, 2, 2.5),
    ("tree_lstm", 64): (8, 4, 2.5, 2.5),
    ("tree_lstm", 150): (4, 2.2, 1.7, 2),
}
ROWS = [
    Row(model, n, batch, target)
    for (model, n), targets in _TARGETS.items()
    for batch, target in zip(_BATCHES, targets, strict=True)
]
