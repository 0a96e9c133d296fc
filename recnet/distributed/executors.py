"""An executor runs a task on each part. The local one keeps the parts in this process."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import recnet.formats.reading
from recnet._support.arguments import ArgumentError
from recnet._support.reporting import warn_again
from recnet.backend import Arrays
from recnet.distributed.worker import PartError, PartWorker, Reply, Result, Task, perform
from recnet.errors import DataError


class PartitionExecutor(ABC):
    """An executor keeps the parts. Each is the name of a file, or else `Structures` or their future."""

    all_at_hand: bool
    """This is true if all parts are in memory, so that going from one to another costs nothing."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.names = [part if isinstance(part, str) else f"part {at}" for at, part in enumerate(parts)]
        self.counts: dict[int, tuple[int, int]] = {}
        """These are the numbers of structures and nodes in each part that has been read."""
        self._warned: set[str] = set()

    def map(
        self,
        task: Task,
        part_worker: PartWorker | None = None,
        params: Arrays | None = None,
        only: Sequence[int] | None = None,
    ) -> Iterator[Any]:
        """Yield the result of `task` on each part, or on `only` those, in that order."""
        parts = range(len(self.names)) if only is None else only
        for part, result in zip(parts, self._results(task, part_worker, params or {}, parts), strict=True):
            for note in (*result.reading.notes, *result.task.notes):
                if str(note) not in self._warned:
                    self._warned.add(str(note))
                    warn_again(note)
            if result.reading.error is not None:
                raise self._unreadable(part, result.reading.error)
            if self.counts.setdefault(part, result.reading.value) != result.reading.value:
                raise PartError(f"{self.names[part]}: this part has changed since it was first read")
            if (error := result.task.error) is not None:
                raise self._placed(part, error)
            yield result.task.value

    @abstractmethod
    def _results(
        self, task: Task, part_worker: PartWorker | None, params: Arrays, parts: Sequence[int]
    ) -> Iterable[Result]: ...

    def _unreadable(self, part: int, error: BaseException) -> BaseException:
        if part in self.counts:
            return PartError(f"{self.names[part]}: this part is lost, and cannot be read again: {error}")
        return self._placed(part, error)

    def _placed(self, part: int, error: BaseException) -> BaseException:
        """Name the part in an error that names no file, since structures are counted within their part."""
        if type(error) is not DataError or error.file:
            return error
        place = {"line": error.line, "structure": error.structure, "node": error.node}
        return DataError(error.reason, file=self.names[part], **place)


def load(path: str, options: Mapping[str, Any]) -> Reply:
    """Read a part. The reply holds its structures and the reader's warnings, or else the error."""
    return Reply.of(partial(_read, path, options))


def _read(path: str, options: Mapping[str, Any]) -> object:
    place = Path(path)
    if place.is_fifo() or place.is_char_device():
        raise ArgumentError(f"{path}: a part may be read more than once, so it cannot be a pipe")
    data = recnet.formats.reading.read(path, **{name: options[name] for name in options if name != "then"})
    return options["then"](data) if "then" in options else data  # The command joins salts here.


class Local(PartitionExecutor):
    """This executor works in this process, and holds only the file that it read last."""

    def __init__(self, parts: Sequence[Any], options: Mapping[str, Any]) -> None:
        super().__init__(parts)
        self._parts, self._options, self._held = parts, options, dict[int, Reply]()
        self.all_at_hand = len(parts) == 1 or not any(isinstance(part, str) for part in parts)

    def _results(
        self, task: Task, part_worker: PartWorker | None, params: Arrays, parts: Sequence[int]
    ) -> Iterable[Result]:
        return (perform(task, part_worker, params, part, self._loaded(part)) for part in parts)

    def _loaded(self, part: int) -> object:
        if not isinstance(path := self._parts[part], str):
            return path
        if part not in self._held:
            self._held.clear()
            self._held[part] = load(path, self._options)
        return self._held[part]
