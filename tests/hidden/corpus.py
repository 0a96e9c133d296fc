"""The models in `cases`, random data for them, and all that a back end says about it."""

from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet.reference.expected_counts import exposed
from recnet.verify.comparison import comparable
from tests.support import Bound, random_structures, randomise

CASES = sorted((Path(__file__).parent / "cases").glob("*.rn"))
each_case = pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)


def set_up(path, count, seed, max_nodes=8, **options):
    """The interpreted model at random parameters, and structures for it, of which the third is empty."""
    model = recnet.compile(path, backend="reference")
    data = random_structures(model.network.signature, count, seed, max_nodes, empty=True, **options)
    model.prepare(data)
    return randomise(model, seed), data


def possible(model, data):
    return data[np.flatnonzero(model.log_likelihood(data) > -np.inf)]


def can_filter(model, data):
    return model.network.classification.causality != "non-causal" and data.indegrees.max(initial=0) <= 1


def results(model, data, judge):
    """By name. The interpreted model `judge` weighs the decoded assignment, since several may tie."""
    bound = Bound(model, data)
    statistics, decoded = bound.statistics(), bound.decode()
    groups = {
        "posterior": bound.posteriors(),
        "output": bound.outputs(),
        "state": bound.states(),
        "gradient": bound.gradient(objective=False),
        "undecoded": {name: codes < 0 for name, codes in decoded.items()},
        "exposure": {name: x for name, x in statistics.exposure.items() if name in exposed(model.network)},
    }
    found = {
        "log-likelihood": bound.log_likelihood(),
        "log-likelihood of the E-step": statistics.log_likelihood,
        "decoded assignment": Bound(judge, data).log_weights(decoded),
    }
    rest = possible(judge, data)
    bound = Bound(model, rest)
    statistics = bound.statistics()
    groups |= {
        "whole gradient": bound.gradient(objective=True),
        "gradient of the E-step": statistics.gradient,
    }
    found |= {
        "objective": np.array(bound.objective()),
        "objective of the E-step": np.array(statistics.objective),
    }
    for group in "gradient", "whole gradient", "gradient of the E-step":
        groups[group] = comparable(model, groups[group])
    if can_filter(model, rest):
        groups["filtered"] = bound.filter()
    return found | {f"{group} {name}": x for group, arrays in groups.items() for name, x in arrays.items()}


def assert_close(found, expected, tolerance=1e-9):
    """Two dictionaries of arrays agree, relative to the largest finite entry of each array."""
    assert sorted(found) == sorted(expected), f"only one side has {sorted(found.keys() ^ expected.keys())}"
    wrong = {}
    for name, wanted in expected.items():
        assert found[name].shape == wanted.shape, name
        same, finite = found[name] == wanted, np.isfinite(wanted)
        errors = np.abs(found[name][~same].astype(float) - wanted[~same])
        error = errors.max(initial=0) / max(np.abs(wanted[finite]).max(initial=0), 1e-3)
        if not error <= tolerance:
            wrong[name] = float(error)
    assert not wrong, f"relative errors: {wrong}"
