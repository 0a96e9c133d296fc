"""What lets a process fork while its other threads are at work. In the child, they have simply vanished."""

import os
import threading
from contextlib import AbstractContextManager
from typing import Protocol
from weakref import WeakSet


class _Survivor(Protocol):
    def after_fork(self) -> None: ...


_survivors: WeakSet[_Survivor] = WeakSet()


def tell_of_forks(survivor: _Survivor) -> None:
    """Have the object's `after_fork` called in each child process, for as long as the object lives."""
    _survivors.add(survivor)


def lock_that_delays_forks() -> AbstractContextManager[bool]:
    """A lock for short work that must not be left half done. It lives as long as the process."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def _tell_survivors() -> None:
    for survivor in list(_survivors):
        survivor.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tell_survivors)
