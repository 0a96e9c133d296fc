"""Checking, lowering, interpreting and typesetting recurse on expressions. Each takes this room itself."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recnet_dsl._host.forks import lock_that_delays_forks

# A chain of `let`s can be as deep as the limit on operations. Calls between Python functions use no C stack.
_FRAMES = 2_000_000
_lock = lock_that_delays_forks()
_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raise the interpreter's recursion limit until the last thread leaves this context."""
    with _lock:
        _limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_FRAMES, _limits[0]))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_limits.pop())
