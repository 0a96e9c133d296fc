"""Measures what one iteration of EM sends on a Dask cluster of two processes, for docs/clusters.md.

It counts all bytes on the loopback interface, so run it on a quiet machine. Two fits of different lengths are
subtracted, which leaves out reading the data and fixing the alphabets.
"""

import statistics
import tempfile
import time
from pathlib import Path

import distributed
import numpy as np
import psutil

import recnet

MODEL = Path(recnet.__file__).parent / "library" / "hmm.rn"
STATES, LENGTH, SHORT, LONG, REPEATS = 8, 50, 2, 12, 3
CASES = [(20, 2, 10_000), (20, 2, 1_000_000), (5_000, 2, 100_000), (5_000, 8, 100_000)]
"""Symbols, parts, and nodes in all."""


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return int((counters.get("lo") or counters["lo0"]).bytes_sent)


def write_parts(folder: Path, symbols: int, parts: int, nodes: int) -> list[Path]:
    random, size = np.random.default_rng(0), nodes // parts
    paths = [folder / f"{part}.jsonl" for part in range(parts)]
    for path in paths:
        values = {"symbol": random.integers(symbols, size=size)}
        recnet.write(recnet.Structures.from_arrays(np.arange(0, size + 1, LENGTH), nodes=values), path)
    return paths


def one_fit(
    client: distributed.Client, parts: list[distributed.Future], epochs: int
) -> tuple[int, float, int]:
    """Its bytes and seconds, and the bytes of the parameters."""
    model = recnet.compile(MODEL, constants={"K": STATES})
    sent, began = loopback_bytes(), time.perf_counter()
    history = model.fit(parts, client=client, epochs=epochs, tolerance=0)
    assert len(history.objective) == epochs
    size = sum(array.nbytes for array in model.params.values())
    return loopback_bytes() - sent, time.perf_counter() - began, size


def measure(client: distributed.Client, symbols: int, count: int, nodes: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        parts = client.map(recnet.read, write_parts(Path(folder), symbols, count, nodes), pure=False)
        size = one_fit(client, parts, 1)[2]
        workers = len({min(holders) for holders in client.who_has(parts).values()})
        runs = [
            np.subtract(one_fit(client, parts, LONG), one_fit(client, parts, SHORT)) for _ in range(REPEATS)
        ]
    sent, seconds = (statistics.median(run[at] for run in runs) / (LONG - SHORT) for at in (0, 1))
    cells = [
        f"{size / 1e3:,.0f} kB",
        f"{nodes:,}",
        count,
        workers,
        f"{sent / 1e3:,.0f} kB",
        f"{seconds * 1e3:.0f} ms",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    local = {
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **local
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        print("| Parameters | Nodes | Parts | Workers | Traffic | Time |\n|---|---|---|---|---|---|")
        for case in CASES:
            print(measure(client, *case), flush=True)


if __name__ == "__main__":
    main()
