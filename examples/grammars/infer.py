"""Trains on small labelled trees, extracts an automaton, and proves it equal to the target or not."""

import argparse
from pathlib import Path

from languages import LANGUAGES, examples

import recnet

TREES = {"network": 2_000, "hidden": 1_000}
OPTIONS = {"network": {"restarts": 3}, "hidden": {}}


def infer(kind, language, seed):
    data = examples(language, TREES[kind], seed)
    model = recnet.compile(Path(__file__).with_name(f"{kind}.rn"), seed=seed, threads=1)
    model.fit(data, progress=False, **OPTIONS[kind])
    return recnet.automata.extract(model, data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=TREES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    options = parser.parse_args()
    print("| Language | Proved equivalent | Lowest agreement |\n|---|---|---|")
    for language, (_, target) in LANGUAGES.items():
        found = [infer(options.kind, language, options.first + at) for at in range(options.seeds)]
        proved = sum(automaton.counterexample(target) is None for automaton in found)
        agreement = min(automaton.agreement for automaton in found)
        print(f"| {language} | {proved} of {options.seeds} | {agreement:.4f} |", flush=True)


if __name__ == "__main__":
    main()
