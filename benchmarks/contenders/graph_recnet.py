"""A graph network in recnet, through `fit`. What a call spends on checking and binding the data is timed."""

import recnet
from contenders import InPasses
from graph_workload import ADAM, BATCH, CHECKED_MOLECULES, CHECKED_RATE, CHECKED_STEPS, GraphWorkload
from workload import model_file

FULL_BATCH_EPOCHS = 200
"""A fit on one graph has a step in each epoch, and is timed at the usual length of the whole training."""


class Runner(InPasses):
    def __init__(self, workload: GraphWorkload) -> None:
        self.workload, self.fewest = workload, FULL_BATCH_EPOCHS if len(workload.data) == 1 else 2
        self.model = recnet.compile(model_file(workload.model), dtype="float32", threads=1)
        self.model.prepare(workload.data, alphabets=workload.alphabets)
        self.model.params.update(workload.weights)

    def check(self) -> list[float]:
        model, data = self.model, self.workload.data[:CHECKED_MOLECULES]
        before, rate = -float(model.log_likelihood(data).sum()), CHECKED_RATE[self.workload.model]
        for _ in range(CHECKED_STEPS):
            model.params.update(
                {n: model.params[n] + rate * slope for n, slope in model.gradient(data).items()}
            )
        return [before, -float(model.log_likelihood(data).sum())]

    def run(self, passes: int) -> None:
        rate, decay = ADAM[self.workload.model]
        history = self.model.fit(
            self.workload.data,
            epochs=passes,
            batch_size=BATCH,
            optimizer="adam",
            learning_rate=rate,
            weight_decay=decay,
            exact_objective=False,
            progress=False,
        )
        if len(history.objective) != passes:
            raise RuntimeError(f"the fit stopped early ({history.stop_reason}), so its time would mislead")
