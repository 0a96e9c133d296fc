"""Neither Cython nor the C compiler warns. `.ci/oldest` runs these with the oldest Cython that we allow."""

import subprocess
import sys
from pathlib import Path

import pytest

from recnet.compiler.build.library import obtain_build
from tests.compiler.agreement import CASES
from tests.support import MODELS

ROOT = Path(__file__).resolve().parents[2]


def remarks(text, file):
    built, _ = obtain_build(text, file=file, constants=None, dtype=None)
    return [line for line in (built.folder / "build.log").read_text().splitlines() if line[:2] != "$ "]


def test_a_model_builds_in_silence(text):
    assert remarks(text, "parity.rn") == []


@pytest.mark.full
@pytest.mark.parametrize("path", [CASES / "names.rn", MODELS / "binary_hrm.rn"], ids=lambda path: path.stem)
def test_larger_models_build_in_silence(path):
    assert remarks(path.read_text(encoding="utf-8"), path.name) == []


@pytest.mark.full
def test_the_fixed_extensions_are_translated_in_silence(tmp_path):
    command = [sys.executable, "-m", "cython", "-3", "-o", tmp_path, *sorted(ROOT.glob("recnet/**/*.pyx"))]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert list(tmp_path.glob("*.c"))
