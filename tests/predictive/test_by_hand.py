"""Residuals, quantiles and posterior draws, against formulas that are written out here."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import special, stats

import recnet
from recnet import DataError, DataWarning, LimitError, RecnetError, Structures
from recnet.cli import main

HMM = """
model Regimes over sequences
state  S : categorical(2)
output y : real
param move : simplex[S?, S] = [[0.9, 0.1], [0.3, 0.7], [0.2, 0.8]]
param mean : real[S] = [0, 3]
param sd   : positive[S] = [1, 2]
S ~ Categorical(move[q^-1 S])
y ~ Normal(mean[S], sd[S])
"""
MOVE, MEAN, SD = np.array([[0.9, 0.1], [0.3, 0.7], [0.2, 0.8]]), np.array([0, 3]), np.array([1, 2])
SERIES = [0.5, 4.0, None, -80.0, 1.0, 63.0, 2.0, None, None]
THRESHOLD = """
model Threshold over sequences
input  past : real from y
state  lag  : real
state  S    : categorical(2)
output y    : real {first}
lag = q^-1 past
S ~ Bernoulli(logits = 8 * lag)
y ~ Normal(0.5 * lag + onehot(S)[1], 1)
"""
BACKENDS = pytest.mark.parametrize("backend", ["reference", pytest.param("compiled", marks=pytest.mark.full)])


def series(values, copies=1):
    return Structures.from_sequences([values] * copies, "y")


def interpreted(text):
    return recnet.compile_source(text, backend="reference")


def one_step_ahead(values):
    """The forward algorithm, in logarithms."""
    ahead = np.log(MOVE[2])
    for y in values:
        yield ahead
        now = special.log_softmax(ahead + (0 if y is None else stats.norm.logpdf(y, MEAN, SD)))
        ahead = special.logsumexp(now[:, None] + np.log(MOVE[:2]), axis=0)


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_an_hmms_residuals_and_forecasts_follow_from_the_forward_algorithm(backend):
    model, aheads = recnet.compile_source(HMM, backend=backend), list(one_step_ahead(SERIES))
    expected = []
    for y, ahead in zip(SERIES, aheads, strict=True):
        sign = 1 if y is None or y < 10 else -1
        tail = np.nan if y is None else special.logsumexp(ahead + stats.norm.logcdf(sign * (y - MEAN) / SD))
        expected.append(sign * special.ndtri_exp(tail))
    np.testing.assert_allclose(model.residuals(series(SERIES))["y"], expected, rtol=1e-10)
    assert expected[3] < -40 and expected[5] > 30

    quantiles = model.predict_quantiles(series(SERIES), [0.975, 0.025], given=["y"])["y"]
    for row in -2, -1:
        chances = stats.norm.cdf(quantiles[row, :, None], MEAN, SD) @ np.exp(aheads[row])
        np.testing.assert_allclose(chances, [0.975, 0.025], rtol=1e-10)
    assert quantiles[:2].tolist() == [[0.5, 0.5], [4.0, 4.0]]
    blind = model.predict_quantiles(series(SERIES), 0.5)["y"]
    assert stats.norm.cdf(blind[0], MEAN, SD) @ MOVE[2] == pytest.approx(0.5)


def test_an_hmm_draws_by_messages_and_not_on_a_junction_tree(monkeypatch):
    model, data = recnet.compile_source(HMM), series([0.5, None, 2.5], 20_000)
    monkeypatch.setattr("recnet.runtime.hidden.unfold_factors", None)
    paths = model._state.engine.backend.draw(model._state.arrays, model._state.bind(data), 0)["S"]
    first, last = (stats.norm.pdf(y, MEAN, SD) for y in (0.5, 2.5))
    joint = np.einsum("a,ab,bc,c->abc", MOVE[2] * first, MOVE[:2], MOVE[:2], last).ravel()
    counts = np.bincount(paths.reshape(-1, 3) @ [4, 2, 1], minlength=8)
    assert stats.chisquare(counts, joint / joint.sum() * len(data)).pvalue > 1e-3


def test_parts_and_pickles_give_the_results_of_the_whole():
    model = interpreted("model Counts over sequences\noutput y : count\ny ~ Poisson(2)")
    data = Structures.from_sequences([[0, 1, None], [], [5, 0, 0]], "y")
    whole, parts = model.residuals(data)["y"], [data[:1], data[1:]]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).residuals(parts)["y"], whole)
    assert whole[4] != whole[5] and (model.residuals(data, seed=1)["y"] != whole).all()
    assert model.predict_quantiles(parts, [0.1, 0.9], given="y")["y"][1:4].tolist() == [
        [1, 1],
        [0, 4],
        [5, 5],
    ]


@BACKENDS
@pytest.mark.parametrize("first", ["", "given first 1"])
def test_a_draw_goes_on_from_its_own_history_with_hidden_states_that_read_it(backend, first):
    model, copies = recnet.compile_source(THRESHOLD.format(first=first), backend=backend), 400
    drawn = model.sample(series([0.3, -1.0, None, None], copies), seed=0, given=["y"])
    y, states = (np.array(drawn.nodes[name]).reshape(copies, 4) for name in "yS")
    assert (y[:, :2] == [0.3, -1.0]).all()
    assert stats.kstest((y[:, 2:] - 0.5 * y[:, 1:3] - states[:, 2:]).ravel(), "norm").pvalue > 1e-3
    chances = special.expit(8 * y[:, 2])
    assert np.abs(states[:, 3] - chances).mean() < 0.1 < chances.std()


def test_what_needs_an_average_over_a_missing_history_is_refused():
    model = interpreted(THRESHOLD.format(first=""))
    ahead = model.predict_quantiles(series([0.3, -9.0, None]), [0.9], given=["y"])["y"][-1, 0]
    assert ahead == pytest.approx(-4.5 + stats.norm.ppf(0.9))
    for values in [0.3, -9.0, None, None], [0.3, None, 1.0]:
        with pytest.raises(
            DataError, match=r"node [12]: .*`past`.* has no value here, and `y` depends on it"
        ):
            model.predict_quantiles(series(values), [0.9], given=["y"])
    with pytest.raises(DataError, match=r"node 1: .*`past`.* has no value here, and `y` is given further on"):
        model.sample(series([0.3, None, 1.0]), seed=0, given=["y"])


@BACKENDS
def test_an_output_with_first_values_has_quantiles_only_where_its_lags_are_known(backend):
    model = recnet.compile_source(
        THRESHOLD.format(first="given first 1").replace("8 * lag", "-50"), backend=backend
    )
    data = series([-8.0, -6.0, None, -9.0, -10.0, None, None])
    with pytest.warns(DataWarning) as caught:
        medians = model.predict_quantiles(data, [0.5], given=["y"])["y"][:, 0]
    np.testing.assert_allclose(medians, [-8, -6, np.nan, -9, -10, -5, np.nan])
    assert all(any(text in str(w.message) for w in caught) for text in ("in such a gap", "only as far as"))
    with pytest.warns(DataWarning, match="falls in a gap"):
        residuals = model.residuals(data)["y"]
    np.testing.assert_allclose(residuals, [np.nan, -2, np.nan, np.nan, -5.5, np.nan, np.nan])


@BACKENDS
@pytest.mark.full
def test_a_draw_completes_a_vector_whose_covariance_is_singular(backend):
    text = """model Twins over sequences
