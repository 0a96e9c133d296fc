"""A compiled model against the interpreter, and its gradient against finite differences."""

from pathlib import Path

import numpy as np

import recnet
from recnet_dsl.types import Categorical
from tests.support import random_structures, randomise

CASES = Path(__file__).parent / "cases"
TOLERANCES = {"float64": 1e-9, "float32": 1e-3}


def twins(text, data, *, dtype="float64", seed=0, **options):
    """A compiled model and an interpreted one in float64, at the same random parameters."""
    reference = recnet.compile_source(text, dtype="float64", backend="reference", **options)
    compiled = recnet.compile_source(text, dtype=dtype, **options)
    reference.prepare(data)
    compiled.prepare(data)
    randomise(reference, seed)
    for name in list(reference.params):
        compiled.params[name] = reference.params[name]
        reference.params[name] = compiled.params[name]
    return compiled, reference


def structures_for(text, count=10, seed=0, max_nodes=10, *, constants=None, **options):
    network = recnet.compile_source(text, backend="reference", constants=constants).network
    return random_structures(network.signature, count, seed, max_nodes, **options)


def results(model, data):
    """All that a model computes, by name."""
    found = {"log-likelihood": model.log_likelihood(data), "objective": np.array(model.objective(data))}
    found |= {f"state {name}": x for name, x in model.states(data).items()}
    # Classes may tie, so it is their probabilities that are compared.
    outputs, probabilities = model.predict(data), model.predict_proba(data)
    for name, x in outputs.items():
        variable = model.network.variables[name]
        classes = variable.random and isinstance(variable.type, Categorical)
        found[f"output {name}"] = probabilities[name] if classes else x
    found |= {f"gradient {name}": g for name, g in model.gradient(data).items()}
    return found | {f"whole gradient {name}": g for name, g in model.gradient(data, objective=True).items()}


def assert_close(found, expected, tolerance):
    """Two dictionaries of finite arrays agree, relative to the largest entry of each array."""
    assert list(found) == list(expected)
    wrong = {}
    for name, wanted in expected.items():
        assert found[name].shape == wanted.shape, name
        if wanted.dtype.kind != "f":
            assert found[name].tolist() == wanted.tolist(), name
            continue
        assert np.isfinite(wanted).all(), f"the expected {name} is not finite"
        # What cancels to nothing keeps the rounding of its terms.
        error = np.abs(found[name] - wanted).max(initial=0) / max(np.abs(wanted).max(initial=0), 1e-3)
        if not error <= tolerance:
            wrong[name] = float(error)
    assert not wrong, f"relative errors: {wrong}"


def assert_agree(compiled, reference, data):
    assert_close(results(compiled, data), results(reference, data), TOLERANCES[compiled.dtype.name])


def assert_slopes(model, data, seed=0):
    """The gradient, along each entry of a small parameter and random directions of a large one."""
    rng = np.random.default_rng(seed)
    rounding = 8 * np.finfo(np.float64).eps * abs(model.objective(data))
    for name, gradient in model.gradient(data, objective=True).items():
        value = model.params[name].copy()
        noises = np.eye(value.size) if value.size <= 8 else rng.uniform(-1, 1, (3, value.size))
        for noise in noises:
            direction = _tangent(model.network.parameters[name].kind, value, noise.reshape(value.shape))
            terms = gradient * direction
            allowed = 1e-6 * max(abs(terms.sum()), np.sqrt(np.sum(terms**2)))
            # A long step may cross a kink, and a short one drowns in rounding.
            errors = []
            for step in 1e-4, 1e-5, 1e-6:
                errors.append(abs(_slope(model, data, name, direction, step) - terms.sum()))
                if errors[-1] <= allowed + rounding / step:
                    break
            else:
                raise AssertionError(f"the slope {terms.sum()} of {name} is off by {errors}")


def _tangent(kind, value, noise):
    """A direction along which a parameter stays of its kind."""
    if kind == "generator":
        rates = noise * (value > 0)
        return rates - np.eye(value.shape[-1]) * rates.sum(-1, keepdims=True)
    if kind == "probability":
        return noise * (value % 1 != 0)
    if kind == "simplex":
        return value * (noise - (value * noise).sum(-1, keepdims=True))
    return noise + noise.swapaxes(-1, -2) if kind == "covariance" else noise


def _slope(model, data, name, direction, step):
    value, heights = model.params[name].copy(), []
    for multiple in 1, -1, 2, -2:
        model.params[name] = value + multiple * step * direction
        heights.append(model.objective(data))
    model.params[name] = value
    return (8 * (heights[0] - heights[1]) - (heights[2] - heights[3])) / (12 * step)
