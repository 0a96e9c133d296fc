"""A whole fit with no options, against hmmlearn's."""

import time
from functools import partial

import numpy as np

import recnet
from cases import Case, plain
from race import Bench, Disagreement, in_turn
from results import Figure, Result
from workload import model_file

TABLE = "Fits with no options"
CAPTIONS = {
    TABLE: (
        "Milliseconds to fit a Gaussian HMM of 4 states to 100,000 steps, on one thread, with another seed "
        "in each round. recnet runs all its starts to a checked maximum, and hmmlearn one for ten iterations."
    )
}
STEPS, STAY = 100_000, 0.9
GAPS = {"distinct": 4.0, "overlapping": 1.5}
"""Between neighbouring means, in deviations."""


def _series(steps: int, gap: float) -> np.ndarray:
    random = np.random.default_rng(0)
    jumps = random.integers(1, 4, steps) * (random.random(steps) > STAY)
    return gap * (np.cumsum(jumps) % 4) + random.normal(size=steps)


def _ours(series: np.ndarray, seed: int) -> tuple[float, float]:
    model = recnet.compile(model_file("gaussian"), seed=seed, threads=1)
    began = time.perf_counter()
    data = recnet.Structures.from_sequences([{"y": series}])
    model.fit(data, progress=False)
    return time.perf_counter() - began, float(model.log_likelihood(data).sum())


def _theirs(series: np.ndarray, seed: int, implementation: str) -> tuple[float, float]:
    from hmmlearn.hmm import GaussianHMM

    began = time.perf_counter()
    model = GaussianHMM(4, random_state=seed, implementation=implementation).fit(series[:, None])
    return time.perf_counter() - began, model.score(series[:, None])


def _measure(states: str, bench: Bench, name: str) -> Result:
    series, fits = _series(bench.scaled(STEPS), GAPS[states]), {"recnet": _ours}
    if "hmmlearn" in bench.peers:
        fits["hmmlearn"] = partial(_theirs, implementation="log")
        fits["hmmlearn, scaling"] = partial(_theirs, implementation="scaling")
    for fit in fits.values():
        fit(series[:500], 0)  # Imports and builds are not timed.
    found: dict[str, list[tuple[float, float]]] = {title: [] for title in fits}
    for seed in range(bench.rounds):
        for title in in_turn(list(fits), seed):
            found[title].append(fits[title](series, seed))
    seconds, likelihoods = ({title: np.array(rows)[:, at] for title, rows in found.items()} for at in (0, 1))
    figures = {title: plain(1e3 * times) for title, times in seconds.items()}
    if "hmmlearn" in fits:
        surplus = likelihoods["recnet"] - likelihoods["hmmlearn"]
        if surplus.min() < -1e-3:
            raise Disagreement(f"recnet's log-likelihood is {-surplus.min():.3g} below hmmlearn's")
        figures["Times its default"] = Figure(seconds["hmmlearn"] / seconds["recnet"], 1)
        figures["Times its scaling"] = Figure(seconds["hmmlearn, scaling"] / seconds["recnet"])
        figures["Log-likelihood above it"] = Figure(surplus)
    return Result(name, TABLE, {"States": states}, figures)


CASES = [Case(f"fit-hmm-{states}", partial(_measure, states), peers=("hmmlearn",)) for states in GAPS]
