"""The distributions of a real that cannot be negative."""

from dataclasses import dataclass

from recnet.compiler.distributions.law import LOG_ROOT_TWO_PI, Entrywise
from recnet.compiler.distributions.real import Normal
from recnet.compiler.distributions.special import half_deviance, log_quotient, residual, stirling_error
from recnet.compiler.distributions.stream import Stream
from recnet.compiler.tensors.tensor import Tensor


@dataclass(frozen=True)
class Exponential(Entrywise):
    rate: Tensor

    counted = (0,)

    def log_density(self, y: Tensor) -> Tensor:
        return self.rate.map("log") - self.rate * y

    def mean(self) -> Tensor:
        return 1 / self.rate

    def draw(self, stream: Stream) -> Tensor:
        return stream.reals("exponentials") / self.rate


@dataclass(frozen=True)
class Gamma(Entrywise):
    shape: Tensor
    rate: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        shape, rate, log_y = self.shape, self.rate, y.map("log")
        deviance = half_deviance(shape, residual((shape, 0), (rate, 0), y), log_quotient(shape, rate) - log_y)
        return 0.5 * shape.map("log") - stirling_error(shape) - LOG_ROOT_TWO_PI - deviance - log_y

    def mean(self) -> Tensor:
        return self.shape / self.rate

    def draw(self, stream: Stream) -> Tensor:
        return stream.reals("gammas", self.shape, self.rate).map("nearest_positive")


@dataclass(frozen=True)
class LogNormal(Entrywise):
    mu: Tensor
    sigma: Tensor

    counted = (0, 1)

    def log_density(self, y: Tensor) -> Tensor:
        log_y = y.map("log")
        return Normal(self.mu, self.sigma).log_density(log_y) - log_y

    def count(self, place: int) -> Tensor | float:
        return Normal(self.mu, self.sigma).count(place)

    def mean(self) -> Tensor:
        return (self.mu + self.sigma**2 / 2).map("exp")

    def draw(self, stream: Stream) -> Tensor:
        return Normal(self.mu, self.sigma).draw(stream).map("exp").map("nearest_positive")


@dataclass(frozen=True)
class Weibull(Entrywise):
    shape: Tensor
    scale: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        log_y, offset = y.map("log"), (y - self.scale) / self.scale
        # A large shape magnifies any rounding of log(y / scale).
        log_ratio = (offset.map("abs") < 0.5).where(offset.map("log1p"), log_y - self.scale.map("log"))
        power = self.shape * log_ratio
        return self.shape.map("log") + (power - power.map("exp")) - log_y

    def mean(self) -> Tensor:
        return self.scale * (1 + 1 / self.shape).map("lgamma").map("exp")

    def draw(self, stream: Stream) -> Tensor:
        ratio = (stream.reals("exponentials").map("log") / self.shape).map("exp")
        return (self.scale * ratio).map("nearest_positive")


@dataclass(frozen=True)
class Beta(Entrywise):
    a: Tensor
    b: Tensor

    def log_density(self, y: Tensor) -> Tensor:
        a, b, log_y, log_rest = self.a, self.b, y.map("log").stored(), (-y).map("log1p").stored()
        constant = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
        constant -= 0.5 * (1 / a + 1 / b).map("log") + LOG_ROOT_TWO_PI
        excess = residual((a, 0), (a, b), y)
        deviance = half_deviance(a, excess, -(b / a).map("log1p") - log_y)
        deviance += half_deviance(b, -excess, -(a / b).map("log1p") - log_rest)
        return constant - deviance - (log_y + log_rest)

    def mean(self) -> Tensor:
        return self.a / (self.a + self.b)

    def draw(self, stream: Stream) -> Tensor:
        return stream.reals("betas", self.a, self.b)
