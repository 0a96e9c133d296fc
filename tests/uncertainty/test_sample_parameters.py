"""The posterior of the parameters, against conjugate ones and against NumPyro."""

import _thread
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet.uncertainty.chains import Chains
from recnet.uncertainty.posterior import Posterior
from tests.fitting.jobs import series
from tests.model.cases import interpreted, same, snapshot
from tests.test_docs import ROOT, run_page
from tests.uncertainty.cases import columns, fitted, kinds, table
from tests.uncertainty.test_coverage import HMM, regimes

pytestmark = pytest.mark.filterwarnings("error::recnet.FitWarning")
needs_nutpie = pytest.mark.skipif(not find_spec("nutpie"), reason="needs the extra `bayes`")

ROWS = 12
COLUMNS = columns(rows=ROWS) | {"k": ["red", "red", "blue"] * 4, "g": ["a", "b"] * 6}
DATA = table(**COLUMNS)
MEAN = "model Mean over nodes\noutput y : real\nparam m : real\ny ~ Normal(m, 2)\n"
SHORT = {"chains": 2, "draws": 30, "warmup": 30}


@pytest.fixture(scope="module")
def model():
    return kinds(DATA)


def but(model, *names):
    return set(model.params) - set(names)


def assert_follows(draws, law, ess_share=0.3):
    """The mean and the quartiles agree within four Monte Carlo errors, at this share of effective draws."""
    draws = np.ravel(draws)
    error = 4 / np.sqrt(ess_share * len(draws))
    assert draws.mean() == pytest.approx(law.mean(), abs=error * law.std())
    for level in (0.1, 0.5, 0.9):
        assert np.mean(draws < law.ppf(level)) == pytest.approx(
            level, abs=error * np.sqrt(level * (1 - level))
        )


@needs_nutpie
def test_flat_priors_give_the_conjugate_posteriors(model):
    before, freeze = snapshot(model), but(model, "rate", "p", "share", "Q", "E")
    found = model.sample_parameters(DATA, chains=2, draws=400, warmup=100, freeze=freeze).posterior
    assert_follows(found["rate"], stats.gamma(COLUMNS["n"].sum() + 1, scale=1 / ROWS))
    assert_follows(found["p"], stats.beta(COLUMNS["hit"].sum() + 1, ROWS - COLUMNS["hit"].sum() + 1))
    assert_follows(found["share"].sel(k="red"), stats.beta(9, 6))
    assert_follows(found["share"].sel(k="green"), stats.beta(1, 14))
    assert_follows(
        found["Q"][..., 0, 2], stats.gamma(COLUMNS["to"].sum() + 1, scale=1 / COLUMNS["wait"].sum())
    )
    assert_follows(found["E"].sel(g="b"), stats.norm(COLUMNS["e"][1::2].mean(), 6**-0.5))
    assert (found["Q"][..., 1:, :] == 0).all() and (
        found["E"].sel(g="(unseen)") == model.params["E"][-1]
    ).all()
    assert (set(found), found["Q"].dims) == (
        {"rate", "p", "share", "Q", "E"},
        ("chain", "draw", "Q_dim_0", "Q_dim_1"),
    )
    assert same(before, snapshot(model))


@needs_nutpie
def test_a_seed_repeats_the_draws_in_memory_and_in_parts(model, capsys):
    options = SHORT | {"chains": 1, "freeze": but(model, "rate")}
    first, again, other, parts = (
        model.sample_parameters(data, seed=seed, **options).posterior["rate"].values
        for data, seed in [(DATA, 1), (DATA, 1), (DATA, 2), ([DATA[:5], DATA[5:]], 1)]
    )
    assert (first == again).all() and (first != other).all()
    assert parts == pytest.approx(first, rel=1e-3)
    assert not capsys.readouterr().err
    model.sample_parameters(DATA, progress=True, **options)
    assert capsys.readouterr().err.splitlines()[-1] == "chain 1/1  draw 60/60"


