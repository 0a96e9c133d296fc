"""DyNet, written node by node as it intends, with its automatic batching."""

from importlib import import_module

import dynet_config

from contenders import Base
from workload import RATE, Workload


class Runner(Base):
    def __init__(self, workload: Workload, batch: int) -> None:
        # DyNet reads its settings once, when it is imported. Batching only slows a single tree down.
        dynet_config.set(mem=2048, autobatch=batch > 1, random_seed=1)
        self.dy = dy = import_module("dynet")
        self.n, self.lstm = workload.n, workload.model == "tree_lstm"
        self.columns = [column.tolist() for column in workload.trees.columns()]
        self.batches = workload.trees.batches(batch)

        start = workload.weights()
        self.store = dy.ParameterCollection()
        self.table = self.store.add_lookup_parameters(start["E"].shape)
        self.table.init_from_array(start.pop("E"))
        self.p = {name: self.store.add_parameters(value.shape, init=value) for name, value in start.items()}
        self.trainer = dy.SimpleSGDTrainer(self.store, RATE)
        self.trainer.set_clip_threshold(0)

    def loss(self) -> float:
        return sum(self._loss(nodes).value() for nodes in self.batches)

    def steps(self, count: int | None) -> None:
        for nodes in self.batches[:count]:
            loss = self._loss(nodes)
            loss.forward()
            loss.backward()
            self.trainer.update()

    def _loss(self, nodes: range):
        dy, p, table = self.dy, self.p, self.table
        left, right, height, word, label = self.columns
        dy.renew_cg()
        h, c, losses = {}, {}, []
        for v in nodes:
            if height[v]:
                z = dy.affine_transform([p["b"], p["U"], dy.concatenate([h[left[v]], h[right[v]]])])
            if not self.lstm:
                h[v] = dy.tanh(z if height[v] else table[word[v]] + p["b"])
            else:
                if height[v]:
                    i, f1, f2, o, u = self._split(z, 5)
                    gated = (i, dy.tanh(u)), (f1, c[left[v]]), (f2, c[right[v]])
                    c[v] = dy.esum([dy.cmult(dy.logistic(gate), x) for gate, x in gated])
                else:
                    i, o, u = self._split(dy.affine_transform([p["a"], p["W"], table[word[v]]]), 3)
                    c[v] = dy.cmult(dy.logistic(i), dy.tanh(u))
                h[v] = dy.cmult(dy.logistic(o), dy.tanh(c[v]))
            losses.append(dy.pickneglogsoftmax(dy.affine_transform([p["d"], p["C"], h[v]]), label[v]))
        return dy.esum(losses)

    def _split(self, z, count: int) -> list:
        return [self.dy.pick_range(z, k * self.n, (k + 1) * self.n) for k in range(count)]
