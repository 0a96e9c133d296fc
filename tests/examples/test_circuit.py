import itertools
import runpy

import numpy as np
import pytest

import recnet


@pytest.fixture
def script(examples):
    return examples / "circuit" / "multiply.py"


@pytest.fixture
def circuits(shared):
    return shared / "data" / "iscas85"


def test_every_gate_has_its_truth_table(script, tmp_path):
    gates = ["AND", "NAND", "OR", "NOR", "XOR", "XNOR"]
    lines = ["INPUT(a)", "INPUT(b)", "INPUT(c)", *(f"OUTPUT({name})" for name in [*gates, "same", "other"])]
    lines += [*(f"{gate} = {gate}(a, b, c)" for gate in gates), "same = BUFF(a)", "other = NOT(a)"]
    (tmp_path / "all.bench").write_text("\n".join(lines))
    rows = list(itertools.product([0, 1], repeat=3))
    found = runpy.run_path(str(script))["simulate"](recnet.read(tmp_path / "all.bench"), np.array(rows))
    positive = [(a & b & c, a | b | c, a ^ b ^ c, a) for a, b, c in rows]
    assert found.tolist() == [[bit ^ negated for bit in row for negated in (0, 1)] for row in positive]


def test_c6288_multiplies(script, circuits):
    pairs = [*itertools.product([0, 1, 2**15, 2**16 - 1], repeat=2)]
    pairs += np.random.default_rng(1).integers(2**16, size=(200, 2)).tolist()
    products = runpy.run_path(str(script))["multiply"](recnet.read(circuits / "c6288.bench"), np.array(pairs))
    assert products.tolist() == [a * b for a, b in pairs]


@pytest.mark.full
def test_the_script_tells_a_sound_circuit_from_others(python, script, circuits, tmp_path):
    assert "1,000 of 1,000 products" in python(script, circuits / "c6288.bench").stdout
    (tmp_path / "faulty.bench").write_text((circuits / "c6288.bench").read_text().replace("= and", "= or", 1))
    assert "1,000 of 1,000" not in python(script, "faulty.bench", status=1).stdout
    assert "is not c6288" in python(script, circuits / "c17.bench", status=1).stderr
