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
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", *sorted(ROOT.glob("examples/**/*.md"))]
"""The pages whose links are checked, but whose commands need data sets and are not run."""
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


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def relative_links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in relative_links(page) if not resolves(link)]


def page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_the_examples_run(page, tmp_path):
    for program in re.findall(r'^```.* needs="(.+?)"', page.read_text(encoding="utf-8"), re.MULTILINE):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=page_id)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


def test_a_broken_link_is_caught(tmp_path):
    (tmp_path / "other.md").write_text("## A model's `fit`\n\n```sh\n# A comment\n```\n")
    good = ["#top", "other.md", "other.md#a-models-fit"]
    bad = ["#bottom", "absent.md", "other.md#a-comment"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n" + " ".join(f"[link]({link})" for link in good + bad))
    assert broken_links(page) == bad


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "README.md"
    listed = {contents.parent / link for link in relative_links(contents)}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {contents}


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
