import os
import shlex
import shutil
import subprocess
import sys

import pytest

from recnet.compiler.build.cache import Cache


@pytest.fixture(autouse=True)
def no_inherited_flags(monkeypatch):
    """These tests say what the flags are."""
    for name in ("CPPFLAGS", "CFLAGS", "LDFLAGS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty cache, which is also the one that recnet and its subprocesses use."""
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path / "cache"))
    return Cache(tmp_path / "cache")


@pytest.fixture
def wrapper(tmp_path):
    """Makes a C compiler that runs some shell commands and then the real one."""

    def make(commands, name="wrapped-cc"):
        path = tmp_path / name
        path.write_text(f'#!/bin/sh\n{commands}\nexec {shlex.quote(shutil.which("cc"))} "$@"\n')
        path.chmod(0o755)
        return str(path)

    return make


@pytest.fixture
def python():
    """Runs a program in a new process, which must succeed, and gives what it printed."""

    def run(program, *arguments, **environment):
        command = [sys.executable, "-c", program, *map(str, arguments)]
        variables = os.environ | {name: str(value) for name, value in environment.items()}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def text():
    """A small model. The tests share it, so that it is seldom built."""
    return """\
model Parity over trees(outdegree = 2)
const n = 4
input symbol : categorical(*)
state h : real[n]
output label : categorical(2) at supersource
edge symbol -> h
edge h -> h : q1^-1, q2^-1
edge h -> label
"""


@pytest.fixture(scope="session")
def terms(tmp_path_factory):
    """A file of data for that model."""
    path = tmp_path_factory.mktemp("data") / "small.terms"
    path.write_text("0\ta\n1\tb\n1\tf(a, b)\n0\tf(b, b)\n0\tf(a, a)\n1\tf(f(b, b), b)\n")
    return path
