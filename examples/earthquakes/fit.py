"""Fits Poisson hidden Markov models to yearly counts of earthquakes, from the textbook's starting points."""

import argparse
import sys
from pathlib import Path

import numpy as np

import recnet


def run(path: Path) -> None:
    counts = [int(word) for word in path.read_text(encoding="utf-8-sig").split()]
    years = recnet.Structures.from_sequences([counts], "quakes")
    for rates in ([10, 30], [10, 20, 30]):
        states = len(rates)
        model = recnet.compile(Path(__file__).with_name("poisson.rn"), constants={"K": states})
        stay = 0.1 + (1 - 0.1 * states) * np.eye(states)
        model.params["move"] = np.vstack([stay, np.full(states, 1 / states)])
        model.params["rate"] = rates
        course = [model.objective(years), *model.fit(years, progress=False).objective]
        print(f"{states} states, first iterations:", *(f"{value:.5f}" for value in course[:3]))
        print(f"{states} states, at convergence: {course[-1]:.5f}")
        print(f"{states} states, rates:", *(f"{rate:.3f}" for rate in model.params["rate"]))
        print(f"{states} states, likeliest path:", "".join(map(str, model.decode(years)["X"])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path, help="whole numbers, separated by white space")
    try:
        run(parser.parse_args().counts)
    except (recnet.RecnetError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
