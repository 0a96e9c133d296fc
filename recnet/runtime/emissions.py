"""Generated code writes out the outputs' distributions, and this module reads them as mixtures."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.predictive.mixture import Components, Mixture, Reals, normal_marginals
from recnet.runtime.executor import Call, Wanted
from recnet.runtime.factor_graphs import size_of
from recnet.runtime.manifest import Emission
from recnet_dsl.limits import limits
from recnet_dsl.network.families import FAMILIES


class Emissions:
    """The distributions of a call's outputs, in the rows that are asked for."""

    def __init__(self, call: Call, rows: Arrays) -> None:
        predictions, data, dtype = call.executor.manifest.predictions, call.data, call.executor.dtype
        assert predictions
        self._data, self._rows = data, rows
        self._variables = {variable.name: variable for variable in call.executor.library.signature.variables}
        self._tables: dict[str, NDArray[np.floating]] = {}
        likelihoods = np.zeros(data.structures.offsets[-1], dtype)
        call.results = {"(likelihoods)": likelihoods}
        for emission in predictions.emissions:
            name, values = emission.variable, data.values[emission.variable].data
            asked, entries = rows.get(name, np.zeros(len(values), bool)), math.prod(values.shape[1:])
            count = math.prod(size_of(self._variables[parent], data.sizes) for parent in emission.parents)
            vectors, matrices = emission.arrays
            shape = int(np.count_nonzero(asked)), count, 2 + entries * (vectors + matrices * entries)
            limits.check("memory", 24 * math.prod(shape), f"the distributions of `{name}`")
            self._tables[name] = call.results[f"(components of {name})"] = np.zeros(shape, dtype)
            call.results[f"(places of {name})"] = np.where(asked, np.cumsum(asked, dtype=np.int64) - 1, -1)
        call.run(Wanted.COMPONENTS)
        call.results = {}
        self.likelihoods = likelihoods.astype(np.float64)
        """With latent classes, each node's log-likelihood of the outputs that read nothing else hidden."""

    def mixture(self, emission: Emission, weights: Reals | None, *, below: bool) -> Mixture:
        """An output's mixture. `weights` are the logs of the probabilities of its parents, by node."""
        name, values = emission.variable, self._data.values[emission.variable]
        rows, table = np.flatnonzero(self._rows[name]), self._tables.pop(name).transpose(1, 0, 2)
        with np.errstate(divide="ignore"):
            logs = np.log(table[..., 1], dtype=np.float64)
        if weights is not None:
            nodes = self._data.structures.supersources[rows] if self._variables[name].by_structure else rows
            logs[:, nodes >= 0] += weights[nodes[nodes >= 0]].T
        known = values.data[rows].reshape(len(rows), -1).astype(np.float64)
        known[below | ~values.present[rows]] = np.nan
        return Mixture(tuple(_components(emission, table, logs, known)))


def _components(
    emission: Emission, table: NDArray[np.floating], logs: Reals, known: Reals
) -> Iterator[Components]:
    for code, form in enumerate(emission.forms, 1):
        if (taken := table[..., 0] == code).any():
            used = taken.any(axis=1)
            yield _of_form(
                form,
                table[slice(None) if used.all() else used, :, 2:],
                np.where(taken, logs, -np.inf)[used],
                known,
            )


def _of_form(form: tuple[str, ...], table: NDArray[np.floating], logs: Reals, known: Reals) -> Components:
    entries, zero = known.shape[1], None

    def vector(place: int) -> Reals:
        return np.ascontiguousarray(table[..., place * entries : (place + 1) * entries], np.float64)

    *inflations, family = form
    for place in range(len(inflations)):
        # The odds of a zero from either of two sources are a + b (1 + a).
        own = vector(place)
        zero = own if zero is None else np.logaddexp(own, zero + np.logaddexp(0, np.minimum(own, 1e300)))
    if family == "MultivariateNormal":
        matrix = table[..., entries : entries * (1 + entries)].reshape(*logs.shape, entries, entries)
        return Components(
            "Normal", logs, normal_marginals(vector(0), (matrix + matrix.swapaxes(2, 3)) / 2, known)
        )
    places = range(len(inflations), len(inflations) + len(FAMILIES[family].arguments))
    return Components(family, logs, tuple(map(vector, places)), zero)
