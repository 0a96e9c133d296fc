"""EM against hmmlearn, dynamax and pyAgrum."""

from functools import partial

from cases import Case, against_fastest, share_of_roof, speeds
from hidden_workload import HiddenWorkload
from race import FLOAT64, Bench, Form
from results import Result

TABLE = "Hidden variables"
CAPTIONS = {
    TABLE: "Nodes a second in an iteration of EM, in float64, on one thread. pyAgrum finds marginals only."
}
STRUCTURES = {"chains": 200, "trees": 200, "dags": 400}
TITLES = {"chains": "hmm", "trees": "binary_hrm on trees", "dags": "binary_hrm on small DAGs"}
_TARGETS = {
    ("chains", 4): 15,
    ("chains", 16): 10,
    ("chains", 64): 6,
    ("trees", 4): 300,
    ("trees", 16): 100,
    ("dags", 4): 20,
}
"""Times the fastest peer."""
_PEERS = {"chains": ("hmmlearn", "dynamax"), "trees": ("pyagrum",), "dags": ("pyagrum",)}


def _forms(peer: str, workload: HiddenWorkload) -> list[Form]:
    if peer == "hmmlearn":
        return [Form(peer, "hidden_hmmlearn.Runner")]
    if peer == "dynamax":
        return [Form("jax", "hidden_dynamax.Runner", {"batch": size}) for size in (20, workload.structures)]
    return [
        Form(peer, "hidden_pyagrum.Runner", {"engine": engine, "per_skeleton": per_skeleton})
        for engine in ("LazyPropagation", "ShaferShenoyInference")
        for per_skeleton in ([False, True] if workload.shape == "dags" else [False])
    ]


def _measure(shape: str, states: int, target: float, bench: Bench, name: str) -> Result:
    workload = HiddenWorkload(shape, states, bench.scaled(STRUCTURES[shape]))
    contenders = {"recnet": [Form("recnet", "hidden_recnet.Runner")]}
    contenders |= {peer: _forms(peer, workload) for peer in _PEERS[shape] if peer in bench.peers}
    outcome = bench.race(
        workload, contenders, tolerances=FLOAT64, roof="float64" if shape == "chains" else None
    )
    figures = speeds(outcome, workload.nodes)
    figures |= against_fastest(outcome, _PEERS[shape], "Times the fastest peer", target)
    if shape == "chains":
        figures |= share_of_roof(outcome, 6 * states**2 * workload.nodes)
    labels = {"Model, K": f"{TITLES[shape]}, {states}"}
    return Result(name, TABLE, labels, figures, outcome.notes, list(outcome.roof / 1e9))


CASES = [
    Case(f"em-{shape}-{states}", partial(_measure, shape, states, target), peers=_PEERS[shape])
    for (shape, states), target in _TARGETS.items()
]
