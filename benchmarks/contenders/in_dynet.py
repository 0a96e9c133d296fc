"""DyNet: the states node by node, as it intends, with its automatic batching; the classes in one product."""

import sys
from importlib import import_module

import dynet_config
import numpy as np

from contenders import InBatches
from workload import RATE, Workload


class Runner(InBatches):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        super().__init__(workload, batch=batch, training=training)
        if "dynet" not in sys.modules:  # It reads its settings once. Batching only slows a single tree down.
            dynet_config.set(mem=2048, autobatch=batch > 1, random_seed=1)
        self.dy = dy = import_module("dynet")
        self.n, self.lstm = workload.n, workload.model == "tree_lstm"
        self.left, self.right = workload.pairs().T.tolist()
        self.words, self.labels = workload.codes("word").tolist(), workload.data.nodes["label"].tolist()

        start = workload.weights()
        if not self.lstm:
            start["U"] = np.hstack([start.pop("A1"), start.pop("A2")])
        self.store = dy.ParameterCollection()
        self.table = self.store.add_lookup_parameters(start["E"].shape, init=0)
        for word in set(self.words) - {-1}:  # It copies a row at a time, slowly, and reads no others.
            self.table.init_row(word, start["E"][word])
        del start["E"]
        self.p = {name: self.store.add_parameters(value.shape, init=value) for name, value in start.items()}
        self.trainer = dy.SimpleSGDTrainer(self.store, RATE)
        self.trainer.set_clip_threshold(0)

    def loss(self, index: int) -> float:
        return self._loss(self.batches[index]).value()

    def step(self, index: int) -> None:
        loss = self._loss(self.batches[index])
        loss.forward()
        loss.backward()
        self.trainer.update()

    def _loss(self, nodes: range):
        dy = self.dy
        logits = dy.reshape(self._logits(nodes), (5,), batch_size=len(nodes))
        return dy.sum_batches(dy.pickneglogsoftmax_batch(logits, self.labels[nodes.start : nodes.stop]))

    def _logits(self, nodes: range):
        """A column for each node."""
        dy, p, table = self.dy, self.p, self.table
        left, right, words = self.left, self.right, self.words
        dy.renew_cg()
        h, c, b, weights = {}, {}, p["b"], p["U"]
        for v in nodes:
            inner = left[v] >= 0
            if inner:
                z = dy.affine_transform([b, weights, dy.concatenate([h[left[v]], h[right[v]]])])
            if not self.lstm:
                h[v] = dy.tanh(z if inner else table[words[v]] + b)
                continue
            if inner:
                i, f1, f2, o, u = self._split(z, 5)
                gated = (i, dy.tanh(u)), (f1, c[left[v]]), (f2, c[right[v]])
                c[v] = dy.esum([dy.cmult(dy.logistic(gate), x) for gate, x in gated])
            else:
                i, o, u = self._split(dy.affine_transform([p["a"], p["W"], table[words[v]]]), 3)
                c[v] = dy.cmult(dy.logistic(i), dy.tanh(u))
            h[v] = dy.cmult(dy.logistic(o), dy.tanh(c[v]))
        return dy.colwise_add(p["C"] * dy.concatenate_cols(list(h.values())), p["d"])

    def _split(self, z, count: int) -> list:
        return [self.dy.pick_range(z, k * self.n, (k + 1) * self.n) for k in range(count)]


class Predictor(Runner):
    """The most probable class at every node, for one tree at a time."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload, batch=1, training=False)

    def check(self) -> list[float]:
        labels = np.concatenate([self.run_part(index) for index in range(len(self.batches))])
        return [float(np.count_nonzero(labels == self.labels))]

    def run_part(self, index: int) -> np.ndarray:
        return self._logits(self.batches[index]).npvalue().reshape(5, -1).argmax(0)
