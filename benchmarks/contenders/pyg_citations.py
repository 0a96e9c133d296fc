"""gcn.rn and gat.rn in PyTorch Geometric. The words are sparse, and the links are normalised once."""

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from contenders.pyg_parts import SparseMatrix, SparseProduct, Trained, assign, with_values
from graph_workload import GraphWorkload

DROPOUT = {"gcn": 0.5, "gat": 0.6}


class Runner(Trained):
    """`links` is "edges" or "csr", as PyG takes them, or "stored", a matrix that keeps its transpose.

    A `tuned` one keeps the transpose of the words too, and takes its dropout masks from NumPy.
    """

    def __init__(self, workload: GraphWorkload, *, links: str, tuned: bool, training: bool) -> None:
        self.network = _Network(workload, links, tuned)
        labels = workload.data.nodes.column("label")
        known = np.flatnonzero(labels.present)
        self.batches = self.checked = [
            (torch.tensor(known), torch.tensor(labels.take(known).tolist()).long())
        ]
        super().__init__(workload, training=training)

    def loss(self, batch: tuple[Tensor, Tensor], reduction: str) -> Tensor:
        return nn.functional.cross_entropy(self.network()[batch[0]], batch[1], reduction=reduction)


class _Network(nn.Module):
    def __init__(self, workload: GraphWorkload, links: str, tuned: bool) -> None:
        super().__init__()
        self.attends, self.tuned, self.rate = workload.model == "gat", tuned, DROPOUT[workload.model]
        self.random, count = np.random.default_rng(0), int(workload.data.offsets[-1])
        self.first, self.second = _layers(workload.weights, self.attends, self.rate)

        nodes, codes = workload.words()
        self.shares = torch.tensor(1 / np.bincount(nodes)[nodes], dtype=torch.float32)
        self.words = SparseMatrix(nodes, codes, (count, len(workload.weights["E"])))
        self.by_word = torch.tensor(np.argsort(codes, kind="stable"))
        if tuned:
            self.first.lin = _Table(workload.weights["E"])

        arcs, norms = gcn_norm(torch.tensor(workload.arcs()), num_nodes=count)  # This adds the loops.
        self.stored = SparseMatrix(arcs[1], arcs[0], (count, count), norms) if links == "stored" else None
        self.graph = (arcs,) if self.attends else (arcs, norms)
        if links == "csr":
            self.graph = (to_torch_csr_tensor(arcs.flip(0), norms, count),)

    def forward(self) -> Tensor:
        shares = self._dropped(self.shares)
        words = with_values(self.words.own, shares)
        if self.tuned:
            self.first.lin.transposed = with_values(self.words.transposed, shares[self.by_word])
        h = self._convolved(self.first, words)
        return self._convolved(self.second, self._dropped(nn.functional.elu(h) if self.attends else h.relu()))

    def _convolved(self, layer: nn.Module, x: Tensor) -> Tensor:
        return layer(x, *self.graph) if self.stored is None else self.stored(layer.lin(x)) + layer.bias

    def _dropped(self, x: Tensor) -> Tensor:
        if not (self.tuned and self.training):
            return nn.functional.dropout(x, self.rate, self.training)
        kept = self.random.random(x.shape, np.float32) >= self.rate
        return x * torch.from_numpy(kept * np.float32(1 / (1 - self.rate)))


class _Table(nn.Module):
    """The first layer's product, for which the caller sets the transpose of the words."""

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__()
        self.rows, self.transposed = nn.Parameter(torch.tensor(rows)), None

    def forward(self, words: Tensor) -> Tensor:
        return SparseProduct.apply(self.rows, words, self.transposed)


def _layers(p: dict[str, np.ndarray], attends: bool, rate: float) -> tuple[nn.Module, nn.Module]:
    (words, width), classes = p["E"].shape, len(p["d"])
    if attends:
        first = GATConv(words, *p["a"].shape[::-1], dropout=rate, add_self_loops=False)
        second = GATConv(width, classes, dropout=rate, add_self_loops=False)
        for layer, source, target in (first, "a", "c"), (second, "a2", "c2"):
            assign(layer.att_src, p[source])
            assign(layer.att_dst, p[target])
    else:
        first, second = GCNConv(words, width, normalize=False), GCNConv(width, classes, normalize=False)
    for layer, weight, bias in (first, p["E"].T, p["b"]), (second, p["C"], p["d"]):
        assign(layer.lin.weight, weight)
        assign(layer.bias, bias)
    return first, second
