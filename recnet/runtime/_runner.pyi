from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.runtime._schedule import Dataset

class Runner:
    memory: float
    penalty: float
    log_prior: float
    refused: float
    fault: int
    fault_place: int
    def __init__(
        self,
        cell: int,
        threads: int,
        sizes: NDArray[np.int64],
        shapes: Sequence[tuple[int, bool, bool, int, int]],
        itemsize: int,
        has_prior: bool,
        tuning: tuple[int, int, int, int, int],
    ) -> None: ...
    def point(self, values: list[NDArray[Any]], arrays: list[NDArray[Any] | None]) -> None: ...
    def evaluate(
        self, data: Dataset, ids: NDArray[np.int64], wanted: int, log_likelihood: NDArray[np.float64]
    ) -> bool: ...
    def take_gradient(self, slot: int, out: NDArray[Any]) -> None: ...
    def train(
        self,
        data: Dataset,
        ids: NDArray[np.int64],
        batch_size: int,
        settings: dict[str, Any],
        moments: list[tuple[NDArray[Any] | None, NDArray[Any] | None]],
        seed: int,
    ) -> tuple[int, float]: ...
