"""On small alphabets, all the small trees can be listed, and each one scored by the interpreter."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet import Structures
from tests.generation import models

SOURCES = {
    "GRAMMAR": None,
    "SIBLINGS": None,
    "COUNTED": Structures.from_sequences([list("xyz"), list("z"), list("yyxzx")]),
    "HIDDEN": Structures.from_terms(["x(y, z(x))", "y", "z(z, z, x)"]),
    "CYCLIC": Structures.from_records(
        [
            {"children": [[1], [2], [0, 2]], "nodes": {"symbol": list("xyz")}},
            {"children": [[]], "nodes": {"symbol": ["y"]}},
            {"children": [[1, 1], [0], []], "nodes": {"symbol": list("zzx")}},
        ]
    ),
}
each_model = pytest.mark.parametrize("name", SOURCES)
MOST = 4


@cache
def forests(size, symbols, widest, count):
    """The lists of at most `count` terms that have `size` nodes in all."""
    if size == 0 or count == 0:
        return [()] * (size == 0)
    return [
        (first, *rest)
        for own in range(1, size + 1)
        for first, rest in product(
            terms(own, symbols, widest), forests(size - own, symbols, widest, count - 1)
        )
    ]


def terms(size, symbols, widest):
    below = forests(size - 1, symbols, widest, widest)
    return [f"{symbol}({', '.join(forest)})" if forest else symbol for symbol in symbols for forest in below]


def spelled(trees):
    def term(record, node):
        below = ", ".join(term(record, child) for child in record["children"][node])
        return record["nodes"]["symbol"][node] + (below and f"({below})")

    return [term(record, len(record["children"]) - 1) for record in trees.to_records()]


@cache
def both(name):
    """The compiled model, and the interpreter with the same parameters, which are far from their starts."""
    compiled, interpreted = (
        recnet.compile_source(getattr(models, name), dtype="float64", backend=backend, threads=1)
        for backend in ("compiled", "reference")
    )
    random = np.random.default_rng(3)
    for key, value in compiled.params.items():
        is_simplex = compiled.network.parameters[key].kind == "simplex"
        drawn = random.dirichlet(np.full(value.shape[-1], 3), value.shape[:-1]) if is_simplex else None
        compiled.params[key] = interpreted.params[key] = (
            random.normal(0, 0.7, value.shape) if drawn is None else drawn
        )
    return compiled, interpreted


def data_of(name, trees, source=0):
    sources = SOURCES[name]
    return trees if sources is None else Structures.pairs(sources[np.zeros(len(trees), int) + source], trees)


@cache
def listed(name, source=0):
    """The probability of each tree of up to `MOST` nodes."""
    model = both(name)[1]
    widest = model.network.signature.generator.targets.outdegree or MOST
    found = [t for size in range(1, MOST + 1) for t in terms(size, tuple(model.alphabets["symbol"]), widest)]
    logs = model.log_likelihood(data_of(name, Structures.from_terms(found), source))
    return dict(zip(found, np.exp(logs), strict=True))


def draws(model, name, count, seed=0):
    with pytest.warns(recnet.DataWarning, match="reached the limit of 4 nodes"):
        if SOURCES[name] is None:
            return model.generate(count=count, seed=seed)
        return model.generate(SOURCES[name][np.zeros(count, int)], seed=seed)


@pytest.fixture(autouse=True)
def small_trees(monkeypatch):
    monkeypatch.setattr(recnet.limits, "generated_nodes", MOST)


@each_model
def test_the_compiled_likelihood_and_gradient_are_the_interpreters(name):
    compiled, interpreted = both(name)
    trees = Structures.from_terms([term for term, chance in listed(name).items() if chance > 0][::3])
    data = data_of(name, trees, np.arange(len(trees)) % 3)
    np.testing.assert_allclose(compiled.log_likelihood(data), interpreted.log_likelihood(data), rtol=1e-10)
    ours, theirs = compiled.gradient(data), interpreted.gradient(data)
    for key in theirs:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-8, atol=1e-10, err_msg=key)


@each_model
def test_draws_have_the_listed_frequencies_and_the_rest_are_cut(name):
    chances, count = {term: chance for term, chance in listed(name).items() if chance > 0}, 40_000
    assert 0.1 < sum(chances.values()) < 1
    drawn = draws(both(name)[0], name, count)
    whole = drawn[~drawn.graph["cut"].astype(bool)]
    found = Counter(spelled(whole))
    assert found.keys() <= chances.keys()
    common = [term for term, chance in chances.items() if chance * count > 10]
    observed = [*(found[term] for term in common), count - len(whole)]
    expected = [*(chances[term] * count for term in common), (1 - sum(chances.values())) * count]
    if len(common) < len(chances):
        observed, expected = [*observed, count - sum(observed)], [*expected, count - sum(expected)]
    assert stats.chisquare(observed, expected).pvalue > 1e-3
    logs = np.log([chances[term] for term in spelled(whole)])
    np.testing.assert_allclose(whole.graph["log_probability"], logs, rtol=1e-9)


@each_model
def test_a_wide_beam_finds_the_most_probable_tree(name):
    best = both(name)[0].generate(SOURCES[name], beam=3000)
    for source, (term, log) in enumerate(zip(spelled(best), best.graph["log_probability"], strict=True)):
        chances = listed(name, source)
        assert term == max(chances, key=chances.get)
        assert log == pytest.approx(np.log(chances[term]))


@each_model
@pytest.mark.filterwarnings("ignore:.*reached the limit")
@pytest.mark.parametrize("beam", [1, 3])
def test_both_back_ends_find_the_same_trees(name, beam):
    ours, theirs = (model.generate(SOURCES[name], beam=beam) for model in both(name))
    assert spelled(ours) == spelled(theirs)
    assert ours.graph["cut"].tolist() == theirs.graph["cut"].tolist()


def test_the_probabilities_of_a_model_that_must_stop_sum_to_one():
    text = """
    model Shallow generates trees(outdegree = 2)
    output symbol : categorical{a, b}
    param T : simplex[symbol?, symbol]
    param p : probability = 0.3
    symbol ~ Categorical(T[previous symbol])
    leaf ~ Bernoulli(if depth == 1 then 1 else p)
    last ~ Bernoulli(if symbol == a then p else 0.9)
    """
    trees = Structures.from_terms([term for size in (1, 2, 3) for term in terms(size, ("a", "b"), 2)])
    for backend in ("compiled", "reference"):
        logs = recnet.compile_source(text, backend=backend).log_likelihood(trees)
        assert np.exp(logs).sum() == pytest.approx(1, abs=1e-12)


def test_real_labels_are_drawn_with_their_density():
    compiled, interpreted = both("MEASURED")
    with pytest.warns(recnet.DataWarning, match="reached the limit"):
        drawn = compiled.generate(count=3000, seed=1)
    at_roots = drawn.nodes["length"][drawn.supersources]
    assert stats.kstest(at_roots, stats.norm(0, 0.5).cdf).pvalue > 1e-3
    np.testing.assert_allclose(drawn.nodes["double"], 2 * drawn.nodes["length"])
    whole = drawn[~drawn.graph["cut"].astype(bool)][:50]
    np.testing.assert_allclose(whole.graph["log_probability"], interpreted.log_likelihood(whole), rtol=1e-9)
