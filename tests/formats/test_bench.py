import io

import pytest

import recnet
from recnet import DataError

SAMPLE = """# A remark.
INPUT(1)
input( b[0] )
OUTPUT(z)
OUTPUT(1)

z = NAND(y,y , 1)  # Uses a later gate.
y=BUFF(b[0])
low = gnd
table = LUT 0x8 ( low, y )
"""


def read(text, **options):
    return recnet.read(io.BytesIO(text.encode()), **options)


@pytest.mark.parametrize("text", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", " \r\n\t").strip()])
def test_a_gate_has_its_inputs_as_children(text):
    assert read(text).to_records() == [
        {
            "children": [[], [], [3, 3, 0], [1], [], [4, 3]],
            "nodes": {
                "gate": ["input", "input", "nand", "buf", "gnd", "lut 0x8"],
                "name": ["1", "b[0]", "z", "y", "low", "table"],
                "input_index": [0, 1, None, None, None, None],
                "output_index": [1, None, 0, None, None, None],
            },
        }
    ]


def test_terms_are_not_taken_for_a_netlist():
    assert read("input(a)\noutput(b)\n").nodes["symbol"].tolist() == ["a", "input", "b", "output"]


def test_a_file_without_gates_has_no_structure():
    assert len(read("# Nothing.\n", format="bench")) == 0


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("b = AND(a, c)", 2, "'c' is neither"),
        ("OUTPUT(c)", 2, "'c' is neither"),
        ("a = NOT(a)", 2, "already defined, on line 1"),
        ("INPUT(a)", 2, "already defined, on line 1"),
        ("b = AND(a,, a)", 2, "expected"),
        ("b = AND(a a)", 2, "expected"),
        ("b = AND(a, a", 2, "expected"),
        ("b = a", 2, "expected"),
    ],
)
def test_an_error_names_the_line(text, line, reason):
    with pytest.raises(DataError, match=reason) as caught:
        read(f"INPUT(a)\n{text}\n", format="bench")
    assert caught.value.line == line


def test_a_long_chain_of_gates():
    gates = "".join(f"g{at} = NOT(g{at - 1})\n" for at in range(20_000, 0, -1))
    assert read(f"INPUT(g0)\n{gates}").heights.max() == 20_000


@pytest.mark.parametrize(
    ("name", "nodes", "depth"),
    [
        ("c17", 11, 3),
        ("c432", 196, 17),
        ("c880", 443, 24),
        ("c1908", 913, 40),
        ("c6288", 2448, 124),
        ("c7552", 3719, 43),
    ],
)
def test_the_iscas_circuits(shared, name, nodes, depth):
    data = recnet.read(shared / "data" / "iscas85" / f"{name}.bench")
    assert (len(data), data.offsets[-1], data.heights.max()) == (1, nodes, depth)
