import json
import signal
from pathlib import Path

import pytest

import recnet
from recnet.cli import main
from tests.model.cases import LINE, TAGGER, TREES, same, snapshot, tagger

SLOW = "--backend reference"


def leaves(count, **more):
    return {"word": ["good"] * count, "label": [0] * count} | more


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"children": [[], ', ["JSON"]),
        (json.dumps({"children": [[1], [0]], "nodes": leaves(2)}), ["cycle", "node 0"]),
        (json.dumps({"children": [[], [7]], "nodes": leaves(2)}), ["child 7 is out of range", "node 1"]),
        (json.dumps({"children": [[], [], [], [0, 1, 2]], "nodes": leaves(4)}), ["3 children", "node 3"]),
        (json.dumps({"nodes": leaves(2, label=[0, 9])}), ["`label`", "9 is out of range", "node 1"]),
    ],
)
@pytest.mark.parametrize(
    "command", ["fit model.rn bad.jsonl -o fitted.safetensors", "score fitted.safetensors bad.jsonl"]
)
def test_bad_data_is_placed_and_no_file_changes(run, command, line, words):
    Path("bad.jsonl").write_text(f"{json.dumps(TREES[0])}\n{line}\n")
    before = files()
    result = run(f"{command} {SLOW}", 1)
    assert all(part in result.stderr for part in ["bad.jsonl, line 2", *words]), result.stderr
    assert (result.stdout, files()) == ("", before)


@pytest.mark.parametrize(
    "command",
    [
        "check bad.rn",
        "compile bad.rn -o out",
        "inspect bad.rn",
        "fit bad.rn data.jsonl -o out",
        "verify bad.rn data.jsonl",
    ],
)
def test_a_bad_model_is_placed(run, command):
    Path("bad.rn").write_text(TAGGER.replace("q2^", "q3^"))
    result = run(command, 1)
    assert result.stderr.startswith("error[RN105]")
    assert "bad.rn:9:" in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["fit model.rn data.jsonl -o out", "compile model.rn -o out"])
def test_a_missing_c_compiler_is_named(start, command, tmp_path_factory):
    process = start(command, CC="no-such-compiler", RECNET_CACHE=str(tmp_path_factory.mktemp("cache")))
    _, message = process.communicate()
    assert process.returncode == 1
    assert all(words in message for words in ("no-such-compiler", "install", "reference"))
    assert "Traceback" not in message
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check none.rn", "none.rn"),
        ("check model.rn --set m=3", "`m`"),
        (f"fit model.rn none.jsonl -o out {SLOW}", "none.jsonl"),
        (f"fit model.rn data.jsonl -o none/out {SLOW}", "none does not exist"),
        (f"fit model.rn data.jsonl -o out --limit memory=10 {SLOW}", "`memory` is 10"),
        ("score model.rn data.jsonl", "not a saved model"),
        ("predict . data.jsonl", "cannot be read"),
    ],
)
def test_what_cannot_be_done_has_status_1_before_any_training(run, command, words):
    result = run(command, 1)
    assert words in result.stderr
    assert "epoch" not in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "train",
        "fit model.rn data.jsonl",
        "fit model.rn data.jsonl -o out --epochs -1",
        "fit model.rn data.jsonl -o data.jsonl",
        "fit - - -o out",
        f"fit model.rn data.jsonl -o out --method newton {SLOW}",
        "check model.rn --set n",
        "check model.rn --set n=wide",
        "check model.rn --limit patience=3",
        "inspect model.rn data.jsonl --term a",
        f"predict fitted.safetensors data.jsonl --given word {SLOW}",
    ],
)
def test_bad_usage_has_status_2(run, command):
    before = files()
    assert run(command, 2).stderr
    assert files() == before


@pytest.mark.parametrize(
    ("error", "words"), [(MemoryError, "out of memory"), (KeyboardInterrupt, "interrupted")]
)
def test_a_failure_while_writing_leaves_no_file(run, monkeypatch, error, words):
    def fail(*_):
        yield "half\n"
        raise error

    monkeypatch.setattr("recnet.cli.destinations.json_lines", fail)
    before = files()
    assert words in run(f"predict fitted.safetensors data.jsonl -o out {SLOW}", 1).stderr
    assert files() == before


@pytest.mark.parametrize(("rate", "kept"), [("1e60", True), ("1e200", False)])
def test_divergence_saves_the_last_good_epoch_if_there_is_one(run, rate, kept):
    Path("line.rn").write_text(LINE)
    line = f"fit line.rn - -o out --optimizer sgd --learning-rate {rate} --dtype float64 {SLOW}"
    assert "diverged in epoch" in run(line, 1, stdin='{"nodes": {"x": [0], "y": [1]}}').stderr
    assert Path("out").exists() == kept


def test_ctrl_c_saves_the_parameters(start):
    process = start("fit model.rn data.jsonl -o out --epochs 1000000000 --dtype float64")
    assert process.stderr.readline().startswith("epoch")
    process.send_signal(signal.SIGINT)
    try:
        _, log = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, log
    assert "interrupted after" in log
    assert not same(snapshot(recnet.load("out", backend="reference")), snapshot(tagger()))


def test_a_closed_pipe_is_quiet(start):
    process = start(f"predict fitted.safetensors data.jsonl {SLOW}")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_one_line(start):
    with Path("/dev/full").open("w") as full:
        process = start("check model.rn", stdout=full)
    assert (process.stderr.read(), process.wait()) == ("error: No space left on device\n", 1)


@pytest.mark.parametrize(
    ("stream", "command"), [("stdin", ["check", "-"]), ("stdout", ["check", "model.rn"])]
)
def test_a_closed_standard_stream_is_named(stream, command, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(f"sys.{stream}", None)
        assert main(command, standalone_mode=False) == 1
    assert capsys.readouterr().err == f"error: standard {stream[3:]}put is closed\n"
