"""Starting values from the data."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from recnet.backend import Arrays
from recnet.learning.class_guesses import chosen_by_classes
from recnet.learning.estimates import Estimates
from recnet.learning.guesses import Guess
from recnet.learning.initialization import clear_unseen
from recnet.learning.kinds import increasing, moved, with_diagonal, wrapped
from recnet.learning.sample import Array, positive
from recnet.learning.units import Units
from recnet_dsl.network.expressions import Index

COUNTED_EVERY = 4
"""Of so many restarts, all but one count their tables from a guess. That one draws them."""
_EVEN = ("positive", "probability", "generator")
"""The kinds of parameter whose default starts are all equal, or nearly."""
LEAST_GAP = 0.02
"""The entries of an `ordered` parameter start at least this far apart, in its unit."""


def data_start(
    units: Units, drawn: Arrays, automatic: Collection[str], *, seed: int, restart: int
) -> dict[str, Array]:
    """Values for the parameters `automatic`, from those `drawn` for data of mean 0 and deviation 1.

    The first start leaves tables as they were drawn. Later ones differ in how they guess hidden states, or
    where there are none, by wider draws.
    """
    network = units.network
    random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(restart, 0)))
    hidden = any(v.hidden and not v.gaussian for v in network.variables.values())
    layered = network.signature.layered
    params = {name: np.asarray(value, np.float64) for name, value in drawn.items()}
    with np.errstate(all="ignore"):
        scattered = restart and not layered and (restart % COUNTED_EVERY == 0 or not hidden)
        # Classes that start alike stay alike, and no estimate below reaches every parameter.
        by_classes = chosen_by_classes(network)
        alike = {name for name in by_classes if network.parameters[name].kind in _EVEN}
        for name in (name for name in automatic if scattered or name in alike):
            params[name] = _scattered(units, name, params[name], random)
        params |= _in_units(units, params, automatic)
        if restart and not hidden:
            return {name: params[name] for name in automatic}
        estimates, guess = Estimates(units, params, automatic), None
        estimates.pool()
        if hidden:
            guess = Guess(units)
            given = {name: value for name, value in params.items() if name not in automatic}
            guess.make(estimates.residuals, given, restart, random)
        estimates.fit_arguments(guess, random)
        if guess is not None and _reordered(units, guess, params, automatic):
            estimates.fit_arguments(guess, random)
        # Classes may differ in their tables alone.
        if guess is not None and (restart % COUNTED_EVERY or (by_classes and not restart)):
            estimates.fit_tables(guess)
    return {name: _tidied(units, name, params[name]) for name in automatic}


def _tidied(units: Units, name: str, value: Array) -> Array:
    """Put an estimate of an `ordered` parameter in order, and one of an angle in its range."""
    parameter = units.network.parameters[name]
    if parameter.kind == "ordered":
        return increasing(
            np.sort(value), value.dtype, LEAST_GAP * units.standard.row_unit(name, value.shape)[..., 0]
        )
    return wrapped(value) if parameter.anchor and parameter.anchor.kind == "angle" else value


def _reordered(units: Units, guess: Guess, params: Arrays, automatic: Collection[str]) -> bool:
    """Rename the guessed states so that an `ordered` parameter increases. Say whether any name changed."""
    for cells in (cells for predictor in units.predictors for cells in predictor.intercepts):
        if cells.name in automatic and units.network.parameters[cells.name].kind == "ordered":
            last = cells.steps[-1] if len(cells.steps) == len(cells.shape) else None
            if isinstance(last, Index) and (state := guess.state_of(last.index)):
                order = np.argsort(
                    params[cells.name].reshape(-1, cells.shape[-1]).mean(axis=0), kind="stable"
                )
                guess.reorder(state, order)
                return bool((np.diff(order) < 0).any())
    return False


def _scattered(units: Units, name: str, value: Array, random: np.random.Generator) -> Array:
    parameter = units.network.parameters[name]
    if parameter.kind == "real":
        return clear_unseen(parameter, random.normal(size=value.shape))
    if parameter.kind == "simplex":
        rows = value * random.exponential(size=value.shape)
        return clear_unseen(parameter, rows / rows.sum(axis=-1, keepdims=True))
    if parameter.kind == "covariance":
        return value
    return moved(parameter, value, random.normal(size=value.shape), value.dtype)


def _in_units(units: Units, params: Arrays, automatic: Collection[str]) -> dict[str, Array]:
    standard, found, steps = units.standard, {}, {}
    # An embedding has no units on record, but may be the intercept that makes up for a regressor's offset.
    for name in {*standard.gains, *(c.intercept for c in standard.couplings.values())} & {*automatic}:
        kind, centre = units.network.parameters[name].kind, standard.centre(name)
        if kind == "real":
            steps[name] = params[name]
        elif kind == "positive":
            found[name] = params[name] * positive(centre)
        elif kind == "probability":
            share = np.where((centre > 0) & (centre < 1), centre, 0.5)
            found[name] = params[name] * share / (params[name] * share + (1 - params[name]) * (1 - share))
        elif kind == "generator":
            found[name] = with_diagonal(params[name] * positive(centre) * max(centre.shape[-1] - 1, 1))
        elif kind == "ordered":
            found[name] = np.sort(centre + params[name] * standard.unit(name))
        else:
            scales = standard.scales(name)
            found[name] = params[name] * scales[..., None] * scales[..., None, :]
    for c in standard.couplings.values():
        if c.slope in steps and c.intercept not in automatic:
            # Nothing makes up for the regressor's offset, so the slope starts small enough to need nothing.
            shifts = c.factors * standard.unit(c.slope).ravel()[c.columns]
            shrunk = steps[c.slope].ravel().copy()
            own = np.broadcast_to(standard.unit(c.intercept), params[c.intercept].shape)
            shrunk[c.columns] /= np.hypot(1, shifts / own.ravel()[c.rows])
            steps[c.slope] = shrunk.reshape(steps[c.slope].shape)
    return found | {name: standard.centre(name) + move for name, move in standard.moves(steps).items()}
