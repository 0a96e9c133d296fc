"""This package handles data in parts, which are read one at a time or kept by a Dask cluster's workers."""

from recnet.distributed.parts import DataInParts, divide

__all__ = ["DataInParts", "divide"]
