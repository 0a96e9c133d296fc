"""Files to and from `Structures`, with a module for each format."""

from recnet.formats.reading import read
from recnet.formats.writing import write

__all__ = ["read", "write"]
