"""recnet against itself: with another optimiser, with a second thread, and without sharing."""

from functools import partial

from cases import Case, hidden, speeds, work
from cases.neural import SIZES, workload_of
from corpora import balanced_tree, with_random_words
from hidden_workload import HiddenWorkload
from race import FLOAT32, FLOAT64, Bench, Form
from recnet._support.cores import usable_cores
from results import Figure, Result
from workload import RATE, Workload

OPTIMIZERS, THREADS, SHARING = "Optimisers", "Threads", "Sharing"
CAPTIONS = {
    OPTIMIZERS: "Trees a second in training at batch 32, on one thread.",
    THREADS: "Nodes a second.",
    SHARING: "The speed with sharing over that with `share=False`, at n = 64, on data new to the model.",
}
_OPTIMIZER_TARGET, _THREADS_TARGET = 0.8, 1.6
_WIDE_LEAVES = 2**15
_SHARED = {
    "sentiment": ("sentiment", "treebank"),
    "tree_lstm": ("tree_lstm", "treebank"),
    "formulas": ("formula_dag", "formulas"),
    "documents": ("documents", "documents"),
}


def _optimizers(model: str, n: int, bench: Bench, name: str) -> Result:
    workload = workload_of(bench, "treebank", model, n, 32)
    titles = ("SGD", "Adam", "Adagrad")
    forms = {t: [Form("recnet", "in_recnet.Runner", {"batch": 32, "optimizer": t.lower()})] for t in titles}
    outcome = bench.race(workload, forms)
    figures, seconds = speeds(outcome, len(workload.data)), outcome.seconds
    figures |= {f"{t} over SGD": Figure(seconds["SGD"] / seconds[t], _OPTIMIZER_TARGET) for t in titles[1:]}
    return Result(name, OPTIMIZERS, {"Model, n": f"{model}, {n}"}, figures, outcome.notes)


def _two_threads(
    bench: Bench, name: str, labels: tuple[str, str], workload: object, target: float, **options: object
) -> Result:
    if usable_cores() < 2:
        raise ValueError("it needs two cores")
    if isinstance(workload, HiddenWorkload):
        runner, nodes, tolerances = "hidden_recnet.Runner", workload.nodes, FLOAT64
    else:
        runner, nodes, tolerances = "in_recnet.Runner", len(workload.data.heights), FLOAT32
    counts = {"One thread": 1, "Two threads": 2}
    forms = {
        title: [Form("threads", runner, options | {"threads": count})] for title, count in counts.items()
    }
    outcome = bench.race(workload, forms, tolerances=tolerances)
    gain = Figure(outcome.seconds["One thread"] / outcome.seconds["Two threads"], target)
    figures = speeds(outcome, nodes) | {"Two threads over one": gain}
    return Result(name, THREADS, {"Model": labels[0], "Work": labels[1]}, figures, outcome.notes)


def _threads(model: str, n: int, batch: int | None, bench: Bench, name: str) -> Result:
    workload, target = workload_of(bench, "treebank", model, n, batch), 1 if batch == 1 else _THREADS_TARGET
    return _two_threads(bench, name, (f"{model}, {n}", work(batch)), workload, target, batch=batch)


def _threads_in_em(shape: str, bench: Bench, name: str) -> Result:
    size = bench.scaled({"wide": _WIDE_LEAVES, "chains": 200, "trees": 2000}[shape])
    labels = (
        ("binary_hrm, 16", "one wide tree, EM") if shape == "wide" else (f"{hidden.TITLES[shape]}, 16", "EM")
    )
    return _two_threads(bench, name, labels, HiddenWorkload(shape, 16, size), _THREADS_TARGET)


def _threads_in_one_tree(batch: int | None, bench: Bench, name: str) -> Result:
    leaves = bench.scaled(_WIDE_LEAVES)
    workload = Workload.on(with_random_words(balanced_tree(leaves), 10_000), "tree_lstm", 64)
    labels = ("tree_lstm, 64", f"one wide tree, {'train' if batch else 'inference'}")
    # The usual step along so large a sum would diverge.
    rate = RATE * min(1, 1000 / leaves)
    return _two_threads(bench, name, labels, workload, _THREADS_TARGET, batch=batch, rate=rate)


def _sharing(model: str, source: str, bench: Bench, name: str) -> Result:
    workload = workload_of(bench, source, model, 64, 32, 4096)
    figures, notes = {}, {}
    for title, batch in ("Inference", None), ("Three epochs, batch 32", 32):
        forms = {
            f"{title}, {word}": [Form("recnet", "in_recnet.OnNewData", {"batch": batch, "share": share})]
            for word, share in (("apart", False), ("shared", True))
        }
        outcome = bench.race(workload, forms)
        apart, shared = outcome.seconds.values()
        figures[title] = Figure(apart / shared)
        notes |= outcome.notes
    return Result(name, SHARING, {"Model": model, "Data": source}, figures, notes)


CASES = [
    *(Case(f"optimizers-{model}-{n}", partial(_optimizers, model, n), "treebank") for model, n in SIZES),
    *(
        Case(f"threads-{model}-{n}-{batch or 'inference'}", partial(_threads, model, n, batch), "treebank")
        for model, n in [("sentiment", 64), ("tree_lstm", 150)]
        for batch in (1, 256, None)
    ),
    *(Case(f"threads-em-{shape}", partial(_threads_in_em, shape)) for shape in ("chains", "trees")),
    Case("threads-wide-train", partial(_threads_in_one_tree, 1)),
    Case("threads-wide-inference", partial(_threads_in_one_tree, None)),
    Case("threads-wide-em", partial(_threads_in_em, "wide")),
    *(Case(f"sharing-{name}", partial(_sharing, *row), row[1]) for name, row in _SHARED.items()),
]
