"""gin.rn and dmpnn.rn in PyTorch Geometric. A feature has a column only for the values that occur."""

import math
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GINEConv, global_add_pool, global_mean_pool
from torch_geometric.utils import scatter

from contenders.pyg_parts import Linear, SparseMatrix, Trained
from graph_workload import ATOMS, BATCH, BONDS, CHECKED_MOLECULES, GraphWorkload


class Runner(Trained):
    """With `stored`, messages go through matrices that keep their transposes. For `numpy`, see `Linear`."""

    def __init__(self, workload: GraphWorkload, *, stored: bool, numpy: bool, training: bool) -> None:
        self.network = {"gin": _GIN, "dmpnn": _DMPNN}[workload.model](workload.weights, numpy)
        data, arrays = workload.data, (workload.one_hot(ATOMS), workload.one_hot(BONDS), workload.arcs())
        starts = range(0, len(data), BATCH)
        self.batches = [_batch(workload, *arrays, slice(start, start + BATCH), stored) for start in starts]
        self.checked = self.batches[: CHECKED_MOLECULES // BATCH]
        super().__init__(workload, training=training)

    def loss(self, batch: SimpleNamespace, reduction: str) -> Tensor:
        error = nn.functional.mse_loss(self.network(batch), batch.y, reduction=reduction)
        return error if reduction == "mean" else (error + len(batch.y) * math.log(2 * math.pi)) / 2


def _batch(
    workload: GraphWorkload, atoms: np.ndarray, bonds: np.ndarray, arcs: np.ndarray, rows: slice, stored: bool
) -> SimpleNamespace:
    offsets = workload.data.offsets[rows.start : rows.stop + 1]
    first, last = workload.data.child_offsets[offsets[[0, -1]]]
    sources, targets = ends = arcs[:, 2 * first : 2 * last] - offsets[0]
    x, labels, numbers = (
        atoms[offsets[0] : offsets[-1]],
        bonds[first:last].repeat(2, 0),
        np.arange(len(sources)),
    )
    batch = SimpleNamespace(
        x=torch.tensor(x),
        edge_index=torch.tensor(ends),
        edge_attr=torch.tensor(labels),
        arc_attr=torch.tensor(np.hstack([x[sources], labels])),
        reverse=torch.tensor(numbers ^ 1),
        owners=torch.tensor(np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))),
        y=torch.tensor(workload.data.graph["y"][rows], dtype=torch.float32),
        stored=stored,
    )
    if stored:
        batch.from_sources = SparseMatrix(numbers, sources, (len(numbers), len(x)))
        batch.to_targets = SparseMatrix(targets, numbers, (len(x), len(numbers)))
        follows = (sources[:, None] == targets) & (numbers[:, None] ^ 1 != numbers)
        batch.from_earlier = SparseMatrix(*follows.nonzero(), follows.shape)
    return batch


def _tables(p: dict[str, np.ndarray], prefix: str, names: tuple[str, ...]) -> np.ndarray:
    """The tables of some features as one matrix, with the features along its last axis."""
    return np.concatenate([p[f"{prefix}_{name}"] for name in names], axis=-2).swapaxes(-1, -2)


def _head(p: dict[str, np.ndarray], numpy: bool) -> nn.Module:
    last = Linear(p["w"][None], p["d"][None])
    return nn.Sequential(Linear(p["H"], p["c"], numpy=numpy), nn.ReLU(inplace=True), last, nn.Flatten(0))


class _GIN(nn.Module):
    def __init__(self, p: dict[str, np.ndarray], numpy: bool) -> None:
        super().__init__()
        self.atoms, self.head = Linear(_tables(p, "E", ATOMS), numpy=numpy), _head(p, numpy)
        self.bonds = nn.ModuleList(Linear(table, numpy=numpy) for table in _tables(p, "B", BONDS))
        self.layers = nn.ModuleList(
            GINEConv(
                nn.Sequential(Linear(U, a, numpy=numpy), nn.ReLU(inplace=True), Linear(V, b, numpy=numpy))
            )
            for U, a, V, b in zip(p["U"], p["a"], p["V"], p["b"], strict=True)
        )

    def forward(self, batch: SimpleNamespace) -> Tensor:
        h = self.atoms(batch.x)
        for layer, bonds in zip(self.layers, self.bonds, strict=True):
            labels = bonds(batch.edge_attr)
            if batch.stored:
                h = layer.nn(h + batch.to_targets((batch.from_sources(h) + labels).relu_())).relu_()
            else:
                h = layer(h, batch.edge_index, labels).relu_()
        return self.head(global_add_pool(h, batch.owners, len(batch.y)))


class _DMPNN(nn.Module):
    def __init__(self, p: dict[str, np.ndarray], numpy: bool) -> None:
        super().__init__()
        self.first = Linear(np.hstack([_tables(p, "E", ATOMS), _tables(p, "B", BONDS)]), numpy=numpy)
        self.onwards, self.head = Linear(p["W"], numpy=numpy), _head(p, numpy)
        self.atoms = Linear(np.hstack([_tables(p, "F", ATOMS), p["O"]]), p["b"], numpy=numpy)

    def forward(self, batch: SimpleNamespace) -> Tensor:
        sources, targets = batch.edge_index

        def total(m: Tensor) -> Tensor:
            return batch.to_targets(m) if batch.stored else scatter(m, targets, 0, len(batch.x))

        first = self.first(batch.arc_attr)
        m = first.relu()
        for _ in range(2):
            if batch.stored:
                heard = batch.from_earlier(m)
            else:
                heard = total(m).index_select(0, sources) - m.index_select(0, batch.reverse)
            m = (first + self.onwards(heard)).relu_()
        h = self.atoms(torch.cat([batch.x, total(m)], 1)).relu_()
        return self.head(global_mean_pool(h, batch.owners, len(batch.y)))
