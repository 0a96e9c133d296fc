"""This module carries out `Model.summary`."""

from functools import partial

import numpy as np

from recnet._support.reporting import warn_of_fit
from recnet.engine.datasets import Dataset
from recnet.engine.state import State
from recnet.errors import ModelError
from recnet.model import answers
from recnet.model.estimation import Estimation, in_float64
from recnet.model.labels import labelled_axes, with_node_names
from recnet.model.summary import Summary
from recnet.storage import LastFit
from recnet.uncertainty.entries import Status, degrees_of_freedom, structural
from recnet.uncertainty.errors import Errors
from recnet_dsl import limits
from recnet_dsl.network.expressions import Apply, walk

AT_MAXIMUM = {"float32": 0.05, "float64": 0.005}
"""The most that the objective may still gain. In float64, that is a tenth of a standard error away."""
MATRICES = 12
"""The work needs about so many matrices with a row and a column for each free entry."""


def summarise(state: State, data: Dataset, terms: LastFit) -> Summary:
    """Measure the information at the model's parameters, and warn if they are no maximum."""
    state.require_prepared()
    _require_small(state, terms)
    require_true_gradient(state, "`summary`")
    exact = in_float64(state)
    estimation = Estimation(exact, data, terms, "summarise")
    if not (observations := estimation.observations()):
        raise ModelError(f"{state.engine.file}: there is no likelihood to summarise, only penalties")
    if not terms.weights:  # For its doubts about the data. A structure of weight 0 should raise none.
        answers.rows(exact, data, partial(answers.log_likelihood, "exact"))
    require_finite(estimation)
    found = estimation.errors()

    remarks = []
    if terms.weights is not None:
        remarks.append(f"Each structure counts as many times as `{terms.weights}` says.")
    if estimation.penalised:
        remarks.append("The standard errors include the curvature of the priors and penalties.")
    if doubt := _doubt(found, state):
        warn_of_fit(doubt)
        remarks.append("The model is not at a maximum, so the standard errors do not hold.")
    arrays, parameters = state.arrays, state.engine.signature.parameters
    return Summary(
        {name: array.copy() for name, array in arrays.items()},
        {name: found.errors.get(name, np.full(array.shape, np.nan)) for name, array in arrays.items()},
        estimation.log_likelihood,
        found.identified,
        observations,
        _model=state.engine.signature.name,
        _kinds={parameter.name: parameter.kind for parameter in parameters},
        _status={n: found.status.get(n, np.full(a.shape, Status.FIXED, np.int8)) for n, a in arrays.items()},
        _axes=with_node_names(state, data, labelled_axes(state)),
        _remarks=remarks,
    )


def require_true_gradient(state: State, call: str) -> None:
    """Refuse a model whose gradient is not that of its objective."""
    network = state.engine.network
    equations = (
        *network.equations.values(),
        *network.starts.values(),
        *network.priors.values(),
        *network.penalties,
    )
    for expr in walk(*(equation.value for equation in equations)):
        if isinstance(expr, Apply) and expr.op == "stop_gradient":
            raise ModelError(
                f"{network.file}:{expr.span.line}: {call} needs the gradient of the likelihood, "
                "which `stop_gradient` changes\nhelp: take it out, and give the new model these parameters"
            )


def require_finite(estimation: Estimation) -> None:
    """Refuse parameters at which the data is impossible, or the objective has no gradient."""
    if not estimation.point.is_finite:
        estimation.problem.require_possible(estimation.state.arrays)
        raise ModelError(
            f"{estimation.state.engine.file}: the objective or its gradient is not finite at these parameters"
        )


def _require_small(state: State, terms: LastFit) -> None:
    free = [p for p in state.engine.signature.parameters if not (p.fixed or p.name in terms.frozen)]
    sizes = {
        p.name: degrees_of_freedom(p, ~structural(p, state.arrays[p.name], terms.learned_zeros.get(p.name)))
        for p in free
    }
    if total := sum(sizes.values()):
        largest = max(sizes, key=sizes.__getitem__)
        what = f"the summary of {state.engine.signature.name}, in which `{largest}` is the largest parameter"
        hint = "hold some parameters with `freeze`"
        limits.check("summary_entries", total, what, hint=hint)
        limits.check("memory", MATRICES * 8 * total**2, what, hint=hint)


def _doubt(found: Errors, state: State) -> str | None:
    if found.saddle:
        cause = "the objective curves upward in some direction"
    elif found.promise > AT_MAXIMUM[state.engine.dtype.name]:
        cause = f"the objective could still rise by about {found.promise:.2g}"
    else:
        return None
    advice = (
        'fit it to this data with `method="lbfgs"`, and no `validation`, `weight_decay` or `class_weights`'
        if state.epochs
        else "call `fit` first"
    )
    return f"the model is not at a maximum, so its standard errors do not hold: {cause}\nhelp: {advice}"
