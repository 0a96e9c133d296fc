"""What the learners ask of a model on its data, whether that lies in memory or in parts."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics, StepRule, Trainer
from recnet.encoding.observations import Observations, Values

T = TypeVar("T")
Coded = Mapping[str, Values]
LEAF = "is a leaf"
"""The key, among the variables' values, of the flags that tell which nodes have no child."""


class Each(Protocol):
    """A pass over the variables' values. Data in memory is one part."""

    def __call__(self, function: Callable[[int, Coded], T], /) -> Iterable[T]:
        """`function` of each part's number and values, in order. It and its results may be pickled."""


class Problem(Protocol):
    """`recnet.backend.Backend` on one data set. A `copy.copy` has a mean field of its own.

    Structures of weight 0 are no part of it. All but `score` include the weights of the others.
    """

    structures: int
    nodes: int
    weight: float
    node_weight: float
    sizes: Mapping[str, int]
    attached: dict[object, Any]
    """As in `Observations`."""

    def each(self, function: Callable[[int, Coded], T], /) -> Iterable[T]:
        """See `Each`."""

    def renewed(self) -> Self:
        """The same, with no mean field to go on from."""

    def beliefs(self) -> Arrays:
        """The mean field that the next call would go on from."""

    def set_state(self, beliefs: Arrays) -> None:
        """Go on from what `beliefs` gave."""

    def fingerprint(self) -> str:
        """Words that tell this data from any other, as the model sees it."""

    def statistics(self, params: Arrays) -> Statistics:
        """One E-step. Log-likelihoods of like sign may come added up."""

    def objective(self, params: Arrays) -> float: ...

    def gradient(self, params: Arrays, *, objective: bool) -> dict[str, NDArray[Any]]: ...

    def trainer(self, params: Arrays, rule: StepRule) -> Trainer: ...

    def shuffled(self, random: "np.random.Generator") -> NDArray[np.int64]:
        """An order of the structures for one epoch."""

    def require_possible(self, params: Arrays) -> None:
        """Refuse a structure whose log-likelihood is not finite."""

    def score(self, params: Arrays) -> dict[str, float]:
        """The metrics of `Model.score`, where a NaN is no error."""


def digest(data: Observations) -> bytes:
    """A hash of the skeletons, of every variable's values and of any weights."""
    structures, total = data.structures, hashlib.sha256()
    arrays: list[NDArray[Any] | None] = [structures.offsets, structures.child_offsets, structures.children]
    for name, values in sorted(data.values.items()):
        arrays += [values.data, values.present, values.sets, data.class_weights.get(name)]
    for array in [*arrays, data.weights]:
        if array is not None:
            total.update(np.ascontiguousarray(array).reshape(-1).data)
    return total.digest()


def described(problem: Problem, digests: Iterable[bytes]) -> str:
    """A fingerprint, from the digest of each part. Checkpoints store it."""
    total = hashlib.sha256(b"".join(digests)).hexdigest()[:16]
    return f"{problem.structures:,} structures of {problem.nodes:,} nodes with the hash {total}"
