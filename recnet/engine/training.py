"""A prepared model on its training data, and the learners that run on it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet.backend import StepRule
from recnet.encoding.per_node import LEAST_POSITIVE, raised
from recnet.engine.state import State
from recnet.engine.survey import Survey, is_graph_model
from recnet.errors import DataError
from recnet.learning.coordinates import Coordinates
from recnet.learning.fixed_points import Feedback
from recnet.learning.floors import Floors
from recnet.learning.frequencies import input_frequencies
from recnet.learning.initialization import drawn_rates
from recnet.learning.merits import Merit, count_present
from recnet.learning.problem import Problem
from recnet.learning.settings import Options, Settings, Traits
from recnet.learning.standard import Standard
from recnet.learning.surface import Surface
from recnet_dsl.analysis.layers import cuts_gradient, has_kinks
from recnet_dsl.declarations import Parameter
from recnet_dsl.network.expressions import Dropout, walk
from recnet_dsl.network.network import Network

if TYPE_CHECKING:
    from recnet.learning.units import Units

WIDEST = 16
"""Adam moves all of a row's weights alike, so a matrix with longer rows than this takes smaller steps."""
WIDEST_ON_GRAPHS = 64
"""The same where each step takes whole graphs. Those steps are few, and have no noise from batches."""
TABLE_PACE = 2
"""Most rows of an embedding are seldom read, so it takes larger ones."""
FAINT = 1e3
"""With a gain above this, a log-likelihood has too few digits to tell one epoch from another."""


