"""Classifies XML documents by their trees of tags, with one hidden tree Markov model per class."""

import argparse
import sys
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).resolve().parents[1] / "models" / "switching.rn"
OUTDEGREE = 66
"""The most children of a node in either collection."""


def accuracy(train: recnet.Structures, test: recnet.Structures, states: int, epochs: int, seed: int) -> float:
    classes, sizes = np.unique(train.graph["label"], return_counts=True)
    # With one alphabet for all the models, their likelihoods can be compared.
    symbols = np.unique(train.nodes["symbol"])
    scores = []
    for label, size in zip(classes, sizes, strict=True):
        model = recnet.compile(MODEL, constants={"K": states, "o": OUTDEGREE}, seed=seed)
        members = train[train.graph["label"] == label]
        model.prepare(members, alphabets={"symbol": symbols})
        model.fit(members, epochs=epochs, progress=False)
        scores.append(model.log_likelihood(test) + np.log(size))
    return float(np.mean(classes[np.argmax(scores, axis=0)] == test.graph["label"]))


def run(train_path: Path, test_path: Path, states: list[int], epochs: list[int], seed: int) -> None:
    train, test = recnet.read(train_path), recnet.read(test_path)
    settings = [(size, count) for size in states for count in epochs]
    best = settings[0]
    if len(settings) > 1:
        fitted, held_out = train.split(0.8, seed=seed)
        results = {}
        for size, count in settings:
            results[size, count] = accuracy(fitted, held_out, size, count, seed)
            print(f"held out, K = {size}, {count} iterations: {results[size, count]:.2%}", flush=True)
        best = max(results, key=results.__getitem__)
    print(f"test, K = {best[0]}, {best[1]} iterations: {accuracy(train, test, *best, seed):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Among several settings, a fifth of the training split chooses."
    )
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--states", type=int, nargs="+", default=[4, 8, 16], metavar="K")
    parser.add_argument("--epochs", type=int, nargs="+", default=[10, 40], help="iterations of EM")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        run(options.train, options.test, options.states, options.epochs, options.seed)
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
