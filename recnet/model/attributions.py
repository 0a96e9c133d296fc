"""Each node's share in a prediction, by integrated gradients (Sundararajan, Taly and Yan, 2017).

All gates go from 0 to 1 together. The change of the prediction over each step is divided among the nodes by
its derivatives in their gates, taken in the middle of the step.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet._support.reporting import warn_of_data
from recnet.backend import Arrays, LayerBackend
from recnet.encoding.observations import Observations, Values
from recnet.engine.state import State
from recnet.model import answers, queries
from recnet.model.gates import GATE, Gated, gated
from recnet.model.subnetworks import layer_backend
from recnet.predictive.mixture import Reals
from recnet.structures import Structures
from recnet.structures.arrays import first, owners
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.limits import limits
from recnet_dsl.types import Real

BASELINE = ".baseline"
"""The end of the key under which an output's value with all gates at 0 is returned."""
CROWDING = 3
"""The gates are this power of evenly spaced numbers, since norms and saturating functions bend near 0."""
UNEXPLAINED = 0.1
"""The derivatives may miss this fraction of a prediction's changes along the path without a warning."""
_ROUNDING = 1e-9


def attributable(signature: Signature) -> list[Variable]:
    """The outputs with one value for each structure, and a derivative. Refuse a model without any."""
    if hidden := [v.name for v in signature.variables if v.hidden]:
        raise ArgumentError(f"attributions need a model without hidden variables, and `{hidden[0]}` is one")
    outputs = [v for v in signature.variables if v.role == "output" and v.by_structure]
    if not (outputs := [v for v in outputs if v.random or isinstance(v.type, Real)]):
        raise ArgumentError(
            "attributions divide an output `per structure` or `at supersource`, which is real or has a "
            f"distribution, and the model {signature.name} has none"
        )
    return queries.predictable(outputs, (), "mean to divide among the nodes")


def attributions(steps: int, state: State, data: Structures) -> answers.Results:
    """The shares of each output with a row for each node, and its baseline with one for each structure."""
    state.require_prepared()
    outputs = attributable(state.engine.signature)
    model = gated(state.engine.network, outputs)
    if GATE not in model.network.variables:
        raise ArgumentError(
            f"`{outputs[0].name}` reads neither a real reduction over `nodes` nor a real value of the nodes' "
            "inputs, so the nodes have no shares in it"
        )
    layer = layer_backend(state.engine, model.network, "float64")
    return answers.piece_by_piece(state, data, partial(_of_piece, state, model, layer, outputs, steps))


def _of_piece(
    state: State, model: Gated, layer: LayerBackend, outputs: list[Variable], steps: int, data: Structures
) -> answers.Results:
    bound = answers.bound(state, data, (), "outputs")
    states = state.engine.backend.states(state.arrays, bound) if model.computed else {}
    values = {name: own for name, own in bound.values.items() if name in model.network.variables}
    values |= {name: _as_input(states[name]) for name in model.computed}
    params = {name: state.arrays[name].astype(np.float64) for name in model.network.parameters}
    results = {}
    for output in outputs:
        listed = len(alphabet) if (alphabet := state.binder.alphabets.get(output.name)) else None
        path = _Path(layer, params, replace(bound, values=values), output, listed)
        results[output.name], results[output.name + BASELINE] = _integrated(path, data, steps)
    return results


def _as_input(rows: NDArray[Any]) -> Values:
    if rows.dtype.kind == "f":
        return Values(rows.astype(np.float64), np.ones(len(rows), bool))
    return Values(rows, rows >= 0 if rows.dtype == np.int32 else np.ones(len(rows), bool))


