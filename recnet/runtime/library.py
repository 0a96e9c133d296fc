"""A compiled model, and the folder that holds one."""

import hashlib
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from recnet.errors import BuildError
from recnet.runtime.manifest import Manifest
from recnet.runtime.units import WHOLE, Unit
from recnet_dsl.declarations import Signature
from recnet_dsl.network.serial import signature_from_json

MODULE = "recnet_model"
"""The name of every generated module. None is imported by name, so they cannot clash."""
SOURCE = "model.pyx"
RECEIPT = "build.json"
LOG = "build.log"
RECORD = "model.json"
"""The file of a package that holds the model's text and description, and the names of its receipts."""
FITTED = "fitted.safetensors"


@dataclass(frozen=True, eq=False)
class Library:
    """A model's generated code, with all that is needed to call it and to make it again."""

    module: ModuleType
    """The module that was loaded first, which holds `unit`."""
    manifest: Manifest = field(repr=False)
    signature: Signature = field(repr=False)
    dtype: str
    text: str = field(repr=False)
    file: str
    constants: Mapping[str, float]
    """The constants that override those of the text."""
    source: str = field(repr=False)
    """The generated Cython of `module`. It is held here because the cache may be deleted at any time."""
    unit: Unit = WHOLE
    load_unit: Callable[[Unit], ModuleType] | None = field(default=None, repr=False)
    """The function that finds or builds another unit. A package has none."""
    phases: "tuple[Library, ...]" = field(default=(), repr=False)
    """The libraries with which a generator makes a node. Only a package has them beforehand."""
    _loaded: dict[Unit, ModuleType] = field(default_factory=dict, init=False, repr=False)

    def provides(self, unit: Unit) -> bool:
        """Whether it has the unit, or can build it."""
        return self.unit.includes(unit) or self.load_unit is not None

    def module_of(self, unit: Unit) -> ModuleType:
        """The module that holds a unit, which may have to be built first."""
        if self.unit.includes(unit):
            return self.module
        if unit not in self._loaded:
            assert self.load_unit, f"this library has no unit `{unit.name}`"
            # No lock is held, since a thread may fork meanwhile. The cache keeps two from building it twice.
            self._loaded[unit] = self.load_unit(unit)
        return self._loaded[unit]


class Damaged(BuildError):
    """A file that is missing, or is not as it was written."""


@dataclass(frozen=True)
class Build:
    """A folder with a binary, its source and a receipt, which have been checked against each other."""

    folder: Path
    binary: Path
    source: str
    receipt: dict[str, Any]

    @classmethod
    def read(cls, folder: Path, receipt_file: str = RECEIPT, source_file: str = SOURCE) -> "Build":
        """Check `folder` without running any of it: to map a binary that was cut short is a bus error."""
        receipt = read_sealed(folder / receipt_file)
        _read_checked(folder / receipt["binary"], receipt["binary_sha256"])
        source = _read_checked(folder / source_file, receipt["source_sha256"])
        return cls(folder, folder / receipt["binary"], source.decode(), receipt)

    def load(self) -> ModuleType:
        """The binary as a module. The caller has made sure that it suits this Python and this CPU."""
        loader = ExtensionFileLoader(MODULE, str(self.binary))
        try:
            module = module_from_spec(ModuleSpec(MODULE, loader, origin=loader.path))
            loader.exec_module(module)
        except ImportError as error:
            raise BuildError(f"the compiled model cannot be loaded: {error}") from error
        finally:
            sys.modules.pop(MODULE, None)  # Cython's start-up code puts it there.
        return module


def open_library(
    build: Build, description: Mapping[str, Any], *, text: str, file: str, constants: Mapping[str, float]
) -> Library:
    """Load `build`. `description` has the model's `manifest`, `signature` and `dtype`, as JSON values."""
    signature = signature_from_json(description["signature"])
    manifest, dtype = Manifest.from_json(description["manifest"]), description["dtype"]
    return Library(build.load(), manifest, signature, dtype, text, file, dict(constants), build.source)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: object) -> str:
    """The SHA-256 of a JSON value."""
    return sha256(json.dumps(value).encode())


def sealed(record: Mapping[str, Any]) -> bytes:
    """JSON with its own checksum. Kernels trust a manifest's sizes, so one changed digit must show."""
    return json.dumps({**record, "sha256": digest(record)}, indent=1).encode() + b"\n"


def write_sealed(path: Path, record: Mapping[str, Any]) -> None:
    path.write_bytes(sealed(record))


def read_sealed(path: Path) -> dict[str, Any]:
    """The record that `write_sealed` wrote."""
    try:
        record = json.loads(_read(path))
    except ValueError:
        record = None
    if not isinstance(record, dict) or record.pop("sha256", None) != digest(record):
        raise Damaged(f"{path} is damaged")
    return record


def _read_checked(path: Path, expected: str) -> bytes:
    content = _read(path)
    if sha256(content) != expected:
        raise Damaged(f"{path} is damaged")
    return content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Damaged(f"{path} cannot be read: {error.strerror}") from error
