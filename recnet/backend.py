"""What a `Model` asks of the code that computes: the compiled library, or the interpreter."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations
from recnet.predictive.mixture import Mixture
from recnet_dsl.declarations import Parameter, Signature, Variable
from recnet_dsl.types import Real

Arrays = Mapping[str, NDArray[Any]]
"""Arrays by name. Parameters are C-contiguous, in the model's dtype, declared shape and natural scale."""

ADAM_DECAYS = (0.9, 0.999)
EPSILON = 1e-8
MOMENTS = {"sgd": (), "adagrad": ("square",), "adam": ("mean", "square"), "adamw": ("mean", "square")}


def default_dtype(signature: Signature) -> str:
    """Estimates and products of many probabilities need float64. Networks run twice as fast without it."""
    hidden = any(variable.hidden for variable in signature.variables)
    return "float32" if signature.layered and not hidden else "float64"


@dataclass(frozen=True, slots=True)
class Basis:
    """A sparse square matrix T: the parameters are T times the optimiser's coordinates.

    It is over the entries of the `real` parameters `names`, flattened and joined in that order.
    Values in the same place add up.
    """

    names: tuple[str, ...]
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: NDArray[np.float64]

    def spans(self, params: Arrays) -> dict[str, slice]:
        """Where each parameter's entries lie."""
        spans, start = {}, 0
        for name in self.names:
            spans[name] = slice(start, start := start + params[name].size)
        return spans


