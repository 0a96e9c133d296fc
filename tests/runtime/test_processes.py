"""Threads as the rest of the process meets them: how many there are, when they end, and forks."""

import multiprocessing
import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet._support.cores import usable_cores
from recnet.runtime.executor import Call
from recnet_dsl._host import recursion
from tests.model.cases import TAGGER, TREES, records, same, snapshot, tagger

pytestmark = [
    pytest.mark.usefixtures("eager_threads"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
linux = pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux about the process")
PATIENCE = 60


def in_child(work):
    """What `work` gives in a forked process. One that hangs fails the test."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(work()))
    child.start()
    theirs.close()
    try:
        assert ours.poll(PATIENCE), "the child hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


@contextmanager
def stopped_after(owner, name, work):
    """Another thread that does `work`, held at the end of its first call of `owner.name`."""
    original, arrived, leave = getattr(owner, name), threading.Event(), threading.Event()
    thread = threading.Thread(target=work)

    def pausing(*arguments):
        result = original(*arguments)
        if threading.current_thread() is thread:
            arrived.set()
            leave.wait()
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, pausing)
        thread.start()
        try:
            assert arrived.wait(PATIENCE)
            yield
        finally:
            leave.set()
            thread.join()


def threaded():
    return tagger(backend="compiled", threads=2)


def use(model):
    data = records(*TREES * 20)
    model.params["C"] = model.params["C"] * 2
    model.fit(data, epochs=2)
    return snapshot(model) | {"likelihood": model.log_likelihood(data)}


def test_a_model_that_has_used_threads_works_on_both_sides_of_a_fork():
    model = threaded()
    use(model)
    assert same(in_child(lambda: use(model)), use(model))


@pytest.mark.parametrize("call", ["gradient", "fit"])
def test_a_child_has_the_model_as_it_was_before_another_threads_call(call):
    model, data = threaded(), records(*TREES * 20)
    with stopped_after(Call, "run", lambda: getattr(model, call)(data)):
        found = in_child(lambda: use(model))
    assert same(found, use(threaded()))


def test_forks_while_compiled_code_runs():
    model, data, enough = threaded(), records(*TREES * 3000), threading.Event()
    expected = model.gradient(data)

    def keep_busy():
        while not enough.is_set():
            model.gradient(data)

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        assert all(same(in_child(lambda: model.gradient(data)), expected) for _ in range(5))
    finally:
        enough.set()
        thread.join()


def test_a_fork_waits_for_the_parsers_lock():
    held = threading.Event()

    def hold():
        with recursion._lock:
            held.set()
            time.sleep(0.1)

    threading.Thread(target=hold).start()
    held.wait()
    assert in_child(lambda: recnet.compile_source(TAGGER, backend="reference").dtype) == np.float32


@linux
def test_by_default_a_model_takes_the_cores_that_it_is_allowed():
    def threads_on(cores):
        os.sched_setaffinity(0, cores)
        return tagger(backend="compiled")._state.engine.backend._executor._threads

    allowed = sorted(os.sched_getaffinity(0))
    assert in_child(lambda: [threads_on(allowed), threads_on(allowed[:1])]) == [usable_cores(), 1]


@linux
def test_no_thread_runs_between_calls():
    def running():
        own = str(threading.get_native_id())
        others = [task for task in Path("/proc/self/task").iterdir() if task.name != own]
        return [task for task in others if "\tR " in (task / "status").read_text()]

    def comes_to_rest():
        use(threaded())
        for _ in range(500):
            with suppress(OSError):  # A thread has just ended.
                if not running():
                    return True
            time.sleep(0.01)
        return False

    assert in_child(comes_to_rest)
