"""Compiled log densities against SciPy, and at extremes, with their gradients, against mpmath."""

import functools

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import recnet
from recnet import Structures

REALS = {
    "normal": "Normal(a, b)",
    "student": "StudentT(a, b, c)",
    "cauchy": "Cauchy(a, b)",
    "laplace": "Laplace(a, b)",
    "angle": "VonMises(a, b)",
    "exponential": "Exponential(a)",
    "gamma": "Gamma(a, b)",
    "lognormal": "LogNormal(a, b)",
    "weibull": "Weibull(a, b)",
    "beta": "Beta(a, b)",
    "inflated_gamma": "ZeroInflated(c, Gamma(a, b))",
}
COUNTS = {
    "poisson": "Poisson(a)",
    "binomial": "Binomial(n, a)",
    "logit_binomial": "Binomial(n, logits = a)",
    "negative": "NegativeBinomial(a, b)",
    "inflated_poisson": "ZeroInflated(c, Poisson(a))",
    "logit_inflated": "ZeroInflated(sigmoid(c), Poisson(a))",
    "inflated_binomial": "ZeroInflated(c, Binomial(n, a))",
}
# A real reads its value as `shift` plus the data, so that the gradient in `shift` is that in the value.
TEXT = "\n".join(
    [
        "model Densities over nodes",
        "input n : count",
        "param a, b, c, shift : real",
        *(f"output {name} : real\noutput {name}_shifted : real" for name in REALS),
        *(f"output {name} : count" for name in COUNTS),
        *(
            f"distribution Of_{name}(y | a, b, c, d) = log_density({law}, y + d)"
            for name, law in REALS.items()
        ),
        *(f"{name}_shifted ~ Of_{name}(a, b, c, shift)" for name in REALS),
        *(f"{name} ~ {law}" for name, law in (REALS | COUNTS).items()),
    ]
)


@functools.cache
def densities(dtype):
    return recnet.compile_source(TEXT, dtype=dtype, threads=1)


def at(dtype, arguments, trials=0):
    """The model with these arguments, and a function that makes data for one of its outputs."""
    model = densities(dtype)
    for name, value in zip(("a", "b", "c", "shift"), (*arguments, 0, 0, 0), strict=False):
        model.params[name] = value

    def nodes(output, values):
        attributes = {"n": np.full(len(values), trials), output: np.array(values)}
        return Structures.from_arrays(np.arange(len(values) + 1), nodes=attributes)

    return model, nodes


def inflated(p, logs, *, discrete):
    def log_density(y):
        with np.errstate(divide="ignore"):
            return np.where(y == 0, np.log(p + (1 - p) * np.exp(logs(0)) * discrete), np.log1p(-p) + logs(y))

    return log_density


