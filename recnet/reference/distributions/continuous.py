"""The distributions whose entries are independent real numbers."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.reference import special
from recnet.reference.distributions.density import Density, Draw, impossible_where, with_slopes
from recnet.reference.operations import apply
from recnet.reference.special import LOG_ROOT_TWO_PI
from recnet.reference.tape import Array, Value


class Normal(Density):
    def __init__(self, mean: Value, sd: Value) -> None:
        self._mean, self._sd = mean, self._positive(sd, "deviation")

    def log_densities(self, x: Value) -> Value:
        sd = self._sd.array
        z = (x.array - self._mean.array) / sd
        logs = -z * z / 2 - np.log(sd) - LOG_ROOT_TWO_PI
        return with_slopes(logs, (x, -z / sd), (self._mean, z / sd), (self._sd, (z * z - 1) / sd))

    def mean(self) -> Array:
        return self._mean.array

    def draw(self, draw: Draw) -> ArrayLike:
        return self._mean.array + self._sd.array * draw.random.standard_normal(draw.shape)


class StudentT(Density):
    """Its location stands for the mean, which it may lack."""

    def __init__(self, df: Value, loc: Value, scale: Value) -> None:
        self._df, self._loc = self._positive(df, "degrees of freedom"), loc
        self._scale = self._positive(scale, "scale")

    def log_densities(self, x: Value) -> Value:
        df, scale = self._df.array, self._scale.array
        z = (x.array - self._loc.array) / scale
        # The square of z may overflow where the density is still far from zero in logarithms.
        root = np.hypot(np.sqrt(df), z)
        tail = special.log_ratio(z * z / df, 2 * np.log(root) - np.log(df))
        share, by_z = (z / root) ** 2, -(df + 1) * (z / root) / root
        bend, low, high = special.log1p_minus(1 / df, np.log1p(1 / df)), df / 2, (df + 1) / 2
        constant = low * bend + special.stirling_error(high) - special.stirling_error(low) - LOG_ROOT_TWO_PI
        by_df = bend + 1 / (df * (df + 1)) + share / df + special.log1p_minus(-share, -tail)
        by_df += special.stirling_error_slope(high) - special.stirling_error_slope(low)
        return with_slopes(
            constant - np.log(scale) - high * tail,
            (x, by_z / scale),
            (self._df, by_df / 2),
            (self._loc, -by_z / scale),
            (self._scale, ((df + 1) * share - 1) / scale),
        )

    def mean(self) -> Array:
        return self._loc.array

    def draw(self, draw: Draw) -> ArrayLike:
        return self._loc.array + self._scale.array * draw.random.standard_t(self._df.array, draw.shape)


class Cauchy(StudentT):
    def __init__(self, loc: Value, scale: Value) -> None:
        super().__init__(Value(1), loc, scale)


class Laplace(Density):
    def __init__(self, loc: Value, scale: Value) -> None:
        self._loc, self._scale = loc, self._positive(scale, "scale")

    def log_densities(self, x: Value) -> Value:
        scale = self._scale.array
        z = (x.array - self._loc.array) / scale
        logs, by_loc = -np.abs(z) - np.log(2 * scale), np.sign(z) / scale
        return with_slopes(logs, (x, -by_loc), (self._loc, by_loc), (self._scale, (np.abs(z) - 1) / scale))

    def mean(self) -> Array:
        return self._loc.array

    def draw(self, draw: Draw) -> ArrayLike:
        return self._loc.array + self._scale.array * draw.random.laplace(size=draw.shape)


class VonMises(Density):
    """Angles. Its draws, and the location that stands for its mean, lie above -pi and up to pi."""

    def __init__(self, loc: Value, concentration: Value) -> None:
        self._loc, self._concentration = loc, self._not_negative(concentration, "concentration")

    def log_densities(self, x: Value) -> Value:
        kappa, turn = self._concentration.array, x.array - self._loc.array
        drop, by_loc = 2 * np.sin(turn / 2) ** 2, kappa * np.sin(turn)
        log_total, slope = special.circular_integral(kappa)
        slopes = (x, -by_loc), (self._loc, by_loc), (self._concentration, -drop - slope)
        return with_slopes(-kappa * drop - log_total, *slopes)

    def mean(self) -> Array:
        return _wrapped(self._loc.array)

    def resultant(self) -> Array:
        """The mean cosine of the angle from its location."""
        return 1 + special.circular_integral(self._concentration.array)[1]

    def draw(self, draw: Draw) -> ArrayLike:
        return _wrapped(self._loc.array + draw.random.vonmises(0, self._concentration.array, draw.shape))


class Exponential(Density):
    def __init__(self, rate: Value) -> None:
        self._rate = self._positive(rate, "rate")

    def log_densities(self, x: Value) -> Value:
        rate = self._rate.array
        terms = with_slopes(np.log(rate) - rate * x.array, (x, -rate), (self._rate, 1 / rate - x.array))
        return impossible_where(self.outside(x.array), terms)

    def outside(self, x: Array) -> NDArray[np.bool_]:
        return x < 0

    def mean(self) -> Array:
        return 1 / self._rate.array

    def draw(self, draw: Draw) -> ArrayLike:
        return draw.random.standard_exponential(draw.shape) / self._rate.array


class _Positive(Density):
    def outside(self, x: Array) -> NDArray[np.bool_]:
        return x <= 0


class Gamma(_Positive):
    def __init__(self, shape: Value, rate: Value) -> None:
        self._shape, self._rate = self._positive(shape, "shape"), self._positive(rate, "rate")

    def log_densities(self, x: Value) -> Value:
        shape, rate, log_x = self._shape.array, self._rate.array, np.log(x.array)
        kernel, by_shape = special.log_gamma_kernel(shape, rate * x.array, np.log(rate) + log_x)
        slopes = (
            (x, (shape - 1) / x.array - rate),
            (self._shape, by_shape),
            (self._rate, shape / rate - x.array),
        )
        return impossible_where(self.outside(x.array), with_slopes(kernel - log_x, *slopes))

    def mean(self) -> Array:
        return self._shape.array / self._rate.array

    def draw(self, draw: Draw) -> ArrayLike:
        return _above_zero(draw.random.standard_gamma(self._shape.array, draw.shape) / self._rate.array, draw)


class LogNormal(_Positive):
    def __init__(self, mu: Value, sigma: Value) -> None:
        self._mu, self._sigma = mu.array, self._positive(sigma, "sigma").array
        self._of_logarithm = Normal(mu, sigma)

    def log_densities(self, x: Value) -> Value:
        log_x = apply("log", x)
        return impossible_where(
            self.outside(x.array), apply("sub", self._of_logarithm.log_densities(log_x), log_x)
        )

    def mean(self) -> Array:
        return np.exp(self._mu + self._sigma**2 / 2)

    def draw(self, draw: Draw) -> ArrayLike:
        return _above_zero(np.exp(self._of_logarithm.draw(draw)), draw)


class Weibull(_Positive):
    def __init__(self, shape: Value, scale: Value) -> None:
        self._shape, self._scale = self._positive(shape, "shape"), self._positive(scale, "scale")

    def log_densities(self, x: Value) -> Value:
        shape, scale, log_x = self._shape.array, self._scale.array, np.log(x.array)
        log_z = special.log_ratio((x.array - scale) / scale, log_x - np.log(scale))
        excess = np.expm1(shape * log_z)
        terms = with_slopes(
            np.log(shape) - log_x + shape * log_z - np.exp(shape * log_z),
            (x, -(1 + shape * excess) / x.array),
            (self._shape, 1 / shape - log_z * excess),
            (self._scale, shape * excess / scale),
        )
        return impossible_where(self.outside(x.array), terms)

    def mean(self) -> Array:
        return self._scale.array * np.exp(special.log_gamma(1 + 1 / self._shape.array))

    def draw(self, draw: Draw) -> ArrayLike:
        return _above_zero(self._scale.array * draw.random.weibull(self._shape.array, draw.shape), draw)


class Beta(Density):
    def __init__(self, a: Value, b: Value) -> None:
        self._a, self._b = self._positive(a, "first shape"), self._positive(b, "second shape")

    def log_densities(self, x: Value) -> Value:
        a, b, p, q = self._a.array, self._b.array, x.array, 1 - x.array
        log_p, log_q = np.log(p), np.log1p(-p)
        kernel, by_a, by_b = special.log_beta_kernel(a, b, p * b - q * a, log_p, log_q)
        slopes = (x, (a - 1) / p - (b - 1) / q), (self._a, by_a), (self._b, by_b)
        return impossible_where(self.outside(x.array), with_slopes(kernel - log_p - log_q, *slopes))

    def outside(self, x: Array) -> NDArray[np.bool_]:
        return (x <= 0) | (x >= 1)

    def mean(self) -> Array:
        return self._a.array / (self._a.array + self._b.array)

    def draw(self, draw: Draw) -> ArrayLike:
        drawn = draw.random.beta(self._a.array, self._b.array, draw.shape)
        return _above_zero(np.minimum(drawn, 1 - float(draw.precision.epsneg)), draw)


def _wrapped(angle: Array) -> Array:
    turned = np.where(np.abs(angle) <= math.pi, angle, np.arctan2(np.sin(angle), np.cos(angle)))
    return np.where(turned == -math.pi, math.pi, turned)


def _above_zero(drawn: ArrayLike, draw: Draw) -> Array:
    return np.asarray(np.maximum(drawn, float(draw.precision.tiny)))
