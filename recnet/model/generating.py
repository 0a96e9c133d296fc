"""This module carries out `Model.generate`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, whole_number
from recnet._support.reporting import warn_of_data
from recnet.engine.state import State, checked_structures
from recnet.generation.search import Trees, best_of_each, search
from recnet.generation.stepping import Sources
from recnet.model.answers import bound
from recnet.model.samples import column_of_draws
from recnet.structures import Structures
from recnet.structures.arrays import offsets_of
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.pairs import CUT, LOG_PROBABILITY, are_pairs
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store
from recnet.structures.structures import store_of
from recnet_dsl.limits import limits

_BYTES_PER_TREE = 64
"""The least that a tree takes while it is drawn."""


def generate(
    state: State,
    sources: Structures | None,
    count: int | None,
    beam: int,
    seed: int | None,
    *,
    most_nodes: int | None = None,
) -> Structures:
    """Return a tree for each source, or `count` trees from a model without one."""
    beam, engine = whole_number("beam", beam, least=1), state.engine
    random = None if seed is None else np.random.default_rng(whole_number("seed", seed, least=0))
    if random is not None and beam > 1:
        raise ArgumentError("a `seed` draws one tree, and a `beam` searches for the best; give one of them")
    sources, given = _sources(state, sources, count, seeded=random is not None)
    most = np.full(len(given), most_nodes or max(limits.generated_nodes, 1))
    trees = search(engine.steps, state.arrays, given, most, beam=beam, random=random)
    made, logs, cut = _structures(state, trees), trees.scores, trees.cut
    if engine.steps.hidden and (whole := np.flatnonzero(~cut)).size:
        # The search knows only the way in which it made each tree.
        data = made[whole] if sources is None else Structures.pairs(sources[trees.owners[whole]], made[whole])
        logs[whole] = engine.backend.log_likelihood(state.arrays, state.binder.bind(data))
        best = best_of_each(trees.owners, logs, 1)
        made, logs, cut = made[best], logs[best], cut[best]
    if cut.any():
        _warn_of_cuts(cut, "tree" if sources is None else "source")
    store, attributes = (
        store_of(made),
        {LOG_PROBABILITY: pack(np.where(cut, np.nan, logs)), CUT: pack(cut)},
    )
    skeleton = Skeleton(made.offsets, made.child_offsets, made.children, Origins.of(len(made)))
    return Structures(replace(store, skeleton=skeleton, graph=attributes))


def _sources(
    state: State, sources: Structures | None, count: int | None, *, seeded: bool
) -> tuple[Structures | None, Sources]:
    """The sources, if the model takes any, and what it makes of them."""
    signature = state.engine.signature
    if signature.generator is None:
        raise ArgumentError(
            f"{signature.name} labels the structures that it is given, and generates none\n"
            "help: `sample` draws its variables; a generator has `generates trees` in its header"
        )
    state.require_prepared()
    if signature.generator.sources is None:
        if sources is not None:
            raise ArgumentError(f"{signature.name} has no source; call `generate(count=n, seed=s)`")
        count = 1 if count is None else whole_number("count", count, least=0)
        if count > 1 and not seeded:
            raise ArgumentError("`count` needs a `seed`; without one, there is only the most probable tree")
        limits.check("memory", count * _BYTES_PER_TREE, "the trees that are drawn", hint="lower `count`")
        return None, Sources.none(count, state.binder.sizes)
    if sources is None or count is not None:
        raise ArgumentError(
            f"{signature.name} makes one tree for each source, so it takes `sources` and no `count`\n"
            "help: for n draws from one source, repeat it: `generate(sources[[0] * n], seed=s)`"
        )
    if are_pairs(store_of(checked_structures(sources))):
        sources = sources.sources
    waiting = Structures.pairs(sources, Structures.from_arrays(np.zeros(len(sources) + 1, np.int64)))
    pairs = bound(state, waiting, (), "sample")
    return sources, Sources.of(state.engine.network, state.engine.backend, state.arrays, pairs)


def _structures(state: State, trees: Trees) -> Structures:
    """The trees with their labels. As in a term that is read, each node comes after its children."""
    depths, count = trees.depths, len(trees.depths)
    # A node's parent is the last before it that lies one level higher.
    keys = np.sort(depths * count + np.arange(count))
    below = np.flatnonzero(depths)
    parents = keys[np.searchsorted(keys, (depths[below] - 1) * count + below) - 1] % max(count, 1)
    places = _postorder(depths, below, parents)
    children = places[below[np.argsort(places[parents], kind="stable")]]
    child_offsets = offsets_of(np.bincount(places[parents], minlength=count))
    made = Structures(Store(Skeleton(trees.offsets, child_offsets, children, Origins.of(len(trees.owners)))))
    order, alphabets = np.argsort(places), state.binder.alphabets
    columns = {
        v.attribute or "": column_of_draws(v, trees.labels[v.name][order], alphabets.get(v.name), made)
        for v in state.engine.steps.labels
    }
    return made.with_attributes(nodes=columns)


def _postorder(depths: NDArray[np.int64], below: NDArray[Any], parents: NDArray[Any]) -> NDArray[np.int64]:
    """The place of each node when it comes after its descendants, and no longer after its ancestors."""
    sizes, order = np.ones(len(depths), np.int64), np.argsort(depths[below], kind="stable")
    for level in np.split(order, np.flatnonzero(np.diff(depths[below][order])) + 1)[::-1]:
        np.add.at(sizes, parents[level], sizes[below[level]])
    return np.asarray(np.arange(len(depths)) + sizes - 1 - depths)


def _warn_of_cuts(cut: NDArray[np.bool_], noun: str) -> None:
    numbers = np.flatnonzero(cut).tolist()
    named = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
    warn_of_data(
        f"{len(numbers):,} of {len(cut):,} trees reached the limit of {limits.generated_nodes:,} nodes "
        f"({noun}{'s' * (len(numbers) > 1)} {named}), and {'are' if len(numbers) > 1 else 'is'} not whole\n"
        "help: the attribute `cut` marks such trees; train the model further, or raise "
        "`recnet.limits.generated_nodes`"
    )
