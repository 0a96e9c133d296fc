"""Starting values from the data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recnet.initialization import clear_unseen
from recnet.learning.closed import prior_share
from recnet.learning.clusters import centres
from recnet.learning.points import Moments, Points
from recnet.learning.problem import Coded, Each
from recnet.learning.simplices import table_rows
from recnet_dsl.declarations import Anchor, Parameter, Signature

Array = NDArray[np.float64]

JITTER = 0.05
"""In deviations of the data. States that start alike would stay alike."""
WITHIN_REACH = 2.0
"""How far gradient steps soon take a real from 0, or the logarithm of a positive number."""


def started_from_data(signature: Signature) -> list[Parameter]:
    """The parameters that take their start from the values of outputs, if they are given none."""
    anchored = [
        p
        for p in signature.parameters
        if p.anchor and p.anchor.kind not in ("frequency", "logit")
        if p.initial.kind == "default" and not p.fixed and p.kind != "simplex"
        if (p.kind == "covariance") == (p.anchor.kind == "covariance")
    ]
    return anchored if any(variable.hidden for variable in signature.variables) else _scales(anchored)


def _scales(anchored: list[Parameter]) -> list[Parameter]:
    """Where nothing is hidden: the spreads, and for each output one bias, which takes its whole mean."""
    chosen: dict[object, Parameter] = {}
    for parameter in sorted(anchored, key=lambda p: bool(p.anchor and p.anchor.indices)):
        anchor = parameter.anchor
        assert anchor
        if anchor.kind == "probability" or anchor.beside_data or parameter.use == "matrix":
            continue
        place = anchor.variables if anchor.terms > 1 else parameter.name
        chosen.setdefault(place, replace(parameter, anchor=replace(anchor, terms=1)))
    return list(chosen.values())


def start_of(
    signature: Signature,
    parameter: Parameter,
    shape: tuple[int, ...],
    values: Each,
    *,
    seed: int,
    restart: int,
) -> Array | None:
    """The start of one of `started_from_data`; `None` if its default should stay."""
    if any(variable.hidden for variable in signature.variables):
        return data_start(parameter, shape, values, seed=seed, restart=restart)
    # Even restarts take the mean, and the others any one value, which only helps hidden states to differ.
    start = data_start(parameter, shape, values, seed=seed, restart=2 * restart)
    if start is None:
        return None
    sizes = np.diagonal(start, axis1=-2, axis2=-1) ** 0.5 if parameter.kind == "covariance" else start
    distance = np.abs(sizes if parameter.kind == "real" else np.log(sizes)).max(initial=0)
    return clear_unseen(parameter, start.copy()) if WITHIN_REACH < distance < np.inf else None


def data_start(
    parameter: Parameter, shape: tuple[int, ...], values: Each, *, seed: int, restart: int
) -> Array | None:
    """A start that suits the values of the parameter's outputs; `None` if they have none."""
    anchor = parameter.anchor
    assert anchor
    random = np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(restart, 0, *parameter.name.encode()))
    )
    leading = shape[: len(anchor.indices)]
    width = math.prod(shape[len(leading) : len(shape) - (anchor.kind == "covariance")])
    points = Points(values, anchor.variables, width)
    if not len(points):
        return None
    # Only the axes that hidden variables select on have to differ.
    varied = tuple(size if name else 1 for size, name in zip(leading, anchor.indices, strict=True))
    count, moments = math.prod(varied), points.moments
    scale = np.where(moments.most > moments.least, moments.deviation, 1.0)
    if anchor.kind in ("deviation", "covariance"):
        rows = scale * np.exp(random.normal(0, JITTER, (count, 1)))
        rows = rows if anchor.kind == "deviation" else rows[..., None] ** 2 * np.eye(width)
    elif anchor.kind == "probability":
        share = (moments.total + 1) / (len(points) + 2)
        rows = 1 / (1 + (1 / share - 1) * np.exp(random.normal(0, 0.7, (count, width))))
    else:
        rows = centres(points, count, random, refined=restart % 2 == 0)
        rows = _labelled(rows, anchor, values, width)
        rows = _located(parameter, anchor, rows, moments, scale * random.normal(0, JITTER, rows.shape))
    return np.broadcast_to(rows.reshape(varied + shape[len(leading) :]), shape)


