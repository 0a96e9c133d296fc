"""A compiled model as an importable package, which needs no C compiler and no cache."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from recnet import runtime
from recnet._support.files import StrPath
from recnet.compiler.build import cpu
from recnet.compiler.build.toolchain import SUFFIX
from recnet.errors import BuildError
from recnet.packaging.models import FittedModel, PackagedModel, require_same_model
from recnet.runtime.library import FITTED, RECORD, SOURCE, Build, Damaged, Library, open_library, read_sealed
from recnet.runtime.units import PHASE
from recnet.storage import Saved, load_saved

# Packages that were written earlier import all but the last of these, so they may never change.
__all__ = ["FittedModel", "PackagedModel", "open_fitted", "open_package", "write_package"]


def write_package(
    text: str,
    directory: StrPath,
    *,
    file: str,
    constants: Mapping[str, float] | None,
    dtype: str | None,
    portable: bool = False,
) -> Path:
    """Compile a model into `directory/<stem of file>`, whole or not at all, and give that folder.

    A text from no file, such as `<stdin>`, is named after its model. An earlier package is replaced.
    A `portable` package has a binary for each instruction set, and not one for this CPU.
    """
    from recnet.packaging.writing import write_unfitted

    return write_unfitted(text, directory, file=file, constants=constants, dtype=dtype, portable=portable)


def open_package(init_file: str) -> Library:
    """The library of a package. If no binary of it can run here, one is built from its text, in the cache."""
    folder = Path(init_file).absolute().parent
    try:
        record = read_sealed(folder / RECORD)
    except Damaged as error:
        raise BuildError(f"{error}\nhelp: write the package again with `recnet compile`") from None
    model = {name: record[name] for name in ("text", "file", "constants")}
    try:
        library = open_library(_best_build(folder, record), record["description"], **model)
        phases = (
            replace(open_library(_best_build(folder, record | own), own["description"], **model), unit=PHASE)
            for own in record.get("phases", ())
        )
        return replace(library, phases=tuple(phases))
    except BuildError as error:
        problem = f"the binary of the package {folder} cannot be used: {error}"

    from recnet.compiler.build.library import load_library

    advice = (
        "write it again with `recnet compile`, under the Python and the recnet that will run it, "
        "and with `--portable` if it is to run on other CPUs"
    )
    try:
        library = load_library(dtype=record["description"]["dtype"], **model)
    except BuildError as error:
        raise BuildError(f"{problem}\nhelp: {advice}\nnote: it cannot be rebuilt here: {error}") from None
    warnings.warn(f"{problem}, so it was rebuilt in the cache; {advice}", RuntimeWarning, stacklevel=2)
    return library


def open_fitted(init_file: str, library: Library) -> Saved:
    """The fitted model in a package."""
    file = str(Path(init_file).absolute().parent / FITTED)
    saved = load_saved(file)
    require_same_model(saved, library, file)
    return saved


def _best_build(folder: Path, record: Mapping[str, Any]) -> Build:
    """The widest build that can run here. It is checked first: even its start-up code may not run."""
    if record["abi"] != runtime.ABI:
        raise BuildError(
            f"it is for another recnet, whose runtime is version {record['abi']}, not {runtime.ABI}"
        )
    lacking: list[str] = []
    for receipt in record["builds"]:  # The widest instructions come first.
        ingredients = read_sealed(folder / receipt)["ingredients"]
        if ingredients["suffix"] != SUFFIX:
            raise BuildError(f"it is for another Python or platform ({ingredients['suffix']}, not {SUFFIX})")
        if not (lacking := cpu.missing(ingredients["features"])):
            return Build.read(folder, receipt, record.get("source", SOURCE))
    raise BuildError(f"it uses instructions that this CPU lacks ({', '.join(lacking)})")
