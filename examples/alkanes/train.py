"""Learns the boiling points of alkanes, and prints the mean absolute error of 10-fold cross-validation."""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).with_name("alkanes.rn")
TARGETS = "dataset_boiling_point_names.txt"


def network(train, test) -> np.ndarray:
    model = recnet.compile(MODEL, threads=1)
    model.fit(train, batch_size=8)
    return model.predict(test)["boiling_point"]


def carbons(train, test) -> np.ndarray:
    """A parabola in the square root of the number of carbons."""
    curve = np.polyfit(np.sqrt(train.graph["carbons"]), train.graph["boiling_point"], 2)
    return np.polyval(curve, np.sqrt(test.graph["carbons"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--roots", choices=["all", "center"], default="all")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    options = parser.parse_args()
    warnings.filterwarnings(
        "ignore", ".* left out "
    )  # The folder also holds the targets, which are read apart.
    try:
        table = recnet.read_table(
            options.folder / TARGETS, columns=["number", "file", "boiling_point", "name"]
        )
        data = recnet.read(options.folder, roots=options.roots).with_table(table, key="file")
        sizes = np.diff(data.offsets)
        # With a copy per atom and a supersource, n carbons make n * n + 1 nodes.
        data = data.with_attributes(
            graph={"carbons": np.sqrt(sizes - 1) if options.roots == "all" else sizes}
        )
        folds = list(data.folds(options.folds, seed=options.seed))
        for method in (network, carbons):
            errors = np.concatenate(
                [abs(method(train, test) - test.graph["boiling_point"]) for train, test in folds]
            )
            spread = f"median {np.median(errors):.2f}, worst {errors.max():.1f}"
            print(f"{method.__name__} {errors.mean():.2f}  ({spread})")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
