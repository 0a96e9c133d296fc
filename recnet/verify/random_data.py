"""Random structures of a model's class, with attributes for all its variables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.lags import lagged_histories
from recnet.reference.pieces import most_enumerable
from recnet.structures import Structures
from recnet_dsl.declarations import FACTS, Parameter, Side, Signature, Variable
from recnet_dsl.types import Categorical, Integer, Open

OPEN_ALPHABET = ("a", "b", "c", "d", "e")
WIDEST = 6
"""The most positions under a node where the class sets no bound."""

Children = list[list[int | None]]


def random_structures(
    signature: Signature, count: int, seed: int, max_nodes: int = 12, **options: Any
) -> Structures:
    """`count` structures that a model of this `signature` accepts. See `random_records` for the options."""
    return Structures.from_records(random_records(signature, count, seed, max_nodes, **options))


def random_records(
    signature: Signature,
    count: int,
    seed: int,
    max_nodes: int = 12,
    *,
    missing: float = 0.25,
    sets: float = 0.2,
    absent_entries: float = 0.0,
    zeros: float = 0.0,
    gaps: bool = False,
    empty: bool = False,
    enumerable: bool = False,
    shared: bool = True,
) -> list[dict[str, Any]]:
    """The same as records.

    They have shuffled nodes, empty positions, shared nodes, children listed twice and several sources, as far
    as the class allows. The first has `max_nodes` nodes and the second one node; with `empty`, the third has
    none. A share `missing` of the values that may be absent is, and a share `sets` of the categorical outputs
    and observed states is "one of these". States are absent more often than the rest. A share
    `absent_entries` of the entries of random vector outputs is absent, and a share `zeros` is 0 where their
    support allows it. With `enumerable`, the
    nodes are so few that the interpreter lists every assignment of the hidden variables.
    Without `shared`, no node has two parents. Under a parameter per node, all have the first one's skeleton.
    Graphs also have cycles, loops, repeated links and isolated nodes.
    With `gaps`, the history of an output that is `given first n` may be absent too.
    A generator gets pairs, or plain trees, whose shapes are left to chance. Its `signature` must be that of
    `Network.on_data`, which tells the labels that may not be absent.
    """
    if enumerable:
        alphabets = {variable.name: len(OPEN_ALPHABET) + 1 for variable in signature.variables}
        max_nodes = min(max_nodes, most_enumerable(signature, alphabets))
    rng = np.random.default_rng(seed)
    if signature.generator:
        draw = partial(random_records, count=count, max_nodes=max(max_nodes, 2), shared=shared)
        draw = partial(draw, missing=missing, sets=sets, absent_entries=absent_entries, zeros=zeros)
        targets = [_closed_up(record) for record in draw(_side(signature, "target"), seed=seed)]
        if not signature.generator.sources:
            return targets
        sources = draw(_side(signature, "source"), seed=seed + 1)
        # The largest source goes with the largest target, and the smallest with another.
        sides = (Structures.from_records(each) for each in (sources, [targets[0], *targets[:0:-1]]))
        return Structures.pairs(*sides).to_records()
    sizes = [max_nodes, 1, *[0] * empty, *rng.integers(1, max_nodes + 1, count).tolist()][:count]
    readers: dict[tuple[str, bool], list[Variable]] = {}
    for variable in signature.variables:
        if gaps and variable.name in lagged_histories(signature):
            variable = replace(variable, optional=True)
        if variable.attribute is not None:
            readers.setdefault((variable.attribute, variable.per_link), []).append(variable)

    def value(variables: list[Variable]) -> Any:
        return _value(variables, rng, missing, sets, absent_entries, zeros)

    records: list[dict[str, Any]] = []
    per_node = [parameter for parameter in signature.parameters if parameter.per_node]
    for size in sizes:
        if not (per_node and records):
            children = _shuffled(_skeleton(signature, size, rng, shared), rng)
            starts = {p.attribute: _starts(p, len(children), rng) for p in per_node if p.attribute}
        record: dict[str, Any] = {"children": children, "nodes": dict(starts)}
        for (attribute, per_link), variables in readers.items():
            if per_link:
                record.setdefault("links", {})[attribute] = [
                    [None if child is None else value(variables) for child in below] for below in children
                ]
            elif all(variable.by_structure for variable in variables):
                record.setdefault("graph", {})[attribute] = value(variables)
            else:
                record["nodes"][attribute] = [value(variables) for _ in children]
        records.append(record)
    return records


def _side(signature: Signature, side: Side) -> Signature:
    """The signature of a model that would read just one side of a generator's data."""
    assert signature.generator
    structures = signature.generator.sources if side == "source" else signature.generator.targets
    assert structures
    variables = (
        replace(variable, attribute=name)
        for variable in signature.variables
        if variable.side == side and variable.attribute
        if (name := variable.attribute.removeprefix(f"{side}.")) not in FACTS
    )
    rooted = side == "target" or signature.needs_supersource
    return replace(
        signature, structures=structures, variables=tuple(variables), needs_supersource=rooted, generator=None
    )


def _closed_up(record: dict[str, Any]) -> dict[str, Any]:
    """The tree without its empty positions."""
    return record | {"children": [[c for c in below if c is not None] for below in record["children"]]}


def _starts(parameter: Parameter, nodes: int, rng: np.random.Generator) -> list[Any]:
    """Values at most nodes for a parameter per node whose entries may be any numbers between 0 and 1."""
    shape = tuple(size for size in parameter.shape[1:] if isinstance(size, int))
    if len(shape) < len(parameter.shape) - 1:
        return [None] * nodes
    return [None if rng.random() < 0.2 else rng.uniform(0.1, 0.9, shape).tolist() for _ in range(nodes)]


