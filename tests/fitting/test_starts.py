"""Starts of hidden states, races among them, and the choice of a model."""

import numpy as np
import pytest
from scipy import stats

import recnet
from tests.fitting import campaign
from tests.fitting.jobs import (
    GAUSSIAN,
    LINE,
    assert_reaches,
    column,
    compiled,
    forward,
    regimes,
    series,
    sticky,
    table,
    walk,
)

pytestmark = pytest.mark.filterwarnings("error")

SYMBOLS = "model Regimes over sequences\nstate X : categorical({})\noutput y : categorical({})\n"
SYMBOLS += "edge X -> X : q^-1\nedge X -> y"
MIXED = """model Mixed over sequences
state X : categorical(2)
state Z : categorical({})
output y : {}
param move : simplex[X?, X]
param w : simplex[X, Z]
X ~ Categorical(move[q^-1 X])
Z ~ Categorical(w[X])
"""


def select(tmp_path, text, data, **options):
    (tmp_path / "model.rn").write_text(text)
    return recnet.select(tmp_path / "model.rn", data, **{"threads": 1} | options)


@pytest.mark.full
def test_twenty_columns():
    text = "model Wide over sequences\nstate X : categorical(4)\nedge X -> X : q^-1\n"
    text += "".join(f"output y{i} : real\nedge X -> y{i}\n" for i in range(20))
    random, move = np.random.default_rng(1), sticky(4, 0.95)
    means = random.normal(size=(4, 20))
    y = means[walk(random, move, 4000)] + random.normal(size=(4000, 20))
    right = forward(move, stats.norm.logpdf(y[:, None], means).sum(2))
    assert_reaches(text, series(**{f"y{i}": y[:, i] for i in range(20)}), right, seeds=5)


def test_the_first_start_joins_a_vector_and_counts():
    text = (
        GAUSSIAN.replace("K = 2", "K = 5")
        .replace("y : real", "y : real[8]")
        .replace("[X]\npar", "[X, 8]\npar")
    )
    text = text.replace("positive[X]", "positive[X, 8]") + "output n : count\nedge X -> n"
    random, move = np.random.default_rng(2), sticky(5, 0.9)
    units, z = 10.0 ** random.uniform(-6, 9, 8), walk(random, move, 1500)
    means, rates = units * (500 + 1.5 * random.normal(size=(5, 8))), random.uniform(50, 90, 5)
    y, n = means[z] + units * random.normal(size=(1500, 8)), random.poisson(rates[z])
    emissions = stats.norm.logpdf(y[:, None], means, units).sum(2) + stats.poisson.logpmf(n[:, None], rates)
    for seed in range(3):
        history = compiled(text, seed=seed).fit(series(y=y, n=n), restarts=1)
        assert history.objective[-1] > forward(move, emissions)


def test_sticky_states_that_share_no_symbol():
    random, move = np.random.default_rng(10), sticky(2, 0.97)
    emit = np.array([[0.7, 0.3, 0, 0], [0, 0, 0.3, 0.7]])
    y = np.array([random.choice(4, p=emit[state]) for state in walk(random, move, 1500)])
    assert_reaches(SYMBOLS.format(2, 4), series(y=y), forward(move, np.log(emit[:, y].T + 1e-300)), seeds=20)


@pytest.mark.full
def test_sticky_states_over_many_words():
    random, move = np.random.default_rng(11), sticky(4, 0.99)
    emit = np.kron(np.eye(4), random.dirichlet(np.ones(15)))
    y = np.array([random.choice(60, p=emit[state]) for state in walk(random, move, 5000)])
    right = forward(move, np.log(emit[:, y].T + 1e-300))
    assert_reaches(SYMBOLS.format(4, "*"), series(y=[f"w{code}" for code in y]), right, seeds=5)


@pytest.mark.full
def test_mixtures_as_emissions():
    random, move = np.random.default_rng(0), np.array([[0.95, 0.05], [0.1, 0.9]])
    weights, means = np.array([[0.6, 0.4], [0.3, 0.7]]), np.array([[[0, 0], [6, 6]], [[0, 6], [6, 0]]])
    y = np.array([means[state, random.choice(2, p=weights[state])] for state in walk(random, move, 1000)])
    y = y + random.normal(size=(1000, 2))
    emissions = np.logaddexp.reduce(np.log(weights) + stats.norm.logpdf(y[:, None, None], means).sum(3), 2)
    text = MIXED.format(2, "real[2]") + "param mean : real[X, Z, 2]\nparam S : covariance[X, Z, 2, 2]\n"
    assert_reaches(
        text + "y ~ MultivariateNormal(mean[X, Z], S[X, Z])", series(y=y), forward(move, emissions)
    )


