"""The distributions whose independent parts are rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.reference import operations as ops
from recnet.reference.distributions.density import Density, Draw
from recnet.reference.operations import apply
from recnet.reference.special import LOG_ROOT_TWO_PI, log_gamma
from recnet.reference.tape import Array, Value, chain, derived
from recnet.reference.undefined import Undefined


class MultivariateNormal(Density):
    """The covariance is read as (C + C^T) / 2."""

    def __init__(self, mean: Value, covariance: Value) -> None:
        self._mean, self._covariance = mean, covariance
        try:
            self._factor = np.linalg.cholesky((covariance.array + covariance.array.T) / 2)
        except np.linalg.LinAlgError:
            raise Undefined("the covariance of `MultivariateNormal` is not positive definite") from None

    def log_densities(self, x: Value) -> Value:
        inverse = np.linalg.inv(self._factor)
        precision = inverse.T @ inverse
        log_scale = np.log(np.diag(self._factor)).sum() + len(precision) * LOG_ROOT_TWO_PI
        error = apply("sub", x, self._mean)
        scaled = error.array @ precision
        by_covariance = (scaled[..., :, None] * scaled[..., None, :] - precision) / 2
        return derived(
            -(error.array * scaled).sum(-1) / 2 - log_scale,
            (error, lambda g: chain(g[..., None], -scaled)),
            (self._covariance, lambda g: chain(g[..., None, None], by_covariance)),
        )

    def log_marginal(self, x: Value, present: NDArray[np.bool_]) -> Value:
        if present.all():
            return ops.total(self.log_densities(x))
        mean = ops.part(ops.broadcast(self._mean, present.shape), present)
        marginal = MultivariateNormal(mean, ops.part(self._covariance, np.ix_(present, present)))
        return marginal.log_densities(ops.part(x, present))

    def mean(self) -> Array:
        return self._mean.array

    def mean_given(self, x: Array) -> Array:
        covariance, absent = self._factor @ self._factor.T, np.isnan(x)
        weights = np.linalg.solve(covariance[~absent][:, ~absent], (x - self.mean())[~absent])
        return np.asarray(self.mean() + np.where(absent, covariance[:, ~absent] @ weights, 0))

    def draw(self, draw: Draw) -> ArrayLike:
        return self._mean.array + self._factor @ draw.random.standard_normal(draw.shape)


class Dirichlet(Density):
    """Each row is over its entries that are not zero. The concentration is a constant."""

    def __init__(self, concentration: Value) -> None:
        self._concentration = concentration.array

    def log_densities(self, x: Value) -> Value:
        covered = x.array != 0
        alpha = np.where(covered, self._concentration, 1.0)
        log_scale = log_gamma(alpha).sum(-1) - log_gamma((alpha * covered).sum(-1))
        return apply("sub", ops.total(ops.weighted(Value(alpha - 1), apply("log", x)), -1), log_scale)

    def mean(self) -> Array:
        raise AssertionError("no output has the distribution `Dirichlet`")

    def draw(self, draw: Draw) -> ArrayLike:
        raise AssertionError("no output has the distribution `Dirichlet`")
