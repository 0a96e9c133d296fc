"""Simulated data from each distribution that is fitted numerically: alone, in a regression, and in an HMM.

The data and its log-likelihood at the true parameters come from SciPy. `unit` rescales the data.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import recnet

GUMBEL = "distribution Gumbel(y | loc, scale) = -log(scale) - (y - loc) / scale - exp(-(y - loc) / scale)"
GEV = """fn standard(t, xi) = if t > 0 then -(1 + 1 / xi) * log(t) - t ** (-1 / xi) else -1e6
distribution Gev(y | m, s, xi) = standard(1 + xi * (y - m) / s, xi) - log(s)"""
WALD = (
    """distribution Wald(y | m, lam) = log(lam / (2 * pi * y**3)) / 2 - lam * (y - m)**2 / (2 * m**2 * y)"""
)
LINKS = {"real": "{}", "positive": "exp({})", "probability": "sigmoid({})"}
MOVES = np.array([[0.92, 0.05, 0.03], [0.06, 0.9, 0.04], [0.05, 0.1, 0.85]])


@dataclass(frozen=True)
class Family:
    """A distribution whose first parameter `u` varies with the regressor. The others are `v` and `w`."""

    law: str
    kinds: str
    scipy: Callable
    """It takes the unit and the values of the parameters in unit 1 to a frozen distribution."""
    states: tuple
    """The values of the parameters in each of three states."""
    output: str = "real"
    preamble: str = ""


class Inflated:
    def __init__(self, p, inner):
        self.p, self.inner = p, inner

    def rvs(self, size, random_state):
        return self.inner.rvs(size=size, random_state=random_state) * (random_state.random(size) >= self.p)

    def logpdf(self, y):
        rest = np.log1p(-self.p) + log_density(self.inner, y)
        mass = np.logaddexp(np.log(self.p), rest) if hasattr(self.inner, "pmf") else np.log(self.p)
        return np.where(y == 0, mass, rest)


def log_density(law, y):
    return law.logpmf(y) if hasattr(law, "logpmf") else law.logpdf(y)


def _located(law):
    return lambda unit, u, v, *shape: law(*shape, loc=unit * (u + 300), scale=unit * v)


def _gamma(unit, mean, sd):
    return stats.gamma(mean**2 / sd**2, scale=unit * sd**2 / mean)


APART = (0, 1), (5, 2), (13, 0.7)
FAMILIES = {
    "gamma": Family(
        "Gamma({v}, {u})",
        "positive positive",
        lambda unit, u, v: stats.gamma(v, scale=unit / u),
        ((2, 0.7), (1, 4), (1.5, 30)),
    ),
    "gamma by moments": Family(
        "Gamma({u}**2 / {v}**2, {u} / {v}**2)", "positive positive", _gamma, ((0.4, 0.4), (3, 2), (15, 4))
    ),
    "gamma by mean": Family(
        "Gamma({v}, {v} / {u})",
        "positive positive",
        lambda unit, u, v: stats.gamma(v, scale=unit * u / v),
        ((1, 3), (30, 0.8), (5000, 10)),
    ),
    "lognormal": Family(
        "LogNormal({u}, {v})",
        "real positive",
        lambda unit, u, v: stats.lognorm(v, scale=unit * np.exp(u)),
        ((0, 0.5), (2, 1), (5, 0.3)),
    ),
    "weibull": Family(
        "Weibull({v}, {u})",
        "positive positive",
        lambda unit, u, v: stats.weibull_min(v, scale=unit * u),
        ((1, 0.8), (6, 3), (20, 7)),
    ),
    "beta": Family(
        "Beta({u}, {v})", "positive positive", lambda _, u, v: stats.beta(u, v), ((0.8, 9), (12, 10), (30, 2))
    ),
    "beta by mean": Family(
        "Beta({u} * {v}, (1 - {u}) * {v})",
        "probability positive",
        lambda _, u, v: stats.beta(u * v, (1 - u) * v),
        ((0.2, 20), (0.55, 50), (0.9, 15)),
    ),
    "student": Family(
        "StudentT({w}, {u}, {v})",
        "real positive positive",
        _located(stats.t),
        ((0, 1, 3), (6, 2, 5), (15, 0.7, 2)),
    ),
    "cauchy": Family(
        "Cauchy({u}, {v})", "real positive", _located(stats.cauchy), ((0, 1), (9, 2), (20, 0.7))
    ),
    "laplace": Family("Laplace({u}, {v})", "real positive", _located(stats.laplace), APART),
    "von mises": Family(
        "VonMises({u}, {v})",
        "real positive",
        lambda _, u, v: stats.vonmises(v, u),
        ((3.1, 3), (0.5, 2), (-1.3, 20)),
    ),
    "binomial": Family(
        "Binomial(25, {u})",
        "probability",
        lambda _, u: stats.binom(25, u),
        ((0.05,), (0.3,), (0.7,)),
        "count",
    ),
    "negative binomial": Family(
        "NegativeBinomial({u}, {v})",
        "positive positive",
        lambda _, u, v: stats.nbinom(v, v / (v + u)),
        ((3, 1.5), (25, 6), (400, 3)),
        "count",
    ),
    "inflated poisson": Family(
        "ZeroInflated({v}, Poisson({u}))",
        "positive probability",
        lambda _, u, v: Inflated(v, stats.poisson(u)),
        ((3, 0.5), (12, 0.2), (40, 0.05)),
        "count",
    ),
    "inflated gamma": Family(
        "ZeroInflated({w}, Gamma({u}**2 / {v}**2, {u} / {v}**2))",
        "positive positive probability",
        lambda unit, u, v, w: Inflated(w, _gamma(unit, u, v)),
        ((0.4, 0.4, 0.4), (3, 2, 0.1), (15, 4, 0.02)),
    ),
    "gumbel": Family("Gumbel({u}, {v})", "real positive", _located(stats.gumbel_r), APART, preamble=GUMBEL),
    "extreme value": Family(
        "Gev({u}, {v}, {w})",
        "real positive real",
        lambda unit, u, v, w: _located(stats.genextreme)(unit, u, v, -w),
        ((0, 1, 0.2), (6, 2, -0.15), (15, 0.7, 0.1)),
        preamble=GEV,
    ),
    "wald": Family(
        "Wald({u}, {v})",
        "positive positive",
        lambda unit, u, v: stats.invgauss(u / v, scale=unit * v),
        ((1, 3), (5, 40), (20, 200)),
        preamble=WALD,
    ),
}


def simulated(name, form, unit=1.0, seed=0, rows=600):
    """Give a model's text, data from it, and the true log-likelihood.

    `form` is "alone", "regression", or the number of states of an HMM.
    """
    family, random = FAMILIES[name], np.random.default_rng(seed)
    kinds = dict(zip("uvw", family.kinds.split(), strict=False))
    lines, states = [f"output y : {family.output}", family.preamble], np.array(family.states, float)
    if isinstance(form, int):
        moves = MOVES[:form, :form] / MOVES[:form, :form].sum(axis=1, keepdims=True)
        path = [0]
        while len(path) < rows:
            path.append(random.choice(form, p=moves[path[-1]]))
        columns = {"y": family.scipy(unit, *states[path].T).rvs(size=rows, random_state=random)}
        with np.errstate(all="ignore"):
            logs = np.array([log_density(family.scipy(unit, *own), columns["y"]) for own in states[:form]])
        truth = _forward(logs.T, moves)
        lines += [
            f"state S : categorical({form})",
            "param move : simplex[S?, S]",
            "S ~ Categorical(move[q^-1 S])",
        ]
        lines += [f"param {letter} : {kind}[S]" for letter, kind in kinds.items()]
        terms = {letter: f"{letter}[S]" for letter in kinds}
    else:
        (u, *others), columns, terms = states[seed % 3], {}, {letter: letter for letter in kinds}
        if form == "regression":
            z, kind = random.normal(size=rows), kinds.pop("u")
            u = {"real": u + z, "positive": u * np.exp(z / 2), "probability": special.expit(z + u - 1)}[kind]
            columns["x"], terms["u"] = (z + 50) / unit, f"({LINKS[kind].format('a + b * x')})"
            lines += ["input x : real", "param a, b : real"]
        lines += [f"param {letter} : {kind}" for letter, kind in kinds.items()]
        law = family.scipy(unit, u, *others)
        columns["y"] = law.rvs(size=rows, random_state=random)
        truth = log_density(law, columns["y"]).sum()
    text = "\n".join(["model Simulated over sequences", *lines, f"y ~ {family.law.format(**terms)}\n"])
    return text, recnet.Structures.from_sequences([columns]), float(truth)


def _forward(logs, moves):
    """The log-likelihood of a chain that starts in its first state."""
    with np.errstate(divide="ignore"):
        belief = np.log(np.eye(len(moves))[0]) + logs[0]
    for row in logs[1:]:
        belief = special.logsumexp(belief[:, None] + np.log(moves), axis=0) + row
    return special.logsumexp(belief)
