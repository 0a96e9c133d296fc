"""This module puts the parameters per node back on the skeleton that they belong to."""

import numpy as np

from recnet._support.arguments import ArgumentError, listing
from recnet.encoding.per_node import LENGTH, per_node, require_skeleton
from recnet.engine.state import State, checked_structures
from recnet.structures import Structures
from recnet_dsl.declarations import Parameter
from recnet_dsl.types import NODES


def fitted_tree(state: State, data: Structures, lengths: str | None) -> Structures:
    """Carry out `Model.fitted_tree`."""
    signature = state.engine.signature
    if not (parameters := per_node(signature)):
        raise ArgumentError(
            f"{signature.name} has no parameter `per node`, so it fits no branch lengths\n"
            "help: declare `param t : positive per node from length`, and read `t` in place of the input"
        )
    lengths = _lengths(parameters, lengths)
    state.require_prepared()
    if not len(checked_structures(data)):
        raise data._error("there is no tree to put the parameters on: the data has no structures")
    require_skeleton(signature, state.binder.fitted[NODES], data)
    tree = data[0]
    # What the model observes belongs to one site, and not to the tree.
    observed = (v.attribute for v in signature.variables if v.role != "input" and len(data) > 1)
    nodes: dict[str, object] = {name: None for name in observed if name is not None and name in tree.nodes}
    for parameter in parameters:
        value = state.arrays[parameter.name].astype(np.float64)
        if parameter.name == lengths:
            value[tree.indegrees == 0] = np.nan  # A root has no branch.
        name = LENGTH if parameter.name == lengths else _attribute(parameter)
        if name != LENGTH or parameter.name == lengths:
            nodes[name] = value
    graph = {name: None for name in tree.graph if name in ("site", "tree")}
    return tree.with_attributes(nodes=nodes, graph=graph)


def _lengths(parameters: list[Parameter], asked: str | None) -> str | None:
    """The parameter that holds the branch lengths, if any does."""
    scalars = [parameter for parameter in parameters if len(parameter.shape) == 1]
    if asked is None:
        return next((parameter.name for parameter in scalars if _attribute(parameter) == LENGTH), None)
    if asked not in (names := [parameter.name for parameter in scalars]):
        raise ArgumentError(
            f"`lengths` must name a scalar parameter per node ({listing(names)}), not {asked!r}"
        )
    return asked


def _attribute(parameter: Parameter) -> str:
    return parameter.attribute or parameter.name
