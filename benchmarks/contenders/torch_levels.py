"""What the PyTorch contenders share: batches sorted into levels, and layers that learn once per batch.

Autograd finds the gradient at each layer's outputs. The weights stay out of its graph, where every level
would allocate and add a gradient of their size: each takes its step from one product over the whole batch.
"""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import accumulate, islice

import numpy as np
import torch
from torch import Tensor

from contenders import InBatches
from workload import RATE, Workload

torch.set_num_threads(1)
torch.set_flush_denormal(True)


class Layer:
    """Keeps its inputs and outputs until its step."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []

    def _kept(self, x: Tensor, y: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            self.inputs.append(x)
            self.outputs.append(y.requires_grad_())
        return y

    def step(self, gradients: Iterator[Tensor]) -> None:
        if self.outputs:
            self._update(self.inputs, list(islice(gradients, len(self.outputs))))
            self.inputs, self.outputs = [], []

    def _update(self, inputs: list[Tensor], gradients: list[Tensor]) -> None:
        raise NotImplementedError


class Rows(Layer):
    """An embedding, whose step touches only the rows that were read."""

    def __call__(self, codes: Tensor) -> Tensor:
        return self._kept(codes, self.weight.index_select(0, codes))

    def _update(self, inputs: list[Tensor], gradients: list[Tensor]) -> None:
        self.weight.index_add_(0, joined(inputs), joined(gradients) * -RATE)


class Whole(Layer):
    """A small parameter, used as it is."""

    def __call__(self) -> Tensor:
        return self._kept(self.weight, self.weight.detach())

    def _update(self, inputs: list[Tensor], gradients: list[Tensor]) -> None:
        self.weight.add_(sum(gradients), alpha=-RATE)


class Affine(Layer):
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(weight)
        self.transposed, self.bias = weight.T, bias

    def __call__(self, x: Tensor) -> Tensor:
        product = x @ self.transposed if self.bias is None else torch.addmm(self.bias, x, self.transposed)
        return self._kept(x, product)

    def _update(self, inputs: list[Tensor], gradients: list[Tensor]) -> None:
        if len(self.weight) < 1024:  # To join wider rows costs more than to visit the weights again.
            inputs, gradients = [joined(inputs)], [joined(gradients)]
        for x, gradient in zip(inputs, gradients, strict=True):
            self.weight.addmm_(gradient.T, x, alpha=-RATE)
            if self.bias is not None:
                self.bias.add_(gradient.sum(0), alpha=-RATE)


def joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """With the classes along the first axis, since a softmax along a short last one is not vectorised."""
    return -logits.T.log_softmax(0).gather(0, labels[None]).sum()


class Levels:
    """A batch's nodes by rising height, and within a height by `key`."""

    def __init__(self, heights: np.ndarray, batch: range, key: np.ndarray | None = None) -> None:
        nodes = np.array(batch)
        self.order = nodes[np.lexsort([heights[nodes]] if key is None else [key[nodes], heights[nodes]])]
        self.widths = np.bincount(heights[nodes]).tolist()
        self.starts = [0, *accumulate(self.widths)]
        self.nodes = np.split(self.order, self.starts[1:-1])
        self._first, self._rows = batch.start, np.append(np.argsort(self.order), len(nodes))

    def rows(self, nodes: np.ndarray) -> Tensor:
        """Where these nodes lie in the order. -1 leads to one more row, which holds the frontier."""
        return torch.tensor(self._rows[np.where(nodes < 0, -1, nodes - self._first).ravel()])


class States:
    """One buffer for the states of a batch. Plain autograd would copy all of it at every level."""

    def __init__(self, nodes: int, width: int) -> None:
        self.values = torch.empty(nodes + 1, width)
        self.values[-1] = 0
        self.gradients = torch.zeros(nodes + 1, width) if torch.is_grad_enabled() else None

    def swap(self, level: Tensor, start: int, rows: Tensor) -> Tensor:
        """Store a level from row `start` on, and read `rows` for the next."""
        if self.gradients is not None:
            return _Swap.apply(level, self, start, rows)
        self.values[start : start + len(level)] = level
        return self.values.index_select(0, rows)


class _Swap(torch.autograd.Function):
    """Each level reads the one before, so all readers of a row have added to it when its turn comes."""

    @staticmethod
    def forward(ctx, level, states, start, rows):
        end = start + len(level)
        states.values[start:end] = level
        ctx.held = states.gradients, start, end, rows
        return states.values.index_select(0, rows)

    @staticmethod
    def backward(ctx, gradient):
        gradients, start, end, rows = ctx.held
        return gradients.index_add_(0, rows, gradient)[start:end], None, None, None


class Network(InBatches):
    """The index arrays, one plan for each batch, are built ahead and are not timed."""

    layers: list[Layer]
    plans: list[tuple]

    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        self.n, self.p = workload.n, {name: torch.tensor(x) for name, x in workload.weights().items()}

    @abstractmethod
    def forward(self, *plan) -> Tensor:
        """A batch's summed loss."""

    def loss(self, index: int) -> float:
        with torch.inference_mode():
            return self.forward(*self.plans[index]).item()

    def step(self, index: int) -> None:
        loss = self.forward(*self.plans[index])
        gradients = iter(torch.autograd.grad(loss, [y for layer in self.layers for y in layer.outputs]))
        with torch.no_grad():
            for layer in self.layers:
                layer.step(gradients)
