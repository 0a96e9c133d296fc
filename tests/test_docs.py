"""Runs the examples in the README and the manual, each page in a process and a folder of its own.

A `python` block runs in the page's namespace, an `sh` block in bash, and an `rn` block must be a whole model.
A block with `title="NAME"` is first written to that file, and one with `needs="PROGRAM"` skips the page
where that is missing. Commands that install, or that run the tests and the linters, do nothing here.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"^ *(?P<fence>`{3,})(?P<language>\w*)(?P<options>[^`\n]*)\n(?P<body>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)
IDLE_COMMANDS = ("pip", "pip3", "pytest", "ruff", "mypy", "cython-lint", "lint-imports")


def run_blocks(page):
    import recnet_dsl

    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        body, line = textwrap.dedent(block["body"]), text.count("\n", 0, block.start("body"))
        print(f"--- {page.name}:{line}", flush=True)
        if title := re.search(r'title="(.+?)"', block["options"]):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(body, encoding="utf-8")
        # The blank lines make errors cite the page's own line numbers.
        if block["language"] in ("python", "py"):
            exec(compile("\n" * line + body, str(page), "exec"), namespace)
        elif block["language"] in ("sh", "bash", "shell"):
            subprocess.run(["bash", "-e", "-c", f"{body}\n"], check=True)
        elif block["language"] == "rn":
            recnet_dsl.parse("\n" * line + body, file=str(page))


def run_page(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    python = shlex.quote(sys.executable)
    launcher = f'case "$1 $2" in "-m venv"|"-m pip"|"-m pytest") exit;; esac\nexec {python} "$@"'
    commands = dict.fromkeys((*IDLE_COMMANDS, "activate", "../../.ci/run"), "")
    commands |= {"python": launcher, "python3": launcher, "recnet": f'exec {python} -m recnet "$@"'}
    tools = folder / ".venv" / "bin"
    for path in (tools, folder / ".ci"):
        path.mkdir(parents=True)
    for name, script in commands.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    return subprocess.run(
        [sys.executable, __file__, page],
        cwd=folder,
        env=os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    for program in re.findall(r'^```.* needs="(.+?)"', page.read_text(encoding="utf-8"), re.MULTILINE):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("language", "body", "cause"),
    [
        ("python", "1 / zero", "ZeroDivisionError"),
        ("sh", "pip install . && cat absent.txt\ntrue", "absent.txt"),
        ("rn", "model Empty over nothing", "RN001"),
    ],
)
def test_a_broken_example_is_caught(tmp_path, language, body, cause):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nzero = 0\n```\n\n```{language}\n{body}\n```\n")
    done = run_page(page, tmp_path)
    assert done.returncode != 0
    assert cause in done.stdout


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())  # As at the prompt.
    run_blocks(Path(sys.argv[1]))
