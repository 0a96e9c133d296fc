"""A fitted model on its data, as its last fit saw it: what `summary`, `select` and the sampler start from."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import UnknownNameError, listing, parameter_names
from recnet.engine.datasets import Dataset
from recnet.engine.evidence import observable
from recnet.engine.state import State
from recnet.engine.survey import Survey
from recnet.engine.training import Training
from recnet.engine.weighting import Weighting
from recnet.errors import BuildError
from recnet.learning.problem import Coded
from recnet.learning.surface import Point
from recnet.storage import LastFit
from recnet.uncertainty.entries import Flags, degrees_of_freedom, structural, unseen
from recnet.uncertainty.errors import Errors, standard_errors
from recnet_dsl.declarations import Parameter, Signature

Weights = str | Literal[False] | None
"""The attribute that weighs the structures; `False` for none; or `None` for that of the last fit."""


def as_fitted(state: State, weights: Weights, freeze: Iterable[str] | None) -> LastFit:
    """The weights and the frozen parameters of the model's last fit, unless the caller gave others."""
    terms = state.last_fit
    if weights is not None:
        terms = replace(terms, weights=None if weights is False else Weighting(weights).attribute)
    if freeze is not None:
        terms = replace(terms, frozen=parameter_names("freeze", freeze))
    names = [parameter.name for parameter in state.engine.signature.parameters]
    if unknown := [name for name in terms.frozen if name not in names]:
        raise UnknownNameError(
            f"there is no parameter `{unknown[0]}` to freeze; the model has {listing(names)}"
        )
    return terms


def in_float64(state: State) -> State:
    """A copy of the model in float64. Differences of gradients, and Hamiltonians, need all its digits."""
    engine = state.engine
    if engine.dtype.name != "float64":
        try:
            engine = engine.recast("float64")
        except BuildError as error:
            raise BuildError(f"this needs a build of the model in float64, but {error}") from error
    return State.restored(engine, state.saved())


def free_entries(parameter: Parameter, value: NDArray[Any], learned: int | None = None) -> int:
    """A parameter's degrees of freedom. Given zeros have none, nor has the slot for unseen values."""
    held = structural(parameter, value, learned) | unseen(parameter, value.shape)
    return degrees_of_freedom(parameter, ~held)


class Estimation:
    """A prepared model, bound to data under the `terms` of a fit. Nothing here changes the model."""

    def __init__(
        self, state: State, data: Dataset, terms: LastFit, purpose: str, inference: str = "exact"
    ) -> None:
        self.state, self._terms = state, terms
        weighting = Weighting(terms.weights)
        self.problem = data.problem(state.engine, state.binder, inference, purpose, weighting)
        survey = Survey(state.engine, state.binder, data, weighting)
        self.training = Training(state, self.problem, survey, terms.frozen)

    @cached_property
    def point(self) -> Point:
        """The objective and its gradient at the model's parameters."""
        params = dict(self.state.arrays)
        return Point(params, self.problem.statistics(params), self.problem)

    @property
    def log_likelihood(self) -> float:
        return float(self.point.found.log_likelihood.sum())

    @property
    def penalised(self) -> bool:
        """Whether the objective is more than the log-likelihood."""
        network = self.state.engine.network
        return bool(network.penalties or network.priors)

    def structural(self) -> dict[str, Flags]:
        """The entries of each free parameter that are given zeros, or given probabilities of 1."""
        arrays, learned = self.state.arrays, self._terms.learned_zeros
        return {p.name: structural(p, arrays[p.name], learned.get(p.name)) for p in self.training.free}

    def free_entries(self) -> int:
        arrays, learned = self.state.arrays, self._terms.learned_zeros
        return sum(free_entries(p, arrays[p.name], learned.get(p.name)) for p in self.training.free)

    def observations(self) -> float:
        """The nodes with any evidence, and the structures with evidence of their own, by their weights."""
        return sum(self.problem.each(partial(_observations, self.state.engine.signature)))

    def errors(self) -> Errors:
        """Measure the observed information. The model must be in float64."""
        training = self.training
        surface, standard, floors = training.surface(), training.standard, training.floors()
        with np.errstate(all="ignore"):
            return standard_errors(
                surface, self.point, self.structural(), standard, floors, penalised=self.penalised
            )


def _observations(signature: Signature, _: int, values: Coded) -> float:
    total = 0.0
    for whole in (False, True):
        if own := [values[v.name] for v in observable(signature) if v.by_structure == whole]:
            seen = np.any([each.present for each in own], axis=0)
            total += float(seen.sum() if own[0].weights is None else seen @ own[0].weights)
    return total
