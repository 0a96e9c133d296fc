"""A checkpoint is a saved model that also holds where its fit began, and how far that has come."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recnet._support.arguments import ArgumentError
from recnet._support.files import atomic_write, check_writable, is_stream, reporting
from recnet._support.reporting import warn_of_fit
from recnet.backend import Arrays
from recnet.errors import ModelError, RecnetError
from recnet.formats.inputs import is_read
from recnet.learning.training_state import TrainingState
from recnet.storage import Resumable, Saved, damaged, holds_saved, load_saved, write_saved
from recnet.storage.migration import migrated

WORK_PER_WRITE = 10
"""An epoch is not written until training has run so many times as long as the last write took."""


class CheckpointFile:
    """This `recnet.learning.training_state.Checkpointer` keeps the state of a fit in a file."""

    def __init__(self, file: str, *, resume: bool) -> None:
        """Refuse a file that cannot be written, and with `resume` read it."""
        check_writable(file)
        if is_stream(file):
            raise ArgumentError(f"{file}: a checkpoint is replaced as the fit goes on, so it must be a file")
        self.marks: dict[int, TrainingState] = {}
        self.moved = False
        self._file, self._failing, self._due = file, False, -math.inf
        self._path = Path(file).absolute()  # The process may change its folder meanwhile.
        self._kept: dict[int, Callable[[], Arrays]] = {}
        self._unwritten = False
        self._read = self._load() if resume else None

    def keep_apart(self, model: str, sets: Iterable[object], options: Mapping[str, Any]) -> None:
        """Refuse to take the place of the model's text, a part of some data, or anything but a model."""
        parts = (part for each in sets if isinstance(each, list | tuple) for part in each)
        for name in (model, *(part for part in parts if isinstance(part, str | os.PathLike))):
            if is_read(self._file, name, options):
                raise ArgumentError(f"the checkpoint would overwrite the input {self._file}")
        with reporting(self._file):
            if self._path.is_file() and self._path.stat().st_size and not holds_saved(self._file):
                raise ArgumentError(
                    f"{self._file} holds no model, and the checkpoint would replace it; "
                    "give the checkpoint another name, or remove that file"
                )

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """Write the last epoch, whatever has broken off the fit."""
        if error is not None:
            self._flush()

    def _load(self) -> tuple[Saved, Resumable] | None:
        if not Path(self._file).exists():
            warn_of_fit(f"there is no checkpoint {self._file} yet, so the fit starts afresh")
            return None
        saved = load_saved(self._file)
        if saved.checkpoint is None:
            raise ModelError(
                f"{self._file}: it is a saved model, but no checkpoint\n"
                "help: to train it further, `load` it and `fit`"
            )
        with self.reading():
            return saved, migrated(saved.checkpoint)

    def _restore(self, saved: Saved, stored: Resumable) -> Saved:
        """Take each restart's training state from the file, and return the model with which the fit began."""
        origin = stored.arrays["origin"]
        self.marks = {int(k): TrainingState.unpacked(v) for k, v in stored.arrays.items() if k != "origin"}
        epochs = int(origin["count"]["epochs"].item())
        return replace(saved, params=origin["params"], epochs=epochs, provisional=())

    def _require_at_most(self, epochs: int) -> None:
        if (done := max((state.epochs for state in self.marks.values()), default=0)) > epochs:
            raise ArgumentError(
                f"{self._file}: cannot resume: the checkpoint has {done} epochs, and `epochs` is {epochs}\n"
                "help: `epochs` is the total, with those that are done"
            )

    def _follow(self, origin: Saved, notes: Mapping[str, Any]) -> None:
        """Write this first model and these notes with every epoch from now on."""
        self._origin, self._notes, self._read = origin, notes, None

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, ValueError, TypeError, OverflowError) as error:
            raise damaged(self._file, f"its checkpoint does not fit its model ({error})") from None

    def note(self, restart: int, mark: TrainingState, kept: Callable[[], Arrays]) -> None:
        self.marks[restart], self._kept[restart] = mark, kept
        self._unwritten = True
        if time.monotonic() >= self._due:
            self._flush()

    def _flush(self) -> None:
        """Write the latest epoch, if it is not written, with the best parameters so far for a model."""
        if self._unwritten:
            epochs = self._origin.epochs + sum(self.marks[restart].epochs for restart in self._kept)
            self._write(self._best(), epochs)

    def _best(self) -> Callable[[], Arrays]:
        return self._kept[max(self._kept, key=lambda restart: self.marks[restart].rank)]

    def finish(self, params: Arrays, epochs: int, *, best: bool) -> None:
        """Write the model as the fit leaves it; or with its `best` epoch, if one has ended."""
        kept = self._best() if best and self._kept else lambda: params
        try:
            self._write(kept, epochs)
        except KeyboardInterrupt:  # It came too late to stop anything but this.
            self._write(kept, epochs)
        if self._failing:
            warn_of_fit(f"the checkpoint {self._file} lacks the end of this fit")

    def _write(self, params: Callable[[], Arrays], epochs: int) -> None:
        began, origin = time.monotonic(), self._origin
        arrays = {str(restart): state.packed() for restart, state in self.marks.items()}
        arrays["origin"] = {"params": origin.params, "count": {"epochs": np.array(origin.epochs, np.uint64)}}
        resumable = Resumable(self._notes, arrays)
        saved = replace(origin, params=params(), epochs=epochs, provisional=(), checkpoint=resumable)
        try:
            with atomic_write(self._path) as stream:
                write_saved(saved, stream)
            self._failing = self._unwritten = False
        except (RecnetError, MemoryError) as error:
            already, self._failing = self._failing, True
            if not already:
                cause = str(error) or f"there is no memory to write {self._file}"
                warn_of_fit(f"{cause}; the fit goes on, and will try the checkpoint again")
        ended = time.monotonic()
        self._due = ended + WORK_PER_WRITE * (ended - began)
