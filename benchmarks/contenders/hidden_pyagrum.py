"""pyAgrum's marginals, which are less than an iteration of EM: it neither pools counts nor changes a table.

The networks and their engines are built ahead, untimed. Outputs enter as soft evidence, which halves a
network.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyagrum as gum

from contenders import InParts
from hidden_workload import INPUTS, HiddenWorkload, Skeleton

gum.setNumberOfThreads(1)


@dataclass(frozen=True)
class _Case:
    network: gum.BayesNet  # An engine does not keep its network alive.
    engine: Any
    states: list[str]
    evidence: dict[str, Any]
    inputs_given: int

    def infer(self) -> None:
        self.engine.setEvidence(self.evidence)
        self.engine.makeInference()
        for name in self.states:
            self.engine.posterior(name)


class Runner(InParts):
    def __init__(self, workload: HiddenWorkload, *, engine: str, per_skeleton: bool) -> None:
        self.cases = _cases(workload, getattr(gum, engine), per_skeleton)
        self.sizes = [len(case.states) for case in self.cases]

    def check(self) -> list[float]:
        total = 0.0
        for case in self.cases:
            case.infer()
            total -= math.log(case.engine.evidenceProbability()) + case.inputs_given * math.log(INPUTS)
        return [total]

    def run_part(self, index: int) -> None:
        self.cases[index].infer()

    def warm(self) -> None:
        for case in self.cases:  # An engine finds its junction tree at its first use.
            case.infer()


def _cases(workload: HiddenWorkload, kind: type, shared: bool) -> list[_Case]:
    tables, built, cases = workload.tables(), {}, []
    for skeleton, (inputs, outputs) in zip(workload.skeletons, workload.labels(), strict=True):
        if not shared or skeleton not in built:
            network = _network(skeleton, tables["move"], None if shared else inputs)
            built[skeleton] = network, kind(network)
        evidence = {f"X{node}": tables["emit"][:, value].tolist() for node, value in enumerate(outputs)}
        given = {f"U{node}": value for node, value in enumerate(inputs) if shared}
        cases.append(_Case(*built[skeleton], list(evidence), evidence | given, len(given)))
    return cases


def _network(skeleton: Skeleton, move: np.ndarray, inputs: list[int] | None) -> gum.BayesNet:
    """With `inputs`, each node has its own slice of `move`. Without, each input is a uniform variable."""
    network, size = gum.BayesNet(), move.shape[-1]
    for node, children in enumerate(skeleton):
        network.add(f"X{node}", size)
        table = move[:, :size, :size] if children else move[:, size, size]
        parents = [f"X{child}" for child in children]
        if inputs is None:
            network.add(f"U{node}", INPUTS)
            network.cpt(f"U{node}").fillWith(1 / INPUTS)
            parents.insert(0, f"U{node}")
        for parent in reversed(parents):  # The variable added first runs fastest.
            network.addArc(parent, f"X{node}")
        network.cpt(f"X{node}").fillWith((table if inputs is None else table[inputs[node]]).ravel().tolist())
    return network
