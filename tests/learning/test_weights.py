"""Weights below `fit`. The judge of a whole weight is the problem without weights, on so many copies."""

import gc
import weakref
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

import recnet
from recnet import Structures
from recnet.backend import StepRule
from recnet.distributed.parts import divide
from recnet.engine.datasets import InMemoryData
from recnet.engine.weighting import Weighting
from tests.compiler.agreement import CASES as NETWORKS
from tests.compiler.agreement import assert_close
from tests.fitting.test_steps_under_underflow import change, series, slope
from tests.hidden.corpus import CASES as HIDDEN
from tests.hidden.corpus import possible, set_up
from tests.support import randomise

BY_WEIGHT = Weighting("weight")
QUICK = ("priors", "bottom_up", "switch_parents")
SORTING = """
model Sorting over sequences
input  u    : real
output kind : categorical(*)
output flag : categorical(2) at supersource
output y    : real
param w : real[kind]
param p : real = 0.3
param m : real
kind ~ Categorical(logits = w * u)
flag ~ Bernoulli(p)
y ~ Normal(m, 1)
"""


def weighted(data, weights):
    return data.with_attributes(graph={"weight": weights})


def whole(data):
    return InMemoryData(data)


def in_parts(data):
    return divide([data[:1], data[1:4], data[:0], data[4:]], None, None)


def problem_of(model, source, weighting=None, inference="exact"):
    return source.problem(model._state.engine, model._state.binder, inference, "score", weighting)


def answers(model, problem):
    """All that a learner asks of a problem."""
    params = {name: value.copy() for name, value in model._state.arrays.items()}
    found = {"weights": np.array([problem.weight, problem.node_weight])}
    found["objective"] = np.array(problem.renewed().objective(params))
    statistics = problem.renewed().statistics(params)
    found["totals"] = np.array([statistics.objective, statistics.log_likelihood.sum()])
    closed = [p.name for p in model.network.parameters.values() if p.step and p.step.role != "table"]
    groups = {
        "gradient": problem.renewed().gradient(params, objective=False),
        "whole gradient": statistics.gradient,
        "exposure": {name: statistics.exposure[name] for name in closed if name in statistics.exposure},
    }
    if "dropout" not in model.network.text:  # Each copy has masks of its own.
        trainer = problem.trainer(params, StepRule("sgd", 1e-3, problem.structures, weight_decay=0.1))
        found["steps"] = np.array(trainer.run(np.tile(np.arange(problem.structures), 2)))
        groups["move"] = {name: value - model.params[name] for name, value in params.items()}
    return found | {f"{group} {name}": x for group, arrays in groups.items() for name, x in arrays.items()}


def twins(path, dtype="float64", threads=None):
    _, data = set_up(path, 8, seed=1, max_nodes=5)
    compiled = recnet.compile(path, dtype=dtype, threads=threads)
    reference = recnet.compile(path, dtype="float64", backend="reference")
    for model in reference, compiled:
        model.prepare(data)
    compiled.params.update(randomise(reference, 1).params)
    return compiled, reference, possible(compiled, data)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.full] * (path.stem not in QUICK))
        for path in [*sorted(NETWORKS.glob("*.rn")), *HIDDEN]
    ],
)
def test_a_whole_weight_is_so_many_copies(path):
    compiled, reference, data = twins(path)
    counts = np.resize([0, 3, 2, 1, 0, 4], len(data))
    data, copies = weighted(data, counts), data[np.repeat(np.arange(len(data)), counts)]
    expected = answers(compiled, problem_of(compiled, InMemoryData(copies)))
    for model, source in (compiled, whole), (compiled, in_parts), (reference, whole):
        assert_close(answers(model, problem_of(model, source(data), BY_WEIGHT)), expected, 1e-8)
    for model in (compiled, reference) if compiled._state.engine.hidden else ():
        found = problem_of(model, InMemoryData(data), BY_WEIGHT, "mean-field")
        # Under mean field, a zero in a table can make any structure impossible.
        if path.stem in QUICK or np.isfinite(found.renewed().objective(model._state.arrays)):
            expected = answers(model, problem_of(model, InMemoryData(copies), None, "mean-field"))
            assert_close(answers(model, found), expected, 1e-4)


