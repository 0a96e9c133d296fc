"""Gives damaged inputs to every parser. Each must give a result or a `RecnetError`."""

import argparse
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path

from tests.mutation.targets import TARGETS, make, target_of
from tests.mutation.worker import OUTCOMES, outcomes


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="how many numbers to go through")
    parser.add_argument("--start", type=int, default=0, help="the first number")
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS, metavar="PARSER")
    parser.add_argument("--seconds", type=float, default=10, help="the CPU time that one input may take")
    parser.add_argument("--replay", type=int, metavar="NUMBER", help="try this input alone")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="with --replay, write its files here")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # A fault may quote half a surrogate pair.
    if arguments.replay is not None:
        arguments.start, arguments.count = arguments.replay, 1
        if arguments.keep:
            arguments.keep.mkdir(parents=True)
            with chdir(arguments.keep):
                print("input:", *make(arguments.replay)[1:])
    numbers = range(arguments.start, arguments.start + arguments.count)
    return run([number for number in numbers if target_of(number) in arguments.only], arguments.seconds)


def run(numbers, seconds):
    tallies = {name: Counter() for name in TARGETS}
    for done, (number, found) in enumerate(outcomes(make, numbers, seconds), 1):
        tallies[target_of(number)][found if found in OUTCOMES else "faults"] += 1
        if found not in OUTCOMES:
            print(f"FAULT in {target_of(number)}, --replay {number}\n{found[:3000]}\n", flush=True)
        if done % 2000 == 0:
            print(f"{done:,} of {len(numbers):,}", file=sys.stderr)
    tallies["all"] = sum(tallies.values(), Counter())
    columns = (*OUTCOMES, "faults")
    print(f"{'parser':10}", *(f"{column:>9}" for column in columns))
    for name, tally in tallies.items():
        if tally:
            print(f"{name:10}", *(f"{tally[column]:9}" for column in columns))
    return 1 if tallies["all"]["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
