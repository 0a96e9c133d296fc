import signal
from pathlib import Path

import pytest

from recnet.storage import load_saved

FIT = "fit model.rn data.jsonl --dtype float64 --threads 1 --batch-size 2"


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.full)])
def test_a_stopped_process_is_resumed_to_the_same_bytes(run, start, stop):
    process = start(f"{FIT} -o out --epochs 1000000000 --checkpoint c --resume")
    assert "starts afresh" in process.stderr.readline()
    for _ in range(50):
        assert process.stderr.readline().startswith("epoch")
    process.send_signal(stop)
    process.communicate(timeout=120)
    done = load_saved("c").epochs
    assert run("predict c data.jsonl").stdout.count("\n") == 3
    log = run(f"{FIT} -o resumed --epochs {done + 5} --checkpoint c --resume").stderr
    assert log.count("objective") in (5, 6)  # The count has the epoch that Ctrl-C cut short.
    run(f"{FIT} -o whole --epochs {done + 5} -q")
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()
    assert not list(Path().glob(".*.tmp"))


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--resume", 2, "--resume needs --checkpoint"),
        ("--checkpoint -", 2, "needs a file"),
        ("--checkpoint ./out", 2, "would overwrite the checkpoint"),
        ("--checkpoint data.jsonl", 2, "would overwrite the input"),
        ("--checkpoint none/c", 1, "cannot write none/c"),
        ("--checkpoint fitted.safetensors --resume", 1, "no checkpoint"),
    ],
)
def test_a_checkpoint_that_cannot_serve_is_refused_before_training(run, flags, status, words):
    log = run(f"{FIT} -o out --backend reference {flags}", status).stderr
    assert words in log
    assert "objective" not in log
