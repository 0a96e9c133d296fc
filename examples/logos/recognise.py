"""Draws spoilt logos, and names them from their trees of contours and from the same features, flat."""

import argparse
from pathlib import Path

import numpy as np
from images import FEATURES, catalogue, contours, draw

import recnet

HERE = Path(__file__).resolve().parent
SLOTS = 12


def copies(logos: list, count: int, random: np.random.Generator) -> list[dict]:
    return [
        contours(draw(logo, random)) | {"graph": {"label": label}}
        for label, logo in enumerate(logos)
        for _ in range(count)
    ]


def flatten(record: dict) -> dict:
    """One vector: the contours from the largest down, padded with zeros, and then the sum of them all."""
    features = np.reshape(sorted(record["nodes"]["features"][:-1], reverse=True), (-1, FEATURES))
    slots = np.vstack([features, np.zeros((SLOTS, FEATURES))])[:SLOTS]
    return record | {"children": [[]], "nodes": {"features": [[*slots.ravel(), *features.sum(axis=0)]]}}


def accuracy(path: Path, parts: list[list[dict]], logos: int, seed: int) -> float:
    """On the test part, at the epoch that does best on the validation part."""
    train, validation, test = map(recnet.Structures.from_records, parts)
    model = recnet.compile(path, constants={"logos": logos}, seed=seed, threads=1)
    model.fit(train, validation=validation)
    return model.score(test)["label.accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logos", type=int, default=200)
    parser.add_argument("--copies", type=int, default=20, help="training images of each logo")
    parser.add_argument("--tests", type=int, default=20, help="test images of each logo")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not 2 <= options.logos <= 1000 or options.copies < 2 or options.tests < 1:
        parser.error("--logos must be from 2 to 1000, --copies at least 2, and --tests at least 1")
    random = np.random.default_rng(options.seed)
    logos = catalogue(options.logos, random)
    counts = options.copies, options.copies // 2, options.tests
    trees = [copies(logos, count, random) for count in counts]
    flat = [[flatten(record) for record in part] for part in trees]
    print(f"tree {accuracy(HERE / 'contours.rn', trees, len(logos), options.seed):.2%}")
    print(f"flat {accuracy(HERE / 'flat.rn', flat, len(logos), options.seed):.2%}")


if __name__ == "__main__":
    main()
