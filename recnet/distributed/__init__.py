"""This package handles data in parts, which are read one at a time or kept by a Dask cluster's workers."""

from recnet.distributed.divided import Divided, divide

__all__ = ["Divided", "divide"]
