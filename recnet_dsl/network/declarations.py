"""What a model declares. This is plain data: enough to bind data and hold parameters without the parser."""

import math
from dataclasses import dataclass, field
from typing import Literal

from recnet_dsl.network.types import OpenLabel, Shape, VariableType


@dataclass(frozen=True, slots=True)
class StructureClass:
    """The structures that a model accepts. The bounds include those that `kind` implies."""

    kind: Literal["nodes", "sequences", "trees", "dags"]
    outdegree: int | None = None
    indegree: int | None = None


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
    """In place of `value`, for a `categorical(*)`."""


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
    """For an autoregressive input: the child positions along each path that reads it, with 0 for any."""
    declared: str | None = None
    """The name of a `distribution` of the model's own that an output uses, which has no mean and no draw."""
    line: int = field(default=0, compare=False)
    """The line of its equation, for messages; 0 if that is not known."""


@dataclass(frozen=True, slots=True)
class Initial:
    """How a parameter starts. `values` holds one number, all entries by rows, or the two arguments."""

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
    """How EM sets a parameter that is, in every use, a distribution's whole argument in one `role`.

    A `table` serves `Categorical` or the probabilities of `Switch`, a `weight` the weights of `Switch`, a
    `probability` `Bernoulli`, and a `vector mean` `MultivariateNormal`.
    """

    role: Role
    spread: str | None = None
    """For a mean: the deviation or covariance, if each entry of the mean meets just one entry of it."""
    axes: tuple[int, ...] = ()
    """For each axis of `spread` that holds no covariance matrix, the mean's axis with the same index."""
    late: bool = False
    """For a deviation: whether some mean of it is not so paired, so that an E-step must come between."""
    prior: tuple[float, ...] = ()
    """What a conjugate prior adds, for all entries, along the last axis or for each.

    To the counts of a simplex, alpha - 1; to the exposure of a mean, 1 / s**2, and of a rate, its own rate.
    """


@dataclass(frozen=True, slots=True)
class Anchor:
    """What a parameter is to the values of some variables, which therefore bound it or give it its value.

    An `inverse location` is an exponential's rate. `frequency` and `logit` are the whole distribution of an
    input. An `angle` is kept between -pi and pi.
    """

    kind: Literal["probability", "inverse location", "deviation", "covariance", "frequency", "logit", "angle"]
    variables: tuple[str, ...]
    indexed: int = 0
    """How many of its leading axes an index selects on."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """A learned array, shared by all nodes."""

    name: str
    kind: Literal["real", "positive", "simplex", "covariance", "probability", "ordered", "generator"]
    shape: Shape
    initial: Initial = Initial()
    fixed: bool = False
    use: Literal["matrix", "table", "offset", "frontier"] = "offset"
    """What picks the default start of a `real` parameter.

    A `matrix` reaches the left of `@`, its right if it has two axes or more, or the first argument of
    `sqdist`. A `table` has rows that an input or a state selects, and is no matrix. A `frontier` is a learned
    one. An `offset` is anything else, such as a bias.
    """
    contracted: int = 0
    """For a matrix, how many trailing axes are contracted: 2 in `w[u] @ x @ y`."""
    sparse: bool = False
    """Whether training touches only the rows that a batch reads.

    True for a `real` parameter with no prior whose first axis is an input's, and which is only ever read as
    `NAME[input, ...]`, the index being a plain or shifted read of an input.
    """
    step: ClosedStep | None = None
    anchor: Anchor | None = None
    summed: Shape = ()
    """For a matrix on the right of `@`, or transposed or reshaped: the sizes that its product sums over."""

    def fan_in(self, shape: tuple[int, ...]) -> int:
        """How many entries of a matrix meet in one sum. `shape` is its own, with the data's sizes."""
        if not self.summed:
            return math.prod(shape[-max(self.contracted, 1) :])
        known = dict(zip(self.shape, shape, strict=True))
        return math.prod(size if isinstance(size, int) else known.get(size, 1) for size in self.summed)


@dataclass(frozen=True, slots=True)
class Signature:
    """All that a model declares, in the order of its text."""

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
