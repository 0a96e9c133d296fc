"""Frequencies of draws against exact probabilities. The seeds are fixed, and the bounds allow for luck."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet.encoding.observations import Values
from recnet_dsl.types import Open
from tests.hidden.corpus import each_case, set_up
from tests.runtime.models import case
from tests.support import Bound, randomise

RARE = 1e-5
"""A right sampler fails a check with this probability."""
DRAWS = {"compiled": 100_000, "reference": 1500}
each_backend = pytest.mark.parametrize("backend", DRAWS)

BOTTOM_UP = """model BottomUp over dags(outdegree = 2)
input  u : categorical(2)
state  X : categorical(2) from X
state  Z : categorical(2) from Z
state  same : categorical(2)
output a, b : categorical(2) at supersource
frontier X = learned per position
param p : simplex[u] = [0.3, 0.7]
param T : simplex[u, X, X, X]
param w : positive[position]
param S : simplex[same, X, Z]
param J : simplex[X, 2]
let left = q1^-1 X
u ~ Categorical(p)
X ~ Categorical(T[u, left, q2^-1 X])
same = left == q1^-1 X
Z ~ if leaf then Switch(k in positions: w[k], S[same, q[k]^-1 X]) else Categorical(S[left, X])
a, b ~ Categorical(J[X])
"""
TOP_DOWN = """model TopDown over trees
state  X : categorical(2) from X
output y : categorical(2)
frontier X = learned
param T : simplex[X, X, X]
param c : real[X]
X ~ Categorical(T[q X, q^2 X])
y ~ Bernoulli(logits = c[X] + depth)
"""
HISTORY = """model History over trees(outdegree = 2)
input  before : categorical(3) from y
state  h, g : real[3]
state  X : categorical(2) from X
output y : categorical(3)
param E : real[before, 3]
param W : real[3, 3]
param G : real[X, 3]
param C : real[X, y, 3]
h = tanh(W @ q1^-1 h + 3 * sum(k in children: E[q[k]^-1 before]))
g = tanh(W @ q g + h)
X ~ Categorical(logits = 3 * G @ h)
y ~ Categorical(logits = 3 * C[X] @ h)
"""
FAMILIES = """model Families over nodes
input  rate : real
input  word : categorical(*)
state  X : categorical(*) from X
output normal, bits, odds, waits, rates : real[3]
output cloud : real[3]
output events : count
output tag, echo : categorical(*)
param S : covariance[3, 3] = [[1, 0.8, -0.5], [0.8, 2, 0.3], [-0.5, 0.3, 3]]
param p : simplex[X]
param z : real[tag]
param say : simplex[word, echo]
X ~ Categorical(p)
normal ~ Normal([1, 2, 3], [0.5, 1, 2])
bits ~ Bernoulli([0, 0.3, 1])
odds ~ Bernoulli(logits = -1)
waits ~ Exponential([0.5, 1, 4])
rates ~ Poisson([0, 2, 30])
cloud ~ MultivariateNormal([1, 2, 3], S)
events ~ Poisson(rate)
tag ~ Categorical(logits = z)
echo ~ Categorical(say[word])
"""
SERIES = """model Series over sequences
input  before : real from level
input  last   : real from events
input  tally  : count from marks
input  told   : count from clock
state  lag    : real[2]
state  steps, marked : count
output level, marks : real
output events, clock : count
param gain : real = 0.8
lag = dropout([q^-1 before, q^-1 last], 0.5)
steps = if q^-1 before == nil then 0 else 6 // q^-1 told + q^-1 told
marked = q^-1 tally
level ~ Normal(gain * lag[0], 0.6)
events ~ Poisson(2 + lag[1] / 2)
marks ~ if gain > 0 then Poisson(3) else Normal(0, 1)
clock = steps % 5 + 1
"""


def model_of(text, backend, dtype="float64"):
    return recnet.compile_source(text, backend=backend, dtype=dtype)


def copies(record, count):
    return recnet.Structures.from_records([record])[np.zeros(count, int)]


def blanked(bound):
    """The same, without the values that are to be drawn."""
    variables = bound.model.network.variables
    outputs = {v.attribute for v in variables.values() if v.role == "output" or v.hidden}
    values = dict(bound.data.values)
    for name, given in values.items():
        if variables[name].attribute in outputs:
            absent = np.full_like(given.data, -1 if given.data.dtype == np.int32 else 0)
            values[name] = Values(absent, np.zeros_like(given.present))
    bound.data = replace(bound.data, values=values)
    return bound


def assert_frequencies(counts, chances):
    """Pearson's test, with the rare cells pooled."""
    counts, expected = np.asarray(counts), np.asarray(chances) * np.sum(counts)
    assert np.sum(chances) == pytest.approx(1)
    assert not counts[expected == 0].any()
    common = expected >= 5
    counts = np.append(counts[common], counts[~common].sum())
    expected = np.append(expected[common], expected[~common].sum())
    statistic = np.sum((counts - expected) ** 2 / np.maximum(expected, 5))
    assert stats.chi2.sf(statistic, max(common.sum(), 1)) > RARE


