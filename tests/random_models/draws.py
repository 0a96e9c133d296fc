"""Whether a model's draws follow its own likelihood, which the other checks have judged.

Over draws from p, the slope of log p towards any other parameters has a mean of zero. So thousands of draws
take two passes to check, and no interpreter.
"""

import math

import numpy as np

from recnet.structures import Structures
from recnet_dsl.network import expressions as e
from recnet_dsl.network.families import FAMILIES
from recnet_dsl.types import Categorical
from tests.support import randomise

COPIES, STEP = 400, 1e-6
DEVIATIONS = 6
"""Chance takes the mean of a sound model further about once in a billion times."""


def likelihood_describes_draws(model):
    """Whether the likelihood is the density of the draws.

    It is not if a slot for unseen values holds some probability, if one attribute would hold two variables,
    or if a hidden variable may choose between densities of different measures.
    """
    variables = model.network.variables.values()
    drawn = [v for v in variables if v.random]
    if any(v.declared for v in drawn):
        return False
    laws = [model.network.equations[v.name].value for v in drawn if not isinstance(v.type, Categorical)]
    if any(v.hidden for v in variables) and any(len(_measures(law)) > 1 for law in laws):
        return False
    if any(isinstance(v.type, Categorical) and not isinstance(v.type.size, int) for v in drawn):
        return False
    attributes = [v.attribute for v in variables if v.attribute and v.history is None]
    return any(v.role == "output" for v in drawn) and all(attributes.count(v.attribute) <= 1 for v in drawn)


def _measures(law):
    """What the branches of a distribution have densities with respect to."""
    if isinstance(law, e.If):
        return _measures(law.then) | _measures(law.otherwise)
    if law.family == "ZeroInflated":
        return {inner if inner == "counts" else f"{inner} and 0" for inner in _measures(law.args[1])}
    return {"counts" if FAMILIES[law.family].discrete else "circle" if law.family == "VonMises" else "line"}


def bias(model, data, seed):
    """How the draws over copies of `data` depart from the likelihood. The model's parameters change."""
    drawn = model.sample(Structures.concat([data] * COPIES), seed=seed)
    here, before = model.log_likelihood(drawn), dict(model.params)
    if not np.isfinite(here).all():
        return {"draws": f"{np.count_nonzero(~np.isfinite(here))} are impossible"}
    other = dict(randomise(model, seed + 1).params)
    model.params.update({name: x + STEP * (other[name] - x) for name, x in before.items()})
    slopes = (model.log_likelihood(drawn) - here) / STEP
    # The second term allows for a rare value that was never drawn, and so left no spread.
    allowed = DEVIATIONS * slopes.std() / math.sqrt(len(slopes)) + 20 / len(slopes)
    if abs(slopes.mean()) <= allowed:
        return {}
    return {"draws": f"a mean slope of {slopes.mean():.3g}, where chance gives up to {allowed:.3g}"}
