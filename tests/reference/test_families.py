"""Each of the interpreter's distributions against SciPy, mpmath and finite differences, and its draws."""

from functools import partial

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from recnet.reference.distributions import FAMILIES, build
from recnet.reference.distributions.density import Draw
from recnet.reference.tape import Value
from recnet.reference.undefined import Undefined
from recnet_dsl.network import families
from tests.reference.differences import assert_gradients_at, computed, gradients


def law(name, *args):
    """`Zero NAME` is inflated by its first argument, and `NAME logits` takes logits."""
    if name.startswith("Zero "):
        return FAMILIES["ZeroInflated"](args[0], law(name.removeprefix("Zero "), *args[1:]))
    return build(name.split()[0], args, logits=name.endswith("logits"), categorical=False)


def log_densities(name, x, *args):
    return law(name, *args).log_densities(x if isinstance(x, Value) else Value(x))


def draws(name, *args, dtype=np.float64):
    request = Draw(np.random.default_rng(0), (20_000,), np.finfo(dtype))
    return np.asarray(computed(lambda *values: law(name, *values).draw(request), *args), dtype)


CONTINUOUS = [
    ("Normal", (0.3, 2), stats.norm(0.3, 2)),
    ("StudentT", (3.5, 0.3, 2), stats.t(3.5, 0.3, 2)),
    ("StudentT", (50, 0.3, 2), stats.t(50, 0.3, 2)),
    ("Cauchy", (0.3, 2), stats.cauchy(0.3, 2)),
    ("Laplace", (0.3, 2), stats.laplace(0.3, 2)),
    ("VonMises", (0, 1.7), stats.vonmises(1.7)),
    ("VonMises", (0, 70), stats.vonmises(70)),
    ("Exponential", (1.5,), stats.expon(scale=1 / 1.5)),
    ("Gamma", (0.6, 1.5), stats.gamma(0.6, scale=1 / 1.5)),
    ("Gamma", (25, 20), stats.gamma(25, scale=1 / 20)),
    ("LogNormal", (0.3, 0.8), stats.lognorm(0.8, scale=np.exp(0.3))),
    ("Weibull", (1.7, 2), stats.weibull_min(1.7, scale=2)),
    ("Beta", (0.7, 2.5), stats.beta(0.7, 2.5)),
    ("Beta", (30, 12), stats.beta(30, 12)),
]
DISCRETE = [
    ("Bernoulli", (), (0.3,), stats.bernoulli(0.3)),
    ("Binomial", (7,), (0.3,), stats.binom(7, 0.3)),
    ("Binomial logits", (7,), (0.3,), stats.binom(7, special.expit(0.3))),
    ("Poisson", (), (2.5,), stats.poisson(2.5)),
    ("NegativeBinomial", (), (2.5, 1.5), stats.nbinom(1.5, 1.5 / 4)),
]


def test_every_family_of_the_language_is_here():
    assert set(FAMILIES) == {*families.FAMILIES, "ZeroInflated"}


@pytest.mark.parametrize(("name", "args", "expected"), CONTINUOUS)
def test_continuous_distributions(name, args, expected):
    inside = np.array([0.05, 0.31, 0.72, 0.9])
    x = np.array([*inside, -1.5, 2.5])
    assert_allclose(computed(partial(log_densities, name), x, *args), expected.logpdf(x), rtol=1e-12)
    assert_gradients_at(partial(log_densities, name), inside, *args)
    mean = expected.median() if name == "Cauchy" else expected.mean()
    assert_allclose(law(name, *map(Value, args)).mean(), mean, rtol=1e-13, atol=1e-15)
    assert stats.kstest(draws(name, *args), expected.cdf).pvalue > 1e-3


def assert_counts_fit(drawn, chances):
    """The last cell takes all the counts that are rare."""
    cells = np.count_nonzero(chances * len(drawn) > 20)
    expected = [*chances[: cells - 1], 1 - chances[: cells - 1].sum()]
    seen = np.bincount(np.minimum(drawn, cells - 1).astype(int))
    assert stats.chisquare(seen, len(drawn) * np.array(expected)).pvalue > 1e-3


@pytest.mark.parametrize("inflation", [(), (0.2,)])
@pytest.mark.parametrize(("name", "trials", "args", "expected"), DISCRETE)
def test_discrete_distributions(name, trials, args, expected, inflation):
    name, p, x = "Zero " * len(inflation) + name, sum(inflation), np.array([*range(30), -1, 0.5])
    chances, every = p * (x == 0) + (1 - p) * expected.pmf(x), (*inflation, *trials, *args)
    assert_allclose(np.exp(computed(partial(log_densities, name, x), *every)), chances, rtol=1e-12)

    def possible(*free):
        given = (*free[: len(inflation)], *map(Value, trials), *free[len(inflation) :])
        return log_densities(name, x[chances > 0][:8], *given)

    assert_gradients_at(possible, *inflation, *args)
    assert_allclose(law(name, *map(Value, every)).mean(), (1 - p) * expected.mean(), rtol=1e-13)
    assert_counts_fit(draws(name, *every), chances)


@pytest.mark.parametrize(("name", "args", "expected"), [CONTINUOUS[0], CONTINUOUS[8]])
def test_zero_has_just_its_own_mass_beside_a_density(name, args, expected):
    function = partial(log_densities, f"Zero {name}", [0, 0.7])
    assert_allclose(np.exp(computed(function, 0.2, *args)), [0.2, 0.8 * expected.pdf(0.7)], rtol=1e-13)
    assert_gradients_at(function, 0.2, *args)
    drawn = draws(f"Zero {name}", 0.2, *args)
    assert stats.binomtest(np.count_nonzero(drawn == 0), len(drawn), 0.2).pvalue > 1e-3
    assert stats.kstest(drawn[drawn != 0], expected.cdf).pvalue > 1e-3


