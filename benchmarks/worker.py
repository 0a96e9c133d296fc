"""One contender in a process of its own, so that it shares no allocator, library or setting with another."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from contenders import Base, Contender

_runner: Base


class Worker:
    """Every call waits for its answer, so only one process works at a time."""

    def __init__(self, contender: Contender, workload: object, batch: int) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pool.submit(_start, contender.module, workload, batch).result()

    def loss(self) -> float:
        return self._pool.submit(_loss).result()

    def steps(self, count: int) -> None:
        self._pool.submit(_steps, count).result()

    def seconds(self, passes: int, *, training: bool) -> float:
        """The mean time of a pass over the trees."""
        return self._pool.submit(_seconds, passes, training).result()

    def close(self) -> None:
        self._pool.shutdown()


def _start(module: str, workload: object, batch: int) -> None:
    global _runner
    os.dup2(2, 1)  # Standard output is for the table.
    _runner = import_module(f"contenders.{module}").Runner(workload, batch)


def _loss() -> float:
    return _runner.loss()


def _steps(count: int) -> None:
    _runner.steps(count)


def _seconds(passes: int, training: bool) -> float:
    began = time.perf_counter()
    if training:
        _runner.train(passes)
    else:
        for _ in range(passes):
            _runner.loss()
    return (time.perf_counter() - began) / passes
