"""hmmlearn's EM, with scaling, which is faster than its default of logarithms."""

import logging
import time

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import contenders
from hidden_workload import CHECKED_ITERATIONS, SYMBOLS, HiddenWorkload

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class Runner(contenders.Runner):
    def __init__(self, workload: HiddenWorkload) -> None:
        self.tables, self.symbols = workload.tables(), workload.symbols()

    def check(self) -> list[float]:
        data = _flat(self.symbols)
        fitted = self._model(CHECKED_ITERATIONS).fit(*data)
        return [-fitted.monitor_.history[0], -fitted.score(*data)]

    def seconds(self, passes: float) -> float:
        """It takes the sequences one by one, so some of them stand for a pass that would take too long."""
        some, iterations = self.symbols[: max(10, round(passes * len(self.symbols)))], max(1, round(passes))
        began = time.perf_counter()
        self._model(iterations).fit(*_flat(some))
        return (time.perf_counter() - began) / iterations * len(self.symbols) / len(some)

    def _model(self, iterations: int) -> CategoricalHMM:
        move, emit = self.tables["move"], self.tables["emit"]
        model = CategoricalHMM(
            len(emit),
            n_features=SYMBOLS,
            n_iter=iterations,
            tol=-np.inf,
            init_params="",
            implementation="scaling",
        )
        model.startprob_, model.transmat_, model.emissionprob_ = move[-1], move[:-1], emit
        return model


def _flat(symbols: np.ndarray) -> tuple[np.ndarray, list[int]]:
    return symbols.reshape(-1, 1), [symbols.shape[1]] * len(symbols)
