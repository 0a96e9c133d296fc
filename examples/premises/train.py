"""Learns which premises the proof of a conjecture needs, from a folder of TPTP problems."""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import recnet

HERE = Path(__file__).resolve().parent
OPTIONS = {"counts": {}, "bag": {"learning_rate": 0.002, "batch_size": 64, "patience": 5}, "tree": {}}
"""What does better than the defaults on the validation part."""


def pairs(formulas: recnet.Structures) -> recnet.Structures:
    """Each premise under one root with the conjecture of its file. Its sign becomes `label_2`."""
    files, signs = formulas.graph["file"], formulas.graph["label"]
    conjectures = {files[at]: at for at in np.flatnonzero(signs == "C")}
    premises = np.flatnonzero((signs == "+") | (signs == "-"))
    for at in premises:
        if files[at] not in conjectures:
            raise formulas.error("this premise's file has no conjecture, which is signed `C`", at)
    goals = formulas[[conjectures[file] for file in files[premises]]]
    return recnet.Structures.join(goals, formulas[premises], symbol="pair")


def accuracy(path: Path, parts: list[recnet.Structures], seed: int) -> float:
    """On the test part, at the epoch that does best on the validation part."""
    train, validation, test = parts
    model = recnet.compile(path, seed=seed, threads=1)
    model.fit(train, validation=validation, watch="label.accuracy", epochs=30, **OPTIONS[path.stem])
    return model.score(test)["label.accuracy"]


def lookup(train: recnet.Structures, test: recnet.Structures) -> float:
    """The accuracy of the commoner sign for the premise's name; `-` for a tie or a new name."""
    votes = Counter(zip(train.graph["name_2"], train.graph["label_2"], strict=True))
    signs = ["+" if votes[name, "+"] > votes[name, "-"] else "-" for name in test.graph["name_2"]]
    return np.mean(test.graph["label_2"] == signs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the weights; the split stays the same")
    options = parser.parse_args()
    try:
        data = pairs(recnet.read(options.folder, format="tptp"))
        parts = train, validation, test = data.split([0.8, 0.1, 0.1], seed=0, by="file")
        print(f"{len(data):,} pairs; {len(test):,} held out")
        print(f"lookup {lookup(recnet.Structures.concat([train, validation]), test):.2%}")
        for name in OPTIONS:
            print(f"{name:6} {accuracy(HERE / f'{name}.rn', parts, options.seed):.2%}")
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
