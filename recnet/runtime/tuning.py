"""How the runner divides its work. None of this changes a result beyond rounding."""

from collections.abc import Mapping
from typing import Any

# A pass should keep its rows in a second-level cache, which has 512 KiB or more on current processors.
_PASS_BYTES = 256 << 10
# But tiles need several rows at a time, so a pass grows until its waves are this wide on average ...
_WAVE_WIDTH = 24
# ... or its rows take this much memory.
_MOST_BYTES = 256 << 20
# A node with fewer multiply-adds than this waits on memory and not on tiles, so half that width will do.
_LIGHT_OPERATIONS = 4_000
# A thread must have this many multiply-adds to do, or waking it costs more than it saves.
_THREAD_OPERATIONS = 3_000_000


def tuning(manifest: Mapping[str, Any], itemsize: int) -> tuple[int, int, int, int, int]:
    """What `Runner` takes under that name."""
    schedule = 8 * (len(manifest["columns"]) + 3)
    inference = schedule + itemsize * manifest["state_reals"]
    training = schedule + itemsize * max(manifest["kept_reals"], manifest["state_reals"])
    return (
        _PASS_BYTES // inference,
        _PASS_BYTES // training,
        _WAVE_WIDTH // 2 if manifest["operations"] < _LIGHT_OPERATIONS else _WAVE_WIDTH,
        max(1, _MOST_BYTES // training),
        max(1, _THREAD_OPERATIONS // max(1, manifest["operations"])),
    )