@pytest.mark.full
@pytest.mark.parametrize(
    "path", [NETWORKS / "distributions.rn", HIDDEN[0].with_stem("bottom_up")], ids=lambda path: path.stem
)
def test_single_precision_in_several_threads(path, monkeypatch):
    monkeypatch.setattr("recnet.runtime.tuning._THREAD_OPERATIONS", 1)
    compiled, reference, data = twins(path, dtype="float32", threads=3)
    data = InMemoryData(weighted(data, np.geomspace(1e-3, 1e6, len(data))))
    assert_close(
        *(answers(model, problem_of(model, data, BY_WEIGHT)) for model in (compiled, reference)), 5e-3
    )


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_batches_with_fractional_weights_in_every_trainer(unit):
    compiled, reference, data = twins(NETWORKS / "priors.rn")
    data = weighted(data, unit * np.random.default_rng(0).uniform(0.1, 2, len(data)))
    moves = []
    for model, source in (reference, whole), (compiled, whole), (compiled, in_parts):
        params = {name: value.copy() for name, value in model._state.arrays.items()}
        trainer = problem_of(model, source(data), BY_WEIGHT).trainer(params, StepRule("sgd", 0.1, 3, clip=5))
        total = np.array(trainer.run(np.arange(len(data))[::-1]))
        moves.append({name: value - model.params[name] for name, value in params.items()} | {"total": total})
        assert_close(moves[-1], moves[0], 1e-8)


@pytest.mark.parametrize("weight", [1e-20, 2.5])
def test_underflow_is_noticed_under_any_weight(weight):
    model, ys = change("float64"), [series(20), series(0)]
    data = weighted(Structures.from_sequences(ys, "y"), [weight, 2 * weight])
    problem, expected = problem_of(model, InMemoryData(data), BY_WEIGHT), slope(ys[0]) + 2 * slope(ys[1])
    params = {name: value.copy() for name, value in model._state.arrays.items()}
    assert_allclose(problem.gradient(params, objective=True)["mean"] / weight, expected)
    problem.trainer(params, StepRule("sgd", 1e-4, 2)).run(np.arange(2))
    assert_allclose(params["mean"] - [0, 10], 1e-4 * expected / 3)


KINDS = [["a", "b"], ["a", None, "a"], ["c"], ["a", ["b", "c"]], ["b", "a"], ["a"]]
FLAGS = [True, False, False, False, None, False]


@cache
def sorting(backend="compiled"):
    model = recnet.compile_source(SORTING, dtype="float64", backend=backend)
    model.prepare(sorted_data(), alphabets={"kind": ["a", "b", "c", "d"]})
    model.params.update({"w": [0.5, -1, 0.2, 0, -2], "m": 1})
    return model


def sorted_data(kinds=KINDS, **graph):
    nodes = [{"kind": own, "u": [1.0] * len(own), "y": [0.0] * len(own)} for own in kinds]
    return Structures.from_sequences(nodes, graph={"flag": FLAGS, "weight": [2, 1, 1, 3, 0.5, 0]} | graph)


@pytest.mark.parametrize("source", [whole, in_parts])
@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_weights_of_classes_and_structures_multiply(backend, source):
    model = sorting(backend)
    classes = {"kind": {"b": 4, np.str_("c"): 0}, "flag": {True: 5}}
    problem = problem_of(model, source(sorted_data()), Weighting("weight", classes))
    found, w = problem.statistics(model._state.arrays), model.params["w"]
    logs, chances = log_softmax(w), softmax(w)
    # "One of b and c" has the mean of their weights.
    counts, either, nodes = np.array([2 + 2 + 3 + 0.5, 4 * 2.5, 0, 0, 0]), 3 * 2, 4 + 3 + 1 + 6 + 1
    expected = counts @ logs + either * np.log(chances[1:3].sum()) + 10 * np.log(0.3) + 5 * np.log(0.7)
    assert_allclose(found.objective, expected - nodes * (1 + np.log(2 * np.pi)) / 2)
    counts[1:3] += either * softmax(w[1:3])
    assert_allclose(found.gradient["w"], counts - counts.sum() * chances)
    assert_allclose([found.exposure["p"], found.exposure["m"], problem.weight], [15, nodes, 7.5])


@pytest.mark.parametrize("source", [whole, in_parts])
@pytest.mark.parametrize("attribute", [None, "weight"])
def test_balanced_is_that_of_scikit_learn(source, attribute):
    utils = pytest.importorskip("sklearn.utils")
    model, counts = sorting(), [2, 1, 1, 3, 1, 0] if attribute else [1] * 6
    kinds = [[kind for kind in own if isinstance(kind, str)] for own in KINDS]
    classes = {}
    for name, rows in {"kind": kinds, "flag": [[f] * (f is not None) for f in FLAGS]}.items():
        y = np.array([value for own, count in zip(rows, counts, strict=True) for value in own * count])
        weights = utils.compute_class_weight("balanced", classes=np.unique(y), y=y)
        classes[name] = dict(zip(np.unique(y), weights, strict=True))
    data = source(sorted_data(kinds, weight=counts))
    found, expected = (problem_of(model, data, Weighting(attribute, own)) for own in ("balanced", classes))
    assert_close(answers(model, found), answers(model, expected), 1e-12)