def assert_centred(errors):
    """Each column has the mean zero. The rows are independent."""
    errors = errors.reshape(len(errors), -1)
    bound = 5.5 * errors.std(0) / np.sqrt(len(errors)) + 5 / len(errors)
    assert (np.abs(errors.mean(0)) <= bound).all()


@each_backend
@pytest.mark.parametrize(
    ("text", "children", "sizes"),
    [
        (BOTTOM_UP, [[None, 1], []], {"u": 2, "X": 2, "Z": 2, "a": 2}),
        (BOTTOM_UP, [[1, 1], []], {"u": 2, "X": 2, "Z": 2}),
        (BOTTOM_UP, [], {"a": 2, "b": 2}),
        (TOP_DOWN, [[1, 2], [], [3], []], {"X": 2, "y": 2}),
        (HISTORY, [[1], [None, 2], []], {"X": 2, "y": 3}),
    ],
    ids=["frontiers", "shared", "empty", "top-down", "history"],
)
def test_joint_frequencies_follow_the_likelihood(text, children, sizes, backend):
    judge, model = randomise(model_of(text, "reference"), 1), model_of(text, backend)
    for name, parameter in judge.network.parameters.items():
        if parameter.kind == "simplex":  # Far from uniform, so that reading a wrong row shows.
            judge.params[name] = judge.params[name] ** 3 / (judge.params[name] ** 3).sum(-1, keepdims=True)
        model.params[name] = judge.params[name]
    whole = [name for name in sizes if judge.network.variables[name].at_supersource]
    cells = [(name, node) for name in sizes for node in range(1 if name in whole else len(children))]
    shape, records = [sizes[name] for name, _ in cells], []
    for values in product(*map(range, shape)):
        rows = {name: [v for (n, _), v in zip(cells, values, strict=True) if n == name] for name in sizes}
        graph = {name: rows.pop(name)[0] for name in whole}
        records.append({"children": children, "nodes": {"u": [0] * len(children)} | rows, "graph": graph})
    outcomes = recnet.Structures.from_records(records)
    chances = np.exp(judge.log_likelihood(outcomes))

    bound = blanked(Bound(model, outcomes[np.zeros(DRAWS[backend], int)]))
    if "u" in sizes:  # It is drawn at all nodes but the first, and the likelihood is given it.
        given = np.arange(len(bound.data.values["u"].data)) % len(children) == 0
        values = {**bound.data.values, "u": Values(np.where(given, 1, -1).astype(np.int32), given)}
        bound.data = replace(bound.data, values=values)
        chances *= [r["nodes"]["u"][0] * judge.params["p"][r["nodes"]["u"][1:]].prod() for r in records]
    drawn = bound.sample(3)
    codes = np.hstack([drawn[name].reshape(DRAWS[backend], -1) for name in sizes])
    assert_frequencies(np.bincount(np.ravel_multi_index(codes.T, shape), minlength=len(records)), chances)


