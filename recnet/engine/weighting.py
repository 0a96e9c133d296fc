"""Weights of structures and of classes: what a fit asks for, checked and put on its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, finite_number, listing
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.attributes import describe_attributes
from recnet.encoding.binding import Binder
from recnet.encoding.observations import ABSENT, FIRST_SET, Observations, Values
from recnet.engine.engine import Engine, library_engine
from recnet.errors import BuildError, DataError
from recnet.learning.problem import Coded, Each
from recnet.structures import Structures
from recnet.structures.arrays import first
from recnet.structures.scalars import BadValue, canonical, quote
from recnet_dsl.declarations import Signature
from recnet_dsl.types import Categorical, resolve

Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Weighting:
    """What multiplies the terms of the objective, other than the prior."""

    attribute: str | None = None
    """The attribute of the structures that multiplies each one's log-likelihood and penalties."""
    classes: Literal["balanced"] | Mapping[str, Mapping[Any, float]] | None = None
    """By categorical output and value, what multiplies an observation's log-probability. The default is 1.

    With "balanced" it is n / (classes present * count), where each observation counts its structure's weight.
    An observation "one of these" counts equally for each of them, and has the mean of their weights.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.attribute, str | None):
            raise ArgumentError(
                f"`weights` must name an attribute of the structures, not {quote(self.attribute)}\n"
                'help: `data.with_attributes(graph={"weight": ...})` adds one'
            )
        classes = self.classes
        nested = isinstance(classes, Mapping) and all(isinstance(own, Mapping) for own in classes.values())
        if not (nested or classes is None or (isinstance(classes, str) and classes == "balanced")):
            raise ArgumentError(
                f'`class_weights` must be "balanced" or {{output: {{value: weight}}}}, not {quote(classes)}'
            )


@dataclass(frozen=True, eq=False)
class Weights:
    """A `Weighting` for one model on one data set, which may be in parts. It is pickled for clusters."""

    signature: Signature
    dtype: np.dtype[Any]
    attribute: str | None = None
    classes: Mapping[str, Array] = field(default_factory=dict)
    """By output, the weight of each code."""

    @classmethod
    def of_structures(cls, engine: Engine, weighting: Weighting | None) -> "Weights":
        """The weights of the structures alone, with none for classes yet."""
        return cls(engine.signature, engine.dtype, weighting.attribute if weighting else None)

    def with_classes(self, weighting: Weighting | None, binder: Binder, each: Each) -> "Weights":
        """These weights with the class weights of `weighting`, for the values that `each` passes over."""
        if weighting is None or not weighting.classes:
            return self
        if hidden := [variable.name for variable in self.signature.variables if variable.hidden]:
            raise ArgumentError(
                f"`class_weights` needs a model without hidden variables, but this has {listing(hidden)}\n"
                "help: `weights` gives each structure a weight, in any model"
            )
        outputs = [v for v in binder.outputs if v.random]
        sizes = {
            v.name: resolve(v.type.size, binder.sizes) for v in outputs if isinstance(v.type, Categorical)
        }
        if not sizes:
            raise ArgumentError("`class_weights` needs a categorical output with a distribution (`~`)")
        found = list(each(partial(_counts, {v.name: sizes.get(v.name) for v in outputs})))
        counts = {v.name: np.sum([part[v.name] for part in found], axis=0) for v in outputs}
        if isinstance(weighting.classes, str):
            classes = {name: _balanced(counts[name]) for name in sizes}
        else:
            if strays := [name for name in weighting.classes if name not in sizes]:
                raise ArgumentError(
                    f"`class_weights` takes categorical outputs with a distribution ({listing(sizes)}), "
                    f"not {quote(strays[0])}"
                )
            classes = {
                name: self._by_code(name, given, binder.alphabets[name], sizes[name])
                for name, given in weighting.classes.items()
            }
        observed = [name for name in counts if counts[name].any()]
        if observed and not any((counts[name] * classes.get(name, 1)).any() for name in observed):
            raise ArgumentError(
                f"`class_weights` is 0 for every value that the data has of {listing(observed)}"
            )
        return replace(self, classes=classes)

    def kept(self, data: Structures) -> Structures:
        """`data` without the structures that weigh nothing."""
        weights = self.read(data)
        return data if weights is None or weights.all() else data[weights > 0]

    def require_some(self, kept: int, given: int) -> None:
        """Refuse data of which no structure is kept."""
        if given and not kept:
            raise DataError(f"the weight `{self.attribute}` is 0 in every structure")

    def on_values(self, data: Structures, values: Coded) -> Coded:
        """The values of `data`, with `Values.weights`."""
        if (weights := self.read(data)) is None:
            return values
        of_nodes = np.repeat(weights, np.diff(data.offsets))
        found = {name: replace(own, weights=of_nodes) for name, own in values.items()}
        for variable in (v for v in self.signature.variables if v.name in values):
            rows = np.repeat(of_nodes, np.diff(data.child_offsets)) if variable.per_link else of_nodes
            found[variable.name] = replace(
                values[variable.name], weights=weights if variable.by_structure else rows
            )
        return found

    def on(self, data: Observations) -> Observations:
        """The observations of `kept` structures, with their weights. One of a class of weight 0 is absent."""
        if self.attribute is None and not self.classes:
            return data
        values, classes = dict(self.on_values(data.structures, data.values)), {}
        for name, by_code in self.classes.items():
            own = values[name]
            rows = _by_row(own, by_code)
            if not rows.all():
                codes = np.where(rows > 0, own.data, ABSENT).astype(own.data.dtype)
                values[name] = replace(own, data=codes, present=own.present & (rows > 0))
            if (rows != 1).any():
                classes[name] = rows
        weights = self.read(data.structures)
        weights = None if weights is None or (weights == 1).all() else weights
        return Observations(data.structures, values, data.sizes, weights, classes)

    def read(self, data: Structures) -> Array | None:
        """Each structure's weight, checked."""
        if (name := self.attribute) is None:
            return None
        if not len(data):
            return np.zeros(0)
        if name not in data.graph:
            raise data._error(
                f"the structures have no attribute `{name}` to take their weights from; "
                f"in this data, {describe_attributes(data)}"
            )
        try:
            weights = data.graph.column(name).numbers()
        except BadValue as bad:
            raise data.graph.error(f"in the weight `{name}`, {bad.reason}", bad.row) from None
        if weights.ndim > 1:
            row = first(~np.isnan(weights[:, 0])) or 0
            raise data.graph.error(f"the weight `{name}` must be one number, not a list", row)
        if (at := first(np.isnan(weights))) is not None:
            raise data.graph.error(f"the weight `{name}` has no value here", at)
        if (at := first(weights < 0)) is not None:
            raise data.graph.error(f"the weight `{name}` must be 0 or more, not {weights[at]:g}", at)
        if (at := first(weights > np.finfo(self.dtype).max)) is not None:
            raise data.graph.error(f"the weight `{name}` is too large for {self.dtype}: {weights[at]:g}", at)
        return self._flushed(weights)

    def _by_code(self, name: str, given: Mapping[Any, float], alphabet: Alphabet, size: int) -> Array:
        weights, named = np.ones(size), dict[int, object]()
        for key, weight in given.items():
            value = key.item() if isinstance(key, np.generic) else key
            if (code := _code(alphabet, value)) is None:
                raise ArgumentError(
                    f"`class_weights` names {quote(value)}, which is no value of `{name}` "
                    f"({listing([str(known) for known in alphabet.values()])})"
                )
            if code in named:
                raise ArgumentError(
                    f"`class_weights` names one value of `{name}` twice: "
                    f"{quote(named[code])} and {quote(value)}"
                )
            place = f"class_weights[{name!r}][{quote(value)}]"
            named[code], weights[code] = value, finite_number(place, weight, zero=True)
            if weights[code] > np.finfo(self.dtype).max:
                raise ArgumentError(f"`{place}` is too large for {self.dtype}")
        return self._flushed(weights)

    def _flushed(self, weights: Array) -> Array:
        """Compiled code takes subnormal numbers for zeros."""
        return np.where(weights < np.finfo(self.dtype).tiny, 0.0, weights)


