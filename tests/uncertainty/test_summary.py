"""Standard errors against their textbook formulas, and the table that shows them."""

import importlib
import pickle

import numpy as np
import pytest
from scipy import special, stats

import recnet
from recnet.package import write_package
from tests.model.cases import interpreted, same, snapshot
from tests.uncertainty.cases import ROWS, columns, kinds, notes, regression_errors, table

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = columns()
DATA = table(**COLUMNS)
MEAN = "model Mean over nodes\noutput y : real\nparam m : real\ny ~ Normal(m, 2)\n"


@pytest.fixture(scope="module")
def model():
    return kinds(DATA)


@pytest.fixture(scope="module")
def summary(model):
    return model.summary(DATA)


def close(value):
    return pytest.approx(np.asarray(value), rel=1e-4, nan_ok=True)


def test_each_kind_has_its_textbook_error(summary):
    errors, found = summary.standard_errors, summary.estimates
    slopes, deviation = regression_errors(COLUMNS["y"], COLUMNS["x"], COLUMNS["u"])
    assert [errors[name] for name in "abc"] == close(slopes)
    assert errors["sd"] == close(deviation / np.sqrt(2 * ROWS))
    assert errors["rate"] == close(np.sqrt(COLUMNS["n"].mean() / ROWS))
    for name in ("p", "share"):
        assert errors[name] == close(np.sqrt(found[name] * (1 - found[name]) / ROWS))
    covariance = np.cov(COLUMNS["v"].T, bias=True)
    variances = np.diag(covariance)
    assert errors["m"] == close(np.sqrt(variances / ROWS))
    assert errors["C"] == close(np.sqrt((covariance**2 + np.outer(variances, variances)) / ROWS))
    assert errors["cut"] == close([ROWS**-0.5] * 3)
    moves = [ROWS, *np.bincount(COLUMNS["to"])]
    assert errors["Q"] == close([np.sqrt(moves) / COLUMNS["wait"].sum(), *np.full((2, 3), np.nan)])


def test_the_table_says_why_an_entry_has_no_error(summary):
    said = {label: note for label, note in notes(summary).items() if note}
    unknown = ["E[b]", "E[(unseen)]", "L[0]", "L[1]", "L[2]", "t[0]", "t[1]"]
    fixed = [f"Q[{row}, {column}]" for row in (1, 2) for column in range(3)] + ["one"]
    assert said == dict.fromkeys(unknown, "not identified") | dict.fromkeys(fixed, "fixed")
    frame = summary.to_pandas()
    assert ((frame["note"] != "") == frame[["standard_error", "lower", "upper"]].isna().T).all(axis=None)


def test_the_criteria_count_what_is_identified(model, summary):
    likelihood = model.log_likelihood(DATA).sum()
    assert summary.log_likelihood == pytest.approx(likelihood)
    assert (summary.parameters, summary.observations) == (4 + 1 + 1 + 2 + 5 + 3 + 2 + 3 + 1 + 1, ROWS)
    assert summary.aic == pytest.approx(2 * 23 - 2 * likelihood)
    assert summary.bic == pytest.approx(23 * np.log(ROWS) - 2 * likelihood)


def test_intervals_are_symmetric_on_a_scale_without_bounds(summary):
    ends, z = summary.intervals(0.9), stats.norm.ppf([0.05, 0.95])
    (a, rate, p), (sa, srate, sp) = (
        [own[name] for name in ("a", "rate", "p")] for own in (summary.estimates, summary.standard_errors)
    )
    assert ends["a"] == close(a + z * sa)
    assert ends["rate"] == close(np.exp(np.log(rate) + z * srate / rate))
    assert ends["p"] == close(special.expit(special.logit(p) + z * sp / (p * (1 - p))))
    assert {name: own.shape for name, own in ends.items()} == {
        name: (*own.shape, 2) for name, own in summary.estimates.items()
    }


def test_the_widest_intervals_stay_inside_the_constraints(summary):
    ends = summary.intervals(1 - 1e-15)
    assert all(((ends[name] > 0) & (ends[name] < 1)).all() for name in ("p", "share"))
    assert all((own > 0).all() for own in (ends["sd"], ends["Q"][0, 1:], ends["C"][[0, 1], [0, 1]]))
    assert ends["Q"][0, 0, 0] < summary.estimates["Q"][0, 0] < ends["Q"][0, 0, 1] < 0
    assert ends["C"][0, 1, 0] < 0


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, "0.9", float("nan")])
def test_a_bad_level_is_refused(summary, level):
    with pytest.raises(recnet.RecnetError, match="`level` must be"):
        summary.intervals(level)