def assert_consistent(model, data, count):
    """Given the drawn outputs, states are as drawn, and hidden ones as often as their posteriors say."""
    bound = blanked(Bound(model, data[np.tile(np.arange(len(data)), count)]))
    variables, drawn = model.network.variables, bound.sample(0)
    assert set(drawn) == {name for name, v in variables.items() if v.role != "input" or v.random}
    outputs = {v.attribute: name for name, v in variables.items() if v.role == "output"}
    history = any(v.role == "input" and v.attribute in outputs for v in variables.values())
    means = {} if history else bound.outputs()
    # Inference counts the unseen values, which are never drawn.
    exact = not any(v.random and isinstance(getattr(v.type, "size", None), Open) for v in variables.values())
    values = dict(bound.data.values)
    for name, given in values.items():
        if output := outputs.get(variables[name].attribute):
            values[name] = Values(drawn[output].astype(given.data.dtype), np.ones_like(given.present))
    bound.data = replace(bound.data, values=values)
    for name, state in bound.states().items():
        np.testing.assert_allclose(drawn[name], state, rtol=1e-9, atol=1e-12)
    for name, mean in (means | bound.posteriors()).items():
        if not (variables[name].random or variables[name].hidden):
            np.testing.assert_allclose(drawn[name], mean, rtol=1e-9, atol=1e-12)
        elif exact:
            value = drawn[name] if drawn[name].shape == mean.shape else np.eye(mean.shape[1])[drawn[name]]
            assert_centred((value - mean).reshape(count, -1))


@each_case
def test_hidden_cases_agree_with_inference(path):
    data = set_up(path, 4, seed=0, max_nodes=5)[1]
    model = recnet.compile(path, dtype="float64")
    model.prepare(data)
    assert_consistent(randomise(model, 0), data, 1500)


@pytest.mark.parametrize("name", ["alphabets", "automata", "distributions", "frontiers", "links", "names"])
def test_neural_cases_agree_with_predictions(name):
    model, _, data = case(name, count=4)
    assert_consistent(model, data, 1500)


def families(backend, count, rate=1.0, dtype="float64"):
    model = model_of(FAMILIES, backend, dtype)
    labels = {name: list("abc") for name in ("word", "X", "tag", "echo")}
    model.prepare(copies({"children": [[]]}, 3).with_attributes(nodes={"rate": [1.0] * 3, **labels}))
    return Bound(model, copies({"children": [[]], "nodes": {"rate": [rate], "word": ["a"]}}, count))


@each_backend
@pytest.mark.parametrize("dtype", ["float64", pytest.param("float32", marks=pytest.mark.full)])
def test_real_families(backend, dtype):
    bound = families(backend, DRAWS[backend], dtype=dtype)
    drawn, factor = bound.sample(0), np.linalg.cholesky(bound.model.params["S"])
    uniforms = np.hstack(
        [
            stats.norm.cdf(drawn["normal"], [1, 2, 3], [0.5, 1, 2]),
            stats.norm.cdf(np.linalg.solve(factor, (drawn["cloud"] - [1, 2, 3]).T).T),
            stats.expon.cdf(drawn["waits"] * [0.5, 1, 4]),
        ]
    )
    assert stats.kstest(uniforms, "uniform", axis=0).pvalue.min() > RARE
    for name, chances in ("bits", [0, 0.3, 1]), ("odds", [1 / (1 + np.e)] * 3):
        for column, chance in zip(drawn[name].T, chances, strict=True):
            assert_frequencies([np.sum(column == 0), np.sum(column == 1)], [1 - chance, chance])
    for column, rate in zip(drawn["rates"].T, [0, 2, 30], strict=True):
        assert_frequencies(np.bincount(column.astype(int), minlength=99), stats.poisson.pmf(range(99), rate))
    # Entries, variables, nodes and seeds are all independent of each other.
    other = stats.expon.cdf(bound.sample(1)["waits"] * [0.5, 1, 4])
    columns = np.hstack([uniforms, np.roll(uniforms, 1, axis=0), other, drawn["odds"]])
    correlations = np.corrcoef(columns.T) - np.eye(columns.shape[1])
    assert np.abs(correlations).max() < 5.5 / np.sqrt(len(columns))


@pytest.mark.parametrize("rate", [0.0, 0.01, 3.5, 9.99, 10.0, 14.3, 77.7, 1e4, 1e9, 1e18])
def test_poisson_at_any_rate(rate):
    events = families("compiled", 300_000, rate).sample(0)["events"]
    if rate < 1e6:
        size = int(2 * rate + 40)
        assert_frequencies(np.bincount(events, minlength=size), stats.poisson.pmf(range(size), rate))
    else:
        assert stats.kstest((events - int(rate)) / np.sqrt(rate), "norm").pvalue > RARE
        assert_frequencies(np.bincount(events % 8), [1 / 8] * 8)


