"""Random values for a model's parameters."""

import math

import numpy as np


def randomise(model, seed):
    """Set every parameter to valid values far from any special case, and give the model back.

    Call `prepare` first if the model has a `*` alphabet. The zeros of a simplex or a generator stay.
    """
    rng = np.random.default_rng(seed)
    for name, parameter in model.network.parameters.items():
        model.params[name] = _random_value(parameter, model.params[name], rng)
    return model


def _random_value(parameter, present, rng):
    shape = present.shape
    if parameter.kind == "positive":
        return rng.uniform(0.6, 1.8, shape)
    if parameter.kind == "probability":
        return rng.uniform(0.15, 0.85, shape)
    if parameter.kind == "ordered":
        return np.cumsum(rng.uniform(0.3, 1.7, shape), axis=-1) * (2 / shape[-1]) - 1
    if parameter.kind == "generator":
        return rng.uniform(0.2, 1.8, shape) / shape[-1] * (present > 0)
    if parameter.kind == "simplex":
        weights = rng.uniform(0.2, 1.8, shape) * (present != 0)
        return weights / weights.sum(axis=-1, keepdims=True)
    if parameter.kind == "covariance":
        factor = rng.normal(0, 1 / math.sqrt(shape[-1]), shape)
        return factor @ factor.swapaxes(-1, -2) + 0.5 * np.eye(shape[-1])
    if parameter.use == "matrix":
        # Large enough to bend a tanh, and small enough that neither it nor a gradient saturates.
        return rng.normal(0, 0.8 / math.sqrt(parameter.fan_in(shape)), shape)
    return rng.normal(0, 0.5, shape)
