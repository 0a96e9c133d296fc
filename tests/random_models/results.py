"""All that a model computes on some data, by name; and how two such sets of results differ."""

import math

import numpy as np

from recnet.errors import DataError, LimitError
from recnet.learning.divergence import DivergenceError
from recnet.runtime.hidden import is_forest
from recnet.verify.comparison import closed_counts, comparable, decoded, is_gaussian, predictions

REFUSALS = (DataError, DivergenceError, LimitError)
"""A refusal is a result too."""
SUMS = ("objective", "gradient", "objective_gradient")


def _is_hidden(model):
    return any(variable.hidden for variable in model.network.variables.values())


def results(model, data, only=None):
    """A name is that of a call, and then of the variable or parameter, if it gives several."""
    network = model.network
    outputs = [v for v in network.variables.values() if v.role == "output"]
    calls = {
        "states": lambda: model.states(data),
        "outputs": lambda: predictions(model, data),
        "log_likelihood": lambda: model.log_likelihood(data),
        "objective": lambda: model.objective(data),
        "gradient": lambda: comparable(model, model.gradient(data)),
    }
    if network.priors or network.penalties:
        calls["objective_gradient"] = lambda: comparable(model, model.gradient(data, objective=True))
    if _is_hidden(model):
        calls["outputs_given"] = lambda: predictions(model, data, [v.name for v in outputs if v.random][:1])
        if any(v.hidden and v.role == "state" for v in network.variables.values()):
            calls["posteriors"] = lambda: model.posteriors(data)
    return called({name: call for name, call in calls.items() if only is None or name in only})


def inferred(model, data, judge):
    """What is asked only of hidden variables, and of few nodes. `judge` is the interpreted model."""
    state = model._state
    backend, bound = state.engine.backend, state.bind(data)

    calls = {"decode": lambda: decoded(model, data, judge)}
    if not is_gaussian(model):
        calls["exposure"] = lambda: closed_counts(model, backend.statistics(state.arrays, bound).exposure)
    if model.network.classification.causality != "non-causal" and is_forest(data):
        calls["filter"] = lambda: backend.filter(state.arrays, bound)
    return called(calls)


def trained(model, data, **options):
    """The parameters after an epoch of plain steps. The model keeps those that it had."""
    before = {name: value.copy() for name, value in model.params.items()}

    def fit():
        model.fit(
            data, method="gradient", epochs=1, batch_size=3, optimizer="sgd", learning_rate=1e-3, **options
        )
        return {name: value.copy() for name, value in model.params.items()}

    found = called({"fit": fit})
    for name, value in before.items():
        model.params[name] = value
    return found


def called(calls):
    found = {}
    for name, call in calls.items():
        try:
            result = call()
        except REFUSALS as error:
            result = error
        if isinstance(result, dict):
            found |= {f"{name} {key}": value for key, value in result.items()}
        else:
            found[name] = result
    return found


def differences(found, expected, tolerance):
    """By name, how the results differ by more than a relative `tolerance`."""
    different = {}
    for name in expected | found:
        ours, theirs = found.get(name), expected.get(name)
        if isinstance(ours, REFUSALS) and type(ours) is type(theirs):
            continue
        if any(value is None or isinstance(value, REFUSALS) for value in (ours, theirs)):
            different[name] = f"found {ours!r:.250}, expected {theirs!r:.250}"
        elif not (error := _error(np.asarray(ours), np.asarray(theirs))) <= tolerance:
            different[name] = f"error {error:.1e}"
    return different


def _error(found, expected):
    if found.shape != expected.shape or found.dtype.kind != expected.dtype.kind:
        return math.inf
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(found, expected) else math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
        return math.inf
    return np.abs(found[finite] - expected[finite]).max(initial=0) / np.abs(expected[finite]).max(initial=1)
