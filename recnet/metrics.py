"""How well a model's outputs match the data."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Backend
from recnet.encoding.observations import FIRST_SET, Observations, Values
from recnet.engine import Engine
from recnet.evidence import observable
from recnet.predictions import best_codes
from recnet.undefined import require_likelihoods, require_outputs, undefined_rows
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical


@dataclass(frozen=True, slots=True)
class Tally:
    """The sums behind the metrics. Those of several parts add up."""

    log_likelihood: float
    has_evidence: bool
    measures: dict[str, tuple[float, int]]
    """By metric, the hits or squared errors, and the rows that have a value."""

    def __add__(self, other: "Tally") -> "Tally":
        measures = {
            name: (total + other.measures[name][0], rows + other.measures[name][1])
            for name, (total, rows) in self.measures.items()
        }
        return Tally(
            self.log_likelihood + other.log_likelihood, self.has_evidence or other.has_evidence, measures
        )

    def metrics(self, engine: Engine, objective: Callable[[], float]) -> dict[str, float]:
        """An output's accuracy or RMSE is left out if no row has a value."""
        metrics = {"log_likelihood": self.log_likelihood}
        if not self.has_evidence and engine.network.penalties:
            # The likelihood of no evidence says nothing. What such a model learns from is its penalties.
            metrics["objective"] = float(objective())
        for name, (total, rows) in self.measures.items():
            if rows:
                metrics[name] = (total / rows) ** 0.5 if name.endswith("rmse") else total / rows
        return metrics


def lower_is_better(name: str) -> bool:
    """Whether a metric of this name falls as a model improves."""
    return name.rpartition(".")[2].removeprefix("root_") in ("rmse", "mae")


def score(
    engine: Engine,
    backend: Backend,
    params: Arrays,
    data: Observations,
    shown: Observations,
    given: Collection[str] = (),
    *,
    strict: bool = False,
) -> dict[str, float]:
    """The metrics of `Model.score`. Outputs are predicted from `shown`: the inputs, and what is `given`.

    If `strict`, a NaN is refused. Within a fit it only makes its epoch a bad one.
    """
    found = tally(engine, backend, params, data, shown, given, strict=strict)
    return found.metrics(engine, lambda: backend.objective(params, data))


def tally(
    engine: Engine,
    backend: Backend,
    params: Arrays,
    data: Observations,
    shown: Observations,
    given: Collection[str],
    *,
    strict: bool,
) -> Tally:
    """The sums behind `score`."""
    outputs = [v for v in engine.signature.variables if v.role == "output" and v.name not in given]
    likelihoods = backend.log_likelihood(params, data)
    if strict:
        require_likelihoods(engine, backend, params, data, likelihoods)
    has_evidence = any(data.values[v.name].present.any() for v in observable(engine.signature))
    computed = backend.outputs(params, shown) if outputs else {}
    if strict:
        require_outputs(outputs, computed, params, data, observed=True)
    return Tally(float(likelihoods.sum()), has_evidence, _measures(outputs, computed, data))


def _measures(
    outputs: Iterable[Variable], computed: Arrays, data: Observations
) -> dict[str, tuple[float, int]]:
    sums = {}
    for output in outputs:
        truth = data.values[output.name]
        categorical = isinstance(output.type, Categorical)
        if categorical:
            measures = _hits(best_codes(output, computed[output.name]), truth)
            if (undefined := undefined_rows(computed[output.name])) is not None:
                measures &= ~undefined
        else:
            with np.errstate(over="ignore"):
                squares = np.square(computed[output.name].astype(np.float64) - truth.data)
            measures = squares.mean(axis=tuple(range(1, squares.ndim)))
        scopes = {"": truth.present}
        if not output.at_supersource:
            scopes["root_"] = truth.present & (data.structures.indegrees == 0)
        for scope, rows in scopes.items():
            name = f"{output.name}.{scope}{'accuracy' if categorical else 'rmse'}"
            sums[name] = float(measures[rows].sum()), int(np.count_nonzero(rows))
    return sums


def _hits(codes: NDArray[Any], truth: Values) -> NDArray[np.bool_]:
    hits: NDArray[np.bool_] = codes == truth.data
    if truth.sets is not None:
        rows = np.flatnonzero((truth.data <= FIRST_SET) & (codes >= 0))
        hits[rows] = truth.sets[FIRST_SET - truth.data[rows], codes[rows]]
    return hits
