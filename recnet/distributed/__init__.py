"""Data in parts: files that are read one at a time, or that the workers of a Dask cluster keep."""

from recnet.distributed.divided import Divided, divide

__all__ = ["Divided", "divide"]
