"""The library's Gaussian models on the Nile's flow and on mammals' body masses.

The reference values are from statsmodels' Kalman smoother, and from NumPy, nlme and phytools.
"""

import numpy as np
import pytest

import recnet
from recnet import library

pytestmark = pytest.mark.filterwarnings("error")

# The log-likelihood at the fixed values; the smoothed means and variances of three years; the maximum.
NILE = {
    "volume": (
        -641.585578,
        [1111.220258, 919.489814, 798.370293],
        [4030.532767, 2326.756895, 4032.157942],
        (-641.585578, 15099.686, 1468.500),
    ),
    "volume_gaps": (
        -389.626978,
        [1110.873022, 903.420003, 798.315115],
        [4030.561600, 9715.005893, 4032.186797],
        (-389.046627, 17902.157, 685.006),
    ),
}
# The model and its constants; the log-likelihood at the fixed values; the maximum; the estimates.
MAMMALS = {
    "Brownian": ("brownian", {}, -75.093822, -75.078508, [4.616864, 0.077990]),
    "fixed root": ("ornstein_uhlenbeck", {}, -77.556874, -74.640914, [4.577358, 0.090508, 0.007981]),
    "stationary": (
        "ornstein_uhlenbeck",
        {"stationary": 1},
        -77.816998,
        -75.287749,
        [4.555632, 0.097826, 0.011756],
    ),
}
PAIRS = ("U._maritimus", "U._arctos"), ("P._leo", "C._lupus"), ("E._caballus", "B._bison")
ANCESTORS = {
    "Brownian": ([5.416959, 3.928453, 4.846334], [0.068864, 0.509679, 0.250375]),
    "fixed root": ([5.421027, 3.751132, 4.852393], [0.080666, 0.645946, 0.302949]),
}


def nile(shared, column):
    model = recnet.compile_source(library.text("local_level"), constants={"vague": 1e7**0.5}, threads=1)
    data = recnet.read(shared / "data/nile/nile.csv")
    return model, data.with_attributes(nodes={"y": data.nodes[column]})


def mammals(shared, name):
    model = recnet.compile_source(library.text(MAMMALS[name][0]), constants=MAMMALS[name][1], threads=1)
    traits = recnet.read_table(shared / "data/mammals/traits.csv")
    data = recnet.read(shared / "data/mammals/tree.nwk").with_table(traits, key="species", level="nodes")
    return model, data.with_attributes(nodes={"trait": data.nodes["log_body_mass"]})


def common_ancestor(tree, names):
    parents = dict(
        zip(tree.children, np.repeat(np.arange(tree.offsets[-1]), np.diff(tree.child_offsets)), strict=True)
    )
    lines = [[list(tree.nodes["name"]).index(name)] for name in names]
    for line in lines:
        while line[-1] in parents:
            line.append(parents[line[-1]])
    return next(node for node in lines[0] if node in lines[1])


@pytest.mark.parametrize("column", NILE)
def test_the_nile(shared, column):
    (model, data), (fixed, means, variances, (maximum, *estimates)) = nile(shared, column), NILE[column]
    model.params.update({"noise": 15099**0.5, "drift": 1469.1**0.5})
    assert model.log_likelihood(data)[0] == pytest.approx(fixed, abs=1e-6)
    smoothed = model.posteriors(data)
    assert smoothed["level"][[0, 29, 99]] == pytest.approx(means, abs=1e-6)
    assert smoothed["level.variance"][[0, 29, 99]] == pytest.approx(variances, abs=1e-6)

    model = nile(shared, column)[0]
    assert model.fit(data).stop_reason == "converged"
    assert model.log_likelihood(data)[0] == pytest.approx(maximum, abs=1e-6)
    assert [model.params["noise"] ** 2, model.params["drift"] ** 2] == pytest.approx(estimates, rel=1e-4)


@pytest.mark.parametrize(
    "name", ["Brownian", "fixed root", pytest.param("stationary", marks=pytest.mark.full)]
)
def test_the_mammals(shared, name):
    (model, tree), (fixed, maximum, estimates) = mammals(shared, name), MAMMALS[name][2:]
    model.params.update(dict(zip(model.params, [4.5, 0.08, 0.02], strict=False)))
    assert model.log_likelihood(tree)[0] == pytest.approx(fixed, abs=1e-6)

    model = mammals(shared, name)[0]
    assert model.fit(tree).stop_reason == "converged"
    assert model.log_likelihood(tree)[0] == pytest.approx(maximum, abs=1e-6)
    assert list(model.params.values()) == pytest.approx(estimates, rel=2e-4)
    if name in ANCESTORS:
        found, nodes = model.posteriors(tree), [common_ancestor(tree, pair) for pair in PAIRS]
        assert found["trait"][nodes] == pytest.approx(ANCESTORS[name][0], abs=1e-4)
        assert found["trait.variance"][nodes] == pytest.approx(ANCESTORS[name][1], rel=1e-4)
