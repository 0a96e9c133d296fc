"""This module carries out `Model.sample_parameters`."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from recnet._support.arguments import ArgumentError, finite_number, listing, whole_number
from recnet._support.reporting import held_fit_warnings, warn_of_fit
from recnet.engine.datasets import Dataset
from recnet.engine.state import State
from recnet.learning.kinds import Array, wrapped
from recnet.model import Model, answers
from recnet.model.estimation import Estimation, in_float64
from recnet.model.labels import LabelledAxis, labelled_axes
from recnet.model.summarising import require_finite, require_true_gradient
from recnet.storage import LastFit
from recnet.uncertainty.chains import Chains, libraries
from recnet.uncertainty.entries import unseen
from recnet.uncertainty.posterior import Density, Posterior, unread
from recnet_dsl import limits

MIXED = 1.05
"""The highest R-hat that passes without a warning."""
COPIES = 3
"""The draws are held so many times over, while nutpie hands them to ArviZ."""
_TAKEN = ("chain", "draw")


@dataclass(frozen=True, slots=True)
class Sampling:
    """The checked options of `Model.sample_parameters`."""

    chains: int
    draws: int
    warmup: int
    target_accept: float
    seed: int

    def __post_init__(self) -> None:
        for name, least in {"chains": 1, "draws": 1, "warmup": 20, "seed": 0}.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least=least))
        if finite_number("target_accept", self.target_accept, zero=False) >= 1:
            raise ArgumentError(f"`target_accept` must be below 1, not {self.target_accept!r}")


def sample_parameters(
    state: State, data: Dataset, terms: LastFit, options: Sampling, progress: bool | None
) -> Any:
    """Run the chains on a copy of the model, and give one warning for all that is doubtful in them."""
    _, arviz = libraries()
    require_true_gradient(state, "`sample_parameters`")
    state, terms = _near_the_mode(state, data, terms, options)
    estimation = Estimation(state, data, terms, "sample from")
    require_finite(estimation)
    density, idle = free_density(estimation)
    posterior, free = Posterior(density), estimation.training.free
    angles = [p.name for p in free if p.anchor and p.anchor.kind == "angle"]
    angles = [name for name in angles if name not in state.engine.network.priors]
    names = _unused_names([p.name for p in free], _TAKEN)

    def expand(place: Array) -> dict[str, Array]:
        params = posterior.params(place)
        params |= {name: state.arrays[name] + wrapped(params[name] - state.arrays[name]) for name in angles}
        return {names[name]: value for name, value in params.items()}

    axes = labelled_axes(state)
    dims, coords = _dimensions({names[name]: axes[name] for name in names})
    chains = Chains(posterior, expand, chains=options.chains, length=options.warmup + options.draws)
    trace = chains.run(
        dims,
        progress,
        draws=options.draws,
        tune=options.warmup,
        seed=options.seed,
        target_accept=float(options.target_accept),
        save_warmup=False,
    )
    trace.posterior.coords.update(coords)  # nutpie itself takes only text for labels.
    if doubts := list(_doubts(arviz, trace, options, idle, posterior.improper)):
        warn_of_fit("\n".join(doubts))
    return trace


def free_density(estimation: Estimation) -> tuple[Density, list[str]]:
    """The density over the entries that have a posterior, and the parameters in which some others are held.

    Those are entries without a prior that nothing reads, which would drift off for ever. The slots for unseen
    values are such by design, and are not named.
    """
    training, point, held = estimation.training, estimation.point, estimation.structural()
    if training.free:
        surface, priors = training.surface(), estimation.state.engine.network.priors
        density = Density(surface, point, held, training.standard)
        idle = unread(surface, point, density, [p.name for p in training.free if p.name not in priors])
        named = []
        for parameter in (p for p in training.free if p.name in idle):
            own = idle[parameter.name] & ~held[parameter.name]
            if parameter.kind == "generator":
                own &= np.diagonal(idle[parameter.name], 0, -2, -1)[..., None]
            named += [parameter.name] * bool((own & ~unseen(parameter, own.shape)).any())
            held[parameter.name] = held[parameter.name] | own
        if len((density := Density(surface, point, held, training.standard)).start):
            return density, named
    raise ArgumentError("there is nothing to sample: the model reads no parameter that is free")


def _near_the_mode(state: State, data: Dataset, terms: LastFit, options: Sampling) -> tuple[State, LastFit]:
    """Copy the model. If it was never fitted, fit the copy: chains from anywhere would find other modes."""
    state = in_float64(state)
    free = [p for p in state.engine.signature.parameters if not (p.fixed or p.name in terms.frozen)]
    entries = sum(state.arrays[p.name].size for p in free if p.name in state.arrays)
    size = COPIES * 8 * entries * options.chains * (options.warmup + options.draws)
    limits.check("memory", size, "the draws of the parameters", hint="ask for fewer `draws`")
    if state.epochs or not free:
        if not terms.weights:
            answers.rows(
                state, data, partial(answers.log_likelihood, "exact")
            )  # For its doubts about the data.
        return state, terms
    with held_fit_warnings():
        history = Model._holding(state).fit(data, progress=False, weights=terms.weights, freeze=terms.frozen)
    if history.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return state, state.last_fit


def _unused_names(names: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """Give each name an underscore or more, if it is `taken`."""
    found = {}
    for name in names:
        found[name] = name
        while found[name] in taken or (found[name] != name and found[name] in names):
            found[name] += "_"
    return found


def _dimensions(
    axes: Mapping[str, Sequence[LabelledAxis]],
) -> tuple[dict[str, tuple[str, ...]], dict[str, list[Any]]]:
    """ArviZ's dimensions of each parameter, and their labels. A second axis over `S` is `S_2`."""
    dims, coords = dict[str, tuple[str, ...]](), dict[str, list[Any]]()
    for name, own in axes.items():
        dims[name] = ()
        for at, axis in enumerate(own):
            repeats = sum(other.name == axis.name for other in own[: at + 1])
            dim = f"{name}_dim_{at}" if axis.name is None else axis.name + f"_{repeats}" * (repeats > 1)
            labels = list(axis.labels)
            if len({isinstance(label, str) for label in labels}) > 1:
                labels = list(map(str, labels))
            while dim in (*_TAKEN, *axes, *dims[name]) or coords.get(dim, labels) != labels:
                dim += "_"
            dims[name], coords[dim] = (*dims[name], dim), labels
    return dims, coords


