"""This module finds the cluster of each node of a DOT graph, as Graphviz does."""

import re
from dataclasses import dataclass, field

from recnet.formats.graphs.general import Values

_TRUE = re.compile(r"(?i:true|yes)|0*+[1-9].*")


@dataclass(slots=True, eq=False)
class Group:
    """A graph or a subgraph, with the nodes that its own statements mention."""

    name: str | None = None
    flag: str = ""
    """The attribute `cluster`.

    A subgraph inherits the value that it has when the subgraph is first opened.
    """
    label: str | None = None
    inner: list["Group"] = field(default_factory=list)
    nodes: list[int] = field(default_factory=list)

    def add(self, name: str | None) -> "Group":
        self.inner.append(Group(name, self.flag))
        return self.inner[-1]

    @property
    def is_cluster(self) -> bool:
        return (self.name or "")[:7].lower() == "cluster" or bool(self.flag and _TRUE.fullmatch(self.flag))


def mark_clusters(graph: Group, nodes: list[Values]) -> None:
    """Set each node's `cluster`: the first cluster that mentions it and, within that, the innermost."""
    clusters: list[tuple[str, str | None, list[int]]] = []
    ahead: list[tuple[Group, list[int] | None]] = [(group, None) for group in graph.inner]
    unnamed = 0
    while ahead:  # Last first and outer first, so that those which come later here prevail.
        group, members = ahead.pop()
        if group.is_cluster:
            unnamed += not group.name
            clusters.append((group.name or f"%{unnamed}", group.label, members := []))
        if members is not None:
            members += group.nodes
        if group.inner:
            ahead += ((inner, members) for inner in group.inner)
    found = {node: (name, label) for name, label, members in clusters for node in members}
    for node, (name, label) in found.items():
        nodes[node].setdefault("cluster", name)
        if label:
            nodes[node].setdefault("cluster_label", label)
