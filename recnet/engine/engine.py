"""A model's text, with the back end that computes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

import recnet_dsl
from recnet._support.arguments import ArgumentError, one_of, whole_number
from recnet._support.cores import usable_cores
from recnet.backend import Backend, default_dtype
from recnet_dsl.declarations import Signature
from recnet_dsl.network.serial import signature_to_json

if TYPE_CHECKING:
    from recnet.generation.stepping import Steps
    from recnet.runtime.library import Library
    from recnet_dsl import Network

BACKENDS = ("compiled", "reference")
DTYPES = ("float32", "float64")
INFERENCES = ("exact", "mean-field")


@dataclass(slots=True)
class Engine:
    """All of a model that training does not change."""

    text: str
    file: str
    overrides: Mapping[str, float]
    dtype: np.dtype[Any]
    signature: Signature
    backend: Backend
    backend_name: str
    threads: int | None
    """The threads that were asked for. `None` is decided again on whichever machine opens a pickle."""
    parsed: "Network | None" = None
    share: bool = True
    default_dtype: bool = False
    """Whether the dtype was left to us, and may still follow the data."""

    phases: "tuple[Library, ...]" = ()
    """The code of a generator's phases, if it came with the model's."""
    _steps: "Steps | None" = None

    def recast(self, dtype: str) -> "Engine":
        """An engine for the same model in another precision."""
        options: dict[str, Any] = {"threads": self.threads, "backend": self.backend_name, "share": self.share}
        return open_engine(self.text, file=self.file, constants=self.overrides, dtype=dtype, **options)

    @property
    def network(self) -> "Network":
        """The network that the back end computes on data."""
        return self.written.on_data

    @property
    def written(self) -> "Network":
        """The network of the text, which is parsed when first needed: a cached library runs without it."""
        if self.parsed is None:
            self.parsed = recnet_dsl.parse(self.text, constants=self.overrides, file=self.file)
        return self.parsed

    @property
    def steps(self) -> "Steps":
        """The code that makes a generator's nodes, which is built when first needed."""
        from recnet.generation.stepping import Steps

        if self._steps is None:
            self._steps = Steps(self.written, self.dtype, self._backend_of)
        return self._steps

    def _backend_of(self, network: "Network") -> Backend:
        """A back end of this engine's kind, for a network that was made from the model's."""
        if self.backend_name == "reference":
            from recnet.reference import ReferenceBackend

            return ReferenceBackend(network, self.dtype)
        for library in self.phases:
            if signature_to_json(library.signature) == signature_to_json(network.signature):
                return library_engine(library, self.threads).backend
        from recnet.compiler.build.derived import load_network

        return library_engine(load_network(network, self.dtype.name), self.threads).backend

    @property
    def hidden(self) -> bool:
        """Whether any variable is hidden."""
        return any(variable.hidden for variable in self.signature.variables)

    def backend_for(self, inference: str) -> Backend:
        """The back end that infers in this way. One for mean field is new, so it recalls no earlier call."""
        exact = inference == "exact" or one_of("inference", inference, INFERENCES) == "exact"
        return self.backend if exact or not self.hidden else self.backend.mean_field()


def open_engine(
    text: str,
    *,
    file: str,
    constants: Mapping[str, float] | None,
    dtype: DTypeLike | None,
    threads: int | None,
    backend: str,
    share: bool = True,
) -> Engine:
    """Check a model, and build or find the code for it."""
    check_engine_options(threads, backend)
    overrides, precision = _overrides(constants), _precision(dtype)
    if backend == "compiled":
        from recnet.compiler.build.library import load_library

        library = load_library(text, file=file, constants=overrides, dtype=precision)
        return replace(library_engine(library, threads, share), default_dtype=dtype is None)

    from recnet.reference import ReferenceBackend

    network = recnet_dsl.parse(text, constants=overrides, file=file)
    precision = precision or default_dtype(network.signature)
    interpreter = ReferenceBackend(network, precision)
    return Engine(
        text,
        file,
        overrides,
        np.dtype(precision),
        network.on_data.signature,
        interpreter,
        backend,
        threads,
        network,
        default_dtype=dtype is None,
    )


def library_engine(library: "Library", threads: int | None, share: bool = True) -> Engine:
    """An engine for code that is already built."""
    from recnet.runtime.backend import CompiledBackend

    check_engine_options(threads, "compiled")
    backend = CompiledBackend(library, int(threads or usable_cores()), share)
    overrides, dtype = dict(library.constants or {}), np.dtype(library.dtype)
    return Engine(
        library.text,
        library.file,
        overrides,
        dtype,
        library.signature,
        backend,
        "compiled",
        threads,
        share=share,
        phases=library.phases,
    )


def check_engine_options(threads: int | None, backend: str) -> None:
    """Refuse a bad number of threads, or an unknown back end."""
    one_of("backend", backend, BACKENDS)
    if threads is not None:
        whole_number("threads", threads, least=1)


def _overrides(constants: Mapping[str, float] | None) -> dict[str, float]:
    if constants is None:
        return {}
    if not isinstance(constants, Mapping) or not all(isinstance(name, str) for name in constants):
        raise ArgumentError(f"`constants` must map names to numbers, as {{'n': 128}} does, not {constants!r}")
    overrides = {name: v.item() if isinstance(v, np.generic) else v for name, v in constants.items()}
    for name, value in overrides.items():
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ArgumentError(f"the constant `{name}` must be a number, not {value!r}")
    return overrides


def _precision(dtype: DTypeLike | None) -> str | None:
    if dtype is None:
        return None
    return one_of("dtype", np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype, DTYPES)
