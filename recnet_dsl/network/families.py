"""The built-in distributions, as the checker and the learners know them: one row each."""

from dataclasses import dataclass
from typing import Literal

Range = Literal["real", "positive", "nonnegative", "probability", "count", "at least 1"]
Meaning = Literal[
    "location",  # It shifts and scales with the value.
    "scale",  # It scales with the value.
    "rate",  # It scales inversely.
    "log location",  # It shifts with the value's logarithm.
    "angle",
    "shape",  # It has no unit.
    "probability",
    "trials",
    "covariance",
]
Support = Literal["any", "binary", "nonnegative", "positive", "unit interval", "count", "category", "simplex"]


@dataclass(frozen=True, slots=True)
class Argument:
    """An argument's keyword, the numbers that it may be, and how it follows a change of the value's units."""

    name: str
    range: Range
    meaning: Meaning


@dataclass(frozen=True, slots=True)
class Family:
    arguments: tuple[Argument, ...]
    support: Support
    entrywise: bool = True
    """Whether the entries of an array are independent, each argument having its shape or being a scalar."""

    @property
    def discrete(self) -> bool:
        return self.support in ("binary", "count", "category")


def _positive(name: str, meaning: Meaning) -> Argument:
    return Argument(name, "positive", meaning)


_PROBS = Argument("probs", "probability", "probability")
_MEAN, _LOC = (Argument(name, "real", "location") for name in ("mean", "loc"))
_SCALE, _RATE, _SHAPE = _positive("scale", "scale"), _positive("rate", "rate"), _positive("shape", "shape")

FAMILIES = {
    "Categorical": Family((_PROBS,), "category", entrywise=False),
    "Bernoulli": Family((_PROBS,), "binary"),
    "Binomial": Family((Argument("trials", "count", "trials"), _PROBS), "count"),
    "Poisson": Family((Argument("rate", "nonnegative", "scale"),), "count"),
    "NegativeBinomial": Family(
        (Argument("mean", "nonnegative", "scale"), _positive("dispersion", "shape")), "count"
    ),
    "Normal": Family((_MEAN, _positive("sd", "scale")), "any"),
    "MultivariateNormal": Family(
        (_MEAN, Argument("covariance", "real", "covariance")), "any", entrywise=False
    ),
    "StudentT": Family((_positive("df", "shape"), _LOC, _SCALE), "any"),
    "Cauchy": Family((_LOC, _SCALE), "any"),
    "Laplace": Family((_LOC, _SCALE), "any"),
    "VonMises": Family(
        (Argument("loc", "real", "angle"), Argument("concentration", "nonnegative", "shape")), "any"
    ),
    "Exponential": Family((_RATE,), "nonnegative"),
    "Gamma": Family((_SHAPE, _RATE), "positive"),
    "LogNormal": Family((Argument("mu", "real", "log location"), _positive("sigma", "shape")), "positive"),
    "Weibull": Family((_SHAPE, _SCALE), "positive"),
    "Beta": Family((_positive("a", "shape"), _positive("b", "shape")), "unit interval"),
    "Dirichlet": Family((Argument("alpha", "at least 1", "shape"),), "simplex", entrywise=False),
}
