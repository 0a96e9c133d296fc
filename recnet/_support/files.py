"""This module writes a file so that it is either whole or not there at all."""

import errno
import fcntl
import glob
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from recnet.errors import RecnetError

StrPath = str | os.PathLike[str]

_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")


class WriteError(RecnetError, OSError):
    """A file cannot be written."""


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` if the block ends well, and vanishes otherwise.

    A symbolic link is followed, and a file that is replaced keeps its permissions. What cannot be replaced
    (a device, a pipe, `/dev/stdout`) is written directly. A reader that closes its pipe early raises
    `BrokenPipeError`; every other failure of the system is a `RecnetError`. The draft that a killed
    process leaves is removed by the next write to the same path.
    """
    with reporting(path):
        if is_stream(path):
            descriptor = _descriptor(path)
            # Opening /dev/stdout anew would empty a file that the shell had opened for appending.
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
                yield stream
            return
        target = _target(path)
        _remove_abandoned_drafts(target)
        with _draft(target) as (draft, file):
            with suppress(OSError):  # there is no old file, or the file system has no permissions
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)


def check_writable(path: StrPath) -> None:
    """Raise now the error that `atomic_write(path)` would raise on opening. Nothing is left or changed."""
    with reporting(path):
        if not is_stream(path):
            with _draft(_target(path)):
                pass
        elif (descriptor := _descriptor(path)) is not None:
            os.fstat(descriptor)
        elif not os.access(path, os.W_OK):
            raise _failure(errno.EACCES)


@contextmanager
def reporting(path: StrPath) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names the file and the cause."""
    if "\0" in os.fspath(path) or not os.fspath(path):
        raise WriteError(f"cannot write {os.fspath(path)!r}: that is no file name")
    try:
        yield
    except (BrokenPipeError, RecnetError):
        raise
    except OSError as error:
        causes = {
            errno.ENOENT: f"the folder {Path(path).parent} does not exist",
            errno.EISDIR: "it is a folder",
            errno.ENOSPC: "the disk is full (no space left on device)",
        }
        cause = causes.get(error.errno or 0) or (error.strerror or str(error)).lower()
        raise WriteError(f"cannot write {os.fspath(path)}: {cause}") from error


def draft_beside(target: Path) -> Path:
    """Return an unused hidden name, from which a rename to `target` is atomic."""
    return target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")


def _descriptor(path: StrPath) -> int | None:
    """Return the file descriptor that a path such as `/dev/stdout` names, if any."""
    name = Path(path)
    if str(name.parent) in _DESCRIPTOR_FOLDERS and name.name.isdecimal():
        return int(name.name)
    return _DESCRIPTORS.get(str(name))


def is_stream(path: StrPath) -> bool:
    """Tell whether `path` is a device, a pipe or an open file of this process, which cannot be replaced."""
    name = Path(path)
    return _descriptor(path) is not None or (name.exists() and not name.is_file() and not name.is_dir())


def _target(path: StrPath) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise _failure(errno.ELOOP)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise _failure(errno.EISDIR)
    # A rename asks only the folder, and would override the protection of the file itself.
    if target.exists() and not os.access(target, os.W_OK):
        raise _failure(errno.EACCES)
    return target


@contextmanager
def _draft(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Open a new file beside `target`, which is locked while its writer lives, and removed at the end."""
    while True:
        draft = draft_beside(target)
        try:
            with draft.open("xb") as file:
                with suppress(OSError):  # Where there are no locks, no draft is taken for abandoned.
                    fcntl.flock(file, fcntl.LOCK_EX)
                if draft.exists():  # Another writer may have removed it before it was locked.
                    yield draft, file
                    return
        finally:
            with suppress(OSError):
                draft.unlink()


def _remove_abandoned_drafts(target: Path) -> None:
    """Remove the drafts of `target` that a killed writer has left."""
    with suppress(OSError):
        for draft in target.parent.glob(f".{glob.escape(target.name[:40])}.{'[0-9a-f]' * 12}.tmp"):
            with suppress(OSError):
                if draft.is_file():
                    with draft.open("rb") as file:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        draft.unlink()


def _failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))
