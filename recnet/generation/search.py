"""Beam search and ancestral sampling. Each step gives every open hypothesis one more node."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Backend
from recnet.generation import nodes as n
from recnet.generation.nodes import NIL, OWNER, PARENT, POSITION, SCORE, Fields, Nodes, take
from recnet.generation.phases import Phase, most
from recnet.generation.stepping import Sources, Steps, observations, with_value
from recnet.structures.arrays import first, offsets_of
from recnet_dsl.declarations import Variable
from recnet_dsl.limits import limits
from recnet_dsl.types import Categorical, Open, Real

BYTES_AT_ONCE, HYPOTHESES_AT_ONCE = 1 << 29, 1 << 13
"""Sources are taken in batches, which would need so many bytes if all their trees reached the limit."""
COUNTS_TRIED = (16, 4096)
"""A beam tries the values of a count around its mean: the fewest, and the most."""
_LAST, _SIZE, _CUT = "(last node)", "(size)", "(cut)"


@dataclass(frozen=True, slots=True)
class Trees:
    """Trees in the order of their sources, each source's best first. Their nodes are in preorder."""

    owners: NDArray[np.int64]
    scores: NDArray[np.float64]
    """The log-probability of the draws that made each tree, those of hidden states included."""
    cut: NDArray[np.bool_]
    offsets: NDArray[np.int64]
    depths: NDArray[np.int64]
    labels: Fields


