"""With no options, a fit to a model's own draws reaches the true parameters' likelihood, in any units."""

from dataclasses import dataclass

import numpy as np
import pytest

import recnet
from recnet import Structures, library

pytestmark = pytest.mark.filterwarnings("error")


@dataclass(frozen=True)
class Family:
    """A model, and its true parameters for values of some unit around some centre."""

    text: str
    truth: object
    simulated: tuple = ()
    """Changes to the text for drawing, where its prior is too vague for that."""


def on_sequences(body):
    return f"model M over sequences\n{body}"


def tamed(*states):
    return tuple(
        (f"{name} ~ if leaf then Normal(0, vague)", f"{name} ~ if leaf then Normal(0, 0)") for name in states
    )


FAMILIES = {
    "local level": Family(
        library.text("local_level"), lambda unit, _: {"drift": 0.2 * unit, "noise": unit}, tamed("level")
    ),
    "local trend": Family(
        library.text("local_trend"),
        lambda unit, _: {"drift": 0.3 * unit, "turn": 0.02 * unit, "noise": unit},
        tamed("level", "slope"),
    ),
    "autoregression in noise": Family(
        on_sequences("""state x : real
output y : real
param mu, phi : real
param sd, noise : positive
x ~ if leaf then Normal(mu, 2 * sd) else Normal(mu + phi * (q^-1 x - mu), sd)
y ~ Normal(x, noise)"""),
        lambda unit, centre: {"mu": centre, "phi": 0.85, "sd": unit, "noise": unit},
    ),
    "a walk with drift": Family(
        on_sequences("""state x : real
output y : real
param first, step : real
param variance, noise : positive
x ~ Normal(if leaf then first else q^-1 x + step, sqrt(variance))
y ~ Normal(x, noise)"""),
        lambda unit, centre: {"first": centre, "step": 0.3 * unit, "variance": unit**2, "noise": 2 * unit},
    ),
    "moving average": Family(
        on_sequences("""state shock, before : real
output y : real
param mu, theta : real
param sd : positive
shock ~ Normal(0, sd)
before ~ if leaf then Normal(0, sd) else Normal(q^-1 shock, 0)
y ~ Normal(mu + shock + theta * before, 0)"""),
        lambda unit, centre: {"mu": centre, "theta": -0.6, "sd": unit},
    ),
    "a changing coefficient": Family(
        on_sequences("""input u : real
state beta : real
output y : real
param a, first : real
param drift, noise : positive
beta ~ Normal(if leaf then first else q^-1 beta, drift)
y ~ Normal(a + beta * u, noise)"""),
        lambda unit, centre: {"a": centre, "first": unit / 500, "drift": unit / 5000, "noise": unit},
    ),
    "a dynamic factor": Family(
        on_sequences("""state f : real
output y : real[3]
param phi : real
param mu, loads : real[3]
param noise : positive[3]
f ~ Normal(phi * q^-1 f, 1)
y ~ Normal(mu + loads * f, noise)"""),
        lambda unit, centre: {
            "phi": 0.7,
            "mu": centre * np.array([1, 0, 50]),
            "loads": unit * np.array([1, -0.01, 30]),
            "noise": unit * np.array([1, 0.01, 50]),
        },
    ),
    "a vector autoregression in noise": Family(
        on_sequences("""state x : real[2]
output y : real[2]
param F : real[2, 2]
param mu : real[2]
param Q : covariance[2, 2]
param noise : positive[2]
x ~ MultivariateNormal(F @ q^-1 x, Q)
y ~ Normal(mu + x, noise)"""),
        lambda unit, centre: {
            "F": [[0.8, -0.003], [20, 0.7]],
            "mu": [centre, 0],
            "Q": unit**2 * np.array([[1, 40], [40, 1e4]]),
            "noise": [unit / 2, 50 * unit],
        },
    ),
    "level and seasons": Family(
        on_sequences("""const vague = 1e15
state level, season : real
output y : real
param drift, change, noise : positive
level ~ if leaf then Normal(0, vague) else Normal(q^-1 level, drift)
season ~ if height < 3 then Normal(0, vague) else Normal(-q^-1 season - q^-2 season - q^-3 season, change)
y ~ Normal(level + season, noise)"""),
        lambda unit, _: {"drift": 0.3 * unit, "change": 0.1 * unit, "noise": unit},
        (("Normal(0, vague)", "Normal(0, 5 * noise)"),),
    ),
    "a mixture of autoregressions": Family(
        on_sequences("""state C : categorical(2) per structure
state x : real
output y : real
param shares : simplex[C]
param mu, phi : real[C]
param sd : positive[C]
param noise : positive
C ~ Categorical(shares)
x ~ Normal(phi[C] * q^-1 x, sd[C])
y ~ Normal(mu[C] + x, noise)"""),
        lambda unit, centre: {
            "shares": [0.4, 0.6],
            "mu": [centre, centre + unit],
            "phi": [0.9, -0.5],
            "sd": [unit, 2 * unit],
            "noise": unit / 2,
        },
    ),
    "random intercepts and slopes": Family(
        on_sequences("""input u : real
state b : real[2] per structure
output y : real
param mu, beta : real
param G : covariance[2, 2]
param noise : positive
b ~ MultivariateNormal([0, 0], G)
y ~ Normal(mu + b[0] + (beta + b[1]) * u, noise)"""),
        lambda unit, centre: {
            "mu": centre,
            "beta": unit / 500,
            "G": unit**2 * np.array([[4, 1e-3], [1e-3, 1e-6]]),
            "noise": unit,
        },
    ),
    "Brownian motion": Family(
        library.text("brownian"), lambda unit, centre: {"root": centre, "rate": unit**2 / 1000}
    ),
    "Ornstein-Uhlenbeck": Family(
        library.text("ornstein_uhlenbeck"),
        lambda unit, centre: {"optimum": centre, "rate": unit**2 / 1000, "pull": 1 / 3000},
    ),
    "correlated traits": Family(
        """model M over trees
input length : real optional
state trait : real[2] from trait
param root : real[2]
param rates : covariance[2, 2]
trait ~ if supersource then Normal(root, 0) else MultivariateNormal(q trait, rates * length)""",
        lambda unit, centre: {"root": [centre, 0], "rates": unit**2 * np.array([[1e-3, 0.08], [0.08, 10]])},
    ),
}
UNITS = [(1, 0), (1e-6, 0), (1e3, 1e7), (1e9, -3e9), (1e-3, 5)]


