"""Metrics say how well a model's outputs match the data."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Backend
from recnet.encoding.observations import ABSENT, Observations, Values
from recnet.encoding.values import hits
from recnet.engine.engine import Engine
from recnet.engine.evidence import observable
from recnet.engine.measures import AreaUnderCurve, Determination, MacroF1, Mean, Measure
from recnet.engine.predictions import best_codes, has_unknown, probabilities
from recnet.engine.undefined import require_likelihoods, require_outputs, undefined_rows
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, resolve


@dataclass(frozen=True, slots=True)
class Tally:
    """A tally holds the sums behind the metrics. The tallies of several parts add up."""

    log_likelihood: float
    has_evidence: bool
    measures: dict[str, Measure]

    def __add__(self, other: "Tally") -> "Tally":
        measures = {name: measure + other.measures[name] for name, measure in self.measures.items()}
        return Tally(
            self.log_likelihood + other.log_likelihood, self.has_evidence or other.has_evidence, measures
        )

    def metrics(self, engine: Engine, objective: Callable[[], float]) -> dict[str, float]:
        """A metric that the targets leave undefined is left out, so the names do not depend on parameters."""
        metrics = {"log_likelihood": self.log_likelihood}
        if not self.has_evidence and engine.network.penalties:
            # The likelihood of no evidence says nothing. What such a model learns from is its penalties.
            metrics["objective"] = float(objective())
        for name, measure in self.measures.items():
            if (value := measure.value()) is not None:
                metrics[name] = value
        return metrics


def lower_is_better(name: str) -> bool:
    """Whether a metric of this name falls as a model improves."""
    return name.rpartition(".")[2].removeprefix("root_") in ("rmse", "mae")


def score(
    engine: Engine, backend: Backend, params: Arrays, data: Observations, shown: Observations
) -> dict[str, float]:
    """The metrics of `Model.score` within a fit, where a NaN only makes its epoch a bad one."""
    found = tally(engine, backend, params, data, shown, (), strict=False)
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
    """Take the sums behind the metrics. Outputs are predicted from `shown`: the inputs, and what is `given`.

    If `strict`, a NaN is refused.
    """
    # An output with a declared distribution has no mean, and so no metric but its share of the likelihood.
    outputs = [
        v for v in engine.signature.variables if v.role == "output" and not v.declared and v.name not in given
    ]
    likelihoods = backend.log_likelihood(params, data)
    if strict:
        require_likelihoods(engine, backend, params, data, likelihoods)
    has_evidence = any(data.values[v.name].present.any() for v in observable(engine.signature))
    computed = backend.outputs(params, shown) if outputs else {}
    if strict:
        require_outputs(outputs, computed, params, data, observed=True)
    measures = _measures(outputs, computed, data, rooted=engine.signature.structures.kind != "graphs")
    if engine.signature.paired:
        measures = {"exact_match": _exact_match(engine, params, data, likelihoods), **measures}
    return Tally(float(likelihoods.sum()), has_evidence, measures)


def _exact_match(engine: Engine, params: Arrays, pairs: Observations, likelihoods: NDArray[Any]) -> Measure:
    from recnet.generation.matching import exact_matches
    from recnet.generation.stepping import Sources

    if np.isnan(likelihoods).any():
        return Mean(0, len(likelihoods))
    sources = Sources.of(engine.network, engine.backend, params, pairs)
    return Mean(int(exact_matches(engine.steps, params, sources, pairs).sum()), len(likelihoods))


def _measures(
    outputs: Iterable[Variable], computed: Arrays, data: Observations, *, rooted: bool
) -> dict[str, Measure]:
    found: dict[str, Measure] = {}
    for output in outputs:
        truth = data.values[output.name]
        roots = None if output.by_structure or not rooted else data.structures.indegrees[truth.present] == 0
        if isinstance(output.type, Categorical):
            size = resolve(output.type.size, data.sizes)
            own = _of_classes(output, size, computed[output.name], truth, roots)
        else:
            with np.errstate(all="ignore"):
                own = _of_numbers(output, computed[output.name], truth, roots)
        found |= {f"{output.name}.{name}": measure for name, measure in own.items()}
    return found


def _of_classes(
    output: Variable, size: int, computed: NDArray[Any], truth: Values, roots: NDArray[np.bool_] | None
) -> dict[str, Measure]:
    """Measure a categorical output. `size` counts the unknown token, a class that is never predicted."""
    best = best_codes(output, computed)
    if (undefined := undefined_rows(computed)) is not None:
        best = np.where(undefined, ABSENT, best)
    right, best, codes = (rows[truth.present] for rows in (hits(best, truth), best, truth.data))
    found: dict[str, Measure] = {"accuracy": Mean(int(np.count_nonzero(right)), len(right))}
    if roots is not None:
        found["root_accuracy"] = Mean(int(np.count_nonzero(right[roots])), int(np.count_nonzero(roots)))
    listed = size - has_unknown(output)
    if listed == 2:
        single = (truth.data == 0) | (truth.data == 1)
        chances = probabilities(output, computed[single], listed)
        found["auc"] = AreaUnderCurve(((chances[:, 1:].copy(), truth.data[single, None] == 1),))
    # Of a list, the true class is the one that was predicted. If none was, no one class is missed.
    true = np.where(right, best, codes)
    cases = np.bincount(true[true >= 0], minlength=size) + np.bincount(best[best >= 0], minlength=size)
    found["macro_f1"] = MacroF1(np.bincount(best[right], minlength=size), cases, len(right))
    return found


def _of_numbers(
    output: Variable, computed: NDArray[Any], truth: Values, roots: NDArray[np.bool_] | None
) -> dict[str, Measure]:
    shape = (int(np.count_nonzero(truth.present)), math.prod(computed.shape[1:]))
    rows = slice(None) if shape[0] == len(computed) else truth.present
    means, values = computed[rows].reshape(shape), np.asarray(truth.data[rows], np.float64).reshape(shape)
    present = ~np.isnan(values)
    errors = np.where(present, np.abs(means - values), 0)
    squares, counts = np.square(errors), present.sum(axis=0)
    found: dict[str, Measure] = {"rmse": Mean(squares.sum(axis=0), counts, root=True)}
    if roots is not None:
        found["root_rmse"] = Mean(squares[roots].sum(axis=0), present[roots].sum(axis=0), root=True)
    found["mae"] = Mean(errors.sum(axis=0), counts)
    found["r2"] = Determination.of(values, squares.sum(axis=0))
    if output.support == "binary":
        found["auc"] = AreaUnderCurve(((means, values.astype(np.float16)),))
    return found