@each_backend
def test_the_unseen_value_is_never_drawn(backend):
    bound = families(backend, DRAWS[backend])
    bound.model.params["p"] = [0.1, 0, 0.3, 0.6]
    bound.model.params["z"] = [0, np.log(2), np.log(5), 1000]
    drawn = Bound(bound.model, bound.data.structures).sample(0)
    assert_frequencies(np.bincount(drawn["X"], minlength=4), [0.25, 0, 0.75, 0])
    assert_frequencies(np.bincount(drawn["tag"], minlength=4), [1 / 8, 2 / 8, 5 / 8, 0])


@each_backend
def test_what_cannot_be_drawn_is_named(backend):
    with pytest.raises(recnet.DataError, match=r"structure 0, node 0: .*too large for a count.*line 20"):
        families(backend, 2, 1e19).sample(0)
    with pytest.raises(recnet.DataError, match="negative"):
        families(backend, 2, -1.0).sample(0)
    bound = families(backend, 2)
    bound.model.params["say"] = [[0, 0, 0, 1]] * 4
    with pytest.raises(recnet.DataError, match="no known value of `echo`"):
        Bound(bound.model, bound.data.structures).sample(0)


def series(backend, length, gain=0.8):
    model = model_of(SERIES, backend)
    model.params["gain"] = gain
    nodes = dict.fromkeys(("level", "events", "marks", "clock"), np.ones(length))
    chain = {"children": [[], *([step] for step in range(length - 1))], "nodes": nodes}
    return blanked(Bound(model, recnet.Structures.from_records([chain])))


@each_backend
def test_history_reads_the_draws(backend):
    drawn = series(backend, DRAWS[backend]).sample(0)
    level, events = drawn["level"], drawn["events"]
    assert drawn["lag"].tolist() == [[0, 0], *np.column_stack([level, events])[:-1].tolist()]
    assert drawn["marked"].tolist() == [0, *drawn["marks"][:-1]]
    assert drawn["steps"].tolist() == [0, *(6 // drawn["clock"] + drawn["clock"])[:-1]]
    assert stats.kstest((level[1:] - 0.8 * level[:-1]) / 0.6, "norm").pvalue > RARE
    errors = events[1:] - 2 - events[:-1] / 2
    assert_centred(np.column_stack([errors, errors * events[:-1]]))


@each_backend
def test_history_that_cannot_be_held_is_named(backend):
    with pytest.raises(recnet.DataError, match="a draw of `level` is not finite"):
        series(backend, 9, gain=1e100).sample(0)
    with pytest.raises(recnet.DataError, match="`tally` is a count"):
        series(backend, 9, gain=-1).sample(0)


@each_backend
def test_history_read_on_the_way_down_is_refused_only_when_sampling(backend):
    # A second child reads its sibling's history, by way of their parent.
    text = HISTORY.replace("sum(k in children: E[q[k]^-1 before])", "E[q1^-1 before]").replace("q g", "q2 h")
    model = model_of(text.replace("C[X] @ h", "C[X] @ g").replace("3 * G @ h", "G[0, 0:2]"), backend)
    data = copies({"children": [[1], []], "nodes": {"y": [0, 1]}}, 1)
    assert np.isfinite(model.log_likelihood(data)).all()
    with pytest.raises(recnet.RecnetError, match=r"cannot be sampled.*`g`.*`g` reads `q2 h` on line 11"):
        Bound(model, data).sample(0)


@pytest.mark.parametrize("text", [BOTTOM_UP, HISTORY], ids=["frontiers", "history"])
def test_a_seed_repeats_however_the_work_is_cut(text, request):
    record = {"children": [[1, 2], [], [None, 3], []], "nodes": {"y": [0] * 4, "u": [0, None, None, 1]}}

    def draws(threads, seed, count=300):
        model = randomise(recnet.compile_source(text, dtype="float64", threads=threads), 0)
        drawn = Bound(model, copies(record, count)).sample(seed)
        return {name: rows.tolist() for name, rows in drawn.items() if rows.dtype.kind == "i"}

    expected = draws(1, 5)
    assert draws(1, 5, count=7)["X"] == expected["X"][:28]
    assert draws(1, 4) != expected
    request.getfixturevalue("eager_threads")
    assert draws(3, 5) == expected
    request.getfixturevalue("short_passes")
    assert draws(2, 5) == expected
