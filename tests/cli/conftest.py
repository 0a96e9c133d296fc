import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from recnet.cli import main
from tests.model.cases import TAGGER, TREES, tagger


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with a model, its data, and the model as a saved file."""
    monkeypatch.chdir(tmp_path)
    Path("model.rn").write_text(TAGGER)
    Path("data.jsonl").write_text("".join(json.dumps(tree) + "\n" for tree in TREES))
    tagger().save("fitted.safetensors")
    return tmp_path


@pytest.fixture
def run():
    """Run a command line in this process. An exception that would be a traceback fails the test."""

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def start():
    """Start a command line as a process of its own."""
    started = []

    def start(line, stdout=subprocess.PIPE, **environment):
        command = [sys.executable, "-m", "recnet", *shlex.split(line)]
        env = os.environ | environment
        started.append(subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=env))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
