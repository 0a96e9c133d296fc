"""Showing a fit's progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from recnet.learning.history import History
from recnet.learning.settings import Settings

if TYPE_CHECKING:
    import rich.progress


class Progress:
    """Told of each piece of work. This one shows nothing."""

    def advance(self, restart: int, epoch: int, share: float) -> None:
        """`share` of the epoch is done. Both count from 0."""

    def finish_epoch(self, restart: int, history: History) -> None:
        """`history` has a new entry."""


class _Lines(Progress):
    """A line for each epoch, for a log."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def finish_epoch(self, restart: int, history: History) -> None:
        digits = 6 if self._settings.method == "gradient" else 10
        line = f"{self._place(restart, len(history.objective))}  objective {history.objective[-1]:.{digits}g}"
        if history.validation:
            line += "  validation:" + "".join(f" {k} {v:.6g}" for k, v in history.validation[-1].items())
        # Hours of training should not be lost because nobody reads the log any more.
        with suppress(OSError):
            self._show(line)

    def _show(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def _place(self, restart: int, epoch: int) -> str:
        restarts, epochs = max(self._settings.restarts, restart + 1), self._settings.epochs
        run = f"restart {restart + 1}/{restarts}  " if restarts > 1 else ""
        return f"{run}epoch {epoch:>{len(str(epochs))}}/{epochs}"


class _Bar(_Lines):
    """A display of the same lines above a bar."""

    def __init__(self, settings: Settings, bar: "rich.progress.Progress") -> None:
        super().__init__(settings)
        self._bar = bar
        self._task = bar.add_task("", total=settings.restarts * settings.epochs)

    def advance(self, restart: int, epoch: int, share: float) -> None:
        done = restart * self._settings.epochs + epoch + share
        self._bar.update(self._task, completed=done, description=self._place(restart, epoch + 1))

    def _show(self, line: str) -> None:
        self._bar.console.print(line, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def show_progress(wanted: bool | None, settings: Settings) -> Iterator[Progress]:
    """A bar on a terminal unless `wanted` is false; elsewhere plain lines if it is true, and else nothing."""
    terminal = sys.stderr is not None and sys.stderr.isatty()
    if sys.stderr is None or not (terminal if wanted is None else wanted):
        yield Progress()
    elif not terminal:
        yield _Lines(settings)
    else:
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(
            console=console, transient=True, redirect_stdout=False, refresh_per_second=5
        ) as bar:
            yield _Bar(settings, bar)
