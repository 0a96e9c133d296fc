"""The C compiler and its flags, as the environment chooses them. Finding them starts no process."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass, replace
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

from recnet.errors import BuildError

WITHOUT_COMPILER = (
    "or run the model in the interpreter, which needs no compiler: "
    '`backend="reference"` in Python, `--backend reference` with `recnet fit`, `predict`, `score` or `sample`'
)
INSTALL_COMPILER = (
    "help: install GCC or Clang (`apt install build-essential`, `dnf install gcc`, `xcode-select --install`) "
    f"or name one in CC, {WITHOUT_COMPILER}"
)
OLDEST = {"GCC": 8, "Clang": 8}
"""The versions from which on the kernels build."""
SUFFIX = EXTENSION_SUFFIXES[0]
"""The suffix of a binary, which names the Python and the platform that can load it."""

_COMPILERS = ("cc", "gcc", "clang")
_FLAGS = (
    "-O3",
    "-fno-math-errno",
    "-ffp-contract=fast",
    "-g0",
    "-fPIC",
    "-fvisibility=hidden",
    "-pipe",
    "-Wno-psabi",
    "-Werror=implicit-function-declaration",
    "-DNDEBUG",
    "-DCYTHON_CLINE_IN_TRACEBACK=0",
    "-DCYTHON_COMPRESS_STRINGS=0",
)
_BASELINE = ("-march=x86-64", "-mtune=generic")
# Spelled out, as compilers before GCC 11 and Clang 12 do not know x86-64-v3 and x86-64-v4.
_AVX2 = (*_BASELINE, "-mavx2", "-mfma", "-mbmi", "-mbmi2")
_AVX512 = (*_AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq")
_X86_TARGETS = {"avx512": _AVX512, "avx2": _AVX2, "baseline": _BASELINE}
_X86_MACHINES = ("x86_64", "amd64")
_CPU_FLAGS = ("-march=", "-mcpu=")
_FAST_MATH = (
    "-Ofast",
    "--optimize=fast",
    "-ffast-math",
    "--fast-math",
    "-funsafe-math-optimizations",
    "-ffinite-math-only",
    "-fassociative-math",
    "-freciprocal-math",
    "-fapprox-func",
    "-fno-honor-nans",
    "-fno-honor-infinities",
    "-ffp-model=fast",
    "-ffp-model=aggressive",
    "-mdaz-ftz",
)
_SEARCH_PATHS = (
    "CPATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SDKROOT",
    "MACOSX_DEPLOYMENT_TARGET",
)


@dataclass(frozen=True)
class Toolchain:
    """How to call the C compiler. Inherited flags come last, so that they win."""

    compiler: tuple[str, ...]
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    for_elsewhere: bool = False
    """Whether the binary may use instructions that this CPU lacks."""

    def settings(self) -> dict[str, object]:
        """All that the environment contributes to a binary, apart from the programs themselves."""
        return {
            "compiler": self.compiler,
            "compile_flags": self.compile_flags,
            "link_flags": self.link_flags,
            "environment": {name: os.environ[name] for name in _SEARCH_PATHS if name in os.environ},
            "suffix": SUFFIX,
        }

    def stamps(self) -> list[tuple[str, int, int]]:
        """Stand-ins for the versions of the programs, which change when one is upgraded or replaced."""
        # Every word counts, since the compiler may follow a launcher, as in `ccache gcc`.
        programs = [Path(found) for word in self.compiler if (found := shutil.which(word))]
        files = [path.resolve() for path in (*programs, _cython_folder() / "Shadow.py")]
        return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def find_toolchain() -> Toolchain:
    """The toolchain that CC, CPPFLAGS, CFLAGS and LDFLAGS describe."""
    if os.name != "posix":
        raise BuildError(f"recnet compiles models on Linux and macOS\nhelp: use WSL, {WITHOUT_COMPILER}")
    compiler = _find_compiler(_words("CC"))
    inherited = (*_words("CPPFLAGS"), *_words("CFLAGS"))
    target = _target_flags(sys.platform, os.uname().machine, (*compiler, *inherited))
    shared = ("-bundle", "-undefined", "dynamic_lookup") if sys.platform == "darwin" else ("-shared",)
    return Toolchain(compiler, (*_FLAGS, *target, *inherited), (*shared, "-lm", *_words("LDFLAGS")))


def portable_toolchains() -> dict[str, Toolchain]:
    """A toolchain for each instruction set that a portable package carries, the widest first.

    Whichever CPU the environment names is left out.
    """
    here = find_toolchain()
    compiler, flags, link_flags = (
        tuple(word for word in words if not word.startswith(_CPU_FLAGS))
        for words in (here.compiler, here.compile_flags, here.link_flags)
    )
    anywhere = Toolchain(compiler, flags, link_flags, for_elsewhere=True)
    targets = _X86_TARGETS if os.uname().machine in _X86_MACHINES else {"baseline": ()}
    return {name: replace(anywhere, compile_flags=(*flags, *target)) for name, target in targets.items()}


def _cython_folder() -> Path:
    """Where Cython is installed, found without importing it."""
    spec = find_spec("Cython")
    if spec is None or spec.origin is None:
        raise BuildError(f"Cython is not installed\nhelp: run `pip install Cython`, {WITHOUT_COMPILER}")
    return Path(spec.origin).parent


def _find_compiler(named: list[str]) -> tuple[str, ...]:
    for name in named[:1] or _COMPILERS:
        if found := shutil.which(name):
            return (str(Path(found).absolute()), *named[1:])
    cause = f"CC names `{named[0]}`, which is no program" if named else "none of cc, gcc and clang is on PATH"
    raise BuildError(f"there is no C compiler: {cause}\n{INSTALL_COMPILER}")


def _target_flags(platform: str, machine: str, inherited: tuple[str, ...]) -> tuple[str, ...]:
    # GCC spells `native` out as one flag per feature, and a later -march may not take those back.
    chosen = any(flag.startswith(_CPU_FLAGS) for flag in inherited)
    if machine in _X86_MACHINES:
        return (*(() if chosen else ("-march=native",)), "-mprefer-vector-width=512")
    # Apple's default target is its first ARM chip, whose vector unit all later ones share.
    if machine in ("aarch64", "arm64", "ppc64le") and platform != "darwin" and not chosen:
        return ("-mcpu=native",)
    return ()


def _words(variable: str) -> list[str]:
    try:
        words = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"{variable} cannot be split into words: {str(error).lower()}") from None
    for word in words:
        if word in _FAST_MATH:
            raise BuildError(
                f"{variable} holds `{word}`, and fast math breaks models: they rely on NaN, on the "
                f"logarithm of 0 and on the order of their sums\nhelp: remove it from {variable}"
            )
    return words
