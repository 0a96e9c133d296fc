"""Tries inputs in a child process under caps, so that a crash or a hang is pinned on one of them."""

import multiprocessing
import resource
import signal
import tempfile
import traceback
import warnings
from contextlib import chdir, contextmanager

from recnet import RecnetError, limits

MEMORY = 2 << 30
OUTCOMES = ("accepted", "refused")
"""Any other outcome is the description of a fault."""


@contextmanager
def must_succeed():
    """Around the checks of a result, where even a `RecnetError` is a fault."""
    try:
        yield
    except RecnetError as error:
        raise AssertionError(f"the result is not usable: {error}") from error


def outcome(function, path, options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)
        try:
            function(path, **options)
        except RecnetError as error:
            assert str(error).encode()
            return "refused"
    return "accepted"


def outcomes(make, numbers, seconds):
    """Each number with its outcome. `make(number)` writes an input's files here, and returns its call."""
    done = 0
    while done < len(numbers):
        with tempfile.TemporaryDirectory() as folder:
            receiver, sender = multiprocessing.Pipe(duplex=False)
            arguments = (make, numbers[done:], seconds, folder, sender)
            child = multiprocessing.get_context("fork").Process(target=_work, args=arguments, daemon=True)
            child.start()
            sender.close()
            for number in numbers[done:]:
                done += 1
                try:
                    # The child's own timer counts CPU time, and would not end one that sleeps.
                    if not receiver.poll(30 * seconds):
                        child.kill()
                    yield number, receiver.recv()
                except EOFError:
                    child.join()
                    yield number, _death(child.exitcode, seconds)
                    break
            child.join()


def _death(status, seconds):
    if status == -signal.SIGPROF:
        return f"no answer in {seconds} s of CPU time"
    return f"the process ended with {signal.Signals(-status).name if status < 0 else f'status {status}'}"


def _work(make, numbers, seconds, folder, sender):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Low enough that all it allows is done in the time.
    limits.memory = 16 << 20
    for number in numbers:
        with tempfile.TemporaryDirectory(dir=folder) as own, chdir(own):
            try:
                call = make(number)
                signal.setitimer(signal.ITIMER_PROF, seconds)
                found = outcome(*call)
            except Exception:
                found = traceback.format_exc(limit=-4)
            signal.setitimer(signal.ITIMER_PROF, 0)
        sender.send(found)
