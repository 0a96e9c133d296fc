"""The quantiles and the standard deviations of the outputs' predictive distributions."""

from collections.abc import Callable, Iterable
from numbers import Real

import numpy as np

from recnet._support.arguments import ArgumentError
from recnet._support.reporting import warn_of_data
from recnet.encoding.attributes import error_at
from recnet.encoding.lags import lagged_histories, unmodelled
from recnet.encoding.observations import Observations, Values
from recnet.engine.state import State
from recnet.engine.undefined import require_outputs
from recnet.learning.divergence import require_possible
from recnet.model import answers, queries
from recnet.model.history_gaps import HistoryGaps, Mask
from recnet.model.unmodelled import blanked
from recnet.predictive.deviations import deviations
from recnet.predictive.mixture import Mixture, Reals
from recnet.predictive.quantiles import quantiles
from recnet.structures import Structures, reach
from recnet.structures.arrays import first
from recnet_dsl.declarations import Variable
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical

_THROUGH_A_GAP = (
    "depends on it further on, so its distribution would have to average over that value\n"
    "help: `sample` with `given` draws paths beyond the end of the data. An output that is declared "
    "`given first n` has quantiles wherever the data holds its lags"
)


def checked_levels(levels: object) -> Reals:
    """Return the levels as an array. One number stands for a list of it."""
    given = levels.tolist() if isinstance(levels, np.ndarray) else levels
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed or not all(isinstance(level, Real) and 0 < float(level) < 1 for level in listed):
        raise ArgumentError(
            f"`levels` must be numbers above 0 and below 1, such as [0.025, 0.975], not {levels!r}"
        )
    return np.array(listed, np.float64)


def numeric_outputs(state: State, given: tuple[str, ...], result: str) -> list[Variable]:
    """The real and count outputs that have a distribution function."""
    outputs = [y for y in state.binder.outputs if y.random and not isinstance(y.type, Categorical)]
    return queries.predictable(outputs, given, result, hint="write it with built-in distributions")


def values_of(values: Values) -> Reals:
    """The values of a real or count variable, with NaN for those that are absent."""
    numbers = values.data.astype(np.float64)
    numbers[~values.present] = np.nan
    return numbers


def predict_quantiles(
    levels: Reals, given: tuple[str, ...], state: State, data: Structures
) -> dict[str, Reals]:
    """Each output's quantiles, on a last axis. A value that is given is every quantile of its own."""
    state.require_prepared()
    outputs = numeric_outputs(state, given, "quantiles")
    return _summarised(outputs, lambda mixture: quantiles(mixture, levels), len(levels), given, state, data)


def predict_deviation(given: tuple[str, ...], state: State, data: Structures) -> dict[str, Reals]:
    """Each output's standard deviation. That of a value which is given is 0."""
    state.require_prepared()
    outputs = numeric_outputs(state, given, "deviation")
    for output in (y for y in outputs if state.engine.signature.layered and not state.engine.hidden):
        _check_learned(output, state.engine.network.equations[output.name].value)
    found, shown = _summarised(outputs, deviations, 1, given, state, data), state.bind(data, given, "outputs")
    for name in found.keys() & given:
        found[name][~np.isnan(values_of(shown.values[name]))] = 0
    return {name: rows[..., 0] for name, rows in found.items()}


def _check_learned(output: Variable, value: e.Expr) -> None:
    """In a network, `Normal(mean, 1)` stands for a squared error, and makes no claim about the spread."""
    if not (isinstance(value, e.Distribution) and value.family in ("Normal", "Laplace")):
        return
    if not any(isinstance(part, e.Param | e.Read) for part in e.walk(value.args[1])):
        warn_of_data(
            f"the deviation of `{output.name}` is written in the model (line {output.line}), and was not "
            "learned from the data\nhelp: put a parameter in that number's place, start that model "
            "from this one, and fit only the new parameter, on held-out data"
        )


def _summarised(
    outputs: list[Variable],
    summary: Callable[[Mixture], Reals],
    columns: int,
    given: tuple[str, ...],
    state: State,
    data: Structures,
) -> dict[str, Reals]:
    """So many numbers of each output's distribution, on a last axis. A given value fills that axis."""
    backend = state.engine.backend_for("exact")
    shown = answers.bound(state, data, given, "outputs")
    known = {output.name: values_of(shown.values[output.name]) for output in outputs}
    limits.check("memory", 8 * columns * sum(each.size for each in known.values()), "the predictions")
    asked = {name: _incomplete(each) for name, each in known.items()}
    for name, outside in unmodelled(shown).items():
        if name in asked:
            asked[name] &= ~outside.rows
    _refuse_gaps(state, shown, given, {y: asked[y.name] for y in outputs})
    if given and state.engine.hidden:
        require_possible(backend, state.arrays, shown, "so nothing can be predicted from it")
    asked = {name: rows for name, rows in asked.items() if rows.any()}
    mixtures = backend.predictive(state.arrays, shown, asked, below=False)
    assert mixtures is not None
    results = {name: np.repeat(each[..., None], columns, axis=-1) for name, each in known.items()}
    for output in (output for output in outputs if output.name in asked):
        result, rows = results[output.name], asked[output.name]
        own = result[rows]
        result[rows] = np.where(np.isnan(own), summary(mixtures[output.name]).reshape(own.shape), own)
        undefined = rows & _incomplete(result)
        require_outputs([output], {output.name: np.where(undefined, np.nan, 0)}, state.arrays, shown)
    for output in (output for output in outputs if output.name in given and output.lags):
        _blank_inner_gaps(output, shown, results[output.name])
    return blanked(outputs, results, shown, given)


def _incomplete(rows: Reals) -> Mask:
    return np.asarray(np.isnan(rows).any(axis=tuple(range(1, rows.ndim))))


def _refuse_gaps(
    state: State, data: Observations, given: tuple[str, ...], asked: dict[Variable, Mask]
) -> None:
    signature = state.engine.signature
    histories = {v.name for v in signature.variables if v.history is not None} - lagged_histories(signature)
    if known := {name: data.values[name].present for name in sorted(histories)}:
        evidence = {v: data.values[v.name].present for v in signature.variables if v.name in given}
        gaps = HistoryGaps(state.engine.network, data.structures, known)
        gaps.refuse([*asked.items(), *evidence.items()], _THROUGH_A_GAP)


def _blank_inner_gaps(output: Variable, data: Observations, result: Reals) -> None:
    """A value that later ones read as a lag is not conditioned on them, so it gets no quantiles."""
    outside = unmodelled(data)[output.name]
    assert outside.values is not None
    present = outside.values.present
    if (row := first(inner := ~present & ~outside.rows & reach.below(data.structures, present))) is not None:
        result[inner] = np.nan
        reason = (
            f"`{output.name}` has no value here, but has later ones. An autoregression cannot be conditioned "
            "on those, so the quantiles in such a gap are NaN\n"
            f"help: leave `{output.name}` out of `given` for the quantiles one step ahead"
        )
        warn_of_data(str(error_at(output, data.structures, reason, row)))