@needs_nutpie
def test_all_doubts_make_one_warning(model):
    data = table(**COLUMNS | {"g": ["a"] * ROWS})
    with pytest.warns(recnet.FitWarning) as caught:
        model.sample_parameters(data, target_accept=0.02, freeze=but(model, "E", "C", "sd", "L"), **SHORT)
    (warning,) = caught
    assert warning.filename == __file__
    for words in (
        "entries of `E` have no prior",
        "`L` have no prior and can make up",
        "ended in a divergence",
        "the chains disagree about",
    ):
        assert words in str(warning.message)


@needs_nutpie
@pytest.mark.parametrize("chain", [0, 1])
def test_ctrl_c_keeps_the_chains_that_are_complete(model, monkeypatch, chain):
    record = Chains._record

    def interrupting(self, place):
        if self._done == chain * 130 + 5:
            _thread.interrupt_main()
        return record(self, place)

    monkeypatch.setattr(Chains, "_record", interrupting)
    options = {"chains": 30, "draws": 100, "warmup": 30, "freeze": but(model, "rate")}
    if chain:
        with pytest.warns(recnet.FitWarning, match="interrupted, so only .* of 30 chains"):
            assert (model.sample_parameters(DATA, **options).posterior["rate"] > 0).all()
    else:
        with pytest.raises(KeyboardInterrupt):
            model.sample_parameters(DATA, **options | {"chains": 2, "draws": 50_000})
    assert np.isfinite(model.log_likelihood(DATA)).all()


@needs_nutpie
def test_an_error_in_a_chain_keeps_its_class(model, monkeypatch):
    def failing(self, seed):
        raise recnet.LimitError("no memory")

    monkeypatch.setattr(Posterior, "scattered", failing)
    with pytest.raises(recnet.LimitError, match="no memory"):
        model.sample_parameters(DATA, freeze=but(model, "rate"), **SHORT)


