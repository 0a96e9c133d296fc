"""Time recnet's EM against hmmlearn, dynamax and pyAgrum, on one thread, and check that it scales linearly.

All start from the same tables, and their likelihoods must agree before and after EM. They are then timed in
turn. The tables go to standard output.
"""

import os

# The maths libraries read these when they load, here and in the workers.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")
if (
    hasattr(os, "sched_setaffinity") and __name__ == "__main__"
):  # JAX has a thread for each core that it sees.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import argparse
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.util import find_spec

import numpy as np

from contenders import Contender
from hidden_workload import STRUCTURES, HiddenWorkload
from measure import Disagreement, check_agreement
from report import processor, spread, table
from worker import Worker

CHECKED_ITERATIONS = 2
TOLERANCES = (1e-9, 1e-6)
"""Of the log-likelihood, and of its rise under EM."""
CONTENDERS = {
    "recnet": Contender("recnet", "hidden_recnet", "recnet", (), ("chains", "trees", "dags")),
    "hmmlearn": Contender("hmmlearn", "hidden_hmmlearn", "hmmlearn", (), ("chains",)),
    "dynamax": Contender("dynamax", "hidden_dynamax", "dynamax", (), ("chains",)),
    "pyagrum": Contender("pyAgrum", "hidden_pyagrum", "pyagrum", (), ("trees", "dags")),
}


@dataclass(frozen=True)
class Row:
    shape: str
    states: int
    target: float | None
    """Times the fastest peer."""

    @property
    def name(self) -> str:
        return f"{self.shape}-{self.states}"


ROWS = [
    *(Row("chains", states, target) for states, target in [(4, 15), (16, 10), (64, 6)]),
    *(Row("trees", states, target) for states, target in [(4, 300), (16, 100)]),
    Row("dags", 4, None),
]
NAMES = [*(row.name for row in ROWS), "scaling"]


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    for pattern in options.rows:
        if not any(fnmatchcase(name, pattern) for name in NAMES):
            parser.error(f"no row is called {pattern}; the rows are {', '.join(NAMES)}")
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds must be 1 or more, and --scale above 0")
    chosen = [name for name in NAMES if any(fnmatchcase(name, pattern) for pattern in options.rows)]
    rows = [row for row in ROWS if row.name in chosen]
    names = [
        name
        for name, contender in CONTENDERS.items()
        if name in ("recnet", *options.peers) and any(row.shape in contender.models for row in rows)
    ]
    for name in names:
        if not find_spec(name):
            sys.exit(f"error: {name} is not installed; run `pip install -e '.[benchmarks]'`, or see --peers")

    results = []
    for row in rows:
        print(f"{row.name} ...", file=sys.stderr)
        workload = HiddenWorkload(row.shape, row.states, math.ceil(STRUCTURES[row.shape] * options.scale))
        try:
            times = measure(workload, names, rounds=options.rounds, seconds=options.seconds)
        except Disagreement as error:
            sys.exit(f"error: {row.name}: {error}")
        results.append(_cells(row, workload.nodes, times, names))
    if results:
        print(
            f"{table(results, labels=1)}\n\n"
            f"Speeds are in nodes a second of one iteration, in float64 on one thread of {processor()}.\n"
            f"Each figure is the median of {options.rounds} rounds, with their range in brackets; "
            "a ratio is taken within a round.\n"
        )
    if "scaling" in chosen:
        from hidden_scaling import scaling

        print(scaling(scale=options.scale, rounds=options.rounds))


def measure(
    workload: HiddenWorkload, names: Sequence[str], *, rounds: int, seconds: float
) -> dict[str, list[float]]:
    """The time of an iteration in each round, for each contender that can take the workload."""
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(Worker(CONTENDERS[name], workload, workload.structures)))
            for name in names
            if workload.shape in CONTENDERS[name].models
        }
        losses = {name: [worker.loss()] for name, worker in workers.items()}
        if "pyagrum" not in workers:  # It learns nothing.
            for name, worker in workers.items():
                worker.steps(CHECKED_ITERATIONS)
                losses[name].append(worker.loss())
        for name, found in losses.items():
            print(f"  log-likelihood in {name}:", *(f"{-loss:.6f}" for loss in found), file=sys.stderr)
        check_agreement(losses, TOLERANCES)

        passes = {
            name: max(1, math.ceil(seconds / min(worker.seconds(1, training=True) for _ in range(2))))
            for name, worker in workers.items()
        }
        times: dict[str, list[float]] = {name: [] for name in workers}
        for number in range(rounds):
            for name in reversed(workers) if number % 2 else workers:
                times[name].append(workers[name].seconds(passes[name], training=True))
    return times


def _cells(row: Row, nodes: int, times: Mapping[str, list[float]], names: Sequence[str]) -> dict[str, str]:
    seconds = {name: np.array(found) for name, found in times.items()}
    ratios = {name: found / seconds["recnet"] for name, found in seconds.items() if name != "recnet"}
    model = "hmm" if row.shape == "chains" else f"binary_hrm on {row.shape.replace('dags', 'DAGs')}"
    cells = {"Model, K": f"{model}, {row.states}"}
    for name in names:
        cells[CONTENDERS[name].title] = f"{np.median(nodes / seconds[name]):,.0f}" if name in seconds else ""
    for name in names[1:]:
        cells[f"Times {CONTENDERS[name].title}"] = spread(ratios[name], ".1f") if name in ratios else ""
    verdict = ""
    if row.target and all(name in seconds for name, each in CONTENDERS.items() if row.shape in each.models):
        verdict = (
            f"{row.target:g}: {'met' if min(map(np.median, ratios.values())) >= row.target else 'missed'}"
        )
    return cells | {"Target, times the fastest peer": verdict}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", default=["*"], metavar="ROW", help=f"{', '.join(NAMES)}; * fits anything")
    peers = [name for name in CONTENDERS if name != "recnet"]
    add("--peers", nargs="*", choices=peers, default=peers, help="whom to compare with (default: all)")
    add("--scale", type=float, default=1.0, help="a factor on the amount of data (default: 1)")
    add("--rounds", type=int, default=5, help="how often each contender is timed (default: 5)")
    add("--seconds", type=float, default=1.0, help="about how long one timing lasts at least (default: 1)")
    return parser


if __name__ == "__main__":
    main()
