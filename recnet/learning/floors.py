"""The least spreads that EM and L-BFGS allow. A state could shrink onto one point for a boundless gain.

A floor never lifts a value that is already below it. The present parameters are thus always allowed, and the
best allowed step cannot lower the objective.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.cells import cells_of
from recnet.learning.points import Points
from recnet.learning.problem import Problem
from recnet_dsl.declarations import Parameter, Signature
from recnet_dsl.types import Real, resolve

if TYPE_CHECKING:
    from recnet.learning.units import Units

Array = NDArray[np.float64]

SHARE = 1e-4
"""A floor is this share of the deviation of the output's values."""
SHARE_IN_FLOAT32 = 1e-2
"""The share for a covariance in float32, which cannot factorise one that is much flatter."""
SHARE_OF_RESIDUALS = 1e-4
"""The factor on the floor of a regression, whose residuals can be far smaller than the output's values."""
FEW_VALUES, NARROW = 6, 0.03
"""A spread of fewer values, which is so small a share of the largest, is an accident of the data."""
SAMPLE = 1 << 14
"""The most values, taken at even steps through the data, among which gaps are measured."""
_NOUNS = {"deviation": "deviation", "covariance": "covariance", "inverse location": "mean, 1 / rate,"}


class Floors:
    """A bound for each parameter that sets a distribution's spread, from the outputs that it serves."""

    def __init__(
        self,
        signature: Signature,
        free: Sequence[Parameter],
        data: Problem,
        dtype: np.dtype[Any],
        units: "Units | None",
    ) -> None:
        self._floors: dict[str, tuple[str, Array]] = {}
        self._fitted: dict[str, float] = {}
        """The least spread of each parameter whose floor comes from a numerical fit."""
        regressed = units.outputs.regressed if units else set()
        self._hidden = any(variable.hidden for variable in signature.variables)
        # Finding a scale can take as long as several iterations.
        scales = data.attached.setdefault(Floors, {})
        for parameter in free:
            if (anchor := parameter.anchor) and anchor.kind in _NOUNS:
                if (anchor.kind == "covariance") != (parameter.kind == "covariance"):
                    continue
                coarse = anchor.kind == "covariance" and dtype == np.float32
                share = SHARE_IN_FLOAT32 if coarse else SHARE
                if (
                    anchor.kind == "deviation"
                    and dtype != np.float32
                    and set(anchor.variables) <= set(regressed)
                ):
                    share *= SHARE_OF_RESIDUALS
                if parameter.name not in scales:
                    scales[parameter.name] = _scale(signature, parameter, data, dtype)
                self._floors[parameter.name] = anchor.kind, share * scales[parameter.name]
        if units is not None:
            positive = {p.name for p in free if p.kind == "positive"}
            with np.errstate(all="ignore"):
                self._add_fitted(units, positive - self._floors.keys(), dtype)

    def _add_fitted(self, units: "Units", names: set[str], dtype: np.dtype[Any]) -> None:
        """Bound each of `names` that is an unknown which follows the spread. The loosest bound stands."""
        for variable, marginal in units.outputs.marginals:
            found = [cells_of(unknown.exprs[0], units.sizes) for unknown in marginal.unknowns]
            wanted = {at: cells.name for at, cells in enumerate(found) if cells and cells.name in names}
            values = units.sample.values[variable]
            for at, spread in marginal.spreads().items() if wanted else ():
                share = SHARE * (
                    SHARE_OF_RESIDUALS if variable in units.outputs.regressed and dtype != np.float32 else 1
                )
                least = share * min(spread.width, _local_scale(values[np.isfinite(values)], dtype))
                bound = spread.factor * np.float64(least / spread.width) ** spread.power
                kind, floor = ("deviation", bound) if spread.power > 0 else ("inverse location", 1 / bound)
                if (name := wanted.get(at)) and 0 < floor < self._floors.get(name, ("", np.inf))[1]:
                    self._floors[name], self._fitted[name] = (kind, np.asarray(floor)), least

    def apply(self, name: str, value: Array, present: Array) -> Array:
        """The allowed value nearest to `value`, for a parameter that is at `present`."""
        kind, floor = self._floors.get(name, ("", value))
        if kind == "deviation":
            return np.maximum(value, np.minimum(floor, present))
        if kind == "inverse location":
            return np.minimum(value, np.maximum(1 / floor, present))
        if kind != "covariance" or not np.isfinite(value).all():
            return value
        scales = np.multiply.outer(floor, floor)
        least = np.minimum(np.linalg.eigvalsh(present / scales)[..., :1], 1)
        roots, vectors = np.linalg.eigh(value / scales)
        lift = (vectors * np.maximum(least - roots, 0)[..., None, :]) @ vectors.swapaxes(-1, -2)
        lifted: Array = value + (lift + lift.swapaxes(-1, -2)) / 2 * scales
        return lifted

    def reached(self, name: str, value: NDArray[Any]) -> NDArray[np.bool_]:
        """Which entries, or which matrices of a covariance, are at the floor."""
        kind, floor = self._floors.get(name, ("", value))
        if kind == "covariance":
            return np.asarray(np.linalg.eigvalsh(value / np.multiply.outer(floor, floor))[..., 0] < 1.01)
        if not kind:
            return np.zeros(value.shape, bool)
        return np.asarray(value < floor * 1.001 if kind == "deviation" else value * floor > 0.999)

    def collapse(self, params: Arrays, exposure: Arrays) -> str | None:
        """Describe the first spread that is at its floor, or that is far the least and serves few values."""
        for name, (kind, floor) in self._floors.items():
            value, least = params[name], self._fitted.get(name, floor.min())
            noun = "distribution" if name in self._fitted else _NOUNS[kind]
            cause = f"is held at the floor, which is a spread of {least:.3g}"
            reached = self.reached(name, value)
            if self._hidden and not reached.any() and kind != "inverse location" and name in exposure:
                sizes, served = value / floor, exposure[name]
                if kind == "covariance":
                    sizes = np.sqrt(np.linalg.eigvalsh(value / np.multiply.outer(floor, floor))[..., 0])
                    served = served[..., 0, 0] - value.shape[-1]
                reached = (served < FEW_VALUES) & (sizes < NARROW * sizes.max(initial=0, where=served > 0))
                cause = "is far below the others"
            if reached.any():
                index = list(map(int, np.unravel_index(reached.argmax(), reached.shape)))
                return (
                    f"`{name}{index or ''}` has collapsed onto too few distinct values: "
                    f"its {noun} {cause}\n"
                    "help: use fewer states, other starting values, a prior, or one spread for all states"
                )
        return None


