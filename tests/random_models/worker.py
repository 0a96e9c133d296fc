"""Comparisons in a child process, since faulty compiled code may crash or never return."""

import faulthandler
import multiprocessing

from tests.random_models.compare import Outcome, compare

PATIENCE = 120
"""Seconds for one model."""


class Worker:
    """One child at a time, which is replaced when it is lost. It applies `function`."""

    def __init__(self, function=compare):
        self._function, self._child, self._pipe = function, None, None

    def run(self, *arguments, **options):
        if self._child is None:
            context = multiprocessing.get_context("fork")
            self._pipe, far = context.Pipe()
            self._child = context.Process(target=self._serve, args=(far,), daemon=True)
            self._child.start()
            far.close()
        try:
            self._pipe.send((arguments, options))
            if self._pipe.poll(PATIENCE):
                return self._pipe.recv()
            outcome = Outcome("hang", f"no answer in {PATIENCE} seconds")
        except (EOFError, ConnectionError):
            self._child.join()
            outcome = Outcome("crash", f"the process ended with status {self._child.exitcode}")
        self.close()
        return outcome

    def close(self):
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._pipe.close()
            self._child = None

    def _serve(self, pipe):
        self._pipe.close()
        faulthandler.enable(2)
        while True:
            arguments, options = pipe.recv()
            pipe.send(self._function(*arguments, **options))
