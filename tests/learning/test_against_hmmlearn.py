"""Ten iterations of EM, and the queries after them, beside an independent implementation."""

import numpy as np
import pytest

import recnet
from tests.learning.mixtures import CHAIN, GAUSSIAN, regimes
from tests.model.cases import MODELS

hmm = pytest.importorskip("hmmlearn.hmm")

LENGTHS = [60, 1, 45]
SETTINGS = {"n_iter": 10, "tol": -np.inf, "init_params": ""}


def compare(model, peer, data, values, emissions):
    """`emissions` gives the peer's parameters from ours."""
    model.prepare(data)
    peer.transmat_, peer.startprob_ = model.params["move"][:-1].copy(), model.params["move"][-1].copy()
    for name, value in emissions(model.params).items():
        setattr(peer, name, value.copy())
    peer.fit(values, LENGTHS)
    history = model.fit(data, epochs=10)

    expected = [*list(peer.monitor_.history)[1:], peer.score(values, LENGTHS)]
    np.testing.assert_allclose(history.objective, expected, rtol=1e-10)
    np.testing.assert_allclose(model.params["move"], [*peer.transmat_, peer.startprob_], atol=1e-9)
    np.testing.assert_allclose(model.log_likelihood(data).sum(), expected[-1], rtol=1e-10)
    np.testing.assert_allclose(model.posteriors(data)["X"], peer.predict_proba(values, LENGTHS), atol=1e-9)
    assert model.decode(data)["X"].tolist() == peer.predict(values, LENGTHS).tolist()


def split(name, values):
    return recnet.Structures.from_sequences({name: np.split(values, np.cumsum(LENGTHS)[:-1])})


def complete(name):
    values = regimes((sum(LENGTHS) + 1,)).nodes[name]
    return values[~np.isnan(values.reshape(len(values), -1)[:, 0])]


def test_categorical():
    values = np.random.default_rng(0).integers(32, size=sum(LENGTHS))
    model, peer = recnet.compile(MODELS / "hmm.rn"), hmm.CategoricalHMM(4, n_features=32, **SETTINGS)
    compare(model, peer, split("Y", values), values[:, None], lambda p: {"emissionprob_": p["emit"]})
    np.testing.assert_allclose(model.params["emit"], peer.emissionprob_, atol=1e-9)


def test_gaussian():
    values, model = complete("y"), recnet.compile_source(GAUSSIAN)
    peer = hmm.GaussianHMM(2, covars_prior=0, **SETTINGS)

    def emissions(params):
        return {"means_": params["mu"][:, None], "covars_": params["sd"][:, None] ** 2}

    compare(model, peer, split("y", values), values[:, None], emissions)
    np.testing.assert_allclose(model.params["mu"], peer.means_.ravel(), atol=1e-9)
    np.testing.assert_allclose(model.params["sd"] ** 2, peer.covars_.ravel(), atol=1e-9)


def test_full_covariances():
    text = "output v : real[2]\nparam mu : real[X, 2]\nparam C : covariance[X, 2, 2]\n"
    values, model = (
        complete("v"),
        recnet.compile_source(CHAIN + text + "v ~ MultivariateNormal(mu[X], C[X])\n"),
    )
    peer = hmm.GaussianHMM(2, covariance_type="full", covars_prior=0, **SETTINGS)
    compare(model, peer, split("v", values), values, lambda p: {"means_": p["mu"], "covars_": p["C"]})
    np.testing.assert_allclose(model.params["C"], peer.covars_, atol=1e-9)