G = mp.loggamma
EXACT = {
    "Gamma": lambda x, a, b: a * mp.log(b * x) - mp.log(x) - b * x - G(a),
    "Beta": lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log(1 - x) + G(a + b) - G(a) - G(b),
    "Weibull": lambda x, k, s: mp.log(k / x) + k * mp.log(x / s) - (x / s) ** k,
    "VonMises": lambda x, m, k: k * mp.cos(x - m) - mp.log(2 * mp.pi * mp.besseli(0, k)),
    "StudentT": lambda x, v, m, s: (
        G((v + 1) / 2)
        - G(v / 2)
        - mp.log(v * mp.pi * s * s) / 2
        - (v + 1) / 2 * mp.log1p(((x - m) / s) ** 2 / v)
    ),
    "Poisson": lambda k, m: k * mp.log(m) - m - G(k + 1),
    "NegativeBinomial": lambda k, m, r: (
        G(k + r) - G(r) - G(k + 1) + r * mp.log(r / (r + m)) + k * mp.log(m / (r + m))
    ),
    "Binomial": lambda k, n, p: G(n + 1) - G(k + 1) - G(n - k + 1) + k * mp.log(p) + (n - k) * mp.log(1 - p),
}


@pytest.mark.parametrize(
    ("name", "x", "args"),
    [
        ("Gamma", 1e-300, (1e-3, 1e-3)),
        ("Gamma", 40, (1e-3, 2)),
        ("Gamma", 1.002, (1e5, 1e5)),
        ("Gamma", 1.00002, (1e9, 1e9)),
        ("Beta", 1e-200, (1e-3, 1e5)),
        ("Beta", 1 - 1e-12, (1e-3, 1e-3)),
        ("Beta", 0.251, (1e5, 3e5)),
        ("Weibull", 1e-200, (1e-3, 2)),
        ("Weibull", 2.00001, (1e5, 2)),
        *[("VonMises", 0.304, (0.3, kappa)) for kappa in (0, 1e-8, 39, 42, 1e5, 1e9)],
        *[("StudentT", 1.3, (df, 0.2, 0.7)) for df in (1e-3, 19.5, 1e9)],
        ("StudentT", 1e200, (2, 0, 1)),
        ("Poisson", 1e12 + 1e6, (1e12,)),
        *[("NegativeBinomial", k, (2.5, r)) for k in (0, 7) for r in (1e-3, 1e9)],
        ("NegativeBinomial", 1e9, (1.1e9, 30)),
        ("NegativeBinomial", 0, (1e20, 1e-3)),
        ("Binomial", 3e8 + 1e4, (1e9, 0.3)),
        ("Binomial", 2, (1e9, 1e-9)),
    ],
)
def test_accuracy_at_extremes(name, x, args):
    function = partial(log_densities, name, x)
    with mp.workdps(250):
        exact, point = partial(EXACT[name], mp.mpf(x)), list(map(mp.mpf, args))
        assert computed(function, *args) == pytest.approx(float(exact(*point)), rel=1e-11)
        for place, found in enumerate(gradients(function, *args)):
            if (name, place) != ("Binomial", 0):
                slope = mp.diff(exact, point, [int(i == place) for i in range(len(args))])
                assert_allclose(found, float(slope), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_leaves_a_draw_inside_its_support(dtype):
    assert draws("Gamma", 1e-3, 1, dtype=dtype).min() > 0
    shares = draws("Beta", 1e-3, 1e-3, dtype=dtype)
    assert 0 < shares.min() < shares.max() < 1


def test_angles_are_wrapped():
    assert_allclose(law("VonMises", Value([7, -np.pi, 0.1]), Value(1)).mean(), [7 - 2 * np.pi, np.pi, 0.1])
    drawn = draws("VonMises", 9, 1e5)
    assert stats.kstest(drawn, stats.vonmises(1e5, 9 - 2 * np.pi).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "x", "args", "slopes"),
    [
        ("Binomial", 0, (4, 0), [0, -4]),
        ("Binomial", 4, (4, 1), [0, 4]),
        ("Binomial", 0, (0, 0.3), [0, 0]),
        ("NegativeBinomial", 0, (0, 2), [-1, 0]),
        ("Zero Poisson", 0, (0, 0), [0, -1]),
        ("Zero Gamma", 0, (1, 2, 2), [1, 0, 0]),
    ],
)
def test_a_certain_value_has_a_finite_gradient(name, x, args, slopes):
    assert computed(partial(log_densities, name, x), *args) == 0
    assert_array_equal(gradients(partial(log_densities, name, x), *args), slopes)


@pytest.mark.parametrize("name", [name for name, family in families.FAMILIES.items() if family.entrywise])
def test_each_argument_is_refused_outside_its_range(name):
    wrong = {"real": [], "positive": [0], "nonnegative": [-1], "probability": [-1, 2], "count": [-1, 0.5]}
    arguments = families.FAMILIES[name].arguments
    for place, argument in enumerate(arguments):
        for value in wrong[argument.range]:
            with pytest.raises(Undefined, match=f"of `{name}` must .*, but is {value}"):
                law(name, *[Value(value if i == place else 1) for i in range(len(arguments))])
