"""The rows of the benchmark with their targets. Each module has `CASES`, and the `CAPTIONS` of its tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from race import Bench, Outcome
from results import Figure, Result

PEERS = {
    "dynet": "DyNet",
    "torch": "PyTorch",
    "torch_geometric": "PyG",
    "c": "C by hand",
    "hmmlearn": "hmmlearn",
    "dynamax": "dynamax",
    "pyagrum": "pyAgrum",
    "nltk": "NLTK",
}
"""By the name of the package, which only the C lacks."""


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[[Bench, str], Result]
    """It is given the case's name."""
    corpus: str | None = None
    peers: tuple[str, ...] = ()


def plain(values: np.ndarray) -> Figure:
    return Figure(values, ranged=False)


def speeds(outcome: Outcome, amount: int) -> dict[str, Figure]:
    return {PEERS.get(name, name): plain(amount / times) for name, times in outcome.seconds.items()}


def against_fastest(
    outcome: Outcome, peers: Sequence[str], heading: str, target: float
) -> Mapping[str, Figure]:
    """The target holds against the fastest of all `peers`, so it is judged only if all of them ran."""
    seconds = outcome.seconds
    ratios = [seconds[name] / seconds["recnet"] for name in peers if name in seconds]
    if not ratios:
        return {}
    return {heading: Figure(min(ratios, key=np.median), target if len(ratios) == len(peers) else None)}


def share_of_roof(outcome: Outcome, operations: int, target: float | None = None) -> Mapping[str, Figure]:
    return {
        "Share of the roof, %": Figure(100 * operations / outcome.seconds["recnet"] / outcome.roof, target)
    }


def work(batch: int | None) -> str:
    return f"train, batch {batch}" if batch else "inference"
