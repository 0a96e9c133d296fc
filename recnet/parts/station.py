"""What runs beside a part: reading it, the model that works on it, and the reply."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from recnet.backend import Arrays
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.observations import Observations
from recnet.engine import Engine, open_engine
from recnet.errors import RecnetError
from recnet.state import State
from recnet.structures import Structures


class PartError(RecnetError):
    """A part that cannot be had any more. It is no `DataError`, which EM takes for a step too far."""


@dataclass(frozen=True, slots=True)
class Reply:
    """How a call ended. Errors and warnings travel as values, to be raised in the order of the parts."""

    value: Any = None
    error: RecnetError | None = None
    notes: tuple[Warning, ...] = ()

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
    """A task's reply; and that of reading its part, with the counts of structures and nodes for a value."""

    reading: Reply
    task: Reply = Reply()


class Station:
    """One model in one process. It is pickled as its text, so each machine builds for its own CPU."""

    def __init__(self, engine: Engine | Callable[..., Engine], alphabets: Mapping[str, Alphabet]) -> None:
        self._engine, self._alphabets = engine, alphabets
        self._states: dict[int, State] = {}
        self.threads: int | None = None
        """For a model that asks for no number."""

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
        return Station, (engine, self._alphabets)

    def state(self, part: int, params: Arrays) -> State:
        """Each part has its own, whose binder keeps the part's schedule for as long as the part lives."""
        if not isinstance(self._engine, Engine):
            self._engine = self._engine(self.threads)
        if part not in self._states:
            self._states[part] = State(self._engine, seed=0, epochs=0, alphabets=self._alphabets)
        self._states[part].params._arrays = dict(params)
        return self._states[part]

    def release(self, part: int) -> None:
        """Drop the parameters of a call that has ended."""
        if part in self._states:
            self._states[part].params._arrays = {}


def _open(text: str, asked: int | None, available: int | None, **options: Any) -> Engine:
    return open_engine(text, threads=asked or available, **options)


@dataclass(frozen=True, slots=True)
class Site:
    """What a task is given."""

    part: int
    data: Structures
    params: Arrays
    station: Station | None

    @property
    def state(self) -> State:
        assert self.station is not None
        return self.station.state(self.part, self.params)

    @property
    def observations(self) -> Observations:
        return self.state.bind(self.data)


Task = Callable[[Site], Any]


def perform(task: Task, station: Station | None, params: Arrays, part: int, loaded: object) -> Result:
    """Run a task on a part, which is `Structures` or the reply of reading them."""
    reading = loaded if isinstance(loaded, Reply) else Reply(loaded)
    if reading.error is not None:
        return Result(reading)
    if not isinstance(data := reading.value, Structures):
        return Result(Reply(error=PartError(f"part {part} must be `Structures`, not {type(data).__name__}")))
    reply = Reply.of(partial(task, Site(part, data, params, station)))
    if station is not None:
        station.release(part)
    return Result(Reply((len(data), int(data.offsets[-1])), notes=reading.notes), reply)
