"""recnet's EM, through `fit`. Binding the data, and one E-step more than it has iterations, are timed too."""

import recnet
from contenders import InPasses
from hidden_workload import CHECKED_ITERATIONS, HiddenWorkload
from workload import model_file


class Runner(InPasses):
    fewest = 5  # In a shorter fit the last E-step would weigh far more than it does in use.

    def __init__(self, workload: HiddenWorkload, *, threads: int = 1) -> None:
        if workload.shape == "chains":
            name, self.data = "hmm", recnet.Structures.from_sequences(workload.symbols(), "Y")
        else:
            records = [
                {"children": skeleton, "nodes": {"U": inputs, "Y": outputs}}
                for skeleton, (inputs, outputs) in zip(workload.skeletons, workload.labels(), strict=True)
            ]
            name, self.data = "binary_hrm", recnet.Structures.from_records(records)
        self.model = recnet.compile(model_file(name), constants={"K": workload.states}, threads=threads)
        self.tables = workload.tables()

    def check(self) -> list[float]:
        self.ready(CHECKED_ITERATIONS)
        before = self._loss()
        self.run(CHECKED_ITERATIONS)
        return [before, self._loss()]

    def ready(self, passes: int) -> None:
        for name, table in self.tables.items():
            self.model.params[name] = table

    def run(self, passes: int) -> None:
        history = self.model.fit(self.data, method="em", epochs=passes, tolerance=0, progress=False)
        if len(history.objective) != passes:
            raise RuntimeError(f"the fit stopped early ({history.stop_reason}), so its time would mislead")

    def _loss(self) -> float:
        return -float(self.model.log_likelihood(self.data).sum())
