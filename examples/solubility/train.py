"""Learns solubility from a table of SMILES, and prints the test error on three random 80/10/10 splits."""

import argparse
import sys
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).with_name("solubility.rn")
TARGET = "measured log solubility in mols per litre"
STAGES = [(25, 0.005), (10, 0.0015), (5, 0.0005)]  # Epochs and learning rates.


def network(train, validation, test, seed: int) -> np.ndarray:
    model = recnet.compile(MODEL, seed=seed, threads=1)
    for epochs, rate in STAGES:
        # The validation part picks the epoch of the last stage.
        watched = {"validation": validation, "patience": epochs} if rate == STAGES[-1][1] else {}
        options = {"batch_size": 16, "clip": 5, "weight_decay": 0.0005, "exact_objective": False, **watched}
        model.fit(train, epochs=epochs, learning_rate=rate, **options)
    return model.predict(test)["solubility"]


def atom_counts(train, test) -> np.ndarray:
    """Least squares on the number of atoms of each element."""
    elements = np.unique(train.nodes["element"])

    def counts(data):
        found = np.add.reduceat(data.nodes["element"][:, None] == elements, data.offsets[:-1], dtype=float)
        return np.column_stack([found, np.ones(len(data))])

    return counts(test) @ np.linalg.lstsq(counts(train), train.graph["solubility"], rcond=None)[0]


def splits(path: Path, roots: str, seeds: range) -> list[list[recnet.Structures]]:
    data = recnet.read(path, roots=roots)
    data = data.with_attributes(graph={"solubility": data.graph[TARGET]})
    return [data.split([0.8, 0.1, 0.1], seed=seed) for seed in seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--roots", choices=["all", "center"], default="all")
    parser.add_argument("--splits", type=int, choices=range(1, 11), default=3)
    parser.add_argument("--networks", type=int, choices=range(1, 11), default=8, help="how many to average")
    options = parser.parse_args()
    errors = {"network": [], "ensemble": [], "counts": []}
    try:
        seeds = range(options.splits)
        plain, rooted = (splits(options.table, roots, seeds) for roots in ("center", options.roots))
        for (train, _, test), parts in zip(plain, rooted, strict=True):
            members = [network(*parts, seed) for seed in range(options.networks)]
            guesses = [members[0], np.mean(members, axis=0), atom_counts(train, test)]
            for found, guess in zip(errors.values(), guesses, strict=True):
                found.append(np.sqrt(np.mean((guess - test.graph["solubility"]) ** 2)))
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")
    for name, found in errors.items():
        print(f"{name} {np.mean(found):.3f}  ({', '.join(f'{each:.3f}' for each in found)})")


if __name__ == "__main__":
    main()
