"""Results as Markdown."""

import math
import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from results import Figure, Result


def report(results: Sequence[Result], captions: Mapping[str, str]) -> str:
    parts = []
    for title in dict.fromkeys(result.table for result in results):
        rows = [result for result in results if result.table == title]
        caption = captions.get(title, "")
        if roof := [rate for row in rows for rate in row.roof]:
            caption += f" The roof is {_cell(Figure(roof))} GFLOP/s."
        parts += [f"## {title}", caption, _table(rows)]
    judged = [figure for result in results for figure in result.figures.values() if figure.target]
    machines = "; ".join(dict.fromkeys(result.machine for result in results))
    parts.append(
        f"{sum(figure.met for figure in judged)} of {len(judged)} targets are met. Each figure is the median "
        "of its rounds, with their range in brackets, and a ratio is taken within a round.\n"
        f"Measured on {machines}."
    )
    return "\n\n".join(parts)


def line(result: Result) -> str:
    """A row on its own, for whoever watches the run."""
    cells = (
        f"{heading} {_cell(figure)}" + (f" [{_verdict(figure)}]" if figure.target else "")
        for heading, figure in result.figures.items()
    )
    return f"{result.name}: {'; '.join(cells)}"


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded)))) if rounded else 0}f}"


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    name = re.search(r"^model name\s*: (.+)", text, re.MULTILINE)
    vectors = " with AVX-512" if " avx512f" in text else " with AVX2" if " avx2" in text else ""
    software = f"Python {platform.python_version()} and NumPy {version('numpy')}"
    return f"{name[1] if name else platform.machine()}{vectors}, under {software}"


def _table(rows: Sequence[Result]) -> str:
    labels, headings = list(rows[0].labels), _headings(rows)
    lines = [list(labels), ["---"] * len(labels), *(list(row.labels.values()) for row in rows)]
    for heading in headings:
        figures = [row.figures.get(heading) for row in rows]
        columns = [[heading, "--:", *(_cell(figure) if figure else "" for figure in figures)]]
        verdicts = [_verdict(figure) if figure and figure.target else "" for figure in figures]
        if any(verdicts):
            columns.append(["Target", "---", *verdicts])
        for cells, more in zip(lines, zip(*columns, strict=True), strict=True):
            cells += more
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _headings(rows: Sequence[Result]) -> list[str]:
    """Those of all rows. One that earlier rows lack goes just before the one that follows it."""
    headings: list[str] = []
    for row in rows:
        place = len(headings)
        for heading in reversed(row.figures):
            if heading not in headings:
                headings.insert(place, heading)
            place = headings.index(heading)
    return headings


def _cell(figure: Figure) -> str:
    if not figure.ranged or len(figure.values) == 1:
        return number(figure.median)
    return f"{number(figure.median)} ({number(min(figure.values))} to {number(max(figure.values))})"


def _verdict(figure: Figure) -> str:
    return f"{'at most ' if figure.at_most else ''}{figure.target:g}: {'met' if figure.met else 'missed'}"
