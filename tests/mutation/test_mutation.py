"""A slice of the run, and proof that the worker notices each kind of fault."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import recnet
from recnet.formats.registry import FORMATS
from tests.mutation import samples
from tests.mutation.targets import TARGETS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the caps")

PLANTED = """
import json, os, signal, warnings
from recnet import DataError
from tests.mutation.worker import must_succeed, outcomes

def refuse(_): raise DataError("bad")
def spin(_):
    while True: pass

FAULTS = [
    refuse,
    lambda _: [][0],
    lambda _: os.kill(os.getpid(), signal.SIGSEGV),
    spin,
    lambda _: bytes(3 << 30),
    lambda _: warnings.warn("overflow", RuntimeWarning),
    must_succeed()(refuse),
    str,
]
print(json.dumps(list(outcomes(lambda number: (FAULTS[number], "file", {}), range(len(FAULTS)), 0.2))))
"""


def python(*arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("count", [1000, pytest.param(20_000, marks=pytest.mark.full)])
def test_each_input_gives_a_result_or_an_error(count):
    rows = [line.split() for line in python("-m", "tests.mutation", f"--count={count}").splitlines()[1:]]
    tallies = {name: list(map(int, numbers)) for name, *numbers in rows}
    assert sum(tallies.pop("all")) == count
    assert list(tallies) == list(TARGETS)
    assert all(accepted and refused for accepted, refused, _ in tallies.values()), tallies


def test_each_fault_is_pinned_on_its_input():
    words = [
        "refused",
        "IndexError",
        "SIGSEGV",
        "no answer",
        "MemoryError",
        "overflow",
        "not usable",
        "accepted",
    ]
    found = json.loads(python("-c", PLANTED))
    assert [number for number, _ in found] == list(range(len(words)))
    assert all(word in outcome for word, (_, outcome) in zip(words, found, strict=True)), found


def test_every_format_is_tried():
    assert {format.name for format in FORMATS} <= set(TARGETS)


@pytest.mark.filterwarnings("ignore:.*for a title")
@pytest.mark.parametrize("format", samples.READERS)
def test_the_samples_are_valid_and_recognised(format, tmp_path):
    (tmp_path / "more.ax").write_text(samples.INCLUDED)
    for text in samples.READERS[format]:
        (path := tmp_path / "data").write_text(text, "utf-8")
        assert recnet.read(path).to_records() == recnet.read(path, format=format).to_records() != []
