"""recnet as users get it. These tests fetch its dependencies with pip."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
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
    (log,) = store.root.glob("builds/*/build.log")
    assert [line for line in log.read_text().splitlines() if not line.startswith("$ ")] == [], "no warnings"
