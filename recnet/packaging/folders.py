"""A package's folder: its name, and how it is replaced without the loss of anyone's file."""

import keyword
import os
import re
import shutil
import sys
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from recnet._support.files import WriteError, draft_beside
from recnet.errors import RecnetError
from recnet.packaging.project import unchanged_files
from recnet.runtime.library import RECORD, SOURCE

MARK = '"""A model compiled by recnet. Edit the model and compile it again, not these files."""\n'
_OWN_FILES = ("__init__.py", "__pycache__", ".DS_Store", RECORD, SOURCE)
_OWN_PATTERN = re.compile(r"model-[0-9a-f]+\..*so|build(-(baseline|avx2|avx512))?\.json|.+\.egg-info")
_WHEELS = "dist"
"""Where `python -m build` puts its results. They outlive the package that they were made from."""


def package_name(stem: str, file: str) -> str:
    name = unicodedata.normalize("NFKC", stem)  # `import` looks a name up in this form.
    if not stem.strip("."):
        raise RecnetError(f"{file}: the package takes the file's name, which must be more than dots")
    if not name.isidentifier() or keyword.iskeyword(name):
        mended = re.sub(r"\W+", "_", name)
        mended = mended if mended.isidentifier() and not keyword.iskeyword(mended) else "my_model"
        # To `import_module`, a dot parts a package from its module.
        other_way = "" if "." in stem else f"use `importlib.import_module({stem!r}).Model`, or "
        message = (
            f"an `import` statement cannot name the package `{stem}`\n"
            f"help: {other_way}rename its folder, as to `{mended}`"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=4)
        return stem
    if name in sys.stdlib_module_names or name in ("numpy", "recnet", "recnet_dsl"):
        message = (
            f"the package `{name}` has the name of a module, so import it only from within another package"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return name


def require_replaceable(folder: Path) -> None:
    """Refuse a folder that holds a file which recnet did not write."""
    if folder.parent.exists() and not folder.parent.is_dir():
        raise WriteError(f"cannot write {folder}: {folder.parent} is no folder")
    if not folder.exists():
        return
    advice = "help: move it away, or choose another folder"
    if not folder.is_dir():
        raise WriteError(f"cannot write {folder}: a file has that name\n{advice}")
    names, init = sorted(path.name for path in folder.iterdir()), folder / "__init__.py"
    if names and not (init.is_file() and init.read_bytes().startswith(MARK.encode())):
        raise WriteError(f"cannot write {folder}: it exists, and is no package that recnet wrote\n{advice}")
    unchanged = unchanged_files(folder) | ({_WHEELS} if (folder / _WHEELS).is_dir() else set())
    for name in names:
        if name not in unchanged and name not in _OWN_FILES and not _OWN_PATTERN.fullmatch(name):
            raise WriteError(f"cannot replace {folder}: recnet did not write its file {name}\n{advice}")


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a package whole or not at all, in place of an earlier one."""
    target = Path(os.path.realpath(folder))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(target)
    draft.mkdir()
    try:
        for name, content in files.items():
            (draft / name).write_bytes(content)
        require_replaceable(folder)
        if (target / _WHEELS).is_dir():
            shutil.copytree(target / _WHEELS, draft / _WHEELS, symlinks=True)
        _publish(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, target: Path) -> None:
    """Swap whole folders: the old binary is not overwritten, since a process may have it mapped."""
    old = draft_beside(target)
    try:
        with suppress(FileNotFoundError):
            target.rename(old)
        draft.rename(target)
    except BaseException:
        with suppress(FileNotFoundError):
            old.rename(target)
        raise
    shutil.rmtree(old, ignore_errors=True)
