"""What the compiler tells the runtime about a piece of generated code.

Compiled packages store a manifest as JSON, so a key keeps its spelling and a new field needs a default.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Literal, TypeVar

from recnet_dsl.network.families import FAMILIES
from recnet_dsl.types import OpenLabel

_Record = TypeVar("_Record")

NUMBER = "(number)"
"""Among the `inputs` of a column, this stands for the node's number within its structure."""
MOST_ROUNDS = "(rounds)"
"""The extent that holds `limits.rounds`."""


def _stored_as(key: str) -> dict[str, str]:
    return {"key": key}


@dataclass(frozen=True, slots=True)
class Column:
    """An integer for each node of a batch, which the scheduler gathers.

    It holds the `values` of `variable` or whether it is `present`; the node that a `walk` of `steps` reaches,
    or the position at which that walk came to a `stop`; a `fact` of the skeleton, such as the depth; or the
    batch's `first alike` node, which has the same values of `inputs`.

    `first end` is the row of the node's first link end. The last three kinds have an integer for each such
    row: the `other node`, the row of the `other end`, and the data set's `end number`.
    """

    what: Literal[
        "values",
        "present",
        "walk",
        "stop",
        "fact",
        "first alike",
        "first end",
        "other node",
        "other end",
        "end number",
    ]
    nil: int
    """The column's value at node -1."""
    variable: str = ""
    steps: tuple[tuple[str, int | None], ...] = ()
    name_of: str = ""
    """The name of the fact."""
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Array:
    """An array that generated code reads or writes in place.

    Data (`values`, `present`, `sets`, `weights`, `class weights`, the structures' `offsets`, `bag offsets`,
    `end ranks`, the place of each link end among its node's, and for pairs the `source ends` and the number
    of `source waves`) and a constant `table` are prepared once.
    Each call brings every other kind, such as a `result`.
    """

    what: str
    integer: bool = field(metadata=_stored_as("whole"))
    variable: str = ""
    values: tuple[float, ...] = ()
    """The entries of a table."""


@dataclass(frozen=True, slots=True)
class Fault:
    """An error that generated code can report, by its number."""

    reason: str
    line: int
    at: str
    """What the reported place counts: a `node` or a `structure`. A fault of the `model` has no place."""


@dataclass(frozen=True, slots=True)
class Factor:
    """A kind of factor: that of a variable, or the components of a `Switch` in its equation."""

    variable: str
    logarithmic: bool
    """Whether its tables hold log densities, and not probabilities."""
    correlated: bool = False
    """Whether it is a Gaussian factor whose table holds a covariance, and not variances."""


@dataclass(frozen=True, slots=True)
class Hidden:
    """The hidden variables of a model, and the ways in which generated code can sum them out."""

    variables: tuple[str, ...]
    kinds: tuple[Factor, ...]
    messages: Literal["bottom-up", "top-down"] | None
    """The direction of the messages, if they suit the model wherever no node is shared."""
    clique: int
    """The number of variables in the largest table of the messages."""
    decodes: bool = False
    """Whether the generated code can find the most probable values by max-product messages."""
    gaussian: bool = False
    """Whether the variables are Gaussian states, and the factors linear equations with normal noise."""


@dataclass(frozen=True, slots=True)
class Classes:
    """The latent classes of a model. Its code takes their values as extents, and weighs every score."""

    variables: tuple[str, ...]
    computed: tuple[str, ...]
    """The hidden states that are computed like any others once the classes are given."""
    readers: tuple[str, ...]
    """The variables that depend on a class."""
    angles: tuple[str, ...]
    """The outputs whose result holds the means of their sines and cosines, and not their mean direction."""
    uniform: bool
    """Whether the classes have the same distribution in every structure."""
    penalised: bool
    """Whether the model has a penalty."""

    ALPHABET: ClassVar[str] = "(classes)"
    NODE_SCORES: ClassVar[str] = "node scores"
    """The name of the array of each node's share of the log-likelihood, and of an extent, 2 to fill it."""

    @classmethod
    def label(cls, name: str) -> OpenLabel:
        """The constant that stands for the present value of a class."""
        return OpenLabel(cls.ALPHABET, name)


