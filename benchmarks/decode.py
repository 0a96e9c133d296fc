"""`decode` against hmmlearn's Viterbi on one long sequence, and its memory.

`python benchmarks/decode.py [ROUNDS]` prints Markdown tables. The two take turns on one thread, after a check
that their paths are equally probable.
"""

import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import recnet

SYMBOLS = 32
STEPS = {4: 1_000_000, 32: 200_000, 256: 5_000}
LONG = 32, 10_000_000
MODEL = f"""model HMM over sequences
const K = 4
state  X : categorical(K)
output Y : categorical({SYMBOLS})
param move : simplex[X?, X]
param emit : simplex[X, Y]
X ~ Categorical(move[q^-1 X])
Y ~ Categorical(emit[X])
"""


def problem(states: int, steps: int) -> tuple[recnet.Model, recnet.Structures, np.ndarray]:
    rng = np.random.default_rng(states)
    symbols = rng.integers(SYMBOLS, size=steps)
    data = recnet.Structures.from_sequences([{"Y": symbols}])
    model = recnet.compile_source(MODEL, constants={"K": states}, threads=1)
    model.prepare(data)
    model.params["move"] = rng.dirichlet(np.ones(states), states + 1)
    model.params["emit"] = rng.dirichlet(np.ones(SYMBOLS), states)
    return model, data, symbols


def speed(states: int, rounds: int) -> str:
    from hmmlearn.hmm import CategoricalHMM

    model, data, symbols = problem(states, STEPS[states])
    move, emit = np.array(model.params["move"]), np.array(model.params["emit"])
    peer = CategoricalHMM(states, n_features=SYMBOLS)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = move[-1], move[:-1], emit
    calls = (lambda: model.decode(data)["X"], lambda: peer.decode(symbols[:, None])[1])

    paths = [call() for call in calls]
    ours, theirs = (np.log(move[np.r_[-1, p[:-1]], p] * emit[p, symbols]).sum() for p in paths)
    if not np.isclose(ours, theirs, rtol=1e-12, atol=0):
        raise SystemExit(f"the paths differ in log probability: {ours} and {theirs}")

    seconds = np.array([[_timed(call) for call in calls] for _ in range(rounds)])
    ratios = seconds[:, 1] / seconds[:, 0]
    rates = " | ".join(f"{float(f'{len(symbols) / each:.3g}'):,.0f}" for each in np.median(seconds, axis=0))
    ratio = f"{statistics.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
    return f"| {states} | {len(symbols):,} | {rates} | {ratio} |"


def _timed(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def memory() -> str:
    model, data, _ = problem(*LONG)
    seconds = _timed(lambda: model.decode(data))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"| {LONG[0]} | {LONG[1]:,} | {seconds:.1f} | {peak / 1e9:.2f} |"


def main(rounds: int = 9) -> None:
    # First, since a child's peak starts from what its parent holds.
    problem(LONG[0], 10)[0].decode(problem(LONG[0], 10)[1])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        long = pool.submit(memory).result()
    print("| K | Steps | recnet | hmmlearn | Times as fast |\n|--:|--:|--:|--:|--:|")
    for states in STEPS:
        print(speed(states, rounds), flush=True)
    print("\n| K | Steps | Seconds | Peak memory of the process, with the data, GB |\n|--:|--:|--:|--:|")
    print(long)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
