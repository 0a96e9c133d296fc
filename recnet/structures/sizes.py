"""This module measures the memory that an object holds.

Dask asks through `__sizeof__` to decide what to spill.
"""

import gc
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType

import numpy as np

_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)


def bytes_held(root: object) -> int:
    """The bytes of `root` and of all the data that it refers to, each object counted once."""
    total, seen, waiting = 0, set(), [root]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, _CODE):
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray):
            total += item.nbytes
        else:
            # The `__sizeof__` of another class may count what it refers to.
            total += sys.getsizeof(item) if type(item).__module__ == "builtins" else object.__sizeof__(item)
            waiting += gc.get_referents(item)
    return total