def _doubts(
    arviz: Any, trace: Any, options: Sampling, idle: Sequence[str], improper: Sequence[str]
) -> Iterator[str]:
    diverging = np.asarray(trace.sample_stats["diverging"])
    if len(diverging) < options.chains:
        yield f"the sampling was interrupted, so only {len(diverging)} of {options.chains} chains are kept"
    if idle:
        yield (
            f"entries of {listing(idle)} have no prior and do not affect the likelihood, so they have no "
            "posterior, and keep their values\nhelp: give them a prior"
        )
    if improper:
        yield (
            f"entries of {listing(improper)} have no prior and can make up for each other, so they have no "
            "posterior; some keep their values, and the others are drawn given those\nhelp: give them a prior"
        )
    if count := int(diverging.sum()):
        yield (
            f"{count:,} of {diverging.size:,} draws ended in a divergence, so parts of the posterior may "
            "be missed\nhelp: raise `target_accept` to 0.95 or more, or give the parameters tighter priors"
        )
    if len(diverging) > 1 and options.draws >= 4:
        with warnings.catch_warnings(
            action="ignore", category=RuntimeWarning
        ):  # An entry that is held has none.
            found = arviz.rhat(trace)
        highest = {
            name: float(np.fmax.reduce(np.asarray(found[name]), None, initial=1)) for name in found.data_vars
        }
        if unmixed := [name for name, value in highest.items() if value > MIXED]:
            yield (
                f"the chains disagree about {listing(unmixed)} (R-hat is up to {max(highest.values()):.2f}), "
                "so the draws do not yet describe the posterior\n"
                "help: ask for more `draws`; give a prior to what the data does not identify; and make a "
                "parameter `ordered` if hidden states can swap"
            )
