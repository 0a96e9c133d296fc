import io
import math
import random

import networkx as nx
import pytest

import recnet


def read(content):
    return recnet.read(io.BytesIO(content), format="aiger")


def simulate(record, number):
    """The outputs as a number, given the inputs as one. Both have their lowest bit first."""
    nodes, values = record["nodes"], []
    for node, children in enumerate(record["children"]):
        if nodes["gate"][node] == "input":
            values.append(number >> nodes["input_index"][node] & 1)
        else:
            links = zip(children, record["links"]["inverted"][node], strict=True)
            inputs = [values[child] ^ inverted for child, inverted in links if child is not None]
            values.append(int(nodes["gate"][node] == "and" and all(inputs)))
    outputs = [[0, *values][literal // 2] ^ literal % 2 for literal in record["graph"]["outputs"]]
    for node, at in enumerate(nodes["output_index"]):
        assert at is None or outputs[at] == values[node] ^ nodes["output_inverted"][node]
    return sum(bit << at for at, bit in enumerate(outputs))


@pytest.mark.parametrize(
    ("name", "nodes", "depth"),
    [
        ("ctrl", 181, 10),
        ("int2float", 271, 16),
        ("adder", 1276, 255),
        ("sqrt", 24746, 5058),
        ("multiplier", 27190, 274),
    ],
)
def test_the_counts_of_the_samples(shared, name, nodes, depth):
    (record,) = recnet.read(shared / f"data/epfl_aiger/{name}.aig").to_records()
    assert len(record["children"]) == nodes
    assert nx.dag_longest_path_length(nx.DiGraph(dict(enumerate(record["children"])))) == depth


@pytest.mark.parametrize(
    ("name", "bits", "expected"),
    [
        ("adder", 128, lambda a, b: a + b),
        ("multiplier", 64, lambda a, b: a * b),
        ("sqrt", 64, lambda a, b: math.isqrt(a | b << 64)),
    ],
)
def test_the_circuits_compute(shared, name, bits, expected):
    (record,) = recnet.read(shared / f"data/epfl_aiger/{name}.aig").to_records()
    rng = random.Random(0)
    for a, b in [(2**bits - 1,) * 2, *((rng.getrandbits(bits), rng.getrandbits(bits)) for _ in range(3))]:
        assert simulate(record, a | b << bits) == expected(a, b)


def test_ascii_and_binary_agree_on_every_section():
    middle = b"7\n1\n6\n8\n3\n2\n4\n9\n5\n"
    symbols = "i0 en able\nl0 é\no0 out\nc0 safe\nj0 live\nc\nanything\n".encode()
    text = read(b"aag 4 1 1 3 2 1 1 1 1\n2\n4 9 4\n" + middle + b"6 4 3\n8 7 2\n" + symbols).to_records()
    binary = read(b"aig 4 1 1 3 2 1 1 1 1\n9 4\n" + middle + b"\2\1\1\5" + symbols + b"\0\xff").to_records()
    assert text == binary
    assert text[0] == {
        "children": [[], [], [1, 0], [2, 0]],
        "nodes": {
            "gate": ["input", "latch", "and", "and"],
            "name": ["en able", "é", "out", None],
            "input_index": [0, None, None, None],
            "output_index": [None, None, 0, None],
            "output_inverted": [None, None, 1, None],
            "latch_index": [None, 0, None, None],
            "reset": [None] * 4,
        },
        "graph": {
            "next": [9],
            "outputs": [7, 1, 6],
            "outputs_names": ["out", None, None],
            "bad": [8],
            "constraints": [3],
            "constraints_names": ["safe"],
            "justice": [4, 9],
            "justice_sizes": [2],
            "justice_names": ["live"],
            "fairness": [5],
        },
        "links": {"inverted": [[], [], [0, 1], [1, 0]]},
    }


def test_constants_and_unused_variables():
    (record,) = read(b"aag 20 1 0 4 2\r\n10\r\n40\r\n7\r\n0\r\n11\r\n40 10 1\r\n6 0 10").to_records()
    assert record["children"] == [[], [0, None], [None, 0]]
    assert [simulate(record, bit) for bit in (0, 1)] == [0b1010, 0b0011]
    assert read(b"aag 0 0 0 1 0\n1\n").to_records()[0]["graph"] == {"outputs": [1]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"aag 1 1 0\n", "line 1.*expected a header"),
        (b"aag 1 2 0 0 0\n2\n4\n", "line 1.*1 variables for 2"),
        (b"aag 2 2 0 0 0\n2\n", "input 2 of 2, but found the end"),
        (b"aag 2 2 0 0 0\n2\n2\n", "line 3.*already defined, on line 2"),
        (b"aag 1 1 0 0 0\n3\n", "line 2.*even literal"),
        (b"aag 2 1 0 1 0\n2\n5\n", "line 3.*literal 5 is no input"),
        (b"aag 2 0 1 0 0\n2 2 4\n", "line 2.*resets to 0, 1"),
        (b"aag 2 0 0 0 2\n2 4 1\n4 3 1\n", "line 2.*cycle.*2 -> 4 -> 2"),
        (b"aag 1 1 0 0 0\n2\n4 2 2\n", "line 3.*expected a symbol"),
        (b"aig 2 1 0 0 1\n\2", "cut short at AND gate 1 of 1"),
        (b"aig 2 1 0 0 1\n\x09\0", "damaged at AND gate 1 of 1"),
        (b"aig 2 1 0 0 1\n" + b"\xff" * 99, "damaged"),
    ],
)
def test_errors(content, cause):
    with pytest.raises(recnet.DataError, match=cause):
        read(content)


def test_a_header_cannot_take_all_memory():
    with pytest.raises(recnet.LimitError):
        read(b"aig 999999999999 999999999999 0 0 0\n")
