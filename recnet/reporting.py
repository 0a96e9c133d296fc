"""Warnings about data, at the line of the program that called recnet."""

import sys
import warnings

from recnet.errors import DataWarning

_OURS = ("recnet", "recnet_dsl", "contextlib", "functools")


def warn_of_data(message: str, *, always: bool = False) -> None:
    """Python shows a line's warning once. `always` shows it each time, as for a file that is read again."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    if always:
        module = frame.f_globals.get("__name__", "recnet")
        warnings.warn_explicit(message, DataWarning, frame.f_code.co_filename, frame.f_lineno, module)
    else:
        warnings.warn(message, DataWarning, stacklevel=level)
