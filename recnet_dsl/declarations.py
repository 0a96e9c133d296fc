"""What a model declares. This is plain data: enough to bind data and hold parameters without the parser."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from recnet_dsl.types import Categorical, OpenLabel, Real, Shape, VariableType

Lags = tuple[tuple[str, tuple[int, ...] | None], ...]
"""Histories, each with the numbers of steps back at which it is read, or with None for all earlier steps."""

Rounds = int | Literal["stable"]
"""A number of rounds, which is at least 1, or as many as it takes to reach a fixed point."""


Side = Literal["source", "target"]
"""One of the two structures of a generator: the one that it is given, or the one that it makes."""

SHAPE = ("outdegree", "leaf", "last")
"""The facts of a target's node that a generator may draw, each as an output of that name."""
FACTS = ("(outdegree)", "(leaf)", "(last)", "(depth)", "(in target)")
"""The attributes that are worked out from the shape of a target."""


def known(output: str) -> str:
    """The name of the input that holds the data's values of a generator's output. No model can declare it."""
    return f"known {output}"


def described_rounds(rounds: Rounds | None) -> str:
    """The words that declare these rounds, such as `for 3 rounds`. A state without rounds has none."""
    if isinstance(rounds, int):
        return f"for {rounds} round{'s' * (rounds != 1)}"
    return "until stable" if rounds else ""


def _restore(record: Any, state: list[object]) -> None:
    """Unpickle `record`, and give their defaults to the last fields, which an older pickle lacks."""
    for at, each in enumerate(fields(record)):
        object.__setattr__(record, each.name, state[at] if at < len(state) else each.default)


@dataclass(frozen=True, slots=True)
class StructureClass:
    """The structures that a model accepts. The bounds include those that `kind` implies."""

    kind: Literal["nodes", "sequences", "trees", "dags", "graphs"]
    outdegree: int | None = None
    indegree: int | None = None


@dataclass(frozen=True, slots=True)
class Generator:
    """What the header of a model that `generates` declares."""

    sources: StructureClass | None
    """It is None for a model that generates from nothing."""
    targets: StructureClass
    order: Literal["parent", "elder", "previous"] = "parent"
    """The latest node that a computed state of the target waits for."""

    @property
    def by_height(self) -> bool:
        """Whether its data are plain trees, whose states can be computed in the order of their heights."""
        return self.sources is None and self.order == "parent"


@dataclass(frozen=True, slots=True)
class Frontier:
    """A state's value where a shift finds no node.

    `default` is zeros for a real state or a count, and nil for a categorical. A `constant` has in `value` one
    number for all entries, one per entry, or the code of a categorical. The learned kinds are the parameter
    `NAME.frontier`, of the state's shape (a simplex over its values, if hidden), under a leading `position`
    axis for `per position`. A step to the parent `q` counts as position 1.
    """

    kind: Literal["default", "constant", "learned", "per position"] = "default"
    value: tuple[float, ...] = ()
    label: OpenLabel | None = None
    """The constant frontier of a `categorical(*)`, which takes the place of `value`."""


@dataclass(frozen=True, slots=True)
class Variable:
    """An input, a state or an output."""

    name: str
    role: Literal["input", "state", "output"]
    type: VariableType
    attribute: str | None
    """The attribute that holds its values: None only for a state without `from`."""
    optional: bool = False
    per_link: bool = False
    at_supersource: bool = False
    random: bool = False
    """Whether it has a distribution (`~`)."""
    hidden: bool = False
    """A random state, an input with a distribution, or a categorical state that reads a hidden variable."""
    frontier: Frontier = Frontier()
    support: Literal["any", "binary", "nonnegative", "positive", "unit interval", "count"] = "any"
    """The narrowest set that holds every value that an output's distributions allow."""
    history: tuple[tuple[int, ...], ...] | None = None
    """The child positions along each path that reads an autoregressive input, with 0 for any position."""
    declared: str | None = None
    """The name of a `distribution` of the model's own that an output uses, which has no mean and no draw."""
    line: int = field(default=0, compare=False)
    """The line of its equation, for messages; 0 if that is not known."""
    per_structure: bool = False
    """Whether it is one variable for the whole structure, which belongs to no node."""
    given: int = 0
    """The number of an output's first values in each sequence that are conditioned on, and not modelled."""
    lags: Lags = ()
    """The lags without which it is not defined. Only a model in which some values are `given` has any."""
    rounds: Rounds | None = None
    """The rounds of an iterated state, which is never random or hidden."""
    many: bool = False
    """Whether it is a bag: a categorical input with any number of values in each place."""
    side: Side | None = None
    """In a generator, the structure whose nodes have it. A state per structure belongs to the source."""

    __setstate__ = _restore

    @property
    def by_structure(self) -> bool:
        """Whether it has a row for each structure, and not one for each node."""
        return self.at_supersource or self.per_structure

    @property
    def of_shape(self) -> bool:
        """Whether it is a fact of the target that the model draws."""
        return self.side == "target" and self.role == "output" and self.name in SHAPE

    @property
    def synthetic(self) -> bool:
        """Whether it is an input that teacher forcing adds, which no result or message is to name."""
        return not self.name.isidentifier()

    @property
    def latent_class(self) -> bool:
        """Whether it is a categorical state per structure with a distribution."""
        return self._is_random_state and self.per_structure and isinstance(self.type, Categorical)

    @property
    def gaussian(self) -> bool:
        """Whether it is a real state with a distribution, which is always a normal one."""
        return self._is_random_state and isinstance(self.type, Real)

    @property
    def _is_random_state(self) -> bool:
        return self.role == "state" and self.random


