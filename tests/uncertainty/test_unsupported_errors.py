"""No entry gets a standard error that the data does not support, and its neighbours keep theirs."""

import warnings

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet import library
from tests.fitting.jobs import rows, series, walk
from tests.uncertainty.cases import ROWS, columns, fitted, kinds, notes, regression_errors, table

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = columns()
X, Y = COLUMNS["x"], COLUMNS["y"]
LINE = "input x : real; output y : real; param sd : positive; "
PRIORS = "; b ~ Normal(1, 1); c ~ Normal(0, 2)"
UNKNOWN, BOUNDARY = "not identified", "on a boundary"


def close(value, rel=1e-4):
    return pytest.approx(np.asarray(value), rel=rel, nan_ok=True)


def summary_of(warning=None, **changes):
    data = table(**COLUMNS | changes)
    with warnings.catch_warnings(action="ignore" if warning else "error"):
        model = kinds(data)
    return model.summary(data)


def said(summary, *labels):
    return [notes(summary)[label] for label in labels]


def test_collinear_inputs_leave_the_others_their_errors():
    summary = summary_of(u=3 * X)
    assert (said(summary, "a", "b", "c"), summary.parameters) == (["", UNKNOWN, UNKNOWN], 22)
    assert summary.standard_errors["a"] == close(regression_errors(Y, X)[0][0])
    assert said(summary_of(u=3 * X + 5), "a", "b", "c", "sd") == [UNKNOWN] * 3 + [""]
    assert said(summary_of(u=np.full(ROWS, 5.0)), "a", "b", "c") == [UNKNOWN, "", UNKNOWN]


def test_inputs_that_are_nearly_collinear_are_identified():
    years = np.arange(1950.0, 1950 + ROWS)
    errors = summary_of(x=years, u=years**2).standard_errors
    assert [errors[name] for name in "abc"] == close(regression_errors(Y, years, years**2)[0], 1e-3)


