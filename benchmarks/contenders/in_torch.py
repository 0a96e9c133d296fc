"""PyTorch, batched by hand level by level. The index arrays are built ahead, and are not timed."""

import numpy as np
import torch
from torch.nn import functional

from contenders import Base
from workload import RATE, Treebank, Workload

Plan = tuple[torch.Tensor, list[torch.Tensor], torch.Tensor]
"""A batch sorted by height: its leaves' words, each level's children, and all labels."""


class Runner(Base):
    def __init__(self, workload: Workload, batch: int) -> None:
        torch.set_num_threads(1)
        self.n, self.lstm = workload.n, workload.model == "tree_lstm"
        self.p = {name: torch.tensor(value, requires_grad=True) for name, value in workload.weights().items()}
        self.optimizer = torch.optim.SGD(self.p.values(), RATE)
        self.plans = [_plan(workload.trees, nodes) for nodes in workload.trees.batches(batch)]

    def loss(self) -> float:
        with torch.inference_mode():
            return sum(self._loss(*plan).item() for plan in self.plans)

    def steps(self, count: int | None) -> None:
        for plan in self.plans[:count]:
            self.optimizer.zero_grad()
            self._loss(*plan).backward()
            self.optimizer.step()

    def _loss(self, words: torch.Tensor, levels: list[torch.Tensor], labels: torch.Tensor) -> torch.Tensor:
        h, state = self._leaves(functional.embedding(words, self.p["E"], sparse=True))
        states = torch.empty(len(labels), state.shape[1])
        gradients = torch.zeros_like(states) if torch.is_grad_enabled() else None
        hs, end = [h], 0
        for children in levels:
            end += len(state)
            h, state = self._inner(_Gather.apply(state, states, gradients, end, children))
            hs.append(h)
        logits = functional.linear(torch.cat(hs), self.p["C"], self.p["d"])
        return functional.cross_entropy(logits, labels, reduction="sum")

    def _leaves(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """h, and all that a parent reads."""
        if not self.lstm:
            h = torch.tanh(x + self.p["b"])
            return h, h
        i, o, u = functional.linear(x, self.p["W"], self.p["a"]).chunk(3, 1)
        c = i.sigmoid() * u.tanh()
        h = o.sigmoid() * c.tanh()
        return h, torch.cat([h, c], 1)

    def _inner(self, below: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        n, p = self.n, self.p
        if not self.lstm:
            h = torch.tanh(functional.linear(below.view(-1, 2 * n), p["U"], p["b"]))
            return h, h
        h1, c1, h2, c2 = below.view(-1, 4 * n).chunk(4, 1)
        gates, u = functional.linear(torch.cat([h1, h2], 1), p["U"], p["b"]).split([4 * n, n], 1)
        i, f1, f2, o = gates.sigmoid().chunk(4, 1)
        c = i * u.tanh() + f1 * c1 + f2 * c2
        h = o * c.tanh()
        return h, torch.cat([h, c], 1)


def _plan(trees: Treebank, batch: range) -> Plan:
    nodes = np.array(batch)
    order = nodes[np.argsort(trees.height[nodes], kind="stable")]
    slot = np.argsort(order)
    leaves, *levels = np.split(order, np.cumsum(np.bincount(trees.height[nodes]))[:-1])
    pairs = (np.stack([trees.left[level], trees.right[level]], 1).ravel() for level in levels)
    children = [torch.tensor(slot[pair - batch.start]) for pair in pairs]
    return torch.tensor(trees.word[leaves]).long(), children, torch.tensor(trees.label[order]).long()


class _Gather(torch.autograd.Function):
    """Stores a level in one buffer and reads the next level's children. Plain autograd would copy it all."""

    @staticmethod
    def forward(ctx, level, states, gradients, end, children):
        states[end - len(level) : end] = level
        ctx.held = gradients, end, len(level), children
        return states.index_select(0, children)

    @staticmethod
    def backward(ctx, gradient):
        gradients, end, size, children = ctx.held
        return gradients.index_add_(0, children, gradient)[end - size : end], None, None, None, None
