"""The exact text of each diagnostic. To add a case, add a model whose name starts with the code expected."""

import json
import pickle
import re
from pathlib import Path

import pytest

import recnet_dsl
from recnet_dsl import ModelError, parse, read_model

GOLDEN = Path(__file__).parents[1] / "golden"
BAD, WARN = sorted(GOLDEN.glob("bad/*.rn")), sorted(GOLDEN.glob("warn/*.rn"))


def errors_of(text, **options):
    with pytest.raises(ModelError) as caught:
        parse(text, **options)
    return caught.value


def compare(path, text, request):
    expected = path.with_suffix(".err")
    if request.config.getoption("--update-golden"):
        expected.write_text(text + "\n", encoding="utf-8")
    assert text + "\n" == expected.read_text(encoding="utf-8")


@pytest.mark.parametrize("path", BAD, ids=lambda path: path.stem)
def test_bad_model(path, request):
    error = errors_of(read_model(path), file=path.name)
    count = 3 if path.stem.endswith("_several") else 1
    assert [found.code for found in error.diagnostics] == [path.name[:5]] * count
    compare(path, str(error), request)


@pytest.mark.parametrize("path", WARN, ids=lambda path: path.stem)
def test_warning(path, request):
    warnings = parse(read_model(path), file=path.name).warnings
    assert {(found.code, found.severity) for found in warnings} == {(path.name[:5], "warning")}
    compare(path, "\n\n".join(map(str, warnings)), request)


def test_every_code_has_a_model():
    sources = Path(recnet_dsl.__file__).parent.rglob("*.py")
    codes = {code for source in sources for code in re.findall(r'"(RN\d{3})"', source.read_text("utf-8"))}
    assert codes == {path.name[:5] for path in BAD + WARN}


def test_all_mistakes_come_in_one_run_in_the_order_of_the_text():
    text = """model M over trees(outdegree = 2)
input u : real[3]
state a, b, c, d, lonely : real[2]
output y : real[2]
param W : real[2, 2]
param W : real
a = W @ u + b
b = tanh(nope + a + neither)
c = q3^-1 c
d = (y +
edge a -> u
y = q1^-1 a
"""
    found = [(found.code, found.line, found.column) for found in errors_of(text).diagnostics]
    assert found == [
        ("RN005", 3, 19),
        ("RN003", 6, 7),
        ("RN004", 7, 7),
        ("RN104", 7, 13),
        ("RN002", 8, 10),
        ("RN002", 8, 21),
        ("RN105", 9, 5),
        ("RN001", 10, 5),
        ("RN101", 11, 11),
        ("RN103", 12, 5),
    ]


@pytest.mark.parametrize(
    "statements",
    [
        "const n = m\nstate h : real[n]\nparam W : real[n, n]\nh = W @ q^-1 h\nedge h -> h : q^-1",
        "state h : real[\nparam W : real[2, 2]\nh = W @ q^-1 h",
        "let a = nope\nstate h, g : real\nh = a + a\ng = a",
        "fn f(x) = x + nope\nstate h : real\nh = f(1) + f(2)",
        "fn f(x) = x +\nstate h : real\nh = f(1)",
        "state S : categorical{a, b, a}\nS = if leaf then a else b",
        "state S : categorical{a b}\nS = if leaf then a else b",
        "state X : categorical(2)\nparam T : simplex[X, X]\nfrontier X = 7\nX ~ Categorical(T[q^-1 X])",
        "state X : categorical(2)\nparam T : simplex[X, X]\nfrontier X learned\nX ~ Categorical(T[q^-1 X])",
        "state h : real\nedge h -> h : q^-1\nedge h -> h : q^^-2\nh = q^-1 h + q^-2 h",
        "state h : real\nedge h -> h : q^-1, q2^-1\nh = q^-1 h + q^-2 h",
        "state h : real\nedge h -> h : q^-1\nh = q^-1 g",
        "state h, g : real\nh ~ Gamma(1, 1)\ng = tanh(h)",
        "state h : real\noutput y : count\nh ~ Gamma(1, 1)\ny ~ Poisson(h)",
        "state h : real\noutput y : real\nh ~ Normal(0, 1)\ny ~ Normal(exp(tanh(h) * h), 1)",
        "state h : real\nstate g : real per structure\nh ~ Normal(0, 1)\ng = h",
        "state h : real\nstate g : real per structure\nh ~ Normal(0, 1)\ng = max(v in nodes: h[v])",
        "state h : real\nstate X : categorical(2)\nh ~ Normal(0, 1)\nX ~ Bernoulli(logits = h)",
        "state h : real\noutput y : real per graph\nh = 1\ny = sum(v in nodes: h[v])",
        "state h : real\nstate g : real per structure\nh = 1\ng = q^-1 h",
        "state h : real\nstate g : real per structure\nh = 1\nedge h -> g : q^-1",
        "input colour : categorical{red, green}\nstate h : real\nh = color == red",
        "state h : real\nh = 1 +\n2",
    ],
)
def test_one_mistake_gives_one_diagnostic(statements):
    assert len(errors_of("model M over sequences\n" + statements).diagnostics) == 1


def test_a_faulty_header_does_not_spoil_the_shifts():
    for header in (
        "model M over trees(outdegree = )",
        "model M over trees(outdegree = -1)",
        "modle M over trees",
    ):
        error = errors_of(header + "\nstate h : real\nparam w : real[position]\nh = w[1] * qL^-1 h")
        assert [found.line for found in error.diagnostics] == [1]


def test_an_error_survives_pickling_and_json():
    error = errors_of("model M over trees(outdegree = 2)\nstate h : real\nh = q3^-1 h", file="m.rn")
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.diagnostics, str(copy)) == (error.diagnostics, str(error))
    record = json.loads(json.dumps(error.diagnostics[0].to_dict()))
    assert [record[key] for key in ("code", "file", "line", "column", "end_column")] == [
        "RN105",
        "m.rn",
        3,
        5,
        7,
    ]


def test_a_long_line_is_shown_around_the_mistake():
    rows = str(
        errors_of("model M over nodes\nstate h : real\nh = " + "1 + " * 500 + "nope" + " + 1" * 500)
    ).split("\n")
    assert max(map(len, rows)) < 170
    assert rows[3].index("nope") == rows[4].index("^^^^")


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in str(errors_of("model M over nodes\nstate h : real\nh = \x1b[2J"))