@pytest.mark.full
def test_mixtures_whose_components_interleave():
    random, move = np.random.default_rng(1), sticky(2, 0.93)
    means = 1e-3 + 5e-6 * np.array([[0, 2, 4], [1, 3, 5]])
    y = means[walk(random, move, 1500), random.integers(3, size=1500)] + 1e-6 * random.normal(size=1500)
    emissions = np.logaddexp.reduce(np.log(1 / 3) + stats.norm.logpdf(y[:, None, None], means, 1e-6), 2)
    text = (
        MIXED.format(3, "real") + "param mean : real[X, Z]\nparam sd : positive\ny ~ Normal(mean[X, Z], sd)"
    )
    assert_reaches(text, series(y=y), forward(move, emissions))


def test_zeros_that_were_set_stay_and_name_the_states():
    random, move = np.random.default_rng(0), [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1], [1, 0, 0]]
    y = np.repeat([7.0, 1.0, 4.0], 20) + random.normal(size=(15, 60))
    model = compiled(GAUSSIAN, constants={"K": 3})
    model.params["move"] = move
    model.fit(recnet.Structures.from_sequences({"y": y}))
    assert model.params["mean"] == pytest.approx([7, 1, 4], abs=0.2)
    assert ((model.params["move"] == 0) == (np.array(move) == 0)).all()


def test_change_points_near_the_start_of_a_long_series():
    move = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1], [1, 0, 0]])
    y = np.repeat([4.0, 8.0, 1.0], [12, 20, 2000]) + np.random.default_rng(0).normal(size=2032)
    for seed in range(3):
        model = compiled(GAUSSIAN, constants={"K": 3}, seed=seed)
        model.params["move"] = move
        model.fit(series(y=y))
        assert model.params["mean"] == pytest.approx([4, 8, 1], abs=0.5)


@pytest.mark.parametrize(
    ("law", "rates"),
    [
        ("Exponential", [1 / 300, 1, 300]),
        pytest.param("Poisson", [0.1, 3, 50, 1e5], marks=pytest.mark.full),
    ],
)
def test_rates_that_lie_decades_apart(law, rates):
    random, move, rates = np.random.default_rng(0), sticky(len(rates), 0.9), np.array(rates)
    emission = stats.poisson(rates) if law == "Poisson" else stats.expon(scale=1 / rates)
    y = emission.rvs((1500, len(rates)), random)[np.arange(1500), walk(random, move, 1500)]
    text = f"model Decades over sequences\nstate X : categorical({len(rates)})\nedge X -> X : q^-1\n"
    text += (
        f"output y : {'count' if law == 'Poisson' else 'real'}\nparam rate : positive[X]\ny ~ {law}(rate[X])"
    )
    densities = (emission.logpmf if law == "Poisson" else emission.logpdf)(y[:, None])
    assert_reaches(text, series(y=y), forward(move, densities), seeds=2)


def test_levels_that_lie_decades_apart():
    random, move = np.random.default_rng(0), sticky(3, 0.9)
    means, sd, z = np.array([0, 5, 1500]), np.array([0.5, 1, 150]), walk(random, move, 1500)
    y = random.normal(means[z], sd[z])
    right = forward(move, stats.norm.logpdf(y[:, None], means, sd))
    assert_reaches(GAUSSIAN.replace("K = 2", "K = 3"), series(y=y), right, seeds=2)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(8))
def test_rare_states_in_much_data(seed):
    random, true, model = (
        np.random.default_rng(seed),
        *(compiled(GAUSSIAN, constants={"K": 6}) for _ in range(2)),
    )
    move = np.vstack([0.8 * np.eye(6) + 0.2 * random.dirichlet([1] * 6), np.ones(6) / 6])
    true.params.update(
        {"move": move, "mean": np.cumsum(random.uniform(1, 4, 6)), "sd": random.uniform(0.3, 1, 6)}
    )
    data = true.sample(recnet.Structures.from_arrays(np.arange(0, 50_001, 1000)), seed=1)
    assert model.fit(data).objective[-1] > true.objective(data)


def test_one_outlier():
    random = np.random.default_rng(0)
    z = walk(random, sticky(2, 0.95), 2000)
    y = 4.0 * z + random.normal(size=2000)
    y[777] = 100
    data, model = series(y=y), compiled(GAUSSIAN)
    model.fit(data)
    assert abs(np.mean(model.decode(data)["X"] == z) - 0.5) > 0.45