POSITIVE, SIGNED, WHOLE = [1e-3, 0.4, 1.0, 2.5, 40.0], [-30.0, -0.7, 0.0, 0.31, 8.0], [0, 1, 2, 7, 12]
ORDINARY = [
    ("normal", (0.3, 1.7), SIGNED, stats.norm(0.3, 1.7).logpdf),
    ("student", (3.5, 0.3, 1.7), SIGNED, stats.t(3.5, 0.3, 1.7).logpdf),
    ("cauchy", (0.3, 1.7), SIGNED, stats.cauchy(0.3, 1.7).logpdf),
    ("laplace", (0.3, 1.7), SIGNED, stats.laplace(0.3, 1.7).logpdf),
    ("angle", (-3, 0.6), SIGNED, stats.vonmises(0.6, -3).logpdf),
    ("exponential", (1.7,), [0, *POSITIVE], stats.expon(scale=1 / 1.7).logpdf),
    ("gamma", (2.3, 1.7), POSITIVE, stats.gamma(2.3, scale=1 / 1.7).logpdf),
    ("lognormal", (0.3, 1.7), POSITIVE, stats.lognorm(1.7, scale=np.exp(0.3)).logpdf),
    ("weibull", (0.8, 1.7), POSITIVE, stats.weibull_min(0.8, scale=1.7).logpdf),
    ("beta", (0.6, 2.7), [1e-3, 0.2, 0.5, 0.96875], stats.beta(0.6, 2.7).logpdf),
    ("inflated_gamma", (2.3, 1, 0.2), [0, *POSITIVE], inflated(0.2, stats.gamma(2.3).logpdf, discrete=False)),
    ("inflated_gamma", (2.3, 1, 0), [0, *POSITIVE], inflated(0, stats.gamma(2.3).logpdf, discrete=False)),
    ("inflated_gamma", (2.3, 1, 1), [0, *POSITIVE], inflated(1, stats.gamma(2.3).logpdf, discrete=False)),
    ("poisson", (2.3,), WHOLE, stats.poisson(2.3).logpmf),
    ("binomial", (0.3,), WHOLE, stats.binom(12, 0.3).logpmf),
    ("binomial", (0,), WHOLE, stats.binom(12, 0).logpmf),
    ("binomial", (1,), WHOLE, stats.binom(12, 1).logpmf),
    ("logit_binomial", (-0.4,), WHOLE, stats.binom(12, special.expit(-0.4)).logpmf),
    ("negative", (2.3, 0.7), WHOLE, stats.nbinom(0.7, 0.7 / 3).logpmf),
    ("negative", (0, 0.7), WHOLE, stats.poisson(0).logpmf),
    *(
        ("inflated_poisson", (2.3, 0, p), WHOLE, inflated(p, stats.poisson(2.3).logpmf, discrete=True))
        for p in (0, 0.2, 1)
    ),
]


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [pytest.param("float64", 1e-13, marks=pytest.mark.full), ("float32", 3e-6)]
)
def test_log_densities_are_scipy_s(dtype, tolerance):
    for output, arguments, values, expected in ORDINARY:
        model, nodes = at(dtype, arguments, trials=12)
        for name in [output, f"{output}_shifted"][: 1 + (output in REALS)]:
            found = model.log_likelihood(nodes(name, values))
            np.testing.assert_allclose(found, expected(np.array(values)), tolerance, tolerance, err_msg=name)


def log_gamma(y, a, b):
    return a * mp.log(b) + (a - 1) * mp.log(y) - b * y - mp.loggamma(a)


def log_binomial(y, n, p):
    choose = mp.loggamma(n + 1) - mp.loggamma(y + 1) - mp.loggamma(n - y + 1)
    return choose + mp.log(p**y * (1 - p) ** (n - y))


def log_poisson(y, a):
    return mp.log(a**y) - a - mp.loggamma(y + 1)


def mixed(y, p, log):
    return mp.log(p * (y == 0) + (1 - p) * mp.exp(log))


def log_student(y, df, loc, scale):
    constant = mp.loggamma((df + 1) / 2) - mp.loggamma(df / 2) - mp.log(df * mp.pi) / 2 - mp.log(scale)
    return constant - (df + 1) / 2 * mp.log(1 + ((y - loc) / scale) ** 2 / df)


def log_negative(y, mean, r):
    choose = mp.loggamma(y + r) - mp.loggamma(r) - mp.loggamma(y + 1)
    return choose + r * mp.log(r / (r + mean)) + mp.log((mean / (r + mean)) ** y)


