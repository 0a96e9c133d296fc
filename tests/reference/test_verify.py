"""`verify`, mostly with the interpreter in the compiler's place, so that faults can be planted."""

import numpy as np
import pytest

import recnet
from recnet.reference import ReferenceBackend, exact
from recnet.verify import comparison as checks
from recnet.verify import draws
from recnet_dsl import parse
from tests.support import MODELS, random_structures

KINDS = """
model Kinds over trees(outdegree = 2)
input  u : real[2]
state  h : real[2]
output y : real[2]
output c : categorical(3)
param A : real[2, 4]
param B : real[3, 3]
param S : covariance[2, 2]
param p : simplex[3] = [0.5, 0.25, 0.25]
param z : simplex[3] = [0.5, 0, 0.5]
param r : positive = 0.00001
h = relu(A @ concat(q1^-1 h, q2^-1 h) + u)
y ~ MultivariateNormal(h, S)
c ~ Categorical(p)
z ~ Dirichlet(2)
penalty sum(B ** 2) + log(r)
"""


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    """The interpreter draws slowly. The tolerance is as many standard errors as before."""
    monkeypatch.setattr(draws, "TOLERANCE", draws.TOLERANCE * (draws.DRAWS / 16) ** 0.5)
    monkeypatch.setattr(draws, "DRAWS", 16)


@pytest.fixture
def run(monkeypatch):
    """Runs `verify`, with `fault(result)` in place of each result of `method` on the back ends `where`."""

    def run(text, data=None, *, method=None, fault=None, where=("compiled",), dtypes=("float32", "float64")):
        def compile_source(text, *, backend, **options):
            model = recnet.compile_source(text, backend="reference", **options)
            if method and backend in where and options["dtype"] in dtypes:
                honest = getattr(model, method)
                setattr(model, method, lambda *args, **keywords: fault(honest(*args, **keywords)))
            return model

        monkeypatch.setattr(checks, "compile_source", compile_source)
        data = random_structures(parse(text).signature, 3, seed=0, max_nodes=4) if data is None else data
        return checks.verify(text, data, file="m.rn", constants=None, seed=0)

    return run


def failures(report):
    assert report.ok == ("FAILED" not in str(report))
    return {
        (check.against.split()[1], check.against.split()[-1], check.quantity)
        for check in report.checks
        if not check.ok
    }


def scaled(name, factor):
    return lambda results: {**results, name: results[name] * factor}