def test_outliers_on_both_sides_of_three_states():
    random = np.random.default_rng(1)
    z = walk(random, sticky(3, 0.95), 3000)
    y = 2e9 + 1e6 * (8 * z + random.normal(size=3000))
    y[[100, 2000]] += [-4e7, 5e7]
    data, model = series(y=y), compiled(GAUSSIAN, constants={"K": 3})
    model.fit(data)
    assert np.mean(np.argsort(np.argsort(model.params["mean"]))[model.decode(data)["X"]] == z) > 0.95


def test_the_history_shows_each_start():
    data = series(y=regimes())
    history = compiled(GAUSSIAN).fit(data)
    assert {entry["stop_reason"] for entry in history.restarts} >= {"converged", "dropped"}
    sound = [entry["objective"] for entry in history.restarts if not entry["degenerate"]]
    assert history.objective[-1] == pytest.approx(max(sound))
    asked = compiled(GAUSSIAN).fit(data, restarts=3).restarts
    assert [(entry["stop_reason"], entry["degenerate"]) for entry in asked] == [("converged", False)] * 3
    assert len(compiled(LINE).fit(table(x=regimes(seed=1), y=regimes())).restarts) == 1


def test_a_collapsed_restart_loses_to_a_lower_one():
    y = [*np.random.default_rng(0).normal(size=30), 8.0, 8.0, *np.random.default_rng(1).normal(3, size=30)]
    model = compiled(GAUSSIAN)
    model.params.update({"mean": [1, 8], "sd": [2, 0.1]})
    history = model.fit(series(y=y), restarts=4)
    first = history.restarts[0]
    assert (first["stop_reason"], first["degenerate"], history.stop_reason) == (
        "degenerate",
        True,
        "converged",
    )
    assert model.params["sd"].min() > 0.3


@pytest.mark.full
def test_a_collapsed_fit_does_not_win(shared, tmp_path):
    data = series(y=column(shared, "fedfunds", "y").round())
    best, _ = select(tmp_path, GAUSSIAN, data, constants={"K": [2, 3, 4, 6]})
    assert best.params["sd"].min() > 0.05


def test_a_sensor_that_rests_at_one_value_gets_no_state_of_its_own(tmp_path):
    y = 1e-4 * np.r_[regimes(200, gap=5), np.full(60, 20.0)]
    with pytest.warns(recnet.FitWarning, match="collapsed") as caught:
        select(tmp_path, GAUSSIAN, series(y=y), constants={"K": [3]}, restarts=1)
    best, rows = select(tmp_path, GAUSSIAN, series(y=y), constants={"K": [1, 3]}, restarts=1)
    assert (rows[1]["stop_reason"], len(caught)) == ("degenerate", 1)
    assert rows[1]["bic"] < rows[0]["bic"]
    assert best.params["sd"].shape == (1,)


@pytest.mark.full
def test_logits_are_not_all_free(tmp_path):
    text = GAUSSIAN.replace("param move : simplex[X?, X]", "input x : real\nparam a, b : real[X, X]")
    law = "if leaf then Categorical(first) else Categorical(logits = a[q^-1 X] + b[q^-1 X] * x)"
    text = text.replace("Categorical(move[q^-1 X])", law) + "param first : simplex[X]"
    random = np.random.default_rng(0)
    y = 3.0 * walk(random, [[0.8, 0.2], [0.3, 0.7]], 600) + random.normal(size=600)
    _, rows = select(tmp_path, text, series(y=y, x=random.normal(size=600)), constants={"K": [1, 2]})
    assert [row["parameters"] for row in rows] == [2, 9]


@pytest.mark.parametrize(
    ("mean", "options", "count"),
    [
        ("a + b * x + c * x ** 2", {}, 4),
        ("a + b * x + c * (2 * x + 5)", {}, 3),
        ("a + b * c * x", {}, 3),
        ("a + b * x + c * x ** 2", {"freeze": ["c"]}, 3),
    ],
)
def test_only_what_the_data_identifies_is_counted(tmp_path, mean, options, count):
    text = LINE.replace("a, b :", "a, b, c :").replace("a + b * x", mean) + "const K = 1"
    x = np.arange(1950.0, 1980)
    data = table(x=x, y=1e6 * (x + np.random.default_rng(0).normal(size=30)))
    _, rows = select(tmp_path, text, data, constants={"K": 1}, backend="reference", restarts=1, **options)
    assert rows[0]["parameters"] == count


@pytest.mark.full
def test_the_campaign():
    trials = [campaign.trial(seed) for seed in range(224)]
    assert np.mean([trial.reached for trial in trials]) >= 0.95
    assert [trial for trial in trials if trial.misleading or trial.warnings] == []
