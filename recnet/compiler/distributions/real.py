"""The distributions of a real that may have either sign."""

import math
from abc import abstractmethod
from dataclasses import dataclass

from recnet.compiler.distributions.law import LOG_ROOT_TWO_PI, Entrywise
from recnet.compiler.distributions.ranges import RANGES
from recnet.compiler.distributions.special import half_deviance, primitive, stirling_error
from recnet.compiler.distributions.stream import Stream
from recnet.compiler.tensors.primitives import Formula
from recnet.compiler.tensors.tensor import Tensor


@dataclass(frozen=True)
class Normal(Entrywise):
    loc: Tensor
    sd: Tensor

    counted = (0, 1)

    def check(self) -> None:
        if self.singular:
            RANGES["nonnegative"].check(self.sd, self.sources[1].kind, "in `Normal`, the deviation")
        else:
            super().check()

    def log_density(self, y: Tensor) -> Tensor:
        return ((y - self.loc) / self.sd) ** 2 * -0.5 - (self.sd.map("log") + LOG_ROOT_TWO_PI)

    def count(self, place: int) -> Tensor | float:
        return self.sd**-2 if place == 0 else 1

    def mean(self) -> Tensor:
        return self.loc

    def draw(self, stream: Stream) -> Tensor:
        return self.loc + self.sd * stream.reals("normals")


def _tail_slopes(df: Formula, offset: Formula, scale: Formula, y: Formula) -> tuple[Formula, ...]:
    z = offset / scale
    share, rest = 1 / (1 + df / z / z), 1 / (1 + z / df * z)
    log = rest.where((z / df * z).map("log1p"), 2 * (y - scale.map("log")) / (df + 1))
    in_df = (z.apply("half_deviance", 1, share, log) - share / df) / 2
    return in_df, (df + 1) / (offset + df * scale / z), (rest - df * share) / scale


# This is log(scale) + (df + 1) / 2 * log(1 + z² / df) for z = offset / scale, even where z overflows.
primitive("student_tail", _tail_slopes, arity=3, singular=True)


@dataclass(frozen=True)
class StudentT(Entrywise):
    df: Tensor
    loc: Tensor
    scale: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        half = self.df / 2
        # This is log Gamma(half + 1/2) - log Gamma(half) - log(half) / 2, which tends to 0.
        gammas = stirling_error(half + 0.5) - stirling_error(half)
        gammas -= half_deviance(half, -0.5, -(1 / self.df).map("log1p"))
        return gammas - LOG_ROOT_TWO_PI - self.df.map("student_tail", y - self.loc, self.scale)

    def mean(self) -> Tensor:
        return self.loc

    def draw(self, stream: Stream) -> Tensor:
        return (self.loc + self.scale * stream.reals("students", self.df)).map("nearest_finite")


@dataclass(frozen=True)
class Cauchy(Entrywise):
    loc: Tensor
    scale: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        return -math.log(math.pi) - y.apply("student_tail", 1, y - self.loc, self.scale)

    def mean(self) -> Tensor:
        return self.loc

    def draw(self, stream: Stream) -> Tensor:
        return StudentT(self.loc.constant(1), self.loc, self.scale).draw(stream)


@dataclass(frozen=True)
class Laplace(Entrywise):
    loc: Tensor
    scale: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        return -(self.scale.map("log") + math.log(2)) - (y - self.loc).map("abs") / self.scale

    def mean(self) -> Tensor:
        return self.loc

    def draw(self, stream: Stream) -> Tensor:
        return self.loc + self.scale * (stream.reals("exponentials") - stream.other().reals("exponentials"))


# This is log(I0(x)) - x, for the modified Bessel function I0. Its slope is I1(x) / I0(x) - 1.
primitive("log_scaled_bessel", lambda x, y: x.map("log_scaled_bessel_slope"))
primitive("log_scaled_bessel_slope")
# This is the same angle, in (-pi, pi].
primitive("wrapped", lambda x, y: 1)


@dataclass(frozen=True)
class Circular(Entrywise):
    """A distribution of angles. A mixture's mean is the direction of the mean of their unit vectors."""

    @abstractmethod
    def resultant(self) -> Tensor:
        """The length of the mean of the unit vectors, whose direction is `mean`."""


@dataclass(frozen=True)
class VonMises(Circular):
    loc: Tensor
    concentration: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        # The cosine of a small angle, less 1, would be lost to rounding.
        cosine_less_one = -2 * ((y - self.loc) * 0.5).map("sin") ** 2
        normaliser = self.concentration.map("log_scaled_bessel") + math.log(2 * math.pi)
        return self.concentration * cosine_less_one - normaliser

    def mean(self) -> Tensor:
        return self.loc.map("wrapped")

    def resultant(self) -> Tensor:
        # Where it is small, adding 1 to the slope would leave few digits.
        series = self.concentration * (0.5 - self.concentration**2 / 16)
        return (self.concentration < 2**-9).where(
            series, 1 + self.concentration.map("log_scaled_bessel_slope")
        )

    def draw(self, stream: Stream) -> Tensor:
        return (self.mean() + stream.reals("von_mises", self.concentration)).map("wrapped")
