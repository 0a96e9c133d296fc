"""What goes wrong only at run time names its structure, its node and its line, and harms nothing."""

import re
import struct

import pytest

import recnet
from tests.compiler.agreement import assert_agree, twins

TEXT = """model Faults over trees(outdegree = 2)
input  row, divisor, code, factor : count
input  sd, mass, share, coin, rate, speed, scale, weight : real
input  word : categorical(*)
state  x : real[2]
state  quotient, product : count
state  class : categorical(3)
output level, wait : real
output choice, split, flip, mixture : categorical(2)
output events : count
output point : real[2]
output root : real at supersource
param  T : real[3, 2]
param  E : real[word, 2]
param  S : covariance[2, 2]
x = tanh(T[row] + E[word] + q1^-1 x + q2^-1 x)
quotient = 6 // divisor
class = code + 1
product = factor * factor * factor
level ~ Normal(x[0], sd)
choice ~ Categorical([0.5, mass])
split ~ Categorical([share, 1 - share])
flip ~ Bernoulli(coin)
events ~ Poisson(rate)
wait ~ Exponential(speed)
point ~ MultivariateNormal(x, S * scale)
mixture ~ Switch(k in positions: weight, softmax(x))
root ~ Normal(x[1], sd * sd * (2 - sd))
"""
SOUND = {
    **dict.fromkeys(("row", "divisor", "code", "factor", "choice", "split", "flip", "mixture", "events"), 1),
    **dict.fromkeys(
        ("sd", "mass", "share", "coin", "rate", "speed", "scale", "weight", "level", "wait"), 0.5
    ),
    "word": "a",
    "point": [0.0, 1.0],
}
FAULTS = [
    ("row", 3, "x =", "index"),
    ("divisor", 0, "quotient =", "zero"),
    ("code", 2, "class =", "categorical"),
    ("factor", 2**30, "product =", "too large"),
    ("sd", -1.0, "level ~", "deviation"),
    ("mass", 0.5001, "choice ~", "sum to 1"),
    ("share", -0.1, "split ~", "negative"),
    ("coin", 1.1, "flip ~", "between 0 and 1"),
    ("rate", -1.0, "events ~", "rate"),
    ("speed", 0.0, "wait ~", "rate"),
    ("scale", -1.0, "point ~", "positive definite"),
    ("weight", -1.0, "mixture ~", "negative"),
    ("weight", 0.0, "mixture ~", "zero"),
]


def trees(structure=0, node=0, **changes):
    """Nine trees whose root is node 1, with other values at one node."""
    records = [
        {
            "children": [[], [3, 0], [], [2, 4], []],
            "nodes": {name: [value] * 5 for name, value in SOUND.items()},
            "graph": {"root": 1.0},
        }
        for _ in range(9)
    ]
    for name, value in changes.items():
        records[structure]["nodes"][name][node] = value
    return recnet.Structures.from_records(records)


def models(threads=1):
    return twins(TEXT, trees(), file="faults.rn", threads=threads)


def place_of(start):
    (line,) = (number for number, text in enumerate(TEXT.splitlines(), 1) if text.startswith(start))
    return re.escape(f"(faults.rn, line {line})")


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("name", "value", "start", "reason"), FAULTS)
def test_a_fault_names_its_place_and_cause(name, value, start, reason, threads):
    compiled, reference = models(threads)
    for structure, node in (7, 3), (1, 4):
        data = trees(structure, node, **{name: value})
        for call in compiled.log_likelihood, compiled.gradient, compiled.predict, compiled.fit:
            with pytest.raises(recnet.DataError, match=f"{reason}.*{place_of(start)}") as caught:
                call(data)
            assert (caught.value.structure, caught.value.node) == (structure, node)
        with pytest.raises(recnet.DataError) as caught:
            reference.log_likelihood(data)
        assert (caught.value.structure, caught.value.node) == (structure, node)


def test_a_fault_at_a_supersource_names_its_structure():
    compiled, _ = models()
    with pytest.raises(recnet.DataError, match=place_of("root ~")) as caught:
        compiled.log_likelihood(trees(5, 1, sd=3.0))
    assert caught.value.structure == 5
    assert compiled.log_likelihood(trees(5, 0, sd=3.0)).max() < 0


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("threads", [1, 3])
def test_a_fault_leaves_no_gradient_behind(threads):
    compiled, reference = models(threads)
    for structure in 0, 8:
        with pytest.raises(recnet.DataError):
            compiled.gradient(trees(structure, 2, row=2**30))
        assert_agree(compiled, reference, trees())


def subnormals_work():
    tiny = struct.unpack("d", struct.pack("q", 4))[0]
    return struct.pack("d", tiny / 2) == struct.pack("q", 2)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("call", ["predict", "gradient", "fit"])
def test_the_floating_point_mode_is_restored(call, threads):
    run = getattr(models(threads)[0], call)
    options = {"epochs": 1} if call == "fit" else {}
    assert subnormals_work()
    run(trees(), **options)
    assert subnormals_work()
    with pytest.raises(recnet.DataError):
        run(trees(row=3), **options)
    assert subnormals_work()