def search(
    steps: Steps,
    params: Arrays,
    sources: Sources,
    most_nodes: NDArray[np.int64],
    *,
    beam: int = 1,
    random: np.random.Generator | None = None,
) -> Trees:
    """Make a tree for each source, of its `most_nodes` at most: the best in a beam, or a `random` one.

    Where hidden states can make a tree in several ways, a source gets up to `beam` trees.
    """
    frontiers = {v.name: n.frontier_of(v, params, sources.sizes, steps.dtype) for v in steps.kept}
    each = beam * int(most_nodes.max(initial=1)) * n.bytes_per_node(frontiers.values())
    size = max(min(BYTES_AT_ONCE // each, HYPOTHESES_AT_ONCE // beam), 1)
    parts = [
        _Search(steps, params, sources, Nodes(dict(frontiers)), beam, random).run(owners, most_nodes)
        for owners in np.split(np.arange(len(sources)), range(size, len(sources), size))
    ]
    ends, made = (_joined([part[at] for part in parts]) for at in range(2))
    return Trees(ends[OWNER], ends[SCORE], ends[_CUT], offsets_of(ends[_SIZE]), made.pop(n.DEPTH), made)


def _joined(parts: list[Fields]) -> Fields:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def best_of_each(owners: NDArray[np.int64], scores: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The places of each owner's `count` highest scores, by owner and then from the highest."""
    order = np.lexsort((-scores, owners))
    return order[np.arange(len(order)) - np.searchsorted(owners[order], owners[order]) < count]


class _Search:
    """The search for one batch of sources."""

    def __init__(
        self,
        steps: Steps,
        params: Arrays,
        sources: Sources,
        nodes: Nodes,
        beam: int,
        random: np.random.Generator | None,
    ) -> None:
        self._steps, self._params, self._sources, self._nodes = steps, params, sources, nodes
        self._beam, self._random = beam, random

    def run(self, owners: NDArray[np.int64], most_nodes: NDArray[np.int64]) -> tuple[Fields, Fields]:
        """Return a row for each tree that is found, and one for each of their nodes."""
        new, wanted, size, made = n.roots(owners), self._beam if self._steps.hidden else 1, 0, 0
        none = {OWNER: owners[:0], SCORE: np.zeros(0), _LAST: owners[:0], _SIZE: owners[:0]}
        whole, stopped, row_bytes = (
            [none],
            [none],
            n.bytes_per_node(self._nodes[v.name][:1] for v in self._steps.kept),
        )
        while len(new[OWNER]):
            for phase, backend in self._steps.phases:
                new = self._phase(phase, backend, new)
            size, made = size + 1, made + len(new[OWNER])
            limits.check(
                "memory", made * row_bytes, "the nodes of a beam search", hint="use a narrower `beam`"
            )
            rows, done, new = self._nodes.add(new)
            ends = {OWNER: new[OWNER], SCORE: new[SCORE], _LAST: rows, _SIZE: np.full_like(rows, size)}
            going = ~done & (size < most_nodes[new[OWNER]])
            whole.append(take(ends, done))
            stopped.append(take(ends, ~done & ~going))
            if self._beam > 1:
                found = _joined(whole)
                whole = [take(found, best_of_each(found[OWNER], found[SCORE], wanted))]
                going &= new[SCORE] > _to_beat(whole[0], new[OWNER], wanted)
            new = take(new, going)
        return self._results(owners, _joined(whole), _joined(stopped))

    def _results(self, owners: NDArray[np.int64], whole: Fields, stopped: Fields) -> tuple[Fields, Fields]:
        """The whole trees and, for each source without one, the best of those that reached the limit."""
        stopped = take(stopped, ~np.isin(stopped[OWNER], whole[OWNER]))
        stopped = take(stopped, best_of_each(stopped[OWNER], stopped[SCORE], 1))
        ends = _joined([whole, stopped])
        ends[_CUT] = np.arange(len(ends[OWNER])) >= len(whole[OWNER])
        ends = take(ends, best_of_each(ends[OWNER], ends[SCORE], self._beam))
        if (at := first(~np.isin(owners, ends[OWNER]))) is not None:
            reason = "the search came to a node at which the model allows no value that it knows"
            raise self._sources.origins.error(reason, int(owners[at]))
        rows = self._nodes.trees(ends[_LAST], ends[_SIZE])
        return ends, {
            name: self._nodes[name][rows] for name in (n.DEPTH, *(v.name for v in self._steps.labels))
        }

    def _phase(self, phase: Phase, backend: Backend, new: Fields) -> Fields:
        """The hypotheses that go on, with the variables of a phase."""
        results = backend.outputs(self._params, observations(phase, self._sources, self._nodes, new))
        new = new | {name: results[output] for name, output in phase.computed.items()}
        # Each draw starts as its probabilities or its mean, which follow a hypothesis through the beam.
        new |= {variable.name: results[variable.name] for variable in phase.drawn}
        for variable in phase.drawn:
            if len(undefined := np.nonzero(np.isnan(new[variable.name]))[0]):
                reason = f"the distribution of `{variable.name}` (line {variable.line}) is not a number here"
                raise self._sources.origins.error(reason, int(new[OWNER][undefined[0]]))
            if isinstance(variable.type, Categorical):
                values, logs = self._categories(variable, new)
            else:
                values, logs = self._numbers(phase, backend, variable, new)
            new = self._chosen(variable.name, new, values, logs)
        return new

    def _chosen(self, name: str, new: Fields, values: NDArray[Any], logs: NDArray[np.float64]) -> Fields:
        """The best of the hypotheses that give `name` one of the `values` of their row."""
        scores = (new[SCORE][:, None] + logs).ravel()
        places = np.flatnonzero(scores > -np.inf)
        if self._beam > 1:
            places = places[best_of_each(new[OWNER][places // logs.shape[1]], scores[places], self._beam)]
        rows, columns = np.divmod(places, logs.shape[1])
        if self._beam > 1 or len(rows) < len(logs):
            new = take(new, rows)
        return new | {name: values[rows, columns], SCORE: scores[places]}

    def _categories(self, variable: Variable, new: Fields) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The values of a categorical that each hypothesis tries, and their log-probabilities."""
        assert isinstance(variable.type, Categorical)
        chances = new[variable.name].astype(np.float64)
        if isinstance(variable.type.size, Open):
            chances = chances[:, :-1]
        if variable.of_shape and variable.name == "last":
            chances[(new[PARENT] == NIL) | (new[POSITION] == self._steps.bound)] = 0, 1
        if self._random is not None:
            totals = np.cumsum(chances, axis=1)
            thresholds = self._random.random((len(chances), 1)) * totals[:, -1:]
            values = (totals > thresholds).argmax(axis=1)[:, None]
        else:
            values = self._highest(chances)
        with np.errstate(divide="ignore"):
            return values, np.log(np.take_along_axis(chances, values, axis=1))

    def _highest(self, rows: NDArray[np.float64]) -> NDArray[np.intp]:
        """The places of each row's highest entries, as many as the beam holds."""
        if self._beam == 1:
            return np.asarray(rows.argmax(axis=1, keepdims=True))
        count = min(self._beam, rows.shape[1])
        return np.argpartition(-rows, count - 1, axis=1)[:, :count]

    def _numbers(
        self, phase: Phase, backend: Backend, variable: Variable, new: Fields
    ) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The values that each hypothesis tries: a draw, a real's mean, or a count's most probable ones.

        The mean is rounded if the distribution gives only whole numbers.
        """

        def log_densities(values: NDArray[Any]) -> Iterator[NDArray[np.float64]]:
            pieces = min(-(-len(values) * values.shape[1] // HYPOTHESES_AT_ONCE), len(values))
            for rows in np.array_split(np.arange(len(values)), max(pieces, 1)):
                data = observations(
                    phase, self._sources, self._nodes, take(new, rows.repeat(values.shape[1]))
                )
                tried = with_value(data, variable, values[rows].reshape(-1, *values.shape[2:]))
                yield backend.log_likelihood(self._params, tried).reshape(len(rows), values.shape[1])

        means = new[variable.name]
        if self._random is not None:
            data, seed = (
                observations(phase, self._sources, self._nodes, new),
                int(self._random.integers(2**62)),
            )
            values = backend.sample(self._params, data, seed)[variable.name][:, None]
            return values, np.concatenate(list(log_densities(values)))
        if isinstance(variable.type, Real):
            values = (np.rint(means) if variable.support in ("binary", "count") else means)[:, None]
            return values, np.concatenate(list(log_densities(values)))
        width, trials = COUNTS_TRIED[0], new.get(most(variable.name), np.array([-1]))[:, None]
        while True:
            values = np.clip(means - width // 2, 0, 2**53).astype(np.int64)[:, None] + np.arange(width)
            values[:, 0] = 0
            # A likelihood refuses a count above its trials.
            allowed = (values <= trials) | (trials < 0)
            logs = np.where(allowed, np.concatenate(list(log_densities(values * allowed))), -np.inf)
            places = self._highest(logs)
            values, highest = (np.take_along_axis(each, places, axis=1) for each in (values, logs))
            # No value that was left out can have more probability than all of them together.
            left = 1 - np.exp(logs).sum(axis=1)
            if width == COUNTS_TRIED[1] or (left <= np.exp(highest.min(axis=1)) + 1e-6).all():
                return values, highest
            width *= 4


def _to_beat(whole: Fields, owners: NDArray[np.int64], wanted: int) -> NDArray[np.float64]:
    """For each of `owners`, the score of the last of its `wanted` whole trees, if it has so many."""
    places = np.searchsorted(whole[OWNER], owners) + wanted - 1
    known = np.append(whole[OWNER], np.full(wanted, -1))[places] == owners
    return np.where(known, np.append(whole[SCORE], np.zeros(wanted))[places], -np.inf)