def skeletons(kind, random):
    """Sequences with an input `u`, or a random tree with branch lengths. Both are in thousands."""
    if kind == "sequences":
        return Structures.from_sequences([{"u": 1000 * random.normal(size=40)} for _ in range(12)])
    children, tips = [[]], [0]
    while len(tips) < 150:
        children[tips.pop(random.integers(len(tips)))] = born = [len(children), len(children) + 1]
        children, tips = [*children, [], []], tips + born
    lengths = 1000 * random.exponential(size=len(children))
    return Structures.from_records([{"children": children, "nodes": {"length": lengths}}])


def drawn(family, params, seed):
    """Draws with a tenth of the steps missing; or on a tree, with values at the tips alone."""
    random, text = np.random.default_rng(seed), family.text
    for old, new in family.simulated:
        assert old in text
        text = text.replace(old, new)
    model = recnet.compile_source(text, threads=1)
    model.params.update(params)
    kind = model.network.signature.structures.kind
    data = skeletons(kind, random)
    name, sample = "y" if kind == "sequences" else "trait", model.sample(data, seed=seed)
    values = np.array(sample.nodes[name], float)
    values[random.random(len(values)) < 0.1 if kind == "sequences" else np.diff(data.child_offsets) > 0] = (
        np.nan
    )
    return data.with_attributes(nodes={name: values})


def assert_fits(name, unit, centre, seed):
    family = FAMILIES[name]
    params = family.truth(unit, centre)
    data = drawn(family, params, seed)
    model, true = (recnet.compile_source(family.text, threads=1, seed=seed) for _ in range(2))
    true.params.update(params)
    assert model.fit(data).stop_reason == "converged"
    assert model.log_likelihood(data).sum() >= true.log_likelihood(data).sum()


def test_a_trait_in_odd_units():
    assert_fits("Ornstein-Uhlenbeck", 1e3, 1e7, 0)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(len(UNITS)))
@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_in_every_unit(name, seed):
    assert_fits(name, *UNITS[seed], seed)
