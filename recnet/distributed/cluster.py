"""This executor keeps the parts on the workers of a Dask cluster.

A round is one task for each worker, pinned to it, so that Dask never moves a part to balance its load.
Tasks change nothing, so a round that loses a worker is simply run again, once the parts are back. So is
one whose worker stays paused, once its parts have other homes.
"""

import pickle
import threading
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from recnet._support.aligned import aligned_copy
from recnet._support.arguments import ArgumentError, listing
from recnet._support.extras import require
from recnet.backend import Arrays
from recnet.distributed.availability import Workers, WorkerStatus
from recnet.distributed.executors import PartitionExecutor, load
from recnet.distributed.paths import with_absolute_paths
from recnet.distributed.worker import PartError, PartWorker, Reply, Result, Task, perform
from recnet.structures import Structures

distributed = require("distributed", extra="dask", purpose="a cluster")

ATTEMPTS = 4
"""A round is tried this often. A part that kills each worker that it runs on must not be tried for ever."""
PATIENCE = 60.0
"""A part may be missing, or every worker paused, for this many seconds in which no worker does anything."""
_POLL = 0.25
_turn = threading.Lock()
"""A worker holds this lock in each task, since back ends and caught warnings cannot serve two threads."""


class Cluster(PartitionExecutor):
    """This executor has workers read the files, and leaves futures where they are."""

    all_at_hand = True

    def __init__(self, parts: Sequence[Any], options: Mapping[str, Any], client: Any) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise ArgumentError(f"`client` must be a synchronous `distributed.Client`, not {client!r}")
        if client.status != "running":
            raise ArgumentError("`client` is closed")
        super().__init__(parts)
        self._client, self._homes = client, list[str]()
        self._part_worker: PartWorker | None = None
        self._part_workers: dict[str, Any] = {}
        self._parts, self._options, self._workers = parts, with_absolute_paths(options), Workers(client)
        running = self._workers.status().running
        self._futures = [self._open(part, running) for part in range(len(parts))]

    def _open(self, part: int, workers: list[str]) -> Any:
        """Return a part's future. Files are dealt to the `workers` in turn."""
        if isinstance(given := self._parts[part], str):
            call = partial(_load, str(Path(given).absolute()), self._options)
        elif isinstance(given, Structures):
            call = partial(Reply, given)
        else:
            return given
        place = {"workers": [workers[part % len(workers)]], "allow_other_workers": True} if workers else {}
        return self._submit(recnet_open, pickle.dumps(call), **place)

    def _results(
        self, task: Task, part_worker: PartWorker | None, params: Arrays, parts: Sequence[int]
    ) -> Iterable[Result]:
        try:
            # As bytes, which Dask does not search for futures.
            return self._round(pickle.dumps((task, dict(params))), part_worker, parts)
        except Exception:
            # Dask has many errors for this, and cancels the parts as well.
            if self._client.status != "running":
                raise PartError("the connection to the cluster's scheduler is lost") from None
            raise

    def _round(self, work: bytes, part_worker: PartWorker | None, parts: Sequence[int]) -> list[Result]:
        for _ in range(ATTEMPTS):
            self._homes = self._homes or self._find_homes()
            shares: dict[str, list[int]] = {}
            for part in parts:
                shares.setdefault(self._homes[part], []).append(part)
            futures = [
                self._submit(
                    recnet_round,
                    work,
                    self._worker_at(home, part_worker),
                    own,
                    [self._futures[part] for part in own],
                    workers=[home],
                )
                for home, own in shares.items()
            ]
            with suppress(CancelledError, distributed.KilledWorker), self._watching(futures, list(shares)):
                found = {part: result for share in self._client.gather(futures) for part, result in share}
                return [found[part] for part in parts]
            self._homes, self._part_workers = [], {}
        raise PartError(
            f"a worker was lost or paused in each of {ATTEMPTS} attempts at one pass over the parts\n"
            "help: see the workers' logs; if they run out of memory, use more workers"
        )

    def _submit(self, *call: Any, **place: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # The parameters have to go.
            return self._client.submit(*call, pure=False, **place)

    def _worker_at(self, home: str, part_worker: PartWorker | None) -> Any:
        """Return the future of the model on one worker, which keeps it from round to round."""
        if part_worker is None:
            return None
        if part_worker is not self._part_worker:
            self._part_worker, self._part_workers = part_worker, {}
        if home not in self._part_workers:
            self._part_workers[home] = self._submit(
                recnet_open, pickle.dumps(partial(Reply, part_worker)), workers=[home]
            )
        return self._part_workers[home]

    def _find_homes(self) -> list[str]:
        """Wait until all parts are read, and return the address of the worker that is to work on each."""
        busy = time.monotonic()
        while True:
            self._check_parts()
            holders, status = self._client.who_has(self._futures), self._workers.status()
            held = [holders.get(future.key) or [] for future in self._futures]
            if all(held) and status.running:
                return _homes(held, status.running)
            tasks = self._client.processing()
            if status.running:
                self._reopen(
                    {key for worker in status.stalled for key in tasks.get(worker, ())}, status.running
                )
            if any(tasks.get(worker) for worker in status.present - status.stalled):
                busy = time.monotonic()
            elif time.monotonic() - busy > PATIENCE:
                raise self._stuck([part for part, own in enumerate(held) if not own], status)
            time.sleep(_POLL / 5)

    def _check_parts(self) -> None:
        for part, future in enumerate(self._futures):
            if future.status == "cancelled":
                raise PartError(
                    f"{self.names[part]}: this part is lost, and the cluster cannot make it again\n"
                    "help: scattered data goes with its worker; give files, or use `client.submit`"
                )
            if future.status == "error":
                error = future.exception()
                if isinstance(error, distributed.KilledWorker):
                    raise PartError(f"{self.names[part]}: each worker that read this part died")
                raise self._unreadable(part, error)

    def _reopen(self, keys: set[Any], workers: list[str]) -> None:
        """Deal out again the parts whose tasks have these keys."""
        for part, future in enumerate(self._futures):
            if future.key in keys:
                self._futures[part] = self._open(part, workers)

    def _stuck(self, missing: list[int], status: WorkerStatus) -> PartError:
        what = (
            f"{self.names[missing[0]]}: no worker has taken up this part" if missing else "no worker has run"
        )
        if paused := sorted(status.present.difference(status.running)):
            return PartError(
                f"{what} in {PATIENCE:g} s, and Dask has paused {listing(paused)} for lack of memory\n"
                "help: raise the workers' `memory_limit`, or use more workers and smaller parts"
            )
        return PartError(
            f"{what} in {PATIENCE:g} s\n"
            "help: check that the cluster has workers; `client.wait_for_workers` waits for them"
        )

    @contextmanager
    def _watching(self, futures: list[Any], homes: list[str]) -> Iterator[None]:
        """Cancel the futures if a worker goes or stalls: a pinned task would wait for it for ever."""
        over = threading.Event()

        def watch() -> None:
            # Where the scheduler itself has gone, the client cancels every future.
            with suppress(OSError, RuntimeError, CancelledError):
                while not over.wait(_POLL):
                    waiting = {home for home, future in zip(homes, futures, strict=True) if not future.done()}
                    status = self._workers.status()
                    lost = any(future.status == "lost" for future in self._futures)
                    if lost or waiting & status.stalled or not status.present.issuperset(homes):
                        self._client.cancel(futures)
                        return

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _homes(holders: list[list[str]], running: list[str]) -> list[str]:
    """Give each part a running worker that holds it, or else the least loaded one, which will fetch it."""
    homes = [min(set(own).intersection(running), default="") for own in holders]
    loads = Counter(homes)
    for part in (part for part, home in enumerate(homes) if not home):
        homes[part] = min(running, key=loads.__getitem__)
        loads[homes[part]] += 1
    return homes


# The two functions that workers run. Their names are what Dask's dashboard shows.


def recnet_open(call: bytes) -> Any:
    return pickle.loads(call)()


def recnet_round(
    work: bytes, opened: Reply | None, parts: list[int], data: list[object]
) -> list[tuple[int, Result]]:
    task, sent = pickle.loads(work)
    params = {name: aligned_copy(array, array.dtype) for name, array in sent.items()}
    part_worker = None if opened is None else opened.value
    with _turn:
        if part_worker is not None:
            part_worker.threads = distributed.get_worker().state.nthreads
        return [
            (part, perform(task, part_worker, params, part, one))
            for part, one in zip(parts, data, strict=True)
        ]


def _load(path: str, options: Mapping[str, Any]) -> Reply:
    with _turn:
        return load(path, options)
