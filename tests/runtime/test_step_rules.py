"""AdamW, rates, bases and gains: the three trainers against each other, and against PyTorch."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import recnet
from recnet.backend import Basis, Diverged, StepRule
from recnet.distributed.parts import divide
from recnet.engine.datasets import InMemoryData
from tests.compiler.agreement import assert_close
from tests.runtime.models import case

OPTIMIZERS = ("sgd", "adagrad", "adam", "adamw")


def trainer_of(model, source, rule):
    state = model._state
    params = {name: value.copy() for name, value in state.arrays.items()}
    return source.problem(state.engine, state.binder, "exact", "fit").trainer(params, rule), params


def trained(model, source, rule, order, rates=None):
    """The moves, moments and objective of steps taken in two calls."""
    trainer, params = trainer_of(model, source, pickle.loads(pickle.dumps(rule)))
    first, rest = (None, None) if rates is None else (rates[:1], rates[1:])
    total = trainer.run(order[rule.batch_size :], trainer.run(order[: rule.batch_size], 0.0, first), rest)
    found = {name: value - model.params[name] for name, value in params.items()} | {"total": np.array(total)}
    return found | {f"{kind} {name}": x for kind, own in trainer.moments.items() for name, x in own.items()}


def random_basis(model, names, seed=0):
    rng, size = np.random.default_rng(seed), sum(model.params[name].size for name in names)
    rows, columns = np.hstack([np.tile(np.arange(size), (2, 1)), rng.integers(size, size=(2, 3 * size))])
    return Basis(names, rows, columns, rng.uniform(-1, 1, len(rows)))


@pytest.fixture(scope="module")
def priors():
    return case("priors", count=14)


@pytest.fixture(scope="module")
def alphabets():
    return case("alphabets", count=8)


def assert_trainers_agree(models, rule, tolerance=1e-8):
    compiled, reference, data = models
    order = np.random.default_rng(0).permutation(len(data))
    rates = np.linspace(1.5, 0.2, -(-len(data) // rule.batch_size))
    expected = trained(reference, InMemoryData(data), rule, order, rates)
    for source in InMemoryData(data), divide([data[:5], data[5:]], None, None):
        assert_close(trained(compiled, source, rule, order, rates), expected, tolerance)
    return expected


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("clip", [None, 0.5])
def test_every_kind_of_parameter(priors, optimizer, clip):
    basis, gains = random_basis(priors[0], ("m", "centre", "W")), {"W": 0.5, "E": 3, "T": 2, "S": 0.1}
    rule = StepRule(optimizer, 0.01, 4, 0.2, clip, frozen=frozenset({"rates"}), basis=basis, gains=gains)
    rows = priors[0].params["S"].shape[:-1]
    rule = replace(rule, scales={"S": np.random.default_rng(0).uniform(0.2, 5, rows)})
    assert not assert_trainers_agree(priors, rule)["rates"].any()


@pytest.mark.parametrize("optimizer", ["adam", "adamw"])
@pytest.mark.parametrize("names", [(), ("E", "bias")], ids=str)
def test_sparse_parameters_in_and_outside_the_basis(alphabets, optimizer, names):
    assert alphabets[0].network.parameters["E"].sparse
    basis = random_basis(alphabets[0], names) if names else None
    moves = assert_trainers_agree(alphabets, StepRule(optimizer, 0.01, 3, 0.2, basis=basis))
    assert moves["E"][-1].any() == bool(names)  # The row of unseen words.


@pytest.mark.full
def test_single_precision():
    models = case("priors", count=14, dtype="float32")
    basis = random_basis(models[0], ("m", "centre", "W"))
    assert_trainers_agree(models, StepRule("adamw", 0.01, 4, 0.2, 5, basis=basis, gains={"T": 2}), 2e-3)


@pytest.fixture(scope="module")
def line():
    text = "model Line over nodes\ninput u : real[2]\noutput y : real\nparam w : real[2]\nparam b : real\n"
    return recnet.compile_source(text + "y ~ Normal(sum(w * u) + b, 1)", dtype="float32")


def points(model, u, y, w, b):
    records = ({"children": [[]], "nodes": {"u": [x], "y": [t]}} for x, t in zip(u.tolist(), y, strict=True))
    data = recnet.Structures.from_records(records)
    model.prepare(data)
    model.params["w"], model.params["b"] = w, b
    return InMemoryData(data)


def sample():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(20, 2))
    return u, u @ [1, -2] + rng.normal(size=20)


def test_adamw_with_a_schedule_is_that_of_pytorch(line):
    torch = pytest.importorskip("torch")
    (u, y), rates = sample(), np.array([1, 0.5, 2, 0.1])
    trainer, params = trainer_of(line, points(line, u, y, [1, 2], 3), StepRule("adamw", 0.1, 5, 0.3))
    trainer.run(np.arange(20), rates=rates)
    theta = torch.tensor([1.0, 2, 3], dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.AdamW([theta], weight_decay=0.3)
    for rate, x, t in zip(rates, torch.tensor(u).split(5), torch.tensor(y).split(5), strict=True):
        optimizer.param_groups[0]["lr"] = 0.1 * rate
        optimizer.zero_grad()
        ((x @ theta[:2] + theta[2] - t) ** 2 / 2).mean().backward()
        optimizer.step()
    assert_allclose([*params["w"], params["b"]], theta.detach(), rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-25, 1, 1e15])
def test_a_basis_and_gains_undo_the_units_in_single_precision(line, unit):
    (u, y), order = sample(), np.arange(20)
    trainer, plain = trainer_of(line, points(line, u, y, [0, 0], 0), StepRule("adam", 0.1, 5))
    trainer.run(order)
    mean, sd = np.array([3e2, -5e-3]), np.array([1e2, 1e-3])
    values = unit * np.array([*1 / sd, 1, *-mean / sd])
    basis = Basis(("w", "b"), np.array([0, 1, 2, 2, 2]), np.array([0, 1, 2, 0, 1]), values)
    rule = StepRule("adam", 0.1, 5, basis=basis, gains=dict.fromkeys("wb", unit**-2))
    trainer, params = trainer_of(line, points(line, u * sd + mean, y * unit, [0, 0], 0), rule)
    trainer.run(order)
    assert_allclose(params["w"] * sd / unit, plain["w"], rtol=1e-3)
    assert_allclose((params["b"] + params["w"] @ mean) / unit, plain["b"], rtol=1e-3)


def test_a_step_that_its_gain_makes_infinite_is_not_taken(line):
    source = points(line, *sample(), [1, 2], 3)
    for basis in None, random_basis(line, ("b",)):
        trainer, params = trainer_of(line, source, StepRule("adamw", 1, 5, 1, basis=basis, gains={"b": 1e60}))
        with pytest.raises(Diverged):
            trainer.run(np.arange(5))
        assert (params["w"].tolist(), params["b"], trainer.steps) == ([1, 2], 3, 0)


@pytest.mark.parametrize(
    ("options", "rates", "message"),
    [
        ({"gains": {"W": 0}}, None, "gain of `W`"),
        ({"basis": Basis(("spread",), *np.zeros((3, 1), int))}, None, "has `spread`"),
        ({"basis": Basis(("held",), *np.zeros((3, 1), int))}, None, "has `held`"),
        ({"basis": Basis(("m",), *np.full((3, 1), 2))}, None, "outside its 2 rows"),
        ({"scales": {"W": np.ones(2)}}, None, "`W` must be a free covariance"),
        ({}, np.ones(2), "3 batches need as many rates"),
    ],
)
def test_a_rule_that_does_not_suit_is_refused(priors, options, rates, message):
    compiled, _, data = priors
    with pytest.raises(ValueError, match=message):
        trainer_of(compiled, InMemoryData(data), StepRule("sgd", 1, 2, **options))[0].run(
            np.arange(5), rates=rates
        )
