"""Time recnet against its peers and its targets. It installs nothing.

Contenders must compute the same loss before they are timed, in turn. Each row goes to standard error as it
ends, and the tables go to standard output, as Markdown.
"""

import os

# The maths libraries read these when they load, here and in the workers.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(VECLIB_MAXIMUM_THREADS="1", JAX_PLATFORMS="cpu")

import argparse
import math
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

from cases import PEERS, Case, fitting, graphs, hidden, latency, neural, scaling, settings
from corpora import FILES
from race import Bench, Disagreement
from recnet import RecnetError
from report import line, machine, report
from results import Result, read_results, write_results

_GROUPS = (neural, graphs, hidden, fitting, settings, latency, scaling)
CASES = {case.name: case for group in _GROUPS for case in group.CASES}
CAPTIONS = {table: caption for group in _GROUPS for table, caption in group.CAPTIONS.items()}
_FAULTS = (Disagreement, RecnetError, OSError, ValueError, RuntimeError)


def main() -> int:
    options, cases = _arguments()
    _require(options, cases)
    results = {result.name: result for path in options.merge for result in read_results(path)}
    failed = []
    with closing(Bench(options.data, options.peers, options.rounds, options.seconds, options.scale)) as bench:
        try:
            for case in cases:
                if result := _measure(case, bench, verbose=options.verbose):
                    results[case.name] = result
                else:
                    results.pop(case.name, None)  # An earlier figure must not pass for this run's.
                    failed.append(case.name)
                if options.json:  # After every row, so that a run which is cut short keeps what it has.
                    write_results(_ordered(results), options.json)
        except KeyboardInterrupt:
            failed.append("those after the interruption")
    if results:
        print(report(_ordered(results), CAPTIONS), flush=True)
        if options.json:
            write_results(_ordered(results), options.json)
        if options.chart:
            from chart import draw

            draw(_ordered(results), options.chart)
    if failed:
        print(f"error: these rows were not measured: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _measure(case: Case, bench: Bench, *, verbose: bool) -> Result | None:
    began = time.perf_counter()
    try:
        result = case.measure(bench, case.name)
    except _FAULTS as error:
        print(f"error: {case.name}: {error}", file=sys.stderr)
        bench.close()  # A worker may have died, and the next row starts new ones.
        return None
    result.machine = machine()
    print(f"{line(result)} ({time.perf_counter() - began:.0f} s)", file=sys.stderr)
    for name, note in result.notes.items() if verbose else ():
        print(f"  {name}: {note}", file=sys.stderr)
    return result


def _ordered(results: dict[str, Result]) -> list[Result]:
    return [results[name] for name in {**CASES, **results} if name in results]


def _require(options: argparse.Namespace, cases: Sequence[Case]) -> None:
    """Refuse at once what would fail after minutes."""
    packages = [peer for peer in options.peers if peer != "c" and any(peer in case.peers for case in cases)]
    for package in packages + (["matplotlib"] if options.chart else []):
        if not find_spec(package):
            raise ValueError(
                f"{package} is not installed; run `pip install -e '.[benchmarks]'`, or see --peers"
            )
    for case in cases:
        if case.corpus and not (path := options.data / FILES[case.corpus]).is_file():
            raise ValueError(f"the row {case.name} needs {path}; see --rows")
    for path in (options.json, options.chart):
        if path and not path.parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")


def _arguments() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The rows are {', '.join(CASES)}.")
    add = parser.add_argument
    add("data", type=Path, nargs="?", metavar="DATA", help="the folder of the data sets; see README.md")
    add("--rows", nargs="+", metavar="PATTERN", help="the rows to measure; * fits anything (default: all)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="whom to compare with (default: all)")
    add("--json", type=Path, metavar="FILE", help="write every round of every row")
    add("--merge", type=Path, nargs="+", default=[], metavar="FILE", help="earlier results; later ones win")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios and their targets, as .svg or .png")
    add("--rounds", type=int, default=5, help="how often each contender is timed (default: 5)")
    add("--seconds", type=float, default=0.2, help="about how long one timing lasts (default: 0.2)")
    add("--scale", type=float, default=1.0, help="a factor on the amount of data (default: 1)")
    add("--verbose", action="store_true", help="show each contender's form and losses")
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.scale < math.inf or not 0 <= options.seconds < math.inf:
        parser.error("--rounds must be 1 or more, --scale above 0, and --seconds 0 or more")
    if options.chart and options.chart.suffix not in (".svg", ".png"):
        parser.error("--chart takes a name that ends in .svg or .png")
    if options.data is None and (options.rows or not options.merge):
        parser.error("give DATA to measure, or only --merge to report earlier results")
    patterns = options.rows or ["*"] if options.data else []
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in CASES):
            parser.error(f"no row is called {pattern}; the rows are {', '.join(CASES)}")
    return options, [case for name, case in CASES.items() if any(fnmatchcase(name, p) for p in patterns)]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except _FAULTS as error:
        sys.exit(f"error: {error}")
