"""nutpie's sampler on a `Posterior`, with a progress bar and Ctrl-C."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from recnet._support.extras import require
from recnet.errors import RecnetError
from recnet.learning.kinds import Array
from recnet.uncertainty.posterior import Posterior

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
        self._done = [0] * chains
        self._lock, self._stopped = threading.Lock(), False
        self._failure: BaseException | None = None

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
            lambda _, __, chain: partial(self._record, chain),
            [np.dtype(np.float64)] * len(values),
            [value.shape for value in values.values()],
            list(values),
            coords={dim: list(map(str, range(size))) for dim, size in sizes.items()},
            dims=dict(dims),
            make_initial_point_fn=self._start,
        )
        sampler = None
        try:
            with _display(progress, len(self._done), self._length) as show:
                sampler = nutpie.sample(
                    compiled, chains=len(self._done), cores=1, blocking=False, progress_bar=False, **settings
                )
                while True:
                    try:
                        return sampler.wait(timeout=POLL)
                    except TimeoutError:
                        pass
                    finally:
                        show(self._done)
        except KeyboardInterrupt:
            complete = [chain for chain, done in enumerate(self._done) if done >= self._length]
            if sampler is None or not complete:
                raise
            return sampler.abort().isel(chain=complete)
        except RuntimeError as error:
            raise self._failure or RecnetError(f"the sampler failed: {str(error).splitlines()[0]}") from None
        finally:
            with self._lock:  # No chain may use the model once its caller has given up the model's lock.
                self._stopped = True
            if sampler is not None:
                with suppress(RuntimeError, ValueError):
                    sampler.cancel()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Use the model from one of nutpie's threads, which would turn an error into mere text."""
        with self._lock:
            if self._stopped:
                raise RecnetError("the sampler was stopped")
            try:
                yield
            except BaseException as error:
                self._failure = error
                raise

    def _log_density(self, place: Array) -> tuple[float, Array]:
        with self._turn():
            return self._posterior(place)

    def _start(self, seed: int) -> Array:
        with self._turn():
            return self._posterior.scattered(seed)

    def _record(self, chain: int, place: Array) -> dict[str, Array]:
        self._done[chain] += 1
        return {name: np.asarray(value, order="C") for name, value in self._expand(place).items()}


@contextmanager
def _display(wanted: bool | None, chains: int, length: int) -> Iterator[Callable[[list[int]], None]]:
    """A bar on a terminal unless `wanted` is false; elsewhere plain lines if it is true, and else nothing."""

    def place(done: list[int]) -> str:
        finished = min(sum(done) // length, chains - 1)
        draw = sum(done) - finished * length
        return f"chain {finished + 1}/{chains}  draw {draw:>{len(str(length))}}/{length}"

    terminal, shown = sys.stderr is not None and sys.stderr.isatty(), 0

    def line(done: list[int]) -> None:
        nonlocal shown
        if (due := sum(done) * LINES // length) > shown:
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
            yield lambda done: bar.update(task, completed=sum(done), description=place(done))
