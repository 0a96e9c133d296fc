"""Random structures of a model's class, with attributes for all its variables."""

from dataclasses import replace

import numpy as np

from recnet.encoding.lags import lagged_histories
from recnet.reference.pieces import most_enumerable
from recnet.structures import Structures
from recnet_dsl.types import Categorical, Integer, Open

OPEN_ALPHABET = ("a", "b", "c", "d", "e")
WIDEST = 6
"""The most positions under a node where the class sets no bound."""


def random_structures(signature, count, seed, max_nodes=12, **options):
    """`count` structures that a model of this `signature` accepts. See `random_records` for the options."""
    return Structures.from_records(random_records(signature, count, seed, max_nodes, **options))


def random_records(
    signature,
    count,
    seed,
    max_nodes=12,
    *,
    missing=0.25,
    sets=0.2,
    absent_entries=0.0,
    zeros=0.0,
    gaps=False,
    empty=False,
    enumerable=False,
    shared=True,
):
    """The same as records.

    They have shuffled nodes, empty positions, shared nodes, children listed twice and several sources, as far
    as the class allows. The first has `max_nodes` nodes and the second one node; with `empty`, the third has
    none. A share `missing` of the values that may be absent is, and a share `sets` of the categorical outputs
    and observed states is "one of these". States are absent more often than the rest. A share
    `absent_entries` of the entries of random vector outputs is absent, and a share `zeros` is 0 where their
    support allows it. With `enumerable`, the
    nodes are so few that the interpreter lists every assignment of the hidden variables.
    Without `shared`, no node has two parents. Under a parameter per node, all have the first one's skeleton.
    With `gaps`, the history of an output that is `given first n` may be absent too.
    """
    if enumerable:
        alphabets = {variable.name: len(OPEN_ALPHABET) + 1 for variable in signature.variables}
        max_nodes = min(max_nodes, most_enumerable(signature, alphabets))
    rng = np.random.default_rng(seed)
    sizes = [max_nodes, 1, *[0] * empty, *rng.integers(1, max_nodes + 1, count).tolist()][:count]
    readers = {}
    for variable in signature.variables:
        if gaps and variable.name in lagged_histories(signature):
            variable = replace(variable, optional=True)
        if variable.attribute is not None:
            readers.setdefault((variable.attribute, variable.per_link), []).append(variable)

    def value(variables):
        return _value(variables, rng, missing, sets, absent_entries, zeros)

    records, per_node = [], [parameter for parameter in signature.parameters if parameter.per_node]
    for size in sizes:
        if not (per_node and records):
            children = _shuffled(_skeleton(signature, size, rng, shared), rng)
            starts = {p.attribute: _starts(p, len(children), rng) for p in per_node if p.attribute}
        record = {"children": children, "nodes": dict(starts)}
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


def _starts(parameter, nodes, rng):
    """Values at most nodes for a parameter per node whose entries may be any numbers between 0 and 1."""
    return [
        None if rng.random() < 0.2 else rng.uniform(0.1, 0.9, parameter.shape[1:]).tolist()
        for _ in range(nodes)
    ]


def _skeleton(signature, size, rng, shared):
    """Lists of children in which each link leads to a later node."""
    kind = signature.structures.kind
    if kind == "nodes":
        return [[]] * min(size, 1)
    if kind == "sequences":
        return [[node + 1] if node + 1 < size else [] for node in range(size)]

    width = WIDEST if signature.structures.outdegree is None else signature.structures.outdegree
    most_parents = 1 if kind == "trees" or not shared else signature.structures.indegree or 3
    gaps = rng.random() < 0.5
    forest = not signature.needs_supersource and rng.random() < 0.3
    below = [{} for _ in range(size)]
    for node in range(1, size):
        if forest and rng.random() < 0.25:
            continue
        parent = None
        for _ in range(1 if rng.random() < 0.55 else rng.integers(1, most_parents + 1)):
            free = [other for other in range(node) if len(below[other]) < width]
            if not free:
                break
            if parent not in free or rng.random() < 0.6:
                # Nodes that have children attract more, so that some get wide.
                weights = np.array([1 + 2 * len(below[other]) for other in free])
                parent = int(rng.choice(free, p=weights / weights.sum()))
            positions = [position for position in range(width) if position not in below[parent]]
            below[parent][int(rng.choice(positions)) if gaps else positions[0]] = node
    lengths = [max(links, default=-1) + 1 for links in below]
    return [
        [links.get(position) for position in range(min(width, length + (gaps and rng.random() < 0.2)))]
        for links, length in zip(below, lengths, strict=True)
    ]


def _shuffled(children, rng):
    place = rng.permutation(len(children)).tolist()
    moved = [None] * len(children)
    for node, below in enumerate(children):
        moved[place[node]] = [None if child is None else place[child] for child in below]
    return moved


def _value(variables, rng, missing, sets, absent_entries, zeros):
    """A value that suits all the `variables` that read one attribute."""
    if all(v.role == "state" for v in variables):
        missing = missing ** (1 / 3)
    if all(v.role != "input" or v.optional or v.hidden for v in variables) and rng.random() < missing:
        return None
    kind = variables[0].type
    if isinstance(kind, Categorical):
        values = kind.labels or (OPEN_ALPHABET if isinstance(kind.size, Open) else range(kind.size))
        several = all(v.role != "input" and (v.random or v.hidden) for v in variables) and rng.random() < sets
        chosen = [values[i] for i in rng.permutation(len(values))[: rng.integers(1, len(values) + 1)]]
        return chosen if several else chosen[0]
    if isinstance(kind, Integer):
        return int(rng.integers(0, 5))
    if any(isinstance(size, Open) for size in kind.shape):
        return None  # Its length depends on which values the other attributes happen to have.
    supports = {variable.support for variable in variables}
    values = _reals(supports, kind.shape, rng)
    if all(v.role != "input" and v.random for v in variables):
        if zeros and not supports & {"positive", "unit interval"}:
            values = np.where(rng.random(kind.shape) < zeros, 0.0, values)
        if absent_entries and kind.shape:
            values = np.where(rng.random(kind.shape) < absent_entries, None, values)
    return values.tolist()


def _reals(supports, shape, rng):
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
