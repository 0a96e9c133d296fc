"""These functions answer a query on one part of the data, wherever it lies, and merge the parts' answers.

Each takes the model's state and the part last, so that a `partial` of it can be sent to a worker.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.binding import Evidence
from recnet.encoding.observations import Observations
from recnet.engine.datasets import Dataset
from recnet.engine.demands import Query
from recnet.engine.evidence import warn_of_no_evidence
from recnet.engine.predictions import probabilities
from recnet.engine.state import State, checked_structures
from recnet.learning.divergence import require_possible
from recnet.model import doubts, queries
from recnet.model.unmodelled import blanked
from recnet.structures import Structures

T = TypeVar("T")
Results = dict[str, NDArray[Any]]

NODES_AT_ONCE = 1 << 13
"""A query that needs all the states of its nodes takes structures in pieces of about this size."""


def ask(state: State, data: Dataset, query: Callable[[State, Structures], T]) -> Iterable[T]:
    """Return each part's answer to `query`. Doubts about the data are told once, as for the whole."""
    if data.in_memory:  # A query may be one small tree, for which gathering doubts would cost too much.
        return data.ask(state, query)
    return doubts.ask_parts(state, data, query)


def rows(state: State, data: Dataset, query: Callable[[State, Structures], Results]) -> Results:
    """Return the arrays that `query` gives, with one part's rows after another's."""
    return _joined(ask(state, data, query))


def piece_by_piece(state: State, data: Structures, query: Callable[[Structures], Results]) -> Results:
    """Return what `query` gives for the data, in memory that follows a piece of it."""
    starts = np.flatnonzero(np.diff(checked_structures(data).offsets[:-1] // NODES_AT_ONCE, prepend=-1))
    if len(starts) <= 1:
        return query(data)
    with doubts.in_pieces(state):
        return _joined([query(data[start:end]) for start, end in pairwise([*starts.tolist(), len(data)])])


def _joined(parts: Iterable[Results]) -> Results:
    first, *others = parts
    if not others:
        return first
    return {name: np.concatenate([part.pop(name) for part in (first, *others)]) for name in list(first)}


def bound(state: State, data: Structures, evidence: Evidence, query: Query) -> Observations:
    """Bind the data for a query, and warn of what is doubtful in it."""
    observations = state.bind(data, evidence, query)
    doubts.check_query(state, observations, query)
    return observations


def observed(state: State, data: Structures, query: Query) -> Observations:
    """Bind the data with all its evidence, and warn if it has none."""
    observations = bound(state, data, None, query)
    warn_of_no_evidence(state.engine, observations)
    return observations


def predict(given: tuple[str, ...], inference: str, state: State, data: Structures) -> Results:
    return queries.predictions(state, state.engine.backend_for(inference), data, given)


def predict_proba(given: tuple[str, ...], inference: str, state: State, data: Structures) -> Results:
    backend, alphabets = state.engine.backend_for(inference), state.binder.alphabets
    wanted = queries.predictable(
        [y for y in state.binder.outputs if y.name in alphabets], given, "probabilities"
    )
    results = queries.outputs(state, backend, bound(state, data, given, "probabilities"), given, wanted)
    return {v.name: probabilities(v, results[v.name], len(alphabets[v.name])) for v in wanted}


def states(state: State, data: Structures) -> Results:
    signature, backend, alphabets = state.engine.signature, state.engine.backend, state.binder.alphabets
    shown = bound(state, data, None if signature.conditional else (), "states")
    if signature.conditional:
        require_possible(backend, state.arrays, shown, "so its latent classes have no posterior")
    found = blanked(signature.variables, backend.states(state.arrays, shown), shown)
    return {name: alphabets[name].spell(x) if name in alphabets else x for name, x in found.items()}


def hidden_states(
    query: Literal["posteriors", "decode", "filter"],
    given: tuple[str, ...] | None,
    inference: str,
    state: State,
    data: Structures,
) -> Results:
    backend = state.engine.backend_for(inference)
    return queries.hidden_states(state, backend, bound(state, data, given, "hidden"), query)


def log_likelihood(inference: str, state: State, data: Structures) -> Results:
    backend = state.engine.backend_for(inference)
    return {"log_likelihood": queries.log_likelihood(state, backend, observed(state, data, "likelihood"))}
