"""A compiled model as an importable package, which needs no C compiler and no cache."""

import importlib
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
from typing import Any

import numpy as np

import recnet_dsl
from recnet import runtime
from recnet.compiler import cpu
from recnet.compiler.toolchain import SUFFIX
from recnet.errors import BuildError, RecnetError
from recnet.files import StrPath, WriteError, reporting
from recnet.packaged import PackagedModel
from recnet.runtime.library import (
    RECEIPT,
    SOURCE,
    Build,
    Damaged,
    Library,
    open_library,
    read_sealed,
    write_sealed,
)

# Packages that were written earlier import the first two of these, so they may never change.
__all__ = ["PackagedModel", "open_package", "write_package"]

_RECORD = "model.json"
_MARK = '"""A model compiled by recnet. Edit the model and compile it again, not these files."""\n'
_INIT = f"""{_MARK}
from recnet.package import PackagedModel, open_package

__all__ = ["Model"]


class Model(PackagedModel):
    _library = open_package(__file__)
"""
_OWN_FILES = ("__init__.py", "__pycache__", ".DS_Store", _RECORD, RECEIPT, SOURCE)
_OWN_BINARY = re.compile(r"model-[0-9a-f]+\..*so")


def write_package(
    text: str, directory: StrPath, *, file: str, constants: Mapping[str, float] | None, dtype: str | None
) -> Path:
    """Compile a model into `directory/<stem of file>`, whole or not at all, and give that folder.

    A text from no file, such as `<stdin>`, is named after its model. An earlier package is replaced.
    """
    from recnet.compiler.library import obtain_build

    nameless = file == "-" or (file.startswith("<") and file.endswith(">"))
    model = recnet_dsl.parse(text, constants=constants, file=file).signature.name if nameless else None
    folder = Path(directory) / _package_name(model.lower() if model else Path(file).stem, file)
    with reporting(folder):
        _require_replaceable(folder)
    build, description = obtain_build(text, file=file, constants=constants, dtype=dtype)
    record = {
        "abi": runtime.ABI,
        "file": Path(file).name,
        "text": text,
        "constants": {name: np.asarray(value).item() for name, value in (constants or {}).items()},
        "description": description,
    }
    with reporting(folder):
        target = Path(os.path.realpath(folder))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _beside(target)
        draft.mkdir()
        try:
            for path in (build.binary, build.folder / SOURCE, build.folder / RECEIPT):
                shutil.copy(path, draft)
            write_sealed(draft / _RECORD, record)
            (draft / "__init__.py").write_text(_INIT, encoding="ascii")
            _require_replaceable(folder)  # Again, as the build took a while.
            _publish(draft, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    importlib.invalidate_caches()
    return folder


def open_package(init_file: str) -> Library:
    """The library of a package. If its binary cannot run here, one is built from its text, in the cache."""
    folder = Path(init_file).absolute().parent
    try:
        record = read_sealed(folder / _RECORD)
    except Damaged as error:
        raise BuildError(f"{error}\nhelp: write the package again with `recnet compile`") from None
    model = {name: record[name] for name in ("text", "file", "constants")}
    try:
        return open_library(_runnable_build(folder, record), record["description"], **model)
    except BuildError as error:
        problem = f"the binary of the package {folder} cannot be used: {error}"

    from recnet.compiler.library import load_library

    advice = (
        "write it again with `recnet compile`, under the Python and the recnet that will run it; "
        "CFLAGS=-march=... chooses the oldest CPU that it will run on"
    )
    try:
        library = load_library(dtype=record["description"]["dtype"], **model)
    except BuildError as error:
        raise BuildError(f"{problem}\nhelp: {advice}\nnote: it cannot be rebuilt here: {error}") from None
    warnings.warn(f"{problem}, so it was rebuilt in the cache; {advice}", RuntimeWarning, stacklevel=2)
    return library


def _runnable_build(folder: Path, record: Mapping[str, Any]) -> Build:
    """All is checked before the binary is mapped, as even its start-up code uses the CPU's extensions."""
    if record["abi"] != runtime.ABI:
        raise BuildError(
            f"it is for another recnet, whose runtime is version {record['abi']}, not {runtime.ABI}"
        )
    build = Build.read(folder)
    ingredients = build.receipt["ingredients"]
    if ingredients["suffix"] != SUFFIX:
        raise BuildError(f"it is for another Python or platform ({ingredients['suffix']}, not {SUFFIX})")
    if lacking := cpu.missing(ingredients["features"]):
        raise BuildError(f"it uses instructions that this CPU lacks ({', '.join(lacking)})")
    return build


def _package_name(stem: str, file: str) -> str:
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
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return stem
    if name in sys.stdlib_module_names or name in ("numpy", "recnet", "recnet_dsl"):
        message = (
            f"the package `{name}` has the name of a module, so import it only from within another package"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return name


def _require_replaceable(folder: Path) -> None:
    """Only files that we wrote are ever deleted."""
    if folder.parent.exists() and not folder.parent.is_dir():
        raise WriteError(f"cannot write {folder}: {folder.parent} is no folder")
    if not folder.exists():
        return
    advice = "help: move it away, or choose another folder"
    if not folder.is_dir():
        raise WriteError(f"cannot write {folder}: a file has that name\n{advice}")
    names, init = sorted(path.name for path in folder.iterdir()), folder / "__init__.py"
    if names and not (init.is_file() and init.read_bytes().startswith(_MARK.encode())):
        raise WriteError(f"cannot write {folder}: it exists, and is no package that recnet wrote\n{advice}")
    for name in names:
        if name not in _OWN_FILES and not _OWN_BINARY.fullmatch(name):
            raise WriteError(f"cannot replace {folder}: recnet did not write its file {name}\n{advice}")


def _publish(draft: Path, target: Path) -> None:
    """Swap whole folders: the old binary is not overwritten, since a process may have it mapped."""
    old = _beside(target)
    try:
        with suppress(FileNotFoundError):
            target.rename(old)
        draft.rename(target)
    except BaseException:
        with suppress(FileNotFoundError):
            old.rename(target)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
