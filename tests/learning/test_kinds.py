"""The kinds `probability`, `ordered` and `generator`: their checks, and the steps that keep them."""

import copy

import numpy as np
import pytest

import recnet
from recnet.backend import StepRule
from recnet.learning.kinds import free_gradient, moved
from recnet.model.estimation import free_entries

TEXT = """
model Kinds over sequences
input  x : real[3]
state  h : real[3]
output y : real[3]
param p : probability[3]
param c : ordered[2, 3]
param Q : generator[2, 3, 3]
h = p * (Q[0] @ x) + tanh(Q[1] @ (c[0] * x)) + c[1]
y ~ Normal(h, 1)
"""
PATTERN = np.array([[7, 2, 0], [1, 7, 3], [0, 0, 7]])


def kinds(**options):
    model = recnet.compile_source(TEXT, threads=1, **({"dtype": "float64", "backend": "reference"} | options))
    model.params.update({"p": [0, 0.3, 1], "Q": [PATTERN / 4, PATTERN.T / 8]})
    return model


def data_in(unit=1.0):
    rng = np.random.default_rng(0)
    rows = ({"x": rng.normal(size=(4, 3)), "y": unit * rng.normal(size=(4, 3))} for _ in range(6))
    return recnet.Structures.from_sequences(list(rows))


def assert_kept(model):
    p, c, rates = (model.params[name] for name in "pcQ")
    assert (p[0], p[2]) == (0, 1)
    assert 0 < p[1] < 1
    assert (np.diff(c) > 0).all()
    assert ((rates > 0) == ((np.array([PATTERN, PATTERN.T]) > 0) & ~np.eye(3, dtype=bool))).all()
    np.testing.assert_allclose(rates.sum(-1), 0, atol=1e-6 * np.abs(rates).max())


def test_default_starts_are_of_their_kinds():
    params = recnet.compile_source(TEXT, backend="reference").params
    assert (np.abs(params["p"] - 0.5) <= 0.1).all()
    assert (np.diff(params["c"]) > 0.5).all()
    assert ((params["Q"] > 0) == ~np.eye(3, dtype=bool)).all()
    np.testing.assert_allclose(params["Q"].sum(-1), 0, atol=1e-6)


def test_a_given_diagonal_is_ignored():
    model = kinds()
    model.params["Q"] = [np.where(np.eye(3), np.nan, PATTERN)] * 2
    assert model.params["Q"][1].tolist() == [[-2, 2, 0], [1, -4, 3], [0, 0, 0]]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("p", [0.5, 1.5, 0], r"between 0 and 1, but p\[1\] is 1.5"),
        ("c", [[0, 1, 2], [0, 2, 2]], r"increase along its last axis, but c\[1, 2\] is only 2"),
        ("Q", [PATTERN, -PATTERN], r"rates from 0 off its diagonal, but Q\[1, 0, 1\] is -2"),
    ],
)
def test_a_value_of_another_kind_is_refused(name, value, message):
    with pytest.raises(ValueError, match=message):
        kinds().params[name] = value


def test_free_gradients_are_the_slopes_of_steps():
    model, rng = kinds(), np.random.default_rng(1)
    for name, parameter in model.network.parameters.items():
        value = model.params[name]
        slope, move = rng.normal(size=(2, *value.shape))
        ahead, behind = (moved(parameter, value, length * move, value.dtype) for length in (1e-6, -1e-6))
        wanted = np.sum(slope * (ahead - behind)) / 2e-6
        assert np.sum(free_gradient(parameter, value, slope) * move) == pytest.approx(wanted, rel=1e-7)


def test_given_bounds_are_not_counted():
    model = kinds()
    counts = {name: free_entries(p, model.params[name]) for name, p in model.network.parameters.items()}
    assert counts == {"p": 1, "c": 6, "Q": 6}


@pytest.mark.parametrize("options", [{"optimizer": "sgd", "clip": 1.0}, {}, {"optimizer": "adagrad"}])
@pytest.mark.parametrize("unit", [1.0, 1e3])
def test_compiled_steps_are_the_reference_steps(options, unit):
    compiled, reference, data = kinds(backend="compiled"), kinds(), data_in(unit)
    for model in compiled, reference:
        model.fit(data, epochs=3, batch_size=2, **options)
        assert_kept(model)
    assert compiled.params["p"][1] != 0.3
    for name, value in reference.params.items():
        np.testing.assert_allclose(compiled.params[name], value, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("options", [{"method": "lbfgs"}, {"method": "em"}, {"restarts": 3, "epochs": 3}])
@pytest.mark.filterwarnings("ignore::recnet.FitWarning")
def test_every_method_keeps_the_constraints(options):
    model, data = kinds(backend="compiled"), data_in()
    model.prepare(data)
    before = copy.deepcopy(model)
    model.fit(data, **options)
    assert_kept(model)
    assert model.objective(data) > before.objective(data)


def test_units_must_be_alike_along_a_row():
    model = kinds()
    rule = StepRule("adam", 0.1, 1, units={"c": np.arange(1.0, 7).reshape(2, 3)})
    with pytest.raises(ValueError, match="one positive unit along each row"):
        rule.free(model.network.parameters.values(), model.params)


def test_the_torch_layer_keeps_the_constraints():
    torch = pytest.importorskip("torch")
    from recnet.interop.torch import RecnetModule

    model, data = kinds(), data_in()
    model.prepare(data)
    module = RecnetModule(model)
    for name, value in module.to_model().params.items():
        np.testing.assert_allclose(value, model.params[name], rtol=1e-12)
    optimizer = torch.optim.Adam(module.parameters(), 0.3, weight_decay=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        module(data)["h"].square().sum().backward()
        optimizer.step()
    assert_kept(module.to_model())
    assert module.to_model().params["p"][1] < 0.3
