"""A fitted model's results at each vertex: states, predictions, posteriors and gradient sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.attributes import column_of
from recnet.encoding.skeleton import End
from recnet.encoding.unfold import InRound, Place, Vertex
from recnet.engine.evidence import observable
from recnet.model import Model
from recnet.structures import Structures
from recnet.views.page.gradients import Traced, trace_vertices
from recnet.views.unfolded import printable
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Real

MOST_ENTRIES = 64
"""The most entries shown of a vector or a distribution.

A longer one shows its first entries, or its most probable values.
"""
MOST_TRACED = 20_000
"""The nodes of the largest structure that gets gradient sizes. The interpreter's tape holds all of it."""


@dataclass
class Reading:
    """The results at one vertex. Numbers are text, since JSON has none that is infinite."""

    variable: str
    node: Place
    kind: Literal["state", "prediction", "posterior"]
    summary: str
    size: int = 0
    entries: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """The value that each entry is the probability of, if the reading is a distribution."""
    observed: str | None = None
    gradient: str | None = None
    deviations: list[str] = field(default_factory=list)
    """The standard deviation of each entry, if the reading is the posterior of a Gaussian state."""


def take_readings(model: Model, structure: Structures, sites: list[Vertex]) -> tuple[list[Reading], str]:
    """The readings at `sites`, and a heading: the log-likelihood, and why there are no gradients, if so."""
    network, state = model.network.on_data, model._state
    with state.lock:
        data = state.bind(structure)
        evidence = any(data.values[v.name].present.any() for v in observable(network.signature))
        heading = "nothing is observed, so there is no gradient"
        if evidence:
            heading = f"log-likelihood {model.log_likelihood(structure)[0]:.6g}"
        traced, has_rounds = Traced({}, {}), any(isinstance(place, InRound) for _, place in sites)
        if (evidence or has_rounds) and structure.offsets[-1] <= MOST_TRACED:
            traced = trace_vertices(network, state.arrays, data, sites)
        elif evidence or has_rounds:
            heading += f"; no gradient sizes{' or values of rounds' * has_rounds} past {MOST_TRACED:,} nodes"
        gradients = traced.gradients if evidence else {}
        values, laws = model.states(structure), {}
        # An output with a declared distribution has no mean to show.
        if any(v.role == "output" and not v.declared for v in network.variables.values()):
            values, laws = values | model.predict(structure), model.predict_proba(structure)
        if any(v.hidden and v.role == "state" for v in network.variables.values()):
            laws |= model.posteriors(structure)
    alphabets, record = model.alphabets, structure.to_records()[0]

    found = []
    for name, node in sites:
        variable = network.variables[name]
        row = node if isinstance(node, int) and not variable.by_structure else 0
        if name in laws and variable.of_shape and np.isnan(laws[name][row]).any():
            continue  # `last` is not drawn at the root.
        if isinstance(node, InRound):
            if (value := traced.values.get((name, node))) is None:
                continue
            reading = _value(variable, node, _decoded(variable, value, alphabets))
        elif isinstance(node, End) and name in values:
            reading = _value(variable, node, values[name][node.entry, node.side])
        elif variable.gaussian:
            reading = _normal(variable, node, laws[name][row], laws[f"{name}.variance"][row])
        elif name in laws:
            reading = _distribution(variable, node, laws[name][row], alphabets[name])
        elif name in values:
            reading = _value(variable, node, values[name][row])
        else:
            continue
        if not isinstance(node, InRound | End):
            reading.observed = _observed(variable, row, record, structure)
        reading.gradient = _number(gradients[name, node]) if (name, node) in gradients else None
        found.append(reading)
    return found, heading


def _decoded(variable: Variable, value: Any, alphabets: Mapping[str, list[Any]]) -> Any:
    """The interpreter's value, as `model.states` would give it."""
    if not isinstance(variable.type, Categorical):
        return value
    labels = alphabets[variable.name]
    return labels[value] if 0 <= value < len(labels) else None


def _distribution(variable: Variable, node: Place, law: NDArray[Any], alphabet: list[Any]) -> Reading:
    shown = np.sort(np.argsort(-law, kind="stable")[:MOST_ENTRIES]).tolist()
    labels = [_text(alphabet[code]) if code < len(alphabet) else "(unseen)" for code in shown]
    best = labels[int(law[shown].argmax())] if law.any() else "impossible"
    kind: Literal["prediction", "posterior"] = "prediction" if variable.role == "output" else "posterior"
    return Reading(variable.name, node, kind, best, len(law), [_number(p) for p in law[shown]], labels)


def _normal(variable: Variable, node: Place, mean: Any, variance: Any) -> Reading:
    deviations = np.sqrt(np.diagonal(np.atleast_2d(variance)).clip(0))[:MOST_ENTRIES]
    return replace(_value(variable, node, mean), kind="posterior", deviations=list(map(_number, deviations)))


def _value(variable: Variable, node: Place, value: Any) -> Reading:
    kind: Literal["prediction", "state"] = "prediction" if variable.role == "output" else "state"
    if not isinstance(variable.type, Real):
        return Reading(variable.name, node, kind, "nil" if value is None else _text(value))
    flat = np.ravel(value)
    summary = f"{flat[0]:.3g}" if len(flat) == 1 else ""
    return Reading(variable.name, node, kind, summary, len(flat), [_number(x) for x in flat[:MOST_ENTRIES]])


def _observed(variable: Variable, node: int, record: dict[str, Any], structure: Structures) -> str | None:
    rows = record.get("nodes", {}).get(variable.attribute)
    if (variable.by_structure or variable.side) and variable.attribute is not None:
        column = column_of(variable, structure)
        rows = None if column is None else column.tolist()
    value = None if rows is None else rows[node]
    return None if value is None else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def _number(value: float) -> str:
    """A number as text that JavaScript's `Number` reads."""
    return f"{value:.6g}".replace("inf", "Infinity").replace("nan", "NaN")
