"""lstm.rn as torch.nn.LSTM. Padded batches get oneDNN's fused kernel; packed ones waste no step."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_sequence

from contenders.torch_levels import Affine, Network, Rows, cross_entropy
from workload import RATE, Workload


class LSTM(Network):
    def __init__(self, workload: Workload, *, batch: int, training: bool, packed: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        p, self.packed = self.p, packed
        self.lstm = torch.nn.LSTM(self.n, self.n)
        start = {"weight_ih_l0": p["W"], "weight_hh_l0": p["U"], "bias_ih_l0": p["b"]}
        self.lstm.load_state_dict(start | {"bias_hh_l0": torch.zeros(4 * self.n)})
        self.lstm.bias_hh_l0.requires_grad_(False)  # The model has one bias.
        self.weights = [getattr(self.lstm, name) for name in start]
        self.layers = [Rows(p["E"]), Affine(p["C"], p["d"])]

        forms, tags = (torch.tensor(workload.codes(name)) for name in ("form", "upos"))
        lengths, self.plans = np.diff(workload.data.offsets).tolist(), []
        for number, nodes in enumerate(self.batches):
            sequences = torch.tensor(nodes).split(lengths[number * batch : (number + 1) * batch])
            if packed:
                order, widths, *_ = pack_sequence(sequences, enforce_sorted=False)
                self.plans.append((forms[order], widths, None, tags[order]))
            else:
                order = pad_sequence(sequences, padding_value=-1).ravel()
                real = None if order.min() >= 0 else (order >= 0).nonzero().ravel()
                self.plans.append((forms[order], len(sequences), real, tags[order[order >= 0]]))

    def forward(self, forms: Tensor, widths: Tensor | int, real: Tensor | None, tags: Tensor) -> Tensor:
        embed, classify = self.layers
        if self.packed:
            h = self.lstm(PackedSequence(embed(forms), widths))[0].data
        else:
            h = self.lstm(embed(forms).view(-1, widths, self.n))[0].view(-1, self.n)
        return cross_entropy(classify(h if real is None else h.index_select(0, real)), tags)

    def step(self, index: int) -> None:
        loss = self.forward(*self.plans[index])
        outputs = [y for layer in self.layers for y in layer.outputs]
        gradients = iter(torch.autograd.grad(loss, outputs + self.weights))
        with torch.no_grad():
            for layer in self.layers:
                layer.step(gradients)
            for weight, gradient in zip(self.weights, gradients, strict=True):
                weight.add_(gradient, alpha=-RATE)
