"""nutpie's sampler on a `Posterior`, with a progress bar and Ctrl-C."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

from recnet._support.extras import require
from recnet.errors import RecnetError
from recnet.learning.kinds import Array
from recnet.uncertainty.posterior import Posterior

T = TypeVar("T")

POLL = 0.2
"""The seconds between two looks at the chains."""
LINES = 5
"""A log gets so many lines for each chain."""


def libraries() -> tuple[Any, Any]:
    """nutpie and ArviZ, or an error that names the extra."""
    with warnings.catch_warnings(
        action="ignore", category=FutureWarning
    ):  # ArviZ announces its next version.
        nutpie, arviz = (
            require(name, extra="bayes", purpose="`sample_parameters`") for name in ("nutpie", "arviz")
        )
    return nutpie, arviz


class Chains:
    """One run of the sampler. The chains go one after another, since they share the model's workspace."""

    def __init__(
        self,
        posterior: Posterior,
        expand: Callable[[Array], Mapping[str, Array]],
        *,
        chains: int,
        length: int,
    ) -> None:
        """`expand` gives the values to record for a place. `length` counts the warm-up too."""
        self._posterior, self._expand, self._length = posterior, expand, length
        self._chains, self._done = chains, 0
        self._lock, self._stopped = threading.Lock(), False
        self._failure: Exception | None = None

    def run(self, dims: Mapping[str, tuple[str, ...]], progress: bool | None, **settings: Any) -> Any:
        """Give nutpie's result. After Ctrl-C it has only the chains that were complete, if any was."""
        nutpie, _ = libraries()
        values = self._expand(np.zeros(self._posterior.size))
        sizes = {d: n for name, value in values.items() for d, n in zip(dims[name], value.shape, strict=True)}
        compiled = require(
            "nutpie.compiled_pyfunc", extra="bayes", purpose="`sample_parameters`"
        ).from_pyfunc(
            self._posterior.size,
            lambda: self._log_density,
            lambda *_: self._record,
            [np.dtype(np.float64)] * len(values),
            [value.shape for value in values.values()],
            list(values),
            coords={dim: list(map(str, range(size))) for dim, size in sizes.items()},
            dims=dict(dims),
            make_initial_point_fn=self._start,
        )
        sampler = None
        try:
            with _display(progress, self._chains, self._length) as show:
                sampler = nutpie.sample(
                    compiled, chains=self._chains, cores=1, blocking=False, progress_bar=False, **settings
                )
                trace = None
                while trace is None:
                    with suppress(TimeoutError):
                        trace = sampler.wait(timeout=POLL)
                    if self._failure is not None:
                        raise self._failure
                    show(self._done)
                return trace
        except KeyboardInterrupt:
            if sampler is None or self._done <= self._length:
                raise
            trace = sampler.abort()  # It fills the draws that are missing with NaN.
            last = np.asarray(trace.posterior[next(iter(values))])[:, -1]
            return trace.isel(chain=np.flatnonzero(~np.isnan(last.reshape(len(last), -1)[:, 0])))
        except RuntimeError as error:
            if error is self._failure:
                raise
            raise RecnetError(f"the sampler failed: {str(error).splitlines()[0]}") from None
        finally:
            with self._lock:  # No chain may use the model once its caller has given up the model's lock.
                self._stopped = True
            if sampler is not None:
                with suppress(RuntimeError, ValueError):
                    sampler.cancel()

    def _in_turn(self, work: Callable[[], T], otherwise: T) -> T:
        """Use the model from one of nutpie's threads. An error there is a panic, so `run` raises it."""
        with self._lock:
            if not (self._stopped or self._failure):
                try:
                    return work()
                except Exception as error:
                    self._failure = error
        return otherwise

    def _log_density(self, place: Array) -> tuple[float, Array]:
        """Once the result is of no use, a normal density lets the chains end quietly."""
        return self._in_turn(lambda: self._posterior(place), (-float(place @ place) / 2, -place))

    def _start(self, seed: int) -> Array:
        return self._in_turn(lambda: self._posterior.scattered(seed), np.ones(self._posterior.size))

    def _record(self, place: Array) -> dict[str, Array]:
        self._done += 1
        return {name: np.asarray(value, order="C") for name, value in self._expand(place).items()}


@contextmanager
def _display(wanted: bool | None, chains: int, length: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal unless `wanted` is false; elsewhere plain lines if it is true, and else nothing."""

    def place(done: int) -> str:
        finished = min(done // length, chains - 1)
        draw = done - finished * length
        return f"chain {finished + 1}/{chains}  draw {draw:>{len(str(length))}}/{length}"

    terminal, shown = sys.stderr is not None and sys.stderr.isatty(), 0

    def line(done: int) -> None:
        nonlocal shown
        if (due := done * LINES // length) > shown:
            shown = due
            with suppress(OSError):
                print(place(done), file=sys.stderr, flush=True)

    if sys.stderr is None or not (terminal if wanted is None else wanted):
        yield lambda _: None
    elif not terminal:
        yield line
    else:
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=chains * length)
            yield lambda done: bar.update(task, completed=done, description=place(done))
