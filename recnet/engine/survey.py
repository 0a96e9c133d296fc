"""What a model's data says of its units, and the starts that follow from that."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet._support.arguments import ArgumentError
from recnet.backend import Arrays
from recnet.encoding.binding import Binder
from recnet.engine.engine import Engine
from recnet.engine.parameters import check_value
from recnet.errors import DataError
from recnet.learning.sample import Sample, magnitude
from recnet_dsl.declarations import Parameter, Signature
from recnet_dsl.types import Categorical, Real, resolve

if TYPE_CHECKING:
    from recnet.engine.datasets import Dataset
    from recnet.engine.weighting import Weighting
    from recnet.learning.units import Units

COARSEST, LARGEST = 1e3, 1e12
"""What float32 serves: values up to so many deviations from zero, and of sizes within this factor of 1."""


def numeric_variables(signature: Signature) -> list[str]:
    """The variables whose values are numbers in the data."""
    return [v.name for v in signature.variables if v.attribute and not isinstance(v.type, Categorical)]


def is_graph_model(signature: Signature) -> bool:
    """Whether a model is over graphs, or has rounds or bags."""
    return signature.structures.kind == "graphs" or any(v.rounds or v.many for v in signature.variables)


def has_scales(signature: Signature) -> bool:
    """Whether the data sets scales: through its numbers, or through the sizes of neighborhoods and bags."""
    return is_graph_model(signature) or bool(numeric_variables(signature))


def started_from_data(signature: Signature) -> list[str]:
    """The parameters that may take their first start from data, unless they are given a value."""
    shares = any(p.anchor and p.anchor.kind == "probability" for p in signature.parameters)
    waiting = (p for p in signature.parameters if p.initial.kind == "default" and not p.fixed)
    return [p.name for p in waiting if p.kind != "simplex" and (shares or has_scales(signature))]


def _of_its_kind(parameter: Parameter, start: NDArray[Any]) -> NDArray[Any]:
    try:
        check_value(parameter, start)
    except ArgumentError as error:
        raise DataError(
            f"the attribute `{parameter.attribute}` is no start for its parameter: {error}"
        ) from None
    return start


class Survey:
    """One model on one data set. Nothing is read until it is needed."""

    def __init__(
        self, engine: Engine, binder: Binder, data: "Dataset", weighting: "Weighting | None" = None
    ) -> None:
        self.engine, self.binder, self._data, self._weighting = engine, binder, data, weighting
        self.numeric, self.scaled = numeric_variables(engine.signature), has_scales(engine.signature)
        self._units: Units | None = None

    @cached_property
    def sample(self) -> Sample:
        states = (v.type for v in self.engine.signature.variables if v.role == "state")
        shapes = (kind.shape for kind in states if isinstance(kind, Real))
        widest = max((math.prod(resolve(n, self.binder.sizes) for n in shape) for shape in shapes), default=1)
        whole = [v.name for v in self.engine.signature.variables if v.per_structure and v.attribute]
        each = self._data.values(self.engine, self.binder, self._weighting)
        bags = [v.name for v in self.engine.signature.variables if v.many]
        return Sample(each, self.numeric, widest, whole, bags)

    def needs_float64(self) -> bool:
        """Whether float32 would round away what varies in the data, or overflow with its squares."""
        if not self.numeric:
            return False
        with np.errstate(all="ignore"):
            sizes = [magnitude(self.sample.values[name]) for name in self.numeric]
        extreme = any(((size > LARGEST) | (size < 1 / LARGEST)).any() for size in sizes)
        return extreme or self.sample.coarseness > COARSEST

    def units(self, params: Arrays, frozen: Collection[str] = ()) -> "Units":
        """The analysis, in which the parameters that are fixed or `frozen` are constants."""
        if self._units is None:
            from recnet.learning.units import Units

            held = (p.name for p in self.engine.signature.parameters if p.fixed or p.name in frozen)
            constants = {name: params[name] for name in held}
            self._units = Units(self.engine.network, self.sample, self.binder.sizes, constants)
        return self._units

    def node_starts(self, parameters: Sequence[Parameter], *, seed: int) -> dict[str, NDArray[Any]]:
        """The values that parameters per node take from their attributes."""
        from recnet.learning.initialization import initial_value

        facts, starts = self._data.node_facts(self.engine.signature), {}
        for parameter in parameters:
            shape = tuple(resolve(size, self.binder.sizes) for size in parameter.shape)
            start = facts.start(parameter, initial_value(parameter, shape, seed=seed, restart=0))
            if start is not None:
                starts[parameter.name] = _of_its_kind(parameter, start.astype(self.engine.dtype))
        return starts

    def start(
        self, drawn: Arrays, automatic: Sequence[str], frozen: Collection[str], *, seed: int, restart: int
    ) -> dict[str, NDArray[Any]]:
        """New values for the parameters `automatic`, of which `drawn` has the default ones."""
        from recnet.learning.starts import data_start

        found = data_start(self.units(drawn, frozen), drawn, automatic, seed=seed, restart=restart)
        return {name: aligned_copy(value, self.engine.dtype) for name, value in found.items()}
