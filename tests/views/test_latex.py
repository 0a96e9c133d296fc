import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from recnet.views import as_latex
from recnet_dsl import parse

ROOT = Path(__file__).parents[2]
FOLDERS = ("examples", "recnet/library", "tests/compiler/cases", "tests/hidden/cases", "tests/dsl")
MODELS = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.rn"))]
HEAD = """model M over trees(outdegree = 2)
input a, b, c : real
input x, y : real[2]
param A, B : real[2, 2]
param T : real[2, 2, 2]
state h : real
h = a
"""
LABELS = ["</script>", '"', "\\", "$x_1$", "a_b", "\\input{x}", "%#&~^{}", "it's", "!`", "a--b", "^^5c"]
needs_tex = pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")


def labelled(labels):
    spelled = [json.dumps(label) for label in labels]
    rules = "\n".join(f"  {label} -> 1" for label in spelled)
    return parse(
        "model a_b over nodes\ninput snake_case : categorical(*)\noutput λ, größe中 : categorical(2)\n"
        f"λ, größe中 = match snake_case {{\n{rules}\n  _ -> 0\n}}"
    )


def compiled(text, folder):
    (folder / "m.tex").write_text(text, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "m.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    return (folder / "m.log").read_text(errors="replace")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("B @ (A @ x)", r"B \, (A \, x)"),
        ("T @ y @ x", r"(T \, y) \, x"),
        ("y @ x", r"y^{\top} \, x"),
        ("A @ x @ y", r"(A \, x)^{\top} \, y"),
        ("x @ A @ y", r"(x^{\top} \, A) \, y"),
        ("A @ B", r"A \, B"),
        ("A * x", r"A \odot x"),
        ("2 * pi", r"2 \cdot \pi"),
        ("sum(A, axis = 0)", r"\mathrm{sum} (A ,\allowbreak \mathrm{axis} = 0)"),
        ("A @ -x", r"A \, (-x)"),
        ("a * A @ x", r"(a \cdot A) \, x"),
        ("y * x", r"y \odot x"),
        ("c + b - a + c - c", "c + b - a + c - c"),
        ("a - (b - c)", "a - (b - c)"),
        ("a - -b", "a - (-b)"),
        ("-a ** 2", "-a^{2}"),
        ("(-a) ** (b + c)", "(-a)^{b + c}"),
        ("a ** b ** c", "a^{b^{c}}"),
        ("sqrt(a) ** 2", r"\left(\sqrt{a}\right)^{2}"),
        ("(a + b) / a * c", r"\frac{a + b}{a} \cdot c"),
        ("a / a", r"\frac{a}{a}"),
        ("a // b", r"\left\lfloor{\frac{a}{b}}\right\rfloor"),
        ("a * b % c", r"(a \cdot b) \bmod c"),
        ("abs(a)", r"\left|{a}\right|"),
        ("q2^-1 q_L^{-1} h", r"q_{2}^{-1} \, q_{L}^{-1} \, h"),
        ("q h ** 2", r"(q \, h)^{2}"),
        ("x[:1]", "x [{:} 1]"),
        ("[a, 1e-3]", r"(a ,\allowbreak \text{1e-3})^{\top}"),
        ("not a < b or leaf", r"\lnot (a < b) \lor \mathrm{leaf}"),
        ("(a == a) * b", r"(a = a) \cdot b"),
        (
            "sum(k in children: q[k]^-1 h) * a",
            r"\Bigl(\mathop{\sum}\limits_{k \in \mathrm{children}} q_{k}^{-1} \, h\Bigr) \cdot a",
        ),
        (
            "if a > 0 then a else if leaf then b else c",
            r"\begin{cases} a & \text{if } a > 0 \\ b & \text{if } \mathrm{leaf} \\ "
            r"c & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_an_expression_keeps_its_order_and_its_meaning(source, expected):
    # Only what an equation reads is checked, and so has the shapes that choose a product's sign.
    found = as_latex.equations(parse(f"{HEAD}penalty sum(z)\nlet z = {source}"))
    assert found[-1].latex == f"z = {expected}"
    assert ElementTree.fromstring(found[-1].mathml).tag == "math"


def test_a_row_is_not_transposed_again():
    text = "model M over nodes\ninput x : real[3]\nparam A : real[3, 3]\noutput y : real\ny = x @ A @ x"
    assert as_latex.equations(parse(text))[-1].latex == r"y = (x^{\top} \, A) \, x"


def test_a_declared_distribution_is_set_as_its_log_density():
    text = f"{HEAD}distribution D(v | m) = -abs(v - m)\npenalty log_density(D(a), b)"
    found = as_latex.equations(parse(text))[1]
    assert found.kind == "distribution"
    assert found.latex == r"\mathrm{log} \, D (v \mid m) = -\left|{v - m}\right|"


def test_the_modellers_names_stay():
    text = f"{HEAD}const n = 2\nfn sqrt(v) = n * v\nlet gate = sqrt(b)\npenalty gate"
    found = as_latex.equations(parse(text, constants={"n": 5}))
    assert [(equation.kind, equation.span.line, equation.latex) for equation in found[1:]] == [
        ("const", 8, "n = 5"),
        ("fn", 9, r"\mathit{sqrt} (v) = n \cdot v"),
        ("let", 10, r"\mathit{gate} = \mathit{sqrt} (b)"),
        ("penalty", 11, r"\mathrm{loss} \mathrel{{+}{=}} \mathit{gate}"),
    ]


@pytest.mark.parametrize("hiding", ["", "const tanh = 1"])
def test_edges_alone_show_their_default(hiding):
    *_, found = as_latex.equations(
        parse(f"model M over sequences\n{hiding}\nstate h : real[2]\nedge h -> h : q^-1")
    )
    assert (found.names, found.span.line) == (("h",), 4)
    assert all(part in found.latex for part in (r"\mathrm{tanh}", r"\mathit{h\_w1} \, q^{-1} \, h"))


def test_a_long_sum_or_product_is_no_deep_object():
    text = f"{HEAD}penalty {' + '.join(['a'] * 1200)} + {' / '.join(['b'] * 1200)}"
    assert as_latex.equations(parse(text))[-1].latex.count("+ a") == 1199


def test_labels_are_text_in_mathml():
    (equation,) = as_latex.equations(labelled(LABELS))
    texts = [element.text for element in ElementTree.fromstring(equation.mathml).iter()]
    assert set(texts) >= {*LABELS, "snake_case", "größe中"}


@needs_tex
def test_labels_appear_as_typed_on_the_page(tmp_path):
    if shutil.which("pdftotext") is None:
        pytest.skip("needs pdftotext")
    log = compiled(as_latex.render(labelled([*LABELS, "new\nline", "é中", *map(str, range(70))])), tmp_path)
    assert "Missing character" not in log
    assert "Overfull" not in log
    text = subprocess.check_output(["pdftotext", "-raw", "m.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert [label for label in (*LABELS, r"new\nline") if f"snake_case = {label}" not in text] == []
    assert "[U+4E2D]" in text
    assert "a_b over nodes" in text


@pytest.fixture(scope="module")
def networks():
    return [parse(path.read_text(encoding="utf-8")) for path in MODELS]


def test_every_model_has_all_its_equations(networks):
    for network in networks:
        found = as_latex.equations(network)
        defined = [name for e in found if e.kind in ("equation", "prior") for name in e.names]
        assert sorted(defined) == sorted([*network.equations, *network.priors])
        assert all(ElementTree.fromstring(equation.mathml).tag == "math" for equation in found)


@needs_tex
def test_every_model_compiles(networks, tmp_path):
    begin, end = r"\begin{document}", r"\end{document}"
    preambles, bodies = zip(*(as_latex.render(network).split(begin) for network in networks), strict=True)
    (preamble,) = set(preambles)
    log = compiled(preamble + begin + "".join(body.replace(end, "") for body in bodies) + end, tmp_path)
    assert "Missing character" not in log
