"""What Linux's control groups allow this process."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path


def cgroup_limits(
    root: Path, controller: str, *, v1: Sequence[str], v2: Sequence[str]
) -> Iterator[list[int]]:
    """The numbers in the named files, for each of this process's groups that sets a limit."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines()
    except (OSError, ValueError):
        return
    for membership in memberships:
        controllers, _, group = membership.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / (controller if controllers else "")
        own = Path(group.lstrip("/"))
        # A group is bound by its ancestors too. One without a limit holds "max" or -1, or has no such file.
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):
                contents = [(mount / folder / name).read_bytes() for name in (v1 if controllers else v2)]
                numbers = [int(word) for content in contents for word in content.split()]
                if numbers and min(numbers) > 0:
                    yield numbers
