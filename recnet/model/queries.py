"""This module asks a back end about outputs and hidden states, and refuses what has no answer."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet._support.reporting import warn_of_data
from recnet.backend import Backend
from recnet.encoding.alphabets import owner_of
from recnet.encoding.attributes import only_a_density
from recnet.encoding.observations import ABSENT, FIRST_SET, Observations, Values
from recnet.engine.engine import Engine
from recnet.engine.predictions import best_codes, conditioned, has_unknown, probabilities
from recnet.engine.state import State, checked_structures
from recnet.engine.undefined import require_likelihoods, require_outputs, undefined_rows
from recnet.errors import RecnetError
from recnet.learning.divergence import require_possible
from recnet.model.doubts import check_query, in_pieces
from recnet.model.unmodelled import blanked, modelled_only
from recnet.structures import Structures
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Signature, Variable

Results = dict[str, NDArray[Any]]

_BY_EQUATION = "an output that is defined with `=` can give the prediction that you want"
PROBABILITY_BYTES = 32 << 20
"""The most memory that `predict` spends on the probabilities that it chooses from."""


def predictions(state: State, backend: Backend, data: Structures, given: tuple[str, ...]) -> Results:
    """Each output's most probable value, or its mean."""
    state.require_prepared()
    offsets, binder = checked_structures(data).offsets, state.binder
    wanted = predictable(binder.outputs, given, "mean")
    most = max(PROBABILITY_BYTES // (binder.classes * state.engine.dtype.itemsize or 1), 1)
    if offsets.item(-1) + len(offsets) - 1 <= most:
        results = _choices(state, backend, data, given, wanted)
    else:
        # An output at the supersource has a row even for an empty structure.
        rows = offsets + np.arange(len(offsets))
        ends = np.unique([*np.searchsorted(rows, np.arange(0, rows[-1], most)), len(data)]).tolist()
        with in_pieces(state):
            parts = [_choices(state, backend, data[a:b], given, wanted) for a, b in pairwise(ends)]
        results = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    for output in wanted:
        if (alphabet := binder.alphabets.get(output.name)) is not None:
            spell = alphabet.spell_listed if output.random and not _has_gaps(output) else alphabet.spell
            results[output.name] = spell(results[output.name])
    return results


def _has_gaps(output: Variable) -> bool:
    """Whether the model may say nothing of an output at some nodes."""
    return bool(output.given or output.lags or output.side)


def predictable(
    asked: list[Variable], given: tuple[str, ...], result: str, *, hint: str = _BY_EQUATION
) -> list[Variable]:
    """Keep those of the outputs `asked` for that have a `result`. One with a declared distribution has none.

    If that leaves none, the query is refused. Otherwise it warns of those that it leaves out, unless they are
    `given`.
    """
    kept = [output for output in asked if not output.declared]
    if asked and not kept:
        raise RecnetError(f"{only_a_density(asked[0], result)}\nhelp: {hint}")
    for output in asked:
        if output.declared and output.name not in given:
            warn_of_data(f"{only_a_density(output, result)}; it is left out")
    return kept


def _choices(
    state: State, backend: Backend, data: Structures, given: tuple[str, ...], wanted: list[Variable]
) -> Results:
    binder, shown = state.binder, state.bind(data, given, "outputs")
    check_query(state, shown, "outputs")
    results = outputs(state, backend, shown, given, wanted)
    for output in wanted:
        if output.name in binder.alphabets:
            undefined = undefined_rows(results[output.name]) if _has_gaps(output) else None
            results[output.name] = codes = best_codes(output, results[output.name])
            if undefined is not None:
                codes[undefined] = ABSENT
    return results


def outputs(
    state: State, backend: Backend, data: Observations, given: tuple[str, ...], wanted: list[Variable]
) -> Results:
    """Each wanted output's probabilities, mean or value, where `data` holds only the evidence `given`."""
    results = backend.outputs(state.arrays, data)
    if given and state.engine.hidden:
        require_possible(backend, state.arrays, data, "so nothing can be predicted from it")
    for output in wanted:
        if output.name in given:
            results[output.name] = conditioned(output, results[output.name], data.values[output.name])
    require_outputs(
        [output for output in wanted if output.random], modelled_only(results, data), state.arrays, data
    )
    return blanked(wanted, {output.name: results[output.name] for output in wanted}, data, given)


def log_likelihood(state: State, backend: Backend, data: Observations) -> NDArray[np.float64]:
    """The log-likelihood of each structure. One that is NaN is refused."""
    likelihoods = backend.log_likelihood(state.arrays, data)
    require_likelihoods(state.engine, backend, state.arrays, data, likelihoods)
    return likelihoods


def objective(state: State, backend: Backend, data: Observations) -> float:
    """The objective. If it is NaN through a structure's fault, that structure is refused."""
    value = float(backend.objective(state.arrays, data))
    if np.isnan(value):
        log_likelihood(state, backend, data)
    return value


def hidden_states(
    state: State, backend: Backend, data: Observations, query: Literal["posteriors", "decode", "filter"]
) -> Results:
    """Each hidden state's probabilities, or a Gaussian one's means and variances; or its decoded values."""
    signature, alphabets = state.engine.signature, state.binder.alphabets
    data = without_unseen(signature, data)
    results: Results = getattr(backend, query)(state.arrays, data)
    coded = {name: result for name, result in results.items() if name in alphabets}
    if not all(map(_answered, coded.values())):
        require_possible(backend, state.arrays, data, "so its hidden states have no posterior")
    if any(undefined_rows(result) is not None for name, result in results.items() if name not in coded):
        log_likelihood(state, backend, data)
    of_targets = [variable for variable in signature.variables if variable.side]
    if query == "decode":
        coded = blanked(of_targets, coded, data)
        return results | {name: alphabets[name].spell(codes) for name, codes in coded.items()}
    marginals = {
        v.name: probabilities(replace(v, random=True), results[v.name], len(alphabets[v.name]))
        for v in signature.variables
        if v.name in coded
    }
    return results | blanked(of_targets, marginals, data)


def require_filterable(engine: Engine, data: Structures) -> None:
    """Refuse a model or a structure in which a node's descendants are not its past."""
    if engine.signature.generator:
        raise ArgumentError(
            f"`filter` takes a node's descendants for its past, and {engine.signature.name} generates them "
            "after it\nhelp: `posteriors` gives the marginals under all the evidence"
        )
    if not engine.signature.causal:
        raise ArgumentError(
            f"`filter` needs a causal model, and {engine.signature.name} looks upwards: through a parent "
            "shift, `parents`, `depth`, `position`, `indegree` or `supersource`\n"
            "help: `posteriors` gives the marginals under all the evidence"
        )
    store_of(data).skeleton.require_acyclic("`filter` tells a node's past from its future")
    if engine.signature.structures.kind in ("dags", "graphs") and (shared := data.indegrees > 1).any():
        raise data._error(
            "`filter` takes sequences and trees, but this node has several parents\n"
            "help: `posteriors` gives the marginals under all the evidence",
            node=int(shared.argmax()),
        )


def _answered(result: NDArray[Any]) -> bool:
    """An impossible structure has zeros for probabilities, and -1 for codes."""
    return bool(
        result.min(initial=0) >= 0 if result.ndim == 1 else (result @ np.ones(result.shape[1]) > 0).all()
    )


def without_unseen(signature: Signature, data: Observations) -> Observations:
    """The data, with the evidence that no hidden `categorical(*)` state takes the unknown token."""
    values = dict(data.values)
    open_states = [v for v in signature.variables if v.role == "state" and v.hidden and has_unknown(v)]
    for variable in open_states:
        known, unknown = values[variable.name], data.sizes[owner_of(variable)] - 1
        sets = np.ones((1, unknown + 1), bool)
        if known.sets is not None:
            sets = np.concatenate([known.sets, sets])
        sets[:, unknown] = False
        sets[~sets.any(axis=1), :unknown] = True
        free = (known.data == ABSENT) | (known.data == unknown)
        codes = np.where(free, FIRST_SET - (len(sets) - 1), known.data).astype(np.int32)
        values[variable.name] = Values(codes, np.ones(len(codes), bool), sets)
    return replace(data, values=values) if open_states else data
