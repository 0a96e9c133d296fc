import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, and checks its exit status and that no fit ended badly."""

    def run(*arguments, status=0):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == status, done.stderr
        assert "FitWarning" not in done.stderr, done.stderr
        return done

    return run
