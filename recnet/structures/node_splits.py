"""A split by nodes gives copies of the structures, in each of which only some nodes keep their labels."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.structures.arrays import first
from recnet.structures.columns import BadValue
from recnet.structures.packing import is_series, pack
from recnet.structures.rewiring import node_attributes, take_or_absent
from recnet.structures.sampling import generator_of, shares_of
from recnet.structures.scalars import quote
from recnet.structures.store import Attributes, Store

Mask = NDArray[np.bool_]


def split_nodes(store: Store, labels: Any, parts: Any, seed: Any, by: Any) -> list[Store]:
    names = node_attributes(store, "labels", labels)
    if not names:
        raise DataError("`labels` must name at least one attribute of the nodes")
    given = list(parts) if isinstance(parts, Iterable) and not isinstance(parts, str) else None
    if by is None and (isinstance(parts, Real) or (given and all(isinstance(part, Real) for part in given))):
        labelled = np.any([store.nodes[name].present for name in names], axis=0)
        masks = _at_random(labelled, shares_of(given or parts), generator_of(seed))
    elif not given:
        raise DataError(
            f"`parts` must be fractions, a list of masks, or a list of values of `by`, not {quote(parts)}"
        )
    elif seed is not None:
        raise DataError("only a split by fractions, without `by`, is random and takes a `seed`")
    else:
        masks = [_mask(store, part) for part in given] if by is None else _by_values(store, by, given)
        _check_disjoint(store, masks)
    rows = np.arange(store.skeleton.node_count)
    kept = (
        {name: take_or_absent(store.nodes[name], np.where(mask, rows, -1)) for name in names}
        for mask in masks
    )
    return [replace(store, nodes={**store.nodes, **own}) for own in kept]


def _at_random(labelled: Mask, shares: list[float], random: np.random.Generator) -> list[Mask]:
    nodes = random.permutation(np.flatnonzero(labelled))
    cuts = np.rint(np.cumsum(shares)[:-1] * len(nodes))
    parts = np.full(len(labelled), -1)
    parts[nodes] = np.searchsorted(cuts, np.arange(len(nodes)), side="right")
    return [parts == part for part in range(len(shares))]


def _by_values(store: Store, by: Any, values: list[Any]) -> list[Mask]:
    if not isinstance(by, str):
        raise DataError(f"`by` must be the name of an attribute of the nodes, not {quote(by)}")
    attributes = Attributes(store.skeleton, "nodes", store.nodes)
    try:
        found = attributes.column(by).categories()
    except BadValue as bad:
        raise attributes.error(f"in `{by}`, {bad.reason}", bad.row) from None
    masks = []
    for value in values:
        try:
            texts = pack(list(value) if is_series(value) else [value]).categories().among(found)
        except BadValue:
            texts = []
        if not texts or not set(texts) <= set(found.vocabulary):
            lacking = next((text for text in texts if text not in found.vocabulary), value)
            raise store.skeleton.error(
                f"no node has {quote(lacking)} as its `{by}`; the values are {listing(found.vocabulary)}"
            )
        masks.append(np.isin(found.codes, [found.vocabulary.index(text) for text in texts]))
    return masks


def _mask(store: Store, part: Any) -> Mask:
    """The nodes that a mask marks. It is an array of truth values, or the name of such an attribute."""
    count = store.skeleton.node_count
    if isinstance(part, str) and part not in store.nodes:
        raise store.skeleton.error(
            f"the nodes have no attribute `{part}` to be a mask; they have {listing(store.nodes, most=30)}\n"
            "help: if this is a value of an attribute, name that attribute as `by`"
        )
    try:
        column = store.nodes[part] if isinstance(part, str) else pack(part if is_series(part) else [])
        marks = np.nan_to_num(column.numbers())
    except BadValue:
        marks = None
    if marks is None or marks.shape != (count,) or not np.isin(marks, (0, 1)).all():
        what = f"`{part}`" if isinstance(part, str) else quote(part)
        raise store.skeleton.error(
            f"a mask has one truth value for each of the {count:,} nodes, but {what} has not"
        )
    return np.asarray(marks == 1)


def _check_disjoint(store: Store, masks: list[Mask]) -> None:
    if (node := first(np.sum(masks, axis=0) > 1)) is not None:
        one, other, *_ = (number for number, mask in enumerate(masks, 1) if mask[node])
        raise store.skeleton.error(
            f"this node is in parts {one} and {other}, so its label would leak from one to the other",
            node=node,
        )
