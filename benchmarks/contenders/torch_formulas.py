"""formula_dag.rn and third_order.rn in PyTorch, batched by hand level by level."""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from contenders.torch_levels import Affine, Levels, Network, Rows, States, Whole, cross_entropy, joined
from workload import Workload


def _roots(workload: Workload, nodes: range, levels: Levels) -> tuple[int, Tensor, Tensor]:
    """The first row of the top level, and the rows and labels of the batch's roots."""
    data = workload.data
    structures = slice(*np.searchsorted(data.offsets, [nodes.start, nodes.stop]))
    labels = torch.tensor(data.graph["label"][structures])
    return levels.starts[-2], levels.rows(data.supersources[structures]), labels


class FormulaDAG(Network):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        p, pairs, symbols = self.p, workload.pairs(), workload.codes("symbol")
        self.layers = [Rows(p["E"]), Affine(torch.hstack(list(p["A"]))), Affine(p["C"], p["d"])]
        self.plans = []
        for nodes in self.batches:
            levels = Levels(workload.data.heights, nodes)
            waves = [
                (levels.starts[k], levels.rows(pairs[level])) for k, level in enumerate(levels.nodes[1:])
            ]
            codes = torch.tensor(symbols[levels.order])
            self.plans.append((codes, levels.widths, waves, *_roots(workload, nodes, levels)))

    def forward(self, symbols, widths, waves, top, roots, labels) -> Tensor:
        embed, compose, classify = self.layers
        leaves, *inner = embed(symbols).split(widths)
        states, h = States(len(symbols), self.n), leaves.tanh()
        for own, (start, children) in zip(inner, waves, strict=True):
            h = (own + compose(states.swap(h, start, children).view(-1, 2 * self.n))).tanh_()
        return cross_entropy(classify(states.swap(h, top, roots)), labels)


class ThirdOrder(Network):
    """A level is grouped by symbol, so that each group is one product and no weights are gathered.

    What meets only the frontier is done once per batch: a leaf's state, and a lone child's matrix.
    """

    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        p, data, pairs, symbols = self.p, workload.data, workload.pairs(), workload.codes("symbol")
        self.tensors = [Affine(weights.view(-1, self.n)) for weights in p["w"]]
        self.bias, self.frontier, self.classify = Whole(p["b"]), Whole(p["X.frontier"]), Affine(p["C"])
        self.layers = [*self.tensors, self.bias, self.frontier, self.classify]
        self.plans = []
        for nodes in self.batches:
            levels, waves = Levels(data.heights, nodes, key=3 * symbols + data.outdegrees), []
            for k, level in enumerate(levels.nodes[1:]):
                groups = [
                    list(group) for _, group in groupby(level, lambda v: (symbols[v], data.outdegrees[v]))
                ]
                kinds = [(int(symbols[group[0]]), int(data.outdegrees[group[0]])) for group in groups]
                reads = [
                    pairs[group, k]
                    for group, (_, arity) in zip(groups, kinds, strict=True)
                    for k in range(arity)
                ]
                waves.append(
                    (levels.starts[k], levels.rows(np.concatenate(reads)), list(map(len, reads)), kinds)
                )
            distinct, leaves = np.unique(symbols[levels.nodes[0]], return_inverse=True)
            unary = np.unique(symbols[nodes][data.outdegrees[nodes] == 1]).tolist()
            ends = _roots(workload, nodes, levels)
            self.plans.append((len(nodes), distinct.tolist(), torch.tensor(leaves), unary, waves, *ends))

    def forward(self, nodes, distinct, leaves, unary, waves, top, roots, labels) -> Tensor:
        n, bias, frontier = self.n, self.bias(), self.frontier()
        halves = {symbol: self.tensors[symbol](frontier[None]).view(n, n) for symbol in (*distinct, *unary)}
        x = (torch.stack([halves[symbol] for symbol in distinct]) @ frontier + bias).sigmoid_()
        states, x = States(nodes, n), x.index_select(0, leaves)
        for start, children, counts, kinds in waves:
            reads, sums = iter(states.swap(x, start, children).split(counts)), []
            for symbol, arity in kinds:
                left = next(reads)
                if arity == 1:
                    sums.append(left @ halves[symbol].T)
                else:
                    matrices = self.tensors[symbol](next(reads)).view(-1, n, n)
                    sums.append(torch.bmm(matrices, left[:, :, None])[:, :, 0])
            x = (joined(sums) + bias).sigmoid_()
        return cross_entropy(self.classify(states.swap(x, top, roots)), labels)
