"""The distributions of a count. No gradient passes to a count, be it the value or a number of trials."""

from collections.abc import Iterator
from dataclasses import dataclass

from recnet.compiler.distributions.law import Breach, Entrywise
from recnet.compiler.distributions.special import half_deviance, log_quotient, residual, stirling_error
from recnet.compiler.distributions.stream import Draw, Stream
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.terms import FromIndex, Number
from recnet.compiler.tensors.context import Value
from recnet.compiler.tensors.tensor import Tensor

_EXACT = 2**24
"""A float32 holds every count up to this."""


def _parts(count: Tensor) -> tuple[Tensor, Tensor]:
    """Two numbers whose sum is `count`. A float32 holds each exactly, where it would round their sum."""
    match count.value.term:
        case Number(number):
            return count.constant(number - number % _EXACT), count.constant(number % _EXACT)
        case FromIndex(whole):
            low = calc("mod", whole, _EXACT)
            high = calc("sub", whole, low)
            return Tensor(count.context, Value(from_index(high), 1)), Tensor(
                count.context, Value(from_index(low), 1)
            )
    return count.map("stop_gradient"), count.constant(0)


def _fixed(count: Tensor) -> Tensor:
    return count if isinstance(count.value.term, FromIndex) else count.map("stop_gradient")


def _less(count: Tensor, other: Tensor) -> Tensor:
    """`count - other`, rounded only after the subtraction."""
    high, low = _parts(count)
    return (high - other) + low


def _factorial_rest(count: Tensor) -> Tensor:
    """log(count!) - (count log count - count)."""
    return count.map("stirling")


def chances(p: Tensor, *, logits: bool) -> tuple[Tensor, Tensor]:
    """The probabilities of a success and of a failure, from the first or from its logit."""
    return (p.map("sigmoid"), (-p).map("sigmoid")) if logits else (p, 1 - p)


def log_chances(p: Tensor, *, logits: bool) -> tuple[Tensor, Tensor]:
    """The logarithms of `chances`."""
    return (-(-p).map("softplus"), -p.map("softplus")) if logits else (p.map("log"), (-p).map("log1p"))


@dataclass(frozen=True)
class Bernoulli(Entrywise):
    probs: Tensor

    link, counted, vanishes = "sigmoid", (0,), True

    def log_density(self, y: Tensor) -> Tensor:
        if self.logits:
            return -y.where(-self.probs, self.probs).map("softplus")
        return self.at_zero(y)[0].map("log") + y.where(0, self.lost())

    def at_zero(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return y.constant(0) if self.logits else y.where(self.probs, 1 - self.probs), y.constant(0)

    def lost(self) -> Tensor:
        """What rounding takes from 1 - p, and so from its logarithm. For a small p that is much of it."""
        return ((1 - (1 - self.probs)) - self.probs).map("stop_gradient")

    def mean(self) -> Tensor:
        return self.probs.map("sigmoid") if self.logits else self.probs

    def draw(self, stream: Stream) -> Draw:
        return stream.counts("bernoullis", self.mean())


@dataclass(frozen=True)
class Binomial(Entrywise):
    trials: Tensor
    probs: Tensor

    link, linked, counted, vanishes = "sigmoid", 1, (1,), True

    def log_density(self, y: Tensor) -> Tensor:
        trials, successes, failures = _fixed(self.trials), _fixed(y), self._failures(y)
        log_p, log_q = log_chances(self.probs, logits=self.logits)
        if self.logits:
            p, q = self._chances()
            excess = successes * q - failures * p
        else:
            excess = residual(_parts(y), _parts(self.trials), self.probs)
        deviance = half_deviance(successes, excess, (successes / trials).map("log") - log_p)
        deviance += half_deviance(failures, -excess, (failures / trials).map("log") - log_q)
        # The greater count goes first, so that it cancels exactly where it is all of the trials.
        most, least = successes.map("max", failures), successes.map("min", failures)
        return _factorial_rest(trials) - _factorial_rest(most) - _factorial_rest(least) - deviance

    def at_zero(self, y: Tensor) -> tuple[Tensor, Tensor]:
        if self.logits:
            return super().at_zero(y)
        p = self.probs
        first_order = p.where(self._failures(y).map("eq", 1) * (1 - p), y.map("eq", 1) * p)
        return _fixed(self.trials) * first_order, y.constant(0)

    def breaches(self, y: Tensor, known: str) -> Iterator[Breach]:
        yield from super().breaches(y, known)
        yield Breach(self._failures(y) < 0, "is more than the `trials` of `Binomial`", self.sources[0].hidden)

    def count(self, place: int) -> Tensor | float:
        return self.trials

    def mean(self) -> Tensor:
        return self.trials * self._chances()[0]

    def draw(self, stream: Stream) -> Draw:
        return stream.counts("binomials", *_parts(self.trials), *self._chances())

    def _failures(self, y: Tensor) -> Tensor:
        (high, low), (own_high, own_low) = _parts(self.trials), _parts(y)
        return ((high - own_high) + (low - own_low)).stored("failures")

    def _chances(self) -> tuple[Tensor, Tensor]:
        return chances(self.probs, logits=self.logits)


@dataclass(frozen=True)
class Poisson(Entrywise):
    rate: Tensor

    counted, vanishes = (0,), True

    def log_density(self, y: Tensor) -> Tensor:
        deviance = half_deviance(_fixed(y), _less(y, self.rate), log_quotient(_fixed(y), self.rate))
        return -(deviance + _factorial_rest(y))

    def at_zero(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return y.map("eq", 1).where(self.rate, 0), y.constant(0)

    def mean(self) -> Tensor:
        return self.rate

    def draw(self, stream: Stream) -> Draw:
        return stream.counts("poissons", self.rate)


@dataclass(frozen=True)
class NegativeBinomial(Entrywise):
    rate: Tensor
    """The mean."""
    dispersion: Tensor

    vanishes = True

    def log_density(self, y: Tensor) -> Tensor:
        """This is r / (r + y) times the binomial probability of r successes and y failures."""
        r, count, odds = self.dispersion, _fixed(y), self.rate / self.dispersion
        growth = (count / r).map("log1p").stored()
        excess, log_ratio = _less(y, self.rate) / (1 + odds), odds.map("log1p") - growth
        deviance = half_deviance(r, -excess, log_ratio)
        deviance += half_deviance(count, excess, log_quotient(count, self.rate) + log_ratio)
        return stirling_error(r + count) - stirling_error(r) - _factorial_rest(y) - 0.5 * growth - deviance

    def at_zero(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return Poisson(self.rate).at_zero(y)

    def mean(self) -> Tensor:
        return self.rate

    def draw(self, stream: Stream) -> Draw:
        frailty = stream.other().reals("gammas", self.dispersion, self.dispersion)
        return Poisson(self.rate * frailty).draw(stream)
