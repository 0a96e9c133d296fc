"""What the PyTorch Geometric contenders share: the training loop, and the parts that are tuned by hand."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from contenders import InPasses
from graph_workload import ADAM, CHECKED_RATE, CHECKED_STEPS, GraphWorkload

torch.set_num_threads(1)
torch.set_flush_denormal(True)
warnings.filterwarnings("ignore", message="Sparse")


class Trained(InPasses):
    """A network under fused Adam, on batches that are put together ahead, untimed."""

    network: nn.Module
    batches: Sequence[Any]
    checked: Sequence[Any]
    """The batches on which the contenders are compared."""

    def __init__(self, workload: GraphWorkload, *, training: bool) -> None:
        self.network.train(training)
        rate, decay = ADAM[workload.model]
        self.optimizer = torch.optim.Adam(self.network.parameters(), rate, weight_decay=decay, fused=True)
        self.checked_rate = CHECKED_RATE[workload.model]

    @abstractmethod
    def loss(self, batch: Any, reduction: str) -> Tensor:
        """Minus the log-likelihood of a batch."""

    def check(self) -> list[float]:
        self.network.eval()  # No two programs draw the same masks.
        plain, losses = torch.optim.SGD(self.network.parameters(), self.checked_rate), []
        for _ in range(CHECKED_STEPS + 1):
            plain.zero_grad()
            (loss := sum(self.loss(batch, "sum") for batch in self.checked)).backward()
            losses.append(loss.item())
            plain.step()
        self.network.train()
        return [losses[0], losses[-1]]

    def run(self, passes: int) -> None:
        for batch in [*self.batches] * passes:
            self.optimizer.zero_grad()
            self.loss(batch, "mean").backward()
            self.optimizer.step()

    def warm(self) -> None:
        self.run(1)


def assign(parameter: Tensor, value: np.ndarray) -> None:
    with torch.no_grad():
        parameter.copy_(torch.tensor(value).reshape(parameter.shape))


class Linear(nn.Module):
    """An affine layer with given weights. With `numpy`, OpenBLAS does its products in the place of MKL."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray | None = None, *, numpy: bool = False) -> None:
        super().__init__()
        self.weight, self.numpy = nn.Parameter(torch.tensor(np.ascontiguousarray(weight))), numpy
        self.bias = None if bias is None else nn.Parameter(torch.tensor(bias))

    def forward(self, x: Tensor) -> Tensor:
        if not self.numpy:
            return nn.functional.linear(x, self.weight, self.bias)
        y = _NumpyProduct.apply(x, self.weight)
        return y if self.bias is None else y + self.bias


class _NumpyProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.arrays = rows, matrix = x.detach().numpy(), weight.detach().numpy()
        return torch.from_numpy(rows @ matrix.T)

    @staticmethod
    def backward(ctx: Any, seed: Tensor) -> tuple[Tensor | None, Tensor]:
        (rows, matrix), slopes = ctx.arrays, seed.contiguous().numpy()
        of_rows = torch.from_numpy(slopes @ matrix) if ctx.needs_input_grad[0] else None
        return of_rows, torch.from_numpy(slopes.T @ rows)


class SparseMatrix:
    """A matrix in compressed rows with its transpose, which PyTorch would find in each backward pass."""

    def __init__(self, rows: Any, columns: Any, shape: tuple[int, int], values: Any = None) -> None:
        values = np.ones(len(rows), np.float32) if values is None else np.asarray(values)
        matrix = sparse.csr_array((values, (np.asarray(rows), np.asarray(columns))), shape)
        self.own, self.transposed = (
            torch.sparse_csr_tensor(
                torch.tensor(m.indptr).int(), torch.tensor(m.indices).int(), torch.tensor(m.data), m.shape
            )
            for m in (matrix, matrix.T.tocsr())
        )

    def __call__(self, x: Tensor) -> Tensor:
        return SparseProduct.apply(x, self.own, self.transposed)


class SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
        ctx.transposed = transposed
        return matrix @ x

    @staticmethod
    def backward(ctx: Any, seed: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed @ seed.contiguous(), None, None


def with_values(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(matrix.crow_indices(), matrix.col_indices(), values, matrix.shape)
