"""The learners see a model on its data as a `Problem`, whether the data is in memory or in parts."""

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
"""Among the variables' values, this key holds the flags that tell which nodes have no child."""
SIZES = "has nodes"
"""This key holds the number of nodes in each structure."""
DEGREES = "has links"
"""This key holds the degree of each node."""


class Each(Protocol):
    """This callable makes a pass over the variables' values. Data in memory is one part."""

    def __call__(self, function: Callable[[int, Coded], T], /) -> Iterable[T]:
        """Call `function` on each part's number and values, in order. It and its results may be pickled."""


class Problem(Protocol):
    """A problem is a back end bound to one data set. A `copy.copy` has a mean field of its own.

    Structures of weight 0 are no part of it. All but `score` include the weights of the others.
    """

    structures: int
    nodes: int
    weight: float
    node_weight: float
    sizes: Mapping[str, int]
    attached: dict[object, Any]
    """Callers keep here what they have worked out from this data, as in `Observations`."""

    def each(self, function: Callable[[int, Coded], T], /) -> Iterable[T]:
        """Make a pass over the variables' values, as `Each` describes."""

    def renewed(self) -> Self:
        """Return the same problem, with its mean field reset."""

    def beliefs(self) -> Arrays:
        """Return the mean field from which the next call would go on."""

    def set_state(self, beliefs: Arrays) -> None:
        """Restore a mean field that `beliefs` returned."""

    def fingerprint(self) -> str:
        """Return a text that tells this data, as the model sees it, from any other."""

    def statistics(self, params: Arrays) -> Statistics:
        """Run one E-step. Log-likelihoods of the same sign may be returned as their sum."""

    def objective(self, params: Arrays) -> float: ...

    def gradient(self, params: Arrays, *, objective: bool) -> dict[str, NDArray[Any]]: ...

    def trainer(self, params: Arrays, rule: StepRule) -> Trainer: ...

    def shuffled(self, random: "np.random.Generator") -> NDArray[np.int64]:
        """Draw the order of the structures for one epoch."""

    def require_possible(self, params: Arrays) -> None:
        """Raise an error that names a structure whose log-likelihood is not finite, if there is one."""

    def score(self, params: Arrays) -> dict[str, float]:
        """Return the metrics of `Model.score`. A NaN is no error here."""


def digest(data: Observations) -> bytes:
    """Hash the skeletons, every variable's values and any weights."""
    structures, total = data.structures, hashlib.sha256()
    arrays: list[NDArray[Any] | None] = [structures.offsets, structures.child_offsets, structures.children]
    for name, values in sorted(data.values.items()):
        arrays += [values.data, values.present, values.sets, values.offsets, data.class_weights.get(name)]
    for array in [*arrays, data.weights]:
        if array is not None:
            total.update(np.ascontiguousarray(array).reshape(-1).data)
    return total.digest()


def described(problem: Problem, digests: Iterable[bytes]) -> str:
    """Return the fingerprint that checkpoints store, from the digest of each part."""
    total = hashlib.sha256(b"".join(digests)).hexdigest()[:16]
    return f"{problem.structures:,} structures of {problem.nodes:,} nodes with the hash {total}"
