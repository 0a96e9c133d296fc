import ast
import io
import random
import sysconfig
import textwrap
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import recnet


def read(text, **options):
    return recnet.read(
        io.BytesIO(text if isinstance(text, bytes) else text.encode()), format="python", **options
    )


def flow(body):
    return read("async def f():\n" + textwrap.indent(body, " "), graph="flow")[0]


def mccabe(data):
    edges = np.add.reduceat(data.outdegrees + data.nodes["back_edges"], data.offsets[:-1])
    return (edges - np.diff(data.offsets) + 2).tolist()


def decisions(node):
    """Counted in the text's syntax, with no graph."""
    count = isinstance(node, ast.If | ast.While | ast.For | ast.AsyncFor | ast.ExceptHandler)
    if isinstance(node, ast.match_case):
        count = node.guard is not None or ast.dump(node.pattern) != "MatchAs()"
    scopes = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr
    return count + sum(decisions(each) for each in ast.iter_child_nodes(node) if not isinstance(each, scopes))


def agree_with_decisions(text):
    """The number of functions compared."""
    data = read(text, graph="flow")
    functions = [
        n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    counted = np.array([1 + decisions(each) for each in sorted(functions, key=lambda each: each.lineno)])
    assert len(data) == len(functions)
    if not functions:
        return 0
    whole = data.graph["unreachable"] == 0
    assert np.array(mccabe(data))[whole].tolist() == counted[whole].tolist()
    assert set(data.nodes["kind"][data.indegrees == 0]) == {"Entry"}
    assert set(data.nodes["kind"][data.outdegrees + data.nodes["back_edges"] == 0]) == {"Exit"}
    return whole.sum()


def test_syntax_trees_are_pythons_own():
    (record,) = read("def f(x):\n return -x").to_records()
    assert record["nodes"]["kind"] == [
        "arg",
        "arguments",
        "USub",
        "Load",
        "Name",
        "UnaryOp",
        "Return",
        "FunctionDef",
    ]
    assert record["children"] == [[], [0], [], [], [3], [2, 4], [5], [1, 6]]
    text = Path(textwrap.__file__).read_text(encoding="utf-8")
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    kinds = Counter(type(node).__name__ for function in functions for node in ast.walk(function))
    assert Counter(read(text).nodes["kind"]) == kinds


@pytest.mark.parametrize("graph", ["syntax", "flow"])
def test_every_def_is_a_structure(tmp_path, graph):
    path = tmp_path / "module.py"
    path.write_text("class A:\n def f(s):\n  def g(): lambda: 1\ntry: 1\nexcept E:\n async def h(): 1\n")
    found = {name: list(values) for name, values in recnet.read(path, graph=graph).graph.items()}
    assert found["name"] == ["A.f", "A.f.g", "h"]
    assert found["line"] == [2, 3, 6]
    assert found["file"] == ["module.py"] * 3
    assert len(read("x = 1", graph=graph)) == 0


# The nodes in the order of the text, from `Entry` at 0: each with its targets, and a `^` per back edge.
@pytest.mark.parametrize(
    ("body", "graph", "number"),
    [
        ("pass", "Pass 2", 1),
        ("x = [a for a in b if a or c]\nassert x", "Assign 2; Assert 3", 1),
        ("if a: return\nb", "If 2 3; Return 4; Expr 4", 2),
        ("if a: b\nelif c: raise\nelse: d", "If 2 3; Expr 6; If 4 5; Raise 6; Expr 6", 3),
        ("while a:\n if b: c", "While 2 4; If 3 ^; Expr ^", 3),
        ("while True: break", "While 2 3; Break 3", 2),
        (
            "async for a in b:\n if a: break\n continue\nelse: c",
            "AsyncFor 2 5; If 3 4; Break 6; Continue ^; Expr 6",
            3,
        ),
        ("while a:\n while b: c\n else: break", "While 2 5; While 3 4; Expr ^; Break 5", 3),
        ("async with a:\n with b: c", "AsyncWith 2; With 3; Expr 4", 1),
        (
            "try: a\nexcept E: return\nelse: b\nfinally: c",
            "Try 2 4; Expr 3; Expr 6; ExceptHandler 5; Return 7; Expr 7",
            2,
        ),
        ("try: a\nexcept* E: b", "TryStar 2 3; Expr 5; ExceptHandler 4; Expr 5", 2),
        ("try: return\nfinally: a\ndead", "Try 2; Return 3; Expr 4", 1),
        ("try:\n if a: raise\nfinally: return", "Try 2; If 3 4; Raise 4; Return 5", 2),
        (
            "match a:\n case 1: b\n case (2 | _) as x: c",
            "Match 2; match_case 3 4; Expr 6; match_case 5; Expr 6",
            2,
        ),
        ("match a:\n case x if x: b", "Match 2; match_case 3 4; Expr 4", 2),
        ("def g():\n if a: b\nclass C:\n if a: b", "FunctionDef 2; ClassDef 3", 1),
    ],
)
def test_flowgraphs(body, graph, number):
    data = flow(body)
    (record,) = data.to_records()
    last = len(record["children"]) - 1
    rows = zip(record["nodes"]["kind"], record["children"], record["nodes"]["back_edges"], strict=True)
    nodes = [
        " ".join([kind, *(str(last - to) for to in targets), *"^" * back]) for kind, targets, back in rows
    ]
    assert "; ".join(reversed(nodes)) == f"Entry 1; {graph}; Exit"
    assert mccabe(data) == [number]


def test_unreachable_statements_are_counted():
    data = flow("return\nif a:\n b\n c")
    assert (list(data.graph["unreachable"]), mccabe(data)) == ([3], [1])


def test_random_programs_have_one_path_more_than_decisions():
    choose = random.Random(0).choice
    forms = [
        "if a:", "if a:|elif b:|else:", "while a:", "for a in b:|else:", "with a:", "try:|finally:",
        "try:|except A:|except B:", "try:|except A:|else:|finally:", "def g():",
    ]  # fmt: skip

    def block(depth, looping):
        text = ""
        for _ in range(choose([0, 1, 1, 2]) if depth else 0):
            for head in choose(forms).split("|"):
                inside = head.startswith(("while", "for")) or (looping and head != "def g():")
                text += f"{head}\n{textwrap.indent(block(depth - 1, inside), ' ')}"
        return text + choose([*["a"] * 8, "return", "raise", *["break", "continue"] * looping]) + "\n"

    assert (
        agree_with_decisions(
            "".join(f"def f():\n{textwrap.indent(block(3, False), ' ')}" for _ in range(300))
        )
        > 200
    )


@pytest.mark.full
def test_the_standard_library_has_one_path_more_than_decisions():
    paths = Path(sysconfig.get_path("stdlib")).glob("*.py")
    assert sum(agree_with_decisions(path.read_bytes()) for path in paths) > 3000


@pytest.mark.parametrize(
    "content",
    [
        "# -*- coding: latin-1 -*- é\ndef é(): pass".encode("latin-1"),
        "#!/usr/bin/python\r\n# vim: fileencoding=cp850\r\ndef é():\r\n\tpass".encode("cp850"),
        "# coding: utf-8\ndef é(): pass".encode("utf-16"),
        "# coding: utf-8\ndef é(): pass".encode("utf-16-le"),
        "def é(): pass".encode("utf-8-sig"),
    ],
)
def test_encodings(content):
    assert list(read(content).graph["name"]) == ["é"]


def test_the_code_is_not_run_and_its_warnings_are_not_ours():
    with warnings.catch_warnings(action="error"):
        assert len(read("raise SystemExit\ndef f(x=1 / 0): return '\\d', 1if x else 2")) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("def f():\n print 'a'", "line 2: this is not valid Python"),
        ("def f():\n break", "line 2: .*`break` is outside a loop"),
        ("# coding: nonsense\n", "unknown encoding: nonsense"),
        ("# coding: hex\n", "no text encoding"),
        (b"\n\nx = '\xe9'", "line 3: this is not UTF-8"),
        ("x = " + "-" * 100_000 + "1", "nested too deeply"),
        ("x = " + "1 + " * 30_000 + "1", "nested too deeply"),
    ],
    ids=range(7),
)
def test_bad_source_is_refused_or_skipped(content, message):
    with pytest.raises(recnet.DataError, match=message):
        read(content, graph="flow")
    with pytest.warns(UserWarning, match=message):
        assert len(read(content, graph="flow", skip_bad=True)) == 0


def test_an_unknown_graph_is_refused():
    with pytest.raises(recnet.DataError, match='"syntax" or "flow"'):
        read("", graph="calls")


def test_chains_longer_than_the_recursion_limit():
    text = "def f():\n if a: b\n" + " elif a: b\n" * 1200
    assert mccabe(read(text, graph="flow")) == [1202]
    assert read(text).heights.max() > 1200
