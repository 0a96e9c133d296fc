"""The junction tree on which the compiled model sums out its hidden variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recnet.views.unfolded import Unfolded

if TYPE_CHECKING:
    import networkx as nx


class Member(NamedTuple):
    """A hidden vertex; or, with `gate` from 1, a binary variable in the choice of its `Switch`."""

    node: int
    variable: str
    gate: int = 0

    def __str__(self) -> str:
        return f"{self.variable}[{self.node}]" + f"?{self.gate}" * bool(self.gate)


def passes_messages(unfolded: Unfolded) -> bool:
    """Whether likelihoods and posteriors go by messages along the structure, and so need no junction tree."""
    method = unfolded.method()
    return method is not None and method.name == "inward-outward"


def junction_tree(unfolded: Unfolded) -> nx.Graph[int] | None:
    """The junction tree of the whole structure, or `None` if no categorical is hidden at its nodes.

    Each clique has `members`. The cliques come from the planner that inference uses, with each clique that
    lies within a neighbour merged into it. There are none where the planner gives up.
    """
    import networkx as nx

    from recnet.compiler.methods import describe_hidden, factors_of

    network, structure = unfolded.graph.network.on_data, unfolded.structure
    hidden = describe_hidden(network)
    if not hidden or hidden.gaussian or not unfolded.skeleton.nodes:
        return None
    factors = factors_of(network, structure, hidden)

    members = [Member(node, v.name) for node in range(len(factors.nodes)) for v in factors.variables]
    for factor in np.flatnonzero(factors.graph.continues).tolist():
        node, name = int(factors.factor_nodes[factor]), hidden.kinds[factors.kinds[factor]].variable
        gate = members[-1].gate if factors.graph.continues[factor - 1] else 0
        members.append(Member(node, name, gate + 1))

    steps = factors.trees.eliminations(0)
    turns = {own: turn for turn, (own, _) in enumerate(steps)}
    tree: nx.Graph[int] = nx.Graph()
    homes: dict[int, int] = {}
    links = []
    for turn, (own, rest) in enumerate(steps):
        if homes.setdefault(turn, turn) == turn:
            tree.add_node(turn, members=frozenset(members[variable] for variable in (own, *rest)))
        if rest:
            parent = min(turns[variable] for variable in rest)
            if parent not in homes and len(steps[parent][1]) + 1 == len(rest):
                homes[parent] = homes[turn]
            else:
                links.append((turn, parent))
    tree.add_edges_from((homes[child], homes[parent]) for child, parent in links)
    if unfolded.is_pair:
        # Inference runs over the source too, where it finds nothing.
        idle = [c for c in tree if all(m.node not in unfolded.turns for m in tree.nodes[c]["members"])]
        tree.remove_nodes_from(idle)
    return tree
