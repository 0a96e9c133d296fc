"""The closed-form M-steps of EM. An expected sufficient statistic follows from a gradient and a count."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics
from recnet.learning.floors import Floors
from recnet.learning.simplices import table_rows, weight_rows
from recnet_dsl.declarations import ClosedStep, Parameter

Array = NDArray[np.float64]


class ClosedSteps:
    """The steps of some parameters, all from one E-step."""

    def __init__(self, parameters: Iterable[Parameter], floors: Floors, dtype: np.dtype[Any]) -> None:
        self._floors, self._dtype, self._epsilon = floors, dtype, float(np.finfo(dtype).eps)
        # Means come first, since a spread is taken around the new ones.
        steps = [(parameter, parameter.step) for parameter in parameters if parameter.step]
        self._steps = sorted(steps, key=lambda pair: pair[1].spread is None)

    def __call__(self, params: Arrays, found: Statistics) -> dict[str, Array]:
        """The new values."""
        result, explained = {}, dict[str, Array]()
        with np.errstate(all="ignore"):
            for parameter, step in self._steps:
                name = parameter.name
                value, slope = (
                    np.asarray(params[name], np.float64),
                    np.asarray(found.gradient[name], np.float64),
                )
                if step.role == "table":
                    counts = np.fmax(value * slope, 0)
                    result[name] = table_rows(parameter, counts, value, self._dtype)
                    continue
                exposure = np.asarray(found.exposure[name], np.float64)
                if parameter.kind == "simplex":
                    result[name] = weight_rows(np.maximum(value * (slope + exposure), 0), exposure, value)
                    continue
                if step.prior and step.role != "exponential rate":
                    # That one's prior adds to the sum of the values, which the gradient holds already.
                    exposure = exposure + prior_share(step, value.shape)
                # Below this, a quotient of two sums has lost its digits.
                used = exposure > np.finfo(self._dtype).tiny / self._epsilon**2
                exposure, slope = np.where(used, exposure, 1), np.where(used, slope, 0)
                if step.role in ("mean", "vector mean"):
                    new, gain = self._mean(parameter, step, value, slope, exposure, params)
                    if step.spread is not None:
                        explained[step.spread] = explained.get(step.spread, 0) + gain
                elif step.role in ("deviation", "covariance"):
                    new = self._spread(step, value, slope, exposure, explained.get(name, np.zeros(())))
                else:
                    new = self._rate(step, value, slope, exposure)
                result[name] = np.where(used, self._floors.apply(name, new, value), value)
        return result

    def _rate(self, step: ClosedStep, value: Array, slope: Array, exposure: Array) -> Array:
        # Rates and probabilities stop just short of their bounds, where the gradient would tell nothing.
        if step.role == "exponential rate":
            return value / np.maximum(1 - value * slope / exposure, 64 * self._epsilon)
        least = np.minimum(value, self._epsilon)
        if step.role == "probability":
            new = value + np.where(value % 1 == 0, 0, slope) * value * (1 - value) / exposure
            return np.clip(new, least, np.maximum(value, 1 - self._epsilon))
        return np.maximum(value + slope * value / exposure, least)

    def _mean(
        self,
        parameter: Parameter,
        step: ClosedStep,
        value: Array,
        slope: Array,
        exposure: Array,
        params: Arrays,
    ) -> tuple[Array, Array]:
        """The new means, and how much less of each entry of their spread's sum of squares they leave."""
        if step.role == "vector mean":
            assert step.spread is not None
            covariance = _along(np.asarray(params[step.spread], np.float64), step.axes, value.ndim - 1)
            move = (covariance @ slope[..., None])[..., 0] / exposure
            squares = (exposure * move)[..., :, None] * move[..., None, :]
            return value + move, _summed(squares, step.axes, value.ndim - 1)
        new = value + slope / exposure
        if parameter.kind == "positive":
            new = np.maximum(new, np.minimum(value, self._epsilon))
        move = new - value
        return new, _summed(move * (2 * slope - move * exposure), step.axes, value.ndim)

    def _spread(
        self, step: ClosedStep, value: Array, slope: Array, exposure: Array, explained: Array
    ) -> Array:
        """The mean square around the old means, less what the new ones explain.

        Rounding can leave nothing of that difference. It is then taken as larger, for the next step to mend.
        """
        rounding = 16 * self._epsilon
        if step.role == "deviation":
            square = 1 + value * slope / exposure
            return value * np.sqrt(
                np.maximum(square - explained / exposure, rounding * np.maximum(square, 1))
            )
        square = value + 2 * value @ slope @ value / exposure
        new = square - explained / exposure
        new = (new + new.swapaxes(-1, -2)) / 2
        noise = rounding * np.maximum(square, value) * np.eye(value.shape[-1])
        return np.asarray(new + value.shape[-1] * noise)


def prior_share(step: ClosedStep, shape: tuple[int, ...]) -> Array:
    """`step.prior`, as an array that broadcasts to `shape`."""
    numbers = np.array(step.prior or (0.0,))
    return numbers.reshape(shape if numbers.size == math.prod(shape) else -1 if numbers.size > 1 else ())


def _along(spread: Array, axes: tuple[int, ...], rank: int) -> Array:
    """A spread with its leading axes moved to where `axes` has them among `rank`, and 1 on the others."""
    padded = np.expand_dims(spread, tuple(range(len(axes), rank)))
    return np.moveaxis(padded, range(len(axes)), axes)


def _summed(array: Array, axes: tuple[int, ...], rank: int) -> Array:
    """The reverse: `axes` of the first `rank` lead, and the others of those are summed."""
    return np.asarray(np.moveaxis(array, axes, range(len(axes))).sum(axis=tuple(range(len(axes), rank))))
