import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from recnet._support.files import atomic_write, check_writable
from recnet.errors import RecnetError


def put(path):
    with atomic_write(path) as file:
        file.write(b"new")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    return path


def test_the_old_file_stands_until_the_end_and_passes_on_its_mode(old):
    old.chmod(0o600)
    check_writable(old)
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert contents(old.parent) == {"out": b"new"}
    assert old.stat().st_mode & 0o777 == 0o600


def test_an_interruption_leaves_nothing(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert contents(old.parent) == {"out": b"old"}


def test_a_full_disk(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RecnetError, match=r"cannot write .*out: the disk is full"):
        put(old)
    assert contents(old.parent) == {"out": b"old"}


@pytest.mark.parametrize("attempt", [put, check_writable])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("none/out", "none does not exist"),
        (".", "is a folder"),
        ("out/x", "not a directory"),
        ("x" * 300, "long"),
    ],
)
def test_an_unwritable_path(old, attempt, name, words):
    with pytest.raises(RecnetError, match=words):
        attempt(old.parent / name)
    assert contents(old.parent) == {"out": b"old"}


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
def test_a_read_only_file_is_not_replaced(old):
    old.chmod(0o444)
    with pytest.raises(RecnetError, match="permission denied"):
        put(old)


def test_a_link_stays_a_link(old):
    link = old.with_name("link")
    link.symlink_to("out")
    put(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_writable(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        put(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_redirected_standard_output_is_appended_to(old):
    script = "from recnet._support.files import atomic_write\n"
    script += "with atomic_write('/dev/stdout') as f: f.write(b'new')"
    with old.open("ab") as output:
        subprocess.run(
            [sys.executable, "-c", script], stdout=output, check=True, cwd=Path(__file__).parents[2]
        )
    assert old.read_bytes() == b"oldnew"
