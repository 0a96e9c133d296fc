"""Learns which compounds of MUTAG are mutagenic, and prints the accuracy of 10-fold cross-validation."""

import argparse
import sys
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).with_name("mutagenicity.rn")


def network(train, test) -> np.ndarray:
    model = recnet.compile(MODEL, threads=1)
    model.fit(train, epochs=50)
    return model.predict(test)["label"]


def counts(train, test) -> np.ndarray:
    """Logistic regression on the atom counts, by Newton's method, with a unit normal prior on the weights."""
    x, unseen = (np.column_stack([np.ones(len(part)), part.graph["counts"]]) for part in (train, test))
    classes, y = np.unique(train.graph["label"], return_inverse=True)
    weights, prior = np.zeros(x.shape[1]), np.diag([0.0] + [1.0] * (x.shape[1] - 1))
    for _ in range(25):
        p = 1 / (1 + np.exp(-x @ weights))
        weights += np.linalg.solve(x.T * (p * (1 - p)) @ x + prior, x.T @ (y - p) - prior @ weights)
    return classes[(unseen @ weights > 0).astype(int)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--repeats", type=int, choices=range(1, 11), default=5, help="each with other folds")
    options = parser.parse_args()
    try:
        plain = recnet.read(options.folder)
        symbols = plain.nodes["symbol"]
        atoms = np.add.reduceat(symbols[:, None] == np.unique(symbols), plain.offsets[:-1], dtype=float)
        data = recnet.read(options.folder, roots="all").with_attributes(graph={"counts": atoms})
        for method in (network, counts):
            scores = []
            for seed in range(options.repeats):
                folds = data.folds(options.folds, seed=seed)
                right = sum(np.sum(method(train, test) == test.graph["label"]) for train, test in folds)
                scores.append(100 * right / len(data))
            print(f"{method.__name__} {np.mean(scores):.1f}  ({', '.join(f'{each:.1f}' for each in scores)})")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