def nodes(**columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return recnet.Structures.from_records([{"nodes": {k: [v] for k, v in row.items()}} for row in rows])


def test_right_results_pass_for_every_kind_of_parameter(run):
    report = run(KINDS)
    assert failures(report) == set()
    assert "on 3 of 3 structures" in str(report)
    assert not any(check.note for check in report.checks)


@pytest.mark.parametrize(
    ("method", "fault", "quantity"),
    [
        ("log_likelihood", lambda values: values * (1 + 1e-7), "log-likelihood"),
        ("log_likelihood", lambda values: values * np.nan, "log-likelihood"),
        ("objective", lambda value: value + 1e-4, "objective"),
        ("states", scaled("h", 1 + 1e-7), "state h"),
        ("states", lambda states: {"h": states["h"][1:]}, "state h"),
        ("predict", scaled("y", 1 + 1e-7), "output y"),
        ("predict_proba", scaled("c", 1 + 1e-7), "output c"),
    ],
)
def test_a_wrong_value_fails(run, method, fault, quantity):
    report = run(KINDS, method=method, fault=fault, dtypes=["float64"])
    assert failures(report) == {("float64", "interpreter", quantity)}


def test_a_fault_in_float32_alone_fails(run):
    report = run(KINDS, method="states", fault=scaled("h", 1.01), dtypes=["float32"])
    assert failures(report) == {("float32", "interpreter", "state h")}


@pytest.mark.parametrize("name", ["A", "B", "S", "p", "z", "r"])
def test_differences_catch_a_gradient_that_both_back_ends_get_wrong(run, name):
    report = run(KINDS, method="gradient", fault=scaled(name, 1.001), where=("compiled", "reference"))
    assert failures(report) == {("float64", "differences", f"gradient {name}")}


def test_a_kink_is_noted_and_is_no_failure(run, monkeypatch):
    monkeypatch.setattr(checks, "_move", lambda *_: None)
    report = run(
        "model M over nodes\ninput u : real\nparam a : real = 0\npenalty relu(a * u)", nodes(u=[1.0])
    )
    assert report.ok
    assert "not differentiable along 1 of 1" in str(report)


NEW_KINDS = """
model NewKinds over sequences
input  u : real
output y : real[2]
output g : real
output c : categorical(3)
param p    : probability[2] = [0.999, 0.3]
param cuts : ordered[2] = [0.01, 0.02]
param Q    : generator[3, 3] = [[0, 1, 0], [0.5, 0, 2], [0, 0, 0]]
param a    : positive
param m    : real = 0.01
distribution Gumbel(y | loc) = loc - y - exp(loc - y)
y ~ ZeroInflated(p, Gamma(gamma_rates(a, 2), exp(cuts)))
g ~ Gumbel(m * u)
c ~ Categorical(expm(Q * (1 + abs(u)))[0])
Q ~ Gamma(2, 1)
m ~ Exponential(1)
"""


@pytest.mark.parametrize("name", [None, "p", "cuts", "Q", "a", "m"])
def test_the_open_language_with_absent_entries(run, name):
    data = random_structures(parse(NEW_KINDS).signature, 3, 0, 4, absent_entries=0.3, zeros=0.3)
    method = name and "gradient"
    report = run(NEW_KINDS, data, method=method, fault=scaled(name, 1.001), where=("compiled", "reference"))
    assert failures(report) == ({("float64", "differences", f"gradient {name}")} if name else set())
    assert not any(check.note for check in report.checks)


STOPPED = """
model Stopped over sequences
state  h : real
state  X : categorical(2)
output y : real
param a, b, c : real
param mean    : real[X]
param move    : simplex[X?, X]
frontier h = learned
h = tanh(a * q^-1 h + 1)
X ~ Categorical(move[q^-1 X])
y ~ Normal(mean[X] * stop_gradient(h + mean[X]) + h + b, 1)
c ~ Normal(stop_gradient(c) / 2, 1)
"""


@pytest.mark.parametrize("name", [None, "a", "mean"])
def test_differences_hold_what_is_stopped(run, name):
    method = name and "gradient"
    report = run(STOPPED, method=method, fault=scaled(name, 1.001), where=("compiled", "reference"))
    assert failures(report) == ({("float64", "differences", f"gradient {name}")} if name else set())
    held = {check.quantity.split()[1] for check in report.checks if "`stop_gradient` held" in check.note}
    assert held == {"a", "c", "mean", "h.frontier"}


NEAREST = """
model Nearest over nodes
input u : real
state winner : count
param w : real[2]
winner = argmin(abs([0.1, 0.3] - u))
penalty w[winner] ** 2
"""


def test_a_tie_that_rounding_decides_is_no_failure(run, monkeypatch):
    def rounding_otherwise(model, sample, reference):
        results = honest(model, sample, reference)
        tied = np.array([record["nodes"]["u"] == [0.2] for record in sample.to_records()])
        return results | {"state winner": results["state winner"] ^ (tied & (model is not reference))}

    honest = checks._results
    monkeypatch.setattr(checks, "_results", rounding_otherwise)
    report = run(NEAREST, nodes(u=[0.0, 0.2, 0.4]))
    assert report.ok
    assert "without the 1 of 3 structures in which an `argmin` or an `argmax` ties" in str(report)
    assert not run(NEAREST, nodes(u=[0.0, 0.2, 0.4]), method="gradient", fault=scaled("w", 1.01)).ok
    with pytest.raises(recnet.DataError, match="cannot be verified on this data: state winner differs"):
        run(NEAREST, nodes(u=[0.2]))


def test_the_jump_of_an_argmax_is_noted_and_is_no_failure(run, monkeypatch):
    monkeypatch.setattr(checks, "_move", lambda *_: None)
    report = run("model M over nodes\nparam a : real[2] = 0\npenalty (a + [0, 1])[argmax(a)]", nodes(u=[1.0]))
    assert report.ok
    assert "not differentiable along 2 of 2" in str(report)


def test_a_model_that_is_defined_only_near_its_start(run):
    text = "model M over nodes\noutput y : real[9]\nparam s : real[9] = 0.02\ny ~ Normal(0, s)"
    assert run(text, nodes(y=[[0.01] * 9])).ok


def test_impossible_structures_are_left_out_of_gradients(run):
    text = """model M over nodes
output c : categorical(3)
param p : simplex[3] = [0.5, 0, 0.5]
c ~ Categorical(p)"""
    report = run(text, nodes(c=[0, 1, 2, 2]))
    assert report.ok
    assert "leave out the 1 with probability zero" in str(report)


def test_a_model_that_gives_nan_does_not_pass(run):
    report = run("model M over nodes\ninput u : real\nparam a : real\npenalty a * log(u)", nodes(u=[-1.0]))
    assert not report.ok
    assert "the model itself gives NaN" in str(report)


@pytest.mark.parametrize(
    ("lengths", "words"), [([2] * 100, "5 of 100 structures (10 nodes)"), ([50], "top 10 of the 50 nodes")]
)
def test_the_sample_is_bounded(run, monkeypatch, lengths, words):
    monkeypatch.setattr(checks, "MOST_NODES", 10)
    sizes, honest = [], ReferenceBackend.objective
    monkeypatch.setattr(
        ReferenceBackend,
        "objective",
        lambda self, params, data: sizes.append(data.structures.offsets[-1]) or honest(self, params, data),
    )
    text = """model M over sequences
input u : real
state h : real
param a : real
h = a * q^-1 h + u
penalty h"""
    report = run(text, recnet.Structures.from_records([{"nodes": {"u": [0.5] * n}} for n in lengths]))
    assert report.ok
    assert words in str(report)
    assert set(sizes) == {10}


def test_an_automaton_has_only_values_to_compare(run):
    report = run((MODELS / "boolean.rn").read_text(encoding="utf-8"))
    assert report.ok
    assert {"state S", "output label"} <= {check.quantity for check in report.checks}


def test_compiled_code_passes():
    data = random_structures(parse(KINDS).signature, 6, seed=1)
    assert failures(checks.verify(KINDS, data)) == set()


HIDDEN = """
model Hidden over trees(outdegree = 2)
state  X : categorical(3)
output y : real
param move : simplex[X?, X]
param mean : real[X]
X ~ Categorical(move[q2^-1 X])
y ~ Normal(mean[X], 1)
"""


def test_hidden_variables_are_enumerated_on_pieces_that_have_leaves(run, monkeypatch):
    monkeypatch.setattr(checks, "MOST_PIECES", 2)
    children = [[2 * node + 1, 2 * node + 2] if node < 63 else [] for node in range(127)]
    record = {"children": children, "nodes": {"y": [None] * 63 + [0.5] * 64}}
    data = recnet.Structures.from_records([record])
    report = run(HIDDEN, data, method="gradient", fault=scaled("mean", 1.001))
    assert "0 whole and 2 pieces of up to 10 nodes, by enumeration" in str(report)
    assert {quantity for *_, quantity in failures(report)} == {"gradient mean"}


MIXED = """
model Mixed over sequences
state  R : categorical(2) per structure
state  x : real
output y : real
param slope : real[R] = [0.9, -0.5]
R ~ Categorical([0.5, 0.5])
x ~ Normal(slope[R] * q^-1 x + 1, 1)
y ~ Normal(x, 2)
"""


@pytest.mark.parametrize(
    ("text", "query", "fault", "quantity"),
    [
        (HIDDEN, "posteriors", scaled("X", 1 + 1e-7), "posterior X"),
        (HIDDEN, "filter", scaled("X", 1 + 1e-7), "filtered X"),
        (HIDDEN, "decode", lambda codes: {"X": (codes["X"] + 1) % 3}, "decoded assignment"),
        (MIXED, "posteriors", scaled("x.variance", 1 + 1e-7), "posterior x.variance"),
        (MIXED, "decode", scaled("x", 1 + 1e-7), "decoded mean x"),
        (MIXED, "decode", lambda found: found | {"R": 1 - found["R"]}, "decoded assignment|decoded mean x"),
    ],
    ids=lambda value: value if isinstance(value, str) and "model" not in value else "",
)
def test_a_wrong_inference_fails(text, query, fault, quantity, monkeypatch):
    def compile_source(text, *, backend, **options):
        model = recnet.compile_source(text, backend="reference", **options)
        if backend == "compiled" and options["dtype"] == "float64":
            honest = getattr(model._state.engine.backend, query)
            setattr(model._state.engine.backend, query, lambda *args: fault(honest(*args)))
        return model

    monkeypatch.setattr(checks, "compile_source", compile_source)
    report = checks.verify(text, random_structures(parse(text).signature, 2, seed=0, max_nodes=3))
    assert failures(report) == {("float64", "interpreter", each) for each in quantity.split("|")}


@pytest.mark.parametrize(
    ("method", "quantity"), [("residuals", "residuals y"), ("predict_quantiles", "quantiles y")]
)
def test_a_wrong_forecast_fails(run, method, quantity):
    report = run(KINDS, method=method, fault=scaled("y", 1 + 1e-7), dtypes=["float64"])
    assert failures(report) == {("float64", "interpreter", quantity)}


def test_a_vague_variance_hides_no_error_in_another():
    expected = {"filtered x.variance": np.array([1e24, 2.0])}
    (check,) = checks._compare("float64", {"filtered x.variance": np.array([1e24, 2.2])}, expected)
    assert check.error == pytest.approx(0.1)


def shuffled(drawn):
    """The draws at the first of two nodes change places, which leaves every marginal as it was."""
    for rows in drawn.values():
        rows[::2] = np.random.default_rng(0).permutation(rows[::2])
    return drawn


@pytest.mark.parametrize(
    ("type", "law"),
    [
        ("categorical(2)", "Bernoulli(if leaf then 0.5 else 0.05 + 0.9 * q^-1 x)"),
        ("real", "Normal(q^-1 x, 1)"),
    ],
)
def test_draws_that_lack_their_dependence_fail(type, law, monkeypatch):
    model = recnet.compile_source(f"model M over sequences\nstate x : {type}\nx ~ {law}", backend="reference")
    pair = recnet.Structures.from_records([{"children": [[], [0]], "nodes": {}}])
    monkeypatch.setattr(draws, "DRAWS", 400)
    assert draws.draw_errors(model, pair, model, 0)["x"] < 0.2
    honest = model._state.engine.backend.draw
    model._state.engine.backend.draw = lambda *args: shuffled(honest(*args))
    assert draws.draw_errors(model, pair, model, 0)["x"] > 0.3


def test_parameters_per_node_get_one_piece_of_every_structure(run, monkeypatch):
    monkeypatch.setattr(checks, "MOST_PIECES", 2)
    monkeypatch.setattr(exact, "MOST_ENUMERATED", 27)
    text = HIDDEN.replace("mean[X], 1", "mean[X], sd") + "param sd : positive per node from spread"
    data = random_structures(parse(text).signature, 3, seed=0, max_nodes=9)
    report = run(text, data, method="gradient", fault=scaled("sd", 1.001))
    assert "the same piece of 3 nodes from 2 of them, by enumeration" in str(report)
    assert {quantity for *_, quantity in failures(report)} == {"gradient sd"}


def test_a_fault_in_the_data_is_not_blamed_on_the_cut(run):
    text = HIDDEN.replace("Normal(mean[X], 1)", "Normal(mean[X], sd)") + "input sd : real"
    records = [{"nodes": {"y": [0.5] * n, "sd": [sd] * n}} for n, sd in [(2, 1.0), (30, -1.0)]]
    with pytest.raises(recnet.DataError, match="must be positive"):
        run(text, recnet.Structures.from_records(records))


MESSAGES = """
model Messages over graphs
input  words : categorical(*) many
state  m : real per link for 2 rounds
state  h : real
output y : real per structure
param E : real[words]
param a : real
start m[k] = E[q[k] words]
h = sum(k in neighbors: m[k])
m[k] = tanh(a * (q[k] h - q[k] m[k]))
y ~ Normal(sum(v in nodes: h[v]), 1)
"""


@pytest.mark.full
def test_without_data_it_draws_its_own(monkeypatch):
    def compile_source(text, *, backend, **options):
        return recnet.compile_source(text, backend="reference", **options)

    monkeypatch.setattr(checks, "compile_source", compile_source)
    monkeypatch.setattr(checks, "DRAWN_STRUCTURES", 3)
    report = checks.verify(MESSAGES)
    assert report.ok
    assert "on 3 random structures (13 nodes)" in str(report)


def test_drawn_graphs_have_every_awkward_feature():
    data, found = checks._drawn(parse(MESSAGES), 0)[0], set()
    for index, record in enumerate(data.to_records()):
        rows = record.get("children", [])
        links = [(parent, child) for parent, row in enumerate(rows) for child in row if child is not None]
        features = {
            "cycle": any((child, parent) in links for parent, child in links if parent != child),
            "loop": any(parent == child for parent, child in links),
            "repeated link": len(set(links)) < len(links),
            "isolated node": len(rows) > 1 and not data[index].degrees.all(),
            "empty position": any(None in row for row in rows),
            "empty graph": not data[index].offsets[-1],
        }
        found |= {name for name, present in features.items() if present}
    assert found == set(features)


def test_a_wrong_message_fails(run):
    report = run(MESSAGES, method="states", fault=scaled("m", 1 + 1e-7), dtypes=["float64"])
    assert failures(report) == {("float64", "interpreter", "state m")}


def test_a_large_graph_gives_a_connected_piece():
    ring = [(node, (node + 1) % 1000) for node in range(1000)]
    data = recnet.Structures.from_edges(ring, nodes={"words": [["a"]] * 1000})
    piece, described = checks._sample(parse(MESSAGES), data, np.random.default_rng(0))
    assert described.startswith("300 of the 1,000 nodes of structure 0, around node")
    assert np.bincount(piece.degrees).tolist() == [0, 2, 298]
