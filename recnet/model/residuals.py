"""Residuals: each value of an output, under its distribution given the evidence below its node."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet.backend import Arrays, Backend
from recnet.encoding.observations import ABSENT, Observations, Values
from recnet.engine.evidence import observable
from recnet.engine.state import State
from recnet.learning.divergence import require_possible
from recnet.model import answers, queries
from recnet.model.forecasts import numeric_outputs, values_of
from recnet.predictive.mixture import Mixture, Reals
from recnet.predictive.residuals import drawn_within, score_ranges
from recnet.structures import Structures, reach
from recnet.structures.arrays import offsets_of, owners, take_runs
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.limits import limits

Mask = NDArray[np.bool_]
Part = tuple[str, NDArray[np.int64], Mixture]
"""An output's distribution in some rows of the data."""

_NODES_AT_ONCE = 1 << 16


def ranges(state: State, data: Structures) -> dict[str, Reals]:
    """For each entry of each output, on a last axis: the least and the greatest residual, and the value."""
    if state.engine.hidden and state.engine.signature.generator:
        raise ArgumentError(
            f"`residuals` takes a node's descendants for its past, and {state.engine.signature.name} "
            "generates them after it\nhelp: compare the data with the draws of `generate`"
        )
    state.require_prepared()
    outputs, backend = numeric_outputs(state, (), "residuals"), state.engine.backend_for("exact")
    observed = answers.observed(state, data, "likelihood")
    if not outputs:
        return {}
    if not np.isfinite(queries.log_likelihood(state, backend, observed)).all() and state.engine.hidden:
        require_possible(backend, state.arrays, observed, "so it has no residuals")
    results = {}
    for output in outputs:
        values = values_of(observed.values[output.name])
        results[output.name] = np.stack([np.full(values.shape, np.nan)] * 2 + [values], axis=-1)
    for name, rows, mixture in _Below(state.engine.signature, backend, state.arrays).parts(observed, outputs):
        found = results[name][rows]
        scores = score_ranges(mixture, found[..., 2].reshape(len(rows), -1))
        results[name][rows, ..., :2] = np.where(
            np.isnan(found[..., 2:]), np.nan, scores.reshape(*found.shape[:-1], 2)
        )
    return results


def drawn(found: Mapping[str, Reals], seed: int) -> dict[str, Reals]:
    """The residuals, from the `ranges` of all the data."""
    return {name: drawn_within(rows[..., :2], rows[..., 2], name, seed) for name, rows in found.items()}


