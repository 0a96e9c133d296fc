"""The predictive distributions and the posterior draws of a call, whatever its model hides."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.predictive.mixture import Mixture, Reals, mixed
from recnet.runtime.classes import Case, Mixed
from recnet.runtime.emissions import Emissions
from recnet.runtime.executor import Call, Ids
from recnet.runtime.gaussian import GaussianInference
from recnet.runtime.hidden import Inference, is_forest
from recnet.runtime.posterior import LogWeights, Posterior, sums_below

Mixtures = dict[str, Mixture]
Results = dict[str, NDArray[Any]]


def predictive(call: Call, inference: object, rows: Arrays, *, below: bool) -> Mixtures | None:
    """`Backend.predictive`, by the call's inference, which is None if nothing is hidden."""
    if not rows:
        return {}
    if isinstance(inference, Mixed):
        return _over_classes(call, inference, rows, below=below)
    found = _given_classes(call, inference, rows, below=below, weigh=False)
    return found and found[0]


def draw(call: Call, inference: object, seed: int, ids: Ids) -> Results:
    """`Backend.draw`, in the structures `ids` at least."""
    if isinstance(inference, Inference):
        return Posterior(call).draw(seed, ids)
    if isinstance(inference, GaussianInference):
        return inference.draw(seed)
    if not isinstance(inference, Mixed):
        return {}
    chosen, sizes = inference._drawn(inference._shares(), seed), np.diff(call.data.structures.offsets)
    results = {name: np.zeros(len(chosen), np.int64) for name in inference.cases[0].call.codes}
    by_structure = {v.name for v in call.executor.library.signature.variables if v.by_structure}
    for number in np.unique(chosen).tolist():
        case, own = inference.cases[number], chosen == number
        for name, code in case.call.codes.items():
            results[name][own] = code
        nodes = np.repeat(own, sizes)
        for name, values in draw(case.call, case.inference, seed, np.flatnonzero(own)).items():
            rows = own if name in by_structure else nodes
            results.setdefault(name, values)[rows] = values[rows]
    return results


def _given_classes(
    call: Call, inference: object, rows: Arrays, *, below: bool, weigh: bool
) -> tuple[Mixtures, Reals] | None:
    """The mixtures; and if it is to `weigh`, the log-probability of the evidence strictly below each node."""
    predictions, structures = call.executor.manifest.predictions, call.data.structures
    assert predictions
    if weigh and not is_forest(structures):
        return None
    emissions = [emission for emission in predictions.emissions if emission.variable in rows]
    readers, evidence = [each for each in emissions if each.parents], np.zeros(structures.offsets[-1])
    written_out = [emission.variable for emission in emissions]
    normal = {name: own for name, own in rows.items() if name not in written_out}
    mixtures: Mixtures | None = {}
    weights: LogWeights = {}
    if isinstance(inference, GaussianInference) and (normal or weigh):
        mixtures = inference.predictive(normal, below=below)
        if weigh and mixtures is not None:
            evidence = inference.evidence_below()
    elif isinstance(inference, Inference) and readers and not below:
        weights = Posterior(call).smoothed(readers, inference)
    elif isinstance(inference, Inference) and (readers or weigh):
        if (found := Posterior(call).ahead(readers, weigh=weigh)) is None:
            return None
        weights, evidence = found[0], evidence if found[1] is None else found[1]
    if mixtures is None:
        return None
    if emissions or weigh:
        written = Emissions(call, rows)
        mixtures |= {e.variable: written.mixture(e, weights.get(e.variable), below=below) for e in emissions}
        evidence = evidence + sums_below(structures, written.likelihoods) if weigh else evidence
    return mixtures, evidence


def _over_classes(call: Call, classes: Mixed, rows: Arrays, *, below: bool) -> Mixtures | None:
    structures, variables = (
        call.data.structures,
        {v.name: v for v in call.executor.library.signature.variables},
    )
    with np.errstate(divide="ignore"):
        priors = classes.log_priors(call.prepared.everything) if below else np.log(classes._shares())
    parts: dict[str, list[tuple[Mixture, Reals]]] = {name: [] for name in rows}
    for case, prior in zip(classes.cases, priors, strict=True):
        if not (prior > -np.inf).any():
            continue
        if (found := _given_classes(case.call, case.inference, rows, below=below, weigh=below)) is None:
            return None
        by_structure, by_node = _ruled_out(classes, case) if below else (0, 0)
        prior, evidence = prior + by_structure, np.append(found[1] + by_node, 0)
        for name, mixture in found[0].items():
            if variables[
                name
            ].by_structure:  # Node -1, the supersource of an empty structure, has no evidence.
                logs = prior, evidence[structures.supersources]
            else:
                logs = np.repeat(prior, np.diff(structures.offsets)), evidence[:-1]
            parts[name].append((replace(mixture, log_evidence=logs[1][rows[name]]), logs[0][rows[name]]))
    with np.errstate(invalid="ignore"):
        return {name: mixed([m for m, _ in own], [p for _, p in own]) for name, own in parts.items()}


def _ruled_out(classes: Mixed, case: Case) -> tuple[Reals, Reals]:
    """Give -inf by structure, and above each node, where a state that the class decides is contradicted."""
    structures = case.call.data.structures
    by_structure, by_node = np.zeros(len(structures)), np.zeros(structures.offsets[-1])
    for name, wrong in classes._contradictions(case).items():
        (by_structure if classes._variables[name].by_structure else by_node)[wrong] = -np.inf
    return by_structure, sums_below(structures, by_node) if by_node.any() else by_node
