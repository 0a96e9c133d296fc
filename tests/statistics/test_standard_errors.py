"""With no options, `summary` gives the reference estimates and standard errors of public data.

The values were computed with NumPy and SciPy, and agree with those of msm, statsmodels, nlme and phytools.
"""

import numpy as np
import pytest

import recnet
from tests.statistics import test_gaussian, test_series
from tests.statistics.jobs import JOBS, QUAKES

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("error")]

NAN = float("nan")
FREE_START = QUAKES.spelled(
    ("stationary(move)", "first"), ("param rate", "param first : simplex[S]\nparam rate")
)
# Each estimate with its standard error, by the entry's label. A square is that of a deviation.
REFERENCE = {
    "elk": {
        "m": [(0.352116, 0.032647), (3.338071, 0.422581)],
        "s": [(0.374465, 0.041160), (4.310651, 0.499671)],
        "mu": [(-2.991420, 0.122916), (0.136330, 0.539605)],
        "kappa": [(0.592938, 0.078013), (0.219827, 0.136098)],
        "a": [(-2.036926, 0.298434), (-0.700994, 0.445442)],
        "b": [(-0.366408, 0.256673), (1.058773, 0.462957)],
        "z": [(0.001989, 0.001989), (0, NAN)],
        "first": [(0.311350, 0.341093), (0.688650, 0.341093)],
    },
    "elk, no covariate": {
        "m": [(0.373778, 0.028257), (3.247490, 0.408794)],
        "s": [(0.398994, 0.035909), (4.393820, 0.507632)],
        "mu": [(-3.007856, 0.120444), (0.037680, 0.539826)],
        "kappa": [(0.592384, 0.075474), (0.207995, 0.130294)],
        "a": [(-2.332318, 0.303973), (-1.384761, 0.418844)],
        "z": [(0.002002, 0.002003), (0, NAN)],
        "first": [(0.308053, 0.331651), (0.691947, 0.331651)],
    },
    "cav": {
        "Q[0, 1]": (0.127874, 0.009023),
        "Q[0, 2]": (0, NAN),
        "Q[0, 3]": (0.042485, 0.004763),
        "Q[1, 0]": (0.225101, 0.033922),
        "Q[1, 2]": (0.342594, 0.039583),
        "Q[1, 3]": (0.040268, 0.026055),
        "Q[2, 1]": (0.130624, 0.033081),
        "Q[2, 3]": (0.306458, 0.039389),
    },
    "hidden cav": {
        "Q[0, 1]": (0.089627, 0.007689),
        "Q[0, 3]": (0.041360, 0.004611),
        "Q[1, 2]": (0.258694, 0.039672),
        "Q[1, 3]": (0.033260, 0.026740),
        "Q[2, 3]": (0.307626, 0.037141),
        "E[0, 1]": (0.026906, 0.007235),
        "E[1, 0]": (0.174910, 0.038275),
        "E[1, 2]": (0.063173, 0.017137),
        "E[2, 1]": (0.115099, 0.039528),
        "E[3, 3]": (1, NAN),
    },
    "earthquakes": {
        "rate": [(15.472277, 0.702560), (26.125439, 1.360118)],
        "move[0, 1]": (0.065959, 0.035422),
        "move[1, 0]": (0.128509, 0.063773),
    },
    "earthquakes, free start": {
        "rate": [(15.420762, 0.717183), (26.018236, 1.382453)],
        "move[0, 1]": (0.071626, 0.037623),
        "move[1, 0]": (0.119034, 0.063609),
        "first": [(1, NAN), (0, NAN)],
    },
    "sunfish": {"Q[0, 1]": (6.087789, 3.659224), "Q[1, 0]": (3.048906, 3.075377)},
    "sunfish, equal rates": {"a": (4.228857, 2.270322)},
    "gnp": {
        "move[0, 0]": (0.754671, 0.096519),
        "move[1, 0]": (0.095915, 0.037736),
        "mu": [(-0.358813, 0.264540), (1.163517, 0.074519)],
        "sd**2": (0.591368, 0.102646),
        "phi": [(0.013487, 0.119994), (-0.057521, 0.137663), (-0.246983, 0.106910), (-0.212921, 0.110531)],
    },
    "mean": {
        "move[0, 0]": (0.982094, 0.010400),
        "move[1, 0]": (0.050359, 0.026843),
        "mu": [(3.708770, 0.176708), (9.556793, 0.299989)],
        "sd**2": (4.441817, 0.425176),
    },
    "lag": {
        "phi": [(0.763142, 0.033723), (1.061174, 0.018503)],
        "intercept": [(0.724457, 0.288666), (-0.098876, 0.118384)],
        "move[0, 0]": (0.637818, 0.120262),
        "move[1, 0]": (0.130630, 0.049592),
        "sd**2": (0.478277, 0.049606),
    },
    "volume": {"noise**2": (15099.686, 3146.017), "drift**2": (1468.500, 1280.243)},
    "volume_gaps": {"noise**2": (17902.157, 3675.600), "drift**2": (685.006, 564.486)},
    "Brownian": {"root": (4.616864, 0.945150), "rate": (0.077990, 0.015756)},
    "fixed root": {
        "optimum": (4.577358, 0.709034),
        "rate": (0.090508, 0.024044),
        "pull": (0.007981, 0.008620),
    },
    "stationary": {
        "optimum": (4.555632, 1.095910),
        "rate": (0.097826, 0.025496),
        "pull": (0.011756, 0.007785),
    },
}
ORDERED_BY = {"elk": "m", "earthquakes": "rate", "mean": "mu", "lag": "phi"}
"""The parameter that increases with the hidden state in the reference, whose states a fit may swap."""
GTR = """\
model GTR over trees
state  R    : categorical(4) per structure
state  X    : categorical{A, C, G, T}
output base : categorical{A, C, G, T}
param t     : positive per node from length
param share : simplex[X]
param r     : positive[6]
param alpha : positive
let S = [[0, r[0], r[1], r[2]], [r[0], 0, r[3], r[4]], [r[1], r[3], 0, r[5]], [r[2], r[4], r[5], 0]] * share
let G = S - diag(sum(S, axis = 1))
let Q = G / -sum(share * diag(G))
R ~ Categorical([0.25, 0.25, 0.25, 0.25])
X ~ if supersource then Categorical(share) else Categorical(expm(Q * t * gamma_rates(alpha, 4)[R])[q X])
base ~ Categorical(onehot(X))
"""


