"""Scores one model of response times at its published parameters, and fits one whose input drives it."""

import argparse
import sys
from pathlib import Path

import recnet

HERE = Path(__file__).parent
STARTS = [0, 168, 302, 439]
"""The file holds three sequences end to end, and does not mark the breaks."""


def run(path: Path) -> None:
    trials = recnet.Structures.from_arrays(STARTS, nodes=recnet.read(path).nodes)
    print(f"steady: {recnet.compile(HERE / 'steady.rn').log_likelihood(trials).sum():.9f}")
    driven = recnet.compile(HERE / "driven.rn")
    driven.fit(trials, progress=False)
    print(f"driven: {driven.log_likelihood(trials).sum():.6f}")
    for name in ("bias", "slope", "mean", "sd"):
        print(f"{name}:", *(f"{value:.3f}" for value in driven.params[name]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="speed.csv")
    try:
        run(parser.parse_args().table)
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
