"""A save that the system cuts short leaves the old file, and nothing that piles up."""

import signal
import subprocess
import sys

from recnet._support.files import atomic_write
from tests.model.cases import tagger

SAVER = """
import os, resource, signal, sys, recnet
model = recnet.load(sys.argv[1], backend="reference")
model.params["C"] = model.params["C"] + 1
for _ in range(3):
    if not (child := os.fork()):
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        model.save(sys.argv[1])
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), len(os.listdir(os.path.dirname(sys.argv[1]))))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
try:
    model.save(sys.argv[1])
except recnet.RecnetError as error:
    print(error)
"""


def test_kill_9_and_a_limit_on_size(tmp_path):
    tagger().save(file := tmp_path / "m[1]")
    before = file.read_bytes()
    done = subprocess.run([sys.executable, "-c", SAVER, file], capture_output=True, text=True)
    expected = [f"{-signal.SIGKILL} 2"] * 3 + [f"cannot write {file}: file too large"]
    assert done.stdout.splitlines() == expected, done.stderr
    assert file.read_bytes() == before
    assert list(tmp_path.iterdir()) == [file]


def test_the_draft_of_a_living_writer_is_left_alone(tmp_path):
    with atomic_write(tmp_path / "m") as slow:
        slow.write(b"slow")
        tagger().save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"slow"]
