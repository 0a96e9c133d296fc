"""The resident memory of this process, in bytes, as Linux reports it."""

import ctypes
import gc
from pathlib import Path


def settled() -> int:
    """What is in use once all that is free has gone back to the system. The peak starts again from here."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def peak() -> int:
    return _status("VmHWM")


def _status(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])
