"""Trains a two-pass tagger on one CoNLL-U file, and prints its accuracy on another."""

import argparse
import sys
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).resolve().parents[1] / "models" / "tagger.rn"
OPTIMIZERS = [("adam", 0.003), ("adam", 0.01), ("adagrad", 0.05), ("adagrad", 0.1)]
DECAYS = [0, 0.003]
CHOSEN = ("adam", 0.003, 0.003, 13)  # What `--search` finds on the dev part of the English Web Treebank.


def fit(train, optimizer, rate, decay, *, seed, **options):
    model = recnet.compile(MODEL, seed=seed, threads=1)
    history = model.fit(
        train, optimizer=optimizer, learning_rate=rate, weight_decay=decay, exact_objective=False, **options
    )
    return model, history


def choose(train: recnet.Structures, seed: int) -> tuple[str, float, float, int]:
    """The settings and the number of epochs that do best on a held-out fifth of the training data."""
    rest, held_out = train.split(0.8, seed=seed)
    tried = {}
    for (optimizer, rate), decay in product(OPTIMIZERS, DECAYS):
        options = {"validation": held_out, "watch": "upos.accuracy", "epochs": 30, "patience": 5}
        model, history = fit(rest, optimizer, rate, decay, seed=seed, **options)
        accuracy = tried[optimizer, rate, decay, history.best_epoch] = model.score(held_out)["upos.accuracy"]
        print(f"{optimizer:7} rate {rate:<5} decay {decay:<5} epoch {history.best_epoch:2}  {accuracy:.2%}")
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
    parser.add_argument("--search", action="store_true", help="choose the settings anew, on a part of TRAIN")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        train, test = recnet.read(options.train), recnet.read(options.test)
        *settings, epochs = choose(train, options.seed) if options.search else CHOSEN
        model, _ = fit(train, *settings, seed=options.seed, epochs=epochs)
        print(f"tagger {model.score(test)['upos.accuracy']:.2%}")
        print(f"lookup {lookup(train, test):.2%}")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
