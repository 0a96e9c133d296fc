"""`recnet data`, and what a mismatch between model and data says."""

import json
from pathlib import Path

import pytest

import recnet
from tests.model.cases import interpreted, records

AWKWARD = [
    "q",
    "q1",
    "q_L",
    "if",
    "input",
    "from",
    "a b",
    "a_b",
    "a-b",
    "",
    "2nd",
    'x"\\\n',
    "größe",
    "e\u0301",
]
AWKWARD += [
    "tanh",
    "leaf",
    "Name",
    "#",
    "\u2212",
    "x\u00b2",
    "\U0001f600\x1b",
    "optional",
    "position",
    "\ud800",
]
VALUES = {
    "text": ["a", None],
    "whole": [1, 1],
    "real": [0.5, None],
    "vector": [[1, 2.5], None],
    "truth": [True, False],
    "mixed": [1, "a"],
    "nothing": [None, None],
    "choices": [["a", "b"], "a"],
    "partial": [[1, None], [1, 2]],
    "huge": [1e300, -1e308],
}


def described(run, *structures):
    stdin = "".join(json.dumps(structure) + "\n" for structure in structures)
    facts = json.loads(run("data - --format json", stdin=stdin).stdout)
    assert run("data -", stdin=stdin).stdout.endswith(facts["model"])
    run("check -", stdin=run("data - --format rn", stdin=stdin).stdout)
    model, data = interpreted(facts["model"], dtype="float32"), records(*structures)
    model.prepare(data)
    return facts, model._state.binder.bind(data).values


@pytest.mark.parametrize(
    ("children", "header"),
    [
        ([[]], "nodes"),
        ([[], [0], [1]], "sequences"),
        ([[], [None, 0]], "trees(outdegree = 2)"),
        ([[], []], "trees(outdegree = 1)"),
        ([[], [0], [0, 1, 1]], "dags(outdegree = 3)"),
    ],
)
def test_the_header_is_the_narrowest_that_fits(run, children, header):
    assert described(run, {"children": children})[0]["model"] == f"model Name over {header}\n"


def test_no_data_is_no_failure(run):
    assert described(run)[0]["structures"] == 0


def test_awkward_names_are_all_declared(run):
    nodes = {name: [0.5, place + 0.5] for place, name in enumerate(AWKWARD)}
    _, values = described(run, {"nodes": nodes, "links": {"if": [[], [-1.5]]}})
    assert [bound.data[-1] for bound in values.values()] == [
        place + 0.5 for place in range(len(AWKWARD) - 1)
    ] + [-1.5]


@pytest.mark.parametrize("level", ["nodes", "graph", "links"])
def test_every_kind_of_value_binds_or_is_explained(run, level):
    def structure(at):
        wrap = {"nodes": lambda x: [x, x], "graph": lambda x: x, "links": lambda x: [[], [None, x]]}[level]
        return {"children": [[], [None, 0]], level: {name: wrap(pair[at]) for name, pair in VALUES.items()}}

    facts, values = described(run, structure(0), structure(1))
    assert list(values) == list(VALUES)[:6]
    assert all(f'# "{name}" ' in facts["model"] for name in list(VALUES)[6:])


def test_the_counts_of_a_folder_and_a_file(run):
    Path("bank").mkdir()
    Path("bank/a.mrg").write_text("(4 (3 good) (2 film))\n(1 (2 a) (2 (2 b) (2 c) (2 film)))")
    facts = json.loads(run("data bank bank/a.mrg --format json").stdout)
    assert [facts[key] for key in ("structures", "nodes", "links", "outdegree", "depth")] == [4, 18, 14, 3, 2]
    label, word, file = facts["attributes"]
    assert (label["range"]["min"], label["range"]["max"], label["distinct"]) == (1, 4, 4)
    assert (word["absent"], word["commonest"][0], file["absent"]) == (6, {"value": "film", "count": 4}, 2)


def test_bad_records_are_skipped_with_a_line_each(run):
    Path("t.csv").write_text("a,b\n1,2\n3\n4,5\n6\n")
    assert "line 3" in run("data t.csv", 1).stderr
    with pytest.warns(UserWarning, match="skipped"):
        assert len(recnet.read("t.csv", skip_bad=True).nodes["a"]) == 2
    for command in ("fit", "predict", "score", "sample", "inspect", "verify", "data"):
        assert "--skip-bad" in run(f"{command} --help").stdout


def test_warnings_are_one_line_each(start):
    Path("t.csv").write_text("wrod,label\ngood,2\n3\nbad,1\n4\n")
    process = start("score fitted.safetensors t.csv --skip-bad --backend reference")
    lines = process.communicate()[1].splitlines()
    assert [line.partition(" ")[0] for line in lines] == ["warning:"] * 3
    assert "did you mean `wrod`" in lines[-1]


@pytest.mark.parametrize(
    ("header", "declaration", "words"),
    [
        ("dags", "weigth : real", "nodes have `Weight`.*links have `bond`\nhelp: did you mean `Weight`"),
        ("dags", "mol_mass : real", 'structures have `mol mass`.*\nhelp: .*`from "mol mass"`'),
        ("dags", "bond : real", "only an input declared `per link`"),
        ("dags", "bonds : real", "`from bond per link`"),
        ("dags", "Weight : real per link", "without `per link`"),
        ("trees(outdegree = 2)", "Weight : real", r"outdegree = 3.*`data.binarized\(\)`"),
    ],
)
def test_a_mismatch_says_what_would_mend_it(header, declaration, words):
    nodes, links = {"Weight": [1, 2, 3, 4]}, {"bond": [[], [], [], [1, 1, 2]]}
    data = records(
        {"children": [[], [], [], [0, 1, 2]], "nodes": nodes, "links": links, "graph": {"mol mass": 1}}
    )
    with pytest.raises(recnet.DataError, match=words):
        interpreted(f"model M over {header}\ninput {declaration}\n").states(data)


def test_reversing_is_advised_only_where_it_helps():
    model, upwards = (
        interpreted("model M over trees\nstate h : real\nh = 1\n"),
        records({"children": [[2], [2], []]}),
    )
    with pytest.raises(recnet.DataError, match=r"data.reversed\(\)"):
        model.states(upwards)
    assert len(model.states(upwards.reversed())["h"]) == 3
    with pytest.raises(recnet.DataError, match=r"`over dags`$"):
        model.states(records({"children": [[1, 2], [2], []]}))
