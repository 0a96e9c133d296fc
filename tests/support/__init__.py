"""Seeded generators that the tests of every room share."""

from pathlib import Path

from recnet.verify.random_data import random_records, random_structures
from tests.support.backends import Bound
from tests.support.parameters import randomise

__all__ = ["MODELS", "Bound", "random_records", "random_structures", "randomise"]

MODELS = Path(__file__).resolve().parents[2] / "examples" / "models"
