"""How well a model's outputs match the data."""

from collections.abc import Collection, Iterable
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
    outputs = [v for v in engine.signature.variables if v.role == "output" and v.name not in given]
    likelihoods = backend.log_likelihood(params, data)
    if strict:
        require_likelihoods(engine, backend, params, data, likelihoods)
    metrics = {"log_likelihood": float(likelihoods.sum())}
    has_evidence = any(data.values[v.name].present.any() for v in observable(engine.signature))
    if not has_evidence and engine.network.penalties:
        # The likelihood of no evidence says nothing. What such a model learns from is its penalties.
        metrics["objective"] = float(backend.objective(params, data))
    if outputs:
        computed = backend.outputs(params, shown)
        if strict:
            require_outputs(outputs, computed, params, data, observed=True)
        metrics |= _output_metrics(outputs, computed, data)
    return metrics


def _output_metrics(outputs: Iterable[Variable], computed: Arrays, data: Observations) -> dict[str, float]:
    """Accuracy or RMSE of each output, over the rows that have a value; left out if none has."""
    metrics = {}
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
            if rows.any():
                mean = float(measures[rows].mean())
                name = f"{output.name}.{scope}{'accuracy' if categorical else 'rmse'}"
                metrics[name] = mean if categorical else mean**0.5
    return metrics


def _hits(codes: NDArray[Any], truth: Values) -> NDArray[np.bool_]:
    hits: NDArray[np.bool_] = codes == truth.data
    if truth.sets is not None:
        rows = np.flatnonzero((truth.data <= FIRST_SET) & (codes >= 0))
        hits[rows] = truth.sets[FIRST_SET - truth.data[rows], codes[rows]]
    return hits
