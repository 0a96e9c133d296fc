"""A value outside a distribution's support is an error that names the structure, the node and the line."""

import functools

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet import Structures

TEXT = """model Supports over sequences
input  u : real
output size, share, wait, either, dry : real
output sizes, whole : real[2]
output hits : count
distribution Joint(y | scale) = -sum(y * y) / scale
size ~ Gamma(2, 1)
share ~ Beta(2, 1)
wait ~ Exponential(1)
sizes ~ LogNormal(0, 1)
either ~ if u > 0 then Weibull(2, 1) else Normal(0, 1)
dry ~ ZeroInflated(0.5, Beta(2, 1))
hits ~ Binomial(u, 0.5)
whole ~ Joint(2)
"""


@functools.cache
def model(backend="compiled", dtype="float64"):
    return recnet.compile_source(TEXT, backend=backend, dtype=dtype, threads=1)


def second(output, value, u=3):
    """Two sequences. The second has `value` at its node 2, and nothing else is observed."""
    return Structures.from_sequences([{"u": [3, 3]}, {"u": [3, 3, u], output: [None, None, value]}])


@pytest.mark.parametrize(
    ("output", "value", "message"),
    [
        ("size", -1, "-1 is not above 0, as its distribution on line 7 needs$"),
        ("size", 0, "0 is not above 0.*line 7.*help: `ZeroInflated"),
        ("share", 1, "1 is not strictly between 0 and 1.*line 8"),
        ("wait", -0.5, "-0.5 is not 0 or more.*line 9"),
        ("sizes", [None, -2], "-2 is not above 0.*line 10"),
        ("either", -1, "`either` is not above 0, as `Weibull` needs.*line 11"),
        ("dry", 1.5, "`dry` is not strictly between 0 and 1, as `Beta` needs.*line 12"),
        ("hits", 4, "`hits` is more than the `trials`.*line 13"),
        ("whole", [1, None], "an entry of `whole` is absent, but `Joint` gives one number.*line 14"),
    ],
)
def test_an_error_names_the_place(output, value, message):
    with pytest.raises(recnet.DataError, match=f"(?s){message}") as caught:
        model().log_likelihood(second(output, value))
    assert (caught.value.structure, caught.value.node) == (1, 2)


def test_trials_must_be_whole():
    with pytest.raises(recnet.DataError, match=r"`trials` is not a whole number.*line 13"):
        model().log_likelihood(second("hits", 1, u=2.5))


def test_only_the_branch_taken_limits_a_value():
    assert model().log_likelihood(second("either", -1, u=-1))[1] == pytest.approx(stats.norm.logpdf(-1))
    assert model().log_likelihood(second("dry", 0))[1] == pytest.approx(np.log(0.5))


@pytest.mark.parametrize(("output", "value", "edge"), [("size", 1e-40, 0), ("share", 1 - 1e-9, 1)])
def test_a_value_that_float32_would_round_to_the_edge(output, value, edge):
    with pytest.raises(recnet.DataError, match=f'too near to {edge} for float32; use dtype="float64"'):
        model("reference", "float32").log_likelihood(second(output, value))
    assert np.isfinite(model().log_likelihood(second(output, value))).all()


def test_a_model_of_only_a_declared_output_cannot_predict_but_can_be_validated():
    text = """model Loss over nodes
output y : real
param m : real
distribution Huber(y | m) = -(if abs(y - m) < 1 then (y - m) ** 2 / 2 else abs(y - m) - 0.5)
y ~ Huber(m)"""
    fitted = recnet.compile_source(text, backend="reference")
    data = Structures.from_arrays(np.arange(5), nodes={"y": np.array([1.8, 2.0, 2.2, 50])})
    with pytest.raises(recnet.RecnetError, match=r"`y` \(line 5\) uses the distribution `Huber`.*no mean"):
        fitted.predict(data)
    fitted.fit(data, validation=data)
    assert fitted.params["m"] == pytest.approx(7 / 3, abs=1e-3)
    assert list(fitted.score(data)) == ["log_likelihood"]
