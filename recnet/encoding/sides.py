"""A generator's data is checked side by side, and each variable has values on its own side alone."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from recnet._support.reporting import warn_of_data
from recnet.encoding.classes import check_class
from recnet.encoding.lags import Unmodelled
from recnet.encoding.observations import ABSENT, Values
from recnet.encoding.targets import Targets
from recnet.errors import DataError
from recnet.structures import Structures
from recnet.structures.arrays import first, owner, owners
from recnet.structures.pairs import are_pairs, cut_marks, in_target
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Signature, StructureClass, Variable


def check_data(signature: Signature, data: Structures, *, targets: bool = True) -> None:
    """Raise a `DataError` at the first structure that the model cannot take.

    Without `targets`, those of a generator are yet to be made.
    """
    if (generator := signature.generator) is None:
        return check_class(signature.structures, signature.needs_supersource, data)
    if generator.sources:
        sources = data.sources
        if (pair := first(np.diff(sources.offsets) == 0)) is not None:
            raise data._error(f"{'the source of this pair' if targets else 'this source'} has no nodes", pair)
        check_class(generator.sources, signature.needs_supersource, sources)
    elif are_pairs(store_of(data)):
        raise DataError(
            f"{signature.name} has no source, but the data has pairs\nhelp: give it `data.targets`"
        )
    if targets:
        own = data.targets if generator.sources else data
        if (cut := cut_marks(store_of(own))) is not None and cut.any():
            warn_of_data(
                f"{cut.sum():,} of {len(cut):,} trees reached the limit of nodes when they were generated, "
                f"first in structure {cut.argmax():,}; a model takes them for whole\n"
                'help: leave them out, as in `trees[~trees.graph["cut"].astype(bool)]`'
            )
        _check_trees(
            own, generator.targets, "the target of this pair" if generator.sources else "this structure"
        )


def _check_trees(trees: Structures, allowed: StructureClass, what: str) -> None:
    def refuse(has: str, node: int, help: str = "") -> NoReturn:
        structure = owner(trees.offsets, node)
        place = f"its node {node - trees.offsets[structure]:,}"
        bound = f"(outdegree = {allowed.outdegree})" if allowed.outdegree else ""
        reason = f"{what} is outside the class `trees{bound}` that the model generates: {place} {has}"
        raise trees._error(reason + (help and f"\nhelp: {help}"), structure)

    if (structure := first(np.diff(trees.offsets) == 0)) is not None:
        raise trees._error(f"{what} has no nodes, but every tree that is generated has a root", structure)
    if not trees.acyclic:
        refuse("lies on a cycle", store_of(trees).skeleton.cycle()[0])
    if (node := first(trees.indegrees > 1)) is not None:
        refuse(f"has {trees.indegrees[node]:,} parents", node)
    roots = np.flatnonzero(trees.indegrees == 0)
    if (at := first(np.diff(owners(trees.offsets)[roots]) == 0)) is not None:
        refuse("is a second root", int(roots[at + 1]), "`with_supersource()` puts one root over a forest")
    positions = Targets(trees, paired=False)
    if (
        node := first((positions.parents >= 0) & (positions.positions > trees.outdegrees[positions.parents]))
    ) is not None:
        refuse("has an empty position before a child", int(positions.parents[node]), "put a leaf there")
    if allowed.outdegree and (node := first(trees.outdegrees > allowed.outdegree)) is not None:
        help = f"this data needs `generates trees(outdegree = {trees.outdegrees.max()})`"
        refuse(f"has {trees.outdegrees[node]:,} children", node, help)


def elsewhere(signature: Signature, variable: Variable, data: Structures) -> NDArray[np.bool_] | None:
    """Mark the rows of a variable that lie on the other side of a pair, if the data has pairs."""
    if not (signature.paired and variable.side) or variable.per_structure:
        return None
    nodes: NDArray[np.bool_] = in_target(store_of(data)) == (variable.side == "source")
    return nodes[owners(data.child_offsets)] if variable.per_link else nodes


def confine(signature: Signature, data: Structures, values: dict[str, Values]) -> dict[str, Unmodelled]:
    """Leave in `values` only what a generator reads or draws, and tell where each variable has no meaning."""
    assert signature.generator
    found = {}
    for variable in signature.variables:
        rows, own = elsewhere(signature, variable, data), values.get(variable.name)
        if variable.of_shape and variable.name == "last":
            targets = Targets(data, paired=signature.paired)
            rows = (targets.parents < 0) | (targets.positions == signature.generator.targets.outdegree)
        if rows is None:
            continue
        if variable.role != "input":
            found[variable.name] = Unmodelled(rows, False, None)
        if own is None or variable.many:
            continue
        # Some values are computed at every node, whether or not anything reads them there.
        known, entries = first(own.present & ~rows), own.data.copy()
        if variable.role == "input" and not variable.optional:
            entries[rows] = 0 if known is None else entries[known]
        else:
            entries[rows] = ABSENT if entries.dtype == np.int32 else 0
        values[variable.name] = replace(own, data=entries, present=own.present & ~rows)
    return found
