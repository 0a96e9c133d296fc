"""Seeded splits and folds, as the numbers of the structures in each part."""

import heapq
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of
from recnet.structures.balancing import balanced
from recnet.structures.columns import ABSENT
from recnet.structures.scalars import BadValue, quote
from recnet.structures.skeleton import SEVERAL_SOURCES
from recnet.structures.store import Store

_BY_NODES = (
    "help: `split_nodes` gives copies of a structure, each with the labels of only some nodes; "
    "in the command, pass `--nodes LABEL`"
)


def split(
    store: Store, fractions: Iterable[float] | float, seed: int, by: str | None
) -> list[NDArray[np.int64]]:
    shares = shares_of(fractions)
    if len(store.skeleton) == 1 and sum(map(bool, shares)) > 1 and _is_graph(store):
        raise store.skeleton.error(
            f"`split` deals out whole structures, and this is a single graph\n{_BY_NODES}"
        )
    groups = _shuffled_groups(store, seed, by)
    sizes = np.bincount(groups)
    ends = offsets_of(sizes)
    # A group goes to the part in which its middle falls, which puts each cut at the nearest boundary.
    cuts = np.cumsum(shares)[:-1] * len(groups)
    parts = np.searchsorted(cuts, (ends[:-1] + ends[1:]) / 2)
    if len(sizes) < len(groups):
        parts = balanced(sizes, parts, np.array(shares) * len(groups))
    parts = parts[groups]
    return [np.flatnonzero(parts == part) for part in range(len(shares))]


def folds(store: Store, k: int, seed: int, by: str | None) -> list[NDArray[np.bool_]]:
    """For each fold, a mask of the structures that it holds out."""
    groups = _shuffled_groups(store, seed, by)
    sizes = np.bincount(groups)
    if not isinstance(k, Integral) or not 2 <= k <= len(sizes):
        things = "structures" if by is None else f"groups by `{by}`"
        hint = f"\n{_BY_NODES}" * (len(store.skeleton) == 1)
        raise DataError(
            f"cannot make {quote(k)} folds of {len(sizes)} {things}: `k` runs from 2 to that number{hint}"
        )
    # Putting the largest group first, each into the lightest fold, keeps the folds even and none empty.
    lightest = [(0, fold) for fold in range(k)]
    chosen = np.empty(len(sizes), np.int64)
    for group in np.argsort(-sizes, kind="stable").tolist():
        load, fold = lightest[0]
        chosen[group] = fold
        heapq.heapreplace(lightest, (load + int(sizes[group]), fold))
    return [chosen[groups] == fold for fold in range(k)]


def _is_graph(store: Store) -> bool:
    """Whether the data is anything but sequences and trees."""
    survey = store.skeleton.survey
    return not (survey.acyclic and survey.rooted and survey.most_parents <= 1)


def shares_of(fractions: Iterable[float] | float) -> list[float]:
    given: list[object]
    if isinstance(fractions, Real):
        given = [fractions, 1 - fractions]
    else:
        given = list(fractions) if isinstance(fractions, Iterable) else []
    shares = [float(share) if isinstance(share, Real) else -1.0 for share in given]
    if not (all(share >= 0 for share in shares) and abs(sum(shares) - 1) <= 1e-6):
        raise DataError(
            f"the fractions must be from 0 to 1 and sum to 1, as [0.8, 0.2]; got {quote(fractions)}"
        )
    return shares


def generator_of(seed: object) -> "np.random.Generator":
    if not isinstance(seed, Integral) or seed < 0:
        raise DataError(f"the seed must be a whole number from 0, but is {quote(seed)}")
    return np.random.default_rng(int(seed))


def _shuffled_groups(store: Store, seed: int, by: str | None) -> NDArray[np.int64]:
    """Each structure's group; the groups are numbered from 0 in a random order."""
    random = generator_of(seed)
    if by is None:
        return random.permutation(len(store.skeleton))
    codes = _codes(store, by)
    alone = codes == ABSENT
    codes[alone] = codes.max(initial=0) + 1 + np.arange(alone.sum())
    distinct, groups = np.unique(codes, return_inverse=True)
    return random.permutation(len(distinct))[groups]


def _codes(store: Store, by: str) -> NDArray[np.int64]:
    """Each structure's category code for the attribute `by`, read at the structure or else at its
    supersource.
    """
    skeleton = store.skeleton
    if by in store.graph:
        structures, column = np.arange(len(skeleton)), store.graph[by]
    elif by in store.nodes:
        if (forest := first(skeleton.supersources == SEVERAL_SOURCES)) is not None:
            reason = f"`{by}` is read at the supersource, and this structure has none; use `with_supersource`"
            raise skeleton.error(reason, forest)
        structures = np.flatnonzero(skeleton.supersources >= 0)
        column = store.nodes[by].take(skeleton.supersources[structures])
    else:
        known = ", ".join(f"`{name}`" for name in {**store.graph, **store.nodes}) or "none"
        raise skeleton.error(f"there is no attribute `{by}` to group by; the data has {known}")
    codes = np.full(len(skeleton), ABSENT)
    try:
        codes[structures] = column.categories().codes
    except BadValue as bad:
        raise skeleton.error(f"in `{by}`, {bad.reason}", int(structures[bad.row])) from None
    return codes
