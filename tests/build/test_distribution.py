"""What recnet's own wheel is told to hold. `test_install.py` looks into a real one."""

import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_every_data_file_is_package_data():
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    listing = subprocess.check_output(["git", "ls-files", "recnet", "recnet_dsl"], cwd=ROOT, text=True)
    files = [Path(name) for name in listing.splitlines() if not name.endswith((".py", ".pyx"))]
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    patterns = settings["tool"]["setuptools"]["package-data"]["*"]
    assert {Path("recnet/py.typed"), Path("recnet_dsl/py.typed")} <= set(files)
    assert [file for file in files if not any(map(file.match, patterns))] == []
