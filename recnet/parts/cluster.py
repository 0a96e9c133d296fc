"""Parts that the workers of a Dask cluster keep.

A round is one task for each worker, pinned to it, so that Dask never moves a part to balance its load.
Tasks change nothing, so a round that loses a worker is simply run again, once the parts are back.
"""

import pickle
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from recnet.aligned import aligned_copy
from recnet.arguments import ArgumentError
from recnet.backend import Arrays
from recnet.extras import require
from recnet.parts.keepers import Keeper, load
from recnet.parts.station import PartError, Reply, Result, Station, Task, perform
from recnet.structures import Structures

distributed = require("distributed", extra="dask", purpose="a cluster")

ATTEMPTS = 4
"""Of one round. A part that kills each worker that it runs on must not be tried for ever."""
PATIENCE = 60.0
"""The seconds for which a part may be missing while no worker does anything."""
_POLL = 0.25
_turn = threading.Lock()
"""On a worker: neither a back end nor the catching of warnings can serve two threads."""


class Cluster(Keeper):
    """Workers read the files. Futures stay where they are."""

    all_at_hand = True

    def __init__(self, parts: Sequence[Any], options: Mapping[str, Any], client: Any) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise ArgumentError(f"`client` must be a synchronous `distributed.Client`, not {client!r}")
        if client.status != "running":
            raise ArgumentError("`client` is closed")
        super().__init__(parts)
        self._client, self._homes = client, list[str]()
        self._station: Station | None = None
        self._stations: dict[str, Any] = {}
        self._futures = []
        workers = sorted(client.nthreads())
        for at, part in enumerate(parts):
            if isinstance(part, str):
                part = pickle.dumps(partial(_load, str(Path(part).absolute()), options))
            elif isinstance(part, Structures):
                part = pickle.dumps(partial(Reply, part))
            if isinstance(part, bytes):
                place = (
                    {"workers": [workers[at % len(workers)]], "allow_other_workers": True} if workers else {}
                )
                part = self._submit(recnet_open, part, **place)
            self._futures.append(part)

    def _results(
        self, task: Task, station: Station | None, params: Arrays, parts: Sequence[int]
    ) -> Iterable[Result]:
        try:
            # As bytes, which Dask does not search for futures.
            return self._round(pickle.dumps((task, dict(params))), station, parts)
        except Exception:
            # Dask has many errors for this, and cancels the parts as well.
            if self._client.status != "running":
                raise PartError("the connection to the cluster's scheduler is lost") from None
            raise

    def _round(self, work: bytes, station: Station | None, parts: Sequence[int]) -> list[Result]:
        for _ in range(ATTEMPTS):
            self._homes = self._homes or self._find_homes()
            shares: dict[str, list[int]] = {}
            for part in parts:
                shares.setdefault(self._homes[part], []).append(part)
            futures = [
                self._submit(
                    recnet_round,
                    work,
                    self._station_at(home, station),
                    own,
                    [self._futures[part] for part in own],
                    workers=[home],
                )
                for home, own in shares.items()
            ]
            with suppress(CancelledError, distributed.KilledWorker), self._watching(futures, set(shares)):
                found = {part: result for share in self._client.gather(futures) for part, result in share}
                return [found[part] for part in parts]
            self._homes, self._stations = [], {}
        raise PartError(
            f"a worker was lost in each of {ATTEMPTS} attempts at one pass over the parts\n"
            "help: see the workers' logs; if they run out of memory, use more workers"
        )

    def _submit(self, *call: Any, **place: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # The parameters have to go.
            return self._client.submit(*call, pure=False, **place)

    def _station_at(self, home: str, station: Station | None) -> Any:
        """The future of the model on one worker, which keeps it from round to round."""
        if station is None:
            return None
        if station is not self._station:
            self._station, self._stations = station, {}
        if home not in self._stations:
            self._stations[home] = self._submit(
                recnet_open, pickle.dumps(partial(Reply, station)), workers=[home]
            )
        return self._stations[home]

    def _find_homes(self) -> list[str]:
        """The worker that has each part, once all are read."""
        busy = time.monotonic()
        while True:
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
            holders = self._client.who_has(self._futures)
            homes = [min(holders.get(future.key) or [""]) for future in self._futures]
            if all(homes):
                return homes
            if any(self._client.processing().values()):
                busy = time.monotonic()
            elif time.monotonic() - busy > PATIENCE:
                raise PartError(
                    f"{self.names[homes.index('')]}: no worker has taken up this part in {PATIENCE:g} s\n"
                    "help: check that the cluster has workers; `client.wait_for_workers` waits for them"
                )
            time.sleep(_POLL / 5)

    @contextmanager
    def _watching(self, futures: list[Any], homes: set[str]) -> Iterator[None]:
        """Cancel the futures if one of their workers goes: a pinned task would wait for it for ever."""
        over = threading.Event()

        def watch() -> None:
            # Where the scheduler itself has gone, the client cancels every future.
            with suppress(OSError, RuntimeError, CancelledError):
                while not over.wait(_POLL):
                    if not homes <= self._client.nthreads().keys():
                        self._client.cancel(futures)
                        return

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()


# The two functions that workers run. Their names are what Dask's dashboard shows.


def recnet_open(call: bytes) -> Any:
    return pickle.loads(call)()


def recnet_round(
    work: bytes, opened: Reply | None, parts: list[int], data: list[object]
) -> list[tuple[int, Result]]:
    task, sent = pickle.loads(work)
    params = {name: aligned_copy(array, array.dtype) for name, array in sent.items()}
    station = None if opened is None else opened.value
    with _turn:
        if station is not None:
            station.threads = distributed.get_worker().state.nthreads
        return [
            (part, perform(task, station, params, part, one)) for part, one in zip(parts, data, strict=True)
        ]


def _load(path: str, options: Mapping[str, Any]) -> Reply:
    with _turn:
        return load(path, options)
