"""Which of a cluster's workers can be counted on. Dask pauses one that is short of memory, maybe for good."""

import time
from dataclasses import dataclass
from typing import Any

GRACE = 5.0
"""The seconds that a paused worker is given to spill its data and go on."""


@dataclass(frozen=True, slots=True)
class Roll:
    """The workers' addresses at one moment."""

    present: set[str]
    running: list[str]
    """Those that take new tasks, in order."""
    stalled: set[str]
    """Those that have taken none for `GRACE`, and have none to finish."""


class Workers:
    def __init__(self, client: Any) -> None:
        self._client, self._idle_since = client, dict[str, float]()

    def roll(self) -> Roll:
        # `scheduler_info` gives only a few workers in some versions of Dask.
        workers, now = self._client.sync(self._client.scheduler.identity)["workers"], time.monotonic()
        running = {address for address, worker in workers.items() if worker["status"] == "running"}
        self._idle_since = since = {
            address: self._idle_since.get(address, now)
            for address, worker in workers.items()
            if address not in running and not worker["metrics"].get("task_counts", {}).get("executing")
        }
        return Roll(set(workers), sorted(running), {at for at in since if now - since[at] >= GRACE})
