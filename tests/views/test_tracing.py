"""Each edge's own lines of generated code."""

from pathlib import Path

import pytest

import recnet_dsl
from recnet.compiler.codegen.names import comment
from recnet.compiler.pipeline import generate
from recnet.views.page.tracing import trace

ROOT = Path(__file__).resolve().parents[2]
QUICK = {"hmm", "top_down_tree", "switching_tree", "child_sum_tree_lstm"}
MODELS = [
    pytest.param(
        path, id=f"{path.parent.name}-{path.stem}", marks=[pytest.mark.full] * (path.stem not in QUICK)
    )
    for folder in ("recnet/library", "examples/models", "tests/compiler/cases")
    for path in sorted((ROOT / folder).glob("*.rn"))
]


def lines_of(text):
    network = recnet_dsl.parse(text)
    code = trace(network, "float32")
    lines = code.source.split("\n")
    return {
        (edge.source, edge.target, str(edge.shift)): [lines[number - 1].strip() for number in numbers]
        for edge, numbers in zip(network.edges, code.edges, strict=True)
    }


@pytest.mark.parametrize("path", MODELS)
def test_every_edge_has_lines_that_do_work(path):
    for edge, lines in lines_of(path.read_text(encoding="utf-8")).items():
        assert lines, edge
        assert not any(line.startswith(("#", "cdef")) for line in lines)


def test_the_traced_code_is_the_code_that_runs():
    network = recnet_dsl.parse((ROOT / "examples/models/hmm.rn").read_text())
    assert trace(network, "float64").source == generate(network, "float64").source


def test_an_hmms_edges_are_in_its_messages_its_factors_and_its_sampler():
    found = lines_of((ROOT / "examples/models/hmm.rn").read_text())
    move, emit = "\n".join(found["X", "X", "q^-1"]), "\n".join(found["X", "Y", "1"])
    for part in "b.X + most(b.child1[node], 0)", "b.d_X + most(b.child1[node], 0)", "argument(", "b.drawn_X[":
        assert part in move
    for part in "b.emit + ", "b.d_emit + ", "b.Y_table + b.Y[node]", "b.drawn_X[":
        assert part in emit
    assert "emit" not in move and "move" not in emit


def test_edges_that_one_line_declares_keep_their_code_apart():
    found = lines_of(
        "model M over sequences\ninput u : real[3]\nstate h, g : real[3]\noutput y : real\n"
        "edge u -> h, g\nedge h, g -> y"
    )
    for target, other in "hg", "gh":
        assert found["u", target, "1"] and all(f"{target}_w" in line for line in found["u", target, "1"])
        assert not set(found["u", target, "1"]) & set(found["u", other, "1"])
        assert found[target, "y", "1"] and not set(found[target, "y", "1"]) & set(found[other, "y", "1"])


def test_a_long_citation_is_not_cut_inside_a_number():
    for width in range(9, 17):
        assert comment("x = 3 * 1.25e-30 + y + z", width) in ("# x = 3 ...", "# x = 3 *...", "# x = 3 * ...")


def test_a_test_for_nil_follows_its_edge():
    found = lines_of(
        "model M over sequences\ninput u : real optional\nstate h : real\noutput y : real\n"
        "h = if u == nil then q^-1 h else 1\ny ~ Normal(h, 1)"
    )
    assert found["u", "h", "1"] and all("has_u" in line for line in found["u", "h", "1"])


def test_like_outputs_all_light_the_loop_that_they_share():
    text = "model M over nodes\ninput x : real\noutput y1, y2, y3 : real\n"
    network = recnet_dsl.parse(text + "".join(f"y{i} ~ Normal({i + 1} * x, 1)\n" for i in (1, 2, 3)))
    first, second, third = map(set, trace(network, "float64").edges)
    shared = first & second & third
    assert len(shared) >= 4  # The likelihood and the mean both read `x`.
    assert all(lines - shared for lines in (first, second, third))  # The sampler has code for each.
