"""Every call of a model reaches its data through one interface, whether that is in memory or in parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from recnet.encoding.binding import Binder
from recnet.encoding.per_node import NodeFacts
from recnet.engine.engine import Engine
from recnet.structures import Structures
from recnet.structures.columns import Column
from recnet_dsl.declarations import Signature

if TYPE_CHECKING:
    from recnet.engine.state import State
    from recnet.engine.weighting import Weighting
    from recnet.learning.problem import Each, Problem

T = TypeVar("T")


class Dataset(ABC):
    """A data set is the data of one call, as a list of parts. Data in memory is a single part.

    `recnet.model.open_data` makes it from what the caller gave. From there on, a query goes through `ask`,
    and a fit through `census`, `values` and `problem`, in that order.
    """

    in_memory: bool
    """This is true if the data is one part in this process, so that results need no merging."""

    @abstractmethod
    def ask(self, state: "State", query: Callable[["State", Structures], T]) -> Iterable[T]:
        """Run `query` on the model and each part, in order, and under the model's lock."""

    @abstractmethod
    def census(self, signature: Signature) -> tuple[Structures, Mapping[str, Column | None] | None]:
        """Return the structures and the columns from which `find_alphabets` takes the alphabets."""

    @abstractmethod
    def node_facts(self, signature: Signature) -> NodeFacts:
        """Return the skeleton and the attributes from which parameters per node start."""

    @abstractmethod
    def values(self, engine: Engine, binder: Binder, weighting: "Weighting | None" = None) -> "Each":
        """Return a pass over the coded and weighted values, from which parameters take their starts."""

    @abstractmethod
    def problem(
        self,
        engine: Engine,
        binder: Binder,
        inference: str,
        purpose: str,
        weighting: "Weighting | None" = None,
    ) -> "Problem":
        """Bind the model to this data for a learner. `purpose` is the verb with which a refusal names it."""

    @abstractmethod
    def objective(self, state: "State", inference: str) -> float:
        """Return the objective that `score` reports, with the prior counted once."""


class InMemoryData(Dataset):
    """This data set is one `Structures`. What only a fit needs is imported at first use."""

    in_memory = True

    def __init__(self, data: Structures) -> None:
        self._data = data

    def ask(self, state: "State", query: Callable[["State", Structures], T]) -> Iterable[T]:
        with state.lock:
            return (query(state, self._data),)

    def census(self, signature: Signature) -> tuple[Structures, None]:
        return self._data, None

    def node_facts(self, signature: Signature) -> NodeFacts:
        return NodeFacts.of(signature, self._data)

    def values(self, engine: Engine, binder: Binder, weighting: "Weighting | None" = None) -> "Each":
        from recnet.engine.in_memory import values_of

        return values_of(self._data, engine, binder, weighting)

    def problem(
        self,
        engine: Engine,
        binder: Binder,
        inference: str,
        purpose: str,
        weighting: "Weighting | None" = None,
    ) -> "Problem":
        from recnet.engine.in_memory import problem_of

        return problem_of(self._data, engine, binder, inference, purpose, weighting)

    def objective(self, state: "State", inference: str) -> float:
        observations = state.bind(self._data, None, "score")
        return float(state.engine.backend_for(inference).objective(state.arrays, observations))