@pytest.mark.full
def test_an_intercept_beside_all_the_groups_is_not_identified():
    data = table(x=X + 100, y=Y, g=["a", "b"] * (ROWS // 2))
    lines = "input g : categorical(*); param a, b : real; param E : real[g]; y ~ Normal(a + E[g] + b * x, sd)"
    summary = fitted(LINE + lines, data).summary(data)
    assert (said(summary, "a", "E[a]", "E[b]"), summary.parameters) == ([UNKNOWN] * 3, 4)
    assert summary.standard_errors["b"] == close(regression_errors(Y, X, np.arange(ROWS) % 2)[0][1])


def test_a_slope_keeps_its_error_beside_the_shift_of_a_softmax():
    summary = summary_of()
    logits = summary.estimates["L"] + np.outer(summary.estimates["slope"] * X, [0, 0, 1])
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    designs = np.array([[[0, 0, 0], [1, 0, 0], [0, 1, x]] for x in X])
    weights = shares[:, :, None] * (np.eye(3) - shares[:, None, :])
    information = np.einsum("nia,nij,njb->ab", designs, weights, designs)
    assert summary.standard_errors["slope"] == close(np.linalg.inv(information)[2, 2] ** 0.5)


def test_what_was_never_seen_is_on_a_boundary_and_counts():
    never = np.zeros(ROWS, int)
    summary = summary_of(n=never, hit=never + 1, to=never, k=["red", "red", "blue"] * (ROWS // 3))
    assert said(summary, "rate", "p", "share[green]", "Q[0, 2]") == [BOUNDARY] * 4
    assert summary.standard_errors["share"] == close(np.sqrt([2 / 9 / ROWS, np.nan, 2 / 9 / ROWS]))
    assert summary.standard_errors["Q"][0, :2] == close([ROWS**0.5 / COLUMNS["wait"].sum()] * 2)
    assert summary.parameters == 23
    assert said(summary_of(k=["red"] * ROWS), "share[red]", "share[blue]") == [BOUNDARY] * 2


def test_ordered_entries_that_meet_are_on_a_boundary():
    summary = summary_of(o=COLUMNS["o"][:, [1, 0, 2]])
    assert said(summary, "cut[0]", "cut[1]", "cut[2]") == [BOUNDARY, BOUNDARY, ""]
    assert summary.standard_errors["cut"][2] == close(ROWS**-0.5)


def test_spreads_at_their_floors_are_on_a_boundary():
    data = table(**COLUMNS | {"y": np.full(ROWS, 2.0), "v": np.column_stack([X, 2 * X])})
    model = kinds(table(**COLUMNS))
    model.params.update({"a": 2, "b": 0, "c": 0})
    with pytest.warns(recnet.FitWarning, match="collapsed"):
        model.fit(data, freeze=set(model.params) - {"sd", "m", "C", "rate"}, method="em", epochs=3)
    summary = model.summary(data)
    assert said(summary, "sd", "C[0, 0]", "C[1, 0]", "C[1, 1]", "rate") == [BOUNDARY] * 4 + [""]


def test_coefficients_that_run_off_are_on_a_boundary():
    summary = summary_of("separated", l=np.where(X > 0.3, 2, COLUMNS["to"]))
    assert np.isnan([summary.standard_errors["slope"], *summary.standard_errors["L"]]).all()
    assert summary.standard_errors["b"] == close(regression_errors(Y, X, COLUMNS["u"])[0][1])


def test_a_term_of_a_sum_is_not_identified_even_at_its_bound():
    model, data = kinds(table(**COLUMNS)), table(**COLUMNS)
    model.params["t"] = [1e-12, COLUMNS["s"].mean()]
    summary = model.summary(data)
    assert (said(summary, "t[0]", "t[1]"), summary.parameters) == ([UNKNOWN] * 2, 23)
    assert said(summary_of(s=-COLUMNS["s"]), "t[0]", "t[1]") == [BOUNDARY] * 2


def test_an_entry_that_should_leave_its_bound_is_no_maximum():
    model, data = kinds(table(**COLUMNS)), table(**COLUMNS)
    both = COLUMNS["o"][:, :2].mean()
    model.params["cut"] = [both, both + 1e-12, COLUMNS["o"][:, 2].mean()]
    with pytest.warns(recnet.FitWarning, match="not at a maximum"):
        model.summary(data)


def test_zeros_are_fixed_if_given_and_on_a_boundary_if_learned(tmp_path):
    data = table(**COLUMNS | {"k": ["red", "blue"] * (ROWS // 2)})
    model = kinds(data, method="em")
    model.fit(data)
    model.save(tmp_path / "fitted")
    summary = recnet.load(tmp_path / "fitted").summary(data)
    assert (summary.estimates["share"][1], notes(summary)["share[green]"]) == (0, BOUNDARY)

    model = kinds(table(**COLUMNS))
    model.params["share"] = [0.9, 0, 0.1]
    model.fit(data)
    given = model.summary(data)
    assert (notes(given)["share[green]"], given.parameters) == ("fixed", summary.parameters - 1)


@pytest.mark.full
@pytest.mark.parametrize(
    ("slope", "prior"),
    [("b * c", ""), ("b * c", PRIORS), ("b / c", ""), ("b / c", PRIORS), ("b + c * c * c", "")],
)
def test_a_ridge_that_bends(slope, prior):
    data = table(x=X, y=Y)
    summary = fitted(f"{LINE}param a, b, c : real; y ~ Normal(a + ({slope}) * x, sd){prior}", data).summary(
        data
    )
    assert (said(summary, "a", "b", "c"), summary.parameters) == (["", UNKNOWN, UNKNOWN], 3)
    assert summary.standard_errors["a"] == close(regression_errors(Y, X)[0][0], 1e-2 if prior else 1e-4)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
def test_a_mixture_of_tables_is_one_table(seed):
    lines = (
        "state Z : categorical(2); output l : categorical(3); param w : simplex[Z]; param T : simplex[Z, l]; "
    )
    data = table(l=COLUMNS["l"])
    summary = fitted(lines + "Z ~ Categorical(w); l ~ Categorical(T[Z])", data, seed=seed).summary(data)
    assert (set(notes(summary).values()), summary.parameters) == ({UNKNOWN}, 2)


@pytest.mark.full
def test_growth_over_calendar_years():
    x = np.arange(1950.0, 1950 + ROWS)
    y = 5 * np.exp(0.05 * (x - 1950)) + COLUMNS["u"]
    data = table(x=x, y=y)
    summary = fitted(LINE + "param a, b : real; y ~ Normal(a * exp(b * x), sd)", data).summary(data)
    a, b, sd = (summary.estimates[name] for name in ("a", "b", "sd"))
    mean, design = a * np.exp(b * x), np.array([np.ones(ROWS), x])
    inverse = np.linalg.inv(design * (mean**2 - (y - mean) * mean) @ design.T / sd**2)
    assert [summary.standard_errors[name] for name in "ab"] == close(np.diag(inverse) ** 0.5 * [a, 1], 1e-3)


@pytest.mark.full
def test_a_parameter_that_goes_to_infinity():
    data = table(y=np.linspace(-1, 1, ROWS))
    lines = "output y : real; param m : real; param df, sd : positive; y ~ StudentT(df, m, sd)"
    summary = fitted(lines, data).summary(data)
    assert (notes(summary)["df"], summary.parameters) == (BOUNDARY, 3)
    assert summary.standard_errors["m"] == close(data.nodes["y"].std() / ROWS**0.5)


@pytest.mark.full
def test_a_group_without_events_beside_an_intercept():
    x, n = np.arange(ROWS) % 2, np.where(np.arange(ROWS) % 2, COLUMNS["n"], 0)
    data = table(x=x * 1.0, n=n, u=COLUMNS["u"])
    lines = "input x, u : real; output n : count; param a, b, c : real; n ~ Poisson(exp(a + b * x + c * u))"
    with pytest.warns(recnet.FitWarning, match="no finite best values"):
        model = fitted(lines, data)
    summary = model.summary(data)
    assert np.isnan([summary.standard_errors[name] for name in "ab"]).all()
    a, b, c = summary.estimates.values()
    design = np.array([x, x * COLUMNS["u"]])
    information = design * np.exp(a + b + c * design[1]) @ design.T
    assert summary.standard_errors["c"] == close(np.linalg.inv(information)[1, 1] ** 0.5, 1e-3)


@pytest.mark.full
@pytest.mark.parametrize("count", [ROWS - 1, ROWS])
def test_a_median_is_at_a_kink(count):
    data = table(y=Y[:count])
    summary = fitted("output y : real; param m : real; param b : positive; y ~ Laplace(m, b)", data).summary(
        data
    )
    assert (notes(summary), summary.parameters) == ({"m": "at a kink", "b": ""}, 2)
    assert summary.standard_errors["b"] == close(summary.estimates["b"] / count**0.5)


@pytest.mark.full
def test_the_lasso_holds_the_coefficients_at_zero():
    data = table(x=np.column_stack([X, COLUMNS["s"] - 2]), y=Y)
    lines = (
        "input x : real[2]; output y : real; param w : real[2]; w ~ Laplace(0, 0.03); y ~ Normal(w @ x, 1)"
    )
    summary = fitted(lines, data).summary(data)
    assert notes(summary) == {"w[0]": "", "w[1]": "at a kink"}
    assert summary.standard_errors["w"][0] == close((X @ X) ** -0.5)


@pytest.mark.full
@pytest.mark.parametrize("prior", ["", "; T ~ Dirichlet(1.5)"])
def test_an_open_alphabet(prior):
    data = table(c=list("aabbbcaa"), g=list("xxxxxxyy"))
    lines = (
        "input g : categorical(*); output c : categorical(*); param T : simplex[g, c]; c ~ Categorical(T[g])"
    )
    summary = fitted(lines + prior, data).summary(data)
    found = notes(summary)
    assert {note for label, note in found.items() if "(unseen)" in label} == {UNKNOWN}
    assert (found["T[x, b]"], found["T[y, b]"], summary.parameters) == ("", "" if prior else BOUNDARY, 4)


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("states", [2, 3, 4])
def test_default_fits_of_hidden_markov_models_get_no_warning(states, dtype):
    lines = f"state X : categorical({states}); output y : categorical(6); edge X -> X : q^-1; edge X -> y"
    for seed in range(4):
        random = np.random.default_rng(seed)
        path = walk(random, [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], 500)
        data = series(y=(2 * path + stats.binom.rvs(2, 0.3, size=500, random_state=random)) % 6)
        summary = fitted(lines, data, "sequences", dtype=dtype, seed=seed).summary(data)
        assert summary.parameters == states * 5 + (states + 1) * (states - 1)
        assert np.nanmax(summary.standard_errors["y_table"]) < 1


@pytest.mark.full
def test_a_level_that_does_not_drift():
    data, model = series(y=np.diff(X)), recnet.compile_source(library.text("local_level"), threads=1)
    model.fit(data)
    summary = model.summary(data)
    assert (notes(summary), summary.parameters) == ({"drift": BOUNDARY, "noise": ""}, 2)
    assert summary.standard_errors["noise"] == close(np.diff(X).std(ddof=1) / np.sqrt(2 * (ROWS - 2)))


@pytest.mark.full
def test_latent_classes_that_the_data_tells_apart():
    classes = np.arange(ROWS // 3) % 4 == 0
    data = rows(y=X.reshape(-1, 3) + 30 * classes[:, None])
    lines = "state R : categorical{low, high} per structure; output y : real; param w : simplex[R]; "
    lines += "param m : ordered[R]; R ~ Categorical(w); y ~ Normal(m[R], 1)"
    errors = fitted(lines, data, "sequences").summary(data).to_pandas()["standard_error"]
    assert errors[["w[high]", "m[low]", "m[high]"]].tolist() == close(np.sqrt([3 / 16 / 20, 1 / 45, 1 / 15]))