class Training:
    """The facts about one fit from which its defaults, its starts and its coordinates follow."""

    def __init__(self, state: State, problem: Problem, survey: Survey, freeze: Sequence[str]) -> None:
        self.state, self.problem, self._survey, self._freeze = state, problem, survey, freeze
        self.signature = signature = state.engine.signature
        # The likelihood conditions on an input's observed values, so no step would learn from them.
        frequencies = input_frequencies(signature, state.arrays, problem.each)
        self._frequencies = {name: value for name, value in frequencies.items() if name not in freeze}
        self.held = frozenset((*freeze, *frequencies))
        self.free = [p for p in signature.parameters if not p.fixed and p.name not in self.held]
        self._random = [v for v in signature.variables if v.random and v.attribute and v.role != "input"]
        numbers = any(v.name in survey.numeric and v.support != "binary" for v in self._random)
        self.discrete = not (numbers or any(v.declared for v in self._random))
        """Whether the model gives only probabilities of classes."""
        self.raw = False
        """Whether the optimiser is to work on the parameters as they are."""

    @property
    def units(self) -> "Units":
        return self._survey.units(self.state.arrays, self._freeze)

    @property
    def standard(self) -> Standard:
        """The standard coordinates. If nothing has a scale, they are the parameters themselves."""
        return self.units.standard if self._survey.scaled and not self.raw else Standard()

    @cached_property
    def automatic(self) -> list[str]:
        """The parameters that neither the user, nor the model's text, nor an earlier fit gave a value."""
        state = self.state
        waiting = [] if state.epochs else [p.name for p in self.free if p.initial.kind == "default"]
        return [name for name in waiting if state.params._is_automatic(name, seed=state.seed)]

    @cached_property
    def feedback(self) -> Feedback | None:
        """The weights in the model's fixed points, if it has any state that is computed `until stable`."""
        stable = any(variable.rounds == "stable" for variable in self.signature.variables)
        return Feedback.of(self.state.engine.network, self.free) if stable else None

    def settle_start(self, held_out: Problem | None) -> None:
        """Shrink the starts that we drew until every fixed point settles, or raise the error of one."""
        if self.feedback is not None:
            problems = [self.problem] if held_out is None else [self.problem, held_out]
            self.state.params._start_from(self.feedback.settled(self.state.arrays, self.automatic, problems))

    def traits(self, options: Options, inference: str) -> Traits:
        arrays, hidden = self.state.arrays, self.state.engine.hidden
        traits = Traits(
            structures=self.problem.structures,
            nodes=self.problem.nodes,
            entries=sum(arrays[p.name].size for p in self.free),
            hidden=hidden,
            layered=self.signature.layered,
            exact=inference == "exact" or not hidden,
            gaussian=any(variable.gaussian for variable in self.signature.variables),
        )
        if is_graph_model(self.signature):
            traits = replace(traits, graphs=True, dropout=has_dropout(self.state.engine.network))
        if hidden or not traits.layered:
            traits = replace(traits, smooth=not cuts_gradient(self.state.engine.network))
        if options.restarts is not None or traits.layered or not (hidden or traits.small):
            return traits
        return replace(traits, local_maxima=bool(self._varied) and (hidden or not self.units.linear))

    @cached_property
    def _varied(self) -> list[str]:
        """The parameters in which the default starts differ.

        A start is the only way to declare the zeros of a generator, so its rates may be in the wrong unit.
        """
        patterns = (p.name for p in self.free if p.kind == "generator" and p.initial.kind == "constant")
        declared = [name for name in patterns if self.state.params._is_automatic(name, seed=self.state.seed)]
        return self.automatic + ([] if self.state.epochs else declared)

    @cached_property
    def _off_zero(self) -> dict[str, NDArray[Any]]:
        """The first fit's start of each parameter per node whose attribute has zeros.

        Next to zero, its logarithm has no slope, and the other parameters would bend to do its work.
        """
        arrays, found = self.state.arrays, {}
        started = (
            [] if self.state.epochs else [p.name for p in self.free if p.attribute and p.kind == "positive"]
        )
        zeros = {name: arrays[name] == arrays[name].dtype.type(LEAST_POSITIVE) for name in started}
        if any(own.any() for own in zeros.values()):
            with suppress(DataError):  # The fit reports it, unless another start is sound.
                slopes = self.problem.gradient(arrays, objective=False)
                found = {
                    name: raised(arrays[name], own, own & (slopes[name] != 0)) for name, own in zeros.items()
                }
        return found

    def starting_point(self, settings: Settings, restart: int) -> dict[str, NDArray[Any]]:
        """Restarts that were asked for draw all anew. Those of the default keep what was given."""
        # A parameter per node keeps the values of its attribute, which say far more than a draw.
        redrawn = [p.name for p in self.free if p.attribute is None] if "restarts" in settings.given else None
        names = [] if not restart else self._varied if redrawn is None else redrawn
        seed = settings.rule.seed
        arrays = self.state.params._starting_point(names, seed=seed, restart=restart)
        if settings.epochs:
            arrays |= {name: aligned_copy(value, value.dtype) for name, value in self._off_zero.items()}
        patterns = [
            p for p in self.free if p.name in names and p.kind == "generator" and p.initial.kind == "constant"
        ]
        arrays |= {p.name: drawn_rates(p, arrays[p.name], seed=seed, restart=restart) for p in patterns}
        defaults = [
            p.name for p in self.free if p.name in names and (p.initial.kind == "default" or p in patterns)
        ]
        if defaults and (self._survey.scaled or not self.signature.layered):
            arrays |= self._survey.start(arrays, defaults, self._freeze, seed=seed, restart=restart)
        if names and self.feedback is not None:
            with suppress(DataError):  # The learner drops this start, or retreats from it.
                arrays |= self.feedback.settled(arrays, names, [self.problem])
        dtype = self.state.engine.dtype
        return arrays | {name: aligned_copy(value, dtype) for name, value in self._frequencies.items()}

    @cached_property
    def losses(self) -> list[str]:
        """All the outputs that the data has, if none has a learned spread: the objective has their units."""
        if not self._survey.numeric or self.raw:
            return []
        observed = [v.name for v in self._random if self._survey.sample.counts[v.name]]
        return observed if set(observed) <= set(self.units.outputs.gains) else []

    @property
    def gain(self) -> float:
        """See `Surface.gain`. It is that of the output which weighs most."""
        return min((self.units.outputs.gains[name] for name in self.losses), default=1.0)

    @property
    def error(self) -> str | None:
        """The metric that says what the log-likelihood says, to more digits, if there is one."""
        outputs = [v.name for v in self._random if v.name in self.losses and v.role == "output"]
        if outputs and not set(self.losses) <= self.units.outputs.squared_errors:
            return None
        if self.state.engine.hidden or not outputs or (len(outputs) > 1 and self.gain <= FAINT):
            return None
        return f"{min(outputs, key=self.units.outputs.gains.__getitem__)}.rmse"

    @property
    def bounded(self) -> bool:
        """See `FullBatch.bounded`."""
        network = self.state.engine.network if self.discrete else None
        return network is not None and not (network.priors or network.penalties) and self.problem.weight >= 1

    @property
    def separable(self) -> bool:
        """See `FullBatch.separable`."""
        counted = any(
            v.name not in self._survey.numeric or v.support in ("binary", "count") for v in self._random
        )
        plain = not (self.state.engine.hidden or self.signature.layered)
        return counted and plain and any(p.kind == "real" for p in self.free) and self.units.linear

    def surface(self) -> Surface:
        lightness = max(self.problem.structures / max(self.problem.weight, 1e-300), 1)
        coarseness = self._survey.sample.coarseness if self._survey.numeric else 1.0
        kinked = not self.signature.layered and has_kinks(self.state.engine.network)
        return Surface(self.free, self.state.engine.dtype, self.gain * lightness, coarseness, kinked)

    def floors(self) -> Floors:
        units = self.units if self._survey.numeric else None
        return Floors(self.signature, self.free, self.problem, self.state.engine.dtype, units)

    def coordinates(self) -> Coordinates:
        return Coordinates(self.free, self.floors(), self.standard)

    def step_rule(self, settings: Settings) -> StepRule:
        """SGD follows the gradient. Another optimiser that was named is the textbook's where it can be."""
        rule, standard = replace(settings.rule, frozen=self.held), self.standard
        paces = {p.name: 1.0 for p in self.free if p.kind == "real"}
        ordered = {p.name: self.state.arrays[p.name].shape for p in self.free if p.kind == "ordered"}
        named = bool(settings.given & {"optimizer", "learning_rate"})
        if rule.optimizer == "sgd" or (named and standard.is_near([*paces, *ordered])):
            standard = Standard()
        if rule.optimizer in ("adam", "adamw") and "learning_rate" not in settings.given:
            reals = (p for p in self.free if p.name in paces and self.signature.layered)
            whole = is_graph_model(self.signature) and rule.batch_size >= self.problem.structures
            widest = WIDEST_ON_GRAPHS if whole else WIDEST
            paces |= {p.name: _pace(p, self.state.arrays[p.name].shape, widest) for p in reals}
            if rule.optimizer == "adam" and any(p.sparse for p in self.free):
                # A table's pace is set through the rate, since a basis would move all its rows in each step.
                rule = replace(rule, learning_rate=TABLE_PACE * rule.learning_rate)
                paces |= {p.name: paces[p.name] / TABLE_PACE for p in self.free if paces.get(p.name, 1) < 1}
        gains = {name: gain for name, gain in standard.gains.items() if gain != 1 and 0 < gain < np.inf}
        covariances = (p.name for p in self.free if p.kind == "covariance" and p.name in standard.gains)
        scales = {name: standard.scales(name) for name in covariances}
        units = {name: standard.row_unit(name, shape) * np.ones(shape) for name, shape in ordered.items()}
        basis = standard.basis(self.state.arrays, paces)
        return replace(rule, basis=basis, gains=gains, scales=scales, units=units)

    def observations(self, problem: Problem) -> int:
        """How many values of random variables some data has."""
        return sum(problem.each(partial(count_present, [v.name for v in self._random])))

    def merit(self, settings: Settings, *, weighted: bool) -> Merit:
        problem, rule, error = self.problem, settings.rule, self.error
        observations = self.observations(problem)
        if error:
            network = self.state.engine.network
            plain = not (weighted or network.priors or network.penalties)
            error = error if plain and (settings.exact_objective or self.gain > FAINT) else None
        return Merit(
            problem,
            observations=(observations or problem.nodes or 1) * problem.weight / problem.structures,
            gain=self.gain,
            error=error,
            discrete=self.discrete and bool(observations),
            # A table's rows decay only when they are read, which is no term of an objective.
            decayed=[p.name for p in self.free if p.kind == "real" and not p.sparse],
            decay=0 if rule.optimizer == "adamw" else rule.weight_decay * problem.weight / 2,
        )


def has_dropout(network: Network) -> bool:
    parts = walk(*(equation.value for equation in network.computations))
    return any(isinstance(part, Dropout) and part.rate for part in parts)


def _pace(parameter: Parameter, shape: tuple[int, ...], widest: int) -> float:
    """The factor on Adam's default rate for one parameter."""
    if parameter.use == "matrix" and not parameter.sparse:
        return min(1, widest / parameter.fan_in(shape))
    return 1.0
