import os
import signal
from functools import partial
from pathlib import Path
from unittest import mock

import pytest

from recnet.compiler import pipeline
from recnet.compiler.passes.verify import verify

SHARED = Path(__file__).resolve().parents[2] / "shared"

# The tests and their subprocesses never touch the user's cache. Their own lasts from one run to the next.
os.environ["RECNET_CACHE"] = str(Path(__file__).resolve().parents[1] / ".recnet_cache")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--update-golden", action="store_true", help="rewrite the expected texts in tests/golden"
    )


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets that may lie beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED


@pytest.fixture(autouse=True, scope="session")
def _verify_after_every_pass():
    """Every program that a test compiles in this process goes through the verifier."""
    with mock.patch.object(pipeline, "steps", partial(pipeline.steps, check=verify)):
        yield
