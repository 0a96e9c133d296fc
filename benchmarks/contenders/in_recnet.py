"""recnet, through its public interface. What a call spends on checking and binding the data is timed too."""

import numpy as np

import recnet
from contenders import InPasses
from workload import CHECKED_STEPS, RATE, Workload, model_file


class Runner(InPasses):
    """`fit` on batches of this size or, without one, `log_likelihood`."""

    def __init__(
        self,
        workload: Workload,
        *,
        batch: int | None = None,
        optimizer: str = "sgd",
        threads: int = 1,
        share: bool = True,
        rate: float = RATE,
    ) -> None:
        self.data, self.batch, self.optimizer, self.rate = workload.data, batch, optimizer, rate
        self.dropout = workload.model == "tagger"
        self.model = recnet.compile(
            model_file(workload.model), constants={"n": workload.n}, threads=threads, share=share
        )
        self.model.prepare(self.data, alphabets=workload.alphabets)
        for name, value in workload.weights().items():
            self.model.params[name] = value

    def check(self) -> list[float]:
        if self.batch is None or self.optimizer != "sgd":
            return [self._loss(self.data)]
        data = self.data[: CHECKED_STEPS * self.batch]
        before = self._loss(data)
        # `fit` shuffles, so it gets one batch at a time where their order matters.
        for start in range(0, len(data), self.batch):
            self._step(data[start : start + self.batch])
        return [before, self._loss(data)]

    def run(self, passes: int) -> None:
        if self.batch:
            self._fit(self.data, epochs=passes)
        else:
            for _ in range(passes):
                self.model.log_likelihood(self.data)

    def _loss(self, data: recnet.Structures) -> float:
        return -float(self.model.log_likelihood(data).sum())

    def _step(self, data: recnet.Structures) -> None:
        if self.dropout:  # No two programs draw the same masks, and `gradient` draws none.
            for name, slope in self.model.gradient(data).items():
                self.model.params[name] = self.model.params[name] + self.rate * slope
        else:
            self._fit(data, epochs=1)

    def _fit(self, data: recnet.Structures, *, epochs: int) -> None:
        history = self.model.fit(
            data,
            epochs=epochs,
            batch_size=self.batch,
            optimizer=self.optimizer,
            learning_rate=self.rate * self.batch,  # Its step follows the batch's mean loss.
            weight_decay=0.0,
            clip=None,
            exact_objective=False,
            progress=False,
        )
        if len(history.objective) != epochs:
            raise RuntimeError(f"the fit stopped early ({history.stop_reason}), so its time would mislead")


class OnNewData(Runner):
    """A pass is inference or three epochs on data that the model has not met, so hashing it is timed too."""

    def ready(self, passes: int) -> None:
        self.copies = [self.data[:] for _ in range(passes)]

    def run(self, passes: int) -> None:
        for data in self.copies:
            if self.batch:
                self._fit(data, epochs=3)
            else:
                self.model.log_likelihood(data)


class Predictor(Runner):
    """`predict`, on one tree at a time that the model has not met."""

    def check(self) -> list[float]:
        labels = np.concatenate([self.model.predict(tree)["label"] for tree in self.data])
        return [float(np.count_nonzero(labels == self.data.nodes["label"]))]

    def ready(self, passes: int) -> None:
        self.trees = [tree for _ in range(passes) for tree in self.data]

    def run(self, passes: int) -> None:
        for tree in self.trees:
            self.model.predict(tree)
