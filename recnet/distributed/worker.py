"""This code runs where a part is kept: it holds the model there, performs a task, and replies."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from recnet.backend import Arrays, Backend
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.observations import Observations
from recnet.engine.engine import Engine, open_engine
from recnet.engine.state import State
from recnet.engine.weighting import Weights, weighted_engine
from recnet.errors import RecnetError
from recnet.structures import Structures
from recnet.structures.sizes import bytes_held


class PartError(RecnetError):
    """A part can no longer be had. This is no `DataError`, since EM takes those for a step too far."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply holds a call's value or error, and its warnings, to be raised in the order of the parts."""

    value: Any = None
    error: RecnetError | None = None
    notes: tuple[Warning, ...] = ()

    def __sizeof__(self) -> int:
        return bytes_held(self)

    @classmethod
    def of(cls, call: Callable[[], Any]) -> "Reply":
        value = failure = None
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                value = call()
            except RecnetError as error:
                failure = error.with_traceback(None)
        return cls(
            value, failure, tuple(note.message for note in caught if isinstance(note.message, UserWarning))
        )


@dataclass(frozen=True, slots=True)
class Result:
    """This pairs a task's reply with that of reading its part, whose value counts structures and nodes."""

    reading: Reply
    task: Reply = Reply()

    def __sizeof__(self) -> int:
        return bytes_held(self)


class PartWorker:
    """This is one model in one process. It is pickled as its text, so each machine builds for its own CPU."""

    def __init__(
        self,
        engine: Engine | Callable[..., Engine],
        alphabets: Mapping[str, Alphabet],
        weights: Weights | None = None,
    ) -> None:
        self._engine, self._alphabets, self.weights = engine, alphabets, weights
        self._weighing: Engine | None = None
        self._kept: WeakKeyDictionary[Structures, Structures | None] = WeakKeyDictionary()
        self._states: dict[int, State] = {}
        self.threads: int | None = None
        """A model that asks for no number of threads gets this many."""

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(engine := self._engine, Engine):
            engine = partial(
                _open,
                engine.text,
                engine.threads,
                file=engine.file,
                constants=dict(engine.overrides),
                dtype=engine.dtype.name,
                backend=engine.backend_name,
                share=engine.share,
            )
        return PartWorker, (engine, self._alphabets, self.weights)

    def state(self, part: int, params: Arrays) -> State:
        """Return the part's own state, whose binder keeps the part's schedule while the part lives."""
        if not isinstance(self._engine, Engine):
            self._engine = self._engine(self.threads)
        if part not in self._states:
            self._states[part] = State(self._engine, seed=0, epochs=0, alphabets=self._alphabets)
        self._states[part].params._arrays = dict(params)
        return self._states[part]

    def kept(self, data: Structures) -> Structures:
        """Return the part without its structures of weight 0, as one object for as long as the part lives."""
        if self.weights is None:
            return data
        if data not in self._kept:
            kept = self.weights.kept(data)
            self._kept[data] = None if kept is data else kept  # A part must not keep itself alive.
        return data if (found := self._kept[data]) is None else found

    def weighing(self, engine: Engine) -> Engine:
        """Return the form of the engine that takes weights."""
        self._weighing = self._weighing or weighted_engine(engine)
        return self._weighing

    def release(self, part: int) -> None:
        """Drop the parameters of a call that has ended."""
        if part in self._states:
            self._states[part].params._arrays = {}


def _open(text: str, asked: int | None, available: int | None, **options: Any) -> Engine:
    return open_engine(text, threads=asked or available, **options)


@dataclass(frozen=True, slots=True)
class TaskContext:
    """A task is given its part and the model in this form. `data` lacks the structures of weight 0."""

    part: int
    data: Structures
    params: Arrays
    part_worker: PartWorker | None

    @property
    def state(self) -> State:
        assert self.part_worker is not None
        return self.part_worker.state(self.part, self.params)

    @property
    def observations(self) -> Observations:
        """These are the part's observations, with the weights of the fit."""
        plain = self.state.bind(self.data)
        if self.part_worker is None or (weights := self.part_worker.weights) is None:
            return plain
        if weights not in plain.attached:
            plain.attached[weights] = weights.on(plain)
        weighted: Observations = plain.attached[weights]
        return weighted

    def backend(self, inference: str) -> Backend:
        """Return a back end that takes `observations`, with their weights."""
        assert self.part_worker is not None
        engine = self.state.engine
        return (self.part_worker.weighing(engine) if self.observations.weighted else engine).backend_for(
            inference
        )


Task = Callable[[TaskContext], Any]


def perform(task: Task, part_worker: PartWorker | None, params: Arrays, part: int, loaded: object) -> Result:
    """Run a task on a part, which is `Structures` or the reply of reading them."""
    reading = loaded if isinstance(loaded, Reply) else Reply(loaded)
    if reading.error is not None:
        return Result(reading)
    if not isinstance(data := reading.value, Structures):
        return Result(Reply(error=PartError(f"part {part} must be `Structures`, not {type(data).__name__}")))
    reply = Reply.of(
        lambda: task(TaskContext(part, part_worker.kept(data) if part_worker else data, params, part_worker))
    )
    if part_worker is not None:
        part_worker.release(part)
    return Result(Reply((len(data), int(data.offsets[-1])), notes=reading.notes), reply)
