"""The text of a model: its lines, names, shifts and files."""

import subprocess
import sys
import textwrap

import pytest

from recnet_dsl import ModelError, parse, read_model
from recnet_dsl.network.shifts import Shift, Step
from tests.dsl.helpers import BINARY, MODELS, codes, edges, model, show

PLAIN = "model M over sequences\ninput x : real\nstate h : real\nh = x - q^-1 h\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.rstrip(),
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(" ", "\t"),
        PLAIN.replace(" ", "\N{NO-BREAK SPACE}"),
        PLAIN.replace("-", "\N{MINUS SIGN}"),
        PLAIN.replace("\n", "  # a ( comment\n\n"),
        PLAIN.replace(" - ", "\n    - "),
        PLAIN.replace(" - ", " -\n\n  # why\n\t"),
        PLAIN.replace("x - q^-1 h", "(\nx\n-\nq^-1 h\n)"),
        PLAIN.replace("state h :", "state\n  h\n  :"),
        "\n" + textwrap.indent(PLAIN.replace(" - ", "\n  - "), "    ") + "    ",
        "model M over sequences\nh = x - q^-1 h\nstate h : real\ninput x : real\n",
    ],
)
def test_layouts_that_mean_the_same(text):
    assert show(parse(text).equations["h"].value) == "sub(x, q^-1 h)"


def test_a_declaration_may_break_before_a_name():
    network = model("const a,\n  b = 1\nparam w :\n  real = b\nparam v : real\n  = 2")
    assert [parameter.initial.values for parameter in network.parameters.values()] == [(1,), (2,)]


def test_a_keyword_argument_may_start_a_line_inside_brackets():
    network = model("output y : real\ny ~ Normal(\nsd = 2,\nmean = 1,\n)")
    assert show(network.equations["y"].value) == "Normal(1.0, 2.0)"


FREE_NAMES = """
    lambda int gamma E self λ état 長さ नमस्ते _x _ real count categorical from optional per link at over
    fixed learned trees nodes children positions parents supersource position leaf depth outdegree sum
    mean Normal uniform simplex query q_ q1x qq qLR Q1 modelling input2 nil_ e1 inf
"""


@pytest.mark.parametrize("name", FREE_NAMES.split())
@pytest.mark.parametrize("word", ["const", "input", "param", "let", "state"])
def test_every_other_name_is_free(word, name):
    declaration = {"const": "= 2", "let": "= tanh(height)", "state": f": real | {name} = q1^-1 {name}"}
    network = model(
        f"{word} {name} {declaration.get(word, ': real')} | output y : real | y = {name} * height"
    )
    first = {"const": "real(mul(2, height))", "let": "mul(named(tanh(real(height))), real(height))"}
    assert show(network.equations["y"].value) == first.get(word, f"mul({name}, real(height))")


RESERVED = """
    model const input state output param frontier let fn edge penalty if then else and or not match in
    nil q q1 q12 qL qR q_2 q_L
"""


@pytest.mark.parametrize("name", RESERVED.split())
def test_reserved_names(name):
    assert codes(f"input {name} : real") == ["RN001"]


def test_soft_keywords_in_their_own_places():
    network = model(
        "input optional : real from from optional | input link : real from per per link | "
        'output at : real from "a \\"b\\"" at supersource | param fixed : real = 1 fixed | at = fixed'
    )
    optional, link, at = network.variables.values()
    assert (optional.attribute, optional.optional, optional.per_link) == ("from", True, False)
    assert (link.attribute, link.optional, link.per_link) == ("per", False, True)
    assert (at.attribute, at.at_supersource) == ('a "b"', True)
    assert network.parameters["fixed"].fixed


def test_a_function_hides_a_built_in():
    network = model("input x : real | state h : real | fn tanh(v) = 2 * v | h = tanh(x)")
    assert show(network.equations["h"].value) == "mul(2.0, x)"


def test_composed_and_decomposed_letters_are_one_name():
    assert edges(model("input \u00e9 : real | state h : real | h = e\u0301")) == [("\u00e9", "h", "1")]


@pytest.mark.parametrize(
    ("over", "written", "canonical"),
    [
        (BINARY, "1", "1"),
        (BINARY, "q^0", "1"),
        (BINARY, "q1^0 1", "1"),
        (BINARY, "q1^-1", "q1^-1"),
        (BINARY, "qL^-1", "q1^-1"),
        (BINARY, "qR^-1", "q2^-1"),
        (BINARY, "q_2^{-1}", "q2^-1"),
        (BINARY, "q_{2}^{-1}", "q2^-1"),
        (BINARY, "q_L^-1", "q1^-1"),
        (BINARY, "q2^(-1)", "q2^-1"),
        (BINARY, "q2^-2", "q2^-2"),
        (BINARY, "q2^-1 q2^-1", "q2^-2"),
        (BINARY, "q1^-d q2^-1", "q1^-3 q2^-1"),
        (BINARY, "q1^-(d - 1)", "q1^-2"),
        (BINARY, "q[d - 1]^-1", "q2^-1"),
        (BINARY, "q", "q"),
        (BINARY, "q^1", "q"),
        (BINARY, "q^2", "q^2"),
        (BINARY, "q q", "q^2"),
        (BINARY, "q1", "q1"),
        (BINARY, "qR", "q2"),
        (BINARY, "q2^-1 q1", "q2^-1 q1"),
        ("trees", "q40^-1", "q40^-1"),
        ("sequences", "q^-1", "q^-1"),
        ("sequences", "q1^-1", "q^-1"),
        ("sequences", "q^-d", "q^-3"),
        ("sequences", "q1", "q"),
        ("dags(outdegree = 1)", "q^-1", "q^-1"),
    ],
)
def test_shift_spellings(over, written, canonical):
    start = "const d = 3 | input x : real | state h : real | "
    for statement in (
        f"h = {written} x",
        f"edge x -> h : {written}",
        f"edge x -> h : {canonical} | h = {written} x",
    ):
        assert edges(model(start + statement, over)) == [("x", "h", canonical)]


