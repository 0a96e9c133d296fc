"""Tables of logarithms over numbered variables: what the interpreter's ways of inference all work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from recnet.reference.tape import Array
from recnet_dsl import limits

Scope = tuple[int, ...]


class Table(NamedTuple):
    """`logs` has an axis for each variable of `scope`."""

    scope: Scope
    logs: Array


@dataclass(frozen=True)
class Product:
    """The weight of an assignment is the product of the `mixtures`, each being the sum of its tables."""

    sizes: Mapping[int, int]
    """The number of values of each variable. Variables are numbered from 0 or above."""
    mixtures: Sequence[Sequence[Table]]

    def with_choices(self) -> tuple[dict[int, int], list[Table]]:
        """The same as a plain product, of one table for each of ours.

        Mixture i, if it has several tables, gets the variable `-1 - i`. Its table k is 1 unless that is k.
        """
        sizes, tables = dict(self.sizes), []
        check_memory(sum(len(mixture) * table.logs.size for mixture in self.mixtures for table in mixture))
        for number, mixture in enumerate(self.mixtures):
            if len(mixture) == 1:
                tables.append(mixture[0])
                continue
            sizes[-1 - number] = len(mixture)
            for choice, table in enumerate(mixture):
                logs = np.zeros((len(mixture), *table.logs.shape))
                logs[choice] = table.logs
                tables.append(Table((-1 - number, *table.scope), logs))
        return sizes, tables

    def without_choices(self, beliefs: Sequence[Array]) -> list[list[Array]]:
        """`Solution.tables`, from the marginal over each table of `with_choices`."""
        rest = iter(beliefs)
        return [
            [next(rest)] if len(mixture) == 1 else [next(rest)[choice] for choice in range(len(mixture))]
            for mixture in self.mixtures
        ]


class Solution(NamedTuple):
    """A product, normalised. Where its total is zero, so is every probability."""

    log_total: float
    marginals: Mapping[int, Array]
    tables: Sequence[Sequence[Array]]
    """For each entry of each table: the probability of its values, and that its mixture chose this table."""


class Best(NamedTuple):
    """The heaviest assignment, when each mixture too chooses one table."""

    log_weight: float
    values: Mapping[int, int]


class Solver(Protocol):
    """A way of inference."""

    def solve(self, product: Product) -> Solution:
        """Sum over all assignments."""

    def maximise(self, product: Product) -> Best:
        """Find the best of them."""


def aligned(array: Array, scope: Scope, wider: Scope) -> Array:
    """`array`, with an axis for each variable of `wider`: of length 1 for those that `scope` lacks."""
    moved = array.transpose([scope.index(variable) for variable in wider if variable in scope])
    return moved.reshape([array.shape[scope.index(v)] if v in scope else 1 for v in wider])


def marginal(array: Array, scope: Scope, kept: Scope) -> Array:
    """The sum of `array` over all variables but those `kept`, in their order."""
    summed = array.sum(tuple(axis for axis, variable in enumerate(scope) if variable not in kept))
    return aligned(np.asarray(summed), tuple(variable for variable in scope if variable in kept), kept)


def joined(tables: Sequence[Table], scope: Scope, sizes: Mapping[int, int]) -> Array:
    """The product of `tables`, over `scope`."""
    logs = np.zeros([sizes[variable] for variable in scope])
    for table in tables:
        logs += aligned(table.logs, table.scope, scope)
    return logs


def log_sum(logs: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """The logarithm of the sum of the exponentials, along `axis` or of all."""
    top = logs.max(axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    return np.asarray(np.log(np.exp(logs - top).sum(axis)) + top.squeeze(axis))


def ratio(logs: Array, whole: Array | float) -> Array:
    """The share that `logs` has of `whole`, which is none where that is zero."""
    return np.where(np.isneginf(whole), 0.0, np.exp(logs - whole))


def indicator(holds: ArrayLike) -> Array:
    """The logarithms of 1 where a condition `holds`, and of 0 elsewhere."""
    return np.where(holds, 0.0, -np.inf)


def check_memory(entries: float) -> None:
    """Refuse tables of this many entries in all, if they and a few copies would be past the limit."""
    limits.check(
        "memory",
        4 * 8 * entries,
        "the interpreter's tables for one structure",
        hint='ask for mean field, with `inference="mean-field"`',
    )
