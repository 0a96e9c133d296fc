"""The compiled special functions and their slopes are good to a few ulp, against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import special

import recnet
from tests.compiler.agreement import assert_slopes

# No vector's width divides it.
COUNT = 203


def _capped(x):
    """The normal law of mpmath overflows far beyond the point where doubles see any change."""
    return max(-99, min(x, 99))


# Each function, and its derivative.
EXACT = {
    "log1p": (mpmath.log1p, lambda x: 1 / (1 + x)),
    "expm1": (mpmath.expm1, mpmath.exp),
    "sin": (mpmath.sin, mpmath.cos),
    "cos": (mpmath.cos, lambda x: -mpmath.sin(x)),
    "erf": (mpmath.erf, lambda x: 2 / mpmath.sqrt(mpmath.pi) * mpmath.exp(-x * x)),
    "gelu": (
        lambda x: x * mpmath.ncdf(_capped(x)),
        lambda x: mpmath.ncdf(_capped(x)) + x * mpmath.npdf(_capped(x)),
    ),
    "lgamma": (lambda x: mpmath.loggamma(x).real, mpmath.digamma),
}
TEXT = f"""model Special over nodes
input top, bottom : real
param {", ".join(f"x_{name}" for name in EXACT)}, rise, run : real[{COUNT}]
state {", ".join(f"y_{name}" for name in EXACT)}, angle : real[{COUNT}]
state {", ".join(f"one_{name}" for name in EXACT)}, one_angle : real
angle = atan2(rise, run)
one_angle = atan2(top / bottom, -1)
penalty -sum(angle)
""" + "".join(
    f"y_{name} = {name}(x_{name})\none_{name} = {name}(top / bottom)\npenalty -sum(y_{name})\n"
    for name in EXACT
)


def nodes(top, bottom):
    return recnet.Structures.from_arrays(np.arange(len(top) + 1), nodes={"top": top, "bottom": bottom})


ONE_NODE = nodes([1.0], [1.0])


@pytest.fixture(scope="module", params=["float32", "float64"])
def compiled(request):
    return recnet.compile_source(TEXT, dtype=request.param, threads=1)


@pytest.fixture
def model(compiled):
    """The model with ordinary arguments."""
    compiled.prepare(ONE_NODE)
    for name in list(compiled.params):
        compiled.params[name] = np.linspace(0.3, 4, COUNT)[:: -1 if name == "run" else 1]
    return compiled


def points(name, dtype):
    """Ordinary arguments, tiny and huge ones, and those where the function is hard to get right."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    reach = np.log(info.max)
    wide = np.exp(np.linspace(8 - reach, reach - 8, 60))
    near = np.outer([1, -1], [1e-6, 1e-4, 1e-2]).ravel()
    turns = np.pi / 2 * np.r_[1:9, 161, 322, 4074, 4076, 29327, 1018591, 1018593]
    hard = {
        "log1p": [wide, -wide[wide < 1], [-1 + info.epsneg], rng.uniform(-1, 0, 40)],
        "expm1": [wide[wide < 1], -wide, [reach - 0.1], np.linspace(-reach, reach - 9, 20)],
        "erf": [wide, -wide, 1 + near],
        "gelu": [wide, -wide, np.linspace(-np.sqrt(2 * reach), -3, 30)],
        "lgamma": [wide, 1 + near, 2 + near, 1.4616321449683623 + near, -wide[wide < 1], near - 3, [-170.5]],
        "sin": [wide, turns, -turns],
        "cos": [wide, turns, -turns],
    }[name]
    ordinary = rng.uniform(-1 if name == "log1p" else -6, 11, COUNT)
    return np.concatenate([*hard, ordinary])[:COUNT].astype(dtype)


def exactly(function, *arrays):
    with mpmath.workdps(40):
        return np.array([float(function(*map(mpmath.mpf, map(float, x)))) for x in zip(*arrays, strict=True)])


def assert_within(found, expected, scale):
    """The error is at most 6 eps of `scale`. What is nearly subnormal may be zero."""
    info = np.finfo(found.dtype)
    np.testing.assert_array_less(
        abs(found - expected), 6 * float(info.eps) * abs(scale) + 64 * float(info.tiny)
    )


@pytest.mark.parametrize("name", EXACT)
def test_values_and_slopes_are_relatively_accurate(model, name):
    x = model.params[f"x_{name}"] = points(name, model.dtype)
    values, slopes = (exactly(function, x) for function in EXACT[name])
    assert_within(model.states(ONE_NODE)[f"y_{name}"][0], values, values)
    # Three slopes are worse conditioned: in a tail of one, and at roots of the others.
    scale = abs(slopes)
    if name == "erf":
        scale *= 1 + np.minimum(abs(x), 30) ** 2
    elif name == "gelu":
        scale += (abs(x + 0.75) < 0.5) / 4
    elif name == "lgamma":
        scale += (x < 0) * np.log(2 + abs(x))
    assert_within(model.gradient(ONE_NODE, objective=True)[f"x_{name}"], slopes, scale)


def test_atan2_in_every_octant_and_at_every_scale(model):
    turns = np.linspace(-np.pi, np.pi, COUNT)
    reach = np.log(np.finfo(model.dtype).max) * 0.6
    radii = np.exp(np.random.default_rng(0).uniform(-reach, reach, COUNT))
    rise = model.params["rise"] = (radii * np.sin(turns + 0.01)).astype(model.dtype)
    run = model.params["run"] = (radii * np.cos(turns + 0.01)).astype(model.dtype)
    angles = exactly(mpmath.atan2, rise, run)
    assert_within(model.states(ONE_NODE)["angle"][0], angles, angles)
    gradient = model.gradient(ONE_NODE, objective=True)
    for name, slope in ("rise", lambda y, x: x / (x * x + y * y)), ("run", lambda y, x: -y / (x * x + y * y)):
        slopes = exactly(slope, rise, run)
        assert_within(gradient[name], slopes, slopes)


def test_atan2_on_the_axes(model):
    rise = model.params["rise"] = np.resize([0.0, 0, 0, 2, -2], COUNT)
    run = model.params["run"] = np.resize([0.0, 2, -2, 0, 0], COUNT)
    assert_within(model.states(ONE_NODE)["angle"][0], np.arctan2(rise, run), np.arctan2(rise, run))
    gradient = model.gradient(ONE_NODE, objective=True)
    assert gradient["rise"].tolist() == (run / 4).tolist()
    assert gradient["run"].tolist() == (-rise / 4).tolist()


def test_poles_infinities_and_nan(model):
    top, bottom = np.array([[1, -1, 0, 0, -1, -2, 1, 2, -2.5], [0, 0, 0, 1, 1, 1, 1, 1, 1]], float)
    states = model.states(nodes(top, bottom))
    with np.errstate(all="ignore"):
        x = top / bottom
        expected = {name: getattr(np, name)(x) for name in ("log1p", "expm1", "sin", "cos")} | {
            "erf": special.erf(x),
            "gelu": np.where(x == -np.inf, 0, x * special.ndtr(x)),
            "lgamma": np.where(x == -np.inf, np.inf, special.gammaln(x)),
            "angle": np.arctan2(x, -1),
        }
    for name, values in expected.items():
        np.testing.assert_allclose(states[f"one_{name}"], values, 6 * np.finfo(model.dtype).eps, err_msg=name)


@pytest.mark.parametrize("compiled", ["float64"], indirect=True)
def test_the_gradient_matches_finite_differences(model):
    assert_slopes(model, ONE_NODE)
