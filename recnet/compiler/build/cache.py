"""The folder in which built models are kept. Any part of it may be deleted at any time.

index/REQUEST.json   the key and the description of one unit of a model, on one toolchain and CPU
builds/KEY/          a binary, its `.pyx`, its ingredients and its log; never changed once it is there
locks/KEY            held while KEY is built
work/                builds that are under way, failed or were killed
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recnet.errors import BuildError
from recnet.runtime.library import Build, Damaged, read_sealed, write_sealed

LOCK_SECONDS = 120.0
"""How long to wait for another builder, which may have been suspended."""
_KEEP_WORK_SECONDS = 24 * 3600
_PARTS = ("index", "builds", "locks", "work")


def cache_folder() -> Path:
    """RECNET_CACHE, or the user's cache folder."""
    if chosen := os.environ.get("RECNET_CACHE"):
        # Unlike `Path.expanduser`, this does not raise for a user who has no home.
        return Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111
    from platformdirs import user_cache_path

    return user_cache_path("recnet")


def new_folder(within: Path | None = None, prefix: str | None = None) -> Path:
    """An empty private folder; by default among the system's temporary files."""
    import tempfile

    return Path(tempfile.mkdtemp(dir=within, prefix=prefix))


@dataclass(frozen=True)
class Cache:
    """A cache folder. Reading takes no lock and writes nothing. An unusable cache raises `OSError`."""

    root: Path

    def recall(self, request: str) -> tuple[Build, dict[str, Any]] | None:
        """The build and the description that `remember` stored, if both are whole."""
        try:
            entry = read_sealed(self._part("index") / f"{request}.json")
        except (Damaged, OSError):
            return None
        found = self._find(entry["key"])
        return (found, entry["description"]) if found else None

    def remember(self, request: str, build: Build, description: Mapping[str, Any]) -> None:
        with self._workspace() as folder:
            write_sealed(folder / "entry", {"key": build.folder.name, "description": description})
            (folder / "entry").replace(self._part("index") / f"{request}.json")

    def obtain(self, key: str, fill: Callable[[Path], None]) -> Build:
        """The build `key`. If there is none, `fill` makes it in an empty folder."""
        if found := self._find(key):
            return found
        self._create()
        with self._lock(key):
            if found := self._find(key):
                return found
            self._sweep()
            with self._workspace() as folder:
                fill(folder)
                return self._publish(folder, key)

    def withdraw(self, key: str) -> Path:
        """Move a build into `work`, and say where. A process that has its binary mapped is not disturbed."""
        place = new_folder(self._part("work")) / "withdrawn"
        with suppress(FileNotFoundError):
            (self._part("builds") / key).rename(place)
        return place

    def _find(self, key: str) -> Build | None:
        try:
            return Build.read(self._part("builds") / key)
        except (Damaged, OSError):
            return None

    def _publish(self, folder: Path, key: str) -> Build:
        place = self._part("builds") / key
        for _ in range(3):
            try:
                folder.rename(place)
            except OSError:
                # Either another builder won, and its copy is as good, or what lies there is damaged.
                if not self._find(key):
                    self.withdraw(key)
            if found := self._find(key):
                return found
        raise OSError(f"the finished build could not be moved to {place}")

    def _create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in _PARTS:
            (self.root / name).mkdir(mode=0o700, exist_ok=True)

    def _part(self, name: str) -> Path:
        """One of the cache's folders, if nobody else could have put code in it."""
        folder = self.root / name
        status = folder.stat()
        if status.st_uid not in (os.geteuid(), 0) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"other users can write to {folder}")
        return folder

    @contextmanager
    def _workspace(self) -> Iterator[Path]:
        self._create()
        folder = new_folder(self._part("work"))
        failed = False
        try:
            yield folder
        except BuildError:
            failed = any(folder.iterdir())  # The error names the log in it.
            raise
        finally:
            if not failed:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _lock(self, key: str) -> Iterator[None]:
        """Hold a build's lock if it can be had. It only saves duplicate work, so the build needs none."""
        from filelock import FileLock

        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):  # A timeout is an OSError.
                held.enter_context(FileLock(self._part("locks") / key, timeout=LOCK_SECONDS))
            yield

    def _sweep(self) -> None:
        for folder in self._part("work").iterdir():
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _KEEP_WORK_SECONDS:
                    shutil.rmtree(folder)
