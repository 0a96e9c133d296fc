"""From the text of a `.pyx` to a binary: Cython, then the C compiler."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from recnet.compiler.build import cpu
from recnet.compiler.build.toolchain import INSTALL_COMPILER, OLDEST, SUFFIX, WITHOUT_COMPILER, Toolchain
from recnet.errors import BuildError
from recnet.runtime.library import LOG, MODULE, RECEIPT, SOURCE, digest, sha256, write_sealed
from recnet.version import __version__
from recnet_dsl._host.forks import lock_that_delays_forks

RUNTIME = Path(__file__).resolve().parents[2] / "runtime"

_INCLUDE = Path("include")
_C_FILE = "model.c"
_DIRECTIVES = {"language_level": 3, "emit_code_comments": False, "binding": False, "auto_pickle": False}
_CYTHON_LOCK = lock_that_delays_forks()
"""Cython keeps its state in globals."""


@dataclass(frozen=True)
class Recipe:
    """All that goes into one binary. The files are held as bytes, so that what is hashed is what is built."""

    source: bytes
    includes: Mapping[str, bytes]
    toolchain: Toolchain
    ingredients: Mapping[str, Any]

    @property
    def key(self) -> str:
        return digest(self.ingredients)


def write_recipe(source: str, toolchain: Toolchain) -> Recipe:
    """Gather what decides the binary of `source`, and check that this machine can build and run it."""
    from Cython import __version__ as cython_version

    macros = _predefined_macros(toolchain)
    features = cpu.required(macros)
    if not toolchain.for_elsewhere and (lacking := cpu.missing(features)):
        raise BuildError(
            f"the C compiler targets instructions that this CPU lacks: {', '.join(lacking)}\n"
            "help: name a target that it has, as in CFLAGS=-march=x86-64-v2"
        )
    files = sorted(path for path in RUNTIME.rglob("*") if path.suffix in (".h", ".pxd", ".pxi"))
    includes = {path.relative_to(RUNTIME).as_posix(): path.read_bytes() for path in files}
    # A file's name, quoted in a comment, may hold bytes that are not UTF-8.
    content = source.encode(errors="backslashreplace")
    ingredients = {
        "source": sha256(content),
        "includes": {name: sha256(text) for name, text in includes.items()},
        "versions": {"recnet": __version__, "Cython": cython_version, "NumPy": np.__version__},
        "directives": _DIRECTIVES,
        **toolchain.settings(),
        "compiler_version": _ask(toolchain, ["--version"]).partition("\n")[0],
        # `native` is not a CPU: these say what it came to, tuning included.
        "features": features,
        "macros": digest(sorted(macros.items())),
    }
    return Recipe(content, includes, toolchain, ingredients)


def build(recipe: Recipe, folder: Path) -> None:
    """Fill the empty `folder` with the source, the binary, a receipt and the log."""
    python_headers = _python_headers()
    runtime = _INCLUDE / "recnet" / "runtime"
    files = {
        Path(SOURCE): recipe.source,
        # With these two, `cimport` finds the copies and not the installed files.
        runtime.parent / "__init__.py": b"",
        runtime / "__init__.py": b"",
        **{runtime / name: content for name, content in recipe.includes.items()},
    }
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)

    # The loader knows a library by its path, so two different ones must never share a name.
    binary = f"model-{recipe.key[:16]}{SUFFIX}"
    _run_cython(folder, [runtime, _INCLUDE])
    tools = recipe.toolchain
    search = [f"-I{path}" for path in (runtime, _INCLUDE, *python_headers)]
    command = [*tools.compiler, *search, *tools.compile_flags, _C_FILE, "-o", binary, *tools.link_flags]
    done = _run(command, folder)
    _log(folder, shlex.join(command), done.stdout)
    if done.returncode != 0:
        raise _failure("the C compiler", _cause(done), folder)
    if not (folder / binary).is_file():
        raise _failure("the C compiler", "it wrote no library", folder)

    shutil.rmtree(folder / _INCLUDE)
    (folder / _C_FILE).unlink()
    receipt = {
        "binary": binary,
        "binary_sha256": sha256((folder / binary).read_bytes()),
        "source_sha256": recipe.ingredients["source"],
        "ingredients": recipe.ingredients,
    }
    write_sealed(folder / RECEIPT, receipt)


def _python_headers() -> list[str]:
    folders = list(dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude")))
    if not Path(folders[0], "Python.h").is_file():
        version = sysconfig.get_python_version()
        raise BuildError(
            f"Python's C headers are missing: there is no Python.h in {folders[0]}\n"
            f"help: install them (`apt install python{version}-dev`, `dnf install python3-devel`), "
            f"{WITHOUT_COMPILER}"
        )
    return folders


def _predefined_macros(toolchain: Toolchain) -> dict[str, str]:
    name = shlex.join(toolchain.compiler)
    # First without flags, some of which an old compiler refuses.
    _check_version(name, _macros(toolchain, ()))
    macros = _macros(toolchain, toolchain.compile_flags)
    if "__FAST_MATH__" in macros or macros.get("__FINITE_MATH_ONLY__", "0") != "0":
        raise BuildError(
            f"the C compiler `{name}` has fast math switched on, which breaks models: they rely on NaN and "
            "on the logarithm of 0\nhelp: remove -ffast-math and its like from its wrapper or its settings"
        )
    return macros


def _macros(toolchain: Toolchain, flags: Sequence[str]) -> dict[str, str]:
    listing = _ask(toolchain, [*flags, "-dM", "-E", "-x", "c", os.devnull])
    definitions = (line.split(maxsplit=2) for line in listing.splitlines() if line.startswith("#define "))
    return {name: "".join(value) for _, name, *value in definitions}


def _check_version(name: str, macros: Mapping[str, str]) -> None:
    if "__GNUC__" not in macros:
        raise BuildError(f"`{name}` is no C compiler with the extensions of GCC\n{INSTALL_COMPILER}")
    family, macro = ("Clang", "__clang_major__") if "__clang__" in macros else ("GCC", "__GNUC__")
    if (version := int(macros[macro])) < OLDEST[family]:
        raise BuildError(
            f"the C compiler `{name}` is {family} {version}, but models need GCC {OLDEST['GCC']} or "
            f"Clang {OLDEST['Clang']}, or later\nhelp: name a newer one in CC, {WITHOUT_COMPILER}"
        )


def _ask(toolchain: Toolchain, arguments: Sequence[str]) -> str:
    try:
        done = _run([*toolchain.compiler, *arguments])
    except OSError as error:
        cause = str(error.strerror)
    else:
        if done.returncode == 0:
            return done.stdout
        cause = _cause(done)
    name = shlex.join(toolchain.compiler)
    raise BuildError(f"the C compiler `{name}` does not work: {cause}\n{INSTALL_COMPILER}")


def _run_cython(folder: Path, search: Sequence[Path]) -> None:
    """Run Cython in this process: it takes a second to start, and far less for each further module."""
    from Cython.Compiler import Main, Options

    options = Main.CompilationOptions(
        Main.default_options,
        compiler_directives=dict(_DIRECTIVES),
        include_path=[str(folder / path) for path in search],
        output_file=str(folder / _C_FILE),
        use_listing_file=True,
        errors_to_stderr=False,
    )
    with _CYTHON_LOCK:
        docstrings, Options.docstrings = Options.docstrings, False
        try:
            result = Main.compile_single(str(folder / SOURCE), options, MODULE)
        except OSError:
            raise
        except Exception as error:
            _log(folder, f"cython {SOURCE}", traceback.format_exc())
            raise _failure("Cython", f"it crashed with a {type(error).__name__}", folder) from error
        finally:
            Options.docstrings = docstrings
    messages = Path(result.listing_file).read_text(encoding="utf-8", errors="replace")
    Path(result.listing_file).unlink()
    _log(folder, f"cython {SOURCE}", messages)
    if result.num_errors:
        first = re.search(r"^(?!warning|performance).*?([^/\n]+:\d+:\d+: .*)", messages, re.MULTILINE)
        raise _failure("Cython", first[1] if first else "it found errors", folder)


def _log(folder: Path, command: str, output: str) -> None:
    with (folder / LOG).open("a", encoding="utf-8", errors="backslashreplace") as log:
        log.write(f"$ {command}\n{output}")


def _run(command: Sequence[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    # The compiler's scratch files go with the folder, even if it is killed.
    scratch = {"TMPDIR": str(folder)} if folder else {}
    return subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C", **scratch},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def _cause(done: subprocess.CompletedProcess[str]) -> str:
    """The line of the C compiler's output that best says why it failed."""
    if done.returncode < 0:
        return f"it was stopped by signal {-done.returncode}"
    lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
    telling = [line for line in lines if "error:" in line]
    return (telling or lines[-1:] or [f"it ended with status {done.returncode}"])[0]


def _failure(tool: str, cause: str, folder: Path) -> BuildError:
    return BuildError(
        f"{tool} could not build the model: {cause}\n"
        f"note: the log is {folder / LOG}\n"
        "help: unless CC, CFLAGS, LDFLAGS or the machine is the cause, this is a fault in recnet: "
        f"report it with that folder, {WITHOUT_COMPILER}"
    )