@needs_nutpie
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"chains": 0}, "`chains` must be"),
        ({"draws": 2.5}, "`draws` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"target_accept": 1}, "below 1"),
        ({"freeze": ["m"]}, "nothing to sample"),
        ({"draws": 10**12}, "the draws of the parameters"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        interpreted(MEAN).sample_parameters(DATA, **options)


def test_it_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.raises(ImportError, match=r"recnet\[bayes\]"):
        interpreted(MEAN).sample_parameters(DATA)


@needs_nutpie
@pytest.mark.full
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_priors_give_the_conjugate_posteriors_without_a_fit(dtype):
    text = """model M over nodes
input g : categorical(*); output y : real; output n : count; output hit : categorical(2)
output k : categorical{red, green, blue}
param draw : real; param rate : positive; param p : probability; param share : simplex[g, k]
draw ~ Normal(3, 0.5); rate ~ Gamma(3, 2); p ~ Beta(2, 5); share ~ Dirichlet([2, 3, 1])
y ~ Normal(draw, 2); n ~ Poisson(rate); hit ~ Bernoulli(p); k ~ Categorical(share[g])"""
    model = recnet.compile_source(text.replace("; ", "\n"), dtype=dtype, threads=1)
    before = snapshot(model)
    found = model.sample_parameters(DATA).posterior
    precision, hits = 4 + ROWS / 4, COLUMNS["hit"].sum()
    assert_follows(found["draw_"], stats.norm((12 + COLUMNS["y"].sum() / 4) / precision, precision**-0.5))
    assert_follows(found["rate"], stats.gamma(3 + COLUMNS["n"].sum(), scale=1 / (2 + ROWS)))
    assert_follows(found["p"], stats.beta(2 + hits, 5 + ROWS - hits))
    assert_follows(found["share"].sel(g="a", k="green"), stats.beta(3, 9))
    assert_follows(found["share"].sel(g="(unseen)", k="green"), stats.beta(3, 3))
    assert same(before, snapshot(model)) and found["p"].shape == (4, 1000)


@needs_nutpie
@pytest.mark.full
def test_a_covariance_ordered_means_and_a_regression_on_years():
    years = np.arange(2000.0, 2000 + ROWS)
    data = table(
        **COLUMNS | {"x": years, "y": 1e6 * COLUMNS["y"], "o": COLUMNS["o"] * [0, 0, 1] + [0, 0, 20]}
    )
    model = kinds(data)
    freeze = but(model, "C", "cut", "a", "b", "c", "sd")
    found = model.sample_parameters(data, target_accept=0.97, freeze=freeze).posterior
    # With flat priors the covariance is inverse Wishart, and a coefficient follows Student's t.
    squares = np.square(COLUMNS["v"][:, 0] - model.params["m"][0]).sum()
    assert_follows(found["C"][..., 0, 0], stats.invgamma((ROWS - 4) / 2, scale=squares / 2))
    assert_follows(found["cut"][..., 1] - found["cut"][..., 0], stats.halfnorm(0, (2 / ROWS) ** 0.5))
    summary = model.summary(data)
    spread = summary.standard_errors["b"] * np.sqrt(ROWS / (ROWS - 4))
    assert_follows(found["b"], stats.t(ROWS - 4, summary.estimates["b"], spread))


@needs_nutpie
@pytest.mark.full
def test_weights_are_copies():
    data = table(y=[1.0, 2.0, 7.0]).with_attributes(graph={"w": [3, 1, 0]})
    model = fitted("output y : real; param m : real; y ~ Normal(m, 2)", data, fit={"weights": "w"})
    assert_follows(model.sample_parameters(data).posterior["m"], stats.norm(1.25, 1))


@needs_nutpie
@pytest.mark.full
def test_a_hidden_markov_model_agrees_with_numpyro():
    numpyro = pytest.importorskip("numpyro")
    import arviz
    import jax
    import jax.numpy as jnp
    from numpyro import distributions as dist

    numpyro.enable_x64()
    y = regimes(np.random.default_rng(0), 100)

    def hmm():
        move = numpyro.sample("move", dist.Dirichlet(jnp.full((2, 2), 2.0)))
        mean = numpyro.sample("mean", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
        sd = numpyro.sample("sd", dist.Gamma(4, 3).expand([2]))
        logs = dist.Normal(mean, sd).log_prob(y[:, None])

        def step(alpha, emitted):
            return jax.nn.logsumexp(alpha[:, None] + jnp.log(move), axis=0) + emitted, None

        first = jnp.array([move[1, 0], move[0, 1]]) / (move[1, 0] + move[0, 1])
        alpha, _ = jax.lax.scan(step, jnp.log(first) + logs[0], logs[1:])
        numpyro.factor("rest", jax.nn.logsumexp(alpha) + dist.Normal(1, 3).log_prob(mean).sum())

    sampler = numpyro.infer.MCMC(
        numpyro.infer.NUTS(hmm, target_accept_prob=0.9), num_warmup=500, num_samples=4000, progress_bar=False
    )
    sampler.run(jax.random.PRNGKey(0))
    model = recnet.compile_source(
        HMM + "move ~ Dirichlet(2)\nmean ~ Normal(1, 3)\nsd ~ Gamma(4, 3)", threads=1
    )
    ours = model.sample_parameters(series(y=y)).posterior
    for name, theirs in sampler.get_samples(group_by_chain=True).items():
        for at in np.ndindex(theirs.shape[2:]):
            pair = [np.asarray(draws)[:, :, *at] for draws in (ours[name], theirs)]
            for measure, method in ((np.mean, "mean"), (np.std, "sd")):
                error = np.hypot(*(arviz.mcse(draws, method=method) for draws in pair))
                assert measure(pair[0]) == pytest.approx(measure(pair[1]), abs=4 * error)


@needs_nutpie
@pytest.mark.full
def test_the_example_of_the_manual(tmp_path):
    """The manual marks it `python3`, so that its other examples run without the extra."""
    (page := tmp_path / "page.md").write_text(
        (ROOT / "docs/reporting.md").read_text().replace("```python3", "```python")
    )
    done = run_page(page, tmp_path)
    assert done.returncode == 0 and "r_hat" in done.stdout and "FitWarning" not in done.stdout, done.stdout