@dataclass(frozen=True, slots=True)
class Emission:
    """A real or count output, whose distribution generated code can write out.

    Each row has a record for each joint value of `parents`, in row-major order. A record holds 1 more than
    the place of its form among `forms`, a factor on its weight, and each argument for each entry.
    """

    variable: str
    parents: tuple[str, ...]
    """The hidden variables that it reads."""
    forms: tuple[tuple[str, ...], ...]
    """The family of each of its branches, after any `ZeroInflated` around that."""

    @property
    def arrays(self) -> tuple[int, int]:
        """The numbers of vectors and of matrices for which a record has room."""
        vectors = max(len(form) - 1 + len(FAMILIES[form[-1]].arguments) for form in self.forms)
        return vectors, int(any(form[-1] == "MultivariateNormal" for form in self.forms))


@dataclass(frozen=True, slots=True)
class Predictions:
    """What the runtime needs for predictive distributions."""

    emissions: tuple[Emission, ...]
    bottom_up: bool
    """Whether hidden variables are read only at their own nodes and from above."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """What to put in each slot of a task, what the model is like, and what one node costs."""

    extents: tuple[str, ...] = ()
    """The names of the sizes that are known only at run time."""
    accumulators: tuple[str, ...] = field(default=(), metadata=_stored_as("probes"))
    """The parameters that have a count accumulator, in the slots after those of the parameters."""
    columns: tuple[Column, ...] = ()
    arrays: tuple[Array, ...] = ()
    faults: tuple[Fault, ...] = ()
    parents: bool = False
    """Whether the code follows links from a node to its parents."""

    hidden: Hidden | None = None
    """The hidden categorical variables at nodes that remain once any latent classes are given."""
    classes: Classes | None = None
    predictions: Predictions | None = None
    """It is None in a package of a release that had no predictive distributions or posterior draws."""
    sharing: Mapping[str, bool] | None = None
    """The inputs that decide the states, each with whether it is per link. None forbids hash-consing."""
    frequent_from: int = field(default=0, metadata=_stored_as("popular_from"))
    """How often a leaf must occur for its products to be kept. With 0, none are kept."""
    unsampled: str | None = None
    """The reason why the model cannot be sampled, if there is one."""
    prior: bool = False
    """Whether the code has a stage for the log prior."""

    widest: int = 16
    """The entries of the longest array that every node works on."""
    state_reals: int = 0
    """The reals in the states of an inner node."""
    kept_reals: int = 0
    """The reals that training keeps for an inner node."""
    operations: int = 0
    """The multiply-adds of an inner node, going forward."""
    leaf_operations: int = 0
    frequent_operations: int = 0
    pairwise: bool = False
    """Whether the code has rows for the pairs of a structure's nodes, as self-attention does."""
    cyclic: bool = False
    """Whether structures may have cycles. Then all nodes are one wave, unless the model generates."""

    @property
    def settles(self) -> bool:
        """Whether some states are iterated until they are stable."""
        return MOST_ROUNDS in self.extents

    def is_narrow(self, itemsize: int) -> bool:
        """Whether the model's arrays fit vectors of 32 bytes, so that wider ones would only waste room."""
        return self.widest * itemsize <= 32

    def numbers_slots_like(self, other: "Manifest") -> bool:
        """Whether the code that `other` describes can run on the same tasks."""
        slots = "extents", "accumulators", "columns", "arrays", "faults", "parents", "hidden"
        # A table may hold NaN, which equals nothing.
        return all(repr(getattr(self, name)) == repr(getattr(other, name)) for name in slots)

    def to_json(self) -> dict[str, Any]:
        """The manifest as JSON values."""
        stored: dict[str, Any] = _to_json(self)
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Manifest":
        """The manifest that `to_json` of this or an earlier release stored."""
        return _from_json(cls, stored)


_NESTED: dict[str, type] = {
    "columns": Column,
    "arrays": Array,
    "faults": Fault,
    "hidden": Hidden,
    "classes": Classes,
    "kinds": Factor,
    "predictions": Predictions,
    "emissions": Emission,
}


def frozen(value: Any) -> Any:
    """A value with tuples in place of its lists, at any depth."""
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def _keys(record: Any) -> dict[str, str]:
    return {each.name: each.metadata.get("key", each.name) for each in fields(record)}


def _to_json(value: Any) -> Any:
    if is_dataclass(value):
        return {key: _to_json(getattr(value, name)) for name, key in _keys(value).items()}
    return [_to_json(item) for item in value] if isinstance(value, tuple) else value


def _from_json(kind: type[_Record], stored: Mapping[str, Any]) -> _Record:
    def read(name: str, value: Any) -> Any:
        if name not in _NESTED or value is None:
            return frozen(value)
        if isinstance(value, list):
            return tuple(_from_json(_NESTED[name], item) for item in value)
        return _from_json(_NESTED[name], value)

    return kind(**{name: read(name, stored[key]) for name, key in _keys(kind).items() if key in stored})