@pytest.mark.parametrize("source", [whole, in_parts])
def test_what_weighs_nothing_may_be_impossible(source):
    model, params = sorting(), dict(sorting()._state.arrays) | {"p": np.array(0.0)}
    data = sorted_data(weight=[0, 1, 2, 1, 1, 1])
    for weighting in BY_WEIGHT, Weighting(None, {"flag": {1: 0}}):
        problem = problem_of(model, source(data), weighting)
        problem.require_possible(params)
        assert_allclose(problem.gradient(params, objective=True)["p"], -5 if weighting.attribute else -4)
    with pytest.raises(recnet.DataError, match="structure 0: this structure is impossible"):
        problem_of(model, source(data), Weighting(None, "balanced")).require_possible(params)


@pytest.mark.parametrize("source", [whole, in_parts])
def test_rows_have_their_weights_and_scores_have_none(source):
    model, data = sorting(), sorted_data()
    problem = problem_of(model, source(data), Weighting("weight", "balanced"))
    outputs = source(data).values(model._state.engine, model._state.binder, BY_WEIGHT)
    for each in problem.each, outputs:
        rows = list(each(lambda _, values: (values["y"].weights, values["flag"].weights)))
        assert_array_equal(np.concatenate([y for y, _ in rows]), [2, 2, 1, 1, 1, 1, 3, 3, 0.5, 0.5])
        assert_array_equal(np.concatenate([flag for _, flag in rows]), [2, 1, 1, 3, 0.5])
    assert problem.score(model._state.arrays) == pytest.approx(model.score(data[:5]))
    plain = problem_of(model, source(data), Weighting(None, "balanced"))
    assert all(plain.each(lambda _, values: values["y"].weights is None))


@pytest.mark.parametrize("source", [whole, in_parts])
def test_the_fingerprint_tells_weights_apart(source):
    def fingerprint(weighting, first=2):
        return problem_of(sorting(), source(sorted_data(weight=[first, *[1] * 5])), weighting).fingerprint()

    classes = [Weighting(None, own) for own in ("balanced", {"kind": {"a": 2}}, {"kind": {"a": 3}})]
    assert len({*map(fingerprint, [None, BY_WEIGHT, *classes]), fingerprint(BY_WEIGHT, 3)}) == 6
    assert fingerprint(None) == fingerprint(Weighting()) == fingerprint(BY_WEIGHT, 1)


def test_a_part_that_is_read_from_a_file_is_let_go(tmp_path):
    files = [tmp_path / "first.jsonl", tmp_path / "second.jsonl"]
    for file, part in zip(files, [sorted_data()[3:], sorted_data()[:3]], strict=True):
        recnet.write(part, file)
    problem = problem_of(sorting(), divide(files, None, None), BY_WEIGHT)
    gc.disable()
    try:
        held = list(problem.each(lambda _, values: weakref.ref(values["y"].weights)))
        assert [weights() is None for weights in held] == [True, False]
    finally:
        gc.enable()


@pytest.mark.parametrize("source", [whole, in_parts])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (None, "the structures have no attribute `weight` .* its structures have `flag`"),
        ([0, 1, 1, None, 1, 1], "structure 3: the weight `weight` has no value"),
        ([0, 1, 1, -2, 1, 1], "structure 3: the weight `weight` must be 0 or more, not -2"),
        ([0, 1, 1, np.inf, 1, 1], "structure 3: .*inf"),
        ([0, 1, 1, "heavy", 1, 1], "structure 3: in the weight `weight`, 'heavy' is not a number"),
        ([[1, 2]] * 6, "structure 0: the weight `weight` must be one number"),
        ([0] * 6, "the weight `weight` is 0 in every structure"),
    ],
)
def test_bad_weights(source, weights, message):
    with pytest.raises(recnet.DataError, match=message):
        problem_of(sorting(), source(weighted(sorted_data(), weights)), Weighting("weight", "balanced"))


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("even", 'must be "balanced" or'),
        ({"a": 2}, 'must be "balanced" or'),
        ({"y": {0: 2}}, r"\(`kind`, `flag`\), not 'y'"),
        ({"kind": {"e": 2}}, r"'e', which is no value of `kind` \(`a`, `b`, `c`, `d`\)"),
        ({"flag": {"1": 2, True: 3}}, "one value of `flag` twice"),
        ({"kind": {"a": -1}}, r"`class_weights\['kind'\]\['a'\]` must be a finite number, 0 or more"),
        ({"kind": dict.fromkeys("abc", 0), "flag": {0: 0, 1: 0}}, "is 0 for every value"),
    ],
)
def test_bad_weights_of_classes(classes, message):
    data = sorted_data().with_attributes(nodes={"y": None})
    with pytest.raises(recnet.RecnetError, match=message):
        problem_of(sorting(), InMemoryData(data), Weighting(None, classes))


def test_a_hidden_model_takes_no_weights_of_classes():
    data = Structures.from_sequences([[0.0]], "y")
    with pytest.raises(recnet.RecnetError, match="without hidden variables, but this has `X`"):
        problem_of(change("float64"), InMemoryData(data), Weighting(None, "balanced"))