def weighted_engine(engine: Engine) -> Engine:
    """An engine that takes `Observations` with weights. That is `engine`, unless its code is a package's."""
    if engine.backend_name != "compiled" or any(v.latent_class for v in engine.signature.variables):
        return engine
    from recnet.compiler.build.library import load_library
    from recnet.runtime.backend import CompiledBackend
    from recnet.runtime.units import WEIGHTED

    if not isinstance(engine.backend, CompiledBackend) or engine.backend.library.provides(WEIGHTED):
        return engine
    try:
        library = load_library(
            engine.text, file=engine.file, constants=engine.overrides, dtype=engine.dtype.name
        )
    except BuildError as error:
        raise BuildError(f"a fit with weights needs a build of its own, but {error}") from error
    return library_engine(library, engine.threads, engine.share)


def _code(alphabet: Alphabet, value: object) -> int | None:
    if isinstance(value, bool):
        code = int(alphabet.table([value])[0])
        return code if code < len(alphabet) else None
    return alphabet.find(canonical(value)) if isinstance(value, str | int | float) else None


def _counts(sizes: Mapping[str, int | None], _: int, values: Coded) -> dict[str, Array]:
    """The weighted observations of each class; or of all together, for an output that has no size."""
    counts = {}
    for name, size in sizes.items():
        own = values[name]
        weights = own.present * (1.0 if own.weights is None else own.weights)
        if size is None:
            counts[name] = np.array([weights.sum()])
            continue
        single, several = own.data >= 0, own.data <= FIRST_SET
        counts[name] = np.bincount(own.data[single], weights[single], size).astype(np.float64)
        if own.sets is not None:
            of_sets = np.bincount(FIRST_SET - own.data[several], weights[several], len(own.sets))
            counts[name] += of_sets @ _shares(own.sets)
    return counts


def _balanced(counts: Array) -> Array:
    weights, present = np.ones(len(counts)), counts > 0
    weights[present] = counts.sum() / (np.count_nonzero(present) * counts[present])
    return weights


def _by_row(values: Values, by_code: Array) -> Array:
    """The weight of each row's class, and 1 where it has none."""
    of_sets = np.zeros(0) if values.sets is None else _shares(values.sets) @ by_code
    return np.asarray(np.concatenate([by_code, of_sets[::-1], [1.0]])[values.data])


def _shares(sets: NDArray[np.bool_]) -> Array:
    return np.asarray(sets / sets.sum(axis=1, keepdims=True))
