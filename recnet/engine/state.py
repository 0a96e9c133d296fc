"""This module holds the state of a `Model`: its engine, its alphabets and its parameters."""

import threading
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from recnet._support.arguments import ArgumentError, whole_number
from recnet._support.reporting import warn_of_data
from recnet.backend import Arrays
from recnet.encoding.alphabets import Alphabet, find_alphabets, lacking_labels
from recnet.encoding.binding import Binder, Evidence
from recnet.encoding.observations import Observations
from recnet.encoding.per_node import per_node
from recnet.engine.demands import Query, variables_read
from recnet.engine.engine import Engine
from recnet.engine.parameters import Parameters
from recnet.engine.survey import Survey, started_from_data
from recnet.formats.shaping import Readings
from recnet.storage import LastFit, Saved
from recnet.structures import Structures
from recnet_dsl._host.forks import tell_of_forks
from recnet_dsl.types import NODES

if TYPE_CHECKING:
    from recnet.engine.datasets import Dataset
    from recnet.engine.weighting import Weighting


class State:
    """The state of one model. A thread holds `lock` while it reads or changes it."""

    def __init__(self, engine: Engine, seed: int, epochs: int, alphabets: Mapping[str, Alphabet]) -> None:
        self.engine, self.seed, self.epochs = engine, seed, epochs
        self.readings, self.last_fit = Readings(), LastFit()
        self.lock = threading.RLock()
        self.binder = Binder(engine.signature, alphabets, engine.dtype)
        self.params = Parameters(engine.signature.parameters, engine.dtype, self.lock)
        tell_of_forks(self)

    def after_fork(self) -> None:
        """Release the lock of a thread that vanished in a fork. A fit changes only copies until it ends."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
        else:
            self.lock = self.params._lock = threading.RLock()

    @classmethod
    def new(cls, engine: Engine, seed: int) -> Self:
        """Make an untrained model, and start each parameter whose size does not depend on data."""
        state = cls(engine, whole_number("seed", seed, least=0), epochs=0, alphabets={})
        state.adopt(state.binder)
        state.params._provisional = started_from_data(engine.signature)
        return state

    @classmethod
    def restored(cls, engine: Engine, saved: Saved) -> Self:
        """Make the model that `saved` was taken from."""
        state = cls(engine, saved.seed, saved.epochs, saved.alphabets)
        state.readings = getattr(saved, "readings", Readings())  # A pickle of recnet 0.2.0 has none.
        state.last_fit = getattr(saved, "last_fit", LastFit())
        state.params._restore(state.binder.sizes, saved.params)
        state.params._provisional = [n for n in started_from_data(engine.signature) if n in saved.provisional]
        return state

    @property
    def arrays(self) -> Arrays:
        """The parameters are plain arrays here, as back ends take them."""
        return self.params._arrays

    def saved(self) -> Saved:
        """Return the model as plain data, to be written or pickled."""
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
            last_fit=self.last_fit,
        )

    def binder_for(self, data: "Dataset", given: Mapping[str, Iterable[Any]] | None = None) -> Binder:
        """Return a binder with the alphabets of `data`, or the present one if alphabets are already fixed."""
        present, signature = self.binder, self.engine.signature
        settled = present.ready and bool(present.fitted or self.epochs)
        if settled and not given:
            return present
        outline, columns = data.census(signature)
        found = find_alphabets(signature, outline, given or {}, columns)
        if per_node(signature):
            if (skeleton := present.fitted.get(NODES) or data.node_facts(signature).skeleton) is None:
                name = per_node(signature)[0].name
                raise outline._error(f"the parameter `{name}` is `per node`, but the data has no structures")
            found[NODES] = skeleton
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

    def survey(
        self,
        data: "Dataset",
        alphabets: Mapping[str, Iterable[Any]] | None = None,
        weighting: "Weighting | None" = None,
    ) -> Survey:
        """Survey `data` under the alphabets that preparing will fix. Change to float64 if it needs that."""
        survey = Survey(self.engine, self.binder_for(data, alphabets), data, weighting)
        undecided = self.engine.default_dtype and self.engine.dtype.name == "float32" and not self.epochs
        if not (undecided and survey.needs_float64()):
            return survey
        self.recast("float64")
        return self.survey(data, alphabets, weighting)

    def recast(self, dtype: str) -> None:
        """Change to another precision, which may take a build."""
        self.engine = self.engine.recast(dtype)
        self.binder = Binder(self.engine.signature, self.binder.fitted, self.engine.dtype)
        self.params._recast(self.engine.dtype, seed=self.seed)

    def prepare(self, survey: Survey, frozen: Collection[str] = ()) -> None:
        """Adopt the survey's binder, and let its data start the parameters that wait for it."""
        params, signature, binder = self.params, self.engine.signature, survey.binder
        if binder is not self.binder:
            for doubt in lacking_labels(signature, binder.fitted, assigned=False):
                warn_of_data(doubt)
        counts = survey.sample.counts if params._provisional else {}
        unsized = [p for p in per_node(signature) if p.attribute is not None and p.name not in params]
        starts = survey.node_starts(unsized, seed=self.seed) if unsized else {}
        self.adopt(binder)
        params.update(starts)
        explained = [v.name for v in signature.variables if v.role != "input" and v.attribute]
        if not any(counts.get(name) for name in explained or counts):
            return
        waiting = [
            n for n in params._provisional if n not in frozen and params._is_automatic(n, seed=self.seed)
        ]
        if waiting:
            drawn = params._starting_point(waiting, seed=self.seed, restart=0, copied=False)
            params._start_from(survey.start(drawn, waiting, frozen, seed=self.seed, restart=0))
        if all(counts[name] for name in survey.numeric):
            params._provisional = []

    def adopt(self, binder: Binder) -> None:
        """Take the binder's alphabets, and start the parameters that they size."""
        self.params._allocate(binder.sizes, seed=self.seed)
        self.binder = binder

    def require_prepared(self) -> None:
        """Raise an error unless every alphabet is fixed."""
        if not self.binder.ready:
            name = self.binder.waiting[0]
            what = f"the alphabet of `{name}`"
            if name == NODES:
                what = f"the skeleton of the parameter `{per_node(self.engine.signature)[0].name}`"
            raise ArgumentError(f"{what} is not fixed yet; call `fit(data)` or `prepare(data)` first")

    def bind(self, data: Structures, evidence: Evidence = None, query: Query | None = None) -> Observations:
        """Bind `data` to the model's variables. For a `query`, it needs only the inputs which that reads."""
        self.require_prepared()
        reads = None if query is None else partial(self._reads, query)
        return self.binder.bind(checked_structures(data), evidence, drawing=query == "sample", reads=reads)

    def shown(self, data: Structures, given: tuple[str, ...]) -> Observations:
        """Bind what `score` predicts from: the evidence `given`, and the inputs of the scored outputs."""
        values = self.bind(data, None, "score").values

        def reads(_: object) -> frozenset[str]:
            targets = (v.name for v in self.engine.signature.variables if v.role != "input" and v.attribute)
            return self._reads("score", [name for name in targets if values[name].present.any()])

        return self.binder.bind(data, given, reads=reads)

    def _reads(self, query: Query, observed: Collection[str]) -> frozenset[str]:
        return variables_read(self.engine.network, query, observed)


def checked_structures(data: object) -> Structures:
    """Return `data`, or raise an error if it is not `Structures`."""
    if not isinstance(data, Structures):
        raise ArgumentError(
            f"the data must be `Structures`, not {type(data).__name__}; "
            "see `recnet.read` and `recnet.Structures.from_records`"
        )
    return data
