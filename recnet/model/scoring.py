"""One call of `score`, on data in memory or in parts."""

from functools import partial, reduce
from typing import TYPE_CHECKING

from recnet.engine.evidence import require_evidence
from recnet.engine.metrics import Tally, tally
from recnet.engine.state import State
from recnet.learning.divergence import require_possible
from recnet.model.doubts import ask_parts, check_query
from recnet.structures import Structures

if TYPE_CHECKING:
    from recnet.distributed import Divided


def score(
    state: State, data: "Structures | Divided", given: tuple[str, ...], inference: str
) -> dict[str, float]:
    """The metrics of `Model.score`."""
    engine = state.engine
    if isinstance(data, Structures):
        observations = state.bind(data, None, "score")
        require_evidence(engine, observations, "score")
        objective = partial(engine.backend_for(inference).objective, state.arrays, observations)
        return _tally(given, inference, state, data).metrics(engine, objective)
    total = reduce(Tally.__add__, ask_parts(state, data, partial(_tally, given, inference)))

    def summed_objective() -> float:
        return data.problem(engine, state.binder, inference, "score").objective(state.arrays)

    if not (total.has_evidence or engine.network.penalties) or not len(data):
        # It refuses parts that hold nothing to score.
        data.problem(engine, state.binder, inference, "score")
    return total.metrics(engine, summed_objective)


def _tally(given: tuple[str, ...], inference: str, state: State, data: Structures) -> Tally:
    engine, backend = state.engine, state.engine.backend_for(inference)
    shown = observations = state.bind(data, None, "score")
    check_query(state, observations, "score")
    if engine.hidden:
        shown = state.shown(data, given)
        if given:
            require_possible(backend, state.arrays, shown, "so nothing can be predicted from it")
    return tally(engine, backend, state.arrays, observations, shown, given, strict=True)