@dataclass(frozen=True, slots=True)
class Initial:
    """A parameter's start. `values` holds one number, all entries by rows, or a draw's two arguments."""

    kind: Literal["default", "constant", "uniform", "normal"] = "default"
    values: tuple[float, ...] = ()


Role = Literal[
    "table",
    "weight",
    "probability",
    "poisson rate",
    "exponential rate",
    "mean",
    "deviation",
    "vector mean",
    "covariance",
]


@dataclass(frozen=True, slots=True)
class ClosedStep:
    """The closed-form M-step of a parameter that is always a distribution's whole argument, in one `role`.

    A `table` serves `Categorical` or the probabilities of `Switch`, a `weight` the weights of `Switch`, a
    `probability` `Bernoulli`, and a `vector mean` `MultivariateNormal`.
    """

    role: Role
    spread: str | None = None
    """The deviation or covariance of a mean, if each entry of the mean meets just one entry of it."""
    axes: tuple[int, ...] = ()
    """For each axis of `spread` that holds no covariance matrix, the mean's axis with the same index."""
    late: bool = False
    """Whether some mean of this deviation lacks it as its `spread`, so an E-step must come between."""
    prior: tuple[float, ...] = ()
    """The amounts that a conjugate prior adds: one number, one row, or one number for each entry.

    It adds alpha - 1 to the counts of a simplex, 1 / s**2 to the expected count of a mean, and its own rate
    to the expected count of a rate.
    """


@dataclass(frozen=True, slots=True)
class Anchor:
    """A data-dependent initialiser: the observed `variables` bound a parameter, or give it its value.

    An `inverse location` is an exponential's rate. `frequency` and `logit` are the whole distribution of an
    input. An `angle` is kept between -pi and pi.
    """

    kind: Literal["probability", "inverse location", "deviation", "covariance", "frequency", "logit", "angle"]
    variables: tuple[str, ...]
    indexed: int = 0
    """The number of the parameter's leading axes that are indexed."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """A learned array, which all nodes share unless it is `per_node`."""

    name: str
    kind: Literal["real", "positive", "simplex", "covariance", "probability", "ordered", "generator"]
    shape: Shape
    initial: Initial = Initial()
    fixed: bool = False
    use: Literal["matrix", "table", "offset", "frontier"] = "offset"
    """The way that the model uses a `real` parameter, which decides its default start.

    A `matrix` reaches the left of `@`, its right if it has two axes or more, or the first argument of
    `sqdist`. A `table` has rows that an input or a state selects, and is no matrix. A `frontier` is a learned
    one. An `offset` is anything else, such as a bias.
    """
    contracted: int = 0
    """The number of a matrix's axes that products sum over: 2 in `w[u] @ x @ y`."""
    sparse: bool = False
    """Whether training touches only the rows that a batch reads.

    True for a `real` parameter with no prior whose first axis is an input's, and which is only ever read as
    `NAME[input, ...]`, the index being a plain or shifted read of an input, or a member of a bag.
    """
    step: ClosedStep | None = None
    anchor: Anchor | None = None
    summed: Shape = ()
    """The sizes of those axes, where they need not be the last, as in `x @ W` or after a `reshape`."""
    per_node: bool = False
    """Whether it has a value for each node. Its `shape` then starts with the axis `Open(NODES)`."""
    attribute: str | None = None
    """The node attribute that a parameter per node starts from, where that has a value."""

    __setstate__ = _restore

    def fan_in(self, shape: tuple[int, ...]) -> int:
        """The number of a matrix's entries in one sum. `shape` is its shape with the data's sizes."""
        if not self.summed:
            return math.prod(shape[-max(self.contracted, 1) :])
        known = dict(zip(self.shape, shape, strict=True))
        return math.prod(size if isinstance(size, int) else known.get(size, 1) for size in self.summed)


@dataclass(frozen=True, slots=True)
class Signature:
    """The signature holds all that a model declares, in the order of its text."""

    name: str
    structures: StructureClass
    constants: tuple[tuple[str, float], ...]
    variables: tuple[Variable, ...]
    parameters: tuple[Parameter, ...]
    needs_supersource: bool
    """Whether it uses `supersource`, `at supersource` or `depth`."""
    causal: bool = True
    """Whether a node's variables depend on nothing above it."""
    labels: tuple[OpenLabel, ...] = ()
    """The values of open alphabets that the model names."""
    layered: bool = True
    """Whether it is a neural network. A model that is not is a statistical one."""
    conditional: tuple[str, ...] = ()
    """The real and count states that depend on a latent class, and so have one value for each of its values.

    None of them is `hidden`. Nothing else that is hidden reaches them.
    """
    generator: Generator | None = None
    """With one, `structures` is a class that holds a source and its target together."""

    __setstate__ = _restore

    @property
    def paired(self) -> bool:
        """Whether each structure of its data is a pair of a source and a target."""
        return self.generator is not None and self.generator.sources is not None
