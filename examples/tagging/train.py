"""Trains a two-pass tagger on one CoNLL-U file, and prints its accuracy on another."""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).resolve().parents[1] / "models" / "tagger.rn"
EPOCHS = [5, 10, 20, None]
CHOSEN = 10  # What `--search` finds on the dev part of the English Web Treebank.


def accuracy(train: recnet.Structures, test: recnet.Structures, epochs: int | None, seed: int) -> float:
    model = recnet.compile(MODEL, seed=seed, threads=1)
    model.fit(train, epochs=epochs)
    return model.score(test)["upos.accuracy"]


def choose(train: recnet.Structures, seed: int) -> int | None:
    """The number of epochs that does best in five-fold cross-validation on the training data."""
    folds, tried = list(train.folds(5, seed=seed)), {}
    for epochs in EPOCHS:
        tried[epochs] = np.mean([accuracy(rest, held_out, epochs, seed) for rest, held_out in folds])
        print(f"held out, {epochs or 'default'} epochs: {tried[epochs]:.2%}", flush=True)
    return max(tried, key=tried.get)


def lookup(train: recnet.Structures, test: recnet.Structures) -> float:
    """The accuracy of the commonest tag for a form and a relation, or else for the form, or the relation."""

    def keys(data):
        pairs = zip(data.nodes["form"], data.nodes["deprel"], strict=True)
        return [[(form, deprel), (form, None), (None, deprel), None] for form, deprel in pairs]

    counts = defaultdict(Counter)
    for row, tag in zip(keys(train), train.nodes["upos"], strict=True):
        for key in row:
            counts[key][tag] += 1
    tags = [next(counts[key] for key in row if key in counts).most_common(1)[0][0] for row in keys(test)]
    return np.mean(test.nodes["upos"] == tags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--search", action="store_true", help="choose the epochs anew, on folds of TRAIN")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        train, test = recnet.read(options.train), recnet.read(options.test)
        epochs = choose(train, options.seed) if options.search else CHOSEN
        print(f"tagger {accuracy(train, test, epochs, options.seed):.2%}")
        print(f"lookup {lookup(train, test):.2%}")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
