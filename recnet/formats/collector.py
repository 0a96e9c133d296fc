"""A reader's many small objects all live until it ends, so searching them for garbage only takes time."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Only the call that stops Python's cycle collector starts it again. A user's `gc.disable()` stands."""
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
    """The thread that would have done it is gone."""
    global _paused
    if _paused:
        gc.enable()
        _paused = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
