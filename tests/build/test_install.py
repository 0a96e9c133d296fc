"""recnet as users get it. These tests fetch its dependencies with pip."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import recnet

pytestmark = pytest.mark.full

ROOT = Path(__file__).resolve().parents[2]

TRAIN = """
import sys
import recnet

assert recnet.__file__.startswith(sys.prefix), recnet.__file__
model, data = recnet.compile("parity.rn"), recnet.read(sys.argv[1])
model.fit(data, epochs=300, optimizer="adam", learning_rate=0.05)
model.save("parity.safetensors")
print(model.score(data)["label.accuracy"])
"""


PREDICT = """
import json, sys
import recnet, shipped

assert recnet.__file__.startswith(sys.prefix) and shipped.__file__.startswith(sys.prefix)
print(json.dumps(shipped.Model().predict_proba(recnet.read(sys.argv[1]))["label"].tolist()))
"""


def run(*command, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """A repository of the checkout's present files, without what git ignores."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    copy = tmp_path / "repository"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run("git", *settings, *command, folder=copy)
    return copy


def wheel_from_sdist(repository):
    run(sys.executable, "-m", "build", folder=repository)  # It builds the sdist, and the wheel from that.
    (wheel,) = repository.glob("dist/*.whl")
    return [wheel]


def git_url(repository):
    return [f"git+{repository.as_uri()}"]


def oldest_cython(repository):
    oldest = re.search(r"Cython>=([\d.]+)", (ROOT / "pyproject.toml").read_text())[1]
    return [repository, f"Cython=={oldest}"]


@pytest.mark.parametrize("requirements", [wheel_from_sdist, git_url, oldest_cython])
def test_an_installed_recnet_compiles_and_trains(requirements, repository, text, terms, store, tmp_path):
    tools, elsewhere = tmp_path / "venv" / "bin", tmp_path / "elsewhere"
    elsewhere.mkdir()
    run(sys.executable, "-m", "venv", tools.parent, folder=elsewhere)
    run(tools / "pip", "install", *requirements(repository), folder=elsewhere)
    shutil.rmtree(repository)

    (elsewhere / "parity.rn").write_text(text)
    assert run(tools / "python", "-c", TRAIN, terms, folder=elsewhere) == "1.0\n"
    assert "label.accuracy" in run(tools / "recnet", "score", "parity.safetensors", terms, folder=elsewhere)
    run(tools / "recnet", "compile", "parity.rn", "-o", ".", folder=elsewhere)
    run(tools / "python", "-c", "import parity; parity.Model.load('parity.safetensors')", folder=elsewhere)
    lines = [line for log in store.root.glob("builds/*/build.log") for line in log.read_text().splitlines()]
    assert lines
    assert [line for line in lines if not line.startswith("$ ")] == [], "no warnings"


def test_a_fitted_wheel_predicts_in_a_fresh_environment(repository, text, terms, tmp_path):
    model, data = recnet.compile_source(text, file="parity.rn"), recnet.read(terms)
    model.fit(data, epochs=20)
    model.save(tmp_path / "shipped.safetensors")
    run(sys.executable, "-m", "recnet", "compile", "shipped.safetensors", "-o", "out", folder=tmp_path)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./out", folder=tmp_path)
    (wheel,), (ours,) = tmp_path.glob("*.whl"), wheel_from_sdist(repository)
    sources = run("git", "ls-files", "recnet", "recnet_dsl", folder=repository).split()
    missing = set(sources) - set(zipfile.ZipFile(ours).namelist())
    assert [name for name in missing if not name.endswith(".pyx")] == []
    shutil.rmtree(tmp_path / "out")

    tools, bare = tmp_path / "venv" / "bin", {"CC": "false", "RECNET_CACHE": str(tmp_path / "unused")}
    run(sys.executable, "-m", "venv", tools.parent, folder=tmp_path)
    run(tools / "pip", "install", "--no-compile", wheel, ours, folder=tmp_path, **bare)
    printed = run(tools / "python", "-W", "error", "-c", PREDICT, terms, folder=tmp_path, PATH="", **bare)
    np.testing.assert_allclose(json.loads(printed), model.predict_proba(data)["label"], atol=1e-6)
    assert not (tmp_path / "unused").exists()
