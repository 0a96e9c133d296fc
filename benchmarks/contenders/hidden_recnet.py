"""recnet's EM, through `fit`. Binding the data, and one E-step more than it has iterations, are timed too."""

import recnet
from contenders import Base
from contenders.in_recnet import MODELS
from hidden_workload import HiddenWorkload


class Runner(Base):
    def __init__(self, workload: HiddenWorkload, _: int) -> None:
        if workload.shape == "chains":
            name, self.data = "hmm", recnet.Structures.from_sequences(workload.symbols(), "Y")
        else:
            records = [
                {"children": skeleton, "nodes": {"U": inputs, "Y": outputs}}
                for skeleton, (inputs, outputs) in zip(workload.skeletons, workload.labels(), strict=True)
            ]
            name, self.data = "binary_hrm", recnet.Structures.from_records(records)
        self.model = recnet.compile(MODELS / f"{name}.rn", constants={"K": workload.states}, threads=1)
        self.tables = workload.tables()
        self._reset()

    def loss(self) -> float:
        return -float(self.model.log_likelihood(self.data).sum())

    def steps(self, count: int | None) -> None:
        history = self.model.fit(self.data, method="em", epochs=count, tolerance=0, progress=False)
        if len(history.objective) != count:
            raise RuntimeError(f"the fit stopped early ({history.stop_reason}), so its time would mislead")

    def train(self, passes: int) -> None:
        self._reset()
        self.steps(passes)

    def _reset(self) -> None:
        for name, table in self.tables.items():
            self.model.params[name] = table
