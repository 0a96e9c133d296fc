"""The examples in the manual of the last release run unchanged, on that release's example files."""

import io
import subprocess
import tarfile

import pytest

from tests import test_docs

RELEASE = "641e0bc"
FILES = ("README.md", "docs", "examples")

pytestmark = pytest.mark.full


def git(*arguments):
    """Return what git prints, or nothing where it or the release's commit is missing."""
    try:
        return subprocess.run(["git", *arguments], cwd=test_docs.ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return b""


PAGES = [
    name
    for name in git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").decode().splitlines()
    if name.endswith(".md")
]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(git("archive", RELEASE, *FILES))) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.skipif(not PAGES, reason=f"needs the commit {RELEASE} in the history")
@pytest.mark.parametrize("page", PAGES or ["README.md"])
def test_the_examples_run(page, release, tmp_path, monkeypatch):
    monkeypatch.setattr(test_docs, "ROOT", release)
    test_docs.test_the_examples_run(release / page, tmp_path)
