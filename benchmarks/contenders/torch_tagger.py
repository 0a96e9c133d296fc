"""tagger.rn in PyTorch, batched by hand level by level: up by rising height, then down by falling height."""

import numpy as np
import torch
from torch import Tensor

from contenders.torch_levels import Affine, Levels, Network, Rows, States, cross_entropy
from workload import Workload

DROPOUT = 0.3


class Tagger(Network):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        self.layers = [Rows(self.p["E"]), Rows(self.p["R"]), *(Affine(self.p[name]) for name in "APVC")]
        self.dropping = training
        data, columns = workload.data, [workload.codes(name) for name in ("form", "deprel", "upos")]
        degrees, parents = data.outdegrees, np.full(len(data.heights), -1)
        parents[data.children] = np.repeat(np.arange(len(parents)), degrees)
        self.plans = []
        for nodes in self.batches:
            levels, rising, falling = Levels(data.heights, nodes), [], []
            for height, level in enumerate(levels.nodes[1:], start=1):
                children = [data.children[data.child_offsets[v] : data.child_offsets[v + 1]] for v in level]
                owners = torch.tensor(np.repeat(np.arange(len(level)), degrees[level]))
                shares = torch.tensor(1 / degrees[level, None], dtype=torch.float32)
                rising.append(
                    (levels.starts[height - 1], levels.rows(np.concatenate(children)), owners, shares)
                )
                falling.insert(0, (levels.starts[height], levels.rows(parents[levels.nodes[height - 1]])))
            codes = (torch.tensor(column[levels.order]) for column in columns)
            self.plans.append((*codes, levels.widths, rising, falling))

    def check(self) -> list[float]:
        self.dropping = False  # No two programs draw the same masks.
        losses = super().check()
        self.dropping = self.training
        return losses

    def forward(self, forms, relations, tags, widths, rising, falling) -> Tensor:
        embed, relate, from_children, from_parent, from_up, classify = self.layers
        x = embed(forms)
        if self.dropping:  # Faster than `dropout`, whose Bernoulli draws are slow.
            x = x * torch.rand_like(x).ge_(DROPOUT).div_(1 - DROPOUT)
        leaves, *inner = (x + relate(relations)).split(widths)
        states, ups = States(len(tags), self.n), [leaves.tanh()]
        for own, (start, children, owners, shares) in zip(inner, rising, strict=True):
            total = torch.zeros(own.shape).index_add_(0, owners, states.swap(ups[-1], start, children))
            ups.append((own + from_children(total * shares)).tanh_())
        up = torch.cat(ups)

        top, *lower = reversed(from_up(up).split(widths))
        states, downs = States(len(tags), self.n), [top.tanh()]
        for own, (start, parents) in zip(lower, falling, strict=True):
            downs.append((own + from_parent(states.swap(downs[-1], start, parents))).tanh_())
        return cross_entropy(classify(torch.cat([up, torch.cat(downs[::-1])], 1)), tags)
