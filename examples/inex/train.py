"""Classifies XML documents by their trees of tags with a recursive network, and by naive Bayes."""

import argparse
import sys
from itertools import product
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).resolve().parent / "network.rn"
RATES = [0.003, 0.01]
DECAYS = [0.0, 0.0003]


def fit(train: recnet.Structures, rate: float, decay: float, seed: int, **options):
    model = recnet.compile(MODEL, seed=seed, threads=1)
    history = model.fit(
        train, learning_rate=rate, weight_decay=decay, exact_objective=False, progress=False, **options
    )
    return model, history


def choose(train: recnet.Structures, epochs: int, seed: int) -> tuple[float, float, int]:
    """The rate, the decay and the number of epochs that do best on a held-out fifth of the training split."""
    rest, held_out = train.split(0.8, seed=seed)
    options = {"validation": held_out, "watch": "label.accuracy", "epochs": epochs, "patience": 10}
    tried = {}
    for rate, decay in product(RATES, DECAYS):
        model, history = fit(rest, rate, decay, seed, **options)
        accuracy = tried[rate, decay, history.best_epoch] = model.score(held_out)["label.accuracy"]
        print(f"held out, rate {rate}, decay {decay}, epoch {history.best_epoch}: {accuracy:.2%}", flush=True)
    return max(tried, key=tried.__getitem__)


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
    parser.add_argument("--epochs", type=int, default=40, help="the most that are tried")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        train, test = recnet.read(options.train), recnet.read(options.test)
        rate, decay, epochs = choose(train, options.epochs, options.seed)
        model, _ = fit(train, rate, decay, options.seed, epochs=epochs)
        print(f"network: {model.score(test)['label.accuracy']:.2%}")
        print(f"naive Bayes: {naive_bayes(train, test):.2%}")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
