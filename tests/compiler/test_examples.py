"""The example models with real states, at sizes that fill no vector, on structures with shuffled nodes."""

import pytest

from tests.compiler.agreement import assert_agree, assert_slopes, structures_for, twins
from tests.support import MODELS

SIZES = {
    **dict.fromkeys(
        ("composed", "sentiment", "tree_lstm", "radial", "by_outdegree", "lraam", "tagger"), (1, 7, 64, 150)
    ),
    # Its weights grow as n ** 3. At 150 each copy takes 160 MB, and the interpreter makes several per node.
    "third_order": (1, 7, 8, 37),
}
QUICK = {
    "composed": 7,
    "sentiment": 150,
    "tree_lstm": 7,
    "radial": 7,
    "third_order": 7,
    "by_outdegree": 1,
    "lraam": 1,
    "tagger": 7,
}
each_size = pytest.mark.parametrize(
    ("name", "size"),
    [
        pytest.param(name, size, marks=() if QUICK[name] == size else pytest.mark.full)
        for name, sizes in SIZES.items()
        for size in sizes
    ],
)


def set_up(name, size, seed, dtype="float64"):
    text, constants = (MODELS / f"{name}.rn").read_text(encoding="utf-8"), {"n": size}
    if name == "composed":
        assert "real[8]" in text
        text, constants = text.replace("real[8]", f"real[{size}]"), None
    data = structures_for(text, 12, seed, 14, constants=constants)
    return *twins(text, data, dtype=dtype, seed=seed, constants=constants), data


@each_size
def test_values_equal_the_interpreters(name, size):
    assert_agree(*set_up(name, size, seed=0))


@each_size
def test_the_gradient_equals_finite_differences(name, size):
    compiled, _, data = set_up(name, size, seed=1)
    assert_slopes(compiled, data)


@pytest.mark.full
@pytest.mark.parametrize("name", SIZES)
def test_single_precision(name):
    assert_agree(*set_up(name, SIZES[name][-1], seed=2, dtype="float32"))


def test_the_checks_notice_a_small_error(monkeypatch):
    compiled, reference, data = set_up("tagger", QUICK["tagger"], seed=0)
    reference.params["A"] = reference.params["A"] * (1 + 1e-7)
    with pytest.raises(AssertionError, match="relative errors"):
        assert_agree(compiled, reference, data)
    gradient = compiled.gradient(data, objective=True)
    monkeypatch.setattr(compiled, "gradient", lambda *_, **__: {"A": gradient["A"] * (1 + 1e-4)})
    with pytest.raises(AssertionError, match="slope"):
        assert_slopes(compiled, data)
