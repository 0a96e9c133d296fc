"""Trains a model on the Stanford Sentiment Treebank, and prints its accuracy on the dev and test splits."""

import argparse
import sys
from pathlib import Path

import recnet

MODELS = Path(__file__).resolve().parents[1] / "models"
OPTIONS = {"sentiment": {}, "tree_lstm": {"optimizer": "adagrad"}}
"""What does better than the defaults on the dev split. README.md lists all that was tried."""


def run(folder: Path, name: str, *, epochs: int | None, seed: int) -> None:
    train, dev, test = (recnet.read(folder / f"{split}.txt") for split in ("train", "dev", "test"))
    model = recnet.compile(MODELS / f"{name}.rn", constants={"n": 64}, seed=seed, threads=1)
    model.fit(train, validation=dev, watch="label.root_accuracy", epochs=epochs, **OPTIONS[name])
    for split, data in (("dev", dev), ("test", test)):
        score = model.score(data)
        print(f"{split:4}  roots {score['label.root_accuracy']:.2%}  all nodes {score['label.accuracy']:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train.txt, dev.txt and test.txt")
    parser.add_argument("--model", choices=OPTIONS, default="sentiment")
    parser.add_argument("--epochs", type=int, help="the most passes over the training split")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        run(options.folder, options.model, epochs=options.epochs, seed=options.seed)
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
