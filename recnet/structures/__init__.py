"""This package stores many structures in flat arrays, with no Python object per node."""

from recnet.structures.structures import Structures

__all__ = ["Structures"]
