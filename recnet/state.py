"""What a `Model` holds: its engine, its alphabets and its parameters, and how they come to be."""

import threading
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from recnet.arguments import ArgumentError, whole_number
from recnet.backend import Arrays
from recnet.demands import Query, variables_read
from recnet.encoding.alphabets import Alphabet, find_alphabets, lacking_labels
from recnet.encoding.binding import Binder, Evidence
from recnet.encoding.observations import Observations
from recnet.engine import Engine
from recnet.formats.shaping import Readings
from recnet.parameters import Parameters
from recnet.reporting import warn_of_data
from recnet.storage import Saved
from recnet.structures import Structures
from recnet_dsl.declarations import Parameter
from recnet_dsl.forks import importing, tell_of_forks

if TYPE_CHECKING:
    from recnet.sources import Source


class State:
    """Whoever reads or changes it holds `lock`."""

    def __init__(self, engine: Engine, seed: int, epochs: int, alphabets: Mapping[str, Alphabet]) -> None:
        self.engine, self.seed, self.epochs = engine, seed, epochs
        self.readings = Readings()
        self.lock = threading.RLock()
        self.binder = Binder(engine.signature, alphabets, engine.dtype)
        self.params = Parameters(engine.signature.parameters, engine.dtype, self.lock)
        tell_of_forks(self)

    def after_fork(self) -> None:
        """Forget a thread that was inside a call. A fit changes only copies until it ends."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
        else:
            self.lock = self.params._lock = threading.RLock()

    @classmethod
    def new(cls, engine: Engine, seed: int) -> Self:
        """An untrained model, with each parameter started whose size does not depend on data."""
        state = cls(engine, whole_number("seed", seed, least=0), epochs=0, alphabets={})
        state.adopt(state.binder)
        state.params._provisional = [parameter.name for parameter in state._started_from_data()]
        return state

    @classmethod
    def restored(cls, engine: Engine, saved: Saved) -> Self:
        """The model that `saved` was taken from."""
        state = cls(engine, saved.seed, saved.epochs, saved.alphabets)
        state.readings = getattr(saved, "readings", Readings())  # An older pickle has none.
        state.params._restore(state.binder.sizes, saved.params)
        waiting = state._started_from_data() if saved.provisional else []
        state.params._provisional = [p.name for p in waiting if p.name in saved.provisional]
        return state

    @property
    def arrays(self) -> Arrays:
        """The parameters, as back ends take them."""
        return self.params._arrays

    def saved(self) -> Saved:
        """The model as plain data."""
        # Entries can have been changed in place, and what is written must be fit to be read.
        self.params._verify()
        return Saved(
            text=self.engine.text,
            file=Path(self.engine.file).name,
            constants=dict(self.engine.signature.constants),
            overrides=self.engine.overrides,
            dtype=self.engine.dtype.name,
            seed=self.seed,
            epochs=self.epochs,
            alphabets=self.binder.fitted,
            params=self.arrays,
            provisional=tuple(self.params._provisional),
            readings=self.readings,
        )

    def binder_for(
        self, data: "Structures | Source", given: Mapping[str, Iterable[Any]] | None = None
    ) -> Binder:
        """The binder that preparing on `data` leads to: the present one, once alphabets are fixed."""
        present, signature = self.binder, self.engine.signature
        settled = present.ready and bool(present.fitted or self.epochs)
        if settled and not given:
            return present
        outline, columns = (data, None) if isinstance(data, Structures) else data.census(signature)
        found = find_alphabets(signature, outline, given or {}, columns)
        if not (found or present.fitted):
            return present
        binder = Binder(signature, found, self.engine.dtype)
        if not settled:
            return binder
        for name in given or {}:
            if not present.alphabets[name].lists(binder.alphabets[name].values()):
                raise ArgumentError(
                    f"the alphabet of `{name}` is already fixed; compile the model again to change it"
                )
        return present

    def prepare(self, binder: Binder, data: "Source") -> None:
        """Adopt the binder, and let `data` start the parameters that wait for it."""
        if binder is self.binder and not self.params._provisional:
            return
        with importing:
            from recnet.learning.starts import start_of

        params, signature = self.params, self.engine.signature
        if binder is not self.binder:
            for doubt in lacking_labels(signature, binder.fitted, assigned=False):
                warn_of_data(doubt)
        waiting = [p for p in self._started_from_data() if p.name in params._provisional]
        if not waiting:
            self.adopt(binder)
            return
        values = data.outputs(self.engine, binder)
        self.adopt(binder)
        for parameter in waiting:
            if params._is_default(name := parameter.name, seed=self.seed):
                start = start_of(signature, parameter, params[name].shape, values, seed=self.seed, restart=0)
                if start is not None:
                    params[name] = start

    def _started_from_data(self) -> list[Parameter]:
        with importing:
            from recnet.learning.starts import started_from_data

        return started_from_data(self.engine.signature)

    def adopt(self, binder: Binder) -> None:
        """Take the binder's alphabets, and start the parameters that they size."""
        self.params._allocate(binder.sizes, seed=self.seed)
        self.binder = binder

    def require_prepared(self) -> None:
        """Refuse to go on without every alphabet."""
        if not self.binder.ready:
            raise ArgumentError(
                f"the alphabet of `{self.binder.waiting[0]}` is not fixed yet; "
                "call `fit(data)` or `prepare(data)` first"
            )

    def bind(self, data: Structures, evidence: Evidence = None, query: Query | None = None) -> Observations:
        """What the model observes in `data`. For a `query`, the data needs only the inputs that it reads."""
        self.require_prepared()
        reads = None if query is None else partial(self._reads, query)
        return self.binder.bind(checked_structures(data), evidence, drawing=query == "sample", reads=reads)

    def shown(self, data: Structures, given: tuple[str, ...]) -> Observations:
        """What `score` predicts from: the evidence `given`, and the inputs that the scored outputs read."""
        values = self.bind(data, None, "score").values

        def reads(_: object) -> frozenset[str]:
            targets = (v.name for v in self.engine.signature.variables if v.role != "input" and v.attribute)
            return self._reads("score", [name for name in targets if values[name].present.any()])

        return self.binder.bind(data, given, reads=reads)

    def _reads(self, query: Query, observed: Collection[str]) -> frozenset[str]:
        return variables_read(self.engine.network, query, observed)


def checked_structures(data: object) -> Structures:
    """`data`, if it is what every call takes."""
    if not isinstance(data, Structures):
        raise ArgumentError(
            f"the data must be `Structures`, not {type(data).__name__}; "
            "see `recnet.read` and `recnet.Structures.from_records`"
        )
    return data
