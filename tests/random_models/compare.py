"""One model, compiled in float64, against the interpreter."""

import math
import traceback
from dataclasses import dataclass
from functools import partial

import numpy as np

import recnet
import recnet_dsl
from recnet.compiler.pipeline import generate
from recnet.errors import DataError
from recnet.learning.divergence import DivergenceError
from recnet.structures import Structures
from recnet_dsl.types import Categorical
from tests.support import random_structures, randomise

TOLERANCE = 1e-8
DATA = ({"count": 7, "max_nodes": 9}, {"count": 4, "max_nodes": 4, "empty": True})
REFUSALS = (DataError, DivergenceError)
COPIES = 61
COPIED = ("states", "log_likelihood", "gradient")


@dataclass(frozen=True)
class Outcome:
    """`verdict` is "agreed"; "refused" if both back ends refuse the data; "unstable" if the interpreter's own
    numbers are not to be trusted; "generated" if nothing was run; or else the kind of fault."""

    verdict: str
    detail: str = ""

    @property
    def failed(self):
        return self.verdict not in ("agreed", "refused", "unstable", "generated")


def compare(text, seed=0, *, build=True):
    """What becomes of a model on random structures. Without `build`, only its code is generated."""
    try:
        network = recnet_dsl.parse(text)
        if not build:
            generate(network, "float64")
            return Outcome("generated")
        outcomes = [
            _compare_on(text, random_structures(network.signature, seed=seed, **d), seed) for d in DATA
        ]
    except Exception as error:  # Any error is a finding, and the place that raised it tells them apart.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Outcome(f"{type(error).__name__} in {place.name}", traceback.format_exc(limit=-4))
    return next((outcome for outcome in outcomes if outcome.failed), outcomes[0])


def _compare_on(text, data, seed):
    def model(backend, nudge=0.0):
        made = recnet.compile_source(text, dtype="float64", backend=backend)
        made.prepare(data)
        rng = np.random.default_rng(seed)
        for name, value in dict(randomise(made, seed).params).items():
            if nudge and made.network.parameters[name].kind == "real":
                made.params[name] = value * (1 + nudge * rng.normal(size=value.shape))
        return made

    # The two back ends draw different dropout masks.
    results = partial(_results, data=data, trains="dropout(" not in text)
    expected, compiled = results(model("reference")), model("compiled")
    found = _results_of_copies(compiled, data) | results(compiled)
    expected |= {f"copied_{name}": value for name, value in expected.items() if name.startswith(COPIED)}
    if not (differences := _differences(found, expected, TOLERANCE)):
        refused = all(isinstance(expected.get(name), DataError) for name in ("objective", "states"))
        return Outcome("refused" if refused else "agreed")
    # A kink or a chaotic recursion can make rounding matter, but then to the interpreter alone as well.
    shaky = _differences(results(model("reference", 1e-14)), expected, TOLERANCE / 10)
    if all(name.removeprefix("copied_") in shaky for name in differences):
        return Outcome("unstable")
    first = next(iter(differences)).split()[0]
    return Outcome(f"{first} differs", "\n".join(f"{name}: {how}" for name, how in differences.items()))


def _results_of_copies(model, data):
    """The same results, recovered from enough copies of `data` to need many chunks and passes."""
    copies = Structures.concat([data] * COPIES)

    def last_copy(rows):
        return rows[len(rows) - len(rows) // COPIES :]

    calls = {
        "copied_states": lambda: {name: last_copy(rows) for name, rows in model.states(copies).items()},
        "copied_log_likelihood": lambda: model.log_likelihood(copies).reshape(COPIES, -1).mean(axis=0),
        "copied_gradient": lambda: {name: g / COPIES for name, g in model.gradient(copies).items()},
    }
    return _called(calls)


def _results(model, data, *, trains):
    """Everything that a model computes, by name. A refusal is a result too."""
    variables = model.network.variables.values()

    def trained():
        model.fit(data, epochs=1, batch_size=4, optimizer="sgd", learning_rate=1e-3)
        return dict(model.params)

    def outputs():
        # Two classes may tie, so it is their probabilities that must agree.
        classes = any(v.role == "output" and v.random and isinstance(v.type, Categorical) for v in variables)
        return model.predict(data) | (model.predict_proba(data) if classes else {})

    calls = {
        "states": lambda: model.states(data),
        "outputs": outputs,
        "log_likelihood": lambda: model.log_likelihood(data),
        "objective": lambda: model.objective(data),
        "gradient": lambda: model.gradient(data),
        "objective_gradient": lambda: model.gradient(data, objective=True),
    }
    free = not all(parameter.fixed for parameter in model.network.parameters.values())
    if trains and free and any(variable.random for variable in variables):
        calls["fit"] = trained
    return _called(calls)


def _called(calls):
    results = {}
    for name, call in calls.items():
        try:
            result = call()
        except REFUSALS as error:
            result = error
        if isinstance(result, dict):
            results |= {f"{name} {key}": value for key, value in result.items()}
        else:
            results[name] = result
    return results


def _differences(found, expected, tolerance):
    differences = {}
    for name in expected | found:
        ours, theirs = found.get(name), expected.get(name)
        if isinstance(ours, REFUSALS) and type(ours) is type(theirs):
            continue
        if any(value is None or isinstance(value, REFUSALS) for value in (ours, theirs)):
            differences[name] = f"compiled {ours!r:.150}, interpreted {theirs!r:.150}"
        elif not (error := _error(np.asarray(ours), np.asarray(theirs))) <= tolerance:
            differences[name] = f"error {error:.1e}"
    return differences


def _error(found, expected):
    if found.shape != expected.shape or found.dtype.kind != expected.dtype.kind:
        return math.inf
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(found, expected) else math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
        return math.inf
    return np.abs(found[finite] - expected[finite]).max(initial=0) / np.abs(expected[finite]).max(initial=1)
