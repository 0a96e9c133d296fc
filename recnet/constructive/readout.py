"""The output layer of a cascade. Its fit is convex, and is solved by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

NEWTON_STEPS, INNER_STEPS, HALVINGS = 25, 40, 20
TOLERANCE = 1e-5


@dataclass(frozen=True, slots=True)
class Examples:
    """The output layer's features and targets, in the rows that have a target.

    Its weights have a row for each entry of each table, and then one for each column of `dense`.
    """

    dense: Array
    codes: tuple[NDArray[np.intp], ...]
    """For each categorical input, the row of the weights that it selects; -1 where it is absent."""
    table_rows: int
    target: Array
    """The scaled real targets; or for classes, a 1 for each class that is right."""
    classes: bool

    def forward(self, weights: Array) -> Array:
        result: Array = self.dense @ weights[self.table_rows :]
        for codes in self.codes:
            result += weights[codes] * (codes >= 0)[:, None]
        return result

    def backward(self, errors: Array, *, squared: bool = False) -> Array:
        """Apply the transpose of `forward`. With `squared`, each feature is squared first."""
        tables = np.zeros((self.table_rows, errors.shape[1]))
        for codes in self.codes:
            for column in range(errors.shape[1]):
                tables[:, column] += np.bincount(codes + 1, errors[:, column], self.table_rows + 1)[1:]
        return np.concatenate([tables, (self.dense**2 if squared else self.dense).T @ errors])

    def evaluate(self, weights: Array) -> tuple[float, Array, Array]:
        """The summed loss, the residual error, and the prediction."""
        net = self.forward(weights)
        if not self.classes:
            return float(np.square(self.target - net).sum() / 2), self.target - net, net
        chances = np.exp(np.maximum(net - net.max(axis=1, keepdims=True), -600))
        chances /= chances.sum(axis=1, keepdims=True)
        right = chances * self.target
        share = right.sum(axis=1, keepdims=True)
        return float(-np.log(share).sum()), right / share - chances, chances


def fit_readout(examples: Examples, weights: Array, ridge: Array) -> Array:
    """The weights that minimise the loss plus `ridge * weights**2 / 2`, found from a start."""

    def objective(point: Array) -> float:
        return examples.evaluate(point)[0] + float((ridge * point**2).sum() / 2)

    value = objective(weights)
    for _ in range(NEWTON_STEPS):
        step = _newton_step(examples, weights, ridge)
        for _ in range(HALVINGS):
            if (tried := objective(weights + step)) < value:
                break
            step /= 2
        else:
            break
        weights, gain, value = weights + step, value - tried, tried
        if gain <= TOLERANCE * value:
            break
    return weights


def _newton_step(examples: Examples, weights: Array, ridge: Array) -> Array:
    _, residual, chances = examples.evaluate(weights)

    def curvature(direction: Array) -> Array:
        change = examples.forward(direction)
        if examples.classes:
            change = chances * (change - (chances * change).sum(axis=1, keepdims=True))
        return examples.backward(change) + ridge * direction

    variances = chances * (1 - chances) if examples.classes else np.ones_like(chances)
    diagonal = examples.backward(variances, squared=True) + ridge
    return _solve(curvature, examples.backward(residual) - ridge * weights, diagonal)


def _solve(times: Callable[[Array], Array], wanted: Array, diagonal: Array) -> Array:
    """Solve a linear system by conjugate gradients, since a vocabulary would make its matrix too large to
    hold.
    """
    solution, rest, direction = np.zeros_like(wanted), wanted.copy(), wanted / diagonal
    first = size = float(np.vdot(rest, direction))
    for _ in range(INNER_STEPS):
        if size <= 1e-4 * first:
            break
        image = times(direction)
        length = size / float(np.vdot(direction, image))
        solution += length * direction
        rest -= length * image
        previous, size = size, float(np.vdot(rest, rest / diagonal))
        direction = rest / diagonal + size / previous * direction
    return solution
