"""The files with which `pip wheel` and `python -m build` make a wheel of packages.

`pyproject.toml` and `setup.py` are the same for every model. All that varies is data, in `wheel.json`.
"""

import json
import os
import re
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from recnet._support.files import atomic_write
from recnet.runtime.library import sha256
from recnet.version import __version__

LISTING = "wheel.json"

_MARK = b'"""Written by recnet: '
_PYPROJECT = b"""\
# Written by recnet. `pip wheel` or `python -m build` makes a wheel of the compiled models here.
[build-system]
requires = ["setuptools>=70.1"]
build-backend = "setuptools.build_meta"
"""
_SIGNS_OF_A_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "__init__.py")


def project_files(name: str, contents: Mapping[str, bytes]) -> dict[str, bytes]:
    """The further files that make a project of the package that has `files`."""
    recipe = _recipe()
    listing = {
        "format": "recnet",
        "name": name,
        "tag": _tag(),
        "python": f"=={sysconfig.get_python_version()}.*",
        "requires": f"recnet~={__version__}",
        "files": {file: sha256(content) for file, content in contents.items()},
        "recipe": {file: sha256(content) for file, content in recipe.items()},
    }
    return recipe | {LISTING: json.dumps(listing, indent=1).encode() + b"\n"}


def unchanged_files(folder: Path) -> set[str]:
    """The files of a package that are still as its listing says."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        listing = json.loads((folder / LISTING).read_bytes())
        written = listing["files"] | listing["recipe"]
        listed = (path for path in folder.iterdir() if path.name in written)
        return {LISTING, *(path.name for path in listed if sha256(path.read_bytes()) == written[path.name])}
    return set()


def offer_project(directory: Path) -> None:
    """Make a project of the folder above the packages, unless it is one already, or is a package."""
    if not any(os.path.lexists(directory / name) for name in _SIGNS_OF_A_PROJECT):
        for name, content in _recipe().items():
            with atomic_write(directory / name) as stream:
                stream.write(content)


def is_project(directory: Path) -> bool:
    """Whether `offer_project` made the folder a project."""
    with suppress(OSError):
        return (directory / "setup.py").read_bytes().startswith(_MARK)
    return False


def _recipe() -> dict[str, bytes]:
    script = files("recnet.packaging").joinpath("setup_script.py").read_bytes()
    return {"setup.py": script, "pyproject.toml": _PYPROJECT}


def _tag() -> str:
    """The wheel tag of binaries built by this Python. It promises no C library, as `manylinux` would."""
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    platform = sysconfig.get_platform().replace("universal2", os.uname().machine)
    return f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', platform)}"
