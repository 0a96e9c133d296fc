"""Ways to build many models in one process quickly. Builds take most of a campaign's time."""

import gc
import os
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from unittest import mock

import recnet_dsl
from recnet.compiler.build import compiling as build
from recnet.compiler.build import library
from recnet.compiler.build.toolchain import find_toolchain
from recnet.runtime.units import WHOLE

# Unoptimised, the kernels would still be copied into every caller, and compiled again there.
UNOPTIMISED = "-O0 -w -Dalways_inline=unused"


@contextmanager
def hasty_builds(folder, *, optimised=False):
    """A cache in `folder`, no question asked twice and, unless `optimised`, the quickest C build."""
    parse = recnet_dsl.parse
    remembered = lru_cache(4)(parse)

    def parse_once(text, *, constants=None, file="<model>"):
        return parse(text, constants=constants, file=file) if constants else remembered(text, file=file)

    ask = cache(build._ask)

    with (
        mock.patch.object(build, "_ask", lambda toolchain, arguments: ask(toolchain, tuple(arguments))),
        mock.patch.dict(os.environ, RECNET_CACHE=str(Path(folder, "cache"))),
        mock.patch.object(recnet_dsl, "parse", parse_once),
    ):
        if not optimised:
            if shutil.which("clang"):
                os.environ.setdefault("CC", "clang")
            headers = shlex.quote(sysconfig.get_path("include"))
            os.environ["CFLAGS"] = f"{os.environ.get('CFLAGS', '')} {UNOPTIMISED} -I{headers}"
            os.environ["CFLAGS"] += f" -include {shlex.quote(str(_precompiled_header(folder)))}"
        yield


def in_one_module():
    """A context in which a model's units are built together, so that its states are translated only once."""
    obtain, joined = library._obtain, replace(WHOLE, name="all but the optimisers", steps=False)

    def obtain_joined(model, unit, **options):
        return obtain(model, joined if joined.includes(unit) else unit, **options)

    return mock.patch.object(library, "_obtain", obtain_joined)


def _precompiled_header(folder):
    """Both GCC and Clang look for a `.gch` beside what `-include` names."""
    header, tools = Path(folder, "python.h"), find_toolchain()
    header.write_text('#define PY_SSIZE_T_CLEAN\n#include "Python.h"\n')
    command = [*tools.compiler, *tools.compile_flags, "-x", "c-header", header, "-o", f"{header}.gch"]
    subprocess.run(command, check=True)
    return header


def without_collections(function):
    """`function`, with one collection of garbage after it in place of hundreds during it."""

    def call(*arguments, **options):
        gc.disable()
        try:
            return function(*arguments, **options)
        finally:
            gc.collect(0)

    return call
