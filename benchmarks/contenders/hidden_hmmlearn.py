"""hmmlearn's EM, with scaling, which is faster than its default of logarithms."""

import logging

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from contenders import Base
from hidden_workload import SYMBOLS, HiddenWorkload

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class Runner(Base):
    def __init__(self, workload: HiddenWorkload, _: int) -> None:
        self.tables, symbols = workload.tables(), workload.symbols()
        self.data = symbols.reshape(-1, 1), [symbols.shape[1]] * len(symbols)
        self.model = self._model(1)

    def loss(self) -> float:
        return -self.model.score(*self.data)

    def steps(self, count: int | None) -> None:
        self.model = self._model(count).fit(*self.data)

    def train(self, passes: int) -> None:
        self.steps(passes)

    def _model(self, iterations: int | None) -> CategoricalHMM:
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
