from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.runtime._schedule import Dataset
from recnet.runtime._steps import Stepper

_Wholes = NDArray[np.int64]

class Runner:
    record_count: int
    memory: float
    underflowed: bool
    parts: int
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
        tuning: Sequence[dict[str, int]],
    ) -> None: ...
    def point(self, values: list[NDArray[Any]], arrays: list[NDArray[Any] | None]) -> None: ...
    def point_graph(
        self,
        node_factors: _Wholes,
        factors: _Wholes,
        arguments: _Wholes,
        table_shifts: _Wholes,
        assignments: int,
    ) -> None: ...
    def point_weights(self, weights: NDArray[np.float64] | None) -> None: ...
    def point_records(self, records: _Wholes) -> None: ...
    def evaluate(
        self,
        data: Dataset,
        ids: _Wholes,
        wanted: int,
        log_likelihood: NDArray[np.float64],
        noise: int,
        prior_weight: float,
    ) -> bool: ...
    def find_lost(
        self,
        data: Dataset,
        ids: _Wholes,
        log_likelihood: NDArray[np.float64],
        noise: int,
        lost: NDArray[np.bool_],
    ) -> bool: ...
    def discard_gradients(self) -> None: ...
    def take_gradient(self, slot: int, out: NDArray[Any]) -> None: ...
    def set_rule(
        self,
        settings: dict[str, Any],
        moments: list[tuple[NDArray[Any] | None, NDArray[Any] | None] | None],
        stepper: Stepper | None,
    ) -> None: ...
    def step(self, size: int, multiplier: float) -> bool: ...
    def train(
        self,
        data: Dataset,
        ids: _Wholes,
        rates: NDArray[np.float64],
        wanted: int,
        batch_size: int,
        seed: int,
        total: float,
    ) -> tuple[int, float]: ...