TEXTBOOK = {
    "student": log_student,
    "cauchy": lambda y, a, b: log_student(y, mp.mpf(1), a, b),
    "laplace": lambda y, a, b: -abs(y - a) / b - mp.log(2 * b),
    "angle": lambda y, a, b: b * mp.cos(y - a) - mp.log(2 * mp.pi * mp.besseli(0, b)),
    "gamma": log_gamma,
    "lognormal": lambda y, a, b: -(((mp.log(y) - a) / b) ** 2) / 2 - mp.log(y * b * mp.sqrt(2 * mp.pi)),
    "weibull": lambda y, a, b: mp.log(a / b) + (a - 1) * mp.log(y / b) - (y / b) ** a,
    "beta": lambda y, a, b: (a - 1) * mp.log(y) + (b - 1) * mp.log(1 - y) - mp.log(mp.beta(a, b)),
    "inflated_gamma": lambda y, a, b, p: mp.log(1 - p) + log_gamma(y, a, b) if y else mp.log(p),
    "poisson": lambda y, n, a: log_poisson(y, a),
    "binomial": log_binomial,
    "logit_binomial": lambda y, n, a: log_binomial(y, n, 1 / (1 + mp.exp(-a))),
    "negative": lambda y, n, a, b: log_negative(y, a, b),
    "inflated_poisson": lambda y, n, a, b, p: mixed(y, p, log_poisson(y, a)),
    "logit_inflated": lambda y, n, a, b, c: mixed(y, 1 / (1 + mp.exp(-c)), log_poisson(y, a)),
    "inflated_binomial": lambda y, n, a, b, p: mixed(y, p, log_binomial(y, n, a)),
}
BILLION = 10**9 + 7
EXTREMES = {
    "student": [((df, 0.5, 2), [0.5, 1.2, -9, 1e4]) for df in (1e-3, 0.7, 7.5, 30, 1e4, 1e9)]
    + [((3, 0, 1e-6), [1e25, 1e35])],
    "cauchy": [((0.5, 2), [0.5, 3, 1e30]), ((0, 1e-20), [3e-20, 1])],
    "laplace": [((0.5, 1e-9), [0.7, -3])],
    "angle": [((1, k), [1.002, 0.99, -2, 40]) for k in (0, 1e-6, 0.6, 9.9, 10.1, 19.9, 20.1, 700, 1e5, 1e9)],
    "gamma": [
        ((1e-3, 1e-3), [1e-37, 1e-9, 0.3, 5e4]),
        ((0.9, 2), [1e-9, 0.1, 3]),
        ((3.9, 2), [0.1, 1.7, 30]),
        ((10.5, 2), [0.1, 5.5, 30]),
        ((1e6, 3e5), [3.3333, 3.339, 3.32, 4.5, 1, 100]),
        ((2, 1e20), [3e-20]),
    ],
    "lognormal": [((-3, 20), [1e-30, 1, 1e30]), ((0, 1e-4), [1.0003])],
    "weibull": [((1e-3, 2), [1e-37, 1, 1e30]), ((1e6, 3), [3.000001, 2.99999]), ((2.5, 1e-9), [2e-9, 1e-12])],
    "beta": [
        ((1e-3, 2e-3), [1e-30, 0.3, 1 - 1e-7]),
        ((1, 3.5), [1e-30, 0.3, 0.99]),
        ((1e6, 3e6), [0.2501, 0.2497, 0.5, 0.01]),
        ((1e6, 1.5), [1 - 1e-6, 1 - 1e-5, 0.5]),
        ((0.5, 1e6), [1e-6, 1e-9]),
    ],
    "inflated_gamma": [((0.3, 2, 1e-9), [0, 0.4]), ((3, 2, 0), [0.4]), ((0.3, 2, 1), [0])],
    "poisson": [((0,), [0]), ((1e9,), [BILLION, BILLION + 50_000]), ((1e-20,), [0, 2])],
    "binomial": [
        ((0.3,), [300_010_001, 299_990_000, 0, 5, BILLION]),
        ((1e-9,), [0, 1, 4]),
        ((1 - 1e-7,), [BILLION, BILLION - 100, BILLION - 131]),
        ((0,), [0]),
        ((1,), [BILLION]),
    ],
    "logit_binomial": [((-20,), [0, 1, 5]), ((20,), [BILLION, BILLION - 5]), ((120,), [3])],
    "negative": [((7.3, r), [0, 1, 5, 30, 10**6]) for r in (1e-3, 0.7, 6, 1e3, 1e9)]
    + [((1e9, 1e9), [BILLION + 70_000]), ((1e8, 0.5), [0, 3, BILLION]), ((0, 2), [0])],
    "inflated_poisson": [((rate, 0, p), [0, 3]) for rate in (1e-6, 2.5, 60) for p in (0, 1e-20, 0.3)]
    + [((2.5, 0, 1), [0])],
    "logit_inflated": [((2.5, 0, -3), [0, 3]), ((2.5, 0, 30), [3])],
    "inflated_binomial": [((2e-9, 0, 0.3), [0, 3])],
}


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [pytest.param("float64", 1e-11, marks=pytest.mark.full), ("float32", 3e-5)]
)
@pytest.mark.parametrize("output", EXTREMES)
def test_values_and_gradients_keep_their_digits(output, dtype, tolerance):
    wrong = []
    for arguments, values in EXTREMES[output]:
        arguments = np.float32(arguments).tolist()
        model, nodes = at(dtype, arguments, trials=BILLION)
        for value in values if output in COUNTS else np.float32(values).tolist():
            found = {"value": model.log_likelihood(nodes(output, [value]))[0]}
            found |= model.gradient(nodes(output, [value]))
            if output in REALS:
                found["shift"] = model.gradient(nodes(f"{output}_shifted", [value]))["shift"]
            for name, right in textbook(output, value, arguments).items():
                if abs(right) < np.finfo(dtype).max and not abs(found[name] - right) <= tolerance * abs(
                    right
                ):
                    wrong.append((arguments, value, name, float(found[name]), right))
    assert not wrong


