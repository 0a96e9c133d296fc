"""How many threads this process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The cores in this process's affinity mask, or fewer where a cgroup limits its processor time."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Rounded down: a thread that is throttled holds up the others.
    return max(1, min([allowed, *map(math.floor, _quotas(root))]))


def _quotas(root: Path) -> Iterator[float]:
    try:
        memberships = (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines()
    except (OSError, ValueError):
        return
    for membership in memberships:
        controllers, _, group = membership.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            # A group without a quota holds "max" or -1, or has no such file.
            with suppress(OSError, ValueError):
                words = b" ".join((mount / folder / name).read_bytes() for name in files).split()
                quota, period = map(int, words)
                if quota > 0 and period > 0:
                    yield quota / period
