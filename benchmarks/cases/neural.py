"""Recursive networks against DyNet, PyTorch and C."""

from functools import partial

from cases import Case, against_fastest, share_of_roof, speeds, work
from corpora import PIECE, corpus
from race import Bench, Form
from results import Figure, Result
from workload import Workload

TREEBANK, OTHERS = "Recursive networks", "Other networks"
CAPTIONS = {
    TREEBANK: "Trees a second on the Stanford Sentiment Treebank, in float32 with plain SGD, on one thread.",
    OTHERS: "Structures a second at n = 64 and batch 32, in float32 with plain SGD, on one thread.",
}
STRUCTURES = 1024
_BATCHES = (1, 32, 256, None)
_TARGETS = {
    ("sentiment", 16): (30, 30, 8, 4),
    ("sentiment", 64): (18, 8, 4, 4),
    ("sentiment", 256): (5, 2, 2, 2.5),
    ("tree_lstm", 64): (8, 4, 2.5, 2.5),
    ("tree_lstm", 150): (4, 2.2, 1.7, 2),
}
"""Times the faster of DyNet and PyTorch, at each of the batches."""
SIZES = list(_TARGETS)
_TARGET_AGAINST_C = 0.9
_ROOF_TARGETS = {
    (*size, batch): 60 for size in [("sentiment", 256), ("tree_lstm", 150)] for batch in (32, 256)
}
_INFERENCE_BATCHES = {"dynet": (1, 32), "torch": (32, 128, 512), "c": (1, 8, 32, 256)}
_PEERS = {"sentiment": ("dynet", "torch", "c"), "tree_lstm": ("dynet", "torch")}
_IN_TORCH = {
    "sentiment": "torch_treebank.Sentiment",
    "tree_lstm": "torch_treebank.TreeLSTM",
    "tagger": "torch_tagger.Tagger",
    "third_order": "torch_formulas.ThirdOrder",
    "formula_dag": "torch_formulas.FormulaDAG",
    "lstm": "torch_lstm.LSTM",
}
_OTHERS = {
    "tagger": ("tagger", "dependencies", "English Web Treebank", STRUCTURES, 3),
    "third_order": ("third_order", "formulas", "pairs of formulas", 256, 3),
    "dag": ("formula_dag", "shared formulas", "pairs of formulas, shared", STRUCTURES, 3),
    "lstm-sentences": ("lstm", "sentences", "sentences", STRUCTURES, 1),
    "lstm-pieces": ("lstm", "pieces", f"pieces of {PIECE} words", STRUCTURES, 1),
}
"""The model, the corpus and its title, the number of structures, and the target in times PyTorch."""


def workload_of(
    bench: Bench, source: str, model: str, n: int, batch: int | None, count: int = STRUCTURES
) -> Workload:
    """recnet steps along a batch's mean loss and the others along its sum, so all batches must be full."""
    data, size = corpus(bench.folder, source), batch or 1
    if len(data) < size:
        raise ValueError(f"a batch needs {size} structures, but the data has {len(data)}")
    return Workload.on(data, model, n, min(bench.scaled(count, multiple=size), len(data) // size * size))


def _form(peer: str, model: str, batch: int, *, training: bool, **options: object) -> Form:
    runner = _IN_TORCH[model] if peer == "torch" else f"in_{peer}.Runner"
    # DyNet's automatic batching is on or off for the life of a process.
    process = "dynet, unbatched" if peer == "dynet" and batch == 1 else peer
    return Form(process, runner, {"batch": batch, "training": training, **options})


def _on_treebank(model: str, n: int, batch: int | None, target: float, bench: Bench, name: str) -> Result:
    workload, training = workload_of(bench, "treebank", model, n, batch), batch is not None
    contenders = {"recnet": [Form("recnet", "in_recnet.Runner", {"batch": batch})]}
    for peer in _PEERS[model]:
        if peer in bench.peers:
            sizes = [batch] if training else _INFERENCE_BATCHES[peer]
            contenders[peer] = [_form(peer, model, size, training=training) for size in sizes]
    outcome = bench.race(workload, contenders, roof="float32")
    figures = speeds(outcome, len(workload.data))
    figures |= against_fastest(outcome, ("dynet", "torch"), "Times the faster library", target)
    if "c" in contenders:
        figures["Times the C"] = Figure(outcome.seconds["c"] / outcome.seconds["recnet"], _TARGET_AGAINST_C)
    operations = workload.operations(training=training)
    figures |= share_of_roof(outcome, operations, _ROOF_TARGETS.get((model, n, batch)))
    labels = {"Model, n": f"{model}, {n}", "Work": work(batch)}
    return Result(name, TREEBANK, labels, figures, outcome.notes, list(outcome.roof / 1e9))


def _other(model: str, source: str, title: str, count: int, target: float, bench: Bench, name: str) -> Result:
    workload = workload_of(bench, source, model, 64, 32, count)
    contenders = {"recnet": [Form("recnet", "in_recnet.Runner", {"batch": 32})]}
    if "torch" in bench.peers:
        choices = [{"packed": False}, {"packed": True}] if model == "lstm" else [{}]
        contenders["torch"] = [_form("torch", model, 32, training=True, **choice) for choice in choices]
    outcome = bench.race(workload, contenders, roof="float32")
    figures = speeds(outcome, len(workload.data)) | against_fastest(
        outcome, ["torch"], "Times PyTorch", target
    )
    figures |= share_of_roof(outcome, workload.operations(training=True))
    return Result(
        name, OTHERS, {"Model": model, "Data": title}, figures, outcome.notes, list(outcome.roof / 1e9)
    )


CASES = [
    *(
        Case(
            f"{model}-{n}-{batch or 'inference'}",
            partial(_on_treebank, model, n, batch, target),
            "treebank",
            _PEERS[model],
        )
        for (model, n), targets in _TARGETS.items()
        for batch, target in zip(_BATCHES, targets, strict=True)
    ),
    *(Case(f"other-{name}", partial(_other, *row), row[1], ("torch",)) for name, row in _OTHERS.items()),
]