def test_it_prints_and_pickles(summary):
    lines = str(summary).splitlines()
    assert lines[0] == "Kinds: 60 observations, 23 identified parameters"
    assert lines[3].split() == ["parameter", "estimate", "std.", "error", "2.5", "%", "97.5", "%"]
    green = next(line.split() for line in lines if line.startswith("share[green]"))
    assert list(map(float, green[1:])) == close(summary.to_pandas().loc["share[green]"].iloc[:4].tolist())
    assert repr(pickle.loads(pickle.dumps(summary))) == str(summary)


def test_the_model_is_left_alone(model):
    before = snapshot(model)
    summary = model.summary(DATA)
    assert same(before, summary.estimates)
    summary.estimates["cut"][0] = -9
    assert same(before, snapshot(model))


def test_parts_give_the_same(model, summary):
    divided = model.summary([DATA[:25], DATA[25:]])
    assert (divided.parameters, divided.bic) == (summary.parameters, pytest.approx(summary.bic))
    for name, errors in summary.standard_errors.items():
        assert divided.standard_errors[name] == close(errors)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 200)])
def test_units_change_nothing(summary, unit, offset):
    changed = {
        name: unit * (COLUMNS[name] + offset * (1 if name == "x" else 1e4)) for name in ("x", "y", "v")
    }
    data = table(**COLUMNS | changed | {"wait": unit * COLUMNS["wait"]})
    found = kinds(data).summary(data)
    assert notes(found) == notes(summary)
    for name, power in {"b": 0, "c": 1, "sd": 1, "m": 1, "C": 2, "Q": -1, "slope": -1}.items():
        assert found.standard_errors[name] / unit**power == close(summary.standard_errors[name])


def test_a_frozen_parameter_is_fixed_for_a_loaded_model_too(tmp_path):
    model = kinds(DATA)
    model.params["c"] = 0.0
    model.fit(DATA, freeze=["c"])
    model.save(tmp_path / "fitted")
    for own in (model, recnet.load(tmp_path / "fitted"), pickle.loads(pickle.dumps(model))):
        summary = own.summary(DATA)
        assert (notes(summary)["c"], summary.parameters) == ("fixed", 22)
        assert summary.standard_errors["b"] == close(regression_errors(COLUMNS["y"], COLUMNS["x"])[0][1])
    with pytest.warns(recnet.FitWarning, match="not at a maximum"):
        assert notes(model.summary(DATA, freeze=[]))["c"] != "fixed"
    with pytest.raises(recnet.RecnetError, match="no parameter `d` to freeze"):
        model.summary(DATA, freeze="d")


def test_a_weight_is_a_number_of_copies():
    data, model = table(y=[1.0, 2.0, 7.0]).with_attributes(graph={"w": [3, 1, 0]}), interpreted(MEAN)
    model.fit(data, weights="w")
    summary = pickle.loads(pickle.dumps(model)).summary(data)
    assert (summary.standard_errors["m"], summary.observations) == (close(2 / 4**0.5), 4)
    assert summary.log_likelihood == pytest.approx(stats.norm.logpdf([1, 1, 1, 2], 1.25, 2).sum())
    assert "as many times as `w` says" in str(summary)
    with pytest.warns(recnet.FitWarning, match="not at a maximum"):
        assert model.summary(data, weights=False).standard_errors["m"] == close(2 / 3**0.5)


def test_a_prior_adds_curvature_but_identifies_nothing():
    model = interpreted(MEAN + "param idle : real\nm ~ Normal(0, 1)\nidle ~ Normal(0, 1)")
    model.params.update({"m": 1.0, "idle": 0.0})
    summary = model.summary(table(y=[1.0, 3.0, 2.0, 2.0]))
    assert summary.standard_errors["m"] == close((1 + 4 / 2**2) ** -0.5)
    assert (notes(summary)["idle"], summary.parameters) == ("not identified", 1)
    assert summary.log_likelihood == pytest.approx(stats.norm.logpdf([1, 3, 2, 2], 1, 2).sum())
    assert "priors and penalties" in str(summary)


def test_float32_is_measured_in_float64():
    model = interpreted(MEAN, dtype="float32")
    model.params["m"] = 1000.5
    summary = model.summary(table(y=[1000.0, 1001.0]))
    assert summary.standard_errors["m"] == pytest.approx(2 / 2**0.5, rel=1e-9)
    assert model.dtype == summary.estimates["m"].dtype == np.float32


