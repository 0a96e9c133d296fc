"""Whether time and memory grow in step with one structure: a long chain, and a star in both directions."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import recnet
from contenders.in_recnet import MODELS
from report import spread, table

_STAR = """model Star over trees
state  X : categorical(4)
output Y : categorical(32)
param start : simplex[X]
param move  : simplex[X, X]
param emit  : simplex[X, Y]
Y ~ Categorical(emit[X])
X ~ """
_CASES = {
    "chain": ((MODELS / "hmm.rn").read_text(), 1_000_000),
    "star, bottom-up": (
        _STAR + "if leaf then Categorical(start) else Switch(k in children: 1, move[q[k]^-1 X])",
        100_000,
    ),
    "star, top-down": (_STAR + "if supersource then Categorical(start) else Categorical(move[q X])", 100_000),
}
_ITERATIONS = 3


def scaling(*, scale: float, rounds: int) -> str:
    rows = []
    for name, (text, most) in _CASES.items():
        print(f"{name} ...", file=sys.stderr)
        recnet.compile_source(text)  # Here, so that building adds nothing to a measured peak.
        sizes = [max(round(most * scale / 10), 2) * factor for factor in (1, 10)]
        # A process remembers only its highest peak, so each measurement has a new one.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            runs = [[pool.submit(_measure, name, size).result() for size in sizes] for _ in range(rounds)]
        seconds, peaks = np.moveaxis(runs, 2, 0)
        rows.append(
            {
                "Structure": name,
                "Nodes": " and ".join(f"{size:,}" for size in sizes),
                "Time, ms": " and ".join(f"{value * 1e3:,.1f}" for value in np.median(seconds, axis=0)),
                "Time grows by": spread(seconds[:, 1] / seconds[:, 0], ".1f"),
                "Peak memory, MB": " and ".join(f"{value / 1e6:,.1f}" for value in np.median(peaks, axis=0)),
                "Memory grows by": spread(peaks[:, 1] / peaks[:, 0], ".1f") if peaks.min() > 1e5 else "",
            }
        )
    return (
        f"{table(rows, labels=1)}\n\n"
        f"The time is that of a fit of {_ITERATIONS} iterations at K = 4. "
        "The memory is the rise of the process's peak while the data is made and fitted.\n"
        "Linear growth is a factor of 10."
    )


def _measure(name: str, size: int) -> tuple[float, float]:
    def fit(data: recnet.Structures) -> float:
        model = recnet.compile_source(_CASES[name][0], threads=1)
        began = time.perf_counter()
        history = model.fit(data, method="em", epochs=_ITERATIONS, tolerance=0, progress=False)
        if len(history.objective) != _ITERATIONS or not np.isfinite(history.objective).all():
            raise RuntimeError(f"the fit of a {name} failed: {history}")
        return time.perf_counter() - began

    fit(_structure(name, 100))
    before = _peak()
    data = _structure(name, size)
    seconds = fit(data)
    return seconds, _peak() - before


def _structure(name: str, size: int) -> recnet.Structures:
    nodes = {"Y": np.random.default_rng(0).integers(32, size=size)}
    if name == "chain":
        return recnet.Structures.from_arrays([0, size], nodes=nodes)
    child_offsets = np.append(np.zeros(size, np.int64), size - 1)
    return recnet.Structures.from_arrays([0, size], child_offsets, np.arange(size - 1), nodes=nodes)


def _peak() -> int:
    """In bytes. On Linux, `ru_maxrss` would start from the parent's peak."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
