"""What a user waits for: a prediction, a file, a compilation, a new process."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

import recnet
from cases import PEERS, Case, plain
from cases.neural import workload_of
from corpora import FILES
from race import Bench, Disagreement, Form, Outcome, in_turn
from results import Figure, Result
from workload import model_file

CALLS, START_UP = "Single calls", "Start-up"
CAPTIONS = {
    CALLS: "Milliseconds, on one thread.",
    START_UP: (
        "Milliseconds for a whole new process, which may use every core. "
        "recnet compiles tree_lstm.rn, and Cython an empty module. The saved model is sentiment.rn."
    ),
}
_MOST_BUILDS = 3
_PREDICT = """import recnet
print(recnet.load("model.safetensors").predict(recnet.read("tree.ptb"))["label"].tolist())
"""


def _call(name: str, title: str, outcome: Outcome, calls: int, peer: str, target: float) -> Result:
    seconds = outcome.seconds
    figures = {"recnet": plain(1e3 * seconds["recnet"] / calls)}
    if peer in seconds:
        figures["The peer"] = plain(1e3 * seconds[peer] / calls)
        figures["Times as fast"] = Figure(seconds[peer] / seconds["recnet"], target)
    return Result(name, CALLS, {"Call": title, "Against": PEERS[peer]}, figures, outcome.notes)


def _predict(bench: Bench, name: str) -> Result:
    workload = workload_of(bench, "treebank", "sentiment", 64, 1)
    contenders = {"recnet": [Form("recnet", "in_recnet.Predictor")]}
    if "dynet" in bench.peers:
        contenders["dynet"] = [Form("dynet, unbatched", "in_dynet.Predictor")]
    outcome = bench.race(workload, contenders, tolerances=(1e-3, 0))  # Rounding may break a tie either way.
    return _call(name, "`predict` one tree, n = 64", outcome, len(workload.data), "dynet", 2)


def _read(bench: Bench, name: str) -> Result:
    contenders = {"recnet": [Form("recnet", "readers.Recnet")]}
    if "nltk" in bench.peers:
        contenders["nltk"] = [Form("nltk", "readers.NLTK")]
    outcome = bench.race(bench.folder / FILES["treebank"], contenders, tolerances=(0, 0))
    return _call(name, "`read` the treebank", outcome, 1, "nltk", 10)


def _run(folder: str | Path, *command: str, **environment: str) -> str:
    environment["PYTHONPATH"] = str(Path(recnet.__file__).parents[1])  # The same recnet, from any folder.
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"`{shlex.join(command)}` failed:\n{done.stderr}")
    return done.stdout


def _start_up(
    name: str,
    labels: Mapping[str, str],
    actions: Mapping[str, Callable[[], object]],
    rounds: int,
    target: float,
) -> Result:
    times: dict[str, list[float]] = {title: [] for title in actions}
    for number in range(rounds):
        for title in in_turn(list(actions), number):
            began = time.perf_counter()
            actions[title]()
            times[title].append(1e3 * (time.perf_counter() - began))
    figures = {title: plain(found) for title, found in times.items()}
    figures["Times as long"] = Figure(np.divide(*times.values()), target, at_most=True)
    return Result(name, START_UP, dict(labels), figures)


def _compile(bench: Bench, name: str, *, bare: bool) -> Result:
    def model() -> None:
        with tempfile.TemporaryDirectory() as folder:
            code = "import recnet, sys; recnet.compile(sys.argv[1])"
            _run(folder, sys.executable, "-c", code, str(model_file("tree_lstm")), RECNET_CACHE=folder)

    def empty() -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "empty.pyx").touch()
            if not bare:
                _run(folder, sys.executable, "-m", "Cython.Build.Cythonize", "-3", "-i", "empty.pyx")
            else:
                compiler, headers = shlex.split(os.environ.get("CC") or "cc"), sysconfig.get_path("include")
                _run(folder, sys.executable, "-m", "cython", "-3", "empty.pyx")
                _run(
                    folder, *compiler, "-O3", "-shared", "-fPIC", f"-I{headers}", "empty.c", "-o", "empty.so"
                )

    tools = "`cython` and `cc`" if bare else "`cythonize -i`"
    labels = {"What": "a cold compile", "Against": tools}
    return _start_up(name, labels, {"recnet": model, "The other": empty}, min(bench.rounds, _MOST_BUILDS), 6)


def _load(bench: Bench, name: str) -> Result:
    workload = workload_of(bench, "treebank", "sentiment", 64, 1)
    model, tree = recnet.compile(model_file("sentiment")), workload.data[0]
    model.prepare(tree, alphabets=workload.alphabets)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.safetensors"))
        recnet.write(tree, Path(folder, "tree.ptb"))
        actions = {
            "recnet": lambda: _run(folder, sys.executable, "-c", _PREDICT),
            "The other": lambda: _run(folder, sys.executable, "-c", "import numpy"),
        }
        if actions["recnet"]().strip() != str(model.predict(tree)["label"].tolist()):
            raise Disagreement("the loaded model predicts other labels than the saved one")
        labels = {"What": "load and predict", "Against": "`import numpy`"}
        return _start_up(name, labels, actions, 2 * bench.rounds, 3)


CASES = [
    Case("call-predict", _predict, "treebank", ("dynet",)),
    Case("call-read", _read, "treebank", ("nltk",)),
    Case("start-compile", partial(_compile, bare=False)),
    Case("start-compile-bare", partial(_compile, bare=True)),
    Case("start-load", _load, "treebank"),
]
