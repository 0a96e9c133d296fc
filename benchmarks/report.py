"""Results as Markdown."""

import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from contenders import CONTENDERS
from measure import Result

_LIBRARIES = ("dynet", "torch")


def report(results: Sequence[Result], names: Sequence[str]) -> str:
    rows = [_cells(result, names) for result in results]
    roof = np.concatenate([result.roof for result in results]) / 1e9
    return (
        f"{table(rows, labels=2)}\n\n"
        f"Speeds are in trees a second, in float32 on one thread of {processor()}.\n"
        f"Each figure is the median of {len(results[0].roof)} rounds, with their range in brackets; "
        "a ratio is taken within a round.\n"
        f"The roof is NumPy's rate on large matrix products: {spread(roof, '.0f')} GFLOP/s. "
        "The share of it counts a repeated subtree each time."
    )


def table(rows: Sequence[Mapping[str, str]], *, labels: int) -> str:
    """Rows that map headings to cells. The first `labels` columns hold words, and the rest numbers."""
    rule = ["---"] * labels + ["--:"] * (len(rows[0]) - labels)
    return "\n".join(f"| {' | '.join(line)} |" for line in [rows[0], rule, *(row.values() for row in rows)])


def _cells(result: Result, names: Sequence[str]) -> dict[str, str]:
    row = result.row
    seconds = {name: np.array(times) for name, times in result.seconds.items()}
    cells = {
        "Model, n": f"{row.model}, {row.n}",
        "Work": f"train, batch {min(row.batch, result.trees)}" if row.batch else "inference",
    }
    for name in names:
        speed = f"{np.median(result.trees / seconds[name]):,.0f}" if name in seconds else ""
        cells[CONTENDERS[name].title] = speed
    ours = seconds["recnet"]
    for name in names[1:]:
        ratio = spread(seconds[name] / ours, ".2f") if name in seconds else ""
        cells[f"Times {CONTENDERS[name].title}"] = ratio
    if all(name in seconds for name in _LIBRARIES):
        ratio = min(np.median(seconds[name] / ours) for name in _LIBRARIES)
        cells["Target, times the faster library"] = (
            f"{row.target:g}: {'met' if ratio >= row.target else 'missed'}"
        )
    cells["Share of the roof, %"] = spread(100 * result.operations / ours / result.roof, ".0f")
    return cells


def spread(values: np.ndarray, style: str) -> str:
    return f"{np.median(values):{style}} ({values.min():{style}} to {values.max():{style}})"


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    name = re.search(r"^model name\s*: (.+)", text, re.MULTILINE)
    vectors = " with AVX-512" if " avx512f" in text else " with AVX2" if " avx2" in text else ""
    return (name[1] if name else platform.machine()) + vectors