class _Below:
    """Predictions from the evidence below. The variables per structure lie above all the nodes."""

    def __init__(self, signature: Signature, backend: Backend, params: Arrays) -> None:
        self._signature, self._backend, self._params = signature, backend, params
        evidence = observable(signature)
        self._at_nodes = [v.name for v in evidence if not v.by_structure]
        self._at_roots = [v.name for v in evidence if v.at_supersource]
        self._above = [v.name for v in evidence if v.per_structure and v.role == "output"]

    def parts(self, data: Observations, outputs: list[Variable]) -> Iterator[Part]:
        asked = {output: data.values[output.name].present for output in outputs}
        data = _without(data, self._above)
        yield from self._given_all(data, {y.name: rows for y, rows in asked.items() if y.per_structure})
        asked = {y: rows for y, rows in asked.items() if not y.per_structure and rows.any()}
        rows = {output.name: own for output, own in asked.items()}
        if (found := self._backend.predictive(self._params, data, rows, below=True)) is not None:
            yield from ((name, np.flatnonzero(rows[name]), mixture) for name, mixture in found.items())
        else:
            yield from self._node_by_node(_without(data, self._at_roots), asked)

    def _given_all(self, data: Observations, rows: Mapping[str, Mask]) -> Iterator[Part]:
        if rows := {name: own for name, own in rows.items() if own.any()}:
            found = self._backend.predictive(self._params, data, rows, below=False)
            assert found is not None
            yield from ((name, np.flatnonzero(rows[name]), mixture) for name, mixture in found.items())

    def _node_by_node(self, data: Observations, asked: Mapping[Variable, Mask]) -> Iterator[Part]:
        """Each node that has evidence below it gets a copy of its structure, with only that evidence."""
        structures = data.structures
        evidence = np.zeros(structures.offsets[-1], bool)
        for name in self._at_nodes:
            evidence |= data.values[name].present
        # The extra entry stands for the supersource of an empty structure, node -1.
        informed, wanted = (
            np.append(reach.above(structures, evidence), False),
            np.zeros(len(evidence) + 1, bool),
        )
        nodes_of = {y: structures.supersources if y.by_structure else np.arange(len(evidence)) for y in asked}
        for output, rows in asked.items():
            wanted[nodes_of[output][rows]] = True
        nodes, sizes = np.flatnonzero(wanted & informed), np.diff(structures.offsets)
        homes = owners(structures.offsets)[nodes]
        _check_work(structures, np.bincount(homes, minlength=len(sizes)) * sizes)
        blind = {output.name: rows & ~informed[nodes_of[output]] for output, rows in asked.items()}
        yield from self._given_all(_without(data, self._at_nodes), blind)
        cuts = np.flatnonzero(np.diff(offsets_of(sizes[homes])[:-1] // _NODES_AT_ONCE, prepend=-1, append=-1))
        for start, stop in pairwise(cuts.tolist()):
            yield from self._on_copies(data, asked, homes[start:stop], nodes[start:stop])

    def _on_copies(
        self,
        data: Observations,
        asked: Mapping[Variable, Mask],
        ids: NDArray[np.int64],
        nodes: NDArray[np.int64],
    ) -> Iterator[Part]:
        copies, origins = _taken(self._signature, data, ids)
        structures = copies.structures
        targets = origins == np.repeat(nodes, np.diff(structures.offsets))
        rooted = nodes == data.structures.supersources[ids]
        rows = {
            y.name: own[ids] & rooted if y.by_structure else own[origins] & targets
            for y, own in asked.items()
        }
        homes = {y.name: ids if y.by_structure else origins for y in asked}
        kept = _without(copies, self._at_nodes, reach.below(structures, targets) & ~targets)
        for name, found, mixture in self._given_all(kept, rows):
            yield name, homes[name][found], mixture


def _check_work(data: Structures, visits: NDArray[np.int64]) -> None:
    if len(visits):
        structure = str(data._error("", structure=int(visits.argmax()))).removesuffix(": ")
        what = f"the residuals of {structure}, which take a pass over it for each node with evidence below"
        limits.check("residual_nodes", int(visits.max()), what, hint="check smaller structures")


def _without(data: Observations, names: Collection[str], kept: Mask | None = None) -> Observations:
    """The data without the values of some variables, but for those in the rows that are `kept`."""
    changed = {}
    for name in (name for name in names if data.values[name].present.any()):
        old = data.values[name]
        present, values = old.present & (False if kept is None else kept), old.data.copy()
        values[~present] = ABSENT if values.dtype == np.int32 else 0
        changed[name] = replace(old, data=values, present=present)
    return replace(data, values={**data.values, **changed}) if changed else data


def _taken(
    signature: Signature, data: Observations, ids: NDArray[np.int64]
) -> tuple[Observations, NDArray[np.int64]]:
    """Some structures of the data, which may repeat, and the node of the data that each of theirs copies."""
    nodes = take_runs(data.structures.offsets, ids)[1]
    links, values = take_runs(data.structures.child_offsets, nodes)[1], {}
    for variable in (v for v in signature.variables if v.name in data.values):
        old, rows = (
            data.values[variable.name],
            links if variable.per_link else ids if variable.by_structure else nodes,
        )
        offsets, entries = (None, rows) if old.offsets is None else take_runs(old.offsets, rows)
        values[variable.name] = Values(old.data[entries], old.present[rows], old.sets, offsets=offsets)
    return Observations(data.structures[ids], values, data.sizes), nodes
