"""Posterior draws of a model, against the moments that the interpreter finds by summing and integrating."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.model import Model
from recnet.model.queries import without_unseen
from recnet.reference.exact import Exact
from recnet.reference.factors import Factors
from recnet.reference.interpreter import Interpreter, interpreting
from recnet.reference.parameters import Parameters
from recnet.reference.sites import Site
from recnet.reference.tables import Product, Table, indicator
from recnet.structures import Structures
from recnet_dsl.types import Categorical, Open

DRAWS = 4096
TOLERANCE = 0.1
"""This is 6.4 standard errors, which chance exceeds less than once in a billion times."""

Array = NDArray[Any]


def draw_errors(model: Model, structure: Structures, reference: Model, seed: int) -> dict[str, float]:
    """By hidden variable, the largest error of a mean over its draws, relative to the deviation of one draw.

    The means are those of each vertex, and of the products of vertices that meet, so dependence counts too.
    `structure` holds one structure, which must be possible.
    """
    state, judge = model._state, reference._state
    copies = without_unseen(state.engine.signature, state.bind(structure[[0] * DRAWS]))
    drawn = state.engine.backend.draw(state.arrays, copies, seed)
    interpreter, data = Interpreter(reference.network.on_data), judge.bind(structure)
    with interpreting():
        factors = Factors(interpreter, Parameters(interpreter.network, judge.arrays, data.sizes), data, 0)
        values = {
            (name, node): rows.reshape(DRAWS, len(sites), *rows.shape[1:])[:, place]
            for name, rows in drawn.items()
            for sites in [factors.sites(interpreter.network.variables[name])]
            for place, (node, _) in enumerate(sites)
        }
        errors = [*_categorical(interpreter, factors, values), *_gaussian(interpreter, factors, values)]
    return {name: float(np.max([0, *[x for owner, x in errors if owner == name]])) for name in drawn}


def _categorical(
    interpreter: Interpreter, factors: Factors, values: Mapping[Site, Array]
) -> Iterator[tuple[str, float]]:
    for site, code in factors.known.items():
        yield site[0], 0.0 if (values[site] == code).all() else math.inf
    every = [*factors.factors, *([factors.normal_factor(factors.normals)] if factors.normals else [])]
    sites, sizes = {number: site for site, number in factors.numbers.items()}, factors.sizes
    # A draw never gives the unknown token of an open alphabet.
    kinds = {number: interpreter.network.variables[name].type for number, (name, _) in sites.items()}
    known = [
        [Table((number,), indicator(np.arange(sizes[number]) < sizes[number] - 1))]
        for number, kind in kinds.items()
        if isinstance(kind, Categorical) and isinstance(kind.size, Open)
    ]
    pairs = {pair for f in every for table in f.tables for pair in combinations(sorted(table.scope), 2)}
    scopes = [*[(number,) for number in sites], *sorted(pairs)]
    asked = [[Table(scope, np.zeros([sizes[number] for number in scope]))] for scope in scopes]
    solution = Exact().solve(Product(sizes, [*asked, *known, *[factor.tables for factor in every]]))
    for scope, (chances,) in zip(scopes, solution.tables[: len(scopes)], strict=True):
        counts = np.zeros(chances.shape)
        np.add.at(counts, tuple(values[sites[number]] for number in scope), 1)
        # The second term allows for the skew of a rare value's count.
        deviations = np.sqrt(np.abs(chances * (1 - chances))) + 2 / math.sqrt(DRAWS)
        error = np.abs(counts / DRAWS - chances) / deviations
        yield sites[scope[-1]][0], math.inf if counts[chances == 0].any() else error.max()


def _gaussian(
    interpreter: Interpreter, factors: Factors, values: Mapping[Site, Array]
) -> Iterator[tuple[str, float]]:
    """Each draw is standardised under its own latent classes."""
    if not (sites := [site for site in values if interpreter.network.variables[site[0]].gaussian]):
        return
    drawn = np.concatenate([values[site].reshape(DRAWS, -1) for site in sites], axis=1)
    classes = np.array([values[v.name, None] for v in interpreter.classes]).reshape(-1, DRAWS).T
    first, second = np.zeros(drawn.shape[1]), np.zeros((drawn.shape[1],) * 2)
    for codes, normal in factors.normals.items():
        entries = np.r_[tuple(normal.spans[site] for site in sites)]
        means, factor = normal.means[entries], normal.factor[entries]
        units = np.hypot.reduce(factor, 1, initial=0) + 1e-6 * (np.abs(means) + 1)
        own, factor = (drawn[(classes == codes).all(1)] - means) / units, factor / units[:, None]
        first += own.sum(0)
        second += own.T @ own - len(own) * factor @ factor.T
    errors = np.maximum(np.abs(first), np.abs(second).max(0) / math.sqrt(2)) / DRAWS
    owners = [name for name, node in sites for _ in range(values[name, node][0].size)]
    yield from zip(owners, errors.tolist(), strict=True)
