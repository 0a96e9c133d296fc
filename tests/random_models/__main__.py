"""A campaign: put many random models through every check, and then shrink those that failed."""

import argparse
import sys
import tempfile
from collections import Counter
from contextlib import closing, nullcontext

from tests.random_models import random_model
from tests.random_models.compare import CHECKS, compare
from tests.random_models.haste import hasty_builds, in_one_module, without_collections
from tests.random_models.shrink import shrink
from tests.random_models.trial import OF_CLASSES, OF_LINKS_AND_MASKS, REPORTING
from tests.random_models.worker import Worker


def main(arguments=None):
    options = _parser().parse_args(arguments)
    seeds = options.seeds or range(options.first, options.first + options.count)
    if options.show:
        print(*(f"# Seed {seed}\n{random_model(seed)}" for seed in seeds), sep="\n")
        return 0

    def judge(text, seed, checks):
        with nullcontext() if _is_nth(seed + 1, options.units) else in_one_module():
            return compare(text, seed, checks)

    outcomes = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        hasty_builds(folder, optimised=options.optimised),
        closing(Worker(without_collections(judge))) as worker,
    ):
        for seed in seeds:
            outcome = outcomes[seed] = worker.run(str(random_model(seed)), seed, _checks(seed, options))
            print(f"seed {seed}: {outcome.verdict} ({' '.join(outcome.passed)})", flush=True)
            if outcome.detail:
                print(f"    {outcome.detail}".replace("\n", "\n    "), flush=True)
        failures = {seed: outcome for seed, outcome in outcomes.items() if outcome.failed}
        for seed, outcome in failures.items() if options.tries else ():
            _shrink(worker, seed, outcome, options)

    verdicts = Counter(outcome.verdict for outcome in outcomes.values())
    passed = Counter(check for outcome in outcomes.values() for check in outcome.passed)
    print(f"{len(outcomes)} models: " + ", ".join(f"{n} {verdict}" for verdict, n in verdicts.most_common()))
    print("passed: " + ", ".join(f"{check} {n}" for check, n in passed.most_common()))
    return int(bool(failures))


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.random_models", description=__doc__)
    add = parser.add_argument
    add("seeds", type=int, nargs="*", metavar="SEED", help="these models, in place of --first and --count")
    add("--count", type=int, default=20, help="how many models (default 20)")
    add("--first", type=int, default=0, metavar="SEED", help="the first seed (default 0)")
    add("--float32", type=int, default=10, metavar="N", help="also build every Nth in float32 (default 10)")
    add("--weights", type=int, default=9, metavar="N", help="also fit every Nth with weights (default 9)")
    add("--units", type=int, default=7, metavar="N", help="build every Nth unit by unit (default 7)")
    add("--optimised", action="store_true", help="build as for a user, which takes several times as long")
    add("--tries", type=int, default=60, help="the most models to try in shrinking one (default 60)")
    add("--no-build", action="store_true", help="only generate each model's code")
    add("--show", action="store_true", help="only print the models")
    return parser


def _is_nth(seed, n):
    return n > 0 and seed % n == 0


def _checks(seed, options):
    extra = [check for check in ("float32", "weights") if _is_nth(seed, getattr(options, check))]
    return (
        ()
        if options.no_build
        else (*CHECKS, *OF_CLASSES, *OF_LINKS_AND_MASKS, *REPORTING, "generation", *extra)
    )


def _shrink(worker, seed, outcome, options):
    program, last = random_model(seed), outcome
    check = outcome.verdict.partition(":")[0]
    checks = (check,) if check in _checks(seed, options) else _checks(seed, options)
    # A fault that shows without a build is shrunk without one, which is many times quicker.
    if worker.run(str(program), seed, ()).verdict == outcome.verdict:
        checks = ()

    def fails(text):
        nonlocal last
        found = worker.run(text, seed, checks)
        last = found if found.verdict == outcome.verdict else last
        return found is last

    smallest = shrink(program, fails, options.tries * (1 if checks else 10))
    print(f"\n# Seed {seed}: {outcome.verdict}\n{smallest}\n{last.detail}\n", flush=True)


if __name__ == "__main__":
    sys.exit(main())
