import numpy as np
import pytest

import recnet
from tests.model.cases import MODELS, TAGGER, interpreted, points, same, snapshot, tagger, trees

KINDS = """\
model Kinds over nodes
input  u : categorical(2)
output y : real[2]
output c : categorical(3)
param m : real[2]
param s : positive
param p : simplex[u, c]
param S : covariance[2, 2]
y ~ MultivariateNormal(s * m, S)
c ~ Categorical(p[u])
"""


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("m", [1, 2, 3], r"shape \(2,\).*shape \(3,\)"),
        ("m", 1, "shape"),
        ("m", [1, np.nan], r"finite.*m\[1\] is nan"),
        ("m", [1e300, 0], "finite in float32"),
        ("m", ["a", "b"], "real numbers"),
        ("m", [1j, 0], "real numbers"),
        ("m", [[1], 2], "not an array"),
        ("s", 0, "positive"),
        ("s", 1e-60, "positive"),
        ("p", [[1, 0, 0], [0.5, 0.5, 0.5]], r"p\[1\] sums to 1.5"),
        ("p", [[1, 0, 0], [-1, 1, 1]], r"p\[1, 0\] is -1"),
        ("S", [[1, 0.5], [0, 1]], "symmetric"),
        ("S", [[1, 2], [2, 1]], "positive definite"),
        ("z", 1, "no parameter `z`.*`m`, `s`"),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(name, value, words):
    model = interpreted(KINDS, dtype="float32")
    before = snapshot(model)
    with pytest.raises(recnet.RecnetError, match=words):
        model.params.update({"s": 2.0} | {name: value})
    assert same(snapshot(model), before)


def test_a_value_is_copied_into_an_aligned_array_of_the_dtype():
    model = interpreted(KINDS, dtype="float32")
    value = np.array([[2.0, 1.0], [1.0, 3.0]]).T
    earlier = model.params["S"]
    model.params["S"] = value
    value[0, 0] = 99
    stored = model.params["S"]
    assert stored.tolist() == [[2, 1], [1, 3]]
    assert earlier.tolist() == [[1, 0], [0, 1]]
    assert (stored.dtype, stored.flags.c_contiguous, stored.ctypes.data % 64) == (np.float32, True, 0)
    assert model.params["s"].shape == ()


def test_entries_change_in_place_but_the_shape_does_not():
    model = tagger()
    model.params["A1"][0, 0] = 7
    model.params["A1"].shape = (9,)
    assert model.params["A1"][0, 0] == 7


def test_parameters_that_need_an_alphabet_wait_for_prepare():
    model = interpreted(TAGGER)
    assert list(model.params) == ["A1", "A2", "C"]
    for call in (lambda: model.params["E"], lambda: model.predict(trees())):
        with pytest.raises(recnet.RecnetError, match="prepare"):
            call()
    model.params["A1"] = np.eye(3)
    model.prepare(trees())
    assert list(model.params) == ["A1", "A2", "E", "C"]
    assert np.array_equal(model.params["A1"], np.eye(3))


def test_starts_follow_the_seed_and_not_the_precision():
    first = snapshot(tagger(seed=1))
    assert same(first, snapshot(tagger(seed=1)))
    assert not np.array_equal(first["A1"], tagger(seed=2).params["A1"])
    assert not np.array_equal(first["A1"], first["A2"])
    assert np.array_equal(first["E"].astype(np.float32), tagger(seed=1, dtype="float32").params["E"])


def test_declared_starts():
    model = interpreted(
        "model M over nodes\ninput u : categorical(*)\nstate s : real\n"
        "param a : real[2, 2] = [[1, 2], [3, 4]]\nparam b : real[u?] = 5\n"
        "param c : real[4000] = uniform(2, 3)\n"
        "param d : real[4000] = normal(1, 2)\nparam p : simplex[u]\ns = b[u]\n"
    )
    model.prepare(points(u=["x", "y"]))
    params = model.params
    assert params["a"].tolist() == [[1, 2], [3, 4]]
    assert params["b"].tolist() == [5, 5, 0, 5]
    assert (params["c"].min(), params["c"].max()) == pytest.approx((2, 3), abs=0.01)
    assert (params["d"].mean(), params["d"].std()) == pytest.approx((1, 2), abs=0.1)
    assert params["p"].sum() == pytest.approx(1)
    assert params["p"][-1] > 0


def test_default_starts_follow_fan_in_and_the_size_of_a_table():
    def deviations(n, words):
        model = recnet.compile(MODELS / "sentiment.rn", constants={"n": n}, backend="reference")
        model.prepare(trees(), alphabets={"word": range(words)})
        return model.params["A1"].std(), model.params["E"][:-1].std()

    narrow, few = deviations(32, 5)
    wide, many = deviations(128, 20_000)
    assert narrow / wide == pytest.approx(2, rel=0.1)
    assert many == pytest.approx(0.01, rel=0.05)
    assert few > 0.2


def test_the_memory_limit_comes_before_the_memory(monkeypatch):
    with pytest.raises(recnet.LimitError, match=r"`A1`.*memory"):
        interpreted(TAGGER, constants={"n": 10**7})
    model = interpreted(TAGGER)
    monkeypatch.setattr(recnet.limits, "memory", 1000)
    with pytest.raises(recnet.LimitError, match="`E`"):
        model.prepare(trees(), alphabets={"word": range(1000)})
    model.prepare(trees())
    assert model.params["E"].shape == (4, 3)
