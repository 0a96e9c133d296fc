"""From a model's text, or a fitted model, to the files of a package."""

import importlib
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import recnet_dsl
from recnet import runtime
from recnet._support.files import StrPath, reporting
from recnet.compiler.build.library import obtain_builds
from recnet.errors import ModelError
from recnet.model import Model
from recnet.packaging.folders import MARK, package_name, require_replaceable, write_folder
from recnet.packaging.phases import phase_files
from recnet.packaging.project import offer_project, project_files
from recnet.packaging.stubs import stub
from recnet.runtime.library import FITTED, RECEIPT, RECORD, SOURCE, sealed
from recnet.storage import Saved, write_saved
from recnet_dsl.network.serial import signature_from_json

_INIT = f"""{MARK}
from recnet.package import PackagedModel, open_package

__all__ = ["Model"]


class Model(PackagedModel):
    _library = open_package(__file__)
"""
# A recnet that knows of no fitted packages fails on this import, and so never predicts from random numbers.
_FITTED_INIT = f"""{MARK}
from recnet.package import FittedModel, open_fitted, open_package

__all__ = ["Model"]


class Model(FittedModel):
    _library = open_package(__file__)
    _fitted = open_fitted(__file__, _library)
"""


def write_unfitted(
    text: str,
    directory: StrPath,
    *,
    file: str,
    constants: Mapping[str, float] | None,
    dtype: str | None,
    portable: bool,
) -> Path:
    """Write the package of a model's text, and give its folder."""
    folder = _folder(directory, file, text, constants)
    return _write(folder, _files(text, file, constants, dtype, portable, fitted=False))


def write_fitted(saved: Saved, directory: StrPath, *, file: str, portable: bool) -> Path:
    """Write the package of the fitted model that `file` held, and give its folder."""
    if saved.tree is not None:
        raise ModelError(
            f"{file}: a neural tree is many models, and a package holds one\n"
            'help: ship the file itself; `recnet.load(path, backend="reference")` needs no C compiler'
        )
    Model._open(saved, file, 1, "reference")  # Parameters that do not fit the text are refused here.
    folder = _folder(directory, file, saved.text, saved.overrides)
    files = _files(saved.text, saved.file, saved.overrides, saved.dtype, portable, fitted=True)
    write_saved(saved, stream := io.BytesIO())
    return _write(folder, files | {FITTED: stream.getvalue()})


def _folder(directory: StrPath, file: str, text: str, constants: Mapping[str, float] | None) -> Path:
    """The folder of the package, which is checked before the slow work."""
    nameless = file == "-" or (file.startswith("<") and file.endswith(">"))
    model = recnet_dsl.parse(text, constants=constants, file=file).signature.name if nameless else None
    folder = Path(directory) / package_name(model.lower() if model else Path(file).stem, file)
    with reporting(folder):
        require_replaceable(folder)
    return folder


def _files(
    text: str,
    file: str,
    constants: Mapping[str, float] | None,
    dtype: str | None,
    portable: bool,
    *,
    fitted: bool,
) -> dict[str, bytes]:
    builds, description = obtain_builds(text, file=file, constants=constants, dtype=dtype, portable=portable)
    receipts = {f"build-{target}.json" if portable else RECEIPT: build for target, build in builds.items()}
    record = {
        "abi": runtime.ABI,
        "file": Path(file).name,
        "text": text,
        "constants": {name: np.asarray(value).item() for name, value in (constants or {}).items()},
        "description": description,
        "builds": list(receipts),
    }
    signature = signature_from_json(description["signature"])
    of_phases: dict[str, bytes] = {}
    if signature.generator:
        network = recnet_dsl.parse(text, constants=constants, file=file)
        record["phases"], of_phases = phase_files(network, description["dtype"], portable)
    files = {
        **of_phases,
        "__init__.py": (_FITTED_INIT if fitted else _INIT).encode(),
        "__init__.pyi": stub(signature, "FittedModel" if fitted else "PackagedModel").encode(),
        "py.typed": b"",
        RECORD: sealed(record),
    }
    for name, build in receipts.items():
        files[name] = sealed(build.receipt)
        files[build.binary.name] = build.binary.read_bytes()
        files[SOURCE] = build.source.encode()
    return files


def _write(folder: Path, files: dict[str, bytes]) -> Path:
    with reporting(folder):
        write_folder(folder, files | project_files(folder.name, files))
    offer_project(folder.parent)
    importlib.invalidate_caches()
    return folder