def _skeleton(signature: Signature, size: int, rng: np.random.Generator, shared: bool) -> Children:
    """Lists of children in which each link leads to a later node, unless the class is `graphs`."""
    kind = signature.structures.kind
    if kind == "nodes":
        return [[]] * min(size, 1)
    if kind == "sequences":
        return [[node + 1] if node + 1 < size else [] for node in range(size)]

    width = WIDEST if signature.structures.outdegree is None else signature.structures.outdegree
    most_parents = 1 if kind == "trees" or not shared else signature.structures.indegree or 3
    gaps = rng.random() < 0.5
    forest = not signature.needs_supersource and rng.random() < 0.3
    below: list[dict[int, int]] = [{} for _ in range(size)]
    for node in range(1, size):
        if forest and rng.random() < 0.25:
            continue
        parent = None
        for _ in range(1 if rng.random() < 0.55 else rng.integers(1, most_parents + 1)):
            free = [other for other in range(node) if len(below[other]) < width]
            if not free:
                break
            if parent is None or parent not in free or rng.random() < 0.6:
                # Nodes that have children attract more, so that some get wide.
                weights = np.array([1 + 2 * len(below[other]) for other in free])
                parent = int(rng.choice(free, p=weights / weights.sum()))
            positions = [position for position in range(width) if position not in below[parent]]
            below[parent][int(rng.choice(positions)) if gaps else positions[0]] = node
    if kind == "graphs":
        _add_cycles(below, signature, width, signature.structures.indegree if shared else 1, rng)
    lengths = [max(links, default=-1) + 1 for links in below]
    return [
        [links.get(position) for position in range(min(width, length + (gaps and rng.random() < 0.2)))]
        for links, length in zip(below, lengths, strict=True)
    ]


def _add_cycles(
    below: list[dict[int, int]],
    signature: Signature,
    width: int,
    most_parents: int | None,
    rng: np.random.Generator,
) -> None:
    """Cut a node off, and add loops and links that repeat or oppose others. A needed supersource stays."""
    nodes = list(range(signature.needs_supersource, len(below)))
    if len(nodes) > 2 and not signature.needs_supersource and rng.random() < 0.6:
        isolated = nodes.pop()
        below[:] = [{at: child for at, child in links.items() if child != isolated} for links in below]
    for _ in range(len(nodes) // 2 + int(rng.integers(3)) if nodes else 0):
        start, stop = rng.choice(nodes, 2).tolist()
        linked = [(parent, child) for parent, links in enumerate(below) for child in links.values()]
        upper, lower = linked[rng.integers(len(linked))] if linked else (start, stop)
        parent, child = ((start, stop), (start, start), (upper, lower), (lower, upper))[rng.integers(4)]
        free = [position for position in range(width) if position not in below[parent]]
        crowded = most_parents is not None and sum(end == child for _, end in linked) >= most_parents
        if free and child in nodes and not crowded:
            below[parent][int(rng.choice(free[:2]))] = child


def _shuffled(children: Children, rng: np.random.Generator) -> Children:
    place = rng.permutation(len(children)).tolist()
    moved: Children = [[] for _ in children]
    for node, below in enumerate(children):
        moved[place[node]] = [None if child is None else place[child] for child in below]
    return moved


def _value(
    variables: list[Variable],
    rng: np.random.Generator,
    missing: float,
    sets: float,
    absent_entries: float,
    zeros: float,
) -> Any:
    """A value that suits all the `variables` that read one attribute."""
    if all(v.role == "state" for v in variables):
        missing = missing ** (1 / 3)
    if all(v.role != "input" or v.optional or v.hidden for v in variables) and rng.random() < missing:
        return None
    kind = variables[0].type
    if isinstance(kind, Categorical):
        labels: Sequence[str | int] = kind.labels or (
            OPEN_ALPHABET if isinstance(kind.size, Open) else range(kind.size)
        )
        if all(v.many for v in variables):
            return [labels[i] for i in rng.integers(len(labels), size=rng.integers(5))]
        several = all(v.role != "input" and (v.random or v.hidden) for v in variables) and rng.random() < sets
        chosen = [labels[i] for i in rng.permutation(len(labels))[: rng.integers(1, len(labels) + 1)]]
        return chosen if several else chosen[0]
    if isinstance(kind, Integer):
        return int(rng.integers(0, 5))
    shape = tuple(size for size in kind.shape if isinstance(size, int))
    if shape != kind.shape:
        return None  # Its length depends on which values the other attributes happen to have.
    supports: set[str] = {variable.support for variable in variables}
    values = _reals(supports, shape, rng)
    if all(v.role != "input" and v.random for v in variables):
        if zeros and not supports & {"positive", "unit interval"}:
            values = np.where(rng.random(shape) < zeros, 0.0, values)
        if absent_entries and shape:
            values = np.where(rng.random(shape) < absent_entries, np.array(None), values)
    return values.tolist()


def _reals(supports: set[str], shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[Any]:
    """Numbers inside all the `supports`. Counts stay below 5, so a `Binomial` needs 4 trials to hold them."""
    if "binary" in supports:
        return rng.integers(0, 2, shape).astype(float)
    if "count" in supports:
        return rng.integers("positive" in supports, 5, shape).astype(float)
    if "unit interval" in supports:
        return rng.uniform(0.02, 0.98, shape)
    values = rng.normal(size=shape)
    if "positive" in supports:
        return np.abs(values) + 0.01
    return np.abs(values) if "nonnegative" in supports else values
