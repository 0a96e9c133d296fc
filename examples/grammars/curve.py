"""Held-out accuracy against the number of examples, with none or some of the rules injected."""

import argparse
import random
from statistics import mean

from languages import LANGUAGES, examples

from recnet.automata import Automaton, inject

STATES = 7
COUNTS = (0, 25, 50, 100, 200, 400, 800, 1600)
SHARES = (0, 0.5, 0.75)
STEPS = 2_000


def accuracy(language, share, count, seed):
    ranks, target = LANGUAGES[language]
    rules = random.Random(seed).sample(target.rules, round(share * len(target.rules)))
    known = Automaton(rules, target.final if rules else [], symbols=ranks)
    model = inject(known, partial=True, spare=STATES - len(known.states), seed=seed, threads=1)
    if count:
        epochs = STEPS * 25 // count
        model.fit(examples(language, count, seed), epochs=epochs, batch_size=25, progress=False)
    # Larger than any training tree, and so none of them.
    return model.score(examples(language, 1_000, 1_000 + seed, sizes=(21, 40)))["label.accuracy"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=LANGUAGES, default="equal ends")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    print("| Examples |", *(f"{share:.0%} of the rules |" for share in SHARES))
    print("|---" * (len(SHARES) + 1) + "|")
    for count in COUNTS:
        means = [
            mean(accuracy(options.language, s, count, seed) for seed in range(options.seeds)) for s in SHARES
        ]
        print(f"| {count} |", *(f"{100 * value:.1f} |" for value in means), flush=True)


if __name__ == "__main__":
    main()
