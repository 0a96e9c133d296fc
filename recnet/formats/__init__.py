"""This package reads and writes `Structures`, with a module for each file format."""

from recnet.formats.reading import read
from recnet.formats.writing import write

__all__ = ["read", "write"]
