"""What was measured, and its JSON file."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from recnet._support.files import atomic_write


@dataclass
class Figure:
    """One quantity, with a value for each round."""

    values: list[float]
    target: float | None = None
    at_most: bool = False
    ranged: bool = True
    """Whether its range is shown. That of a bare speed says more about the machine than about the program."""

    def __post_init__(self) -> None:
        self.values = [float(value) for value in self.values]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def met(self) -> bool:
        return self.median <= self.target if self.at_most else self.median >= self.target


@dataclass
class Result:
    """One line of a table. Labels and figures are under their columns' headings."""

    name: str
    table: str
    labels: dict[str, str]
    figures: dict[str, Figure]
    notes: dict[str, str] = field(default_factory=dict)
    roof: list[float] = field(default_factory=list)
    """In GFLOP/s."""
    machine: str = ""


def write_results(results: Iterable[Result], path: Path) -> None:
    with atomic_write(str(path)) as stream:
        stream.write(json.dumps([asdict(result) for result in results], indent=1).encode())


def read_results(path: Path) -> list[Result]:
    try:
        results = [
            Result(**row | {"figures": {name: Figure(**figure) for name, figure in row["figures"].items()}})
            for row in json.loads(path.read_bytes())
        ]
        if not all(figure.values for result in results for figure in result.figures.values()):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ValueError(f"{path}: not a file that --json wrote") from None
    return results
