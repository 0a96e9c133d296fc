"""Graph networks against PyTorch Geometric, as it comes and as it is tuned by hand."""

from functools import partial

from cases import Case, against_fastest, plain, share_of_roof
from corpora import corpus
from graph_workload import BATCH, GraphWorkload
from race import Bench, Form
from results import Figure, Result

CITATIONS, MOLECULES = "Graph networks on one graph", "Graph networks on molecules"
CAPTIONS = {
    CITATIONS: "Epochs a second on Cora, with dropout, in float32 with Adam, on one thread.",
    MOLECULES: f"Molecules a second on ESOL, in batches of {BATCH}, in float32 with Adam, on one thread.",
}
STOCK, TUNED = "PyG", "PyG, tuned by hand"
_TARGETS = {"gcn": 1, "gat": 1, "gin": 6, "dmpnn": 1.7}
"""Times the faster of the two."""
_TARGETS_AGAINST_STOCK = {"gcn": 8, "gat": 8}
_ROOF_TARGETS = {"dmpnn": 75}


def _peers(model: str) -> dict[str, list[Form]]:
    if model in ("gin", "dmpnn"):
        runner, stock = "pyg_molecules.Runner", [{"stored": False, "numpy": False}]
        tuned = [{"stored": a, "numpy": b} for a, b in ((True, False), (False, True), (True, True))]
    else:
        runner, stock = (
            "pyg_citations.Runner",
            [{"links": links, "tuned": False} for links in ("edges", "csr")],
        )
        tuned = [
            {"links": links, "tuned": True} for links in ("edges", "csr", *["stored"] * (model == "gcn"))
        ]
    # A form that has learned in its trial starts again.
    forms = ([Form("torch", runner, {"training": True, **own}) for own in each] for each in (stock, tuned))
    return dict(zip((STOCK, TUNED), forms, strict=True))


def _measure(model: str, source: str, bench: Bench, name: str) -> Result:
    data, on_molecules = corpus(bench.folder, source), source == "solubility"
    workload = GraphWorkload.on(data[: bench.scaled(len(data))], model)
    contenders = {"recnet": [Form("recnet", "graph_recnet.Runner")]}
    if "torch_geometric" in bench.peers:
        contenders |= _peers(model)
    outcome = bench.race(workload, contenders, roof="float32" if on_molecules else None)
    seconds = outcome.seconds
    figures = {contender: plain(len(workload.data) / times) for contender, times in seconds.items()}
    if STOCK in seconds:
        figures["Times PyG"] = Figure(seconds[STOCK] / seconds["recnet"], _TARGETS_AGAINST_STOCK.get(model))
    figures |= against_fastest(outcome, (STOCK, TUNED), "Times PyG at its best", _TARGETS[model])
    if on_molecules:
        figures |= share_of_roof(outcome, workload.operations(), _ROOF_TARGETS.get(model))
    table = MOLECULES if on_molecules else CITATIONS
    return Result(name, table, {"Model": model}, figures, outcome.notes, list(outcome.roof / 1e9))


CASES = [
    Case(f"graph-{model}", partial(_measure, model, source), source, ("torch_geometric",))
    for source, models in (("citations", ("gcn", "gat")), ("solubility", ("gin", "dmpnn")))
    for model in models
]
