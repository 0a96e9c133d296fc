"""Time recnet against DyNet, PyTorch and hand-written C on the Stanford Sentiment Treebank, on one thread.

All start from the same weights and take the same steps of plain SGD, and their losses must agree before and
after training. They are then timed in turn. The table goes to standard output.
"""

import os

# The maths libraries read these when they load, here and in the workers.
os.environ.update(
    OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1"
)

import argparse
import sys
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

from contenders import CONTENDERS
from measure import Disagreement, measure
from report import report
from rows import ROWS
from workload import read_treebank


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    for pattern in options.rows:
        if not any(fnmatchcase(row.name, pattern) for row in ROWS):
            parser.error(f"no row is called {pattern}; the rows are {', '.join(row.name for row in ROWS)}")
    rows = [row for row in ROWS if any(fnmatchcase(row.name, pattern) for pattern in options.rows)]
    if min(options.trees, options.rounds) < 1:
        parser.error("--trees and --rounds must be 1 or more")
    names = ["recnet", *dict.fromkeys(options.peers)]
    for name in names:
        if (package := CONTENDERS[name].package) and not find_spec(package):
            sys.exit(
                f"error: {package} is not installed; run `pip install -e '.[benchmarks]'`, or see --peers"
            )
    try:
        treebank = read_treebank(options.data / "sst" / "train.txt")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    treebank = treebank.first(min(options.trees, len(treebank)))

    results = []
    for row in rows:
        print(f"{row.name} ...", file=sys.stderr)
        try:
            results.append(measure(row, treebank, names, rounds=options.rounds, seconds=options.seconds))
        except Disagreement as error:
            sys.exit(f"error: {row.name}: {error}")
        for name, losses in results[-1].losses.items():
            print(f"  loss in {name}: {', then '.join(f'{loss:.2f}' for loss in losses)}", file=sys.stderr)
    print(report(results, names))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, metavar="DATA_FOLDER", help="the folder that holds sst/train.txt")
    add(
        "--rows",
        nargs="+",
        default=["sentiment-64-32"],
        metavar="ROW",
        help="MODEL-N-BATCH or MODEL-N-inference, where * fits anything (default: sentiment-64-32)",
    )
    add("--all", dest="rows", action="store_const", const=["*"], help="every row")
    peers = [name for name in CONTENDERS if name != "recnet"]
    add("--peers", nargs="+", choices=peers, default=peers, help="whom to compare with (default: all)")
    add("--trees", type=int, default=1024, help="how many trees, from the start of the file (default: 1024)")
    add("--rounds", type=int, default=5, help="how often each contender is timed (default: 5)")
    add("--seconds", type=float, default=0.3, help="about how long one timing lasts at least (default: 0.3)")
    return parser


if __name__ == "__main__":
    main()
