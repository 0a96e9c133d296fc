"""sentiment.rn and tree_lstm.rn in PyTorch, batched by hand level by level."""

import torch
from torch import Tensor

from contenders.torch_levels import Affine, Levels, Network, Rows, States, Whole, cross_entropy
from workload import Workload


class _OnTreebank(Network):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        self.embed, self.classify = Rows(self.p["E"]), Affine(self.p["C"], self.p["d"])
        pairs, words, labels = workload.pairs(), workload.codes("word"), workload.data.nodes["label"]
        self.plans = []
        for nodes in self.batches:
            levels = Levels(workload.data.heights, nodes)
            leaves, *inner = levels.nodes
            waves = [(levels.starts[k], levels.rows(pairs[level])) for k, level in enumerate(inner)]
            self.plans.append((torch.tensor(words[leaves]), waves, torch.tensor(labels[levels.order])))


class Sentiment(_OnTreebank):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        p = self.p
        self.bias, self.compose = Whole(p["b"]), Affine(torch.hstack([p["A1"], p["A2"]]), p["b"])
        self.layers = [self.embed, self.bias, self.compose, self.classify]

    def forward(self, words: Tensor, waves: list[tuple[int, Tensor]], labels: Tensor) -> Tensor:
        states, hs = States(len(labels), self.n), [(self.embed(words) + self.bias()).tanh_()]
        for start, children in waves:
            hs.append(self.compose(states.swap(hs[-1], start, children).view(-1, 2 * self.n)).tanh())
        return cross_entropy(self.classify(torch.cat(hs)), labels)


class TreeLSTM(_OnTreebank):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        self.project, self.compose = Affine(self.p["W"], self.p["a"]), Affine(self.p["U"], self.p["b"])
        self.layers = [self.embed, self.project, self.compose, self.classify]

    def forward(self, words: Tensor, waves: list[tuple[int, Tensor]], labels: Tensor) -> Tensor:
        n = self.n
        i, o, u = self.project(self.embed(words)).chunk(3, 1)
        c = i.sigmoid() * u.contiguous().tanh()
        states, hs = States(len(labels), 2 * n), [o.sigmoid() * c.tanh()]
        for start, children in waves:
            h1, c1, h2, c2 = (
                states.swap(torch.cat([hs[-1], c], 1), start, children).view(-1, 4 * n).chunk(4, 1)
            )
            gates, u = self.compose(torch.cat([h1, h2], 1)).split([4 * n, n], 1)
            i, f1, f2, o = gates.sigmoid().chunk(4, 1)
            c = (i * u.contiguous().tanh()).addcmul_(f1, c1).addcmul_(f2, c2)
            hs.append(o * c.tanh())
        return cross_entropy(self.classify(torch.cat(hs)), labels)
