"""This module carries out `Model.score`."""

from functools import partial, reduce
from typing import NamedTuple

from recnet.engine.datasets import Dataset
from recnet.engine.evidence import require_evidence
from recnet.engine.metrics import Tally, tally
from recnet.engine.state import State
from recnet.errors import DataError
from recnet.learning.divergence import require_possible
from recnet.model.answers import ask, bound
from recnet.structures import Structures


class _Scored(NamedTuple):
    """This is one part's share of the metrics."""

    tally: Tally
    structures: int
    refusal: DataError | None
    """This error says why the part alone has nothing to score, if so."""


def score(state: State, data: Dataset, given: tuple[str, ...], inference: str) -> dict[str, float]:
    """Return the metrics. The data is refused only if none of its parts holds anything to score."""
    parts = list(ask(state, data, partial(_score, given, inference)))
    largest = max(parts, key=lambda part: part.structures)
    if largest.refusal and all(part.refusal for part in parts):
        raise largest.refusal
    total = reduce(Tally.__add__, (part.tally for part in parts))
    return total.metrics(state.engine, partial(data.objective, state, inference))


def _score(given: tuple[str, ...], inference: str, state: State, data: Structures) -> _Scored:
    engine, backend, refusal = state.engine, state.engine.backend_for(inference), None
    shown = observations = bound(state, data, None, "score")
    try:
        require_evidence(engine, observations, "score")
    except DataError as error:
        refusal = error.with_traceback(None)
    if engine.hidden:
        shown = state.shown(data, given)
        if given:
            require_possible(backend, state.arrays, shown, "so nothing can be predicted from it")
    found = tally(engine, backend, state.arrays, observations, shown, given, strict=True)
    return _Scored(found, len(data), refusal)
