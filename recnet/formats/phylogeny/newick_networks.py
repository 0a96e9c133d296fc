"""Extended Newick, which writes a node with several parents once under each, with a tag such as `#H1`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recnet.errors import DataError
from recnet.formats.nested import refuse
from recnet.structures.arrays import first, offsets_of, owners, take_runs
from recnet.structures.columns import Column
from recnet.structures.packing import concatenate, pack
from recnet.structures.rewiring import take_or_absent
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store, take_all

TAG = re.compile(r"(.*)#([A-Za-z]*+[0-9]++)")
EVENT = re.compile(r"(?i:H|R|LGT)[0-9]++")
"""The tags that surely mark a hybrid. `#1` may be PAML's mark of a branch, or the end of a sample's name."""

_OF_BRANCH = ("length", "support", "probability")


class Mention(NamedTuple):
    node: int
    label: str
    is_leaf: bool


class Hybrid(NamedTuple):
    tag: str
    label: str
    nodes: list[int]
    """The nodes that mention the hybrid. The first is the one with the children, if any has them."""


def hybrids(mentions: Mapping[str, list[Mention]]) -> list[Hybrid]:
    """The hybrids of one tree: those of its tags that stand for a shared node."""
    found = []
    for tag, group in mentions.items():
        labels = {mention.label for mention in group} - {""}
        inner = sum(not mention.is_leaf for mention in group)
        bare = any(mention.is_leaf and not mention.label for mention in group)
        is_one = inner < 2 and len(labels) < 2
        if len(group) == 1:
            if bare and EVENT.fullmatch(tag):
                raise DataError(f"`#{tag}` stands for a node that is nowhere else in this network")
        elif is_one and (bare or EVENT.fullmatch(tag) or all(mention.label for mention in group)):
            ranked = sorted(group, key=lambda mention: (mention.is_leaf, not mention.label))
            found.append(Hybrid(tag, "".join(labels), [mention.node for mention in ranked]))
        elif EVENT.fullmatch(tag) and (bare or inner):
            raise DataError(f"`#{tag}` is one node, but has {'two names' if inner < 2 else 'children twice'}")
    return found


def joined(trees: Store, found: Sequence[Hybrid]) -> Store:
    """Merge the mentions of each hybrid into one node. The values of their branches go to the links."""
    old = trees.skeleton
    targets, tags = np.arange(old.node_count), np.full(old.node_count, None)
    for hybrid in found:
        targets[hybrid.nodes], tags[hybrid.nodes[0]] = hybrid.nodes[0], hybrid.tag
    stays = targets == np.arange(old.node_count)
    kept, places = np.flatnonzero(stays), offsets_of(stays)
    nodes: dict[str, Column] = {}
    links: dict[str, Column] = {}
    for name, column in trees.nodes.items():
        values, rows = column.tolist(), np.arange(old.node_count)
        at_link = np.full(old.node_count, name == "length")
        for hybrid in found:
            given = [node for node in hybrid.nodes if name in _OF_BRANCH or values[node] is not None]
            agree = all(values[node] == values[given[0]] for node in given)
            rows[hybrid.nodes[0]] = given[0] if given and agree else -1
            at_link[hybrid.nodes] = name in _OF_BRANCH or not agree
        nodes["annotated_hybrid" if name == "hybrid" else name] = take_or_absent(column, rows[kept])
        if (at_link & column.present).any():
            links[name] = take_or_absent(column, np.where(at_link[old.children], old.children, -1))
    child_offsets = offsets_of(old.outdegrees[kept])
    skeleton = Skeleton(places[old.offsets], child_offsets, places[targets[old.children]], old.origins)
    return Store(skeleton, nodes | {"hybrid": pack(tags[kept])}, trees.graph, links)


def unfolded(store: Store) -> tuple[Store, list[str]]:
    """Trees with a leaf for each further parent of a hybrid, and the tag that follows each node's name."""
    old = store.skeleton
    shared = old.indegrees > 1
    if "hybrid" not in store.nodes or not shared.any() or (old.children < 0).any():
        return store, [""] * old.node_count
    tags = _tags(store)
    parents = owners(old.child_offsets)
    # The children go where they were read: under the first later parent that has the node in its order.
    falls = (np.diff(old.children) < 0) & (np.diff(parents) == 0)
    out_of_order = np.append(falls, False) | np.append(False, falls)
    ranked = np.lexsort((parents, out_of_order, parents < old.children, old.children))
    further = ranked[1:][np.diff(old.children[ranked]) == 0]
    origin = np.concatenate([np.arange(old.node_count), old.children[further]])
    children = old.children.astype(np.int64)
    children[further] = old.node_count + np.arange(len(further))
    above = np.full(len(origin), -1)
    above[children] = np.arange(len(children))

    nodes = dict(take_all(store.nodes, origin))
    nodes["hybrid"] = take_or_absent(store.nodes["hybrid"], np.where(shared[origin], -1, origin))
    names = store.column_or_absent("nodes", "name")
    named = [not tag or name != tag for name, tag in zip(names.tolist(), tags, strict=True)]
    nodes["name"] = take_or_absent(names, np.where(named + [False] * len(further), origin, -1))
    for name, column in store.links.items():
        own = store.column_or_absent("nodes", name).take(origin)
        of_link = take_or_absent(column, above)
        differs = np.array([a != b for a, b in zip(own.tolist(), of_link.tolist(), strict=True)])
        if (row := first(differs & of_link.present & (~shared[origin] | (name == "name")))) is not None:
            raise refuse(store, "newick", f"a link's `{name}` that is not its node's", "links", above[row])
        nodes[name] = concatenate([own, of_link]).take(np.arange(len(own)) + len(own) * of_link.present)

    structures = owners(old.offsets)[origin]
    order = np.argsort(structures, kind="stable")
    widths = np.concatenate([old.outdegrees, np.zeros(len(further), np.int64)])
    child_offsets, entries = take_runs(offsets_of(widths), order)
    offsets = offsets_of(np.bincount(structures, minlength=len(old)))
    skeleton = Skeleton(offsets, child_offsets, np.argsort(order)[children[entries]], old.origins)
    trees = replace(store, skeleton=skeleton, nodes=take_all(nodes, order), links={})
    return trees, [tags[node] for node in origin[order].tolist()]


def _tags(store: Store) -> list[str]:
    skeleton, given = store.skeleton, store.nodes["hybrid"].tolist()
    tags, structures = [""] * skeleton.node_count, owners(skeleton.offsets)
    used = defaultdict[int, set[str]](set)
    for node in np.flatnonzero(skeleton.indegrees > 1).tolist():
        tags[node] = tag = f"#{given[node]}"
        if tag.count("#") > 1 or not TAG.fullmatch(tag) or tag in used[structures[node]]:
            what = "a shared node without a `hybrid` of its own, such as 'H1'"
            raise refuse(store, "newick", what, "nodes", node)
        used[structures[node]].add(tag)
    return tags
