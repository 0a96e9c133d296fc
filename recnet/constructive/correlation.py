"""Cascade correlation for structures."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from recnet._support.arguments import whole_number
from recnet.constructive.candidates import Pool, Unit, correlations
from recnet.constructive.grown import Sample, assemble, check_size
from recnet.constructive.readout import Array, Examples, fit_readout
from recnet.constructive.task import read_task
from recnet.constructive.training import Training
from recnet.model import Model
from recnet.structures import Structures

STEPS, BATCH_SIZE = 1_500, 128
"""A late residual lies in a few examples, which small batches would mostly miss."""
SOLVED = {True: 2e-3, False: 1e-5}
"""The mean loss at which growth ends: for classes, and for reals scaled to variance 1."""
RIDGES = {True: (1.0, 0.03), False: (0.1, 1e-3)}
"""The ridge penalties on the output layer's tables and on its other weights: for classes, and for reals."""


def cascade(
    data: Structures,
    *,
    inputs: str | Iterable[str],
    output: str,
    max_units: int,
    validation: Structures | None = None,
    types: Mapping[str, str] | None = None,
    candidates: int = 16,
    patience: int = 5,
    epochs: int | None = None,
    learning_rate: float = 0.03,
    weight_decay: float = 3e-4,
    seed: int = 0,
    threads: int | None = None,
    backend: str = "compiled",
) -> Model:
    """Grow a model that predicts the attribute `output` from the attributes `inputs`, by cascade correlation.

    For each unit, a pool of `candidates` is trained for `epochs` to correlate with the residual error. The
    best is frozen, and the output layer is fitted again. Growth ends at `max_units`, when no error is left,
    or at Ctrl-C. With `validation` it also ends after `patience` units without gain, and keeps the best size.
    `types` maps an attribute to "categorical" or "real", where the data should not decide.
    """
    max_units = whole_number("max_units", max_units, least=1)
    candidates = whole_number("candidates", candidates, least=1)
    patience = whole_number("patience", patience, least=1)
    training = Training(epochs, STEPS, BATCH_SIZE, learning_rate, weight_decay, seed, threads, backend)
    task = read_task(data, validation, inputs, output, types, classifier=False)
    samples = [Sample(task, part) for part in (data, validation) if part is not None]
    train = samples[0]
    check_size(task, max_units)

    units: list[Unit] = []
    weights = _refit(train.examples, np.zeros((train.examples.table_rows, task.output.size)))
    loss, residual, _ = train.examples.evaluate(weights)
    best: tuple[int, Array, Array] | None = None
    least = math.inf
    try:
        while len(units) < max_units:
            pool = Pool(task, candidates, training, data, train.frozen)
            pool.train(residual, train.rows)
            values = [pool.values(sample.data, sample.frozen) for sample in samples]
            winner = int(correlations(train.at_outputs(values[0]), residual, train.examples.dense).argmax())
            units.append(pool.unit(winner))
            for sample, found in zip(samples, values, strict=True):
                sample.freeze(found[:, [winner]])
            weights = _refit(train.examples, weights)
            loss, residual, _ = train.examples.evaluate(weights)
            watched = samples[-1].examples.evaluate(weights)[0]
            if best is None or validation is None or watched < least:
                best, least = (len(units), weights, residual), watched
            if len(units) - best[0] >= patience or loss < SOLVED[train.examples.classes] * len(residual):
                break
    except KeyboardInterrupt:
        if best is None:
            raise
    assert best is not None
    return assemble(task, units[: best[0]], *best[1:], data, seed=seed, threads=threads, backend=backend)


def _refit(examples: Examples, weights: Array) -> Array:
    """Fit the output layer again from its last weights. The weights of new features start at zero."""
    tables, dense = examples.table_rows, examples.dense.shape[1]
    ridge = np.repeat(RIDGES[examples.classes], [tables, dense])[:, None]
    return fit_readout(examples, np.pad(weights, ((0, tables + dense - len(weights)), (0, 0))), ridge)
