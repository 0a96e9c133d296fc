"""What lets a process fork while its other threads are at work. In the child, they have simply vanished."""

import os
import sys
import threading
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol
from weakref import WeakSet

__all__ = ["cached_property", "importing", "lock_that_delays_forks", "tell_of_forks"]

_LONGEST_IMPORT_SECONDS = 30


class _Survivor(Protocol):
    def after_fork(self) -> None: ...


_survivors: WeakSet[_Survivor] = WeakSet()


def tell_of_forks(survivor: _Survivor) -> None:
    """Have its `after_fork` called in each child, for as long as it lives."""
    _survivors.add(survivor)


def lock_that_delays_forks() -> AbstractContextManager[bool]:
    """A lock for short work that must not be left half done. It lives as long as the process."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class _Importing:
    """Threads do not wait for each other here, which could deadlock with the locks of the modules."""

    def __init__(self) -> None:
        self._threads: list[int] = []
        self._gate = threading.RLock()

    def __enter__(self) -> None:
        with self._gate:
            self._threads.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        self._threads.remove(threading.get_ident())

    def before_fork(self) -> None:
        deadline = time.monotonic() + _LONGEST_IMPORT_SECONDS
        self._gate.acquire()
        while set(self._threads) - {threading.get_ident()} and time.monotonic() < deadline:
            self._gate.release()
            time.sleep(0.001)
            self._gate.acquire()

    def after_fork(self) -> None:
        self._gate.release()


importing = _Importing()
"""Put around an import in a function, it delays forks: a child would hang on a half-imported module."""


def _tell_survivors() -> None:
    for survivor in list(_survivors):
        survivor.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tell_survivors)
    os.register_at_fork(
        before=importing.before_fork,
        after_in_parent=importing.after_fork,
        after_in_child=importing.after_fork,
    )

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property:
        """That of Python 3.12. The older one has a lock for all instances, which a child inherits."""

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __set_name__(self, owner, name):
            self._name = name

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._name] = self._compute(instance)
            return value
