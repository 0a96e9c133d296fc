"""Whether a model's draws follow its own likelihood, which the other checks have judged.

Over draws from p, the slope of log p towards any other parameters has a mean of zero. So thousands of draws
take two passes to check, and no interpreter.
"""

import math

import numpy as np

from recnet.structures import Structures
from recnet_dsl.network.types import Categorical
from tests.support import randomise

COPIES, STEP = 400, 1e-6
DEVIATIONS = 6
"""Chance takes the mean of a sound model further about once in a billion times."""


def likelihood_describes_draws(model):
    """Not if a slot for unseen values holds some probability, or one attribute would hold two variables."""
    variables = model.network.variables.values()
    drawn = [v for v in variables if v.random]
    if any(isinstance(v.type, Categorical) and not isinstance(v.type.size, int) for v in drawn):
        return False
    attributes = [v.attribute for v in variables if v.attribute and v.history is None]
    return any(v.role == "output" for v in drawn) and all(attributes.count(v.attribute) <= 1 for v in drawn)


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
