"""Random models, compiled and put through the checks of `trial.py`.

`python -m tests.random_models --help` tells how to run a campaign. `found/` keeps the smallest model of each
fault that one has met.
"""

from pathlib import Path

from tests.random_models.compare import Outcome, compare
from tests.random_models.generators import generator_model
from tests.random_models.graphs import graph_model
from tests.random_models.models import ordinary_model
from tests.random_models.statistical import statistical_model

__all__ = [
    "FOUND",
    "GENERATORS_FROM",
    "GRAPHS_FROM",
    "STATISTICAL_FROM",
    "Outcome",
    "compare",
    "random_model",
]

FOUND = Path(__file__).parent / "found"
STATISTICAL_FROM = 2000
"""The first seed whose model has the constructs of `statistical.py`."""
GRAPHS_FROM = 4000
"""The first seed whose model has those of `graphs.py`."""
GENERATORS_FROM = 6000
"""The first seed whose model is a generator."""


def random_model(seed):
    """A valid `Program`, whose `str` is its text."""
    if seed >= GENERATORS_FROM:
        return generator_model(seed)
    if seed >= GRAPHS_FROM:
        return graph_model(seed)
    return statistical_model(seed) if seed >= STATISTICAL_FROM else ordinary_model(seed)
