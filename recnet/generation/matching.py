"""`exact_match` is the share of pairs whose target is the tree that greedy generation gives."""

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.encoding.observations import Observations
from recnet.encoding.targets import Targets
from recnet.encoding.values import hits
from recnet.generation.search import search
from recnet.generation.stepping import Sources, Steps
from recnet.structures.arrays import owners
from recnet_dsl.types import Real


def exact_matches(steps: Steps, params: Arrays, sources: Sources, pairs: Observations) -> NDArray[np.bool_]:
    """Mark the pairs whose shape is matched, and every label that they have but for the real ones."""
    targets = Targets(pairs.structures, paired=True)
    sizes = pairs.structures.offsets[1:] - sources.bounds[1::2]
    # A tree that outgrows its target cannot match it.
    trees = search(steps, params, sources, sizes)
    alike = ~trees.cut & (np.diff(trees.offsets) == sizes)
    made, pair = np.repeat(alike, np.diff(trees.offsets)), owners(pairs.structures.offsets)
    nodes = targets.order[alike[pair[targets.order]]]
    # In preorder, the depths of its nodes tell a tree's shape.
    agree = trees.depths[made] == targets.fact("(depth)").data[nodes]
    for variable in (variable for variable in steps.labels if not isinstance(variable.type, Real)):
        truth = pairs.values[variable.name]
        values = np.zeros(len(truth.data), np.int64)
        values[nodes] = trees.labels[variable.name][made]
        agree &= (hits(values, truth) | ~truth.present)[nodes]
    alike[pair[nodes[~agree]]] = False
    return np.asarray(alike)
