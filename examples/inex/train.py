"""Classifies XML documents by their trees of tags with a recursive network, and by naive Bayes."""

import argparse
import sys
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).resolve().parent / "network.rn"


def naive_bayes(train: recnet.Structures, test: recnet.Structures) -> float:
    """The accuracy of multinomial naive Bayes on the counts of tags, each count started at 1."""
    tags = np.union1d(train.nodes["symbol"], test.nodes["symbol"])
    classes, labels, sizes = np.unique(train.graph["label"], return_inverse=True, return_counts=True)
    counts = np.ones((len(tags), len(classes)))
    rows = np.searchsorted(tags, train.nodes["symbol"])
    np.add.at(counts, (rows, np.repeat(labels, np.diff(train.offsets))), 1)
    evidence = np.log(counts / counts.sum(axis=0))[np.searchsorted(tags, test.nodes["symbol"])]
    scores = np.add.reduceat(evidence, test.offsets[:-1]) + np.log(sizes)
    return float(np.mean(classes[scores.argmax(axis=1)] == test.graph["label"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--epochs", type=int, help="passes over the training split")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        train, test = recnet.read(options.train), recnet.read(options.test)
        model = recnet.compile(MODEL, seed=options.seed, threads=1)
        model.fit(train, epochs=options.epochs)
        print(f"network: {model.score(test)['label.accuracy']:.2%}")
        print(f"naive Bayes: {naive_bayes(train, test):.2%}")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
