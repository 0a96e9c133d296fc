"""What building a model costs, as ratios of CPU time.

`python benchmarks/builds.py [REPEATS]` prints a Markdown table. Each measurement has its own process, and
counts the C compiler's time too. The cases take turns, and the least time of each is reported.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

TRUTH = Path(__file__).resolve().parents[1] / "examples" / "truth" / "truth.rn"

Work = Callable[[int], object]
"""A build. Calls with different numbers build different code, so that the second misses the cache too."""


def empty_module(number: int) -> None:
    """Cython and the C compiler, called as recnet calls them, on a module with nothing in it."""
    from recnet.compiler.build.cache import Cache, cache_folder
    from recnet.compiler.build.library import build_source
    from recnet.compiler.build.toolchain import find_toolchain

    build_source(f"# {number}\n", find_toolchain(), Cache(cache_folder()))


def first_step(number: int) -> None:
    """From the text of the README's model to the end of a fit that takes one step."""
    import recnet

    model = recnet.compile_source(TRUTH.read_text(), file=f"truth{number}.rn", threads=1)
    data = recnet.Structures.from_terms(["and(T, F)", "not(F)"]).with_attributes(
        graph={"label": ["false", "true"]}
    )
    model.fit(data, epochs=1)


def hmm(outputs: int, number: int) -> None:
    """A hidden Markov model with normal outputs, up to its first likelihood."""
    import recnet

    lines = ["model HMM over sequences", "state X : categorical(4)", "param move : simplex[X?, X]"]
    lines.append("X ~ Categorical(move[q^-1 X])")
    for i in range(outputs):
        lines += [f"output y{i} : real", f"param mean{i} : real[X]", f"param sd{i} : positive[X]"]
        lines.append(f"y{i} ~ Normal(mean{i}[X], sd{i}[X])")
    model = recnet.compile_source("\n".join(lines), file=f"hmm{number}.rn", threads=1)
    data = recnet.Structures.from_sequences([{f"y{i}": [0.0, 1.0, 3.0] for i in range(outputs)}])
    model.prepare(data)
    model.log_likelihood(data)


CASES: dict[str, Work] = {
    "an empty Cython module": empty_module,
    "a new model's text to its first fit step": first_step,
    "an HMM with one scalar output": partial(hmm, 1),
    "an HMM with 20 scalar outputs": partial(hmm, 20),
}
RATIOS = ((1, 0), (3, 2))


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(name: str) -> tuple[float, float]:
    """The seconds of a first build, with Python's start and an empty cache, and those of a second."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["RECNET_CACHE"] = cache
        CASES[name](1)
        first = _cpu_seconds()
        CASES[name](2)
        return first, _cpu_seconds() - first


def main(repeats: int = 3) -> None:
    names = list(CASES)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = list(pool.map(measure, names * repeats))
    least = [list(map(min, zip(*runs[case :: len(names)], strict=True))) for case in range(len(names))]
    print("| Build | Against | In a new process, with an empty cache | A further one in that process |")
    print("|---|---|--:|--:|")
    for case, base in RATIOS:
        cells = (
            f"{a / b:.1f} ({a:.2f} s / {b:.2f} s)" for a, b in zip(least[case], least[base], strict=True)
        )
        print(f"| {names[case]} | {names[base]} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
