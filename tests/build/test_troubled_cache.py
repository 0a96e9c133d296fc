"""A model loads whatever has happened to the cache, and never from a binary that cannot be trusted."""

import os
import shutil
import subprocess
import sys
import warnings

import pytest

from recnet.compiler.build import compiling as build
from recnet.compiler.build import cpu, library
from recnet.compiler.build.cache import Cache
from recnet.compiler.build.library import load_library, obtain_build
from recnet.errors import BuildError
from recnet.runtime.library import Build

OPTIONS = {"file": "parity.rn", "constants": None, "dtype": None}

LOAD = """
import shutil, sys
import recnet
from recnet.compiler.build import compiling as build

build.build = lambda _, folder: shutil.copytree(sys.argv[2], folder, dirs_exist_ok=True)
print(recnet.compile_source(sys.argv[1], file="parity.rn").dtype)
"""


@pytest.fixture
def original(text, monkeypatch):
    """The model's build. Further builds are copies of it, which spares the compilers."""
    built, _ = obtain_build(text, **OPTIONS)
    monkeypatch.setattr(
        build, "build", lambda _, folder: shutil.copytree(built.folder, folder, dirs_exist_ok=True)
    )
    return built


@pytest.fixture
def filled(text, original, store, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "_temporary_cache", lambda: Cache(tmp_path / "temporary"))
    obtain_build(text, **OPTIONS)
    return store.root


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def load_read_only(root, text, original):
    """In a process that file permissions bind, even if the tests run as root."""
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    if drop and (not shutil.which("setpriv") or subprocess.run([*drop, "true"], check=False).returncode):
        pytest.skip("root can write anywhere, and needs setpriv to give that up")
    paths = sorted([root, *root.rglob("*")])
    for path in paths:
        path.chmod(0o500)
    try:
        command = [*drop, sys.executable, "-c", LOAD, text, original.folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        for path in paths:
            path.chmod(0o700)
    assert (done.returncode, done.stdout) == (0, "float32\n"), done.stderr
    assert sorted([root, *root.rglob("*")]) == paths
    return done.stderr


def test_a_read_only_cache_serves_what_it_has(filled, text, original):
    assert load_read_only(filled, text, original) == ""


def test_what_a_read_only_cache_lacks_is_built_elsewhere(filled, text, original):
    remove(next(filled.glob("builds/*")))
    assert "set RECNET_CACHE" in load_read_only(filled, text, original)


@pytest.mark.parametrize(
    ("pattern", "replace", "mended"),
    [
        ("index/*", lambda path: path.write_bytes(bytes(100)), True),
        ("builds/*", lambda path: path.touch(), True),
        ("builds/*", lambda path: path.symlink_to("nowhere"), True),
        ("builds/*/*.so", lambda path: path.mkdir(), True),
        ("builds", lambda path: path.touch(), False),
    ],
)
def test_a_damaged_cache_is_mended_or_passed_by(filled, text, pattern, replace, mended):
    paths = list(filled.glob(pattern))
    assert paths
    for path in paths:
        remove(path)
        replace(path)
    with warnings.catch_warnings(record=True, action="always") as caught:
        built, _ = obtain_build(text, **OPTIONS)
    assert built.folder.is_relative_to(filled) == mended
    assert ["RECNET_CACHE" in str(each.message) for each in caught] == [True] * (not mended)
    assert built.load().CELL


def test_a_cache_from_a_newer_cpu_is_never_loaded(filled, text, original, monkeypatch):
    features = original.receipt["ingredients"]["features"]
    if not features:
        pytest.skip("needs a CPU with some extension")
    monkeypatch.setattr(cpu, "_listed", lambda: ["fpu", *features[1:]])
    monkeypatch.setattr(Build, "load", lambda build: pytest.fail("it was loaded"))
    # The real compiler still builds for the real CPU, so here the rebuild ends in an error.
    with pytest.raises(BuildError, match=f"this CPU lacks: {features[0]}"):
        load_library(text, **OPTIONS)
