"""A campaign: compare many random models with the interpreter, and shrink those that fail.

Builds take most of the time, and CFLAGS=-O0 shortens them.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from contextlib import closing

from tests.random_models.models import random_model
from tests.random_models.shrink import shrink
from tests.random_models.worker import Worker


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.random_models", description=__doc__)
    parser.add_argument("--count", type=int, default=20, help="how many models (default 20)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first seed (default 0)")
    parser.add_argument("--tries", type=int, default=60, help="the most models to try in shrinking one")
    parser.add_argument("--no-build", action="store_true", help="only generate each model's code")
    parser.add_argument("--show", action="store_true", help="only print the models")
    options = parser.parse_args(arguments)
    seeds = range(options.first, options.first + options.count)
    if options.show:
        print(*(random_model(seed).pruned() for seed in seeds), sep="\n")
        return 0

    with tempfile.TemporaryDirectory() as cache, closing(Worker()) as worker:
        os.environ["RECNET_CACHE"] = cache
        outcomes = [_check(worker, seed, options) for seed in seeds]
    counts = Counter(outcome.verdict for outcome in outcomes)
    print(f"{len(seeds)} models: " + ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common()))
    return int(any(outcome.failed for outcome in outcomes))


def _check(worker, seed, options):
    program = random_model(seed).pruned()
    outcome = worker.run(str(program), seed, build=not options.no_build)
    print(f"seed {seed}: {outcome.verdict}", flush=True)
    if not outcome.failed:
        return outcome
    last = outcome
    # A fault that shows without a build is shrunk without one, which is many times quicker.
    build = worker.run(str(program), seed, build=False).verdict != outcome.verdict

    def fails(text):
        nonlocal last
        found = worker.run(text, seed, build=build)
        last = found if found.verdict == outcome.verdict else last
        return found is last

    smallest = shrink(program, fails, options.tries * (1 if build else 10))
    print(f"\n# Seed {seed}: {outcome.verdict}\n{smallest}\n{last.detail}\n", flush=True)
    return outcome


if __name__ == "__main__":
    sys.exit(main())
