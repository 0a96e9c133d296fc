"""From the text of a model to its loaded library, through the cache."""

import atexit
import json
import os
import shutil
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import recnet_dsl
from recnet._support.cores import usable_cores
from recnet.backend import default_dtype
from recnet.compiler.build import cpu
from recnet.compiler.build.cache import Cache, cache_folder, new_folder
from recnet.compiler.build.toolchain import WITHOUT_COMPILER, Toolchain, find_toolchain, portable_toolchains
from recnet.errors import BuildError, RecnetError
from recnet.runtime.library import LOG, Build, Library, digest, open_library, sha256
from recnet.runtime.manifest import Manifest
from recnet.runtime.units import MAIN, OPTIMIZER, WHOLE, Unit
from recnet_dsl.network.serial import signature_to_json

if TYPE_CHECKING:
    from recnet_dsl import Network

_PACKAGES = (Path(__file__).parents[2], Path(recnet_dsl.__file__).parent)
_SOURCE_SUFFIXES = (".py", ".pyx", ".pxd", ".pxi", ".h", ".lark")
_NATIVE = "native"
_TEXT_LIMITS = ("model_bytes", "nesting", "shift_steps", "operations")
_this_thread = threading.local()


@dataclass
class _Model:
    """What decides a model's generated code."""

    text: str
    file: str
    constants: Mapping[str, float]
    dtype: str | None
    network: "Network | None" = None
    """It is parsed when a unit must be generated, and kept for the next."""

    def __post_init__(self) -> None:
        if self.dtype not in (None, "float32", "float64"):
            raise RecnetError(f'dtype must be "float32" or "float64", not {self.dtype!r}')

    def parsed(self) -> "Network":
        if self.network is None:
            self.network = recnet_dsl.parse(self.text, constants=self.constants, file=self.file)
        return self.network

    def request(self, unit: Unit, toolchain: Toolchain) -> str:
        return _request(self.text, self.file, self.constants, self.dtype, toolchain, unit)


class _Found(NamedTuple):
    """The builds of a unit, by instruction set, and the description that `open_library` takes."""

    builds: dict[str, Build]
    description: dict[str, Any]
    unit: Unit


def load_library(
    text: str, *, file: str, constants: Mapping[str, float] | None, dtype: str | None
) -> Library:
    """The compiled form of a model, with its main unit. The others are found or built on first use.

    A unit that was built before is loaded without parsing. Without a `dtype`, the model has its default.
    """
    model = _Model(text, file, dict(constants or {}), dtype)
    builds, description, unit = _obtain(model, MAIN)
    library = open_library(builds[_NATIVE], description, text=text, file=file, constants=model.constants)
    model.dtype = library.dtype
    return replace(library, unit=unit, load_unit=partial(_load_unit, model, library.manifest))


def obtain_build(
    text: str, *, file: str, constants: Mapping[str, float] | None, dtype: str | None, unit: Unit = MAIN
) -> tuple[Build, dict[str, Any]]:
    """The folder in the cache that holds a unit of a model, and the model's description."""
    builds, description, _ = _obtain(_Model(text, file, constants or {}, dtype), unit)
    return builds[_NATIVE], description


def obtain_builds(
    text: str, *, file: str, constants: Mapping[str, float] | None, dtype: str | None, portable: bool
) -> tuple[dict[str, Build], dict[str, Any]]:
    """The whole model for this CPU; or, if `portable`, for each instruction set by name, the widest first."""
    builds, description, _ = _obtain(_Model(text, file, constants or {}, dtype), WHOLE, portable=portable)
    return builds, description


def _load_unit(model: _Model, manifest: Manifest, unit: Unit) -> ModuleType:
    """A further unit of a loaded model."""
    if unit == OPTIMIZER:
        assert model.dtype
        return _obtain_optimizer(model.dtype, manifest.is_narrow(np.dtype(model.dtype).itemsize)).load()
    builds, description, _ = _obtain(model, unit)
    if not manifest.numbers_slots_like(Manifest.from_json(description["manifest"])):
        raise BuildError(
            f"recnet's files have changed since {model.file} was loaded, so the rest of it cannot be built\n"
            "help: start Python again"
        )
    return builds[_NATIVE].load()


def _obtain_optimizer(dtype: str, narrow: bool) -> Build:
    toolchain, store = find_toolchain(), Cache(cache_folder())
    request = _request("", "", {"narrow": narrow}, dtype, toolchain, OPTIMIZER)
    if entry := store.recall(request):
        return entry[0]
    with _not_reentered():
        from recnet.compiler.codegen.module import print_optimizer

        source = print_optimizer(dtype, narrow)
        return build_anywhere(source, toolchain, store, lambda build: store.remember(request, build, {}))


def _obtain(model: _Model, unit: Unit, *, portable: bool = False) -> _Found:
    """Find or build a unit. The whole model, which `recnet compile` leaves in the cache, serves as well."""
    try:
        toolchains = portable_toolchains() if portable else {_NATIVE: find_toolchain()}
    except BuildError:
        model.parsed()  # A mistake in the model comes first.
        raise
    store = Cache(cache_folder())
    for held in (WHOLE, unit) if WHOLE.includes(unit) else (unit,):
        found = {
            name: entry for name, t in toolchains.items() if (entry := store.recall(model.request(held, t)))
        }
        if len(found) == len(toolchains):
            builds = {name: build for name, (build, _) in found.items()}
            return _Found(builds, next(iter(found.values()))[1], held)
    with _not_reentered():
        return _build_unit(model, unit, toolchains, store)


def _build_unit(model: _Model, unit: Unit, toolchains: Mapping[str, Toolchain], store: Cache) -> _Found:
    source, description = _translate(model, unit)
    # A saved model names its dtype, and is to load without being parsed.
    named = replace(model, dtype=description["dtype"])

    def obtain(toolchain: Toolchain) -> Build:
        def remember(build: Build) -> None:
            for request in {model.request(unit, toolchain), named.request(unit, toolchain)}:
                store.remember(request, build, description)

        return build_anywhere(source, toolchain, store, remember)

    if len(toolchains) == 1:
        return _Found({name: obtain(toolchain) for name, toolchain in toolchains.items()}, description, unit)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(usable_cores()) as pool:
        builds = dict(zip(toolchains, pool.map(obtain, toolchains.values()), strict=True))
    return _Found(builds, description, unit)


@contextmanager
def _not_reentered() -> Iterator[None]:
    """Refuse a build that interrupts another on its thread, whose locks and Cython's globals it needs."""
    if getattr(_this_thread, "building", False):
        raise BuildError(
            "a signal handler or a debugger interrupted a build, and its call needs another build\n"
            "help: make that call once beforehand"
        )
    try:
        _this_thread.building = True
        yield
    finally:
        _this_thread.building = False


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


def _translate(model: _Model, unit: Unit) -> tuple[str, dict[str, Any]]:
    network = model.parsed().on_data
    from recnet.compiler.pipeline import generate

    dtype = model.dtype or default_dtype(network.signature)
    generated = generate(network, dtype, unit=unit)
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
    unit: Unit = MAIN,
) -> str:
    """The key of the first-level index: it changes whenever the build's key or the description might."""
    return digest(
        {
            "text": text,
            "file": Path(file).name,  # Generated code cites it, but never its folder.
            "constants": sorted((repr(name), repr(value)) for name, value in constants.items()),
            "dtype": dtype,
            "unit": unit.name,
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
    """A hash of recnet's source. It is taken once, since a process keeps the code that it has imported."""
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
