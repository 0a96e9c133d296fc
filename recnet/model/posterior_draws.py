"""The hidden variables of a sample that is conditioned on evidence."""

from dataclasses import replace

import numpy as np

from recnet.backend import Arrays, Backend
from recnet.encoding.attributes import column_of
from recnet.encoding.lags import filled, only
from recnet.encoding.observations import Observations, Values
from recnet.engine.evidence import observable
from recnet.engine.state import State
from recnet.learning.divergence import require_possible
from recnet.model.history_gaps import HistoryGaps, Mask
from recnet.model.queries import without_unseen
from recnet.structures import Structures
from recnet_dsl.declarations import Variable

_AFTER_A_GAP = (
    "is given further on, where it depends on that value. A draw cannot be conditioned on that\n"
    "help: a draw can go on from the end of a history without gaps, whose output is in `given`"
)


def hidden_values(state: State, backend: Backend, data: Structures, shown: Observations, seed: int) -> Arrays:
    """One draw of the hidden variables given the evidence in `shown`, which is bound for drawing.

    The vertices that depend on a history that is yet to be drawn are left open, for the sampler.
    """
    signature, values, known = state.engine.signature, dict(shown.values), {}
    outputs = {y.attribute: y for y in signature.variables[::-1] if y.role == "output" and not y.by_structure}
    for history in (variable for variable in signature.variables if variable.history is not None):
        known[history.name] = whole = _whole(shown.values[outputs[history.attribute].name])
        read = state.binder.coded(history, data, column_of(history, data) if whole.any() else None)
        values[history.name] = filled(read, history)
    for output in (variable for variable in signature.variables if variable.given):
        values[output.name] = only(values[output.name], data.heights >= output.given, output)
    gaps = HistoryGaps(state.engine.network, data, known)
    gaps.refuse(((v, values[v.name].present) for v in observable(signature)), _AFTER_A_GAP)
    evidence = without_unseen(signature, replace(shown, values=values))
    require_possible(backend, state.arrays, evidence, "so it has no posterior to draw from")
    drawn = backend.draw(state.arrays, evidence, seed)
    for variable in (variable for variable in signature.variables if variable.name in drawn):
        if (later := gaps.after(variable)) is not None:
            _open(drawn, variable, later)
    return drawn


def _whole(values: Values) -> Mask:
    """Mark the rows that have one value in every entry."""
    partial = np.isnan(values.data) if values.data.dtype.kind == "f" else values.data < 0
    return np.asarray(values.present & ~partial.any(axis=tuple(range(1, partial.ndim))))


def _open(drawn: Arrays, variable: Variable, rows: Mask) -> None:
    drawn[variable.name][rows] = np.nan if variable.gaussian else -1
