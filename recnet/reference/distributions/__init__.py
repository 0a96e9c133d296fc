"""The distributions of the language: what each refuses, its density, its mean and its draws."""

from collections.abc import Callable, Sequence
from typing import Any

from recnet.reference.distributions import continuous, discrete, multivariate
from recnet.reference.distributions.categorical import Categorical, two_valued
from recnet.reference.distributions.composite import ZeroInflated
from recnet.reference.distributions.density import Density

FAMILIES: dict[str, Callable[..., Categorical | Density]] = {
    "Categorical": Categorical,
    "Bernoulli": discrete.Bernoulli,
    "Binomial": discrete.Binomial,
    "Poisson": discrete.Poisson,
    "NegativeBinomial": discrete.NegativeBinomial,
    "Normal": continuous.Normal,
    "StudentT": continuous.StudentT,
    "Cauchy": continuous.Cauchy,
    "Laplace": continuous.Laplace,
    "VonMises": continuous.VonMises,
    "Exponential": continuous.Exponential,
    "Gamma": continuous.Gamma,
    "LogNormal": continuous.LogNormal,
    "Weibull": continuous.Weibull,
    "Beta": continuous.Beta,
    "MultivariateNormal": multivariate.MultivariateNormal,
    "Dirichlet": multivariate.Dirichlet,
    "ZeroInflated": ZeroInflated,
}


def build(family: str, args: Sequence[Any], *, logits: bool, categorical: bool) -> Categorical | Density:
    """The built-in distribution that a `Distribution` names, over a categorical or over numbers."""
    if family == "Bernoulli" and categorical:
        return two_valued(args[0], logits=logits)
    return FAMILIES[family](*args, logits=True) if logits else FAMILIES[family](*args)
