"""What a model with latent classes answers, against sums over its classes that are written out here."""

import importlib
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import special, stats

import recnet
from recnet import Structures
from recnet.cli import main
from recnet.runtime.equal_structures import first_equals
from recnet.runtime.hidden import Inference
from tests.classes.mixtures import LINES, MIXTURES, REGIMES, SYMBOLS, chain
from tests.classes.phylogenies import prepared, sites_of
from tests.classes.test_cases import CASES
from tests.hidden.corpus import set_up

pytestmark = pytest.mark.filterwarnings("error")

CHAINS = next(path for path in CASES if path.stem == "chains")
SHARE, A, B, SD = np.array([[0.5, 0.3, 0.2], [-1, 0, 1], [2, 0, -2], [1, 2, 3]])


def model_of(text, params, **options):
    model = recnet.compile_source(text, **{"threads": 1} | options)
    model.params.update(params)
    return model


def lines(**options):
    return model_of(LINES, {"share": SHARE, "a": A, "b": B, "sd": SD}, **options)


@pytest.fixture
def no_junction_tree(monkeypatch):
    monkeypatch.setattr(Inference, "_unfold", lambda *_: pytest.fail("the junction tree was used"))


def test_a_mixture_of_regressions():
    x, y = np.array([[0.5, -1, 2], [1, -2.5, np.nan]])
    data, model = Structures.from_sequences({"x": [x, []], "y": [y, []]}), lines()
    joint = np.log(SHARE) + stats.norm.logpdf(y[:2, None], A + B * x[:2, None], SD).sum(axis=0)
    posterior = special.softmax(joint)
    assert model.log_likelihood(data) == pytest.approx([special.logsumexp(joint), 0], abs=1e-12)
    assert model.posteriors(data)["R"] == pytest.approx(np.array([posterior, SHARE]))
    assert model.posteriors(data, given=[])["R"][0] == pytest.approx(SHARE)
    assert model.decode(data)["R"].tolist() == [joint.argmax(), 0]
    assert model.predict(data)["y"] == pytest.approx((A + B * x[:, None]) @ SHARE)
    assert model.predict(data, given=["y"])["y"] == pytest.approx([*y[:2], (A + 2 * B) @ posterior])
    assert model.log_likelihood(data, inference="mean-field") == pytest.approx(model.log_likelihood(data))


def test_only_structures_with_equal_values_and_links_are_merged():
    model = recnet.compile_source(LINES.replace("sequences", "trees"), backend="reference")
    fork, chain, zeros = [[], [], [0, 1]], [[], [0], [1]], [0, 0, 0]
    trees = [
        (fork, zeros),
        (chain, zeros),
        (fork, [0, 0, None]),
        (chain, zeros),
        (fork, [0, 0, 1]),
        (fork, zeros),
    ]
    data = Structures.from_records([{"children": links, "nodes": {"x": zeros, "y": y}} for links, y in trees])
    assert first_equals(model._state.bind(data)).tolist() == [0, 1, 2, 1, 4, 0]
    assert first_equals(model._state.bind(data[:3])) is None


def test_threads_change_nothing_but_rounding():
    rng = np.random.default_rng(0)
    data = Structures.from_sequences({name: list(rng.normal(size=(4000, 100))) for name in "xy"})
    for name, slopes in lines(threads=1).gradient(data).items():
        assert lines(threads=3).gradient(data)[name] == pytest.approx(slopes, rel=1e-10)


def test_a_state_that_reads_a_class_is_averaged_under_all_the_evidence():
    reference, data = set_up(CHAINS, 4, seed=0)
    model, data = model_of(CHAINS.read_text(), reference.params, file=str(CHAINS)), data[0]
    u, level, levels = data.nodes["u"], np.zeros(2), []
    for node in np.argsort(data.heights):
        level = np.tanh(model.params["keep"] * level + u[node])
        levels.append(level @ model.posteriors(data)["B"][0])
    assert model.states(data)["level"][np.argsort(data.heights)] == pytest.approx(levels)
    assert model.posteriors(data)["B"][0, 0] != pytest.approx(model.posteriors(data, given=[])["B"][0, 0])


def test_a_class_that_is_impossible_needs_no_junction_tree(no_junction_tree):
    reference, data = set_up(CHAINS, 12, seed=0)
    reference.params["emit"] = [[0, 0.5, 0.5], [0.2, 0.3, 0.5]]
    model = model_of(CHAINS.read_text(), reference.params, file=str(CHAINS))
    assert (model.posteriors(data)["B"][:, 0] == 0).any()
    assert model.log_likelihood(data) == pytest.approx(reference.log_likelihood(data), abs=1e-10)
    assert model.gradient(data)["emit"] == pytest.approx(reference.gradient(data)["emit"], rel=1e-9)


def test_a_rate_that_underflows_needs_no_junction_tree(no_junction_tree):
    sites = sites_of()
    model, reference = prepared(sites), prepared(sites, backend="reference")
    for each in model, reference:
        each.params["alpha"] = 0.002
    assert model.log_likelihood(sites) == pytest.approx(reference.log_likelihood(sites), abs=1e-10)
    assert np.isfinite(model.gradient(sites)["alpha"])