def test_it_warns_once_away_from_a_maximum():
    model, data = interpreted(MEAN), table(y=[1.0, 2.0, 3.0, 2.0])
    model.params["m"] = 2.05
    model.summary(data)
    model.params["m"] = 2.5
    with pytest.warns(recnet.FitWarning, match="could still rise by about 0.1[23]") as caught:
        assert "not at a maximum" in str(model.summary(data))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_saddle_is_no_maximum():
    model = interpreted(MEAN.replace("Normal(m,", "Normal(m * m,"))
    model.params["m"] = 0.0
    with pytest.warns(recnet.FitWarning, match="curves upward"):
        assert notes(model.summary(table(y=[1.0, 2.0]))) == {"m": "not at a maximum"}


def test_a_model_without_free_parameters_has_its_likelihood():
    summary = interpreted(MEAN.replace("m : real", "m : real = 1 fixed")).summary(table(y=[1.0]))
    assert (summary.parameters, summary.aic) == (0, pytest.approx(-2 * stats.norm.logpdf(0, 0, 2)))


def test_labels_follow_the_alphabets_and_stay_text():
    text = (
        "model M over trees(outdegree = 2)\ninput g : categorical(*) optional\noutput c : categorical{u, v}\n"
    )
    model = interpreted(text + "param P : real[position, 1] = 0 fixed\nedge g -> c")
    data = table(g=["<b>$x$", "<b>$x$", "a\nb", "a\nb"], c=["u", "v"] * 2)
    model.prepare(data)
    model.params["c_table"] = np.full((4, 2), 0.5)
    summary = model.summary(data)
    rows = [f"c_table[{g}, {c}]" for g in ("<b>$x$", "a\nb", "(unseen)", "(nil)") for c in "uv"]
    assert list(notes(summary)) == ["P[1, 0]", "P[2, 0]", *rows]
    assert "c_table[a\\nb, u]" in str(summary)
    assert "c_table[&lt;b&gt;$x$, u]" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()


def test_a_large_table_is_one_row_if_fixed_and_refused_if_free():
    text = MEAN.replace("Normal(m,", "Normal(m + W[0, 0],") + "param W : real[300, 300] = 0"
    model, data = interpreted(text), table(y=[0.0])
    model.params["m"] = 0.0
    assert notes(model.summary(data, freeze="W")) == {"m": "", "W": "fixed"}
    with pytest.raises(recnet.LimitError, match=r"`W` is the largest parameter: 90,001 free entries"):
        model.summary(data)


@pytest.mark.parametrize(
    ("text", "data", "words"),
    [
        (MEAN, {"z": [1.0]}, "nothing to summarise"),
        (MEAN + "penalty m * m", {"z": [1.0]}, "no likelihood to summarise"),
        (
            MEAN.replace("(m,", "(m + stop_gradient(m),"),
            {"y": [1.0]},
            "<model>:4: .* `stop_gradient` changes",
        ),
        (MEAN + "input g : categorical(*)\nparam E : real[g]", {"y": [1.0]}, "not fixed yet"),
        (MEAN + "output c : categorical(2)\nc ~ Categorical([1, 0])", {"y": [1.0], "c": [1]}, "structure 0"),
    ],
)
def test_what_has_no_summary_is_refused(text, data, words):
    with pytest.raises(recnet.RecnetError, match=words):
        interpreted(text).summary(table(**data))


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_package_needs_a_compiler_only_for_float32(tmp_path, monkeypatch, dtype):
    write_package(MEAN, tmp_path, file=f"mean_{dtype}.rn", constants=None, dtype=dtype)
    monkeypatch.syspath_prepend(tmp_path)
    model, data = importlib.import_module(f"mean_{dtype}").Model(), table(y=[1.0, 2.0, 3.0, 2.0])
    model.fit(data)
    assert model.summary(data).standard_errors["m"] == close(1)
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    if dtype == "float64":
        assert model.summary(data).standard_errors["m"] == close(1)
    else:
        with pytest.raises(recnet.BuildError, match="a build of the model in float64"):
            model.summary(data)


@pytest.mark.full
@pytest.mark.filterwarnings("default")
def test_a_cluster_gives_the_same(model, summary):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        divided = model.summary([DATA[:25], DATA[25:]], client=client)
    for name, errors in summary.standard_errors.items():
        assert divided.standard_errors[name] == close(errors)
