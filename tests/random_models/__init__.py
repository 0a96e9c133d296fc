"""Random models, compiled and put through the checks of `trial.py`.

`python -m tests.random_models --help` tells how to run a campaign. `found/` keeps the smallest model of each
fault that one has met.
"""

from pathlib import Path

from tests.random_models.compare import Outcome, compare
from tests.random_models.models import random_model

__all__ = ["FOUND", "Outcome", "compare", "random_model"]

FOUND = Path(__file__).parent / "found"
