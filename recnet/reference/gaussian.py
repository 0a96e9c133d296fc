"""The equations of Gaussian states and the outputs that read them, as matrices; and mixtures of normals."""

from collections.abc import Iterable

import numpy as np

from recnet.reference import matrices
from recnet.reference import operations as ops
from recnet.reference.evaluator import Evaluator
from recnet.reference.joint_normal import LinearEquation, Noise
from recnet.reference.sites import Site
from recnet.reference.tape import Array, Value, chain
from recnet.reference.undefined import Undefined, refuse
from recnet_dsl.network import expressions as e

FAR = 2.0**64
"""A slope is measured over so long a step that the rounding of the offset is nothing beside it."""
INDEFINITE = 1e-6
"""Rounding does not take an eigenvalue of a matrix of correlations further below zero than this."""


class Probe:
    """A probe finds the coefficients of an affine mean by evaluating it at zero, and far along each axis."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._sizes: dict[Site, int] = {}
        """The number of entries of each vertex that the present mean has read."""
        self._axis: tuple[Site, int] | None = None

    def read(self, site: Site, shape: tuple[int, ...]) -> Value:
        """The value of a Gaussian state at the present point."""
        point = np.zeros(shape)
        self._sizes[site] = point.size
        if self._axis is not None and self._axis[0] == site:
            point.flat[self._axis[1]] = FAR
        return Value(point)

    def equation(self, site: Site, law: e.Distribution, observed: Array) -> LinearEquation:
        """The equation of the vertex `site`, whose distribution is `law`."""

        def mean_at(axis: tuple[Site, int] | None) -> Value:
            self._axis = axis
            self._evaluator.forget()
            return _entries(self._evaluator.value(law.args[0], site[1], {}), observed.size)

        self._sizes = {}
        offset, slopes = mean_at(None), {}
        for source, size in list(self._sizes.items()):
            columns = [ops.apply("sub", mean_at((source, entry)), offset) for entry in range(size)]
            slopes[source] = ops.apply("div", matrices.transpose(ops.stack(columns)), FAR)
        noise = noise_of(self._evaluator, law, site[1], observed.size)
        return LinearEquation(site, offset, slopes, noise, observed.ravel())


def noise_of(evaluator: Evaluator, law: e.Distribution, node: int | None, size: int) -> Noise:
    """The spread of a normal distribution over `size` entries, which may be zero in any direction."""
    spread = evaluator.value(law.args[1], node, {})
    with evaluator.blaming(law, node):
        if law.family == "Normal":
            refuse(spread.array < 0, spread, "the deviation of `Normal` must not be negative")
            deviations = _entries(spread, size)
            return Noise(matrices.diag(ops.apply("mul", deviations, deviations)), np.diag(deviations.array))
        return Noise(spread, _square_root((spread.array + spread.array.T) / 2))


def mixed_moments(components: Iterable[tuple[float, Array, Array]]) -> tuple[Array, Array]:
    """The mean and covariance of a mixture, from the weight, mean and covariance of each component."""
    weights, means, covariances = (np.array(column) for column in zip(*components, strict=True))
    mean = chain(weights[:, None], means).sum(0)
    apart = means - mean
    return mean, chain(weights[:, None, None], covariances + apart[:, :, None] * apart[:, None, :]).sum(0)


def _entries(value: Value, size: int) -> Value:
    return ops.broadcast(ops.reshape(value, (-1,)), (size,))


def _square_root(covariance: Array) -> Array:
    """A matrix that, times its transpose, is `covariance`. The units of the entries have no bearing on it."""
    if not np.isfinite(covariance).all():
        return np.full(covariance.shape, np.nan)
    deviations = np.sqrt(np.abs(np.diag(covariance)))
    units = np.where(deviations == 0, 1.0, deviations)
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    if values[0] < -INDEFINITE or covariance[deviations == 0].any():
        raise Undefined("the covariance of `MultivariateNormal` is not positive semidefinite")
    rounding = 4 * len(values) * np.finfo(np.float64).eps * values[-1]
    return np.asarray(deviations[:, None] * vectors * np.sqrt(np.where(values > rounding, values, 0.0)))