class _Path:
    """One output as a function of the gates. A categorical has the probabilities of its `listed` values."""

    def __init__(
        self, layer: LayerBackend, params: Arrays, data: Observations, output: Variable, listed: int | None
    ) -> None:
        self._layer, self._params, self._data, self._listed = layer, params, data, listed
        self.name, structures = output.name, data.structures
        self._filled = (
            np.ones(len(structures), bool) if output.per_structure else structures.supersources >= 0
        )
        self._rows = np.arange(len(structures)) if output.per_structure else structures.supersources
        self._seeds: dict[str, Reals] = {}

    def value(self, gate: float) -> Reals:
        """The prediction for each structure."""
        computed = self._computed(self._layer.states(self._params, self._at(gate), 0, (GATE,)))
        if self._listed is None:
            return computed
        return np.asarray(computed[:, : self._listed] / computed[:, : self._listed].sum(1, keepdims=True))

    def slopes(self, gate: float) -> Reals:
        """The derivative of each entry of the prediction in each node's gate, in shape (nodes, entries)."""
        data = self._at(gate)
        if not self._seeds or self._listed is not None:  # Otherwise only the shapes are needed.
            states = self._layer.states(self._params, data, 0, (GATE,))
            self._middle, self._seeds = (
                self._computed(states),
                {n: np.zeros_like(x) for n, x in states.items()},
            )
        computed, seeds, columns = self._middle, self._seeds, []
        for entry in np.ndindex(computed.shape[1:] if self._listed is None else (self._listed,)):
            seed = np.zeros_like(computed)
            seed[:, *entry] = 1
            if self._listed is not None:
                total = computed[:, : self._listed].sum(1, keepdims=True)
                seed[:, : self._listed] -= computed[:, entry] / total
                seed /= total
            seeds[self.name][self._rows[self._filled]] = seed[self._filled]
            columns.append(self._layer.pull_back(self._params, data, 0, (GATE,), seeds)[GATE])
        return np.stack(columns, axis=1)

    def _at(self, gate: float) -> Observations:
        nodes = self._data.structures.offsets[-1]
        gates = Values(np.full(nodes, gate), np.ones(nodes, bool))
        return replace(self._data, values={**self._data.values, GATE: gates})

    def _computed(self, states: Mapping[str, Reals]) -> Reals:
        result = np.full((len(self._rows), *states[self.name].shape[1:]), np.nan)
        result[self._filled] = states[self.name][self._rows[self._filled]]
        return result


def _integrated(path: _Path, data: Structures, steps: int) -> tuple[Reals, Reals]:
    """The shares and the baseline. What the derivatives miss of a step goes to the nodes by their sizes."""
    baseline, structure = path.value(0.0), owners(data.offsets)
    flat = len(data), int(np.prod(baseline.shape[1:]))
    limits.check("memory", 4 * 8 * len(structure) * flat[1], f"the attributions of `{path.name}`")
    sizes = np.diff(data.offsets)

    def totals(rows: Reals) -> Reals:
        sums = np.zeros(flat)
        sums[sizes > 0] = np.add.reduceat(rows, data.offsets[:-1][sizes > 0])
        return sums

    before, shares = baseline.reshape(flat), np.zeros((len(structure), flat[1]))
    missed, moved = np.zeros(flat), _ROUNDING * np.abs(before)
    with np.errstate(all="ignore"):
        for low, high in pairwise((np.linspace(0, 1, steps + 1) ** CROWDING).tolist()):
            parts, after = path.slopes((low + high) / 2) * (high - low), path.value(high).reshape(flat)
            rest, size = after - before - totals(parts), totals(np.abs(parts))
            weights = np.where(
                size[structure] > 0, np.abs(parts) / size[structure], 1 / sizes[structure, None]
            )
            shares += parts + weights * rest[structure]
            before, missed, moved = after, missed + np.abs(rest), moved + size
    if (node := first(np.asarray(~np.isfinite(shares).all(axis=1)))) is not None:
        reason = (
            f"`{path.name}` or its derivative is not finite as the nodes fade out, so they have no shares"
        )
        raise data._error(reason, int(structure[node]))
    if (rough := first(np.asarray((missed > UNEXPLAINED * moved).any(axis=1)))) is not None:
        reason = (
            f"the shares in `{path.name}` are rough: its derivatives miss over {UNEXPLAINED:.0%} of its "
            "change as the nodes fade in\nhelp: raise `steps`, unless the model jumps, as `argmax` does"
        )
        warn_of_data(str(data._error(reason, rough)))
    return shares.reshape(len(shares), *baseline.shape[1:]), baseline
