"""One call of `fit`: from checking the data to putting the trained parameters in place."""

import math
from functools import partial

from recnet.arguments import ArgumentError, one_of
from recnet.encoding.observations import Observations
from recnet.errors import ModelError
from recnet.evidence import require_evidence, warn_of_idle_outputs
from recnet.learning.descent import Descent, Validation
from recnet.learning.divergence import require_possible
from recnet.learning.history import History
from recnet.learning.progress import show_progress
from recnet.learning.settings import Settings
from recnet.metrics import score
from recnet.state import State, checked_structures
from recnet.structures import Structures


def fit(
    state: State,
    data: Structures,
    settings: Settings,
    *,
    validation: Structures | None,
    watch: str | None,
    progress: bool | None,
) -> History:
    """Train copies of the parameters, which then take the place of the model's."""
    engine = state.engine
    if watch is not None and validation is None:
        raise ArgumentError("`watch` names a metric of the validation data, so it needs `validation`")
    if all(parameter.fixed for parameter in engine.signature.parameters):
        raise ModelError(f"{engine.file}: there is nothing to fit: the model has no free parameter")

    # Both sets are checked before the alphabets are adopted, since that cannot be undone.
    binder = state.binder_for(data)
    train = binder.bind(data)
    require_evidence(engine, train, "fit")
    warn_of_idle_outputs(engine, train)
    held_out = None if validation is None else binder.bind(checked_structures(validation))
    if held_out is not None:
        require_evidence(engine, held_out, "validate on")
    state.adopt(binder)

    stopping = None if held_out is None else _validation(state, held_out, watch)
    with show_progress(progress, settings) as display:
        descent = Descent(engine.backend, train, stopping, settings, display, state.epochs)
        outcome = descent.run(partial(state.params._starting_point, seed=settings.rule.seed))
        state.params._arrays, state.epochs = outcome.params, descent.epochs_run
    if outcome.failure is not None:
        raise outcome.failure
    return outcome.history


def _validation(state: State, data: Observations, watch: str | None) -> Validation:
    metrics = score(state.engine, state.engine.backend, state.arrays, data, data)
    default = "objective" if "objective" in metrics else "log_likelihood"
    watch = one_of("watch", default if watch is None else watch, metrics)
    if not math.isfinite(metrics[watch]):
        require_possible(state.engine.backend, state.arrays, data)
    return Validation(partial(score, state.engine, state.engine.backend, data=data, shown=data), watch)
