"""Central differences of a model's objective, along directions that keep each parameter of its kind."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.model import Model
from recnet.reference import ReferenceBackend
from recnet.structures import Structures
from recnet_dsl.declarations import Parameter
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network

TOLERANCE = 1e-6
_STEPS = (1e-4, 1e-5, 1e-6, 1e-7)
_ROUNDING = 16 * float(np.finfo(np.float64).eps)

Array = NDArray[Any]


def direction(
    parameter: Parameter, value: Array, rng: np.random.Generator, entry: int | None = None
) -> Array:
    """A change of which any part up to a third keeps `value` of its kind: random, or led by one `entry`."""
    if entry is None:
        noise = np.asarray(rng.uniform(-1, 1, value.shape))
    else:
        noise = (np.arange(value.size) == entry).reshape(value.shape).astype(np.float64)
    match parameter.kind:
        case "positive":
            return np.asarray(value * noise)
        case "probability":
            return np.asarray(value * (1 - value) * noise)
        case "simplex":
            return np.asarray(value * (noise - (value * noise).sum(-1, keepdims=True)))
        case "ordered" if value.shape[-1] > 1:
            gaps = np.diff(value, prepend=-np.inf, append=np.inf)
            return np.asarray(np.minimum(gaps[..., :-1], gaps[..., 1:]) * noise)
        case "generator":
            rates = np.maximum(value, 0) * noise
            return np.asarray(rates - np.eye(value.shape[-1]) * rates.sum(-1, keepdims=True))
        case "covariance":
            factor = np.linalg.cholesky(value)
            change = factor @ (noise + noise.swapaxes(-1, -2)) @ factor.swapaxes(-1, -2)
            return np.asarray(change / value.shape[-1])
    if parameter.use == "matrix" and entry is None:
        return noise / math.sqrt(parameter.fan_in(value.shape))
    return noise


def stopped_parameters(network: Network) -> set[str]:
    """The parameters that the argument of some `stop_gradient` may depend on."""
    statements = [*network.computations, *network.priors.values()]
    every = e.walk(*[statement.value for statement in statements])
    waiting: list[e.Expr] = [x for x in every if isinstance(x, e.Apply) and x.op == "stop_gradient"]
    computed = {v.name for v in network.variables.values() if v.role == "state" and not v.random}
    names: set[str] = set()
    while waiting:
        for expr in e.walk(waiting.pop()):
            if isinstance(expr, e.Param):
                names.add(expr.name)
            elif isinstance(expr, e.Read | e.LinkRead) and expr.variable in computed - names:
                names |= {expr.variable, f"{expr.variable}.frontier"}
                waiting += [each.value for each in network.computations if each.target == expr.variable]
    return names & network.parameters.keys()


def slope_error(
    model: Model, sample: Structures, name: str, along: Array, gradient: Array, *, hold: bool = False
) -> float | None:
    """The least error of `gradient` over ever smaller steps of the parameter `name`.

    It is None at a kink or a jump, and where the model stops being defined. With `hold`, the model must be
    interpreted, and each `stop_gradient` keeps the value that it has before any step.
    """
    objective = _held(model, sample) if hold else partial(model.objective, sample)
    terms = gradient[along != 0] * along[along != 0]
    value, here = model.params[name].copy(), objective()
    errors, bends = [], []
    for step in _STEPS:
        try:
            model.params[name] = value + step * along
            above = objective()
            model.params[name] = value - step * along
            below = objective()
        except DataError:
            continue
        finally:
            model.params[name] = value
        if math.isfinite(here) and not math.isfinite(above - below):
            continue
        # A slope so small that rounding swamps it is judged against that rounding.
        noise = _ROUNDING * max(abs(here), 1) / step
        scale = max(float(np.linalg.norm(terms)), abs(terms.sum()), noise / TOLERANCE)
        errors.append(abs((above - below) / (2 * step) - terms.sum()) / scale)
        bends.append((above - 2 * here + below) / step)
        if not errors[-1] > TOLERANCE:
            return float(errors[-1])
    if len(errors) < 2:
        return None
    # Where the objective is smooth, the slopes on its two sides draw together in step with the step.
    kink = abs(bends[-1] - bends[-2] / 10) > 2 * scale * TOLERANCE
    return None if kink else min(errors)


def _held(reference: Model, sample: Structures) -> Callable[[], float]:
    state = reference._state
    backend, data = cast(ReferenceBackend, state.engine.backend), state.bind(sample)
    held: dict[Hashable, Array] = {}
    return lambda: backend.held_objective(state.arrays, data, held)