def test_a_run_of_shifts_is_walked_from_the_right():
    network = model("input x : real | state h : real | h = q2^-1 q3^-1 x", "trees")
    assert network.edges[0].shift == Shift((Step("child", 3), Step("child", 2)))


@pytest.mark.parametrize(
    ("over", "read"),
    [
        (BINARY, "q3^-1 x"),
        (BINARY, "q3 x"),
        (BINARY, "q0^-1 x"),
        (BINARY, "q^-1 x"),
        ("trees", "q^-1 x"),
        ("trees", "qL^-1 x"),
        ("trees", "q99999999999999999999999^-1 x"),
        ("sequences", "q2^-1 x"),
        ("sequences", "qR^-1 x"),
        ("dags", "q x"),
        ("dags(outdegree = 2)", "q1 x"),
        ("nodes", "q1^-1 x"),
        ("nodes", "sum(k in children: q[k]^-1 x)"),
        ("dags", "sum(k in parents: q[k]^-1 x)"),
        ("dags", "sum(k in parents: q[k]^2 x)"),
        ("dags", "sum(k in parents: q[k] q1^-1 x)"),
    ],
)
def test_shifts_that_the_class_lacks(over, read):
    assert codes(f"input x : real | state h : real | h = {read}", over) == ["RN105"]


@pytest.mark.parametrize(
    "rules",
    [
        "{\n a, 0 -> 1\n _, _ -> 0\n}",
        "{\na, 0 -> 1\n_, _ -> 0\n}",
        "{ a, 0 -> 1  _, _ -> 0 }",
        "{ a, 0 -> 1, _, _ -> 0 }",
        "{ a, 0 -> 1; _, _ -> 0; }",
        '{\n "a", 0 -> 1,\n _, _ -> 0,\n}',
        "{\n a,\n 0\n -> 1\n _,\n _ -> 0 }",
        "{\n a, 0 -> 0 + 1,\n _, _ -> (0)\n}",
    ],
)
def test_layouts_of_rules(rules):
    network = model(
        f"input u : categorical{{a, b}} | input v : categorical(2) | "
        f"state s : categorical(2) | s = match u, v {rules}"
    )
    assert show(network.equations["s"].value) == "match(u, v, #1, #0, [(0, 0), (None, None)])"


@pytest.mark.parametrize(("old", "new"), [(" ", "\t"), (" ", "\u00a0"), ("-", "\u2212"), ("-", "\u2013")])
def test_pasted_spaces_and_dashes(old, new):
    text = "model M over sequences\ninput u : real\nstate x : real\nx = -1e-2 * u\n  - q^-1 x\n"
    clean, pasted = (parse(each).equations["x"].value for each in (text, text.replace(old, new)))
    assert show(pasted) == show(clean)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_reading_a_file(tmp_path, encoding):
    text = PLAIN + "# état\n"
    (tmp_path / "m.rn").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_model(tmp_path / "m.rn") == text


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"model M\n# \xe9tat", "line 2: the byte 0xe9"),
        (PLAIN.encode() + b"\0", "zero bytes"),
        (b"\xef\xbb\xbfmodel M\r\r#\xe9tat", "line 3: the byte 0xe9"),
    ],
)
def test_a_file_that_cannot_be_read(tmp_path, content, words):
    if content:
        (tmp_path / "m.rn").write_bytes(content)
    with pytest.raises(ModelError, match=words) as caught:
        read_model(tmp_path / "m.rn")
    assert "m.rn" in str(caught.value)


def test_arguments_of_the_wrong_kind(tmp_path):
    for call in (
        lambda: read_model(tmp_path),
        lambda: read_model(None),
        lambda: read_model(PLAIN),
        lambda: parse(PLAIN.encode()),
        lambda: parse(PLAIN, constants=[("n", 1)]),
    ):
        with pytest.raises(ModelError):
            call()


def test_importing_the_front_end_is_light():
    code = "import sys, recnet_dsl.network.serial; print({'lark', 'networkx', 'numpy'} & set(sys.modules))"
    root = MODELS[0].parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"


def test_text_that_no_file_could_hold_is_refused():
    with pytest.raises(ModelError, match=r"line 2: U\+DCFF is no character"):
        parse("model M over nodes\n# \udcff\n")