def _local_scale(values: Array, dtype: np.dtype[Any]) -> float:
    """A thousand typical gaps between distinct values, which far clusters and outliers do not widen."""
    if not len(gaps := np.diff(np.unique(values))):
        return np.inf
    resolution = 10 * float(np.finfo(dtype).eps) * float(np.median(np.abs(values))) / SHARE
    return max(1000 * float(np.median(gaps)), resolution)


def _scale(signature: Signature, parameter: Parameter, data: Problem, dtype: np.dtype[Any]) -> Array:
    """The least deviation among the parameter's outputs: entry by entry, if it has their shape."""
    assert parameter.anchor
    types = {v.name: v.type for v in signature.variables}
    scales, shapes = [], []
    for name in parameter.anchor.variables:
        sizes = kind.shape if isinstance(kind := types[name], Real) else ()
        shapes.append(tuple(resolve(size, data.sizes) for size in sizes))
        if count := len(points := Points(data.each, [name])):
            moments = points.moments
            spread = np.where(moments.most > moments.least, moments.deviation, np.abs(moments.most))
            if parameter.anchor.kind != "covariance":
                sample = points.take(np.arange(min(count, SAMPLE)) * count // min(count, SAMPLE))
                spread = np.minimum(spread, [_local_scale(x[np.isfinite(x)], dtype) for x in sample.T])
            scales.append(np.where((spread > 0) & (moments.present > 0), spread, 1.0).reshape(shapes[-1]))
    scales = scales or [np.ones(shapes[0])]
    if len(parameter.shape) == parameter.anchor.indexed:
        return np.array(min(scale.min() for scale in scales), np.float64)
    return np.asarray(np.min(scales, axis=0), np.float64)
