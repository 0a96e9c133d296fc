"""A process for each contender, so that it shares no allocator, library or setting with another."""

import ctypes
import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any

from contenders import Runner

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_runners: dict[str, Runner] = {}


class Worker:
    """Every call waits for its answer, so only one process works at a time.

    A `pinned` one keeps to the same core as all the others. A `hoarding` one never gives memory back to the
    system, which spares a library that allocates at every step its page faults.
    """

    def __init__(self, *, pinned: bool = True, hoarding: bool = False) -> None:
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, initializer=_set_up, initargs=(pinned, hoarding))

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return self._pool.submit(function, *arguments).result()

    def start(self, key: str, runner: str, workload: object, options: Mapping[str, object]) -> None:
        """Make a runner, named as `MODULE.CLASS` within `contenders`, and keep it under `key`."""
        self.call(_start, key, runner, workload, options)

    def ask(self, key: str, method: str, *arguments: object) -> Any:
        return self.call(_ask, key, method, arguments)

    def clear(self) -> None:
        self.call(_clear)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _set_up(pinned: bool, hoarding: bool) -> None:
    os.dup2(2, 1)  # Standard output is for the tables.
    if pinned and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if hoarding and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _start(key: str, runner: str, workload: object, options: Mapping[str, object]) -> None:
    module, name = runner.split(".")
    _runners[key] = getattr(import_module(f"contenders.{module}"), name)(workload, **options)


def _ask(key: str, method: str, arguments: tuple[object, ...]) -> Any:
    return getattr(_runners[key], method)(*arguments)


def _clear() -> None:
    _runners.clear()
