"""This module checks that structures belong to the class that a model's header names."""

from typing import NoReturn

import numpy as np

from recnet._support.reporting import warn_of_data
from recnet.formats.shaping import CUT_LINKS, taken_for_steps
from recnet.structures import Structures
from recnet.structures.arrays import owner, owners
from recnet.structures.columns import Integers
from recnet.structures.skeleton import SEVERAL_SOURCES, spell_cycle
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Signature, StructureClass


def check_class(structure_class: StructureClass, needs_supersource: bool, structures: Structures) -> None:
    """Raise a `DataError` at the first node or structure that the model cannot take."""
    survey = store_of(structures).skeleton.survey
    if not survey.acyclic and structure_class.kind != "graphs":
        _refuse_cycle(structure_class, structures)
    if structure_class.outdegree is not None and survey.last_position > structure_class.outdegree:
        _refuse_outdegree(structure_class, structure_class.outdegree, structures)
    if structure_class.indegree is not None and survey.most_parents > structure_class.indegree:
        _refuse_indegree(structure_class, structure_class.indegree, structures)
    if needs_supersource and not survey.rooted:
        index = int((structures.supersources == SEVERAL_SOURCES).argmax())
        start, end = structures.offsets[index : index + 2]
        sources = np.flatnonzero(structures.indegrees[start:end] == 0).tolist()
        has = f"{len(sources):,} sources (nodes {_some(sources)})" if sources else "cycles and no source"
        if len(sources) == 1:
            has = f"a cycle that its source, node {sources[0]}, does not reach"
        raise structures._error(
            f"this structure has {has}, but the model needs a "
            "supersource, one node that reaches all others\nhelp: `data.with_supersource()` adds one"
            + _by_reversing(structure_class, structures, rooted=True),
            structure=index,
        )


def warn_of_cut_links(signature: Signature, structures: Structures) -> None:
    """Warn if a model over graphs lacks links that a reader drops by default."""
    store = store_of(structures)
    given = signature.generator.sources if signature.generator else signature.structures
    if given and given.kind == "graphs" and (misread := taken_for_steps(store)):
        warn_of_data(
            f"the model is over graphs, but {misread}\nhelp: if it lists edges, read it with "
            '`format="edges"` and `nodes=FILE`, or in the command with `--data-option nodes=FILE`'
        )
    for reading in store.skeleton.origins.readings() if given and given.kind == "graphs" else ():
        name = CUT_LINKS.get(reading.family)
        if name is None or not dict(reading.options).get("break_cycles", True):
            continue
        name = f"source.{name}" if signature.generator else name
        counts = store.nodes.get(name)
        unread = all(variable.attribute != name for variable in signature.variables)
        if unread and isinstance(counts, Integers) and (cut := int(counts.data.sum())):
            warn_of_data(
                f"the model is over graphs, but the reader left out {cut:,} link{'s' * (cut > 1)} that would "
                f"close a cycle, which `{name}` counts\nhelp: read the data with `break_cycles=False`"
            )


def _refuse_cycle(structure_class: StructureClass, structures: Structures) -> NoReturn:
    store = store_of(structures)
    cycle = store.skeleton.cycle()
    reason = store.skeleton.describe_cycle(cycle)
    if "name" in store.nodes and None not in (names := store.nodes["name"].take(np.array(cycle)).tolist()):
        reason += f", by name {spell_cycle([' '.join(str(name).split()) for name in names])}"
    reason += f"\nhelp: the model is over {structure_class.kind}, and only one `over graphs` takes cycles"
    if "gate" in store.nodes and "dff" in store.nodes["gate"].take(np.array(cycle)).tolist():
        reason += "; to cut it at a flip-flop, make its output an INPUT and its input an OUTPUT"
    elif any("break_cycles" in dict(reading.options) for reading in store.skeleton.origins.readings()):
        reason += "; the reader's option `break_cycles=True` removes the back edges of a depth-first search"
    raise structures._error(reason, node=cycle[0])


def _refuse_outdegree(structure_class: StructureClass, bound: int, structures: Structures) -> NoReturn:
    starts = structures.child_offsets
    parents = owners(starts)
    positions = np.arange(1, len(parents) + 1) - starts[parents]
    entry = int(((positions > bound) & (structures.children >= 0)).argmax())
    node = int(parents[entry])
    count = int(structures.outdegrees[node])
    has = (
        f"{count:,} child{'ren' * (count > 1)}"
        if count > bound
        else f"a child at position {positions[entry]}"
    )
    kind = structure_class.kind
    if kind in ("nodes", "sequences"):
        allowed, fix = f"the model is over {kind}", "declare the model `over trees` or `over dags`"
    else:
        widest = positions[structures.children >= 0].max()
        allowed, fix = f"the model's outdegree is {bound}", f"this data needs `{kind}(outdegree = {widest})`"
    if bound >= 2:
        fix += ", or `data.binarized()` gives each node two children at most"
    fix += _by_reversing(structure_class, structures)
    raise structures._error(f"this node has {has}, but {allowed}\nhelp: {fix}", node=node)


def _refuse_indegree(structure_class: StructureClass, bound: int, structures: Structures) -> NoReturn:
    indegrees = structures.indegrees
    node = int((indegrees > bound).argmax())
    start = structures.offsets[owner(structures.offsets, node)]
    parents = (owners(structures.child_offsets)[structures.children == node] - start).tolist()
    has = (
        f"{len(parents):,} parent{'s' * (len(parents) > 1)} (node{'s' * (len(parents) > 1)} {_some(parents)})"
    )
    if structure_class.kind in ("dags", "graphs"):
        reason = (
            f"this node has {has}, but the model's indegree is {bound}\n"
            f"help: this data needs `indegree = {indegrees.max()}`"
        )
    else:
        reason = (
            f"this node is shared: it has {has}, but the model is over {structure_class.kind}\n"
            "help: declare the model `over dags`"
        )
    raise structures._error(reason + _by_reversing(structure_class, structures), node=node)


def _by_reversing(structure_class: StructureClass, structures: Structures, *, rooted: bool = False) -> str:
    """Give more help where the data's edges seem to run from child to parent."""
    turned = store_of(structures.reversed()).skeleton.survey
    bounds = (
        (structure_class.outdegree, turned.last_position),
        (structure_class.indegree, turned.most_parents),
    )
    if any(bound is not None and found > bound for bound, found in bounds) or (rooted and not turned.rooted):
        return ""
    return "; or, if the edges run from child to parent, `data.reversed()` fits the model"


def _some(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:6])) + (", ..." if len(numbers) > 6 else "")