state  x : real
output y : real[3]
x ~ Normal(q^-1 x, 1)
y ~ MultivariateNormal([x, 2 * x, 0], [[1, 1, 0.5], [1, 1, 0.5], [0.5, 0.5, 1]])"""
    model = recnet.compile_source(text, backend=backend)
    data = Structures.from_records([{"children": [[]], "nodes": {"y": [[1.0, 3.0, None]]}}] * 300)
    drawn = model.sample(data, seed=0, given=["y"])
    np.testing.assert_allclose(drawn.nodes["x"], 2, rtol=1e-6)
    assert stats.kstest(np.array(drawn.nodes["y"])[:, 2], "norm", (-0.5, np.sqrt(0.75))).pvalue > 1e-3


@BACKENDS
def test_a_draw_keeps_every_digit_and_unseen_value_and_draws_no_unknown_token(backend):
    text = """model Words over sequences
input  u : categorical(*)
output word : categorical(*)
output y : real
param p : simplex[u]
param emit : simplex[u, word]
u ~ Categorical(p)
word ~ Categorical(emit[u])
y ~ Normal(0, 1)"""
    model = recnet.compile_source(text, backend=backend, dtype="float32")
    model.prepare(
        Structures.from_records([{"children": [[], [0]], "nodes": {"u": ["a", "b"], "word": ["x", "z"]}}])
    )
    nodes = {"u": [None, "a"], "word": ["new", None], "y": [0.1, None]}
    data = Structures.from_records([{"children": [[], [0]], "nodes": nodes}] * 50)
    with pytest.warns(DataWarning):
        drawn = model.sample(data, seed=0, given=["word", "y"]).nodes
    assert set(drawn["word"][::2]) == {"new"} and set(drawn["y"][::2]) == {0.1}
    assert set(drawn["word"][1::2]) == {"x", "z"} and set(drawn["u"][::2]) == {"a", "b"}


def test_a_declared_distribution_is_left_out_by_name():
    text = "model M over sequences\ndistribution Flat(y | a) = a\noutput y : real\ny ~ Flat(0)\n"
    with pytest.raises(RecnetError, match=r"`y`.*`Flat`.* has no residuals"):
        interpreted(text).residuals(series([1.0]))
    with pytest.warns(DataWarning, match="has no quantiles; it is left out"):
        found = interpreted(text + "output z : real\nz ~ Laplace(0, 1)").predict_quantiles(
            series([1.0]), [0.25]
        )
    assert found == {"z": pytest.approx(np.log([[0.5]]))}


@pytest.mark.parametrize("levels", [[], [0], [0.5, 1], [95], "0.5", [np.nan], [[0.5]], None, [True]])
def test_bad_levels_are_refused(levels):
    with pytest.raises(ValueError, match="`levels` must be numbers above 0 and below 1"):
        interpreted(HMM).predict_quantiles(series([1.0]), levels)


def test_impossible_evidence_is_refused_with_its_structure():
    model = interpreted(
        HMM.replace("y : real", "y : count").replace("Normal(mean[S], sd[S])", "Poisson(0 * sd[S])")
    )
    data = Structures.from_sequences([[0], [1, None]], "y")
    for ask in (
        model.residuals,
        lambda d: model.predict_quantiles(d, 0.5, given="y"),
        lambda d: model.sample(d, seed=0, given="y"),
    ):
        with pytest.raises(DataError, match="structure 1: this structure is impossible"):
            ask(data)


@pytest.mark.full
def test_residuals_that_would_take_quadratic_time_are_refused_past_the_limit():
    model = recnet.compile(Path(__file__).parent / "cases" / "two_ways.rn")
    with pytest.raises(LimitError, match=r"residuals of structure 1.*24,995,000 nodes.*`residual_nodes`"):
        model.residuals(Structures.from_sequences([[0.0], [0.0] * 5000], "y"))


def test_the_command_writes_residuals_quantiles_and_conditioned_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, data = interpreted(HMM), series([0.5, 4.0, None])
    model.save("fitted.safetensors")
    Path("data.csv").write_text("t,y\n1,0.5\n2,4.0\n3,\n")

    def run(command, options, status=0):
        line = f"{command} fitted.safetensors data.csv --backend reference {options}"
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    residuals = json.loads(run("predict", "--what residuals"))["nodes"]["y.residual"]
    assert residuals == [*model.residuals(data)["y"][:2], None]
    run("predict", "--what quantiles --levels 0.1,0.9 --given y -o out.csv")
    header, *rows = (line.split(",") for line in Path("out.csv").read_text().splitlines())
    assert header == ["t", "y", "structure", "node", "y.quantile[0.1]", "y.quantile[0.9]"]
    assert (
        list(map(float, rows[2][-2:]))
        == model.predict_quantiles(data, [0.1, 0.9], given="y")["y"][2].tolist()
    )
    drawn = json.loads(run("sample", "--given y --seed 3"))["nodes"]["y"]
    assert drawn == [0.5, 4.0, model.sample(data, seed=3, given="y").nodes["y"][2]]
    assert "above 0 and below 1" in run("predict", "--what quantiles --levels 5,95", 2)
    assert "--levels goes only with --what quantiles" in run("predict", "--levels 0.5", 2)
    assert "--given does not go with --what residuals" in run("predict", "--what residuals --given y", 2)