def input_frequencies(signature: Signature, params: Mapping[str, Array], values: Each) -> dict[str, Array]:
    """The distribution of each hidden input that has observed values, as those values give it."""
    found = {}
    for parameter in signature.parameters:
        anchor, present = parameter.anchor, np.asarray(params[parameter.name])
        if parameter.fixed or not anchor or anchor.kind not in ("frequency", "logit"):
            continue
        counts = np.sum(
            list(values(partial(_counts, anchor.variables, present.size if present.ndim else 2))), axis=0
        )
        if not counts.any():
            continue
        if parameter.kind == "simplex" and anchor.kind == "frequency":
            counts += prior_share(parameter.step, present.shape) if parameter.step else 0
            rows = present.astype(np.float64)
            found[parameter.name] = table_rows(parameter, counts * (rows > 0), rows, present.dtype)
            continue
        # No logit and no positive number stands for a frequency of zero.
        shares = np.maximum(counts / counts.sum(), np.finfo(present.dtype).eps)
        if anchor.kind == "frequency":
            found[parameter.name] = shares if present.ndim else np.asarray(shares[1])
        elif parameter.kind == "real":
            found[parameter.name] = np.log(shares if present.ndim else np.asarray(shares[1] / shares[0]))
    return found


def _counts(variables: tuple[str, ...], size: int, _: int, values: Coded) -> Array:
    codes = np.concatenate([values[name].data[values[name].present] for name in variables])
    return np.bincount(codes, minlength=size).astype(np.float64)


def _named(state: str, name: str, shape: tuple[int, int], _: int, values: Coded) -> tuple[Array, Array]:
    """For each value of `state`: at how many nodes the data names it, and the sum of the output there."""
    counts, sums = np.zeros(shape[0]), np.zeros(shape)
    states, output = values.get(state), values[name]
    if states is not None and len(states.data) == len(output.data) and output.data[:1].size == shape[1]:
        known = output.present & (states.data >= 0) & (states.data < len(counts))
        np.add.at(counts, states.data[known], 1)
        np.add.at(sums, states.data[known], output.data[known].reshape(-1, shape[1]))
    return counts, sums


def _labelled(rows: Array, anchor: Anchor, values: Each, width: int) -> Array:
    """Where the data names the state at some nodes, that state starts at the mean of their values."""
    selectors = [name for name in anchor.indices if name]
    if len(selectors) != 1:
        return rows
    found = values(partial(_named, selectors[0], anchor.variables[0], (len(rows), width)))
    counts, sums = (np.sum(parts, axis=0) for parts in zip(*found, strict=True))
    means = sums / np.maximum(counts, 1)[:, None]
    # Each takes the place of the centre nearest to it, and the states without a name share the rest.
    spare = list(rows)
    for mean in means[counts > 0]:
        del spare[int(np.square(np.array(spare) - mean).sum(axis=1).argmin())]
    means[counts == 0] = np.reshape(spare, (-1, width))
    return np.asarray(means)


def _located(parameter: Parameter, anchor: Anchor, means: Array, moments: Moments, noise: Array) -> Array:
    """Means, set a little apart by `noise`, as the parameter holds them."""
    rows = means + noise
    if anchor.kind != "location" or parameter.kind == "positive" or (moments.least >= 0).all():
        size = moments.magnitude / moments.count
        rows = np.maximum(np.abs(rows), JITTER**2 * np.where(size > 0, size, 1))
    if anchor.kind == "inverse location":
        return 1 / rows
    if anchor.kind == "log location":
        rows = np.log(rows) if parameter.kind == "real" else np.maximum(np.log(rows), JITTER)
    return rows / anchor.terms
