"""The flags of `fit` do what its options do, and a fitted file can be trained on."""

import json
from pathlib import Path

import numpy as np
import pytest

import recnet
from tests.model.cases import LINE, TREES

OPTIONS = "--backend reference --epochs 3"
FIT = f"fit fitted.safetensors data.jsonl {OPTIONS}"
STORED = Path(__file__).parents[1] / "model" / "stored"


def params(file):
    return dict(recnet.load(file, backend="reference").params)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--weights w", {"weights": "w"}),
        ("--class-weights balanced", {"class_weights": "balanced"}),
        (
            "--class-weights label:0=3 --class-weights label:2=.5",
            {"class_weights": {"label": {0: 3, 2: 0.5}}},
        ),
        ("""--class-weights '{"label": {"1": 4}}'""", {"class_weights": {"label": {1: 4}}}),
        ("--freeze A1,A2 --freeze E", {"freeze": ["A1", "A2", "E"]}),
        ("--schedule cosine", {"schedule": "cosine"}),
        ("--optimizer adamw --weight-decay 0.5", {"optimizer": "adamw", "weight_decay": 0.5}),
        ("--method lbfgs", {"method": "lbfgs"}),
        ("--seed 5 --batch-size 1", {"seed": 5, "batch_size": 1}),
    ],
)
@pytest.mark.filterwarnings("ignore::recnet.FitWarning")
def test_a_fitted_file_is_trained_on_as_in_python(run, flags, options):
    weighted = (tree | {"graph": {"w": weight}} for tree, weight in zip(TREES, (1, 4, 0.5), strict=True))
    Path("data.jsonl").write_text("".join(json.dumps(tree) + "\n" for tree in weighted))
    run(f"{FIT} -o new {flags}")
    model = recnet.load("fitted.safetensors", backend="reference")
    model.fit(recnet.read("data.jsonl"), epochs=3, **options)
    np.testing.assert_equal(params("new"), dict(model.params))
    assert not np.array_equal(params("new")["C"], params("fitted.safetensors")["C"])


def test_training_on_resumes_from_a_checkpoint(run):
    run(f"{FIT} -o short --checkpoint c --resume --freeze E")
    run(f"{FIT} -o resumed --checkpoint c --resume --freeze E --epochs 6")
    run(
        FIT.replace("fitted.safetensors", "-") + " -o whole --freeze E --epochs 6",
        stdin=Path("fitted.safetensors").read_bytes(),
    )
    assert Path("resumed").read_bytes() == Path("whole").read_bytes() != Path("short").read_bytes()


def test_training_on_reads_as_before_and_needs_no_option(run):
    Path("line.rn").write_text(LINE)
    Path("line.csv").write_text("id,x,y\na,1,3\nb,2,5\nc,3,-9\nd,4,9\n")
    run(
        "fit line.rn line.csv -o first --backend reference --epochs 0 "
        "--data-option by=id --data-option missing=-9"
    )
    for parts in ("", "--by-part --validation line.csv"):
        log = run(f"fit first line.csv -o second --backend reference {parts}").stderr
        assert "warning" not in log
        assert (params("second")["w"], params("second")["b"]) == pytest.approx((2, 1), abs=1e-3)
        assert recnet.load("second", backend="reference").read_options == {"by": ["id"], "missing": ["-9"]}
    assert "converged after" in run("fit first line.csv -o second --backend reference").stderr


def test_each_kind_of_warning_takes_one_line(run):
    shouted = (
        Path("data.jsonl").read_text().replace("good", "GOOD").replace("bad", "BAD").replace("film", "FILM")
    )
    Path("data.jsonl").write_text(shouted)
    lines = run(f"{FIT} -o new -q --method lbfgs --batch-size 2").stderr.splitlines()
    assert all(line.startswith("warning: ") for line in lines)
    assert [sum(words in line for line in lines) for words in ("differs in case", "no use for")] == [1, 1]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        (f"{FIT} -o fitted.safetensors", 2, "would overwrite the input"),
        (f"{FIT} -o new --set n=9", 2, "--set cannot change"),
        (f"{FIT} -o new --dtype float32", 2, "--dtype cannot change"),
        (f"{FIT} -o new --freeze Q", 2, "no parameter `Q`"),
        (f"{FIT} -o new --class-weights 0=2", 2, "OUTPUT:VALUE=WEIGHT"),
        (f"{FIT} -o new --class-weights label:0=2 --class-weights label:0=3", 2, "twice"),
        (f"{FIT} -o new --class-weights {{label", 2, "not JSON"),
        (f"{FIT} -o new --weights absent", 1, "`absent`"),
        (f"fit {STORED}/neural_tree_1.safetensors data.jsonl -o new {OPTIONS}", 1, "neural tree"),
    ],
    ids=range(9),
)
def test_what_cannot_be_done_is_refused(run, line, status, words):
    assert words in run(line, status).stderr
    assert not Path("new").exists()
