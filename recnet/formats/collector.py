"""This module pauses garbage collection during reading, since a reader's objects all live until it ends."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause Python's cycle collector.

    Only the call that stopped it restarts it, so a `gc.disable()` stands.
    """
    global _paused
    if not gc.isenabled():
        yield
        return
    try:
        _paused = True
        gc.disable()
        yield
    finally:
        gc.enable()
        _paused = False


def _resume_in_child() -> None:
    """Restart the collector in a forked child, which lacks the thread that paused it."""
    global _paused
    if _paused:
        gc.enable()
        _paused = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
