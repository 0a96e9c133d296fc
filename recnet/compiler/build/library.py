"""From the text of a model to its loaded library, through the cache."""

import atexit
import json
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import recnet_dsl
from recnet._support.cores import usable_cores
from recnet.backend import default_dtype
from recnet.compiler.build import cpu
from recnet.compiler.build.cache import Cache, cache_folder, new_folder
from recnet.compiler.build.toolchain import WITHOUT_COMPILER, Toolchain, find_toolchain, portable_toolchains
from recnet.errors import BuildError, RecnetError
from recnet.runtime.library import LOG, Build, Library, digest, open_library, sha256
from recnet_dsl.network.serial import signature_to_json

_PACKAGES = (Path(__file__).parents[2], Path(recnet_dsl.__file__).parent)
_SOURCE_SUFFIXES = (".py", ".pyx", ".pxd", ".pxi", ".h", ".lark")
_NATIVE = "native"
_TEXT_LIMITS = ("model_bytes", "nesting", "shift_steps", "operations")


def load_library(
    text: str, *, file: str, constants: Mapping[str, float] | None, dtype: str | None, weighted: bool = False
) -> Library:
    """The compiled form of a model. One that was built before is loaded without being parsed.

    Without a `dtype`, it has the model's default.
    One that is `weighted` has only the objective, for data with weights.
    """
    build, description = obtain_build(text, file=file, constants=constants, dtype=dtype, weighted=weighted)
    return open_library(build, description, text=text, file=file, constants=constants or {})


def obtain_build(
    text: str, *, file: str, constants: Mapping[str, float] | None, dtype: str | None, weighted: bool = False
) -> tuple[Build, dict[str, Any]]:
    """The model's folder in the cache, and the description that `open_library` takes."""
    builds, description = obtain_builds(
        text, file=file, constants=constants, dtype=dtype, portable=False, weighted=weighted
    )
    return builds[_NATIVE], description


def obtain_builds(
    text: str,
    *,
    file: str,
    constants: Mapping[str, float] | None,
    dtype: str | None,
    portable: bool,
    weighted: bool = False,
) -> tuple[dict[str, Build], dict[str, Any]]:
    """As `obtain_build`; or if `portable`, a build for each instruction set by name, the widest first."""
    if dtype not in (None, "float32", "float64"):
        raise RecnetError(f'dtype must be "float32" or "float64", not {dtype!r}')
    try:
        toolchains = portable_toolchains() if portable else {_NATIVE: find_toolchain()}
        requests = {
            name: _request(text, file, constants or {}, dtype, t, weighted) for name, t in toolchains.items()
        }
    except BuildError:
        recnet_dsl.parse(text, constants=constants, file=file)  # A mistake in the model comes first.
        raise
    store = Cache(cache_folder())
    found = {name: entry for name, request in requests.items() if (entry := store.recall(request))}
    if len(found) == len(requests):
        return {name: build for name, (build, _) in found.items()}, next(iter(found.values()))[1]

    source, description = _translate(text, file, constants, dtype, weighted)

    def obtain(name: str) -> Build:
        # A saved model names its dtype, and is to load without being parsed.
        named = _request(text, file, constants or {}, description["dtype"], toolchains[name], weighted)

        def remember(build: Build) -> None:
            for request in {requests[name], named}:
                store.remember(request, build, description)

        return build_anywhere(source, toolchains[name], store, remember)

    if len(toolchains) == 1:
        return {name: obtain(name) for name in toolchains}, description
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(usable_cores()) as pool:
        return dict(zip(toolchains, pool.map(obtain, toolchains), strict=True)), description


def build_anywhere(
    source: str, toolchain: Toolchain, store: Cache, remember: Callable[[Build], None] | None = None
) -> Build:
    """A build in `store`, passed to `remember`; or, if `store` cannot be used, in a temporary folder."""
    try:
        build = build_source(source, toolchain, store)
        if remember:
            remember(build)
    except OSError as error:
        return _build_elsewhere(source, toolchain, f"the cache {store.root} cannot be used ({error})")
    return build


def build_source(source: str, toolchain: Toolchain, store: Cache) -> Build:
    """The build of one `.pyx`, which has been seen to load unless it is for another CPU."""
    from recnet.compiler.build.compiling import build, write_recipe

    recipe = write_recipe(source, toolchain)
    built = store.obtain(recipe.key, partial(build, recipe))
    if toolchain.for_elsewhere and cpu.missing(recipe.ingredients["features"]):
        return built
    try:
        built.load()
    except BuildError as error:
        raise BuildError(
            f"{error}\nnote: the log is {store.withdraw(recipe.key) / LOG}\n"
            f"help: check LDFLAGS, or set RECNET_CACHE to a folder where code may run, {WITHOUT_COMPILER}"
        ) from error
    return built


def _translate(
    text: str, file: str, constants: Mapping[str, float] | None, dtype: str | None, weighted: bool = False
) -> tuple[str, dict[str, Any]]:
    network = recnet_dsl.parse(text, constants=constants, file=file)
    from recnet.compiler.lowering.stages import lower, lower_weighted
    from recnet.compiler.pipeline import generate

    dtype = dtype or default_dtype(network.signature)
    generated = generate(network, dtype, lower_weighted if weighted else lower)
    description = {
        "dtype": dtype,
        "signature": signature_to_json(network.signature),
        "manifest": generated.manifest.to_json(),
    }
    # Through JSON, so that the first load sees just what later ones will.
    return generated.source, json.loads(json.dumps(description))


def _request(
    text: str,
    file: str,
    constants: Mapping[str, float],
    dtype: str | None,
    toolchain: Toolchain,
    weighted: bool = False,
) -> str:
    """The key of the first-level index: it changes whenever the build's key or the description might."""
    return digest(
        {
            "text": text,
            "file": Path(file).name,  # Generated code cites it, but never its folder.
            "constants": sorted((repr(name), repr(value)) for name, value in constants.items()),
            "dtype": dtype,
            "weighted": weighted,
            "limits": [getattr(recnet_dsl.limits, name) for name in _TEXT_LIMITS],
            "recnet": _sources_digest(_PACKAGES),
            "numpy": np.__version__,
            "toolchain": toolchain.settings(),
            "programs": toolchain.stamps(),
            "cpu": cpu.identity(),
        }
    )


@cache
def _sources_digest(packages: tuple[Path, ...]) -> str:
    """Taken once, since a process goes on running the code that it has imported."""
    return digest([sorted(_source_files(package)) for package in packages])


def _source_files(package: Path) -> Iterator[tuple[str, str]]:
    for folder, folders, names in os.walk(package):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            if name.endswith(_SOURCE_SUFFIXES) and not name.startswith("."):  # An editor's lock has a dot.
                # There are hundreds, and a `Path` and a buffer for each would cost more than hashing does.
                with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                    yield f"{folder.removeprefix(str(package))}/{name}", sha256(file.read())


def _build_elsewhere(source: str, toolchain: Toolchain, reason: str) -> Build:
    advice = "set RECNET_CACHE to a folder of your own that can be written"
    try:
        build = build_source(source, toolchain, _temporary_cache())
    except OSError as error:
        raise BuildError(
            f"{reason}, nor can a temporary folder ({error})\nhelp: {advice}, {WITHOUT_COMPILER}"
        ) from error
    warnings.warn(f"{reason}, so every process builds the model anew; {advice}", RuntimeWarning, stacklevel=2)
    return build


@cache
def _temporary_cache() -> Cache:
    folder = new_folder(prefix="recnet-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Cache(folder)
