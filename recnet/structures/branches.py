"""This module finds the attributes that describe the branch above a node, and must follow it when
it turns.
"""

import re

import numpy as np
from numpy.typing import NDArray

from recnet.structures.arrays import owners
from recnet.structures.columns import Column, Text
from recnet.structures.packing import concatenate
from recnet.structures.rewiring import Indices, take_or_absent
from recnet.structures.scalars import is_plain_integer
from recnet.structures.store import Columns, Store

# These are the names that NHX, BEAST, MrBayes, IQ-TREE and ASTRAL use, with summaries such as `rate_median`.
_OF_BRANCH = re.compile(
    r"(?:B|mark|(?i:(?:annotated_)?length|support|(?:uf)?boot(?:strap)?|confidence|posterior|prob(?:ability)?|rate)"
    r"|[gs](?:CF|DF[12P]|N)|(?:pp|q|f)[123])(?:[_.(+].*)?"
)
_NUMBER = r"(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?\d++)?%?"
_PIECE = rf"(?:{_NUMBER}|[-*]|NA)?"
# A support is `93`; several values with slashes, of which IQ-TREE may leave some blank; or ASTRAL's
# `[pp1=0.9;pp2=0.1]`.
_SUPPORT = re.compile(rf"(?=.*\d){_PIECE}(?:/{_PIECE})*+|\[(?:pp|q|f)1=.*\]")


def is_phylogeny(store: Store) -> bool:
    return "length" in store.nodes and isinstance(store.nodes.get("name"), Text)


def branch_attributes(store: Store) -> list[str]:
    """The names of the branch attributes: `deprel`, `length`, and in a phylogeny its supports and rates."""
    measured = is_phylogeny(store)
    return [
        name
        for name in store.nodes
        if name in ("length", "deprel") or (measured and _OF_BRANCH.fullmatch(name))
    ]


def inner_nodes(store: Store) -> NDArray[np.bool_]:
    """A mask of the nodes with more than one link. A root with one child counts as a leaf."""
    inner: NDArray[np.bool_] = store.skeleton.outdegrees + store.skeleton.indegrees > 1
    return inner


def supports(store: Store) -> NDArray[np.bool_]:
    """The nodes whose `name` is their branch's support, as Newick writes it: `93`, or `87.5/93`."""
    skeleton, names = store.skeleton, store.nodes["name"]
    assert isinstance(names, Text)
    codes, words = names.used()
    inner = inner_nodes(store)
    fits: NDArray[np.bool_] = np.array([*(bool(_SUPPORT.fullmatch(str(word))) for word in words), False])[
        codes
    ]
    # Some programs number the nodes instead: all the inner ones in a run, or the leaves too, and none twice.
    numbers = np.array([*(int(word) if is_plain_integer(str(word)) else -1 for word in words), -1])[codes]
    numbered = np.zeros(len(skeleton), bool)
    for tree in np.flatnonzero(skeleton.supersources >= 0).tolist():
        if numbers[skeleton.supersources[tree]] >= 0:
            span = slice(*skeleton.offsets[tree : tree + 2])
            every, own = numbers[span], np.sort(numbers[span][inner[span]])
            in_a_run = len(own) and own[0] >= 0 and (np.diff(own) == 1).all()
            numbered[tree] = in_a_run or (every.min() >= 0 and len(np.unique(every)) == len(every))
    return fits & inner & ~numbered[owners(skeleton.offsets)]


def with_labels_moved(nodes: Columns, labels: NDArray[np.bool_], rows: Indices) -> Columns:
    """Give each node the label of `rows[node]`.

    A node that has a name of its own gets the label as `support`.
    """
    names = nodes["name"]
    stays, arriving = names.present & ~labels, np.where(labels[rows], rows, -1)
    moved = {**nodes, "name": take_or_absent(names, np.where(stays, np.arange(len(rows)), arriving))}
    if (displaced := stays & (arriving >= 0)).any():
        key = "support"
        while key in nodes and nodes[key].present[displaced].any():
            key += "_label"
        both: Column = concatenate([nodes.get(key, Text.absent(len(rows))), names])
        moved[key] = both.take(np.where(displaced, len(rows) + arriving, np.arange(len(rows))))
    return moved