def test_a_structure_that_no_class_allows_is_named():
    reference, data = set_up(CHAINS, 4, seed=0)
    model = model_of(CHAINS.read_text(), reference.params, file=str(CHAINS))
    model.params["share"] = [0, 0.5, 0.5]
    data = data.with_attributes(graph={"group": [1, 0, None, 2]})
    assert np.isneginf(model.log_likelihood(data)).tolist() == [False, True, False, False]
    for query in model.posteriors, model.decode, model.filter, model.states, model.fit:
        with pytest.raises(recnet.DataError, match=r"structure 1.*impossible"):
            query(data)


def test_too_many_joint_values_and_mean_field_are_refused(monkeypatch):
    reference, data = set_up(CHAINS, 4, seed=0)
    model = model_of(CHAINS.read_text(), reference.params, file=str(CHAINS))
    with pytest.raises(recnet.RecnetError, match="mean field cannot sum over the latent class `R`"):
        model.posteriors(data, inference="mean-field")
    monkeypatch.setattr(recnet.limits, "classes", 5)
    with pytest.raises(recnet.LimitError, match="6 joint values, but the limit `classes` is 5"):
        model.log_likelihood(data)


@pytest.mark.full
def test_an_underflow_that_matters_is_mended():
    """The first half of a series all but rules out the state that the whole of it needs."""
    stuck = [[1, 0], [0, 1], [0.5, 0.5]]
    params = {
        "share": SHARE,
        "move": [stuck] * 3,
        "mu": [[0, 10], [0, 11], [500, 600]],
        "sd": np.ones((3, 2)),
    }
    y = np.repeat([0.0, 10.5], [30, 40])
    data = Structures.from_sequences([y, y], "y")
    model = model_of(REGIMES, params)
    means = model.params["mu"]
    joint = np.log(SHARE / 2)[:, None] + stats.norm.logpdf(y[:, None, None], means).sum(axis=0)
    shares = special.softmax(joint)
    assert model.log_likelihood(data) == pytest.approx([special.logsumexp(joint)] * 2, rel=1e-12)
    assert model.posteriors(data)["X"] == pytest.approx(np.tile(shares.sum(axis=0), (140, 1)), abs=1e-12)
    assert model.gradient(data)["mu"] == pytest.approx(2 * shares * (y.sum() - 70 * means), abs=1e-8)


@pytest.mark.full
def test_a_filter_counts_a_class_that_later_evidence_rules_out():
    emit = [[[0.9, 0.1, 0, 0], [0.2, 0.8, 0, 0]], [[0.1, 0.1, 0.4, 0.4], [0.4, 0.1, 0.1, 0.4]]]
    model = model_of(SYMBOLS, {"share": [0.5, 0.5], "move": [chain(0.9)] * 2, "emit": emit})
    symbols = [0, 0, 1, 3, 0]
    filtered = model.filter(Structures.from_sequences([symbols], "y"))
    assert filtered["R"].tolist() == [[0, 1]]
    for step in range(5):
        so_far = model.posteriors(Structures.from_sequences([symbols[: step + 1]], "y"))
        assert filtered["X"][step] == pytest.approx(so_far["X"][-1], abs=1e-12)


@pytest.mark.full
def test_a_sample_draws_each_structures_class_once():
    model, data = MIXTURES["crossing lines"].drawn(0)
    drawn = model.sample(data[np.zeros(6000, int)], seed=1)
    classes = np.asarray(drawn.graph["R"], int)
    assert stats.chisquare(np.bincount(classes), 6000 * model.params["share"]).pvalue > 1e-3
    by_node = np.repeat(classes, 5)
    errors = drawn.nodes["y"] - model.params["a"][by_node] - model.params["b"][by_node] * drawn.nodes["x"]
    assert stats.kstest(errors, "norm").pvalue > 1e-3


@pytest.mark.full
def test_a_package_holds_its_classes_and_its_skeleton(tmp_path, monkeypatch):
    sites = sites_of().with_attributes(graph={"w": np.arange(14) + 1})
    model = prepared(sites)
    model.save(tmp_path / "gtr.safetensors")
    done = CliRunner().invoke(
        main, ["compile", str(tmp_path / "gtr.safetensors"), "-o", str(tmp_path), "--native"]
    )
    assert done.exit_code == 0, done.output
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "gtr", raising=False)
    packaged = importlib.import_module("gtr").Model()
    assert packaged.log_likelihood(sites) == pytest.approx(model.log_likelihood(sites), rel=1e-12)
    assert packaged.decode(sites)["R"].tolist() == model.decode(sites)["R"].tolist()
    assert packaged.fit(sites, weights="w", epochs=2).objective == pytest.approx(
        model.fit(sites, weights="w", epochs=2).objective
    )
    with pytest.raises(recnet.DataError, match="has another"):
        packaged.log_likelihood(sites_of("((ant:1,bee:1):1,(cod:1,doe:1):1);"))
