"""Warnings about data and fits are given here, at the line of the program that called recnet."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from recnet.errors import DataWarning, FitWarning

_OURS = ("recnet", "recnet_dsl", "contextlib", "functools")
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def warn_of_data(message: str, *, always: bool = False) -> None:
    """Warn of doubtful data. Python shows a line's warning once, unless `always` asks for each time."""
    frame, level = _caller()
    if always:
        module = frame.f_globals.get("__name__", "recnet")
        warnings.warn_explicit(message, DataWarning, frame.f_code.co_filename, frame.f_lineno, module)
    else:
        warnings.warn(message, DataWarning, stacklevel=level)


def warn_of_fit(message: str) -> None:
    """Say what is doubtful about a fit, or about its checkpoint."""
    if (held := _held.get()) is None:
        warnings.warn(message, FitWarning, stacklevel=_caller()[1])
    else:
        held.append(message)


def warn_again(warning: Warning) -> None:
    """Repeat a warning that was caught in a task on a part."""
    warnings.warn(warning, stacklevel=_caller()[1])


@contextmanager
def held_fit_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings about fits, and show none."""
    token = _held.set(messages := list[str]())
    try:
        yield messages
    finally:
        _held.reset(token)


def _caller() -> tuple[FrameType, int]:
    """Return the innermost frame outside recnet, and its `stacklevel` for the function that asks."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    return frame, level
