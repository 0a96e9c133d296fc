"""This module finds how many threads the process can keep busy."""

import os
from pathlib import Path

from recnet_dsl._host.cgroups import cgroup_limits


def usable_cores(root: Path = Path("/")) -> int:
    """Count the cores in this process's affinity mask, or fewer where a cgroup limits its processor time."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = cgroup_limits(root, "cpu", v1=("cpu.cfs_quota_us", "cpu.cfs_period_us"), v2=("cpu.max",))
    # Rounded down: a thread that is throttled holds up the others.
    return max(1, min([allowed, *(numbers[0] // numbers[1] for numbers in quotas if len(numbers) == 2)]))
