"""This module tells which workers can take tasks. Dask may pause one for good if it is short of memory."""

import time
from dataclasses import dataclass
from typing import Any

GRACE = 5.0
"""A paused worker has this many seconds to spill its data and go on."""


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    """This holds the addresses of the workers at one moment, by their status."""

    present: set[str]
    running: list[str]
    """These workers take new tasks. They are sorted."""
    stalled: set[str]
    """These workers have taken no task for `GRACE` seconds, and have none to finish."""


class Workers:
    def __init__(self, client: Any) -> None:
        self._client, self._idle_since = client, dict[str, float]()

    def status(self) -> WorkerStatus:
        # `scheduler_info` gives only a few workers in some versions of Dask.
        workers, now = self._client.sync(self._client.scheduler.identity)["workers"], time.monotonic()
        running = {address for address, worker in workers.items() if worker["status"] == "running"}
        self._idle_since = since = {
            address: self._idle_since.get(address, now)
            for address, worker in workers.items()
            if address not in running and not worker["metrics"].get("task_counts", {}).get("executing")
        }
        return WorkerStatus(set(workers), sorted(running), {at for at in since if now - since[at] >= GRACE})