def textbook(output, value, arguments):
    """The log density and its derivatives, in 150 digits."""
    with mp.workdps(150):
        point = [mp.mpf(x) for x in (value, *[BILLION] * (output in COUNTS), *arguments)]
        places = dict(zip("abc", range(len(point) - len(arguments), len(point)), strict=False))
        if output in REALS and value:
            places["shift"] = 0
        expected = {"value": TEXTBOOK[output](*point)}
        for name, place in places.items():
            step = mp.mpf(10) ** -60 * (abs(point[place]) or 1) * (-1 if point[place] == 1 else 1)
            moved = [x + step * (i == place) for i, x in enumerate(point)]
            slope = (TEXTBOOK[output](*moved) - expected["value"]) / step
            expected[name] = mp.chop(slope, mp.mpf(10) ** -45)
        return {name: float(x) for name, x in expected.items()}


def test_an_inner_probability_of_zero_keeps_its_derivative():
    model, nodes = at("float32", (1, 0, 0.25), trials=1)
    gradient = model.gradient(nodes("inflated_binomial", [0]))
    assert (gradient["a"], gradient["c"]) == pytest.approx((-3, 4))


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("exponential", [-1]),
        ("gamma", [0, -1]),
        ("lognormal", [0]),
        ("beta", [0, 1, 2]),
        ("inflated_gamma", [-1]),
    ],
)
def test_the_expression_is_minus_infinity_outside_the_support(output, values):
    model, nodes = at("float32", (2, 3, 0.5))
    assert (model.log_likelihood(nodes(f"{output}_shifted", values)) == -np.inf).all()


@pytest.mark.parametrize(
    ("output", "arguments", "fault"),
    [
        ("gamma", (0, 1), "in `Gamma`, `shape` is not positive"),
        ("student", (1, 0, -1), "in `StudentT`, `scale` is not positive"),
        ("angle", (0, -1), "in `VonMises`, `concentration` is negative"),
        ("binomial", (1.5,), "in `Binomial`, a probability is not between 0 and 1"),
        ("inflated_poisson", (1, 0, -0.1), "in `ZeroInflated`, a probability is not between 0 and 1"),
        ("inflated_poisson", (-1, 0, 0.1), "in `Poisson`, a rate is negative"),
        ("binomial", (0.5,), "the value of `binomial` is more than the `trials` of `Binomial`"),
    ],
)
def test_a_fault_names_its_cause_and_its_line(output, arguments, fault):
    model, nodes = at("float32", arguments, trials=0 if "more" in fault else 5)
    line = 1 + TEXT.split("\n").index(f"{output} ~ {(REALS | COUNTS)[output]}")
    with pytest.raises(recnet.DataError, match=rf"(?s)node 0.*{fault} \(.*line {line}\)"):
        model.log_likelihood(nodes(output, [1]))
