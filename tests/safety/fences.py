"""A plugin for sanitized runs. It forbids the slack that aligning leaves around a parameter."""

import ctypes

from recnet._support import aligned

_poison = ctypes.CDLL(None)["__asan_poison_memory_region"]
_poison.argtypes, _poison.restype = (ctypes.c_void_p, ctypes.c_size_t), None
_aligned = aligned._aligned


def _fenced(allocate, shape, dtype):
    # NumPy recycles blocks under 1 KiB without telling the sanitizer, which would leave them forbidden.
    array = _aligned(lambda size, kind: allocate(size + 1024, kind), shape, dtype)
    block, start = array.base.ctypes.data, array.ctypes.data
    _poison(block, start - block)
    _poison(start + array.nbytes, block + array.base.nbytes - start - array.nbytes)
    return array


aligned._aligned = _fenced