@dataclass(frozen=True, slots=True)
class StepRule:
    """How one batch changes the parameters.

    The loss of a step is minus the batch's log-likelihood plus its penalties, over its number of structures,
    minus the log prior over the number of structures in the data. Under `Observations.weights`, both numbers
    are multiplied by the data's mean weight. Its gradient g is taken in free coordinates:

    - the logarithm of a `positive`, and of each rate of a `generator` (so zeros stay);
    - the logits of a `simplex` or a `probability` (so zeros stay, and a probability of 1);
    - the first entry of each row of an `ordered`, over its entry in `units`, and the logarithms of the gaps;
    - the Cholesky factor of a `covariance`, with a logarithmic diagonal and each row over its entry in
      `scales`.

    If the norm of all of g is above `clip`, g is scaled down to it.
    Then `weight_decay` times each `real` parameter is added, except by adamw. Then g is multiplied by the
    transpose of `basis`, and each parameter's share of it by its entry in `gains`. The step is

    - sgd: `-rate * g`;
    - adagrad: `-rate * g / (sqrt(sum of g**2) + EPSILON)`;
    - adam: `-rate * sqrt(1 - b2**t) / (1 - b1**t) * m / (sqrt(v) + EPSILON)`, at step t from 1;
    - adamw: the same, after each `real` parameter is multiplied by `1 - rate * weight_decay`.

    The parameters of `basis` move by that matrix times their step.

    In a sparse parameter (`Parameter.sparse`) outside `basis`, only the rows whose gradient is not all zeros
    decay, move or change their moments.
    """

    optimizer: Literal["sgd", "adagrad", "adam", "adamw"]
    learning_rate: float
    batch_size: int
    weight_decay: float = 0.0
    clip: float | None = None
    seed: int = 0
    """Dropout masks are a function of this, the step's number and the place."""
    frozen: frozenset[str] = frozenset()
    """Parameters that this fit treats as fixed."""
    basis: Basis | None = None
    gains: Mapping[str, float] = field(default_factory=dict)
    """A factor for each parameter, 1 if absent, brings its gradient to a size that suits `EPSILON`."""
    scales: Arrays = field(default_factory=dict)
    """The typical deviation of each row of a free covariance, by name; 1 if absent."""
    units: Arrays = field(default_factory=dict)
    """The unit of each entry of a free `ordered`, by name, which is the same along a row; 1 if absent."""

    def free(self, parameters: Iterable[Parameter], params: Arrays) -> list[Parameter]:
        """List the parameters that steps move. Raise `ValueError` if the rule does not suit them."""
        free = [p for p in parameters if not (p.fixed or p.name in self.frozen)]
        for name, gain in self.gains.items():
            if not 0 < gain < math.inf:
                raise ValueError(f"the gain of `{name}` must be positive and finite, not {gain}")
        for name, scales in self.scales.items():
            rows = [params[name].shape[:-1] for p in free if p.name == name and p.kind == "covariance"]
            if rows != [scales.shape] or not ((scales > 0) & (scales < math.inf)).all():
                raise ValueError(f"`{name}` must be a free covariance, with a positive scale for each row")
        for name, units in self.units.items():
            shapes = [params[name].shape for p in free if p.name == name and p.kind == "ordered"]
            if (
                shapes != [units.shape]
                or not ((units == units[..., :1]) & (units > 0) & (units < math.inf)).all()
            ):
                raise ValueError(f"`{name}` must be a free `ordered`, with one positive unit along each row")
        if (basis := self.basis) is None:
            return free
        for name in basis.names:
            if basis.names.count(name) > 1 or not any(p.name == name and p.kind == "real" for p in free):
                raise ValueError(f"the basis must name free `real` parameters, once each, and has `{name}`")
        if not basis.rows.shape == basis.columns.shape == basis.values.shape == (basis.values.size,):
            raise ValueError("the basis must have a row and a column for each value")
        size = sum(params[name].size for name in basis.names)
        if not all(((at >= 0) & (at < size)).all() for at in (basis.rows, basis.columns)):
            raise ValueError(f"the basis has a value outside its {size} rows and columns")
        return free

    def unit(self, name: str) -> NDArray[np.float64]:
        """The unit of each entry of a parameter, by `scales` or `units`."""
        if (scales := self.scales.get(name)) is not None:
            return np.asarray(scales[..., :, None] * scales[..., None, :])
        return self.units.get(name, np.ones(()))

    def multipliers(self, structures: int, rates: NDArray[np.float64] | None) -> NDArray[np.float64]:
        """The `rates` of `Trainer.run`, checked, for an order of so many structures."""
        batches = -(-structures // self.batch_size)
        if rates is None:
            return np.ones(batches)
        if np.shape(rates) != (batches,):
            raise ValueError(f"{batches} batches need as many rates, not {np.size(rates)}")
        return np.ascontiguousarray(rates, np.float64)


@dataclass(frozen=True, slots=True)
class Statistics:
    """The results of an E-step. A table's expected counts are its entries times their gradient."""

    log_likelihood: NDArray[np.float64]
    """The log-likelihood of each structure."""
    objective: float
    gradient: dict[str, NDArray[Any]]
    """The gradient of the objective, by parameter name."""
    exposure: dict[str, NDArray[Any]]
    """The expected counts of each free parameter that is a whole argument of a variable's distribution.

    Each entry has the expected number of observations that it served for: as the probability of `Bernoulli`,
    the rate of `Poisson` or `Exponential`, the deviation of `Normal`, or in either argument of
    `MultivariateNormal`.
    As the mean of `Normal` an observation counts 1 / sd**2, and as a weight of `Switch`, 1 over the sum of
    the weights at its node. A scalar that serves a `real[n]` counts n times.
    """


@dataclass(frozen=True, slots=True)
class Method:
    """How exact inference goes on one structure, and its largest clique."""

    name: Literal[
        "none", "inward-outward", "junction tree", "Gaussian elimination", "enumeration", "dense normal"
    ]
    clique_variables: int = 0
    clique_entries: float = 0


class Diverged(Exception):
    """A step met a loss or a gradient that is not finite, and was not taken."""

    def __init__(self, batch: NDArray[np.int64]) -> None:
        super().__init__("the loss or its gradient is not finite")
        self.batch = batch


class Trainer(Protocol):
    """Gradient steps on one data set, which change the parameters in place."""

    steps: int
    """How many were taken. With `moments`, this is all that it recalls."""

    @property
    def moments(self) -> Mapping[str, Arrays]:
        """The arrays themselves, of those of "mean" and "square" that the optimiser uses."""

    def run(
        self, order: NDArray[np.int64], total: float = 0.0, rates: NDArray[np.float64] | None = None
    ) -> float:
        """Take a step for each `batch_size` of the structures `order`; the last batch may be short.

        `rates` has a multiplier of the learning rate for each batch.
        Gives their summed log-likelihood minus penalties, each batch's as it was before its step, plus their
        share of the log prior, added to `total` one batch at a time. It returns only when done, so callers
        pass a fraction of a second's work.
        """


class Backend(Protocol):
    """One model's computations. Rows follow the caller's order of nodes. Only `trainer` uses dropout.

    Log-likelihoods, penalties, gradients and exposures include the data's weights. A compiled back end takes
    weights only if it is from `recnet.engine.weighting.weighted_engine`.
    """

    def log_likelihood(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        """One number per structure."""

    def objective(self, params: Arrays, data: Observations) -> float:
        """The summed log-likelihood, plus log prior, minus penalties."""

    def gradient(self, params: Arrays, data: Observations, *, objective: bool) -> dict[str, NDArray[Any]]:
        """Differentiate the summed log-likelihood, or the objective, in each parameter that is not fixed."""

    def states(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Each deterministic state: reals in their shape, counts, or a categorical's codes (nil is -1)."""

    def outputs(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Each output, whether or not the data has a value for it.

        A random categorical gives probabilities of shape (rows, size), and any other random output its mean.
        An output defined with `=` gives its value, as a state does. Hidden parents are averaged over their
        posterior; there, a value "one of these" first rules out the others, and angles are averaged as
        directions. The absent entries of a vector get their mean given the entries that are present.
        """

    def trainer(self, params: Arrays, data: Observations, rule: StepRule) -> Trainer:
        """A trainer with fresh moments."""

    def batch_gradient(
        self, params: Arrays, data: Observations, batch: NDArray[np.int64], seed: int
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """The summed log-likelihood minus penalties of the structures `batch`, and its gradient.

        There is no prior in it. Dropout acts, with masks that follow from `seed`.
        """

    def statistics(self, params: Arrays, data: Observations) -> Statistics:
        """One E-step."""

    def posteriors(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Give each hidden state's marginals, given all the evidence."""

    def decode(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Give each hidden state's codes in the jointly most probable assignment."""

    def filter(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Marginals given a node's descendants and itself. The model must be causal, and no node shared."""

    def predictive(
        self, params: Arrays, data: Observations, rows: Arrays, *, below: bool
    ) -> dict[str, Mixture] | None:
        """The distribution of some real or count outputs, each in the rows that its mask in `rows` marks.

        It is given all the evidence, and serves only for the absent entries. Or, with `below`, it is given
        the evidence strictly below each node, and that on latent classes. Then the data has no value of an
        output per structure, and the result is None if no single pass can give it.
        """

    def draw(self, params: Arrays, data: Observations, seed: int) -> dict[str, NDArray[Any]]:
        """Draw the hidden variables jointly from their posterior, which must exist."""

    def sample(
        self, params: Arrays, data: Observations, seed: int, hidden: Arrays | None = None
    ) -> dict[str, NDArray[Any]]:
        """One draw of every state and output, as `states` gives values.

        An output keeps the values that the data has, and its other entries are drawn given those. A hidden
        variable keeps its values in `hidden`, but for -1 and NaN.

        An input `from` an output's attribute reads the draws, and one with a distribution is drawn where it
        is absent, and is in the result too.
        """

    def methods(self, data: Observations) -> list[Method]:
        """Give the method of inference for each structure."""

    def mean_field(self) -> "Backend":
        """The same model under a factored posterior: its bound stands for the log-likelihood.

        The back end that this gives starts each call on a data set from where its last call on it ended.
        A `copy.copy` of it starts from there too, and goes on alone.
        """

    def beliefs(self, data: Observations) -> Arrays:
        """Where mean field last ended on `data`, in arrays that stay as they are. Empty if it is exact."""

    def set_state(self, data: Observations, beliefs: Arrays) -> None:
        """Start the next call on `data` from what `beliefs` gave."""


class LayerBackend(Protocol):
    """The real states of a network that has only inputs and states, as part of a larger computation.

    `noise` picks the dropout masks, and 0 turns dropout off. `tracked` names the real inputs whose gradients
    will be wanted. Both calls take the same arguments, so nothing is kept between them.
    """

    def states(
        self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...]
    ) -> dict[str, NDArray[Any]]:
        """Compute each real state."""

    def pull_back(
        self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...], seeds: Arrays
    ) -> dict[str, NDArray[Any]]:
        """The gradient of the sum of all states times their `seeds`, in free parameters and `tracked` inputs.

        Where an input is absent, its row may hold anything.
        """


def variance_of(state: Variable) -> Variable:
    """What stands for the variance of a Gaussian state among the results."""
    assert isinstance(state.type, Real)
    return replace(state, name=f"{state.name}.variance", type=Real(state.type.shape * 2), attribute=None)


def with_variances(variables: Iterable[Variable]) -> list[Variable]:
    """The variables, with each Gaussian state followed by what stands for its variance."""
    return [each for v in variables for each in ([v, variance_of(v)] if v.gaussian else [v])]


def real_variables(signature: Signature, role: str) -> list[Variable]:
    """The real inputs, states or outputs."""
    return [v for v in signature.variables if v.role == role and isinstance(v.type, Real)]