def model_and_data(name, shared):
    if name in test_gaussian.NILE:
        return test_gaussian.nile(shared, name)
    if name in test_gaussian.MAMMALS:
        return test_gaussian.mammals(shared, name)
    if job := (JOBS | {"earthquakes, free start": FREE_START}).get(name):
        return recnet.compile_source(job.text, threads=1), job.read(shared / "data")
    text, read, *_ = test_series.JOBS[name]
    return recnet.compile_source(text, threads=1), read(shared / "data")


@pytest.mark.parametrize("name", REFERENCE)
def test_estimates_and_standard_errors(shared, name):
    model, data = model_and_data(name, shared)
    model.fit(data)
    summary, key = model.summary(data), ORDERED_BY.get(name.partition(",")[0])
    swapped = key is not None and np.diff(summary.estimates[key].ravel()) < 0
    for label, wanted in REFERENCE[name].items():
        parameter, _, index = label.removesuffix("**2").rstrip("]").partition("[")
        value, error = summary.estimates[parameter], summary.standard_errors[parameter]
        if label.endswith("**2"):
            value, error = value**2, 2 * value * error
        found = np.stack([np.flip(own) if swapped else own for own in (value, error)], axis=-1)
        found = found[tuple(map(int, index.split(", ")))] if index else found
        assert found.ravel() == pytest.approx(np.ravel(wanted), rel=5e-4, abs=1e-6, nan_ok=True), label


@pytest.mark.parametrize("name", JOBS)
def test_no_spelling_changes_the_number_of_parameters(shared, name):
    model, data = model_and_data(name, shared)
    model.fit(data)
    counts = {-1884.75: 15, -1892.97: 13, -1984.4: 7, -1966.87: 9, -342.32: 4, -12.86: 2, -13.07: 1}
    assert model.summary(data).parameters == counts[round(JOBS[name].maximum, 2)]


def test_gtr_leaves_its_scale_and_the_place_of_the_root_open(shared, tmp_path):
    (tmp_path / "tree.nwk").write_text(
        "(((Human:.05, Chimpanzee:.05):.02, Gorilla:.06):.03, (Orangutan:.1, Gibbon:.1):.03);"
    )
    sites = recnet.read(tmp_path / "tree.nwk", alignment=shared / "data/phylo/brown/brown.nuc")
    model = recnet.compile_source(GTR, threads=1)
    model.fit(sites)
    summary, root = model.summary(sites), sites.supersources[0]
    unknown = [root, *sites.children[sites.child_offsets[root] : sites.child_offsets[root + 1]]]
    assert np.flatnonzero(np.isnan(summary.standard_errors["t"])).tolist() == sorted(unknown)
    notes = summary.to_pandas()["note"]
    assert [notes[f"r[{at}]"] for at in range(6)] == ["not identified"] * 5 + ["on a boundary"]
    assert sum(label.endswith(": Human]") for label in notes.index) == 1
    assert summary.parameters == 7 + 3 + 5 + 1

    # With a rate and a branch held at their estimates, it is the same model without the ridges.
    (r, t), (_, branch, _) = (summary.estimates[name] for name in "rt"), unknown
    text = GTR.replace("r[1]", repr(float(r[1]))).replace(
        "Q * t *", "Q * (t * (1 - held) + held * fixed_t) *"
    )
    pinned = recnet.compile_source(
        text + f"input held : real\nconst fixed_t = {float(t[branch])!r}", threads=1
    )
    sites = sites.with_attributes(nodes={"held": np.arange(sites.offsets[-1]) % len(t) == branch})
    pinned.prepare(sites)
    pinned.params.update(summary.estimates)
    errors = pinned.summary(sites).standard_errors
    assert not np.isnan(errors["r"][[0, 2, 3, 4]]).any()
    for name in ("share", "alpha", "t"):
        known = ~np.isnan(summary.standard_errors[name])
        assert summary.standard_errors[name][known] == pytest.approx(errors[name][known], rel=1e-3)
